"""What a reader must know of clusters, strata and copies."""

import numpy as np
import pandas as pd

from dmrformula._coefficients.design_effects import adjusts_coefficients
from dmrformula._coefficients.inference import coefficient_inference
from dmrformula._engine.fit import Fit
from dmrformula._formula import ModelFrame
from dmrformula._formula.labels import tidy
from dmrformula._formula.syntax import quote
from dmrformula._messages import count, listing


def describe_clusters(fit: Fit) -> tuple[str, ...]:
    """Sentences for the summary."""
    groups = fit.data.groups
    if not groups.clusters or not fit.uncertainty.has_errors:
        return ()
    what = "Errors and tests" if adjusts_coefficients(fit) else "Errors of effects, and Wald tests,"
    unadjusted = "The posterior draws"
    if not adjusts_coefficients(fit):
        unadjusted = "The coefficients' errors and the posterior draws"
    if fit.is_merged:
        what, unadjusted = "Errors of effects", "The posterior draws"
    clusters = " and ".join(f"{count(x.size, 'cluster')} of `{x.name}`" for x in groups.clusters)
    notes = [f"{what} allow for {clusters}, with t quantiles. {unadjusted} are not adjusted."]
    notes += filter(None, [groups.few_clusters()])
    if not adjusts_coefficients(fit):
        return tuple(notes)
    if (lacking := np.isnan(coefficient_inference(fit).std_error).all(axis=1)).any():
        columns = np.array(fit.data.design.columns)[lacking].tolist()
        notes.append(single_cluster_note(fit.data, listing(columns)))
    return tuple(notes)


def describe_copies(data: ModelFrame) -> list[str]:
    if (copies := data.groups.copies) is None:
        return []
    sizes = np.bincount(copies, data.counts) / data.groups.repeats(copies)
    return [
        f"{data.report().rows(sizes[copies] > 1)} are copies of "
        f"{count(int((sizes > 1).sum()), 'text')}. Every row counts in the effects, but a text is "
        "one observation for their errors and for the topics. The coefficients too count it once, "
        "with the covariates of one copy."
    ]


def single_cluster_note(data: ModelFrame, subject: str) -> str:
    if (clusters := data.groups.fewest) is None:
        cause = "there are too few different documents"
        return f"No error can be given for {subject}: {cause}. Merge levels, or drop a term."
    remedy = "Merge levels, or cluster at a finer level."
    for name, variable in data.encoder.variables.items():
        if variable.kind == "categorical" and name in subject:
            spread = pd.Series(clusters.codes).groupby(data.frame[name], observed=True)
            sizes, baseline = spread.nunique(), variable.levels[0]
            if sizes[baseline] == 1 < sizes.max():
                remedy = (
                    f"The baseline of `{name}`, {baseline!r}, is such a level; change the "
                    f"baseline, as in C({quote(name)}, Treatment({tidy(sizes.idxmax())!r}))."
                )
    return (
        f"No error can be given for {subject}: the estimate rests on a single cluster of "
        f"`{data.groups.cluster_names}`. {remedy}"
    )
