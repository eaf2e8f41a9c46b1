"""Tables as plain text and as CSV."""

import csv
import io
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np

from dmrformula._report.escaping import for_spreadsheet, one_line
from dmrformula._report.grid import Cell, Grid, Page

_WIDTH = 88
_GAP = "  "


def page_text(page: Page) -> str:
    half = -(-len(page.facts) // 2)
    left, right = _aligned(page.facts[:half]), _aligned(page.facts[half:])
    split = max(_WIDTH // 2, *(_width(line) + len(_GAP) for line in left))
    lines = [page.title, "=" * _WIDTH, *_wrap(f"Formula: {page.formula}", " " * 9)]
    lines += [(_pad(a, split) + b).rstrip() for a, b in zip_longest(left, right, fillvalue="")]
    lines.append("=" * _WIDTH)
    for grid in page.grids:
        lines += ["", grid_text(grid)]
    if page.notes:
        lines += ["", "Notes"]
    for number, note in enumerate(page.notes, 1):
        lines += _wrap(f"[{number}] {note}", " " * 4)
    return "\n".join(lines)


def grid_text(grid: Grid) -> str:
    columns = grid.printed
    head = [column.heading for column in columns]
    bodies = [
        [[_GAP * bool(block.heading) + row[0], *row[1:]] for row in grid.cells(block)]
        for block in grid.blocks
    ]
    rows = [head, *(row for body in bodies for row in body)]
    widths = [max(_width(one_line(row[i])) for row in rows) for i in range(len(columns))]
    numeric = [column.kind != "text" for column in columns]
    spare = _WIDTH - sum(widths) - len(_GAP) * (len(widths) - 1)
    if spare > 0 and numeric[-1]:
        each = min(spare // sum(numeric), 2)
        widths = [width + each * number for width, number in zip(widths, numeric, strict=True)]
        widths[0] += spare - each * sum(numeric)

    def line(row: Sequence[str]) -> str:
        return _GAP.join(map(_pad, map(one_line, row), widths, numeric)).rstrip()

    rule = "-" * max(_WIDTH, _WIDTH - spare)
    lines = [*_wrap(grid.title), rule, line(head), rule]
    for block, body in zip(grid.blocks, bodies, strict=True):
        if block.heading:
            lines += _wrap(f"{block.heading} {block.detail}", " " * 6)
        lines += map(line, body)
    return "\n".join([*lines, rule, *(part for note in grid.notes for part in _wrap(note))])


def page_csv(page: Page) -> str:
    parts = [_csv([[page.title], ["Formula", page.formula], *page.facts])]
    for grid in page.grids:
        parts.append(_csv([[grid.title]]) + grid_csv(grid) + _csv([note] for note in grid.notes))
    if page.notes:
        parts.append(_csv([["Notes"], *([note] for note in page.notes)]))
    return "\n".join(parts)


def grid_csv(grid: Grid) -> str:
    """One header row, and numbers in full."""
    head = [column.name for column in grid.columns]
    return _csv([head, *(row for block in grid.blocks for row in block.rows)])


def _csv(rows: Iterable[Sequence[Cell]]) -> str:
    def cell(value: Cell) -> Cell:
        if isinstance(value, str):
            return for_spreadsheet(value)
        return "" if np.isnan(value) else float(value)

    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return buffer.getvalue()


def _aligned(facts: Sequence[tuple[str, str]]) -> list[str]:
    width = max((len(label) for label, _ in facts), default=0) + 2
    return [f"{label + ':':<{width}}{one_line(value)}" for label, value in facts]


def _wrap(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        one_line(text),
        _WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _width(text: str) -> int:
    """Terminal cells: two for an East Asian character, none for a combining mark."""
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.category(character) == "Mn" for character in text)


def _pad(text: str, width: int, right: bool = False) -> str:
    padding = " " * (width - _width(text))
    return padding + text if right else text + padding
