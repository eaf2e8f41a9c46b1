"""How far a least squares fit follows each row or cluster, and so shrinks its residuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dmrformula._statistics.least_squares import Codes, Floats, LeastSquares, sum_by

_ROUNDING = 1e-9


class WideTerm(NamedTuple):
    """A term's place among the wide columns. A row has one level of a `categorical` one."""

    columns: slice
    categorical: bool
    fixed: bool


@dataclass(frozen=True, eq=False)
class HatMatrix:
    """The projection on a design whose rows are scaled by `roots`.

    After the documents comes a row for each penalized level, which says that its coefficient is 0.

    Attributes
    ----------
    basis : (rows, rank)
        Orthonormal columns that span what the wide columns leave of the dense ones.
    weights, counts
        The documents' sampling weights, and how many equal documents each row stands for. Both
        are part of `roots`.
    wide, diagonal
        The scaled wide columns, and their sums of squares.
    """

    basis: Floats
    weights: Floats
    counts: Codes
    roots: Floats
    wide: sparse.csr_array
    diagonal: Floats
    terms: Sequence[WideTerm] = ()

    @classmethod
    def of(cls, fit: LeastSquares) -> "HatMatrix":
        roots, no_columns = fit.roots[:, 0], sparse.csr_array((len(fit.basis), 0))
        return cls(fit.basis, roots**2, np.ones(len(roots), int), roots, no_columns, np.empty(0))

    @property
    def documents(self) -> slice:
        return slice(len(self.weights))

    @cached_property
    def leverage(self) -> Floats:
        """That of one document in each row: exact with one wide factor, and nearly so with more."""
        dense = np.einsum("df,df->d", self.basis, self.basis) / self.sizes
        return np.minimum(_row_leverage(self.wide, self.diagonal, self.sizes) + dense, 1)

    @cached_property
    def sizes(self) -> Codes:
        """The `counts` of all rows."""
        return np.pad(self.counts, (0, len(self.basis) - len(self.counts)), constant_values=1)

    @cached_property
    def unit_wide(self) -> sparse.csr_array:
        return sparse.csr_array(self.wide * self.diagonal**-0.5)

    def with_level_rows(self, clusters: Codes, repeats: Codes | None = None) -> Codes:
        """A level's row joins the cluster that holds all of its documents, if one does."""
        penalized = self.wide[len(clusters) :].indices
        held = sparse.csc_array(sum_by(clusters) @ abs(self.wide[self.documents][:, penalized]))
        nested = np.diff(held.indptr) == 1
        if repeats is not None:
            nested &= held.sign().T @ repeats == 1
        levels = clusters.max() + np.cumsum(~nested)
        levels[nested] = held.indices[held.indptr[:-1][nested]]
        return np.concatenate([clusters, levels])


class Leverage:
    """Each cluster's block H of a hat matrix. The wide columns' part comes first.

    Each code of `clusters` stands for as many equal ones as `repeats` says.
    """

    def __init__(self, hat: HatMatrix, clusters: Codes, repeats: Codes) -> None:
        self._hat, self._clusters, self._repeats = hat, clusters, repeats
        self._exact: list[tuple[sparse.csc_array, bool]] = []
        self._stretches = [self._of_term(term) for term in hat.terms]
        basis = self._undo_wide(hat.basis) / np.sqrt(repeats)[clusters, None]
        self._directions, self._factors = _eigenvectors(basis, clusters)
        self._exact.append((self._directions[:, np.flatnonzero(self._factors == 0)], True))

    def undo(self, rows: Floats) -> Floats:
        """``(I - H) ** -0.5 @ rows``, which makes up for the shrinkage of residuals."""
        return self._undo_wide(_stretch_along(self._directions, self._factors, rows))

    def without_exact_fits(self, rows: Floats) -> tuple[Floats, Floats]:
        """What is left outside the directions that one cluster determines alone.

        Also each column's largest sum of squares that one cluster of several rows takes.
        """
        taken = np.zeros(rows.shape[1])
        several = np.bincount(self._clusters, self._hat.sizes) > self._repeats
        for directions, is_fixed in self._exact:
            if directions.nnz:
                lost = directions @ (directions.T @ rows)
                squares = (sum_by(self._clusters) @ np.square(lost))[several]
                rows, taken = rows - lost, taken + is_fixed * squares.max(axis=0, initial=0)
        return rows, taken

    def _undo_wide(self, rows: Floats) -> Floats:
        for undo in self._stretches:
            rows = undo(rows)
        return rows

    def _of_term(self, term: WideTerm) -> Callable[[Floats], Floats]:
        """How to stretch the rows that share a cluster and one of this term's levels."""
        entries = sparse.coo_array(self._hat.wide[:, term.columns])
        diagonal, n_clusters = self._hat.diagonal[term.columns], self._clusters.max() + 1
        keys = entries.col.astype(np.int64) * n_clusters + self._clusters[entries.row]
        cells, cell = np.unique(keys, return_inverse=True)
        mass = np.bincount(cell, entries.data**2) + 1e-300
        factors = stretch(mass / diagonal[cells // n_clusters] / self._repeats[cells % n_clusters])
        if not term.categorical:  # a row is in several cells, so it is stretched whole
            values = entries.data * (factors[cell] > 0)
            shared = sparse.csr_array((values, (entries.row, entries.col)), entries.shape)
            whole = stretch(_row_leverage(shared, diagonal, self._hat.sizes))[:, None]
            return lambda rows: rows * whole
        values, shape = entries.data / np.sqrt(mass[cell]), (entries.shape[0], cells.size)
        units = sparse.csc_array((values, (entries.row, cell)), shape)
        self._exact.append((units[:, np.flatnonzero(factors == 0)], term.fixed))
        return lambda rows: _stretch_along(units, factors, rows)


def stretch(leverage: Floats) -> Floats:
    """``(1 - leverage) ** -0.5``, but zero where the fit is exact."""
    return np.where(leverage > 1 - _ROUNDING, 0, np.maximum(1 - leverage, _ROUNDING) ** -0.5)


def _stretch_along(directions: sparse.csc_array, factors: Floats, rows: Floats) -> Floats:
    return rows + directions @ ((factors - 1)[:, None] * (directions.T @ rows))


def _row_leverage(matrix: sparse.csr_array, diagonal: Floats, counts: Codes) -> Floats:
    """A document's leverage in each row, if the others left the columns orthogonal."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    squares = matrix.data**2 / counts[rows]
    odds = squares / np.maximum(diagonal[matrix.indices] - squares, 1e-12 * squares + 1e-300)
    total = np.bincount(rows, odds, matrix.shape[0])
    return total / (1 + total)


def _eigenvectors(basis: Floats, clusters: Codes) -> tuple[sparse.csc_array, Floats]:
    """Those of each cluster's block of ``basis @ basis.T``, and how far to stretch them."""
    order, sizes = np.argsort(clusters, kind="stable"), np.bincount(clusters)
    values, places, lengths, leverages = [], [], [], []
    for size in np.unique(sizes[sizes > 0]):  # clusters of one size are factored together
        rows = order[sizes[clusters[order]] == size].reshape(-1, size)
        if size == 1:
            left, singular = np.ones((len(rows), 1, 1)), np.linalg.norm(basis[rows], axis=2)
        else:
            left, singular, _ = np.linalg.svd(basis[rows], full_matrices=False)
        values.append(left.transpose(0, 2, 1).ravel())
        places.append(np.repeat(rows, singular.shape[1], axis=0).ravel())
        lengths.append(np.full(singular.size, size))
        leverages.append(singular.ravel() ** 2)
    starts = np.cumsum(np.concatenate([[0], *lengths]))
    entries = np.concatenate(values), np.concatenate(places), starts
    shape = len(basis), len(starts) - 1
    return sparse.csc_array(entries, shape), stretch(np.concatenate(leverages))
