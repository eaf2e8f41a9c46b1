"""The two engines. Both search from several starts; one stops there, and one samples on."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import SeedSequence

from dmrformula._engine.convergence import Diagnostics, assess
from dmrformula._engine.memory import check_memory
from dmrformula._engine.planning import Size, Thinning, plan_thinning, spaced
from dmrformula._engine.pooling import Pooled, join, on_simplex, pool_chains
from dmrformula._engine.recording import ChainDraws, record_draws
from dmrformula._formula import ModelFrame
from dmrformula._models.estimates import Estimates, Floats, Uncertainty
from dmrformula._models.factors import Factors
from dmrformula._models.interface import Chain, Model, Sampler
from dmrformula._models.matching import match_topics
from dmrformula._parallel import Runner, Threads
from dmrformula._settings import Schedule

_SPARSE_SPACING = 5  # draws


class _Found(NamedTuple):
    score: float
    topics: Floats
    state: Any


@dataclass(frozen=True, eq=False)
class Estimation:
    """A model bound to its data, and a place to run. For the last two fields, see `Problem`."""

    model: Model
    sampler: Sampler
    data: ModelFrame
    size: Size
    runner: Runner
    start: Factors | None = None
    sparse_records: bool = False

    def run(
        self, schedule: Schedule, seed: int
    ) -> tuple[Estimates, Uncertainty, Diagnostics, Schedule]:
        """Also returns the schedule with the lengths that were run."""
        for_starts, for_chains = SeedSequence(seed).spawn(2)
        found = self._search(schedule, for_starts)
        rivals = [start.topics for start in found[1:]]
        uncertainty: Uncertainty
        if schedule.draws:
            if (topics := len(found[0].topics)) > self.size.topics:
                given = self.runner.cores, bool(self.data.groups.clusters)
                check_memory(self.size, schedule, *given, found_topics=topics)
            states = self._starting_states(found, schedule)
            del found
            pooled, schedule = self._sample(states, schedule, for_chains)
            estimates, uncertainty, between_chains = pooled
        else:
            rng = np.random.default_rng(for_chains)
            chain = self.sampler.resume(found[0].state, rng, Threads())
            estimates = _point_estimates(self.sampler, chain)
            uncertainty, between_chains = Uncertainty(), np.full(estimates.n_topics, np.nan)
        fixed = self.size.keyword_topics
        distances = [match_topics(estimates.words(), rival, fixed)[1] for rival in rivals]
        between_starts = np.mean(distances or [between_chains * np.nan], axis=0)
        return estimates, uncertainty, Diagnostics(between_starts, between_chains), schedule

    def extend(self, earlier: Pooled, schedule: Schedule, seed: int) -> tuple[Pooled, Schedule]:
        """Add `schedule.draws`. Each chain goes on from its last stored shares."""
        words = earlier.estimates.tokens().T
        ends = [Factors(shares, words) for shares in earlier.posterior.snapshots["theta"][:, -1]]
        seeds = SeedSequence([seed, 2, earlier.posterior.n_draws])
        return self._sample(ends, schedule, seeds, earlier)

    def _search(self, schedule: Schedule, seeds: SeedSequence) -> list[_Found]:
        """The searches, the best first."""
        factors = self.start
        if factors is None and schedule.init == "factors":
            given = self.sampler, [schedule.em_rounds]
            (factors,) = self.runner.map(_factorize, *given, stage="starting", steps=0)
        starts = [(factors, schedule, seed) for seed in seeds.spawn(schedule.starts)]
        steps = schedule.sweeps
        found = self.runner.map(_search, self.sampler, starts, stage="searching", steps=steps)
        return sorted(found, key=lambda start: -start.score)

    def _starting_states(self, found: list[_Found], schedule: Schedule) -> list[Any]:
        """Random starts find unrelated topics, which must not be pooled; so the best is shared."""
        usable = 1 if schedule.init == "random" else len(found)
        chosen = [found[chain % usable] for chain in range(schedule.chains)]
        return self.sampler.align([x.state for x in chosen], [x.topics for x in chosen])

    def _sample(
        self,
        states: list[Any],
        schedule: Schedule,
        seeds: SeedSequence,
        pooled: Pooled | None = None,
    ) -> tuple[Pooled, Schedule]:
        """Sample in rounds, each as long as all before, until settled or out of budget.

        Draws that still drift are discarded for a round of twice their length.
        """
        tune, draws, discarded, spent = schedule.tune, schedule.draws, schedule.tune, 0
        reference = None if pooled is None else pooled.estimates.words()
        clustered, separate = bool(self.data.groups.clusters), schedule.init == "factors"
        while True:
            earlier = None if pooled is None else pooled.posterior
            thinning = plan_thinning(replace(schedule, draws=draws), self.size, clustered, earlier)
            if self.sparse_records:
                stored = spaced(thinning.snapshots, draws // (2 * _SPARSE_SPACING))
                every = max(thinning.average_every, _SPARSE_SPACING)
                thinning = replace(thinning, snapshots=stored, average_every=every)
            given = states, tune, draws, thinning, seeds
            records, states = run_chains(self.runner, self.sampler, *given)
            latest = pool_chains(records, thinning, self.sampler, reference, separate)
            pooled = latest if pooled is None else join(pooled, latest, thinning)
            del records, latest, earlier
            kept, spent, tune = pooled.posterior.n_draws, spent + draws, 0
            if spent + kept > schedule.most_draws:
                break
            convergence = assess(self.model, self.data, pooled.estimates, pooled.posterior)
            if convergence.settled:
                break
            draws, reference = kept, pooled.estimates.words()
            if convergence.drifts and spent + 2 * kept <= schedule.most_draws:
                pooled, draws, discarded = None, 2 * kept, discarded + kept
        return pooled, replace(schedule, tune=discarded, draws=kept)


def _point_estimates(sampler: Sampler, chain: Chain) -> Estimates:
    """The end of stochastic EM."""
    expected = chain.expectations()
    (order,) = sampler.relabel([expected["phi"].T], [expected["theta"].mean(axis=0)], None)
    coef = np.concatenate(chain.coefficients())[:, order]
    means = {name: x[..., order] for name, x in expected.items() if not name.endswith("_squared")}
    theta, phi = on_simplex(means.pop("theta").astype(float)), means.pop("phi").T
    return Estimates(coef, theta, phi, means | {"beta": np.full(len(phi), chain.trace()["beta"])})


def _factorize(sampler: Sampler, em_rounds: int, threads: Threads) -> Factors:
    return sampler.factorize(threads, em_rounds)


def _search(
    sampler: Sampler, start: tuple[Factors | None, Schedule, SeedSequence], threads: Threads
) -> _Found:
    factors, schedule, seed = start
    return _Found(*sampler.search(factors, schedule, np.random.default_rng(seed), threads))


def run_chains(
    runner: Runner,
    sampler: Sampler,
    states: list[Any],
    tune: int,
    draws: int,
    thinning: Thinning,
    seeds: SeedSequence,
) -> tuple[list[ChainDraws], list[Any]]:
    """One round from each of the `states`, which may be `Factors`: its records and its ends."""
    tasks = [
        ((number, len(states)), states[number], tune, draws, thinning, seed)
        for number, seed in enumerate(seeds.spawn(len(states)))
    ]
    done = runner.map(_draw, sampler, tasks, stage="sampling", steps=tune + draws)
    return [record for record, _ in done], [state for _, state in done]


def _draw(sampler: Sampler, task: tuple, threads: Threads) -> tuple[ChainDraws, Any]:
    place, state, tune, draws, thinning, seed = task
    sampler = sampler.for_chain(*place)
    begin = sampler.restore if isinstance(state, Factors) else sampler.resume
    chain = begin(state, np.random.default_rng(seed), threads)
    chain.tune(tune)
    return record_draws(chain, draws, thinning), chain.state()
