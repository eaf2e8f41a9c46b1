"""A model with its encoded data and a planned run."""

from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from dmrformula._engine.copies import sampled_corpus, sampled_data, with_copies
from dmrformula._engine.estimation import Estimation
from dmrformula._engine.fit import Fit, Settings, Text
from dmrformula._engine.planning import Size, plan_prior, plan_schedule
from dmrformula._engine.word_priors import with_word_priors
from dmrformula._formula import Prepared
from dmrformula._formula.outcomes import OutcomeFormula
from dmrformula._formula.supervising import with_response
from dmrformula._models.factors import Factors
from dmrformula._models.interface import Model
from dmrformula._models.words.labels import coherence
from dmrformula._parallel import Runner
from dmrformula._settings import Prior, Sampling, Schedule
from dmrformula._text import Corpus, PreparedText
from dmrformula._text.copies import find_copies
from dmrformula._text.keywords import topic_names

_LIBRARIES = ("dmrformula", "formulaic", "numba", "numpy", "pandas", "scipy")


@dataclass(frozen=True, eq=False)
class Problem:
    """It can be pickled, and solved anywhere.

    Attributes
    ----------
    start
        Where the searches begin, if not at a factorisation of the counts.
    sparse_records
        Whether to store and average only a few draws' shares, in a run of one round.
    """

    model: Model
    n_topics: int | None
    prior: Prior
    schedule: Schedule
    rows: Prepared
    text: PreparedText
    outcome: OutcomeFormula | None = None
    vectors: NDArray[np.float16] | None = None
    start: Factors | None = None
    sparse_records: bool = False

    @classmethod
    def planned(
        cls,
        model: Model,
        n_topics: int | None,
        prior: Prior,
        sampling: Sampling,
        rows: Prepared,
        text: PreparedText,
        outcome: OutcomeFormula | None = None,
    ) -> "Problem":
        copies = find_copies(text.corpus, text.encoder.word_counts)
        rows = replace(rows, groups=replace(rows.groups, copies=copies))
        rows = with_response(rows, outcome) if outcome else rows
        corpus = sampled_corpus(with_word_priors(text.corpus, text.encoder, rows), rows)
        size = Size.of(model, corpus, rows.design, n_topics, rows.response)
        prior, schedule = plan_prior(prior, size), plan_schedule(model, sampling, size)
        return cls(model, n_topics, prior, schedule, rows, text, outcome)

    @property
    def corpus(self) -> Corpus:
        return with_word_priors(self.text.corpus, self.text.encoder, self.rows)

    @property
    def sampled_corpus(self) -> Corpus:
        return sampled_corpus(self.corpus, self.rows)

    @property
    def size(self) -> Size:
        given = self.rows.design, self.n_topics, self.rows.response
        return Size.of(self.model, self.sampled_corpus, *given)

    def portable(self) -> "Problem":
        """Without what no refit needs: the raw text, vectors, unused columns and `outcome`."""
        rows = replace(self.rows, texts=self.rows.texts[[]], extras=self.rows.extras[[]])
        return replace(self, rows=rows, outcome=None, vectors=None)

    def solve(self, seed: int, runner: Runner) -> Fit:
        model, rows, corpus, schedule = self.model, self.rows, self.corpus, self.schedule
        data = rows.model_frame()
        texts, sampled = sampled_corpus(corpus, data), sampled_data(data)
        sampler = model.sampler(texts, sampled.design, self.n_topics, self.prior, sampled.response)
        size = Size.of(model, texts, data.design, self.n_topics, data.response)
        estimation = Estimation(
            model, sampler, sampled, size, runner, self.start, self.sparse_records
        )
        asked = schedule.as_sampling()
        estimates, uncertainty, diagnostics, schedule = estimation.run(schedule, seed)
        estimates, uncertainty = with_copies(estimates, uncertainty, data)
        coherent = coherence(estimates.words(), texts.counts())
        lengths = corpus.lengths, corpus.landmark_counts
        return Fit(
            model=model,
            estimates=estimates,
            uncertainty=uncertainty,
            diagnostics=diagnostics,
            topic_names=estimates.default_names(topic_names(self.text.encoder.keywords)),
            data=data,
            text=Text(self.text.encoder, *lengths, coherent, corpus, rows.texts, self.vectors),
            settings=Settings(
                self.prior, dict(model.constants), asked, schedule, seed, dict(_versions())
            ),
            notes=(*rows.notes, *self.text.notes, *(self.outcome.notes if self.outcome else ())),
            outcome=self.outcome,
        )


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}
