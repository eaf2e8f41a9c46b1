"""A start that depends on the counts alone: their non-negative factorisation.

It begins at the positive parts of the singular vectors (NNDSVD; Boutsidis and Gallopoulos, 2008),
and goes on by hierarchical alternating least squares (HALS; Cichocki and Phan, 2009). On a
large corpus, EM for the topic model itself (Hofmann, 1999) takes it further.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dmrformula._kernels.factors import Singles, descend, draw_topics, mixture_gradient
from dmrformula._models.partition import Partition
from dmrformula._models.tokens import draw_seed, padded_width
from dmrformula._parallel import Threads

_POWER_ITERATIONS, _SPARE_VECTORS, _ROUNDS = 5, 12, 30
_SMOOTHING = 0.02  # of a factor's mean, so that no topic is ruled out
_ENTRIES_PER_BLOCK = 200_000
_MOMENTUM, _ALPHA, _BETA = 0.8, 0.1, 0.025
_CHECK_EVERY, _TOLERANCE = 10, 0.0025  # rounds; the part of the tokens that may move in so many
# Of each word's tokens, shared by all topics. Without it they start too pure, and effects shrink.
_BACKGROUND = 0.02
_TINY = np.float32(1e-20)


@dataclass(frozen=True, eq=False)
class Factors:
    """Weights of `documents` (D, K) and `words` (V, K), whose product is a token's odds."""

    documents: NDArray[np.floating]
    words: NDArray[np.floating]

    def draw(self, partition: Partition, rng: np.random.Generator) -> NDArray[np.uint16]:
        """A topic for each token, in the partition's order."""
        words = np.empty(self.words.shape, np.float32)
        words[partition.row_of_word] = self.words
        documents = np.array(self.documents, np.float32, order="C")
        z = np.empty(partition.words.size, np.uint16)
        tokens = partition.token_documents(), partition.words
        draw_topics(*tokens, documents, words, draw_seed(rng), z)
        return partition.confine(z, rng)


class _Rows:
    """A sparse matrix whose rows are shared out among threads."""

    def __init__(self, matrix: sparse.csr_array, threads: Threads) -> None:
        self.size, self.threads = matrix.shape[0], threads
        n = min(1 + matrix.nnz // _ENTRIES_PER_BLOCK, 16)
        cuts = [*np.searchsorted(matrix.indptr, np.arange(n) * matrix.nnz // n), self.size]
        self.blocks = [(slice(*ends), matrix[slice(*ends)]) for ends in pairwise(cuts)]

    def times(
        self,
        dense: NDArray[np.floating],
        factor: Singles | None = None,
        explained: Singles | None = None,
    ) -> Singles:
        """The product, less what is `explained`. Given this side's `factor`, improve that."""
        dense = np.ascontiguousarray(dense, np.float32)
        out = np.empty((self.size, dense.shape[1]), np.float32)
        gram = None if factor is None else dense.T @ dense

        def work(block: int) -> None:
            rows, matrix = self.blocks[block]
            out[rows] = matrix @ dense
            if explained is not None:
                out[rows] -= explained[rows]
            if factor is not None:
                descend(out[rows], gram, factor[rows])

        self.threads.map(work, len(self.blocks))
        return out

    def expect(
        self, factor: Singles, other: Singles, counts: Singles, prior: Singles, momentum: float
    ) -> None:
        """A step of EM: renew this side's expected `counts`, and move `factor` past them."""

        def work(block: int) -> None:
            rows, matrix = self.blocks[block]
            new = np.zeros_like(factor[rows])
            csr = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
            mixture_gradient(*csr, matrix.data, factor[rows], other, new)
            new *= factor[rows]
            new += prior[rows]
            change = new / np.maximum(counts[rows], _TINY)
            factor[rows], counts[rows] = new * np.exp(momentum * np.log(change + _TINY)), new

        self.threads.map(work, len(self.blocks))


def factorize(
    counts: sparse.csr_array, n_topics: int, threads: Threads, keywords: NDArray | None = None
) -> Factors:
    """Factors of the weighted `counts` (D, V), the same for any seed and any number of threads.

    `keywords` are pairs of a word and a topic, as in `Corpus`.
    """
    matrix = _weighted(counts)
    by_document, by_word = _Rows(matrix, threads), _Rows(sparse.csr_array(matrix.T), threads)
    documents, words = _positive_singular_vectors(by_document, by_word, n_topics)
    for _ in range(_ROUNDS):
        by_document.times(words, documents)
        by_word.times(documents, words)
    if keywords is not None and keywords.size:
        return _around_keywords(by_document, by_word, Factors(documents, words), keywords)
    return Factors(_smoothed(documents), _smoothed(words))


def refine(counts: sparse.csr_array, start: Factors, threads: Threads, most_rounds: int) -> Factors:
    """Move to the topic model's mode by EM with momentum, far faster than sweeps drift.

    From short of the mode, chains would drift on, and seeds that stop at other times disagree.
    """
    sides = _Rows(counts, threads), _Rows(sparse.csr_array(counts.T), threads)
    n_topics, uses = start.words.shape[1], counts.sum(axis=0)
    used = (np.arange(padded_width(n_topics)) < n_topics).astype(np.float32)
    sizes = start.words.sum(axis=0)
    factors = start.documents * sizes, start.words / sizes
    documents, words = (np.pad(x, ((0, 0), (0, used.size - n_topics))) for x in factors)
    alpha = np.broadcast_to(_ALPHA * used, documents.shape)
    beta = np.outer(_BETA + _BACKGROUND * uses / n_topics, used)
    by_document, by_word, earlier = documents.copy(), words.copy(), documents.copy()
    for done in range(1, most_rounds + 1):
        momentum = _MOMENTUM * min((done - 1) / 5, 1)
        sides[0].expect(documents, words, by_document, alpha, momentum)
        sides[1].expect(words, documents, by_word, beta, momentum)
        words /= np.maximum(words.sum(axis=0), _TINY)
        if done % _CHECK_EVERY == 0:
            if np.abs(by_document - earlier).sum() / 2 < _TOLERANCE * uses.sum():
                break
            earlier[:] = by_document
            by_size = _ALPHA * n_topics * by_document.sum(axis=0) / by_document.sum()
            alpha = np.broadcast_to(by_size, documents.shape)
    by_word /= np.maximum(by_word.sum(axis=0), _TINY)
    return Factors(by_document[:, :n_topics], by_word[:, :n_topics])


def _around_keywords(
    by_document: _Rows, by_word: _Rows, found: Factors, keywords: NDArray[np.intp]
) -> Factors:
    """A keyword topic is held in the documents with its keywords, and the others adapt.

    It replaces the factor most like it, which would otherwise keep the concept's other words.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    n_held = int(keywords[:, 1].max()) + 1
    own = np.zeros(found.words.shape, np.float32)
    own[tuple(keywords.T)] = 1
    allowed = (own > 0) | ~own.any(axis=1, keepdims=True)
    held = by_document.times(own[:, :n_held])
    units = [x / np.maximum(np.linalg.norm(x, axis=0), 1e-12) for x in (held, found.documents)]
    replaced = linear_sum_assignment(units[0].T @ units[1], maximize=True)[1]
    free, words = (
        np.ascontiguousarray(np.delete(side, replaced, axis=1), np.float32)
        for side in (found.documents, found.words)
    )
    loadings = by_word.times(held) / np.maximum(np.square(held).sum(axis=0), 1e-12)
    words = np.hstack([loadings, words]) * allowed
    for _ in range(_ROUNDS):
        by_document.times(words[:, n_held:], free, held @ (words[:, :n_held].T @ words[:, n_held:]))
        by_word.times(np.hstack([held, free]), words)
        words *= allowed
    return Factors(_smoothed(np.hstack([held, free])), _smoothed(words) * allowed)


def _smoothed(factor: Singles) -> Singles:
    return factor + (_SMOOTHING * factor.mean() or 1)


def _weighted(counts: sparse.csr_array) -> sparse.csr_array:
    """Root counts times inverse document frequency, each document of unit length."""
    matrix = sparse.csr_array(counts, dtype=np.float32).sqrt()
    holders = np.bincount(matrix.indices, minlength=matrix.shape[1])
    # The added document keeps some weight for a word that is in every one.
    idf = np.log((1 + matrix.shape[0]) / np.maximum(holders, 1)).astype(np.float32)
    matrix.data *= idf[matrix.indices]
    matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(axis=1)), np.diff(matrix.indptr))
    return matrix


def _positive_singular_vectors(
    by_document: _Rows, by_word: _Rows, rank: int
) -> tuple[Singles, Singles]:
    """Of each singular pair, the larger of its positive and negative parts.

    The pairs come from subspace iteration (Halko, Martinsson and Tropp, 2011) on a fixed start.
    Topics beyond the matrix's rank get no weight.
    """
    n_documents, n_words = by_document.size, by_word.size
    size = min(rank + _SPARE_VECTORS, n_documents, n_words)
    basis = np.random.default_rng(0).standard_normal((n_words, size), np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = np.linalg.qr(by_word.times(by_document.times(basis)))[0]
    projected = by_document.times(basis)
    squares, rotation = np.linalg.eigh((projected.T @ projected).astype(float))
    largest = rotation[:, ::-1][:, :rank].astype(np.float32)
    roots = np.maximum(squares[::-1][:rank], 1e-12).astype(np.float32) ** 0.25
    sides = projected @ largest / roots, basis @ largest * roots
    positive, negative = (
        np.prod([np.linalg.norm(np.maximum(sign * side, 0), axis=0) for side in sides], axis=0)
        for sign in (1, -1)
    )
    signs, missing = np.where(positive > negative, 1, -1).astype(np.float32), rank - len(roots)
    documents, words = (np.pad(np.maximum(s * signs, 0), ((0, 0), (0, missing))) for s in sides)
    return documents, words
