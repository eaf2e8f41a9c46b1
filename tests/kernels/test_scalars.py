import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from dmrformula._kernels import dirichlet, scalars

exp, log, uniform = map(numba.njit, [scalars.exp, scalars.log, scalars.uniform])
count_tables, log_rising, rising_slope = map(
    numba.njit, [dirichlet.count_tables, dirichlet.log_rising, dirichlet.rising_slope]
)
quick = settings(derandomize=True, deadline=None, max_examples=300, database=None)


@quick
@given(st.floats(-690, 690))
def test_exp_matches_numpy(x):
    assert exp(x) == pytest.approx(np.exp(x), rel=1e-12, abs=0)


@quick
@given(st.floats(1e-300, 1e300))
def test_log_matches_numpy(x):
    assert log(x) == pytest.approx(np.log(x), rel=1e-12, abs=1e-15)


@quick
@given(st.floats(-20, 20), st.integers(1, 5000))
def test_rising_factorials_match_their_products(log_a, n):
    factors = np.exp(log_a) + np.arange(n)
    a = np.exp(log_a)
    assert log_rising(a, float(n)) == pytest.approx(np.log(factors).sum(), abs=1e-9 + a * 1e-15)
    assert rising_slope(a, float(n)) == pytest.approx((1 / factors).sum(), rel=1e-9, abs=1e-13)


def test_rising_factorials_hold_for_huge_counts():
    n = 2.0**24
    assert log_rising(0.3, n) == pytest.approx(special.gammaln(0.3 + n) - special.gammaln(0.3))
    assert rising_slope(0.3, n) == pytest.approx(special.psi(0.3 + n) - special.psi(0.3))


def test_uniforms_are_uniform_and_uncorrelated():
    draws = np.array([uniform(7, position) for position in range(20_000)])
    assert stats.kstest(draws, "uniform").pvalue > 1e-3
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 4 / np.sqrt(draws.size)


def test_table_counts_follow_stirling_numbers():
    a, stirling = 0.7, np.array([24, 50, 35, 10, 1])
    law = stirling * a ** np.arange(1, 6)
    draws = [count_tables(5, a, 3, 5 * i) for i in range(20_000)]
    seen = np.bincount(draws, minlength=6)[1:]
    assert stats.chisquare(seen, law / law.sum() * len(draws)).pvalue > 1e-3
