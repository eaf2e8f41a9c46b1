import copy
from types import SimpleNamespace

import numpy as np
import pytest

from dmrformula._engine.planning import Thinning
from dmrformula._engine.pooling import join, pool_chains
from dmrformula._engine.recording import record_draws
from dmrformula._models.interface import Steps
from dmrformula._models.matching import common_order, match_topics

PHI = np.random.default_rng(0).dirichlet(np.full(30, 0.1), 3)
THETA = np.tile([0.5, 0.3, 0.2], (5, 1))


class Replay:
    """A chain that plays back given coefficients, with its topics in a given order."""

    def __init__(self, draws, order):
        self.draws, self.order, self.at = draws[..., order], order, -1

    def run(self, most):
        self.at += 1
        return Steps.one({"position": float(self.at)}, self.trace(), self.coefficients()[0])

    def coefficients(self):
        return self.draws[self.at, :2], self.draws[self.at, 2:]

    def trace(self):
        return {"topic_share": THETA[0, self.order], "beta": 0.1}

    def expectations(self, scores=False):
        theta, phi = THETA[:, self.order], PHI.T[:, self.order]
        return {"theta": theta, "theta_squared": theta**2 + 0.01, "phi": phi, "phi_squared": phi**2}

    def snapshot(self):
        return {"theta": THETA[:, self.order]}


def test_pooling_undoes_relabelling_and_uses_every_draw():
    rng, thinning = np.random.default_rng(1), Thinning(thin=4, snapshots=(4, 12), average_every=3)
    draws = rng.normal(1000, 1, (3, 50, 6, 3)) + rng.normal(size=(3, 50, 6, 1))
    orders = [2, 0, 1], [0, 1, 2], [1, 0, 2]
    records = [
        record_draws(Replay(*pair), 50, thinning) for pair in zip(draws, orders, strict=True)
    ]
    matching = SimpleNamespace(open_ended=False, relabel=common_order)
    estimates, pooled, distances = pool_chains(copy.deepcopy(records), thinning, matching)

    flat = draws.reshape(150, 6, 3)
    level = flat.mean(axis=2, keepdims=True)
    np.testing.assert_allclose(estimates.coef, flat.mean(axis=0))
    np.testing.assert_allclose(pooled.coef_sd, flat.std(axis=0, ddof=1))
    np.testing.assert_allclose(pooled.relative_sd, (flat - level).std(axis=0, ddof=1))
    np.testing.assert_allclose(pooled.level_sd, level.std(axis=0, ddof=1)[:, 0])
    np.testing.assert_array_equal(pooled.dense, draws[:, :, :2])
    np.testing.assert_allclose(pooled.wide[2, 2], draws[2, 8, 2:], rtol=1e-6)
    np.testing.assert_allclose(estimates.words(), PHI)
    np.testing.assert_allclose(pooled.theta_sd, 0.1)
    np.testing.assert_allclose(pooled.snapshots["theta"], np.tile(THETA, (3, 2, 1, 1)))
    np.testing.assert_allclose(distances, 0, atol=1e-6)
    unmatched = SimpleNamespace(open_ended=False, relabel=lambda *_: [np.arange(3)] * 3)
    assert pool_chains(records, thinning, unmatched)[2].min() > 0.5


@pytest.mark.parametrize("odd", range(4))
def test_an_odd_chain_takes_the_nearest_labels_of_chains_that_agree(odd):
    usual = np.array([[0.7, 0.1, 0.1, 0.1], [0.1, 0.7, 0.1, 0.1]])
    other = np.array([[0.1, 0.2, 0.6, 0.1], [0.2, 0.1, 0.1, 0.6]])
    topics = [other if chain == odd else usual for chain in range(4)]
    orders = common_order(topics, [np.array([0.6, 0.4])] * 4, usual)
    assert [list(order) for order in orders] == [[1, 0] if x == odd else [0, 1] for x in range(4)]


def test_two_rounds_joined_equal_one_long_run():
    draws = np.random.default_rng(2).normal(size=(2, 40, 6, 3)) + np.arange(40)[:, None, None] / 9
    matching = SimpleNamespace(open_ended=False, relabel=common_order)

    def pooled(first, stop, thinning):
        chains = [Replay(own[first:stop], [0, 1, 2]) for own in draws]
        records = [record_draws(chain, stop - first, thinning) for chain in chains]
        return pool_chains(records, thinning, matching)

    later = Thinning(thin=4, snapshots=(12, 28), average_every=1, first=15)
    joined = join(pooled(0, 15, Thinning(2, (4, 12), 1)), pooled(15, 40, later), later)
    whole = pooled(0, 40, Thinning(4, (12, 28), 1))
    np.testing.assert_allclose(joined.estimates.coef, whole.estimates.coef)
    for name in ("dense", "wide", "snapshot_draws"):
        np.testing.assert_array_equal(*(getattr(x.posterior, name) for x in (joined, whole)))
    for name in ("coef_sd", "relative_sd", "level_sd"):  # each round has its own n - 1
        np.testing.assert_allclose(*(getattr(x.posterior, name) for x in (joined, whole)), 0.01)


def test_a_topic_without_a_partner_is_at_distance_one():
    partners, distances = match_topics(PHI, PHI[[2, 0]])
    assert partners.tolist() == [1, -1, 0]
    assert distances == pytest.approx([0, 1, 0], abs=1e-6)


def test_chains_that_all_differ_keep_their_labels_in_a_close_call():
    one = np.array([[0.7, 0.1, 0.1, 0.1], [0.1, 0.7, 0.1, 0.1]])
    other = np.array([[0.1, 0.2, 0.6, 0.1], [0.2, 0.1, 0.1, 0.6]])
    assert list(match_topics(one, other)[0]) == [1, 0]
    orders = common_order([one, other], [np.array([0.6, 0.4])] * 2)
    assert [list(order) for order in orders] == [[0, 1], [0, 1]]
