"""Run lengths and storage from a problem's size."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Final

import numpy as np

from dmrformula._engine.posterior import Posterior
from dmrformula._formula.design import Design
from dmrformula._formula.response import Response
from dmrformula._models.interface import ChainBytes, Model
from dmrformula._settings import Prior, Sampling, Schedule
from dmrformula._text.corpus import Corpus

_WIDE_DRAW_BYTES, _SNAPSHOT_BYTES = 400e6, 200e6
_SNAPSHOTS, _AVERAGED_CELLS = 200, 3e8
_NO_BYTES = ChainBytes()

# Default lengths at these amounts of work, with straight lines between them on log scales.
_WORK = (5e3, 5e4, 1e6, 5e6, 5e7)
_LENGTHS = {
    "sweeps": (1000, 1000, 200, 150, 150),
    "tune": (100, 50, 20, 20, 20),
    "draws": (1000, 500, 100, 100, 100),
}
# Fewer tokens cannot tell a word that all topics share from one topic's own, and a beta for each
# word then gives effects that do not replicate.
_LEAST_FOR_ASYMMETRIC = 5000
_CHAINS, BUDGET = 4, 7  # the budget is in first rounds
_SHORT_TEXT, _MANY_DOCUMENTS = 30, 2000  # a mean of tokens; with fewer, sampling error dominates
_SWEEPS_A_DRAW = 1.5  # in cost
_SWEEPS_SAVED_BY_EM, _LEAST_SWEEPS, _LEAST_FOR_EM = 200, 90, 100_000  # the last is in tokens


@dataclass(frozen=True)
class Size:
    """The numbers that decide a fit's time and memory."""

    tokens: int
    documents: int
    words: int
    dense: int
    wide: int
    topics: int
    trace_ranks: tuple[int, ...] = ()  # the number of topic axes of each value kept of every draw
    keyword_topics: int = 0
    levels: int = 0  # of `content`
    chain_bytes: ChainBytes = _NO_BYTES
    landmark_tokens: int = 0  # among `tokens`
    has_outcome: bool = False

    @classmethod
    def of(
        cls,
        model: Model,
        corpus: Corpus,
        design: Design,
        n_topics: int | None,
        response: Response | None = None,
    ) -> "Size":
        kinds = corpus.vocabularies
        text = sum(x.n_tokens for x in kinds), design.n_rows, sum(x.n_words for x in kinds)
        topics = model.planned_topics(n_topics, corpus.n_keyword_topics)
        ranks = tuple(map(len, model.trace_dims.values()))
        words = corpus.n_keyword_topics, 0 if corpus.levels is None else corpus.n_levels
        # An outcome adds its slopes, held-out shares, and three copies of its regression's columns.
        more = 0 if response is None else 12 + 24 * response.multipliers.shape[1]
        chain_bytes = model.chain_bytes._replace(working=model.chain_bytes.working + more)
        return replace(
            cls(*text, design.n_dense, design.n_wide, topics, ranks, *words, chain_bytes),
            landmark_tokens=int(corpus.landmark_counts.sum()),
            has_outcome=response is not None,
        )

    @property
    def work(self) -> float:
        """An iteration's cost, in tokens swept at few topics."""
        return self.tokens * (1 + self.topics / 100) + self.wide * self.topics

    @property
    def suits_em(self) -> bool:
        """EM knows only plain topics of words, and overfits little text or short documents."""
        is_plain = not (self.keyword_topics or self.levels or self.landmark_tokens)
        return is_plain and self.tokens >= max(_LEAST_FOR_EM, _SHORT_TEXT * self.documents)


@dataclass(frozen=True)
class Thinning:
    """Which of a chain's draws are kept in which way.

    Attributes
    ----------
    thin
        Wide coefficients are stored at every `thin`-th draw.
    snapshots
        The draws at which per-document values are stored; each is a multiple of `thin`.
    average_every
        Shares and topics are averaged over draws this far apart.
    scores
        Whether each document's score is averaged too.
    first
        The number of the round's first draw. Draws are numbered through all rounds.
    """

    thin: int
    snapshots: tuple[int, ...]
    average_every: int
    scores: bool = True
    first: int = 0


def plan_prior(prior: Prior, size: Size) -> Prior:
    """Fill in a `beta` that the user left open."""
    by_size: Final = "symmetric" if size.tokens < _LEAST_FOR_ASYMMETRIC else "asymmetric"
    return replace(prior, beta=prior.beta or by_size)


def plan_schedule(model: Model, sampling: Sampling, size: Size) -> Schedule:
    """Fill in what the user left open."""
    sweeps, tune, draws = (
        10 * round(np.exp(np.interp(np.log(size.work), np.log(_WORK), np.log(lengths))) / 10)
        for lengths in _LENGTHS.values()
    )
    # Landmarks show a document's topics at once, so the search costs no more than without them.
    sweeps = 10 * round(sweeps / 10 * max(1 - size.landmark_tokens / max(size.tokens, 1), 0.4))
    # With little text a search often ends in a poorer mode, and spare ones cost little.
    starts = (sampling.chains or _CHAINS) * (2 if size.work < 1e4 else 1)
    defaults = Schedule(starts, sweeps, 5, 25, _CHAINS, tune, draws, sampling.init or "factors")
    # An outcome enters only the chains, which need their full length to adapt the topics to it.
    may_shorten = model.most_chains > _CHAINS and sampling.draws != 0 and not size.has_outcome
    if may_shorten and _has_many_modes(size):
        own_searches = defaults.init == "factors" and sampling.starts is None
        defaults = _more_chains(defaults, model.most_chains * own_searches, sampling.chains)
    if defaults.init == "random":  # topics have yet to form
        defaults = replace(defaults, sweeps=3 * sweeps, burn_in=50)
    elif model.takes_em and size.suits_em:
        sweeps = max(sweeps - _SWEEPS_SAVED_BY_EM, _LEAST_SWEEPS)
        every = int(np.clip((sampling.sweeps or sweeps) // 4, 10, defaults.optimize_every))
        # With very many topics a round costs several sweeps, which visit only a word's own topics.
        rounds = int(np.clip(30_000 // size.topics, 40, 300))
        defaults = replace(defaults, sweeps=sweeps, optimize_every=every, em_rounds=rounds)
        if not (size.wide or size.has_outcome):  # tuning then has only a step size to find
            defaults = replace(defaults, tune=tune // 2)
    if sampling.draws == 0:
        defaults = replace(defaults, starts=2, sweeps=defaults.sweeps + draws)
    given = {name: value for name, value in asdict(sampling).items() if value is not None}
    schedule = replace(model.adjust(defaults), **given)
    if sampling.draws is None:
        schedule = replace(schedule, most_draws=BUDGET * schedule.draws)
    if sampling.sweeps is None:
        return replace(schedule, sweeps=max(schedule.sweeps, 2 * schedule.burn_in))
    if sampling.burn_in is None:
        return replace(schedule, burn_in=min(schedule.burn_in, schedule.sweeps // 2))
    return schedule


def _has_many_modes(size: Size) -> bool:
    is_short = size.tokens < _SHORT_TEXT * size.documents and not size.landmark_tokens
    return is_short and size.documents >= _MANY_DOCUMENTS


def _more_chains(plan: Schedule, most: int, asked: int | None) -> Schedule:
    """The same work in shorter chains. Each keeps to one mode, so only their number helps."""
    least, tune, draws = _LENGTHS["sweeps"][-1], 10, _LENGTHS["draws"][-1]
    work = plan.chains * (plan.sweeps + _SWEEPS_A_DRAW * (plan.tune + plan.draws))
    sampling = _SWEEPS_A_DRAW * (tune + draws)
    if (chains := asked or min(int(work // (least + sampling)), most)) <= plan.chains:
        return plan
    sweeps = max(10 * round((work / chains - sampling) / 10), least)
    # A short search ends near its first alpha, and one that is too large shrinks every effect.
    plan = replace(plan, first_alpha=0.2)
    return replace(plan, starts=chains, sweeps=sweeps, chains=chains, tune=tune, draws=draws)


def plan_thinning(
    schedule: Schedule, size: Size, clustered: bool = True, earlier: Posterior | None = None
) -> Thinning:
    """Thin whatever is large. Means and errors of coefficients still use every draw."""
    first, step = (0, 1) if earlier is None else (earlier.n_draws, earlier.thin)
    draws, chains = first + schedule.draws, schedule.chains
    wide_bytes = 4 * size.wide * size.topics * chains * draws
    thin = int(np.clip(np.ceil(wide_bytes / _WIDE_DRAW_BYTES), 1, max(draws // 8, 1)))
    thin = step * max(thin // step, 1)
    stored = [draw for draw in range(0, draws, thin) if draw >= first]
    affordable = _SNAPSHOT_BYTES / (4 * size.documents * size.topics)
    # Storing a draw costs more than half a sweep, and neighbours are much alike.
    each = int(max(min(min(_SNAPSHOTS, affordable) // chains, max(draws // 4, 25)), 2))
    before = [] if earlier is None else [d for d in earlier.snapshot_draws if d % thin == 0]
    snapshots = spaced(before, each * first // max(draws, 1))
    snapshots += spaced(stored, each - len(snapshots))
    cells = (size.documents + size.words * (1 + size.levels)) * size.topics
    averaged = np.clip(_AVERAGED_CELLS / cells, 40, 400)
    # A large corpus's topics barely move in one sweep, and averaging them takes one thread.
    every = max(int(draws * chains // averaged), 5 if size.tokens > 5e5 else 1)
    # Only clustered errors read the scores, which on a large fit take much memory.
    return Thinning(thin, snapshots, every, clustered or size.documents * size.topics <= 1e6, first)


def spaced(draws: Sequence[int], most: int) -> tuple[int, ...]:
    """Up to `most` of the draws, evenly spaced."""
    n = min(most, len(draws))
    return tuple(int(draws[(2 * i + 1) * len(draws) // (2 * n)]) for i in range(n))
