"""Rows that are not documents, and row labels that do not tell documents apart."""

from collections.abc import Collection
from itertools import takewhile

import numpy as np
import pandas as pd

from dmrformula._formula.misreadings.patterns import DAY, MISSING_MARKS, NUMBER
from dmrformula._formula.report import Report
from dmrformula._messages import count

_MOST_HEADERS, _SAMPLE = 3, 100


def warn_of_repeated_index(report: Report) -> None:
    """Results are labelled by the index, and pandas joins each repeat to every other."""
    index = report.index
    if not index.is_unique:
        drop = "" if any(name is not None for name in index.names) else "drop=True"
        report.warn(
            f"The data's index repeats earlier labels in {report.rows(index.duplicated())}, so "
            "joining topic shares back to the data would multiply rows. Number the rows first: "
            f"df = df.reset_index({drop})."
        )


def check_header_rows(table: pd.DataFrame, used: Collection[str], report: Report) -> None:
    """Refuse the rows of questions and field names that survey tools put under the header.

    Such a row has only text, and in no column does it look like the answers below it.
    """
    typed = (j for j, dtype in enumerate(table.dtypes) if dtype.kind in "biufM")
    if len(table) < 10 or report.sizes[0] > 1 or any(pd.notna(table.iat[0, j]) for j in typed):
        return
    columns = [values for _, values in table.items()]
    headers: list[list[str | None]] = []
    for row in range(_MOST_HEADERS):
        signs = list(takewhile(lambda sign: sign != "answer", (_sign(c, row) for c in columns)))
        marked = {"field", "number"} & {*signs} or signs.count("label") > 1
        if len(signs) < len(columns) or not marked:
            break
        headers.append(signs)
    if not (n := len(headers)):
        return
    key = next(column for column, sign in zip(columns, headers[0], strict=True) if sign)
    # Exports that were stacked have these rows again further down.
    cells = key.iloc[:n].dropna().tolist()
    code = f"df.iloc[{n}:].loc[lambda x: ~x[{key.name!r}].isin({cells})].copy()"
    for column, *signs in zip(columns, *headers, strict=True):
        answers = column[~key.isin(cells).to_numpy()].iloc[n:].dropna()
        spoilt = "number" in signs and column.name in used
        if spoilt and pd.to_numeric(answers, errors="coerce").notna().all():
            code += f"; df[{column.name!r}] = pd.to_numeric(df[{column.name!r}])"
    raise ValueError(
        f"The data begin with {count(n, 'row')} like the extra headers of a survey export, not "
        f"answers: `{key.name}` has {cells[0][:60]!r}. Such rows would count as documents, and "
        f"turn numbers into text. Read the file with skiprows={list(range(1, n + 1))}, or run df = "
        f"{code}. If they are answers, put them last: df = "
        f"pd.concat([df.iloc[{n}:], df.iloc[:{n}]])."
    )


def _is_blank(cell: object) -> bool:
    return isinstance(cell, str) and cell.strip().casefold() in {"", *MISSING_MARKS}


def _is_figure(cell: object) -> bool:
    if isinstance(cell, str):
        return bool(NUMBER.fullmatch(cell) or DAY.fullmatch(cell))
    return pd.api.types.is_scalar(cell)


def _sign(column: pd.Series, row: int) -> str | None:
    """What one cell says of its row.

    "field" is the mark of an export, "number" is text above numbers or dates, "label" is text that
    a column of few labels lacks, and "answer" is a cell like those below.
    """
    cell = column.iloc[row]
    if not isinstance(cell, str):
        return None if pd.isna(cell) is True else "answer"
    if _is_blank(cell):
        return None
    below = [x for x in column.iloc[_MOST_HEADERS:].head(_SAMPLE).dropna() if not _is_blank(x)]
    if len(below) >= 5 and sum(map(_is_figure, below)) >= 0.8 * len(below):
        # A word that recurs among the numbers, such as "Refused", is an answer.
        return "answer" if _is_figure(cell) or _is_common(cell, column) else "number"
    if cell.startswith('{"ImportId"'):
        return "field"
    if not below or not all(isinstance(x, str) for x in below):
        return None
    free_text = 4 * len(set(below)) > len(below)
    if (cell in below or not free_text) and _is_common(cell, column):
        return "answer"
    if free_text:
        return None
    if cell.endswith(("?", ":")) or cell in ("Response", column.name):
        return "field"
    return "label" if len(cell) > max(len(str(x)) for x in below) else None


def _is_common(cell: str, column: pd.Series) -> bool:
    """In more rows than the headers of stacked exports would be, or in two rows running."""
    rows = np.flatnonzero(column.isin([cell]))
    return rows.size > 1 + len(column) // 25 or bool((np.diff(rows) == 1).any())
