"""The errors of estimates for one topic: from its documents, its random levels, and its words."""

from functools import cached_property

import numpy as np
from scipy.special import logit

from dmrformula._effects.coding import CodedSample
from dmrformula._effects.linearization import Linearization
from dmrformula._effects.measures import ShareDraws
from dmrformula._statistics.hat_matrix import stretch
from dmrformula._statistics.least_squares import Codes, Floats, ratio, sum_by
from dmrformula._statistics.monte_carlo import posterior_variance, variance_of_mean
from dmrformula._statistics.sandwich import Dependence, Sandwich, moulton_factor, satterthwaite

_PROBES, _DRAWS = 16, 8
_HIGH_LEVERAGE = 0.2


class TopicErrors:
    """`gaps` are the topic's `scores` less their predictions, and `fitted` the logit's shares.

    `within` is the variance of the scores that a row stands for.

    Attributes
    ----------
    outcomes, residuals : (rows, 1)
        Those of the `problem`, on the scale of log-odds.
    dispersion
        The documents' pooled variance.
    levels
        For each penalized term, the variance of its rows, and that estimate's degrees of freedom.
    """

    def __init__(
        self,
        problem: Linearization,
        scores: Floats,
        fitted: Floats,
        gaps: Floats,
        within: Floats,
        dependence: Dependence,
        draws: ShareDraws | None,
        sample: CodedSample | None,
    ) -> None:
        self.problem, self.draws, self._gaps = problem, draws, gaps
        self._scores, self._groups = scores, dependence.groups
        self._fitted, self._sample = fitted, sample
        self.within, self._units = within, [*dependence.ways, dependence.documents][0]
        self._sandwich = Sandwich(
            problem.hat, dependence, problem.outcomes(within[:, None] ** 0.5) ** 2
        )
        working = scores - fitted + logit(fitted) * fitted * (1 - fitted)
        self.outcomes = problem.outcomes(working[:, None])
        self.residuals = problem.residuals(gaps)[:, None]
        self.dispersion = float(self._sandwich.dispersion(self.residuals)[0])
        self.levels = [self._of_levels(rows) for rows in problem.spans]

    @cached_property
    def _excess(self) -> Floats:
        """Each document's variance, less what it has with a draw of its shares for its score."""
        assert self.draws is not None
        shares = np.concatenate(self.draws.shares)
        change = shares[:: -(-len(shares) // _DRAWS)].T - self._scores[:, None]
        drawn = self.residuals + self.problem.unexplained(self.problem.outcomes(change))
        own, others = (
            self._sandwich.row_variances(x).mean(axis=1) for x in (self.residuals, drawn)
        )
        return (own - others)[self.problem.hat.documents]

    def _of_levels(self, rows: slice) -> tuple[float, float]:
        """Schall's (1991) estimate. Its traces are Hutchinson's, and exact for a few levels."""
        levels = np.arange(rows.start, rows.stop)
        probes = np.zeros((len(self.outcomes), min(levels.size, _PROBES)))
        signs = np.random.default_rng(0).choice([-1, 1], levels.size)
        probes[levels, levels % probes.shape[1]] = signs
        # The joint fit shrinks a topic by the others' penalties too, so its residuals will not do.
        left = self.problem.unexplained(np.hstack([self.outcomes, probes]))[rows]
        own, left = left[:, 0], left[:, 1:]
        if (trace := np.vdot(probes[rows], left)) < 1e-3:  # other terms explain every level
            return self.dispersion, np.inf
        return float(own @ own / trace), max(trace**2 / np.vdot(left, left), 1)

    def row_variances(self) -> Floats:
        """Each row's, were the rows independent."""
        variances = self._sandwich.row_variances(self.residuals)[:, 0]
        for rows, (variance, _) in zip(self.problem.spans, self.levels, strict=True):
            variances[rows] = variance
        return variances

    def variance(self, influence: Floats) -> tuple[Floats, ...]:
        """That of estimates with this `influence` (rows, Q), its df, and parts as in `Errors`."""
        documents, df = self._sandwich.independent(influence, self.residuals)
        parts = [(documents[:, 0], df)]
        for rows, (variance, level_df) in zip(self.problem.spans, self.levels, strict=True):
            own = variance * np.square(influence[rows]).sum(axis=0)
            parts.append((own, np.full_like(df, level_df)))
        sampling, df = satterthwaite(parts)
        factor, cluster_df = self._sandwich.design_effect(influence, self.residuals)
        weights = influence[self.problem.hat.documents] * self.problem.scale[:, None]
        sampling = np.maximum(sampling * factor[:, 0], self._least_variance(weights))
        df, nothing = np.fmin(df, cluster_df), np.zeros_like(df)
        if (sample := self._sample) is not None:
            total, coded_df, part = sample.variance(weights, sampling, self._fitted, self._groups)
            part[sample.is_unchecked(weights)] = np.nan
            return total, np.fmin(df, coded_df), nothing, part, nothing
        if self.draws is None:
            return sampling, df, nothing, nothing, nothing
        noise = weights * np.sqrt(self.draws.noise)[:, None]
        # Only noise that the scores' residuals really hold, beyond a draw's, has been counted.
        held = self._excess @ np.square(influence[self.problem.hat.documents])
        noise *= np.sqrt(np.clip(ratio(held, np.square(noise).sum(axis=0), 1.0), 0, 1))
        if (copies := self._groups.copies) is not None:  # they share their draws
            noise = sum_by(copies) @ noise
        topics = self.of_topics(drawn := self.draws.shares @ weights, np.square(noise).sum(axis=0))
        total, pooled_df = satterthwaite([(sampling, df), topics])
        of_topics, of_seed = (ratio(x, total, 0.0) for x in (topics[0], variance_of_mean(drawn)))
        return total, np.fmin(df, pooled_df), of_topics, nothing, of_seed

    def _least_variance(self, weights: Floats) -> Floats:
        """The pooled variance of sums of the scores, over their effective number of units.

        A few documents or clusters that all lack a topic leave no residual, yet are no certainty.
        This is what one typical residual among them would give, as in the rule of three.
        """
        x, units = self.problem.x, self._units
        each, within = weights / x.counts[:, None], self.within[:, None]
        squares = units.sums @ (weights * each)
        typical = np.average(self._gaps**2 + self.within, weights=x.weights)
        pooled = typical * moulton_factor(each, self._gaps[:, None], self._groups, within)[:, 0]
        return pooled * ratio((1 / units.repeats) @ np.square(squares), squares.sum(axis=0), 0.0)

    def of_topics(self, estimates: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """What not knowing the topics adds: the spread of `estimates` over draws, less `noise`."""
        spread, df = posterior_variance(estimates)
        excess = np.maximum(spread - noise, 0)
        return excess, np.where(excess > 0, df * ratio(excess, spread, 1.0) ** 2, np.inf)

    def decisive(self, influence: Floats, variance: Floats) -> Codes:
        """For each estimate, a document without which it would move by a standard error, or -1."""
        leverage = self.problem.hat.leverage[self.problem.hat.documents]
        if not (rows := np.flatnonzero(leverage > _HIGH_LEVERAGE)).size:
            return np.full(len(variance), -1)
        factors = stretch(leverage[rows])
        # A document that is fitted exactly would miss by a typical large residual.
        missed = np.where(factors > 0, (self.residuals[rows, 0] * factors**2) ** 2, np.nan)
        moves = np.nan_to_num(missed, nan=4 * self.dispersion)[:, None] * influence[rows] ** 2
        return np.where(moves.max(axis=0) > variance, rows[moves.argmax(axis=0)], -1)
