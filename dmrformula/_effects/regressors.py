"""The design as the regression of shares needs it. D documents, L wide columns."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dmrformula._formula import Design, Term
from dmrformula._formula.units import wide_scaling
from dmrformula._statistics.least_squares import Codes, Floats, SparseLeastSquares

_ALIASED, _UNESTIMABLE = 1e-10, 1e-7


@dataclass(frozen=True, eq=False)
class WideBlock:
    """A wide term, its place among the wide columns, and those columns of the design."""

    term: Term
    columns: slice
    matrix: sparse.csr_array


class Regressors:
    """Well-conditioned columns with the design's span, under one weighting.

    Attributes
    ----------
    weights, counts
        Each row's documents: their total weight, and their number.
    dense : (D, rank)
        What the fixed wide columns leave of the dense ones, made orthonormal under the weights.
    wide : (D, L)
        The wide columns, free of any number's origin and unit.
    penalized : (L,)
        Which of them are shrunk or random.
    """

    def __init__(self, design: Design, weights: Floats | None, counts: Codes | None) -> None:
        self.counts = np.ones(design.n_rows, int) if counts is None else counts
        self.weights = self.counts * (1.0 if weights is None else weights)
        self._scaling = wide_scaling(design, counts)
        self.wide = sparse.csr_array(design.wide @ self._scaling)
        self.blocks, self.penalized = [], np.zeros(design.n_wide, bool)
        for term in (term for term in design.terms if term.wide):
            own = slice(term.start - design.n_dense, term.stop - design.n_dense)
            self.blocks.append(WideBlock(term, own, self.wide[:, own]))
            self.penalized[own] = term.prior != "fixed"

        roots, rng = np.sqrt(self.weights)[:, None], np.random.default_rng(0)
        fixed = np.flatnonzero(~self.penalized)
        levels = SparseLeastSquares(sparse.csr_array(self.wide[:, fixed] * roots))
        # Unit columns, so that a covariate's scale is not mistaken for aliasing.
        norms = np.linalg.norm(design.dense * roots, axis=0)
        norms[norms == 0] = 1
        means = np.zeros((design.n_wide, design.n_dense))
        for _ in range(2):  # the second pass removes the solver's tiny ridge
            means[fixed] += levels.coefficients((design.dense - self.wide @ means) * roots)
        within = design.dense - self.wide @ means
        _, values, right = np.linalg.svd(np.linalg.qr(within * roots / norms, mode="r"))
        rank, directions = int((values > _ALIASED).sum()), right.T / norms[:, None]
        self._to_dense = directions[:, :rank] / values[:rank]
        self._to_wide = -means @ self._to_dense
        self.dense = within @ self._to_dense

        # A row is estimable if it is orthogonal to a random direction that the data cannot see.
        hidden = directions[:, rank:] @ rng.normal(size=design.n_dense - rank)
        hidden_wide = -means @ hidden
        hidden_wide[fixed] += levels.null_direction(rng)
        self._hidden = np.concatenate([hidden, self._scaling @ hidden_wide])
        self._units = 1 / norms
        self.has_aliases = bool(self._hidden.any())

    @property
    def rank(self) -> int:
        return self.dense.shape[1]

    def is_estimable(self, design: Design, tolerance: float = _UNESTIMABLE) -> NDArray[np.bool_]:
        """Which rows have a prediction that aliased columns do not leave open."""
        size = np.abs(design.dense) @ self._units + abs(design.wide).sum(axis=1)
        return np.abs(design.predictor(self._hidden)) <= tolerance * size

    def has_estimable_slope(self, high: Design, low: Design) -> NDArray[np.bool_]:
        """The same for the tiny differences between two designs, in which rounding counts more."""
        change = replace(high, dense=high.dense - low.dense, wide=high.wide - low.wide)
        return self.is_estimable(change, 1000 * _UNESTIMABLE)

    def original(self, coef: Floats) -> Floats:
        """These columns' coefficients as the design's."""
        dense, wide = coef[: self.rank], coef[self.rank :]
        return np.vstack([self._to_dense @ dense, self._scaling @ (wide + self._to_wide @ dense)])

    def contrasts(self, gradients: Floats) -> tuple[Floats, Floats]:
        """Contrasts (F, Q) of the design's coefficients as those of `dense`'s and `wide`'s."""
        n_dense = len(self._to_dense)
        wide = self._scaling.T @ gradients[n_dense:]
        return self._to_dense.T @ gradients[:n_dense] + self._to_wide.T @ wide, wide
