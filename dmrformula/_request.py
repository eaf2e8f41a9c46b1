"""The options that every entry point shares, checked once, and the fit that they ask for."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from dmrformula._engine.fit import Fit
from dmrformula._engine.memory import check_memory
from dmrformula._engine.problem import Problem
from dmrformula._engine.refitting import with_refit
from dmrformula._engine.word_priors import thin_levels
from dmrformula._formula import Prepared, as_frame, capture_caller, prepare
from dmrformula._formula.outcomes import OutcomeFormula
from dmrformula._messages import ConvergenceWarning, count, warn
from dmrformula._models.catalogue import choose_model
from dmrformula._models.interface import Model
from dmrformula._outcomes.checks import blurred_wording, read_joint_formula
from dmrformula._parallel import Runner, running
from dmrformula._resources import available_cores
from dmrformula._settings import Prior, Sampling, Seed, check_flag, check_resources, check_whole
from dmrformula._text import PreparedText, TextOptions, build_corpus
from dmrformula._text.checks import refuse_counted_covariates
from dmrformula._text.embedding import with_landmarks
from dmrformula._text.embeddings.vectors import Vectors, read_vectors
from dmrformula._topics.naming import check_name

MOST_TOPICS = 5000


class Suggested(int):
    """A number of topics with the `rule` that chose it, and a `sentence` for the methods."""

    rule: str
    sentence: str


@dataclass(frozen=True)
class Request:
    """The arguments of `dmr`, apart from the formula and the data."""

    model: Model
    text: TextOptions
    context: Mapping[str, Any]
    seed: int
    n_topics: int | None
    missing: str
    cluster: str | Sequence[str] | None
    strata: str | None
    content: str | None
    embeddings: Any
    outcome: str | None
    family: str
    prior: Prior
    sampling: Sampling
    cores: int | None
    executor: Executor | None
    progress: bool
    search: str | None = field(default=None, init=False)

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> "Request":
        """Read an entry point's ``locals()``. Only the entry point itself may call this."""
        derived = {
            "context": capture_caller(arguments["context"], 2),
            "text": TextOptions(*(arguments[x.name] for x in fields(TextOptions) if x.init)),
            "model": choose_model(check_flag("correlated", arguments["correlated"])),
            "seed": resolve_seed(arguments["rng"]),
        }
        return cls(*({**arguments, **derived}[x.name] for x in fields(cls) if x.init))

    def __post_init__(self) -> None:
        if self.n_topics is not None:
            n_topics = check_whole("n_topics", self.n_topics, 2, MOST_TOPICS)
            search = self.n_topics.sentence if isinstance(self.n_topics, Suggested) else None
            vars(self).update(n_topics=n_topics, search=search)
        self._check_keywords()
        if not isinstance(self.prior, Prior):
            raise TypeError(
                f"prior must be a Prior, such as Prior(variance=1), not {self.prior!r}."
            )
        if not isinstance(self.sampling, Sampling):
            raise TypeError(
                f"sampling must be a Sampling, such as Sampling(draws=2000), not {self.sampling!r}."
            )
        if self.outcome is None and self.family != "gaussian":
            raise ValueError(
                f"family={self.family!r} describes an outcome. Give one, as in "
                "outcome='passed ~ topics + party', or leave family out."
            )
        self.model.check(self.prior, self.sampling, self.outcome is not None)
        check_resources(self.cores, self.executor, self.progress)

    def _check_keywords(self) -> None:
        names = [check_name(name) for name in self.text.keywords or ()]
        if len(names) > (most := self.n_topics or MOST_TOPICS):
            raise ValueError(
                f"There are {len(names):,} topics with keywords, but {most:,} topics in all. "
                "n_topics counts both kinds; leave it out to get ten free topics beside yours."
            )
        # A free topic is named by its place.
        if taken := [x for x in names if re.fullmatch(r"topic_\d+|other", x)]:
            raise ValueError(
                f"Topics without keywords get names such as {taken[0]!r}. Name yours after its "
                "concept."
            )

    def prepare(self, formula: str, data: Any) -> Prepared:
        """Choose the rows and encode their covariates."""
        groups = {name: getattr(self, name) for name in ("cluster", "strata", "content")}
        return prepare(formula, data, missing=self.missing, context=self.context, **groups)

    def read(self, rows: Prepared) -> PreparedText:
        """Encode the rows' words."""
        text = build_corpus(rows.texts, self.text, self.embeddings is not None)
        if text.encoder.recipe.source == "tokens":
            refuse_counted_covariates(text.corpus, text.encoder.vocabulary, rows.frame)
        if note := thin_levels(text.corpus, rows):
            warn(note)
            return text._replace(notes=(*text.notes, note))
        return text

    def read_outcome(self, rows: Prepared, data: Any) -> OutcomeFormula | None:
        """That of the `rows` of `data`."""
        if self.outcome is None:
            return None
        given = as_frame(data), rows, self.missing, self.context
        return read_joint_formula(self.outcome, self.family, *given)

    def vectors(self, rows: Prepared, data: Any) -> Vectors | None:
        """Those of the `rows` of `data`. This is where an encoder runs."""
        if self.embeddings is None:
            return None
        given = as_frame(data), rows.kept, rows.texts, rows.texts.isna().all(axis=1).to_numpy()
        return read_vectors(self.embeddings, *given, self.progress)

    def encode(self, formula: str, data: Any) -> Problem:
        """Encode the data, and plan the run."""
        rows = self.prepare(formula, data)
        outcome = self.read_outcome(rows, data)
        text, vectors = self.read(rows), self.vectors(rows, data)
        problem = self.problem(rows, with_landmarks(text, vectors), outcome)
        corpus = problem.sampled_corpus
        if corpus.n_documents < 2 or corpus.n_words < 2 or corpus.n_tokens < (self.n_topics or 2):
            noun = "document" if corpus.n_documents == len(rows.index) else "distinct document"
            raise ValueError(
                f"There is too little text for topics: {count(corpus.n_documents, noun)}, "
                f"with {count(corpus.n_tokens, 'token')} of {count(corpus.n_words, 'word')}. "
                "Use more documents, fewer topics, or a lower min_df."
            )
        if vectors is None or (landmarks := problem.text.encoder.landmarks) is None:
            return problem
        return replace(problem, vectors=landmarks.centred(vectors))

    def problem(
        self, rows: Prepared, text: PreparedText, outcome: OutcomeFormula | None = None
    ) -> Problem:
        given = self.model, self.n_topics, self.prior, self.sampling
        return Problem.planned(*given, rows, text, outcome)

    def fit(self, problem: Problem, where: str = "") -> Fit:
        """Fit on all cores, and warn if the chains have not settled."""
        with self.running([problem], problem.schedule.total_sweeps) as runner:
            fit = with_refit(problem.solve(self.seed, runner), runner)
        if message := fit.convergence_message():
            warn(where + message, ConvergenceWarning)
        if fit.outcome is not None and (message := blurred_wording(fit)):
            warn(f"{where}fit.outcome will be refused. {message}")
        return replace(fit, settings=replace(fit.settings, search=self.search))

    def running(
        self, problems: Sequence[Problem], steps: int, fits: int = 1
    ) -> AbstractContextManager[Runner]:
        """A runner with a bar of `steps`, unless memory is short. A cluster's is unknown."""
        for problem in problems if self.executor is None else ():
            cores, clustered = self.cores or available_cores(), self.cluster is not None
            check_memory(problem.size, problem.schedule, cores, clustered, fits=fits)
        return running(steps, self.cores, self.executor, self.progress)


def resolve_seed(rng: Seed) -> int:
    """One whole number that repeats the fit, however the randomness was given."""
    if isinstance(rng, Integral):
        return check_whole("rng", rng, 0)
    try:
        return int(np.random.default_rng(rng).integers(2**53))
    except (TypeError, ValueError):
        raise TypeError(f"rng must be a whole number or a NumPy generator, not {rng!r}.") from None
