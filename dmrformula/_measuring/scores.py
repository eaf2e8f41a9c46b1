"""Unbiased scores of a new document's topic shares, from its words alone.

Each token is divided among the topics by Bayes' rule, at guessed shares. That confuses topics
which have words in common, but by a matrix that the topics themselves give. Undoing it leaves a
score whose expectation is the document's shares, whatever they and the guess are. So no prior pulls
a score, and it can lie outside 0 to 1.

Real text is never quite a mixture of the topics, and with a poor guess that misfit is credited to
topics that the document lacks. So each half of a document is scored at the other half's shares.

With embeddings, the matrix is those of the words and of the landmarks, mixed as in the document.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from dmrformula._engine.fixed_topics import collapsed_shares
from dmrformula._kernels.symmetric import solve_each
from dmrformula._statistics.least_squares import Floats, sum_by
from dmrformula._text import Corpus

_SINGULAR = 1e10
# A document's own confusion matrix costs its words times the square of the topics.
_MOST_TOPICS, _COMMON_WORDS, _GRADES = 100, 400, 4
_PASSES, _BLOCK_CELLS = 5, 200_000
_LEAST_PART = 1e-4  # of either matrix, as the other alone may be singular
_COINS = np.random.default_rng(0).random(2**16) < 0.5


@dataclass(frozen=True, eq=False)
class Scorer:
    """For one wording of the topics.

    Attributes
    ----------
    classes : (V,)
        Rare words that point to the same topic, as clearly, count as one word.
    topics : (K, classes)
    alpha : (K,)
        The Dirichlet prior of the guesses.
    at_mean : (classes, K)
        The words' scores at the prior's mean, which with very many topics serves every document.
    is_landmark : (classes,)
    """

    classes: NDArray[np.int32]
    topics: Floats
    alpha: Floats
    at_mean: Floats
    is_landmark: NDArray[np.bool_]

    @classmethod
    def of(cls, topics: Floats, alpha: Floats, n_words: int | None = None) -> "Scorer":
        """Columns of `topics` after the first `n_words` are landmarks."""
        sizes, classes = alpha / alpha.sum(), np.arange(topics.shape[1])
        is_landmark = classes >= (n_words or classes.size)
        if len(topics) <= _MOST_TOPICS:
            grades = _GRADES * topics.max(axis=0) // np.maximum(topics.sum(axis=0), 1e-300)
            classes = topics.argmax(axis=0) * (_GRADES + 1) + grades.astype(np.intp)
            common = np.argsort(-(sizes @ topics))[:_COMMON_WORDS]
            classes[common] = -1 - np.arange(common.size)
            kinds, classes = np.unique(2 * classes + is_landmark, return_inverse=True)
            topics, is_landmark = (sum_by(classes) @ topics.T).T, kinds % 2 == 1
        topics = topics / topics.sum(axis=1, keepdims=True)
        return cls(classes.astype(np.int32), topics, alpha, word_scores(topics, sizes), is_landmark)

    def variance_inflation(self, sums: Floats) -> Floats:
        """The variance of a token's score, over what it would be if its topic could be seen.

        It is that of the topics added up by the matrix `sums`.
        """
        frequencies, scores = self.alpha @ self.topics / self.alpha.sum(), self.at_mean @ sums
        mean = frequencies @ scores
        return (frequencies @ scores**2 - mean**2) / np.maximum(mean * (1 - mean), 1e-12)

    def __call__(self, corpus: Corpus, fingerprints: NDArray[np.uint64]) -> Floats:
        """The scores (D, K) of documents that have words."""
        corpus = corpus.joined()
        corpus = Corpus(self.classes[corpus.words], corpus.starts, self.topics.shape[1])
        if len(self.topics) > _MOST_TOPICS:
            return self._totals_at_mean(corpus) / corpus.lengths[:, None]
        halves = _halves(corpus, fingerprints)
        total = sum(self._totals(*pair) for pair in (halves, halves[::-1]))
        return total / corpus.lengths[:, None]

    def _mixtures(self, counts: sparse.csr_array) -> Floats:
        """Each document's weights (D, 2) of words and landmarks, against `topics`' equal ones."""
        part = counts @ self.is_landmark / np.maximum(counts.sum(axis=1), 1)
        return 2 * np.clip(np.column_stack([1 - part, part]), _LEAST_PART, 1 - _LEAST_PART)

    def _totals_at_mean(self, corpus: Corpus) -> Floats:
        """One change of basis makes both matrices diagonal, and so every mixture of them."""
        counts = corpus.counts()
        totals = counts @ self.at_mean
        if not self.is_landmark.any():
            return totals
        divided = self.topics / np.maximum(self.alpha @ self.topics, 1e-300)
        whole = divided @ self.topics.T
        parts, basis = linalg.eigh((divided * self.is_landmark) @ self.topics.T, whole)
        return (totals @ whole @ basis / (self._mixtures(counts) @ [1 - parts, parts])) @ basis.T

    def _totals(self, scored: Corpus, other: Corpus) -> Floats:
        topics, upper = self.topics, np.triu_indices(len(self.topics))
        guesses = collapsed_shares(other.words, other.starts, topics.T, self.alpha, _PASSES)
        products = (topics[upper[0]] * topics[upper[1]]).T
        counts, totals = scored.counts(), np.empty_like(guesses)
        step = max(_BLOCK_CELLS // max(products.shape), 1)
        # Dask's workers give freed memory back at once, so new arrays for each block are slow.
        chances, confusions = (np.empty((step, size)) for size in products.shape)
        for first in range(0, len(guesses), step):
            own, n = slice(first, first + step), min(step, len(guesses) - first)
            inverse = np.matmul(guesses[own], topics, out=chances[:n])
            np.reciprocal(np.maximum(inverse, 1e-300, out=inverse), out=inverse)
            totals[own] = (counts[own] * inverse) @ topics.T
            if self.is_landmark.any():
                inverse *= self._mixtures(counts[own])[:, self.is_landmark.astype(int)]
            solve_each(np.matmul(inverse, products, out=confusions[:n]), totals[own])
        return totals


def word_scores(topics: Floats, sizes: Floats) -> Floats:
    """The (V, K) right inverse of `topics` that varies least in a document with these shares."""
    frequencies = sizes @ topics
    divided = np.divide(topics, frequencies, out=np.zeros(topics.shape), where=frequencies > 0).T
    confusion = topics @ divided
    roots = np.sqrt(np.diag(confusion))
    if np.linalg.cond(confusion / np.outer(roots, roots)) > _SINGULAR:
        raise ValueError(
            "Some topic's words are a mixture of the other topics', so words cannot tell its "
            "share. Fit fewer topics."
        )
    return np.asarray(np.linalg.solve(confusion, divided.T).T, np.float64)


def _halves(corpus: Corpus, fingerprints: NDArray[np.uint64]) -> tuple[Corpus, Corpus]:
    """Split by a coin for each token, tossed alike wherever the document is and however ordered.

    Taking every other token would not do: counts come sorted, so the halves would be too alike.
    """
    counts = corpus.counts()
    words = np.repeat(counts.indices, counts.data).astype(np.int32)
    offsets = (fingerprints % np.uint64(_COINS.size)).astype(np.int64) - corpus.starts[:-1]
    heads = _COINS[(np.arange(words.size) + np.repeat(offsets, corpus.lengths)) % _COINS.size]
    starts = np.r_[0, np.cumsum(heads)][corpus.starts]
    first = Corpus(words[heads], starts, corpus.n_words)
    return first, Corpus(words[~heads], corpus.starts - starts, corpus.n_words)
