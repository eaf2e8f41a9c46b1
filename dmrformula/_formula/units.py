"""Taking a covariate's origin and unit out of the columns that share one prior."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dmrformula._formula.design import Design, Term

Floats = NDArray[np.float64]


def is_two_valued(column: Floats) -> bool:
    low, high = column.min(), column.max()
    return bool(low < high and ((column == low) | (column == high)).all())


def root_mean_square(column: Floats, counts: NDArray[np.integer] | None = None) -> float:
    return float(np.sqrt(np.average(column**2, weights=counts)))


def wide_scaling(design: Design, counts: NDArray[np.integer] | None = None) -> sparse.csr_array:
    """Leave indicators alone; centre and scale any number that they are multiplied by."""
    counts = np.ones(design.n_rows, int) if counts is None else counts
    wide, offset = sparse.csc_array(design.wide), design.n_dense
    by_name: dict[str | None, Term] = {term.name: term for term in design.terms}
    diagonal, shifts = np.ones(design.n_wide), []
    for term in (term for term in design.terms if term.wide):
        parent = by_name.get(term.parent)
        levels = (parent or term).stop - (parent or term).start
        for start in range(term.start - offset, term.stop - offset, max(levels, 1)):
            block = wide[:, start : start + levels]
            values, n = block.data, counts[block.indices]
            if not values.size or ((values == 0) | (values == 1)).all():
                continue
            own, mean, spread = np.arange(start, start + levels), 0.0, root_mean_square(values, n)
            if parent is not None:
                entries = counts[wide[:, parent.start - offset : parent.stop - offset].nonzero()[0]]
                if (zeros := entries.sum() - n.sum()) > 0:
                    values, n = np.r_[values, 0], np.r_[n, zeros]
                if np.ptp(values) > 0:
                    mean = np.average(values, weights=n)
                    sd = root_mean_square(values - mean, n)
                    spread = np.ptp(values) if is_two_valued(values) else sd
                    rows = np.arange(parent.start, parent.stop) - offset
                    shift = np.full(levels, -mean / spread), (rows, own)
                    shifts.append(sparse.csr_array(shift, shape=(design.n_wide,) * 2))
            diagonal[own] = 1 / spread
    return sum(shifts, sparse.diags_array(diagonal, format="csr"))
