"""Columns with several labels in a row, such as a paper's authors."""

from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dmrformula._formula import labels
from dmrformula._formula.misreadings.categories import refuse_printed_lists
from dmrformula._formula.report import Report
from dmrformula._formula.syntax import quote
from dmrformula._messages import count, listing

CONTAINERS = (list, tuple, set, frozenset, np.ndarray)


def as_series(cells: Sequence[Any]) -> pd.Series:
    """One cell a row, even when all have the same length."""
    return pd.Series(np.fromiter(cells, dtype=object, count=len(cells)), dtype=object)


def read_lists(
    name: str,
    values: pd.Series,
    sep: str | None,
    report: Report,
    known: frozenset[Any] = frozenset(),
) -> pd.Series:
    """Make each row a tuple of tidy labels; those in `known` need no checking."""
    cells = values.tolist()
    if set(map(type, cells)) != {tuple}:
        if any(single := [not isinstance(cell, CONTAINERS) for cell in cells]):
            refuse_printed_lists(name, dict.fromkeys(x for x in cells if isinstance(x, str)))
            if sep is None:
                raise ValueError(
                    f"`{name}` needs a list in every row, but has a single value, such as "
                    f"{cells[single.index(True)]!r}, in {report.rows(single)}. Put each in a list, "
                    f"or split text with multi({quote(name)}, sep=';') when fitting."
                )
        cells = [_as_tuple(cell, sep) for cell in cells]
    try:
        fresh = set(chain.from_iterable(cells)) - known
    except TypeError:
        fresh = {()}
    if not all(type(x) is str or pd.api.types.is_scalar(x) for x in fresh):
        nested = [not all(map(pd.api.types.is_scalar, cell)) for cell in cells]
        raise TypeError(
            f"`{name}` has lists or records inside its lists in {report.rows(nested)}. Keep one "
            "string or number for each label."
        )
    tidied = {label: labels.tidy(label) for label in fresh}
    blank = {old for old, new in tidied.items() if pd.isna(new) or new == ""}
    if blank or any(type(old) is not type(new) or old != new for old, new in tidied.items()):
        labels.note_respelt(name, fresh, report)
        if blank:
            rows = report.rows(labels.rows_with(blank, as_series(cells)))
            report.warn(f"Blank entries in the lists of `{name}` were left out in {rows}.")
        cells = [tuple(tidied.get(x, x) for x in cell if x not in blank) for cell in cells]
    return as_series(cells)


def _as_tuple(cell: Any, sep: str | None) -> tuple[Any, ...]:
    if isinstance(cell, np.ndarray):
        return tuple(cell.tolist()) if cell.ndim else (cell.item(),)
    if isinstance(cell, set | frozenset):
        return tuple(sorted(cell, key=str))
    if isinstance(cell, list | tuple):
        return tuple(cell)
    pieces = (piece.strip() for piece in str(labels.tidy(cell)).split(sep))
    return tuple(piece for piece in pieces if piece)


def sorted_labels(name: str, cells: pd.Series) -> tuple[Any, ...]:
    found = set(chain.from_iterable(cells))
    try:
        return tuple(sorted(found))
    except TypeError:
        examples = {type(label): label for label in found}.values()
        raise TypeError(
            f"The lists of `{name}` mix types of label, such as {listing(examples)}. Make them "
            f"all text with df[{name!r}] = df[{name!r}].map(lambda x: list(map(str, x)), "
            "na_action='ignore')."
        ) from None


def learn_levels(name: str, cells: pd.Series, min_count: int, report: Report) -> tuple[Any, ...]:
    """The labels that at least `min_count` rows have, sorted."""
    found = sorted_labels(name, cells)
    matrix, _ = indicators(cells, {label: i for i, label in enumerate(found)})
    counts = (report.sizes @ matrix).astype(int)
    levels = tuple(label for label, n in zip(found, counts, strict=True) if n >= min_count)
    if not found:
        raise ValueError(f"Every list in `{name}` is empty; remove it from the formula.")
    if not levels:
        raise ValueError(
            f"No label of `{name}` is in {min_count} rows or more; the commonest is in "
            f"{counts.max()}. Lower min_count."
        )
    if len(levels) < len(found):
        report.note(
            f"`{name}` keeps the {len(levels):,} of its {count(len(found), 'label')} that are in "
            f"at least {min_count} rows."
        )
    if (repeated := np.diff(matrix.indptr) < cells.map(len).to_numpy()).any():
        report.note(f"`{name}` repeats a label in {report.rows(repeated)}; it counts once.")
    return levels


def indicators(
    cells: pd.Series, positions: Mapping[Any, int]
) -> tuple[sparse.csr_array, np.ndarray]:
    """A 0/1 column for each label in `positions`, and which rows have other labels."""
    rows = cells.tolist()
    lengths = np.fromiter(map(len, rows), np.intp, len(rows))
    columns = np.fromiter(map(positions.get, chain.from_iterable(rows), repeat(-1)), np.int32)
    owners = np.repeat(np.arange(len(rows), dtype=np.int32), lengths)
    seen = columns >= 0
    matrix = sparse.csr_array(
        (np.ones(seen.sum()), (owners[seen], columns[seen])), shape=(len(rows), len(positions))
    )
    matrix.data[:] = 1
    return matrix, np.bincount(owners[~seen], minlength=len(rows)) > 0
