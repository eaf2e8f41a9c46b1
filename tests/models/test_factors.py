from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse

from dmrformula._models.factors import Factors, _Rows, factorize, refine
from dmrformula._models.matching import match_topics
from dmrformula._parallel import Threads


def test_coordinate_descent_reaches_scipys_non_negative_least_squares():
    rng = np.random.default_rng(0)
    matrix = sparse.csr_array(rng.poisson(0.7, (12, 30)).astype(np.float32))
    words, documents = rng.random((30, 4)) ** 3, np.ones((12, 4), np.float32)
    for _ in range(200):
        _Rows(matrix, Threads()).times(words, documents)
    expected = [optimize.nnls(words, row)[0] for row in matrix.toarray()]
    np.testing.assert_allclose(documents, expected, atol=1e-4)


def test_factors_find_planted_topics():
    rng = np.random.default_rng(1)
    topics = rng.dirichlet(np.full(200, 0.05), 4)
    counts = rng.multinomial(60, rng.dirichlet(np.full(4, 0.2), 400) @ topics)
    words = factorize(sparse.csr_array(counts), 4, Threads()).words.T
    partners = match_topics(topics, words / words.sum(axis=1, keepdims=True))[0]
    for true, found in zip(topics, words[partners], strict=True):
        assert true[np.argsort(-found)[:10]].sum() > 0.5


def test_em_ends_where_a_plain_step_of_it_stays():
    rng = np.random.default_rng(3)
    topics = rng.dirichlet(np.full(300, 0.05), 11)
    counts = rng.multinomial(200, rng.dirichlet(np.full(11, 0.2), 3000) @ topics)
    counts[0] = 0
    matrix = sparse.csr_array(counts, dtype=np.float32)
    found = refine(matrix, factorize(matrix, 11, Threads()), Threads(), 300)
    ratios = counts / (found.documents @ found.words.T)
    alphas = 0.1 * 11 * found.documents.sum(axis=0) / found.documents.sum()
    expected = found.documents * (ratios @ found.words) + alphas
    np.testing.assert_allclose(found.documents, expected, rtol=0.02, atol=0.05)
    smoothed = (topics + 0.02 * counts.sum(axis=0) / counts.sum()) / 1.02  # by the word prior
    assert match_topics(smoothed, found.words.T)[1].max() < 0.1


def test_em_goes_on_until_its_topics_stop_moving():
    rng = np.random.default_rng(5)
    topics = 0.5 / 300 + 0.5 * rng.dirichlet(np.full(300, 0.1), 8)
    counts = rng.multinomial(100, rng.dirichlet(np.full(8, 0.5), 2000) @ topics)
    matrix = sparse.csr_array(counts, dtype=np.float32)
    nearly_equal = Factors(*(1 + 0.001 * rng.random((n, 8), np.float32) for n in matrix.shape))
    found = refine(matrix, nearly_equal, Threads(), 300)
    again = refine(matrix, found, Threads(), 300)
    assert np.abs(again.documents - found.documents).sum() / counts.sum() < 0.02


def test_em_does_not_depend_on_threads():
    rng = np.random.default_rng(4)
    matrix = sparse.csr_array(rng.poisson(1, (2000, 200)), dtype=np.float32)
    start = Factors(*(rng.random((n, 3), np.float32) for n in matrix.shape))
    with ThreadPoolExecutor(2) as pool:
        one, two = (refine(matrix, start, own, 40) for own in (Threads(), Threads(2, pool)))
    np.testing.assert_array_equal(one.words, two.words)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(2, 6), st.integers(2, 6), st.integers(2, 9), st.integers(0, 99))
def test_no_topic_is_ruled_out_whatever_the_rank(documents, words, n_topics, seed):
    counts = np.random.default_rng(seed).poisson(0.6, (documents, words))
    counts[0, 0] += 1
    factors = factorize(sparse.csr_array(counts), n_topics, Threads())
    for side in (factors.documents, factors.words):
        assert side.shape[1] == n_topics
        assert np.isfinite(side).all()
        assert side.min() > 0


@pytest.mark.parametrize("scale", [1, 7])
def test_identical_documents_get_identical_weights(scale):
    counts = np.random.default_rng(2).poisson(0.5, (40, 50))
    counts[1] = scale * counts[0]
    documents = factorize(sparse.csr_array(counts), 3, Threads()).documents
    np.testing.assert_allclose(documents[0], documents[1], rtol=1e-3)
