"""The fractional multinomial logit of shares on a design (Papke and Wooldridge, 1996).

Shrunk and random terms get a ridge penalty, as in penalized quasi-likelihood (Breslow and Clayton,
1993). Shares have the working variance ``dispersion * p * (1 - p)``.

The logit has no solution where scores average below zero, as they will by chance where a topic is
absent. So it is fitted to the nearest valid shares, and one Newton step then restores what that
took away. With a coefficient for every group, this gives each group's mean score exactly.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from dmrformula._effects.measures import Cells
from dmrformula._effects.regressors import Regressors, WideBlock
from dmrformula._statistics.least_squares import Floats, conjugate_gradients

_LEAST_SHARE = 1e-9  # a share of zero would need an infinite coefficient
_MOST_PULL = 0.02  # towards the mean shares
_MOST_STEPS, _LONGEST_STEP, _SETTLED = 60, 3.0, 1e-9
_SPREADS = np.geomspace(0.02, 3, 24)


def softmax(predictor: Floats) -> Floats:
    """Each row's shares, in place of the `predictor`."""
    predictor -= predictor.max(axis=1, keepdims=True)
    np.exp(predictor, out=predictor)
    predictor /= (predictor @ np.ones(predictor.shape[1]))[:, None]
    return predictor


def nearest_shares(scores: Floats) -> Floats:
    """Each row's Euclidean projection on the simplex."""
    excess = np.cumsum(np.sort(scores, axis=1)[:, ::-1], axis=1)
    excess -= 1
    excess /= np.arange(1, scores.shape[1] + 1)
    return np.maximum(scores - excess.max(axis=1, keepdims=True), 0)


class Logit(NamedTuple):
    """A fit to the nearest valid shares, and the Newton `step` from there to the scores.

    Attributes
    ----------
    fitted : (D, K)
        The shares under `coef`.
    penalties : (L, K)
        Those on a topic against the rest.
    """

    coef: Floats
    step: Floats
    fitted: Floats
    penalties: Floats


def fit_apart(x: Regressors, scores: Floats, start: Floats) -> Logit:
    """A binary logit for each column, for shares that need not sum to one."""
    fits = [
        fit_scores(x, np.column_stack([own, 1 - own]), np.column_stack([valid, 1 - valid]))
        for own, valid in zip(scores.T, start.T, strict=True)
    ]
    coef, step, fitted, penalties = (np.stack(part, axis=1) for part in zip(*fits, strict=True))
    return Logit(coef @ [1, -1], step @ [1, -1], fitted[..., 0], penalties[..., 0])


def fit_scores(
    x: Regressors, scores: Floats, start: Floats | None = None, cells: Cells | None = None
) -> Logit:
    """Valid shares to `start` from are overwritten. By default they are the nearest."""
    if cells is None:
        shares = nearest_shares(scores) if start is None else start
        distance = np.abs(scores - shares).sum(axis=1)
    else:
        shares, distance = cells.nearest.copy(), cells.distance
    each = x.counts / x.counts.sum()
    # Where scores go below zero, fitted shares must keep off it, or the step would be unstable.
    shares += min(each @ distance, _MOST_PULL) * np.maximum(each @ shares, 1e-4) + _LEAST_SHARE
    shares /= shares.sum(axis=1, keepdims=True)

    n_topics, fixed = shares.shape[1], np.flatnonzero(~x.penalized)
    coef = np.zeros((x.rank + len(x.penalized), n_topics))
    coef[: x.rank] = np.outer(x.weights @ x.dense, np.log(each @ shares))
    own = np.concatenate([np.arange(x.rank), x.rank + fixed])
    penalties = np.zeros((len(x.penalized), n_topics))
    likelihood = _QuasiLikelihood(x, x.wide[:, fixed], penalties[fixed])
    coef[own], fitted = likelihood.maximize(shares, coef[own])
    if x.penalized.any():
        penalties = _penalties(x, fitted, scores, cells.variances if cells else 0.0)
        # A topic's log-odds move with the other topics' coefficients too.
        mean = each @ fitted
        others = (mean @ mean - mean**2) / (1 - mean) ** 2
        likelihood = _QuasiLikelihood(x, x.wide, penalties * (1 + others))
        coef, fitted = likelihood.maximize(shares, coef)
    lost = np.subtract(scores, shares, out=shares)
    lost -= lost.sum(axis=1, keepdims=True) * fitted  # rounding, which no step could fit
    step = likelihood.newton_step(fitted, likelihood.across(x.weights[:, None] * lost), 1e-9)
    return Logit(x.original(coef), x.original(step), fitted, penalties)


class _QuasiLikelihood:
    """Newton's steps come from conjugate gradients, as the Hessian has (FK)² cells."""

    def __init__(self, x: Regressors, wide: sparse.csr_array, penalties: Floats) -> None:
        self._x, self._wide, self._squares = x, wide, wide.power(2).T
        self._ridge = np.vstack([np.zeros((x.rank, penalties.shape[1])), penalties])

    def times(self, coef: Floats) -> Floats:
        dense = self._x.dense @ coef[: self._x.rank]
        return dense + self._wide @ coef[self._x.rank :] if self._wide.nnz else dense

    def across(self, rows: Floats) -> Floats:
        return np.vstack([self._x.dense.T @ rows, self._wide.T @ rows])

    def newton_step(self, p: Floats, gradient: Floats, tolerance: float) -> Floats:
        x, rank, ones = self._x, self._x.rank, np.ones(p.shape[1])
        mass = x.weights[:, None] * p
        blocks = np.array([(y := x.dense * root[:, None]).T @ y for root in np.sqrt(mass.T)])
        inverses = np.linalg.inv(blocks + 1e-14 * np.eye(rank))
        diagonal = np.maximum(self._squares @ mass + self._ridge[rank:], 1e-300)

        def hessian(flat: Floats) -> Floats:
            change = self.times(b := flat.reshape(gradient.shape))
            change -= ((change * p) @ ones)[:, None]
            change *= mass
            return (self.across(change) + self._ridge * b).reshape(-1, 1)

        def precondition(flat: Floats) -> Floats:
            g = flat.reshape(gradient.shape)
            dense = (inverses @ g[:rank].T[:, :, None])[:, :, 0].T
            return np.vstack([dense, g[rank:] / diagonal]).reshape(-1, 1)

        step = conjugate_gradients(hessian, precondition, gradient.reshape(-1, 1), tolerance)
        return step.reshape(gradient.shape)

    def maximize(self, shares: Floats, coef: Floats) -> tuple[Floats, Floats]:
        """The coefficients and the fitted shares."""
        weights, used = self._x.weights[:, None], self._x.weights > 0

        def loss(b: Floats) -> tuple[float, Floats]:
            p = softmax(self.times(b))
            fit = np.vdot(weights * shares, np.log(np.maximum(p, 1e-300)))
            return float(np.vdot(self._ridge * b, b) / 2 - fit), p

        value, p = loss(coef)
        for _ in range(_MOST_STEPS * bool(coef.size)):
            gradient = self.across(weights * (shares - p)) - self._ridge * coef
            if np.abs(gradient).max() < 1e-13:
                break
            step = self.newton_step(p, gradient, 0.03)
            settled = np.vdot(step, gradient) < _SETTLED * coef.size
            # Where a share is far too small, the quadratic overshoots by any amount.
            step *= _LONGEST_STEP / max(self.times(step)[used].max(), _LONGEST_STEP)
            while (trial := loss(coef + step))[0] > value + 1e-12 * abs(value):
                step /= 2
            coef, (value, p) = coef + step, trial
            if settled:
                break
        return coef, p


def _penalties(x: Regressors, fitted: Floats, scores: Floats, spread: Floats | float) -> Floats:
    """The dispersion within levels over the variance between them, for each term and topic."""
    weights, blocks = x.weights[:, None], [b for b in x.blocks if b.term.prior != "fixed"]
    variance = np.maximum(fitted * (1 - fitted), _LEAST_SHARE)
    sums, n = np.square(x.wide.T @ (weights * (scores - fitted))), x.counts
    mass = x.weights**2 / n
    total = np.maximum(mass @ ((scores - fitted) ** 2 + spread) / (mass @ variance), _LEAST_SHARE)
    between = [_level_variance(b, sums[b.columns], x, variance, total) for b in blocks]
    within = total.copy()
    for block, own in zip(blocks, between, strict=True):
        within -= own * (n * block.matrix.power(2).sum(axis=1) @ variance**2) / (n @ variance)
    penalties = np.zeros_like(sums)
    for block, own in zip(blocks, between, strict=True):
        penalties[block.columns] = np.maximum(within, total / 10) / np.log1p(own)
    return penalties


def _level_variance(
    block: WideBlock, sums: Floats, x: Regressors, variance: Floats, dispersion: Floats
) -> Floats:
    """Its posterior mean on the logit scale, from the squared `sums` of each level's residuals.

    The standard deviation is half-normal. Maximum likelihood would often give zero.
    """
    squares, n, weights = block.matrix.power(2), x.counts, x.weights[:, None]
    shared = np.flatnonzero(n @ (squares > 0) > 1)
    own = squares[:, shared].T
    alone = dispersion * (own @ (weights**2 / n[:, None] * variance)) + 1e-300
    pairs = (own @ (weights * variance)) ** 2 - own.power(2) / n @ (weights * variance) ** 2
    # Two documents that share one label of a list often share others too.
    each = squares.sum(axis=1)
    through_all = (block.matrix.T * n @ block.matrix).power(2).sum() - n @ each**2
    through_one = np.square(n @ squares).sum() - (n @ squares.power(2)).sum()
    pairs = np.maximum(pairs, 0) * max(through_all / max(through_one, 1e-300), 1)
    log_density = np.empty((len(dispersion), len(_SPREADS)))
    for position, spread in enumerate(_SPREADS):
        expected = alone + spread**2 * pairs
        log_density[:, position] = -(np.log(expected) + sums[shared] / expected).sum(axis=0) / 2
    return softmax(log_density + np.log(_SPREADS) - _SPREADS**2 / 2) @ _SPREADS**2
