"""Sandwich variances, for effects, coefficients, words, correlations and outcomes alike.

An estimate's error is a sum over rows of an influence times the row's error. Independent rows get
HC2, and clusters CR2, with the degrees of freedom of Bell and McCaffrey (2002). Crossed clusterings
are combined as by Cameron, Gelbach and Miller (2011), and strata as in Binder (1983).

A row may stand for n documents with equal designs and groups. Its influence and residual are then
their means times the root of n, and its `spread` is their residuals' sum of squares about the mean.

Arrays have rows first; there are Q estimates and K outcomes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dmrformula._statistics.groups import Groups, crossed, is_nested, of_groups
from dmrformula._statistics.hat_matrix import HatMatrix, Leverage, stretch
from dmrformula._statistics.least_squares import Codes, Floats, LeastSquares, ratio, sum_by

_MOST_UNSEEN = 0.05  # of an estimate's variance, where one cluster leaves no residual
_PLENTY = 100  # degrees of freedom beyond which a cheap bound gives the same quantiles
_BLOCK_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Units:
    """Each row's independent unit, and if they were drawn within strata, each unit's stratum.

    `divided` says how many units each code stands for, where a row's documents are each a unit.
    """

    codes: Codes
    strata: Codes | None = None
    divided: Codes | None = None

    @cached_property
    def repeats(self) -> Codes:
        return np.ones(self.size, int) if self.divided is None else self.divided

    @property
    def size(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def df(self) -> Floats:
        """The usual degrees of freedom, where there is no regression to give better ones."""
        return np.array(max(self.size - (1 if self.strata is None else len(set(self.strata))), 1.0))

    @cached_property
    def sums(self) -> sparse.csr_array:
        return sum_by(self.codes)

    @cached_property
    def squares(self) -> list[tuple[int, sparse.csr_array]]:
        """Signs and matrices M, such that the signed sum of ``(M @ errors)**2`` is the variance.

        In strata it is the spread around each one's mean. A unit alone in its stratum is set
        against zero, which errs on the wide side.
        """
        alone = sparse.csr_array(sparse.diags_array(self.repeats**-0.5) @ self.sums)
        if self.strata is None:
            return [(1, alone)]
        sizes = np.bincount(self.strata, self.repeats)
        spare = ratio(np.ones(len(sizes)), sizes - 1.0, 0.0)
        alone = sparse.diags_array(np.sqrt(1 + spare[self.strata])) @ alone
        together = sparse.diags_array(np.sqrt(spare)) @ sum_by(self.strata) @ self.sums
        return [(1, sparse.csr_array(alone)), (-1, sparse.csr_array(together))]

    def variance(self, errors: Floats | sparse.csr_array) -> Floats:
        """That of each column's total."""
        total = sum(sign * ((sums @ errors) ** 2).sum(axis=0) for sign, sums in self.squares)
        return np.maximum(total, 0)

    @cached_property
    def inner(self) -> Floats:
        """What each row's `spread` counts in that variance: nothing if it lies within one unit."""
        return (self.repeats > 1) @ self.squares[0][1].power(2)

    @classmethod
    def of(cls, groups: Groups) -> list["Units"]:
        return [cls(way, None, groups.repeats(way)) for way in groups.ways()]


class Dependence:
    """The ways of dividing documents into independent units, and how their variances combine."""

    def __init__(self, groups: Groups, n_documents: int) -> None:
        self.groups = groups
        self.ways = Units.of(groups)
        self.documents = Units(np.arange(n_documents), None, groups.counts)
        self._overlaps = [
            ((-1) ** (size + 1), _overlap(chosen))
            for size in range(2, len(self.ways) + 1)
            for chosen in combinations(self.ways, size)
        ]
        self._stratified: list[Units] = []
        if groups.strata is not None:
            strata = groups.strata.codes
            drawn = [x.codes for x in groups.clusters if is_nested(x.codes, strata)]
            codes = min(drawn, key=np.max, default=self.documents.codes)
            known = [x for x in (self.documents, *self.ways) if x.codes is codes]
            self._drawn = known[0] if known else Units(codes)
            self._stratified = [
                replace(each, strata=of_groups(strata, each.codes))
                for each in [self._drawn, self.documents][: 1 + bool(drawn)]
            ]

    def combine(self, within: Callable[[Units], tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        """A variance and its degrees of freedom, given a function for those of one set of units.

        No clustering narrows an interval, since a sandwich over few clusters is often too small.
        """
        found = {units: within(units) for units in (self.documents, *self.ways)}
        overlaps = [sign * within(units)[0] for sign, units in self._overlaps]
        total = np.sum([*(found[units][0] for units in self.ways), *overlaps], axis=0)
        if not self._stratified:
            variances, df = zip(*found.values(), strict=True)
            return np.maximum(total, np.max(variances, axis=0)), np.min(df, axis=0)
        pooled = (found.get(self._drawn) or within(self._drawn))[0]
        beyond = np.maximum(total, np.max([pooled, *(found[x][0] for x in self.ways)], axis=0))
        variances, df = zip(*map(within, self._stratified), strict=True)
        df += tuple(each for _, each in found.values())
        return np.maximum(variances[0] + beyond - pooled, variances[-1]), np.min(df, axis=0)


def _overlap(ways: Sequence[Units]) -> Units:
    codes = crossed(units.codes for units in ways)
    return Units(codes, None, of_groups(np.max([x.repeats[x.codes] for x in ways], axis=0), codes))


class Sandwich:
    """For one least squares problem. `influence` is (rows, Q), and `residuals` (rows, K)."""

    def __init__(
        self, hat: HatMatrix, dependence: Dependence, spread: Floats | None = None
    ) -> None:
        self.hat, self._dependence = hat, dependence
        self._spread = np.zeros((len(hat.basis), 1)) if spread is None else spread
        self._clustered: dict[Units, _Clustered] = {}

    def squares(self, residuals: Floats) -> Floats:
        """The mean squared residual of each row's documents."""
        return (np.square(residuals) + self._spread) / self.hat.sizes[:, None]

    def dispersion(self, residuals: Floats) -> Floats:
        """The documents' pooled variance."""
        own, mass = self.hat.documents, self.hat.roots**2
        room = mass @ (1 - self.hat.leverage[own])
        return mass @ self.squares(residuals)[own] / (room if room > 1e-9 else np.nan)

    def row_variances(self, residuals: Floats) -> Floats:
        """HC2's. A row that is fitted exactly has no residual, so it borrows the pooled one."""
        factors = stretch(self.hat.leverage)[:, None]
        return np.where(
            factors > 0, self.squares(residuals) * factors**2, self.dispersion(residuals)
        )

    def independent(self, influence: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        """The documents' variances (Q, K) were they independent, and degrees of freedom (Q,)."""
        own = self.hat.documents
        variance = np.square(influence[own]).T @ self.row_variances(residuals)[own]
        return variance, _document_df(self.hat, influence[own])

    def design_effect(self, influence: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        """The factors (Q, K) by which groups change those, and their degrees of freedom.

        An estimate that rests on a single cluster has the factor NaN.
        """

        def within(units: Units) -> tuple[Floats, Floats]:
            if units is self._dependence.documents:
                shape = influence.shape[1], residuals.shape[1]
                return np.ones(shape), np.full(shape[0], np.inf)
            if units not in self._clustered:
                self._clustered[units] = _Clustered(self.hat, units)
            squares = self.squares(residuals)
            return self._clustered[units].design_effect(influence, residuals, squares, self._spread)

        return self._dependence.combine(within)

    def variance(self, influence: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        (plain, df), (factor, cluster_df) = (
            part(influence, residuals) for part in (self.independent, self.design_effect)
        )
        return plain * factor, np.minimum(df, cluster_df)


def design_effect(
    fit: LeastSquares, contrasts: Floats, outcomes: Floats, groups: Groups
) -> tuple[Floats, Floats]:
    """`Sandwich.design_effect` for contrasts (Q, F) of the coefficients of some outcomes."""
    sandwich = Sandwich(HatMatrix.of(fit), Dependence(groups, len(outcomes)))
    residuals = fit.residuals(outcomes)
    blocks = np.array_split(contrasts, 1 + len(contrasts) * len(outcomes) // _BLOCK_CELLS)
    found = [sandwich.design_effect(fit.influence(block), residuals) for block in blocks]
    factors, df = map(np.concatenate, zip(*found, strict=True))
    return factors, df


def moulton_factor(
    columns: NDArray | sparse.csr_array,
    residuals: Floats,
    groups: Groups,
    variances: Floats | float = 0.0,
) -> Floats:
    """Design effects (L, K) for columns that may be sparse, and of too few clusters for a sandwich.

    They follow from the size of a column's typical cluster, and the correlation of residuals
    within clusters (Moulton, 1986). `columns` and `residuals` are the means of each row's
    documents, and `variances` those of their residuals.
    """
    n = (np.ones(len(residuals)) if groups.counts is None else groups.counts)[:, None]
    squares = (n * (np.square(residuals) + variances)).sum(axis=0)
    factor = np.ones((columns.shape[1], residuals.shape[1]))
    for units in Units.of(groups):
        sizes = np.bincount(units.codes, n[:, 0])
        expected = (sizes @ (sizes / units.repeats - 1)) * squares / n.sum()
        together = units.variance(residuals * n) + units.inner @ (n * variances * n)
        correlation = np.clip(ratio(together - squares, expected, 0.0), 0, 1)
        typical = ratio(units.variance(columns * n), n[:, 0] @ columns**2, 1.0)
        factor += np.outer(np.maximum(typical - 1, 0), correlation)
    return factor


def satterthwaite(parts: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """The sum of independent variances, and its degrees of freedom, given theirs."""
    variances, df = np.array(parts).swapaxes(0, 1)
    total = variances.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return total, 1 / ((variances / total) ** 2 / df).sum(axis=0)


class _Clustered:
    """The variance over one set of units, as a multiple of HC2."""

    def __init__(self, hat: HatMatrix, units: Units) -> None:
        codes, strata = hat.with_level_rows(units.codes, units.repeats), units.strata
        if strata is not None:  # a level's row that joins no cluster is alone in its stratum
            strata = np.r_[strata, strata.max() + 1 + np.arange(codes.max() + 1 - len(strata))]
        repeats = np.pad(units.repeats, (0, codes.max() + 1 - units.size), constant_values=1)
        self._hat, self._units = hat, Units(codes, strata, repeats)
        self._leverage = Leverage(hat, codes, repeats)

    def design_effect(
        self, influence: Floats, residuals: Floats, squares: Floats, spread: Floats
    ) -> tuple[Floats, Floats]:
        """What a cluster determines alone leaves no residual, and keeps its HC2 variance."""
        size = np.square(influence).sum(axis=0)
        seen, unseen = self._leverage.without_exact_fits(influence)
        adjusted, left = self._leverage.undo(seen), np.square(seen).sum(axis=0)
        df, share = self._df(seen, adjusted), ratio(left, size, 1.0)
        if self._units.strata is not None:
            # Centring and CR2 would both make up for a mean that was fitted to the stratum.
            lost = np.array([self._fitted_variance(each) for each in seen.T])
            adjusted = seen * np.sqrt(ratio(left, left - lost, 1.0))
        plain = np.square(seen).T @ (stretch(self._hat.leverage)[:, None] ** 2 * squares)
        clustered = np.transpose([self._units.variance(adjusted * r[:, None]) for r in residuals.T])
        clustered += np.square(adjusted).T @ (self._units.inner[:, None] * spread)
        effect = 1 + share[:, None] * (ratio(clustered, plain, 1.0) - 1)
        effect[unseen > _MOST_UNSEEN * size] = np.nan
        return effect, np.maximum(ratio(df, share**2, np.inf), 1)

    def _fitted_variance(self, influence: Floats) -> float:
        """How much of the variance the fit takes out of the residuals, if errors are alike."""
        parts = self._hat.basis, self._hat.unit_wide
        return sum(self._units.variance(part * influence[:, None]).sum() for part in parts)

    def _df(self, seen: Floats, adjusted: Floats) -> Floats:
        """Satterthwaite's, for errors that follow the working variance before weighting."""
        hat, sums, strata = self._hat, self._units.sums, self._units.strata
        roots = np.pad(np.sqrt(hat.weights), (0, len(seen) - len(hat.weights)), constant_values=1)
        seen, adjusted = seen * roots[:, None], adjusted * roots[:, None]
        own, left, repeats = sums @ np.square(adjusted), sums @ np.square(seen), self._units.repeats
        total = left.sum(axis=0) ** 2
        if strata is not None:
            spare = 1 / np.maximum(np.bincount(strata, repeats) - 1, 1)
            return ratio(total, np.square(sum_by(strata) @ left).T @ spare, np.inf)
        df = ratio(total, (1 / repeats) @ (own * left), np.inf)  # a lower bound
        sums = self._units.squares[0][1]
        for q in np.flatnonzero(df < _PLENTY):
            fitted = sums @ (hat.basis * adjusted[:, [q]])
            own = np.square(fitted).sum(axis=1)
            apart = np.square(fitted.T @ fitted).sum()
            if hat.wide.nnz:
                levels = sums @ (hat.unit_wide * adjusted[:, [q]])
                own += levels.power(2).sum(axis=1)
                apart += 2 * np.square(levels.T @ fitted).sum() + (levels.T @ levels).power(2).sum()
            apart = max(apart - own**2 @ (1 / repeats), 0)
            df[q] = max(df[q], total[q] / (left[:, q] ** 2 @ (1 / repeats) + apart))
        return df


def _document_df(hat: HatMatrix, influence: Floats) -> Floats:
    """As `_Clustered._df`, where each document is a cluster, which needs no sums."""
    own = hat.documents
    left, factors = 1 - hat.leverage[own], stretch(hat.leverage[own])
    squares = np.square(influence * (factors * np.sqrt(hat.weights))[:, None])
    total, fourths = left @ squares, np.square(squares) / hat.counts[:, None]
    df = ratio(total**2, left @ fourths, np.inf)  # a lower bound
    if (few := np.flatnonzero(df < _PLENTY)).size:
        each = hat.counts[:, None] ** -0.5
        basis, wide = hat.basis[own] * each, sparse.csr_array(hat.unit_wide[own] * each)
        dense, levels = np.square(basis).sum(axis=1), wide.power(2)
        with_itself = dense**2 + 2 * dense * levels.sum(axis=1) + levels.power(2).sum(axis=1)
        spread = (left**2 - with_itself) @ fourths[:, few]
        spread += np.square(levels.T @ squares[:, few]).sum(axis=0)
        for position, q in enumerate(few):
            weighted = basis * squares[:, [q]]
            spread[position] += np.square(basis.T @ weighted).sum()
            spread[position] += 2 * np.square(wide.T @ weighted).sum() if wide.nnz else 0
        df[few] = np.maximum(df[few], ratio(total[few] ** 2, spread, 1.0))
    return np.maximum(df, 1)
