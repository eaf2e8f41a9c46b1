"""The least squares problem to which the fractional logit reduces for one topic against the rest.

Rows are scaled by the roots of ``weight * p * (1 - p)``. After the D documents comes one row for
each penalized level, which says that its coefficient is zero. An estimate's error is then a sum of
the rows' errors, each times its influence. Arrays have rows first, and Q contrasts last.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dmrformula._effects.regressors import Regressors
from dmrformula._statistics.hat_matrix import HatMatrix, WideTerm
from dmrformula._statistics.least_squares import Codes, Floats, SparseLeastSquares


class Linearization:
    """One topic's problem, with the wide columns absorbed.

    Attributes
    ----------
    spans
        For each penalized term, its rows after the documents'.
    """

    def __init__(self, x: Regressors, fitted: Floats, penalties: Floats) -> None:
        self.x, self.n_documents = x, len(fitted)
        spread = np.sqrt(np.maximum(fitted * (1 - fitted), 1e-12))
        roots, self.scale = np.sqrt(x.weights) * spread, np.sqrt(x.weights) / spread
        self._levels = np.flatnonzero(x.penalized)
        self._penalty_roots = np.sqrt(penalties[self._levels])
        wide = _scaled_with_penalties(x.wide, roots, self._levels, self._penalty_roots)
        self._solver = SparseLeastSquares(wide, x.penalized)
        dense = self._padded(x.dense * roots[:, None])
        self._means = self._solver.coefficients(dense)
        if wide.nnz:
            dense -= wide @ self._means
        self._whitener = np.linalg.inv(np.linalg.cholesky(dense.T @ dense)).T
        terms = [WideTerm(b.columns, b.term.categorical, b.term.prior == "fixed") for b in x.blocks]
        basis = dense @ self._whitener
        given = x.weights / x.counts, x.counts, roots, wide, self._solver.diagonal, terms
        self.hat = HatMatrix(basis, *given)
        starts = self.n_documents + np.concatenate([[0], np.cumsum(x.penalized)])
        self.spans = [
            slice(starts[block.columns.start], starts[block.columns.stop])
            for block in x.blocks
            if block.term.prior != "fixed"
        ]

    def _padded(self, rows: Floats) -> Floats:
        return np.pad(rows, ((0, self._levels.size), (0, 0))) if self._levels.size else rows

    def outcomes(self, shares: NDArray) -> Floats:
        """Changes (D, n) in the documents' shares as outcomes of all rows."""
        return self._padded(shares * self.scale[:, None])

    def residuals(self, gaps: Floats) -> Floats:
        """All rows' residuals, given the documents' shares less the fitted ones."""
        pull = (self.x.wide.T @ (self.x.weights * gaps))[self._levels]
        return np.concatenate([gaps * self.scale, -pull / self._penalty_roots])

    def coefficients(self, outcomes: Floats) -> tuple[Floats, Floats]:
        dense = self._whitener @ (self.hat.basis.T @ outcomes)
        return dense, self._solver.coefficients(outcomes) - self._means @ dense

    def unexplained(self, outcomes: Floats) -> Floats:
        fitted = self.hat.wide @ self._solver.coefficients(outcomes)
        return outcomes - fitted - self.hat.basis @ (self.hat.basis.T @ outcomes)

    def influence(self, gradients: Floats) -> Floats:
        """What each row's error adds to estimates with these gradients (F, Q)."""
        dense, wide = self.x.contrasts(gradients)
        influence = self.hat.basis @ (self._whitener.T @ (dense - self._means.T @ wide))
        if self.hat.wide.nnz:
            influence += self.hat.wide @ self._solver.solve(wide)
        return influence

    def sampling_influence(self, gradients: Floats, sampled: NDArray[np.bool_]) -> Floats:
        """What the levels' rows add to `influence` if those `sampled` (F, Q) stand for others.

        Such a row's error is its level's true coefficient, which the population averages to zero.
        """
        return (
            -self.x.contrasts(gradients * sampled)[1][self._levels] / self._penalty_roots[:, None]
        )


def _scaled_with_penalties(
    wide: sparse.csr_array, roots: Floats, levels: Codes, penalty_roots: Floats
) -> sparse.csr_array:
    values = np.concatenate([wide.data * np.repeat(roots, np.diff(wide.indptr)), penalty_roots])
    starts = np.concatenate([wide.indptr, wide.nnz + 1 + np.arange(levels.size)])
    shape = len(roots) + levels.size, wide.shape[1]
    return sparse.csr_array((values, np.concatenate([wide.indices, levels]), starts), shape)
