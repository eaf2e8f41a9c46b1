"""Gibbs steps in DCNT's Gaussian layers that are too sequential for NumPy."""

import math

import numpy as np
from numpy.typing import NDArray

from dmrformula._kernels.compile import kernel, summing_kernel
from dmrformula._kernels.scalars import U

Floats = NDArray[np.float64]


@summing_kernel
def draw_loadings(gram: Floats, cross: Floats, lam_a: float, noise: Floats, out: Floats) -> None:
    """Draw each row k of a lower triangle, with precision ``gram + (k + 1) lam_a I`` up to k.

    The row's mean is the inverse of that precision times ``cross[:k + 1, k]``.
    """
    size = gram.shape[0]
    root, solved = np.zeros((size, size)), np.zeros(size)
    for k in range(size):
        for i in range(k + 1):
            for j in range(i + 1):
                rest = gram[U(i), U(j)]
                for m in range(j):
                    rest -= root[U(i), U(m)] * root[U(j), U(m)]
                if j < i:
                    root[U(i), U(j)] = rest / root[U(j), U(j)]
                else:
                    root[U(i), U(i)] = math.sqrt(max(rest, 0.0) + (k + 1) * lam_a)
            rest = cross[U(i), U(k)]
            for m in range(i):
                rest -= root[U(i), U(m)] * solved[U(m)]
            solved[U(i)] = rest / root[U(i), U(i)]
        for i in range(k + 1):
            solved[U(i)] += noise[U(k), U(i)]
        for i in range(k, -1, -1):
            out[U(k), U(i)] = value = solved[U(i)] / root[U(i), U(i)]
            for m in range(i):
                solved[U(m)] -= root[U(i), U(m)] * value


@summing_kernel
def remix_factors(
    gram: Floats,
    pull: Floats,
    lam_a: float,
    noise: Floats,
    chi_squares: Floats,
    slacks: Floats,
    loadings: Floats,
    mixing: Floats,
) -> None:
    """Add earlier factors to later ones and rescale them, while the loadings undo the change.

    Factor k has the energy ``gram[k, k] / 2 - pull[k]``, and `chi_squares` have one degree of
    freedom for each of its numbers. `mixing` enters as the identity; its row k leaves as the new
    factor k in terms of the old ones.
    """
    size = gram.shape[0]
    for k in range(size):
        weight = 0.0
        for i in range(k, size):
            weight += (i + 1) * lam_a * loadings[U(i), U(k)] ** 2
        for j in range(k):
            slope = pull[U(j)] - gram[U(k), U(j)]
            for i in range(k, size):
                slope += (i + 1) * lam_a * loadings[U(i), U(j)] * loadings[U(i), U(k)]
            precision = gram[U(j), U(j)] + weight
            step = slope / precision + noise[U(k), U(j)] / math.sqrt(precision)
            for i in range(k, size):
                loadings[U(i), U(j)] -= step * loadings[U(i), U(k)]
            for i in range(size):
                gram[U(k), U(i)] += step * gram[U(j), U(i)]
                mixing[U(k), U(i)] += step * mixing[U(j), U(i)]
            for i in range(size):
                gram[U(i), U(k)] += step * gram[U(i), U(j)]
            pull[U(k)] += step * pull[U(j)]
        scale = math.sqrt(chi_squares[k] / gram[k, k])
        gain = (scale - 1) * pull[k] - weight * (scale**-2 - 1) / 2 - (size - k) * math.log(scale)
        if gain > -slacks[k]:
            pull[k] *= scale
            for i in range(size):
                gram[U(k), U(i)] *= scale
                gram[U(i), U(k)] *= scale
                mixing[U(k), U(i)] *= scale
                loadings[U(i), U(k)] /= scale


@kernel
def draw_sparse_weights(
    starts: NDArray[np.int64],
    rows: NDArray[np.int64],
    values: Floats,
    strengths: Floats,
    precisions: Floats,
    noise: NDArray[np.float32],
    weights: Floats,
    residuals: Floats,
) -> None:
    """Draw each row of `weights` in turn, for independent regressions on one sparse design.

    Regression j has the noise precision strengths[j], which `residuals` are already multiplied by.
    """
    size = weights.shape[1]
    step = np.empty(size)
    for f in range(weights.shape[0]):
        squares, prior = 0.0, precisions[f]
        for j in range(size):
            step[U(j)] = -prior * weights[U(f), U(j)]
        for i in range(starts[f], starts[f + 1]):
            d, x = U(rows[i]), values[i]
            squares += x * x
            for j in range(size):
                step[U(j)] += x * residuals[d, U(j)]
        for j in range(size):
            variance = 1 / (squares * strengths[U(j)] + prior)
            step[U(j)] = step[U(j)] * variance + noise[U(f), U(j)] * math.sqrt(variance)
            weights[U(f), U(j)] += step[U(j)]
        for i in range(starts[f], starts[f + 1]):
            d, x = U(rows[i]), values[i]
            for j in range(size):
                residuals[d, U(j)] -= x * strengths[U(j)] * step[U(j)]
