"""Non-negative factorisation of sparse counts, and tokens' topics drawn from the factors."""

import numpy as np
from numpy.typing import NDArray

from dmrformula._kernels.compile import kernel
from dmrformula._kernels.scalars import U, uniform
from dmrformula._kernels.vectors import LANES, add_gradient

Singles = NDArray[np.float32]


@kernel
def mixture_gradient(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    counts: Singles,
    own: Singles,
    other: Singles,
    out: Singles,
) -> None:
    """Add to `out` the gradient in `own` of the sum of ``counts * log(own @ other.T)``.

    The first three arguments are a CSR matrix. The factors' rows are padded to whole vectors.
    """
    width = own.shape[1]
    for row in range(own.shape[0]):
        for i in range(starts[row], starts[row + 1]):
            there = columns[U(i)] * width
            add_gradient(own, row * width, other, there, counts[U(i)], out, width // LANES)


@kernel
def descend(products: Singles, gram: Singles, factor: Singles) -> None:
    """One pass of non-negative coordinate descent on each row of `factor`.

    `products` and `gram` are the data and the other factor, each times the other factor.
    `products` is overwritten.
    """
    rank = factor.shape[1]
    for row in range(factor.shape[0]):
        for j in range(rank):
            value = factor[row, j]
            if value > 0:
                for k in range(rank):
                    products[row, k] -= value * gram[j, k]
        for j in range(rank):
            step = max(products[row, j] / max(gram[j, j], np.float32(1e-12)), -factor[row, j])
            if step != 0:
                factor[row, j] += step
                for k in range(rank):
                    products[row, k] -= step * gram[j, k]


@kernel
def draw_topics(
    token_documents: NDArray[np.int32],
    token_words: NDArray[np.int32],
    documents: Singles,
    words: Singles,
    seed: int,
    z: NDArray[np.uint16],
) -> None:
    """Fill `z` with topics drawn in proportion to the document's factor times the word's."""
    running = np.empty(words.shape[1], np.float32)
    for i in range(z.size):
        d, w, total = U(token_documents[i]), U(token_words[i]), np.float32(0)
        for k in range(running.size):
            running[k] = total
            total += documents[d, k] * words[w, k]
        target, topic = np.float32(total * uniform(seed, i)), 0
        for k in range(1, running.size):
            topic += running[k] < target
        z[i] = topic
