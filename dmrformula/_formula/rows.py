"""Choosing the rows to use, with one mask for the text, the covariates and the clusters."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._formula import columns, lists
from dmrformula._formula.report import Report
from dmrformula._formula.state import SCALARS
from dmrformula._messages import count, listing
from dmrformula._placeholders import find_placeholders


def read_text(name: str, values: pd.Series, report: Report) -> pd.Series:
    """A text column, in which placeholders such as "[deleted]" are missing."""
    if not (found := find_placeholders(values)).any():
        return values
    spellings = dict.fromkeys(x if isinstance(x, str) else " ".join(x) for x in values[found])
    report.note(
        f"`{name}` has only a placeholder ({listing(spellings)}) in {report.rows(found)}, which "
        "counts as missing text."
    )
    return values.mask(found)


def select_rows(
    texts: Mapping[str, pd.Series],
    others: Mapping[str, pd.Series],
    listed: Collection[str],
    missing: str,
    report: Report,
) -> tuple[NDArray[np.intp], pd.DataFrame]:
    """The positions of complete rows, and the reason for leaving out each of the rest.

    `listed` names the columns that ``multi`` reads, where blank text is an empty list.
    """
    no_text = [columns.find_missing(values, blanks=False) for values in texts.values()]
    gaps = {" + ".join(texts): np.logical_and.reduce(no_text)}
    for name, values in others.items():
        gaps[name] = columns.find_missing(values, blanks=name not in listed)
    gaps = {name: gap for name, gap in gaps.items() if gap.any()}
    sizes, drop = report.sizes, np.zeros(len(report.index), dtype=bool)
    for gap in gaps.values():
        drop |= gap

    where = "; ".join(f"`{name}` in {report.rows(gap)}" for name, gap in gaps.items())
    hint = "".join(
        f" If a missing `{name}` means none, fill it with an empty string or list."
        for name in gaps
        if name in listed or (name in others and _has_lists(others[name]))
    )
    if drop.all():
        raise ValueError(f"No row is complete. Values are missing: {where}.{hint}")
    if gaps and missing == "raise":
        raise ValueError(
            f"Values are missing: {where}. Fill them in, or pass missing='drop' to leave those "
            f"rows out.{hint}"
        )
    if gaps:
        report.warn(
            f"Dropped {sizes @ drop:,} of {count(sizes.sum(), 'row')} for missing values: {where}. "
            f"A fit's `dropped` lists them.{hint}"
        )
    reasons = [
        "missing " + ", ".join(name for name, gap in gaps.items() if gap[row])
        for row in np.flatnonzero(drop)
    ]
    dropped = pd.DataFrame({"reason": pd.Series(reasons, dtype=str)})
    return np.flatnonzero(~drop), dropped.set_axis(report.index[drop])


def _has_lists(values: pd.Series) -> bool:
    return any(isinstance(cell, lists.CONTAINERS) for cell in values.dropna().head(20))


def gather_texts(texts: Mapping[str, pd.Series], report: Report) -> pd.DataFrame:
    """The text of the kept rows; a part that is missing beside one that is not becomes empty."""
    parts = {}
    for name, values in texts.items():
        if (gap := columns.find_missing(values, blanks=False)).any():
            report.warn(
                f"`{name}` is missing in {report.rows(gap)}, so only the other text is used there."
            )
            tokens = _has_lists(values) or (gap.all() and any(map(_has_lists, texts.values())))
            cells = zip(values.tolist(), gap, strict=True)
            values = lists.as_series([([] if tokens else "") if g else x for x, g in cells])
        if values.dtype == object:  # The user may edit her token lists after the fit.
            values = lists.as_series(
                [x.copy() if hasattr(x, "copy") else x for x in values.tolist()]
            )
        parts[name] = values
    return pd.DataFrame(parts).set_axis(report.index)


def gather_extras(
    frame: pd.DataFrame, used: Collection[str], kept: NDArray[np.intp]
) -> pd.DataFrame:
    """The other columns that hold one ordinary value a row, for grouping and weighting later."""
    candidates = frame.loc[:, ~frame.columns.isin(list(used)) & ~frame.columns.duplicated(False)]
    extras = candidates.iloc[kept].reset_index(drop=True)
    return extras[[name for name, values in extras.items() if _is_scalar(values)]]


def _is_scalar(values: pd.Series) -> bool:
    if values.dtype.kind in "biufmM" or isinstance(values.dtype, pd.StringDtype):
        return True
    cells = values.cat.categories if columns.is_categorical(values) else values
    return all(issubclass(kind, SCALARS) for kind in set(map(type, cells.tolist())))
