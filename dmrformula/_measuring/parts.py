"""What is done to one part of the new data, wherever that part is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._effects.measures import Measures
from dmrformula._engine.fit import Fit
from dmrformula._engine.fixed_topics import collapsed_shares
from dmrformula._formula import ModelFrame
from dmrformula._formula.content import find_levels
from dmrformula._measuring.scores import Scorer
from dmrformula._models.estimates import Floats, add_up
from dmrformula._text import Corpus, TextEncoder
from dmrformula._text.copies import fingerprints, is_long, number_texts
from dmrformula._text.embedding import new_landmarks


class Scored(NamedTuple):
    """All that effects need of some documents, and none of their text.

    Attributes
    ----------
    scores : (D, fitted topics)
    lengths, landmark_counts
        Each document's tokens in the vocabulary, and its landmarks.
    fingerprints, is_long
        What tells its copies.
    """

    scores: NDArray[np.float32]
    lengths: NDArray[np.int64]
    landmark_counts: NDArray[np.int64]
    fingerprints: NDArray[np.uint64]
    is_long: NDArray[np.bool_]

    @property
    def empty(self) -> NDArray[np.bool_]:
        return self.lengths + self.landmark_counts == 0

    def take(self, rows: NDArray[np.intp]) -> "Scored":
        return Scored._make(part[rows] for part in self)

    def measures(self, fit: Fit, data: ModelFrame) -> Measures:
        groups = replace(data.groups, copies=number_texts(self.fingerprints, self.is_long))
        given = fit.topic_names, self.scores.astype(np.float64), self.lengths, fit.merged_into
        return Measures(replace(data, groups=groups), *given, landmark_counts=self.landmark_counts)


class Part(NamedTuple):
    """Some rows, with their tokens outside the vocabulary, and those whose text is `missing`.

    Dask can tell the size of a tuple, and so when to move it to disk.
    """

    covariates: pd.DataFrame
    scored: Scored
    n_unknown: int
    missing: NDArray[np.bool_]

    @classmethod
    def join(cls, parts: Sequence["Part"]) -> "Part":
        covariates, scored, n_unknown, missing = zip(*parts, strict=True)
        whole = Scored(*map(np.concatenate, zip(*scored, strict=True)))
        return cls(pd.concat(covariates), whole, sum(n_unknown), np.concatenate(missing))

    def take(self, rows: NDArray[np.intp]) -> "Part":
        """With the count of unknown tokens of all rows."""
        covariates, scored = self.covariates.iloc[rows], self.scored.take(rows)
        return Part(covariates, scored, self.n_unknown, self.missing[rows])


@dataclass(frozen=True, eq=False)
class FixedTopics:
    """The topics and the cleaning, without the fit's documents or coefficients.

    Attributes
    ----------
    content
        The column that chooses among G wordings, with its levels and no rows.
    topics : (G + 1, K, V)
        As fitted, the shared wording last, and any landmarks after the words. `merged_into` gives
        their places among `names`.
    alpha : (K,)
        One Dirichlet prior for every document.
    scorers
        One for each wording.
    """

    encoder: TextEncoder
    text_columns: tuple[str, ...]
    content: pd.Series | None
    names: tuple[str, ...]
    merged_into: NDArray[np.intp]
    topics: Floats
    alpha: Floats
    scorers: list[Scorer]

    @classmethod
    def of(cls, fit: Fit, by_level: bool = True) -> "FixedTopics":
        source, content = fit.unmerged(), fit.data.content if by_level else None
        levels = [] if content is None else range(len(content.cat.categories))
        topics = np.array([source.estimates.tokens(level) for level in (*levels, None)])
        alpha = _pooled_dirichlet(source)
        return cls(
            encoder=fit.text.encoder,
            text_columns=fit.data.encoder.text_columns,
            content=None if content is None else content.iloc[:0].copy(),
            names=fit.topic_names,
            merged_into=np.arange(len(alpha)) if fit.merged_into is None else fit.merged_into,
            topics=topics,
            alpha=alpha,
            scorers=[Scorer.of(each, alpha, len(fit.text.encoder.vocabulary)) for each in topics],
        )

    @property
    def sizes(self) -> Floats:
        """The named topics' mean shares in the fit."""
        return add_up(self.alpha / self.alpha.sum(), self.merged_into)

    def score(self, frame: pd.DataFrame, embeddings: Any, columns: list[str]) -> Part:
        texts = frame[list(self.text_columns)]
        corpus, n_unknown = self._encode(frame, embeddings)
        missing = self.encoder.find_missing(texts)
        return Part(frame[columns].copy(), self.read(corpus), n_unknown, missing)

    def read(self, corpus: Corpus) -> Scored:
        scores = np.tile(
            (self.alpha / self.alpha.sum()).astype(np.float32), (corpus.n_documents, 1)
        )
        hashes = fingerprints(corpus)
        for level, rows in _wordings(corpus):
            scores[rows] = self.scorers[level](corpus.take(rows), hashes[rows])
        long = is_long(corpus, self.encoder.word_counts)
        return Scored(scores, corpus.lengths, corpus.landmark_counts, hashes, long)

    def shares(self, frame: pd.DataFrame, embeddings: Any) -> pd.DataFrame:
        """Posterior mean shares on the frame's index; NaN where no word is known."""
        corpus, _ = self._encode(frame, embeddings)
        shares = np.full((len(frame), len(self.names)), np.nan)
        for level, rows in _wordings(corpus):
            own = corpus.take(rows).joined()
            found = collapsed_shares(own.words, own.starts, self.topics[level].T, self.alpha)
            shares[rows] = add_up(found, self.merged_into)
        return pd.DataFrame(shares, frame.index, list(self.names))

    def _encode(self, frame: pd.DataFrame, embeddings: Any) -> tuple[Corpus, int]:
        """`embeddings` are as a user gives them, or the rows' landmarks."""
        texts = frame[list(self.text_columns)]
        corpus, n_unknown = self.encoder.encode(texts)
        if not isinstance(embeddings, Corpus):
            embeddings = new_landmarks(self.encoder, frame, texts, embeddings, False)
        corpus = replace(corpus, landmarks=embeddings)
        if self.content is not None:
            corpus = replace(corpus, levels=find_levels(self.content, frame[self.content.name]))
        return corpus, n_unknown


def _wordings(corpus: Corpus) -> list[tuple[int, NDArray[np.bool_]]]:
    """Each wording in use, with its documents that have words."""
    levels = np.full(corpus.n_documents, -1) if corpus.levels is None else corpus.levels
    known = corpus.all_lengths > 0
    return [(level, known & (levels == level)) for level in np.unique(levels[known])]


def _pooled_dirichlet(fit: Fit) -> Floats:
    """The Dirichlet with the mean and total variance of the fitted documents' shares."""
    draws, mean = fit.uncertainty.share_draws(), fit.estimates.theta.mean(axis=0)
    shares = (draws[-1] if len(draws) else fit.estimates.theta).astype(np.float64)
    spread = max(shares.var(axis=0).sum(), 1e-6)
    return np.maximum(mean, 1e-6) * max((1 - mean @ mean) / spread - 1, 1e-2)
