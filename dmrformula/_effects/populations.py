"""Whom an effect is averaged over: subgroups and survey weights."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._formula import ModelFrame
from dmrformula._formula.columns import find_missing, read_column
from dmrformula._messages import count, listing
from dmrformula._models.estimates import Floats

LENGTHS = "n_tokens"
_MOST_GROUPS = 1000


@dataclass(frozen=True, eq=False)
class Population:
    """Groups of documents.

    Attributes
    ----------
    groups
        One row for each group, with its values of `by`.
    codes
        Each document's group.
    weights
        With a mean of one; None if they are all equal.
    counts
        The documents that each row stands for.
    """

    groups: pd.DataFrame
    codes: NDArray[np.intp]
    weights: Floats | None
    counts: NDArray[np.integer]

    @cached_property
    def mass(self) -> Floats:
        return self.counts * (1.0 if self.weights is None else self.weights)

    @cached_property
    def members(self) -> list[NDArray[np.intp]]:
        """Each group's documents."""
        order = np.argsort(self.codes, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.codes))[:-1])

    def share_of(self, chosen: NDArray[np.bool_]) -> Floats:
        """The share of each group's weight that the `chosen` documents have."""
        return np.bincount(self.codes, self.mass * chosen) / np.bincount(self.codes, self.mass)


def group_names(by: Any) -> list[str]:
    given = [] if by is None else list(by) if isinstance(by, list | tuple | Mapping) else [by]
    if not all(isinstance(name, str) for name in given):
        raise TypeError(
            "by must be a column's name, a list of names, or a dict from names to values, not "
            f"{type(by).__name__}."
        )
    return list(dict.fromkeys(given))


def choose_population(
    data: ModelFrame, lengths: NDArray[np.int64], by: Any, weights: Any, gridded: Collection[str]
) -> Population:
    """Read `by` and `weights`. The grid's columns already have a result for each value."""
    names = [name for name in group_names(by) if name not in gridded]
    scaled, n = read_weights(data, lengths, weights), len(data.index)
    groups, codes = pd.DataFrame(index=range(1)), np.zeros(n, np.intp)
    if names:
        keys = pd.DataFrame({name: _labels(data, name) for name in names})
        codes = keys.groupby(names, dropna=False, observed=True).ngroup().to_numpy()
        groups = keys.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)
    if len(groups) > _MOST_GROUPS:
        raise ValueError(
            f"by={by!r} makes {len(groups):,} groups, and the limit is {_MOST_GROUPS:,}. Group "
            "its values first, or give a grid as newdata=."
        )
    mass = np.ones(n) if scaled is None else scaled
    totals = np.bincount(codes, mass)
    if not totals.all():
        empty = groups[totals == 0].iloc[0].to_dict()
        raise ValueError(f"Every weight is zero in the group {empty}, so it has no average.")
    return Population(groups, codes, scaled, data.counts)


def _labels(data: ModelFrame, name: str) -> pd.Series:
    """A column of `by`, whose text is cleaned as the formula would clean it."""
    values = data_column(data, name, "by")
    if name in data.frame or values.dtype.kind not in "OU":
        return values
    report, present = data.report(), ~find_missing(values, blanks=True)
    if not all(isinstance(label, str) for label in values[present].unique()):
        return values
    cleaned = read_column(name, values[present].reset_index(drop=True), report.take(present))
    report.deliver()
    return cleaned.astype(values.dtype).set_axis(values.index[present]).reindex(values.index)


def data_column(data: ModelFrame, name: str, argument: str) -> pd.Series:
    variable = data.encoder.variables.get(name)
    if variable is not None and variable.kind == "list":
        raise ValueError(
            f"{argument}={name!r} holds lists, so a document has no single value. For the effect "
            f"of one label, use avg_comparisons({{{name!r}: label}})."
        )
    if data.content is not None and name == data.content.name and name not in data.frame:
        return data.content
    for frame in (data.frame, data.extras):
        if name in frame.columns:
            return frame[name]
    raise ValueError(
        f"{argument}={name!r} is not among the columns kept with this fit: "
        f"{listing([*data.frame.columns, *data.extras.columns], 20) or 'none'}. A saved model has "
        "other columns of text only if save(columns=...) named them."
    )


def read_weights(data: ModelFrame, lengths: NDArray[np.int64], weights: Any) -> Floats | None:
    """With a mean of one; None if they are all equal. `LENGTHS` names the documents' `lengths`."""
    if weights is None:
        return None
    index = data.index
    if isinstance(weights, str):
        own = weights != LENGTHS or LENGTHS in [*data.frame.columns, *data.extras.columns]
        weights = data_column(data, weights, "weights") if own else lengths
    elif isinstance(weights, pd.Series) and not weights.index.equals(index):
        if not weights.index.is_unique or not index.isin(weights.index).all():
            raise ValueError(
                "weights is matched to the documents by index, but its index repeats labels or "
                "lacks some of theirs. Give the name of a column of the data instead."
            )
        weights = weights.reindex(index)
    if np.shape(weights) != (len(index),):
        raise ValueError(
            f"weights needs a number for each of the {count(len(index), 'document')} used, but has "
            f"the shape {np.shape(weights)}. A column's name or a Series allows for dropped rows."
        )
    try:
        values = pd.Series(weights).to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        raise TypeError("weights must be numbers; convert them with pd.to_numeric.") from None
    if (bad := ~(np.isfinite(values) & (values >= 0))).any():
        raise ValueError(
            f"weights is missing, negative or infinite in {data.report().rows(bad)}. "
            "To leave a row out, give it the weight 0."
        )
    if not values.any():
        raise ValueError("weights is zero in every row.")
    values = values / values.max()
    return None if (values == 1).all() else values / values.mean()


def weightless_levels(data: ModelFrame, weights: Floats | None) -> str | None:
    """A sentence on the first factor that has a level without any weight, if one has."""
    fixed = {name for term in data.design.terms if term.prior == "fixed" for name in term.variables}
    for name, values in data.frame.items() if weights is not None else ():
        if name in fixed and values.dtype.name in ("category", "bool"):
            totals = pd.Series(weights).groupby(values, observed=True).sum()
            if levels := totals.index[totals == 0].tolist():
                return (
                    f"Every weight is zero where `{name}` is {listing(levels)}. Leave such rows "
                    "out of the data, or give them a weight."
                )
    return None
