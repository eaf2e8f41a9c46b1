"""The DCNT sampler: tokens given shares, sticks given tokens, and the Gaussian layers."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from dmrformula._kernels.sticks import LEAST_SHARE
from dmrformula._kernels.token_order import tally
from dmrformula._models.estimates import Floats, all_tokens
from dmrformula._models.factors import Factors
from dmrformula._models.interface import Steps
from dmrformula._models.matching import common_order
from dmrformula._models.prevalence.dcnt.features import Features
from dmrformula._models.prevalence.dcnt.layers import Hyperprior, Layers
from dmrformula._models.prevalence.dcnt.split_merge import find_topics
from dmrformula._models.prevalence.dcnt.sticks import break_sticks, draw_sticks, sticks_of
from dmrformula._models.prevalence.dmr.chain import DMRSampler, DMRState
from dmrformula._models.tokens import Tokens, padded_width
from dmrformula._models.words.content import AnyPrior
from dmrformula._parallel import Threads
from dmrformula._settings import Schedule

_FROZEN_STEPS = 20
_KEPT_RESIDUALS = 1024
_COUNTING_SWEEPS = (5e4, 1e6), (1500, 450)  # at these numbers of tokens


@dataclass(frozen=True, eq=False)
class DCNTState:
    """A chain's position. The first `listed` topics are reported, and later slots as one more.

    Without `layers`, a chain first fits them to the sticks.
    """

    z: NDArray[np.uint16]
    v: Floats
    layers: Layers | None
    word_prior: AnyPrior
    listed: int


@dataclass(frozen=True, eq=False)
class DCNTSampler:
    """See `interface.Sampler`.

    Attributes
    ----------
    lda
        The warm start's sampler, whose partition the chains share.
    most_topics
        The number of slots at which the tail closes.
    open_ended
        Whether the number of topics is to be found; if not, it is `most_topics`.
    passes
        Updates of the tokens and sticks in each step.
    """

    lda: DMRSampler
    features: Features
    most_topics: int
    open_ended: bool
    passes: int = 1
    hyperprior: Hyperprior = field(default_factory=Hyperprior)

    def factorize(self, threads: Threads, em_rounds: int) -> Factors:
        """Chains can be pooled only with one number of topics, so an open one is found here."""
        if not self.open_ended:
            return self.lda.factorize(threads, em_rounds)
        sweeps = np.interp(np.log(self.lda.partition.words.size), *np.log(_COUNTING_SWEEPS))
        schedule = Schedule(1, round(np.exp(sweeps)), 5, 25, 1, 0, 0, "factors")
        rng, uncounted = np.random.default_rng(0), replace(threads, advance=lambda _: None)
        chain, rest = find_topics(self.lda, self.most_topics - 1, schedule, rng, uncounted)
        chain.search(rest)
        means = chain.expectations()
        return Factors(means["theta"], all_tokens(means))

    def search(
        self,
        factors: Factors | None,
        schedule: Schedule,
        rng: np.random.Generator,
        threads: Threads,
    ) -> tuple[float, Floats, DMRState]:
        """The search is LDA's, and `align` turns its topics into sticks."""
        if factors is None and self.open_ended:
            chain, rest = find_topics(self.lda, self.most_topics - 1, schedule, rng, threads)
            return *chain.search(rest), chain.state()
        lda = self.lda if factors is None else replace(self.lda, n_topics=factors.words.shape[1])
        return lda.search(factors, schedule, rng, threads)

    def align(self, states: list[DMRState], topics: list[Floats]) -> list[DCNTState]:
        """The sticks' order is part of the model, so all get one: keywords, then by size."""
        size, documents = len(topics[0]), self.lda.partition.token_documents()
        totals = [np.bincount(state.z, minlength=size) for state in states]
        fixed = self.lda.partition.n_keyword_topics
        orders = common_order(topics, [own.astype(float) for own in totals], fixed=fixed)
        pooled = np.sum([own[order] for own, order in zip(totals, orders, strict=True)], axis=0)
        listed = max(count_in_use(pooled, size, fixed), 2) if self.open_ended else size - 1
        aligned = []
        for state, order in zip(states, orders, strict=True):
            z = np.argsort(order).astype(np.uint16)[state.z]
            counts = np.zeros((self.features.n_documents, size), np.int32)
            tally(documents, z, counts)
            weights = counts + 0.5
            if self.open_ended:  # the tail starts with about one token's worth
                weights = np.column_stack([weights, weights.sum(axis=1) / z.size])
            word_prior = state.word_prior.keeping(order[:listed] if self.open_ended else order)
            aligned.append(DCNTState(z, sticks_of(weights), None, word_prior, listed))
        return aligned

    def for_chain(self, number: int, n_chains: int) -> "DCNTSampler":
        return self

    def resume(self, state: DCNTState, rng: np.random.Generator, threads: Threads) -> "DCNTChain":
        return DCNTChain(self, state, rng, threads)

    def restore(self, draw: Factors, rng: np.random.Generator, threads: Threads) -> "DCNTChain":
        shares = np.maximum(draw.documents, LEAST_SHARE, dtype=float)
        given = replace(draw, documents=shares), shares.shape[1] - self.open_ended
        z, word_prior = self.lda.restore_words(*given, rng, threads)
        state = DCNTState(z, sticks_of(shares), None, word_prior, shares.shape[1] - 1)
        return self.resume(state, rng, threads)

    def relabel(
        self, topics: list[Floats], shares: list[Floats], reference: Floats | None
    ) -> list[NDArray[np.intp]]:
        """The sticks' order is part of the model, so it stays."""
        return [np.arange(len(own)) for own in topics]


def count_in_use(totals: NDArray[np.int64], listed: int, fixed: int = 0) -> int:
    """Topics with a hundredth of the tokens, or a tenth of the average among `listed` topics.

    The first `fixed` have keywords, and always count.
    """
    return fixed + int((totals[fixed:] >= totals.sum() * min(0.01, 0.1 / listed)).sum())


class DCNTChain:
    """See `interface.Chain`."""

    def __init__(
        self, sampler: DCNTSampler, state: DCNTState, rng: np.random.Generator, threads: Threads
    ) -> None:
        self.sampler, self.features = sampler, sampler.features
        self.rng, self.threads = rng, threads
        self.partition, self.has_other = sampler.lda.partition, sampler.open_ended
        self.documents = np.arange(self.features.n_documents, dtype=np.int32)
        self.sweeps_done = 0
        self.v, n_columns = state.v.copy(), self.features.families.size
        self.layers = deepcopy(state.layers) or Layers.around(self.v, n_columns, sampler.hyperprior)
        self.word_prior, self.listed = state.word_prior, state.listed
        self.tokens: Tokens = self.word_prior.tokens(self.partition, self.n_sticks + 1, state.z)
        self.shares = self.tokens.padded(np.maximum(break_sticks(self.v), LEAST_SHARE))
        for _ in range(_FROZEN_STEPS if state.layers is None else 0):
            self._draw_layers()
            self._draw_sticks()

    @property
    def n_sticks(self) -> int:
        return self.v.shape[1]

    @property
    def tail_is_open(self) -> bool:
        return self.n_sticks + 1 < self.sampler.most_topics

    def state(self) -> DCNTState:
        copies = self.tokens.z.copy(), self.v.copy(), deepcopy(self.layers)
        return DCNTState(*copies, self.word_prior, self.listed)

    def tune(self, sweeps: int) -> None:
        for _ in range(sweeps):
            self.step()

    def run(self, most: int) -> Steps:
        return Steps.one(self.step(), self.trace(), self.coefficients()[0])

    def step(self) -> dict[str, float]:
        for _ in range(self.sampler.passes):
            self._draw_tokens()
            self._drop_empty_sticks()
            acceptance = self._draw_sticks()
        self.sweeps_done += 1
        if self.sweeps_done % self.word_prior.update_every == 0:
            self.word_prior = self.word_prior.updated(self.tokens, self.rng, self.threads)
        self._draw_layers()
        self.threads.advance(1)
        return {"acceptance_rate": acceptance}

    def _draw_sticks(self) -> float:
        mean = partial(self.features.times, self.layers.coefficients())
        given = mean, self.layers.precision(), self.tokens.counts
        extra = np.zeros(self.n_sticks)
        extra[self.listed - 1] = self.has_other * self.sampler.hyperprior.restraint / len(self.v)
        work = self.features.shards, self.rng, self.threads
        return draw_sticks(self.v, self.shares, *given, *work, extra)

    def _draw_layers(self) -> None:
        self.layers.update(self.v, self.features, self.sampler.hyperprior, self.rng, self.threads)

    def _draw_tokens(self) -> None:
        """A token that enters the open tail gets a topic of its own.

        One stream stops for that at once, which is exact. Interleaved streams cannot stop, so
        the few tokens that entered wait until the sweep is over.
        """
        rest, token = (self.documents, self.word_prior.betas, self.rng), -1
        while self.partition.is_exact and self.tail_is_open:
            token = self.tokens.sweep_until(
                self.shares, *rest, feedback=False, first_token=token + 1, stop_topic=self.n_sticks
            )
            if token < 0:
                return
            self._empty_tail(np.array([token]))
        if token >= 0:
            self.tokens.sweep_until(self.shares, *rest, feedback=False, first_token=token + 1)
            return
        self.tokens.sweep(self.shares, *rest, self.threads, feedback=False)
        if self.tail_is_open and self.tokens.totals[self.n_sticks]:
            self._empty_tail(np.flatnonzero(self.tokens.z == self.n_sticks))

    @cached_property
    def _token_documents(self) -> NDArray[np.int32]:
        return self.partition.token_documents()

    def _empty_tail(self, waiting: NDArray[np.intp]) -> None:
        """Break sticks from the tail until each of its tokens has stayed with one."""
        while waiting.size and self.tail_is_open:
            stick = self._add_stick()
            chances = expit(stick[self._token_documents[waiting]])
            waiting = waiting[self.rng.random(waiting.size) >= chances]
            for token in waiting:
                self.tokens.move(token, self._token_documents[token], self.n_sticks)

    def _add_stick(self) -> Floats:
        stick = self.layers.add_stick(self.v, self.features, self.rng)
        self.v = np.column_stack([self.v, stick])
        tail = self.n_sticks
        if tail == self.shares.shape[1]:
            self._fit_rows()
        self.tokens.n_topics = tail + 1
        whole = self.shares[:, tail - 1]
        self.shares[:, tail] = np.maximum(whole * expit(-stick), LEAST_SHARE)
        self.shares[:, tail - 1] = np.maximum(whole * expit(stick), LEAST_SHARE)
        return stick

    def _fit_rows(self) -> None:
        """Give the padded rows the width that the slots need."""
        self.tokens = self.word_prior.tokens(self.partition, self.n_sticks + 1, self.tokens.z)
        kept = self.shares[:, : padded_width(self.n_sticks + 1)]
        self.shares = np.pad(kept, ((0, 0), (0, self.tokens.counts.shape[1] - kept.shape[1])))

    def _drop_empty_sticks(self) -> None:
        """Return to the tail whatever is behind the last token. The shares are stale afterwards."""
        needed = max(int(np.flatnonzero(self.tokens.totals)[-1]) + 1, self.listed)
        if needed < self.n_sticks:
            self.layers.keep_first(needed)
            self.v, self.tokens.n_topics = self.v[:, :needed].copy(), needed + 1
            self.shares[:, needed + 1 :] = 0
            if padded_width(needed + 5) < self.shares.shape[1]:
                self._fit_rows()

    def _pooled(self, table: NDArray) -> NDArray:
        """The listed topics' columns, and the sum of the rest."""
        pooled = table[..., : self.listed + 1].copy()
        if self.n_sticks > self.listed:
            pooled[..., -1] = table[..., self.listed : self.n_sticks + 1].sum(axis=-1)
        return pooled

    def _reported_coefficients(self) -> Floats:
        """B, without the last listed stick if only an almost empty tail lies behind it."""
        return self.layers.eta @ self.layers.loadings[: self.listed - self.has_other].T

    def _residuals(self) -> Floats:
        """What the reported coefficients leave of the listed sticks."""
        residuals, coef = self.v[:, : self.listed].copy(), self._reported_coefficients()
        residuals[:, : coef.shape[1]] -= self.features.times(coef)
        return residuals

    def coefficients(self) -> tuple[Floats, Floats]:
        scaling, n_dense = self.features.scaling, self.features.n_dense
        coef = np.full((len(self.layers.eta), self.listed + 1), np.nan)
        coef[:, : self.listed - self.has_other] = self._reported_coefficients()
        return scaling.original(coef[:n_dense], coef[n_dense:])

    def trace(self) -> dict[str, Any]:
        shares = self._pooled(self.shares).astype(np.float64)
        mean = np.full(len(shares), 1 / len(shares)) @ shares
        shares -= mean
        products = shares.T @ shares
        scale = np.maximum(products.diagonal(), 1e-300) ** -0.5
        correlations = (products * scale * scale[:, None]).astype(np.float32)
        trace = {"topic_share": mean, "beta": self.word_prior.average, "topic_corr": correlations}
        if self.has_other:
            fixed = self.partition.n_keyword_topics
            trace["topics_in_use"] = count_in_use(self.tokens.totals, self.listed, fixed)
        return trace

    def expectations(self, scores: bool = False) -> dict[str, Floats]:
        """``covariance`` and ``baseline`` are the residuals' prior, padded with zeros to K.

        They are Sigma and 0, but for a stick whose coefficients are not reported.
        """
        theta = self._pooled(self.shares).astype(np.float64)
        theta /= theta.sum(axis=1, keepdims=True)
        covariance = np.zeros((self.listed + 1, self.listed + 1))
        covariance[:-1, :-1] = self.layers.covariance()[: self.listed, : self.listed]
        baseline, last = np.zeros(self.listed + 1), self.listed - 1
        if self.has_other:
            predictor = self.features.times(self.layers.eta @ self.layers.loadings[last])
            baseline[last] = predictor.mean()
            covariance[last, last] += predictor.var()
        return {
            "theta": theta,
            "theta_squared": theta**2,
            **self.word_prior.expectations(self.tokens, self._pooled),
            "covariance": covariance,
            "baseline": baseline,
        }

    def snapshot(self) -> dict[str, NDArray]:
        """``residuals`` are those of evenly spaced documents, padded with zeros to K."""
        n_documents, size = len(self.v), min(len(self.v), _KEPT_RESIDUALS)
        rows = (np.arange(size) * n_documents + self.rng.integers(n_documents)) // size
        residuals = np.zeros((size, self.listed + 1), np.float32)
        residuals[:, :-1] = self._residuals()[rows]
        return {"theta": self._pooled(self.shares), "residuals": residuals}
