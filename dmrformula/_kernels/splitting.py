"""Whether a set of tokens is better described by two topics than by one."""

import math

import numpy as np
from numpy.typing import NDArray

from dmrformula._kernels.compile import kernel
from dmrformula._kernels.scalars import U

_SHARE_SMOOTHING, _WORD_SMOOTHING = 1.5, 0.1


@kernel
def two_topic_gain(
    documents: NDArray[np.int32],
    words: NDArray[np.int32],
    n_documents: int,
    n_words: int,
    n_fitted: int,
    passes: int,
    side: NDArray[np.float64],
) -> tuple[float, float]:
    """Fit two topics to the first `n_fitted` tokens, and score the rest against one topic.

    `side` is each token's probability of the second topic, which is refitted in place. Returns
    the sum of the scored tokens' gains in log likelihood, and the sum of their squares.
    """
    a, b = _SHARE_SMOOTHING, _WORD_SMOOTHING
    by_document, by_word = np.full((n_documents, 2), a), np.full((n_words, 2), b)
    first = second = n_words * b
    for i in range(n_fitted):
        d, w, p = U(documents[i]), U(words[i]), side[i]
        by_document[d, 0] += 1 - p
        by_document[d, 1] += p
        by_word[w, 0] += 1 - p
        by_word[w, 1] += p
        first, second = first + 1 - p, second + p
    for _ in range(passes):
        moved = 0.0  # totals wait for the end of the pass, so that tokens need not wait
        for i in range(n_fitted):
            d, w, p = U(documents[U(i)]), U(words[U(i)]), side[U(i)]
            stay = (by_document[d, 0] - 1 + p) * (by_word[w, 0] - 1 + p) * (second - p)
            go = (by_document[d, 1] - p) * (by_word[w, 1] - p) * (first - 1 + p)
            step = go / (stay + go) - p
            side[U(i)] = p + step
            by_document[d, 0] -= step
            by_document[d, 1] += step
            by_word[w, 0] -= step
            by_word[w, 1] += step
            moved += step
        first, second = first - moved, second + moved
    gain = squares = 0.0
    for i in range(n_fitted, words.size):
        d, w = U(documents[i]), U(words[i])
        stay = by_document[d, 0] * by_word[w, 0] / first
        go = by_document[d, 1] * by_word[w, 1] / second
        one = (by_word[w, 0] + by_word[w, 1] - b) / (first + second - n_words * b)
        own = math.log((stay + go) / (by_document[d, 0] + by_document[d, 1]) / one)
        gain, squares, side[i] = gain + own, squares + own * own, go / (stay + go)
    return gain, squares
