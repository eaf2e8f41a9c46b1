"""How far each level of a factor or list is from the average level, for thousands of levels.

D documents, K topics, L levels, F design columns. A level's documents are often too few for a
sandwich of their own, so errors use the documents' pooled variance, as a mixed model's do.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from dmrformula._effects.estimators import distinct_rows
from dmrformula._effects.fractional_logit import nearest_shares, softmax
from dmrformula._effects.measures import Measures
from dmrformula._effects.share_regression import ShareRegression
from dmrformula._formula import Design, ModelFrame, Variable
from dmrformula._formula.lists import as_series, indicators
from dmrformula._formula.syntax import quote
from dmrformula._messages import listing
from dmrformula._new_data.candidates import columns_using, only, with_levels
from dmrformula._statistics.intervals import Inference, adjust_p_values, check_alpha
from dmrformula._statistics.least_squares import Codes, Floats, sum_by
from dmrformula._statistics.sandwich import moulton_factor, satterthwaite

# The error that sharing probes causes falls with the root of levels times probes.
_LEAST_PROBES, _PROBE_CELLS, _BLOCK_CELLS = 64, 100_000, 1_000_000
_EPSILON = 1e-8


def group_effects(
    measures: Measures,
    regression: ShareRegression,
    name: str,
    topics: list[int] | None,
    alpha: float,
    adjust: str | None,
) -> pd.DataFrame:
    check_alpha(alpha)
    adjust_p_values(np.empty(0), adjust)  # a slip should not wait for the computation
    data = measures.data
    variable = with_levels(data, name)
    own, partners = columns_using(data.design, name)
    if partners:
        raise ValueError(
            f"`{name}` interacts with {listing(partners)}, so a level has no one effect. Use "
            f"avg_predictions({name!r}), or avg_comparisons({name!r}, by={partners[0]!r})."
        )
    cells = as_series([(x,) if variable.kind == "list" else x for x in variable.levels])
    frame = data.frame.iloc[[0] * len(cells)].reset_index(drop=True).assign(**{name: cells})
    levels = only(data.encoder.encode(frame, quiet=True), own)
    first, codes = distinct_rows(data.frame.drop(columns=name))
    rest, mass = (
        only(data.design.take(first.astype(np.intp)), ~own),
        np.bincount(codes, data.counts) / data.counts.sum(),
    )
    typical = np.concatenate([mass @ rest.dense, mass @ rest.wide])
    _require_estimable(regression, levels, name)

    def at(coef: Floats) -> Floats:
        return regression.add_up(mean_shares(rest.predictor(coef), mass, levels.predictor(coef)))

    base, offsets = rest.predictor(regression.coef), levels.predictor(regression.coef)
    middle, shares = regression.add_up(softmax(base + offsets.mean(axis=0))), at(regression.coef)
    # As in the regression's own predictions, its last step is taken along the tangent.
    estimates = nearest_shares(
        shares + (at(regression.coef + _EPSILON * regression.step) - shares) / _EPSILON
    )
    # Documents differ in their other covariates, which flattens the curve of their mean share.
    mean = mass @ middle
    slopes = shares * (1 - shares) * (mass @ (middle * (1 - middle))) / (mean * (1 - mean))

    members = _members(data.frame[name], variable)
    topics = list(range(shares.shape[1])) if topics is None else topics
    errors = np.full((2, len(topics), len(shares)), np.nan)
    if measures.has_errors:
        contrasts = _Contrasts(levels.matrix(), typical, members, data)
        for position, k in enumerate(topics):
            errors[:, position] = contrasts.errors(regression, k, slopes[:, [k]])
    average = estimates.mean(axis=0)[topics, None]
    numbers = Inference(estimates.T[topics] - average, *errors).columns(alpha, adjust)
    for end in ("conf_low", "conf_high"):
        numbers[end] = np.clip(numbers[end], -average, 1 - average)
    labels = {
        "topic": pd.Index(measures.names)[topics].repeat(len(shares)),
        "level": list(variable.levels) * len(topics),
        "n_documents": np.tile((data.counts @ members).astype(int), len(topics)),
    }
    return pd.DataFrame(labels | {column: values.ravel() for column, values in numbers.items()})


def mean_shares(base: Floats, mass: Floats, offsets: Floats) -> Floats:
    """For each row of `offsets`, the mean of ``softmax(base + offset)`` under the weights `mass`.

    A softmax of a sum is a product, so no array of documents by levels by topics is needed.
    """
    rows, levels = softmax(base.copy()), softmax(offsets.copy())
    total, step = np.zeros_like(levels), max(_BLOCK_CELLS // len(levels), 1)
    for start in range(0, len(rows), step):
        own = slice(start, start + step)
        total += (mass[own] / (levels @ rows[own].T)) @ rows[own]
    return total * levels


def _members(values: pd.Series, variable: Variable) -> sparse.csr_array:
    """Which documents have each level, (D, L)."""
    positions = {level: position for position, level in enumerate(variable.levels)}
    if variable.kind == "list":
        return sparse.csr_array(indicators(values, positions)[0])
    return sparse.csr_array(sum_by(np.array([positions[x] for x in values.tolist()])).T)


def _require_estimable(regression: ShareRegression, levels: Design, name: str) -> None:
    differences = replace(
        levels,
        dense=levels.dense[1:] - levels.dense[0],
        wide=levels.wide[1:] - levels.wide[[0] * (levels.n_rows - 1)],
    )
    if not regression.x.is_estimable(differences).all():
        raise ValueError(
            f"The levels of `{name}` cannot be told apart from other terms, such as a variable "
            f"that is constant within them. Remove that term, or write (1 | {quote(name)})."
        )


class _Contrasts:
    """Each level's design row less their mean, at the documents' `typical` other covariates."""

    def __init__(
        self,
        levels: sparse.csr_array,
        typical: Floats,
        members: sparse.csr_array,
        data: ModelFrame,
    ) -> None:
        self._levels, self._typical, self._members = levels, typical, members
        self._probes = _probes(members, data.design.wide, data.counts)

    def errors(self, regression: ShareRegression, topic: int, slopes: Floats) -> Floats:
        """Standard errors and degrees of freedom, (2, L). A level's share has these `slopes`."""
        errors = regression.linearize(topic)
        problem, documents = errors.problem, errors.problem.hat.documents

        def estimates(outcomes: Floats) -> Floats:
            coef = problem.x.original(np.vstack(problem.coefficients(outcomes)))
            changes = slopes * (self._levels @ coef + self._typical @ coef)
            return changes - changes.mean(axis=0)

        mixed = slopes * (self._probes - self._probes.mean(axis=0))
        influence = problem.influence(
            self._levels.T @ mixed + np.outer(self._typical, mixed.sum(axis=0))
        )

        def squares(rows: slice) -> Floats:
            """The sum of these rows' squared influences on each level."""
            own = np.zeros_like(influence)
            own[rows] = influence[rows]
            return np.maximum((estimates(own) * self._probes).sum(axis=1), 0)

        n, groups = problem.x.counts, regression.groups
        of_documents, df = squares(documents), max(n @ (1 - problem.hat.leverage[documents]), 1)
        parts = [(errors.dispersion * of_documents, np.full_like(of_documents, df))]
        for rows, (variance, df) in zip(problem.spans, errors.levels, strict=True):
            parts.append((variance * squares(rows), np.full_like(of_documents, df)))
        total, total_df = satterthwaite(parts)
        residuals = errors.residuals[documents] / np.sqrt(n)[:, None]
        within = errors.within * problem.scale**2 / n
        total *= moulton_factor(self._members, residuals, groups, within[:, None])[:, 0]
        for clusters in groups.ways():
            total_df = np.minimum(total_df, groups.n_units(clusters) - 1)
        if (draws := errors.draws) is not None:
            shares = np.concatenate(draws.shares)
            drawn = estimates(problem.outcomes((shares - shares.mean(axis=0)).T)).T
            noise = np.average(draws.noise * problem.scale**2, weights=problem.hat.roots**2)
            topics = errors.of_topics(
                drawn.reshape(*draws.shares.shape[:2], -1), noise * of_documents
            )
            total, pooled_df = satterthwaite([(total, total_df), topics])
            total_df = np.fmin(total_df, pooled_df)
        return np.array([np.sqrt(total), total_df])


def _probes(members: sparse.csr_array, wide: sparse.csr_array, counts: Codes) -> Floats:
    """Signs (L, n) that read the diagonal of the levels' covariance from n of its products.

    Levels must share a probe if there are many. Each joins the one with which it is least
    confounded, through shared documents or shared levels of other sparse terms.
    """
    n_levels = members.shape[1]
    places, n_probes = np.arange(n_levels), max(_PROBE_CELLS // n_levels, _LEAST_PROBES)
    if n_levels > n_probes:
        overlaps = sparse.csr_array(
            (members.T * counts @ abs(wide)).power(2) / (1 + counts @ wide.power(2))
        )
        step = max(_BLOCK_CELLS // n_levels, 1)
        for start in range(0, n_levels, step):
            block = (overlaps[start : start + step] @ overlaps.T).toarray() + 1e-9
            for level, confounding in enumerate(block, start):
                places[level] = np.bincount(places[:level], confounding[:level], n_probes).argmin()
    probes = np.zeros((n_levels, places.max() + 1))
    probes[np.arange(n_levels), places] = np.random.default_rng(0).choice([-1, 1], n_levels)
    return probes
