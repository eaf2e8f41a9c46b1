"""Outcomes that the topics cannot be asked about."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._engine.fit import Fit
from dmrformula._formula import ModelFrame, Prepared
from dmrformula._formula.outcomes import OutcomeFormula, read_outcome_formula
from dmrformula._messages import listing
from dmrformula._outcomes.families import check_outcome, choose_family
from dmrformula._statistics.groups import Groups, is_nested
from dmrformula._statistics.least_squares import orthonormalize, spans

_MOST_PRIOR_WEIGHT = 0.1  # with `content`


def read_joint_formula(
    formula: str,
    family: str,
    table: pd.DataFrame,
    data: Prepared,
    missing: str,
    context: Mapping[str, Any],
) -> OutcomeFormula:
    """That of `outcome=`, for the rows of `table` in `data`. It is checked before any fit."""
    given = table.iloc[data.kept], None, None, context, missing
    parts = read_outcome_formula(formula, choose_family(family).name, *given)
    check_formula(parts, data, parts.rows.kept)
    design = parts.controls.design
    estimated = ~np.isin(design.columns, parts.offsets)
    x = design.matrix().toarray()[:, estimated]
    if (aliased := np.abs(orthonormalize(x)[2])).size:
        sizes = aliased[:, 0] * np.maximum(np.linalg.norm(x, axis=0), 1)
        names = np.array(design.columns)[estimated][sizes > 1e-4 * sizes.max()].tolist()
        raise ValueError(
            f"Collinear predictors in outcome=: {listing(names, 8)} can be computed from each "
            "other, or are constant. Remove one of these terms."
        )
    return parts


def check_formula(parts: OutcomeFormula, data: ModelFrame, documents: NDArray[np.intp]) -> None:
    """Topics that were learnt with the outcome as a covariate lean towards it, under any prior."""
    outcome, controls, formula = parts.outcome, parts.controls, data.encoder.formula
    y, fitted = outcome.values[parts.rows.kept], data.design.dense[documents]
    check_outcome(outcome, y, parts.rows.index, choose_family(parts.family))
    seen = [
        name
        for name in outcome.variables
        if name in data.encoder.variables and name not in controls.encoder.variables
    ]
    if seen:
        cause = f"The topic formula {formula!r} has the outcome's `{seen[0]}`"
    elif data.content is not None and data.content.name in outcome.variables:
        cause = f"The topics are worded by the outcome's `{data.content.name}`"
    elif (
        len(y) > 2 * fitted.shape[1]
        and spans(fitted, y[:, None])
        and not spans(controls.design.dense, y[:, None])
    ):
        cause = f"The outcome `{outcome.name}` can be computed from {formula!r}"
    else:
        return
    raise ValueError(
        f"{cause}, so it has leaked into the topics, which would seem to predict it even if they "
        "did not. Fit the topics again without it."
    )


def prior_weight(fit: Fit) -> float:
    """The word prior's part in an average topic. Shares from embeddings are taken as measured."""
    if fit.text.encoder.landmarks:
        return 0.0
    source = fit.unmerged()
    beta = source.require_draws("regress").traces["beta"].mean()
    prior = beta * source.estimates.words()[: source.estimates.n_named].size
    groups, lengths = fit.data.groups, fit.text.lengths
    tokens = (lengths if groups.copies is None else lengths[groups.is_original]).sum()
    return float(prior / (prior + tokens))


def blurred_wording(fit: Fit) -> str | None:
    """With so little text, topics that are worded by level give slopes that are far too flat."""
    if fit.data.content is None or (weight := prior_weight(fit)) <= _MOST_PRIOR_WEIGHT:
        return None
    return (
        f"There is too little text to tell the topics from the wording of each "
        f"`{fit.data.content.name}`: the prior makes up {weight:.0%} of a topic, and above "
        f"{_MOST_PRIOR_WEIGHT:.0%} an outcome's coefficients come out too small. Fit without "
        "content=, or with more documents."
    )


def check_held_out(data: ModelFrame, groups: Groups, documents: NDArray[np.intp]) -> None:
    """With `outcome=`, a document's shares have seen the outcomes of any cluster that was split."""
    if data.response is None:
        return
    own = np.ones(len(documents), bool)
    if data.groups.copies is not None:
        own = data.groups.is_original[documents]
    for grouping in groups.clusters:
        if not is_nested(grouping.codes[own], data.response.lots[documents[own]]):
            raise ValueError(
                f"These topics were fitted with an outcome, and have seen it in other documents of "
                f"each `{grouping.name}`. Pass cluster={grouping.name!r} to dmr(), and fit again."
            )
