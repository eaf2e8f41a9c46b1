"""A generalised linear model whose predictors are known only by their posterior.

The outcome's mean given a document's words is the inverse link averaged over the posterior of its
shares. That mean is fitted by quasi-likelihood, so nothing else need be right about the outcome's
law. For a linear model this is least squares on the posterior means.

A sandwich allows for each document's own error in its shares, which is part of its residual. What
it misses is error that documents have in common, because the topics and the prior are estimates.
That is the covariance between documents across the posterior draws.

The draws take the prior on words for true. With little text it decides how far apart the topics
lie, and so what a whole share means. That distance gets a relative error as large as the prior's
weight in a topic. An error of scale cannot change a sign, so as in Fieller's interval it applies
only to what lies beyond two standard errors, and leaves a test at 5% as it was.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dmrformula._messages import count, listing
from dmrformula._models.estimates import Floats
from dmrformula._outcomes.families import Family
from dmrformula._outcomes.predictors import Predictors
from dmrformula._statistics.groups import Groups
from dmrformula._statistics.hat_matrix import HatMatrix
from dmrformula._statistics.intervals import Inference
from dmrformula._statistics.least_squares import LeastSquares, orthonormalize
from dmrformula._statistics.sandwich import Dependence, Sandwich

_STOP = {"ftol": 1e-15, "gtol": 1e-7, "maxiter": 300, "maxcor": 30}
_UNSEEN_VARIANCE = 4.0  # a weak prior's, for the part of the linear predictor that words miss
_MOST_SCALE_ERROR = 0.4  # at a half, every interval would reach zero
_TOLERANCE = 1e-2  # of a scoring step on any linear predictor; under separation it stays near 1


@dataclass(frozen=True, eq=False)
class Solution:
    """The coefficients, each topic's average slope on the outcome's scale, and the fitted means.

    `explained` is the share of the deviance around the outcome's mean that the model removes.
    `shrink` is as in `Predictors`. Coefficients are `held_back` if only a prior keeps them finite.
    """

    coefficients: Inference
    slopes: Inference
    fitted: Floats
    explained: float
    shrink: Floats
    held_back: bool


def solve(
    family: Family,
    y: Floats,
    predictors: Predictors,
    draws: NDArray[np.floating],
    weights: Floats | None,
    groups: Groups,
    prior_weight: float,
) -> Solution:
    """Estimate with `predictors`. The shares' `draws`, which may be more, give the common error."""
    layout, mass = predictors.layout, np.ones(len(y)) if weights is None else weights
    _refuse_collinear(predictors, mass)
    null = _null_means(family, y, predictors.offset, mass)
    shrink = _shrinkage(family, y, null, predictors, mass)
    predictors = replace(predictors, shrink=shrink)
    coef, held_back = _coefficients(family, y, predictors, mass)
    means = family.mean(predictors.linear(coef))
    fitted, variance = means.mean(axis=0), family.variance(means)
    slopes, of_slopes = _average_slopes(family, predictors, coef, means, mass / mass.sum())
    contrasts = np.vstack([np.eye(len(coef)), of_slopes]) @ layout.free

    scale = family.variance(fitted) ** -0.5
    working = LeastSquares((predictors.average(variance) @ layout.free) * scale[:, None], weights)
    influence, residuals = working.influence(contrasts), ((y - fitted) * scale)[:, None]
    sandwich = Sandwich(HatMatrix.of(working), Dependence(groups, len(y)))
    within, df = sandwich.variance(influence, working.residuals(residuals))
    within, influence = within[:, 0], influence * working.roots * scale[:, None]
    errors = family.mean(replace(predictors, draws=draws).linear(coef))
    errors -= errors.mean(axis=0)
    together = np.square(errors @ influence).mean(axis=0)
    total = within + np.maximum(together - np.square(errors).mean(axis=0) @ influence**2, 0)
    centred = predictors.mean - np.average(predictors.mean, axis=0, weights=mass)
    by_topics = variance.mean(axis=0) * (predictors.gradient(coef) * centred).sum(axis=1)
    beyond_doubt = np.maximum(np.square(by_topics @ influence) - 4 * total, 0)
    total += min(prior_weight, _MOST_SCALE_ERROR) ** 2 * beyond_doubt
    noise = within**2 / df + together**2 / max(len(errors) - 1, 1)
    with np.errstate(invalid="ignore"):
        parts = np.concatenate([coef, slopes]), np.sqrt(total), np.fmin(df, total**2 / noise)

    explained = 1 - (mass @ family.deviance(y, fitted)) / (mass @ family.deviance(y, null))
    return Solution(
        Inference(*(part[: len(coef)] for part in parts)),
        Inference(*(part[len(coef) :] for part in parts)),
        fitted,
        float(explained),
        shrink,
        held_back,
    )


def _shrinkage(
    family: Family, y: Floats, null: Floats, predictors: Predictors, mass: Floats
) -> Floats:
    """The map (P, P) from the coefficients to those that multiply the shares' spread.

    Words say next to nothing of a spare topic's share, so its coefficient is large by chance. Times
    the spread it would flatten every document's mean, and the others would grow without end to
    make up for that. So the spread gets the coefficients' posterior mean, under a prior that gives
    the unseen part of the linear predictor a variance of one. Where data decide, the map is the
    identity; and the reported coefficients have no prior.
    """
    layout, variance = predictors.layout, family.variance(null)
    # A linear predictor is in the outcome's own unit, which its standard deviation replaces.
    dispersion = 1 if family.is_linear else np.average((y - null) ** 2 / variance, weights=mass)
    worth = mass * mass.sum() / (mass @ mass)  # adds up to Kish's effective number of documents
    x = predictors.expected * np.sqrt(worth * variance / dispersion)[:, None]
    basis, transform, _ = orthonormalize(x @ layout.free)
    transform = layout.free @ transform  # from coordinates whose information is the identity
    n_uncertain = np.count_nonzero((np.abs(layout.reads) @ np.abs(layout.free)).any(axis=0))
    prior = n_uncertain * transform.T @ predictors.covariance(mass) @ transform
    return transform @ np.linalg.solve(np.eye(len(prior)) + prior, basis.T @ x)


def _null_means(family: Family, y: Floats, offset: Floats, mass: Floats) -> Floats:
    """The fit of an intercept and the offset alone."""
    from scipy.optimize import brentq

    level = family.link(np.average(y, weights=mass, keepdims=True))[0]
    ends = level - offset.max() - 1 - abs(level), level - offset.min() + 1 + abs(level)
    return family.mean(offset + brentq(lambda a: mass @ (y - family.mean(offset + a)), *ends))


def _coefficients(
    family: Family, y: Floats, predictors: Predictors, mass: Floats
) -> tuple[Floats, bool]:
    """Also says whether they needed a prior.

    If the shares' uncertainty alone explains the outcome's spread, the fit improves for ever as all
    coefficients grow together, though the words predict far from perfectly. It is separation only
    if the mean shares leave no finite solution either.
    """
    coef, step = _minimise(family, y, predictors, mass)
    if step is None:
        return coef, False
    known = replace(predictors, draws=predictors.mean[None])
    if (step := _minimise(family, y, known, mass)[1]) is None:
        precision = predictors.covariance(mass) / _UNSEEN_VARIANCE
        return _minimise(family, y, predictors, mass, precision)[0], True
    sizes = np.abs(step) * predictors.expected.std(axis=0)
    order = [j for j in np.argsort(-sizes) if sizes[j] > 0.05 * sizes.max()]
    raise ValueError(
        f"Separation: {listing(predictors.layout.names[j] for j in order)} predicts the outcome "
        "perfectly in some or all rows, so a coefficient would be infinite. Remove the term, merge "
        "or drop levels in which the outcome never varies, or use family='gaussian'."
    )


def _minimise(
    family: Family, y: Floats, predictors: Predictors, mass: Floats, precision: Floats | None = None
) -> tuple[Floats, Floats | None]:
    """The deviance's minimum, and any direction in which it goes on falling.

    Fisher scoring alone can circle for ever where shares are uncertain.
    """
    from scipy.optimize import minimize

    free, mass = predictors.layout.free, mass / mass.mean()

    def least_squares(x: Floats, target: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The coefficients, and a root of their covariance."""
        roots = np.sqrt(weights)
        basis, transform, _ = orthonormalize(x @ free * roots[:, None])
        return free @ (transform @ (basis.T @ (target * roots))), free @ transform

    def linearize(coef: Floats) -> tuple[Floats, Floats, Floats]:
        """The fitted means, their gradients, and their weights."""
        means = family.mean(predictors.linear(coef))
        fitted = means.mean(axis=0)
        return fitted, predictors.average(family.variance(means)), mass / family.variance(fitted)

    if family.is_linear:
        return least_squares(predictors.expected, y - predictors.offset, mass)[0], None
    guess = (y + np.average(y, weights=mass)) / 2
    target = family.link(guess) - predictors.offset
    start, root = least_squares(predictors.expected, target, mass * family.variance(guess))

    def objective(position: Floats) -> tuple[float, Floats]:
        fitted, slope, weights = linearize(coef := start + root @ position)
        pull = 0 * coef if precision is None else precision @ coef
        value = float(mass @ family.deviance(y, fitted) + coef @ pull) / 2
        return value, (weights * (fitted - y) @ slope + pull) @ root

    found = minimize(objective, np.zeros(root.shape[1]), jac=True, method="L-BFGS-B", options=_STOP)
    coef = start + root @ found.x
    fitted, slope, weights = linearize(coef)
    step = least_squares(slope, y - fitted, weights)[0]
    if np.abs(predictors.expected @ step)[mass > 0].max() < _TOLERANCE:
        return coef + step, None
    return coef, step


def _refuse_collinear(predictors: Predictors, mass: Floats) -> None:
    layout, rows = predictors.layout, int(np.count_nonzero(mass))
    if rows <= layout.free.shape[1]:
        raise ValueError(
            f"The regression has {count(layout.free.shape[1], 'coefficient')} to estimate from "
            f"{count(rows, 'document')}. Use fewer topics or controls."
        )
    x = predictors.expected * np.sqrt(mass)[:, None]
    norms = np.linalg.norm(x @ layout.free, axis=0)
    norms[norms == 0] = 1
    # Shares are summed in single precision, so they add to one only to about seven digits.
    _, values, right = np.linalg.svd(x @ layout.free / norms, full_matrices=False)
    if values[-1] > 1e-7 * values[0]:
        return
    direction, sizes = layout.free @ (right[-1] / norms), np.linalg.norm(x, axis=0)
    parts = np.abs(direction) * np.where(sizes > 0, sizes, 1)
    involved = parts > 1e-4 * parts.max()
    remedy = "Remove one of these terms, or merge levels that never occur together."
    if layout.reads[:, involved].any(axis=1).all():
        remedy = "Shares sum to one: write `topics` once for all of them, or name only some."
    raise ValueError(
        f"Collinear predictors: {listing(np.array(layout.names)[involved].tolist(), 8)} can be "
        f"computed from each other, or are constant, so they have no separate effects. {remedy}"
    )


def _average_slopes(
    family: Family, predictors: Predictors, coef: Floats, means: Floats, mass: Floats
) -> tuple[Floats, Floats]:
    """The mean's derivative along each topic's direction, and its gradient in the coefficients."""
    layout, variance = predictors.layout, family.variance(means)
    steepness = mass * variance.mean(axis=0)
    direct = (layout.directions @ layout.reads) * (steepness @ predictors.multipliers)
    along = predictors.gradient(coef) @ layout.directions.T * mass[:, None]
    return direct @ coef, direct + along.T @ predictors.average(
        variance * family.variance_slope(means)
    )
