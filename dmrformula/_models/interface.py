"""What the rest of the package may ask of a model. Shapes are as in `estimates`."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dmrformula._formula.design import Design
from dmrformula._formula.response import Response
from dmrformula._models.estimates import Estimates, Floats, Uncertainty
from dmrformula._models.factors import Factors
from dmrformula._models.tokens import Tokens
from dmrformula._parallel import Threads
from dmrformula._settings import Prior, Sampling, Schedule
from dmrformula._text.corpus import Corpus


class Steps(NamedTuple):
    """The sampler's statistics, the traces and the dense coefficients, each by step."""

    stats: dict[str, NDArray]
    traces: dict[str, NDArray]
    dense: Floats

    @classmethod
    def one(cls, stats: dict[str, Any], traces: dict[str, Any], dense: Floats) -> "Steps":
        stats, traces = ({k: np.asarray(x)[None] for k, x in d.items()} for d in (stats, traces))
        return cls(stats, traces, dense[None])


class ChainBytes(NamedTuple):
    """What a model's chains take, for planning memory.

    Attributes
    ----------
    working, kept
        For each document and topic: while a chain runs, and in its state and means.
    search
        For each wide coefficient, in a search.
    hessian
        For each topic and pair of dense columns.
    """

    working: int = 0
    kept: int = 0
    search: int = 0
    hessian: int = 0


class Chain(Protocol):
    """A sampler's moving state. All chains resumed from one state have the same K."""

    def state(self) -> Any:
        """What `Sampler.resume` needs: picklable, and without the corpus."""

    def tune(self, sweeps: int) -> None:
        """Settle into the posterior, adapting whatever needs it."""

    def run(self, most: int) -> Steps:
        """Make from one to `most` transitions; only one if there are wide coefficients."""

    def coefficients(self) -> tuple[Floats, Floats]:
        """Dense and wide coefficients on the user's scale."""

    def trace(self) -> dict[str, Any]:
        """The present draw's shares, beta, and whatever else the model traces."""

    def expectations(self, scores: bool = False) -> dict[str, NDArray]:
        """Expectations given this state, each (..., K), to be averaged over some of the draws.

        Has ``theta`` and ``theta_squared`` (D, K), ``phi`` and ``phi_squared`` (V, K), and
        whatever belongs in `Estimates.means`; but ``score`` (D, K) only with `scores`.
        """

    def snapshot(self) -> dict[str, NDArray]:
        """The present draw's ``theta``, and the model's other per-document values."""


class Sampler(Protocol):
    """A model bound to its data: picklable, never changed, and shared by all chains."""

    @property
    def open_ended(self) -> bool:
        """Whether the number of topics is to be found. A last one then pools the unused ones."""

    def factorize(self, threads: Threads, em_rounds: int) -> Factors:
        """The start that searches share. It depends on the corpus alone, and EM may refine it."""

    def search(
        self,
        factors: Factors | None,
        schedule: Schedule,
        rng: np.random.Generator,
        threads: Threads,
    ) -> tuple[float, Floats, Any]:
        """Find topics, from `factors` or else at random: a score, the topics (K, V), and a state.

        The highest score is best. Every sweep calls ``threads.advance(1)``.
        """

    def align(self, states: list[Any], topics: list[Floats]) -> list[Any]:
        """From searches that found like topics, states whose chains can be pooled."""

    def for_chain(self, number: int, n_chains: int) -> "Sampler":
        """The sampler of one chain, which sees the outcomes but for its own part of them."""

    def resume(self, state: Any, rng: np.random.Generator, threads: Threads) -> Chain:
        """A chain at a copy of `state`."""

    def restore(self, draw: Factors, rng: np.random.Generator, threads: Threads) -> Chain:
        """A chain where an earlier one drew these shares, given the fit's mean topics."""

    def relabel(
        self, topics: list[Floats], shares: list[Floats], reference: Floats | None
    ) -> list[NDArray[np.intp]]:
        """For each chain's topics (K, V) and mean shares, the order in which to report them.

        That is the order of the `reference` topics, if there are any.
        """


class SharePrior(Protocol):
    """The fitted prior on some documents' shares. Their `tokens` have fixed topics."""

    def pooled(self, n: int) -> "SharePrior":
        """The prior of `n` documents whose covariates are unknown, but like these documents'."""

    def simulate(self, document: int, n: int, rng: np.random.Generator) -> Floats:
        """Draw a document's shares (n, K) without seeing its words."""

    def planned_sweeps(self, tokens: Tokens) -> int:
        """How many to average over."""

    def sample(
        self, tokens: Tokens, rng: np.random.Generator, threads: Threads
    ) -> Iterator[NDArray]:
        """After each sweep, weights (D, K) in proportion to the shares that it leads one to expect.

        The sweeps never end, and each may overwrite the last one's weights.
        """

    def draw(self, weights: NDArray, rng: np.random.Generator) -> NDArray:
        """The shares, drawn given one of `sample`'s weights."""

    def scorer(
        self, tokens: Tokens, rng: np.random.Generator, threads: Threads
    ) -> Callable[[int, Floats], Floats]:
        """A map from a document's position and candidates' ``X @ coef`` (L, K) to log scores."""


class Model(Protocol):
    """A kind of model. It holds no data.

    Attributes
    ----------
    name, title
        ``"dmr"``; and the words that head a summary.
    cited_as, reference, prior_wording
        For a methods paragraph. The last is filled in with the fields of `Prior` and `constants`.
    coefficient_name
        The coefficients' variable in the posterior.
    coefficient_meaning
        A phrase that says what a coefficient is.
    summary_tables
        The tables that a summary prints, in order.
    constants
        The numbers in the prior that a user cannot set.
    most_chains
        By default. Chains that are quick to tune can be many and short.
    takes_em
        Whether EM may refine the start, and so shorten the search.
    trace_dims
        The traces that the posterior shows, with their dimensions after chain and draw.
    """

    name: str
    title: str
    cited_as: str
    reference: str
    prior_wording: str
    coefficient_name: str
    coefficient_meaning: str
    summary_tables: ClassVar[tuple[str, ...]]
    constants: ClassVar[dict[str, float]]
    trace_dims: ClassVar[dict[str, tuple[str, ...]]]
    chain_bytes: ChainBytes
    most_chains: int
    takes_em: bool

    def check(self, prior: Prior, sampling: Sampling, has_outcome: bool) -> None:
        """Refuse settings that this model cannot honour."""

    def planned_topics(self, n_topics: int | None, n_keyword_topics: int = 0) -> int:
        """The number of topics for which to plan time and memory."""

    def adjust(self, defaults: Schedule) -> Schedule:
        """The model's default run lengths, given those that the corpus's size suggests."""

    def sampler(
        self,
        corpus: Corpus,
        design: Design,
        n_topics: int | None,
        prior: Prior,
        response: Response | None = None,
    ) -> Sampler:
        """Bind the model to its data."""

    def expected_shares(
        self, estimates: Estimates, uncertainty: Uncertainty, design: Design
    ) -> Floats:
        """Expected topic shares (rows, K) from covariates alone. Rows do not affect each other."""

    def alpha(self, estimates: Estimates, design: Design) -> Floats:
        """Dirichlet parameters (rows, K), or an error that names the alternative."""

    def identified(self, coef: Floats) -> Floats:
        """The part of coefficients (..., K) that moves expected shares."""

    def relative(self, coef: Floats) -> Floats:
        """Coefficients centred over topics, then their mean; or an error with the alternative."""

    def share_prior(self, estimates: Estimates, design: Design) -> SharePrior:
        """The fitted prior on the shares of these rows."""
