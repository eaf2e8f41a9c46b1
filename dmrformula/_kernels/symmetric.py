"""Many small positive definite systems, for each of which a call to LAPACK would cost more."""

import numpy as np
from numpy.typing import NDArray

from dmrformula._kernels.compile import kernel


@kernel
def solve_each(upper: NDArray[np.float64], right: NDArray[np.float64]) -> None:
    """Gaussian elimination, in place. A row of `upper` is a matrix's upper triangle, by rows."""
    size = right.shape[1]
    for d in range(len(right)):
        a, x, pivot = upper[d], right[d], 0
        for i in range(size):
            row = pivot
            for j in range(1, size - i):
                row += size - i - j + 1
                factor = a[pivot + j] / a[pivot]
                x[i + j] -= factor * x[i]
                for k in range(size - i - j):
                    a[np.uint64(row + k)] -= factor * a[np.uint64(pivot + j + k)]
            pivot += size - i
        for i in range(size - 1, -1, -1):
            pivot -= size - i
            for j in range(1, size - i):
                x[i] -= a[pivot + j] * x[i + j]
            x[i] /= a[pivot]
