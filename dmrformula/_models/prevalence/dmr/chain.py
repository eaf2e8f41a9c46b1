"""The DMR sampler: stochastic EM to find topics, then the full posterior."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from dmrformula._formula.response import Response
from dmrformula._kernels.dirichlet import document_scores, mean_shares
from dmrformula._models.estimates import Floats
from dmrformula._models.factors import Factors, factorize, refine
from dmrformula._models.interface import Steps
from dmrformula._models.matching import common_order
from dmrformula._models.partition import Partition
from dmrformula._models.prevalence.dmr.regression import GroupedDesign, Regression
from dmrformula._models.supervision import Supervision
from dmrformula._models.tokens import Tokens, draw_seed
from dmrformula._models.words.content import AnyPrior, ContentPrior
from dmrformula._models.words.prior import WordPrior, dirichlet_moments
from dmrformula._parallel import Threads
from dmrformula._settings import Prior, Schedule

_TARGET_ACCEPTANCE, _LARGEST_STEP = 0.8, 0.5
_RESTORING_OPTIMISATIONS, _RESTORING_STEPS = 3, 20
_OUTCOME_EVERY = 5  # sweeps
_PLAIN_PART = 3  # a search's first third finds topics, around which the levels' wordings start


@dataclass(frozen=True, eq=False)
class DMRState:
    """A chain's position, with lambda on the internal scale."""

    z: NDArray[np.uint16]
    dense: Floats
    wide: Floats
    word_prior: AnyPrior
    step_size: float = 0.3
    sd: Floats | None = None


@dataclass(frozen=True, eq=False)
class DMRSampler:
    """See `interface.Sampler`. A chain sees the `response` but for `held_out`; a search, none."""

    partition: Partition
    covariates: GroupedDesign
    n_topics: int
    prior: Prior
    search_partition: Partition | None = None
    response: Response | None = None
    held_out: NDArray[np.bool_] | None = None

    open_ended = False

    def factorize(self, threads: Threads, em_rounds: int = 0) -> Factors:
        counts = self.partition.counts()
        factors = factorize(counts, self.n_topics, threads, self.partition.keywords)
        return refine(counts, factors, threads, em_rounds) if em_rounds else factors

    def start(
        self,
        rng: np.random.Generator,
        threads: Threads,
        factors: Factors | None = None,
        alpha: float = Schedule.first_alpha,
    ) -> "DMRChain":
        """A chain for a search."""
        partition = self.search_partition or self.partition
        if factors is None:
            z = rng.integers(self.n_topics, size=partition.words.size, dtype=np.uint16)
            partition.confine(z, rng)
        else:
            z = factors.draw(partition, rng)
        state = self._first_state(z, WordPrior.initial(self.prior.beta, partition), alpha)
        return DMRChain(self, state, rng, threads, partition)

    def _first_state(
        self, z: NDArray[np.uint16], word_prior: AnyPrior, alpha: float = Schedule.first_alpha
    ) -> DMRState:
        dense = np.zeros((self.covariates.dense.shape[1], self.n_topics))
        dense[self.covariates.scaling.intercepts] = math.log(min(alpha, 10 / self.n_topics))
        wide = np.zeros((self.covariates.wide.shape[1], self.n_topics))
        return DMRState(z, dense, wide, word_prior)

    def search(
        self,
        factors: Factors | None,
        schedule: Schedule,
        rng: np.random.Generator,
        threads: Threads,
    ) -> tuple[float, Floats, DMRState]:
        chain = self.start(rng, threads, factors, schedule.first_alpha)
        return *chain.search(schedule), chain.state()

    def align(self, states: list[DMRState], topics: list[Floats]) -> list[DMRState]:
        """Topics are exchangeable, so `relabel` can order them afterwards."""
        return states

    def for_chain(self, number: int, n_chains: int) -> "DMRSampler":
        if self.response is None:
            return self
        return replace(self, held_out=self.response.lots % n_chains == number)

    def resume(self, state: DMRState, rng: np.random.Generator, threads: Threads) -> "DMRChain":
        return DMRChain(self, state, rng, threads)

    def restore(self, draw: Factors, rng: np.random.Generator, threads: Threads) -> "DMRChain":
        if self.response is not None:  # the mean topics have seen what this chain must not
            weights = self.partition.counts().T @ draw.documents + 1e-9
            draw = replace(draw, words=weights / weights.sum(axis=0))
        words = self.restore_words(draw, self.n_topics, rng, threads)
        chain = self.resume(self._first_state(*words), rng, threads)
        for _ in range(_RESTORING_OPTIMISATIONS):
            chain.optimize()
        return chain

    def restore_words(
        self, draw: Factors, n_named: int, rng: np.random.Generator, threads: Threads
    ) -> tuple[NDArray[np.uint16], AnyPrior]:
        """Tokens' topics and the word prior, which no fit keeps, given a `draw` of the shares."""
        partition, n_topics = self.partition, draw.documents.shape[1]
        z = draw.draw(partition, rng)
        tokens, plain = (
            Tokens(partition, n_topics, z),
            WordPrior.initial(self.prior.beta, partition),
        )
        for _ in range(steps := _RESTORING_STEPS):
            plain = plain.updated(tokens, rng, threads)
        prior: AnyPrior = plain
        if partition.n_levels > 1:
            prior, steps = ContentPrior.around(plain, tokens).keeping(np.arange(n_named)), 3 * steps
            tokens = prior.tokens(partition, n_topics, tokens.z)
        shares = tokens.padded(draw.documents)
        documents = np.arange(len(shares), dtype=np.int32)
        for _ in range(steps):
            prior = prior.updated(tokens, rng, threads)
            tokens.sweep(shares, documents, prior.betas, rng, threads, feedback=False)
        return tokens.z, prior

    def relabel(
        self, topics: list[Floats], shares: list[Floats], reference: Floats | None
    ) -> list[NDArray[np.intp]]:
        return common_order(topics, shares, reference, self.partition.n_keyword_topics)


class DMRChain:
    """See `interface.Chain`."""

    def __init__(
        self,
        sampler: DMRSampler,
        state: DMRState,
        rng: np.random.Generator,
        threads: Threads,
        partition: Partition | None = None,
    ) -> None:
        self.rng, self.threads, self.word_prior = rng, threads, state.word_prior
        self.sampler = sampler
        partition = partition or sampler.partition
        self.tokens: Tokens = self.word_prior.tokens(partition, sampler.n_topics, state.z)
        self.groups = sampler.covariates.groups.of_document
        self.regression = Regression(sampler.covariates, state.dense, state.wide, threads, state.sd)
        self.regression.observe(self.tokens.counts)
        self.regression.refresh()
        self.step_size, self.sweeps_done = state.step_size, 0
        self.supervision = None
        if sampler.response is not None and sampler.held_out is not None:
            given = ~sampler.held_out, self.tokens.counts, sampler.n_topics, rng
            self.supervision = Supervision(sampler.response, *given)

    def state(self) -> DMRState:
        z = self.tokens.partition.carry(self.tokens.z, self.sampler.partition)
        coefficients = self.regression.dense, self.regression.wide.copy()
        return DMRState(
            z, *coefficients, self.word_prior, self.step_size, self.regression.sd.copy()
        )

    def sweep(self, learn_beta: bool = True) -> None:
        alpha, betas = self.regression.alpha, self.word_prior.betas
        outcome = self.supervision.outcome if self.supervision else None
        self.tokens.sweep(alpha, self.groups, betas, self.rng, self.threads, outcome=outcome)
        self.sweeps_done += 1
        if self.supervision and self.sweeps_done % _OUTCOME_EVERY == 0:
            self.supervision.update()
        if learn_beta and self.sweeps_done % self.word_prior.update_every == 0:
            self.word_prior = self.word_prior.updated(self.tokens, self.rng, self.threads)
        self.threads.advance(1)

    def optimize(self) -> float:
        """Fit lambda to the present counts, and return log p(z, lambda)."""
        self.regression.observe(self.tokens.counts)
        self.regression.optimize()
        return self.regression.refresh()

    def search(self, schedule: Schedule, by_level: bool = True) -> tuple[float, Floats]:
        """The score is log p(words, z, lambda), over the last quarter's optimisations."""
        scores, n_words = [], self.tokens.partition.vocabularies[0].size
        topics = np.zeros((n_words, self.tokens.n_topics))
        # After EM the topics have formed, and the first betas would make them too pure.
        for _ in range(_RESTORING_STEPS if schedule.em_rounds else 0):
            self.word_prior = self.word_prior.updated(self.tokens, self.rng, self.threads)
        for done in range(1, schedule.sweeps + 1):
            # Before topics have formed, beta would grow until they never do.
            self.sweep(learn_beta=done > min(schedule.burn_in, 50))
            if by_level and done == 1 + schedule.sweeps // _PLAIN_PART:
                self._word_by_level()
            since = done - schedule.burn_in
            if done == schedule.sweeps or (since >= 0 and since % schedule.optimize_every == 0):
                value = self.optimize()
                if 4 * done > 3 * schedule.sweeps:
                    scores.append(value + self.word_prior.log_likelihood(self.tokens))
                    topics += self.word_prior.dirichlet(self.tokens)
        return float(np.mean(scores)), (topics / topics.sum(axis=0)).T

    def _word_by_level(self) -> None:
        tokens = self.tokens
        if tokens.partition.n_levels > 1 and isinstance(self.word_prior, WordPrior):
            self.word_prior = ContentPrior.around(self.word_prior, tokens)
            self.tokens = self.word_prior.tokens(tokens.partition, tokens.n_topics, tokens.z)

    def tune(self, sweeps: int) -> None:
        self.regression.precondition()
        half = max(sweeps // 2, 1)
        for done in range(sweeps):
            if done == half:
                self.regression.precondition()
            surplus = self.step()["acceptance_rate"] - _TARGET_ACCEPTANCE
            gain = 0.5 / math.sqrt(1 + done % half)
            self.step_size = min(_LARGEST_STEP, self.step_size * math.exp(gain * surplus))

    def step(self) -> dict[str, float]:
        return {name: float(values[0]) for name, values in self.run(1).stats.items()}

    def run(self, most: int) -> Steps:
        """On a small corpus, the steps up to the word prior's next update stay in one kernel."""
        regression, tokens, n = self.regression, self.tokens, 1
        self.sweep()
        plain = type(self.word_prior) is WordPrior and tokens.partition.n_vocabularies == 1
        if tokens.partition.is_exact and plain and regression.n_dense and not self.supervision:
            if not regression.wide.size:
                n = min(most, WordPrior.update_every - self.sweeps_done % WordPrior.update_every)
            given = regression.alpha, self.groups, self.word_prior.betas
            with tokens.exact_arguments(*given) as sweeping:
                found = regression.sample_between_sweeps(sweeping, n, self.step_size, self.rng)
            acceptances, dense, shares = found
            self.sweeps_done += n - 1
            self.threads.advance(n - 1)
        else:
            regression.observe(tokens.counts)
            acceptances = np.array([regression.sample_dense(self.step_size, self.rng)])
        regression.sample_wide(self.rng)
        if n == 1:
            dense = (regression.covariates.scaling.dense @ regression.dense)[None]
            shares = self.trace()["topic_share"][None]
        stats = {"acceptance_rate": acceptances, "step_size": np.full(n, self.step_size)}
        return Steps(
            stats, {"topic_share": shares, "beta": np.full(n, self.word_prior.average)}, dense
        )

    def coefficients(self) -> tuple[Floats, Floats]:
        regression = self.regression
        return regression.covariates.scaling.original(regression.dense, regression.wide)

    def trace(self) -> dict[str, Any]:
        shares = np.empty(self.tokens.n_topics)
        mean_shares(self.tokens.counts, self.groups, self.regression.alpha, shares)
        return {"topic_share": shares, "beta": self.word_prior.average}

    def _share_dirichlet(self) -> NDArray[np.float32]:
        """In single precision, since arrays of documents by topics decide a large fit's memory."""
        parameters = self.regression.alpha[self.groups, : self.tokens.n_topics]
        parameters += self.tokens.document_topic()
        return parameters

    def expectations(self, scores: bool = False) -> dict[str, NDArray]:
        def shares() -> dict[str, NDArray]:
            theta, theta_squared = dirichlet_moments(self._share_dirichlet(), axis=1)
            found = {"theta": theta, "theta_squared": theta_squared}
            if (held_out := self.sampler.held_out) is not None:
                found["held_out"] = theta * held_out[:, None]
                some = self.regression.alpha[
                    self.groups[:: 1 + len(theta) // 100], : theta.shape[1]
                ]
                typical = np.log(some, dtype=float).mean(axis=0)
                found["typical_prior"] = np.array([typical, softmax(typical)])
            return found

        def words() -> dict[str, NDArray]:
            return self.word_prior.expectations(self.tokens)

        def score() -> dict[str, NDArray]:
            out = np.empty(self.tokens.document_topic().shape, np.float32)
            document_scores(self.tokens.counts, self.groups, self.regression.alpha, out)
            return {"score": out}

        jobs = [shares, words, score][: 2 + scores]
        threads = self.threads if self.tokens.partition.parts > 1 else Threads()
        return dict(item for x in threads.map(lambda j: jobs[j](), len(jobs)) for item in x.items())

    def snapshot(self) -> dict[str, NDArray]:
        theta = self._share_dirichlet()
        blocks = np.array_split(theta, self.tokens.partition.parts * (1 + theta.size // 10**6))
        streams = [np.random.default_rng(draw_seed(self.rng)) for _ in blocks]

        def draw_block(block: int) -> None:
            blocks[block][:] = draw_dirichlet(blocks[block].astype(np.float64), streams[block])

        self.threads.map(draw_block, len(blocks))
        return {"theta": theta}


def draw_dirichlet(parameters: Floats, rng: np.random.Generator) -> Floats:
    """One draw for each row."""
    draws = rng.standard_gamma(parameters)
    # Every gamma of a row may underflow if all are tiny; one topic then takes everything.
    for row in np.flatnonzero(draws.sum(axis=1) == 0):
        draws[row] = rng.multinomial(1, parameters[row] / parameters[row].sum())
    return draws / draws.sum(axis=1, keepdims=True)
