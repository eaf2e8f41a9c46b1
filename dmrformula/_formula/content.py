"""The column whose levels word topics in their own ways."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._formula import columns, labels
from dmrformula._formula.frames import get_column
from dmrformula._formula.groups import read_groups
from dmrformula._formula.misreadings.spellings import check_spellings, numbering
from dmrformula._formula.report import Report
from dmrformula._messages import listing


def read_levels(name: str, values: pd.Series, report: Report) -> pd.Series:
    """A column without missing values, as a named categorical of the levels in use."""
    values = read_groups("content", name, values, report)
    if (kind := columns.kind_of(values)) in ("numeric", "date"):
        column = f"df[{name!r}]"
        raise TypeError(
            f"content={name!r} holds {'dates' if kind == 'date' else 'numbers'}, but wording needs "
            f"a few groups. If each value is a group, run {column} = {column}.astype('category'). "
            f"Otherwise make groups, as with {column} = pd.qcut({column}, 3)."
        )
    return values.astype("category").cat.remove_unused_categories().rename(name)


def find_levels(fitted: pd.Series, values: pd.Series) -> NDArray[np.intp]:
    """Each value's position among the `fitted` levels; -1 if it is new or missing."""
    return columns.positions_among(columns.levels_of(fitted), values)


def code_levels(
    fitted: pd.Series, frame: pd.DataFrame, counts: NDArray | None = None
) -> NDArray[np.intp]:
    """New rows' positions among the `fitted` levels, with a warning for -1: new or missing."""
    name, report = fitted.name, Report(frame.index, counts)
    if name not in frame.columns:
        raise ValueError(
            f"The new data have no column `{name}`, which chooses each document's wording. Add "
            "it; rows where it is missing are read with the shared wording."
        )
    values, known = get_column(frame, str(name)), columns.levels_of(fitted)
    if ((levels := find_levels(fitted, values)) < 0).any():
        words = values.where(levels < 0).astype("category")
        check_spellings(str(name), words, numbering(str(name)), report, known)
        codes, found = pd.factorize(values[levels < 0])
        new = [labels.tidy(label) for label in found.tolist()] + [None] * int(codes.min() < 0)
        report.warn(
            f"`{name}` has {listing(new)} in {report.rows(levels < 0)}, but the fit knows the "
            f"wording only of {listing(known, 10)}. Those rows are read with the shared wording."
        )
    report.deliver()
    return levels
