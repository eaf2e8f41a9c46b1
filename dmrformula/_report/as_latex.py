"""Tables as LaTeX that needs no package but booktabs."""

import re
from collections.abc import Iterator, Sequence

from dmrformula._report.escaping import for_latex
from dmrformula._report.grid import Column, Grid, Page

# A tabular cannot break across pages, so a long table is set in parts of this many lines.
_MOST_LINES = 36
_LONGEST_WORD = 24
# Widths in ems: of a character, of the space between columns, and of article's line in \small.
_CHARACTER, _GUTTER, _LINE = 0.52, 0.9, 37.0


def page_latex(page: Page) -> str:
    facts = [("Formula", page.formula), *page.facts]
    rows = [rf"{for_latex(label)} & {_ragged(for_latex(value))} \\" for label, value in facts]
    spec = r"lp{0.7\linewidth}"
    header = _group(page.title, [_tabular(spec, rows)], ())
    notes = [f"[{number}] {note}" for number, note in enumerate(page.notes, 1)]
    parts = [header, *map(grid_latex, page.grids), *([_group("", [], notes)] if notes else [])]
    return "\n".join(parts)


def grid_latex(grid: Grid) -> str:
    columns = grid.printed
    spec, wrapped, size = _layout(grid)
    head = " & ".join(for_latex(column.heading) for column in columns) + r" \\"
    parts = [_tabular(spec, [head, r"\midrule", *rows]) for rows in _parts(grid, wrapped)]
    return _group(grid.title, parts, grid.notes, size)


def _layout(grid: Grid) -> tuple[str, int, str]:
    """The column specification; the column that wraps, the widest of text; and the type size."""
    columns = grid.printed
    rows = [[c.heading for c in columns], *(row for b in grid.blocks for row in grid.cells(b))]
    by_column = zip(columns, zip(*rows, strict=True), strict=True)
    widths = [max(_width(cell, column) for cell in cells) for column, cells in by_column]
    texts = [i for i, column in enumerate(columns) if column.kind == "text"]
    wrapped = max(texts, key=widths.__getitem__)
    numbers = sum(widths) - sum(widths[i] for i in texts) + _GUTTER * (len(columns) - 1) + 1
    others = numbers + sum(widths[i] for i in texts if i != wrapped)
    room = min(widths[wrapped] + 1, _CHARACTER * _LONGEST_WORD)
    letters = ["l" if column.kind == "text" else "r" for column in columns]
    if others + room <= _LINE:
        letters[wrapped] = rf"p{{\dimexpr\linewidth-{others:.1f}em\relax}}"
    else:  # the columns of text share what the numbers leave
        for i in texts:
            letters[i] = rf"p{{\dimexpr(\linewidth-{numbers:.1f}em)/{len(texts)}\relax}}"
    crowded = len(texts) == 1 and numbers + room > _LINE + 1
    return "".join(letters), wrapped, "scriptsize" if crowded else "small"


def _width(cell: str, column: Column) -> float:
    has_power = column.kind == "scaled" and re.search(r"\de[+-]", cell)
    return _CHARACTER * (len(cell) + 2 * bool(has_power))


def _parts(grid: Grid, wrapped: int) -> Iterator[list[str]]:
    columns, width = grid.printed, _LINE / _CHARACTER
    lines: list[str] = []
    used = 0
    for block in grid.blocks:
        rows = grid.cells(block)
        heading = []
        if block.heading:
            words = rf"\textbf{{{for_latex(block.heading)}}} \textit{{{for_latex(block.detail)}}}"
            # Without width of its own, the heading leaves the columns' spacing alone.
            box = rf"\rlap{{\parbox[t]{{\linewidth}}{{\raggedright {words}\strut}}}}"
            heading = [rf"\multicolumn{{{len(columns)}}}{{@{{}}l}}{{{box}}} \\"]
        heights = [1 + int(2 * len(row[wrapped]) / width) for row in rows]
        if lines and used + 2 + sum(heights) > _MOST_LINES:
            yield lines
            lines, used = [], 0
        lines += [*[r"\addlinespace"] * bool(lines), *heading]
        used += 2 * len(heading)
        for row, height in zip(rows, heights, strict=True):
            if used + height > _MOST_LINES:
                yield lines
                lines, used = [*heading], 2 * len(heading)
            cells = list(map(_cell, row, columns))
            cells[0] = r"\quad " * len(heading) + cells[0]
            cells[wrapped] = _ragged(cells[wrapped])
            lines.append(" & ".join(cells) + r" \\")
            used += height
    yield lines


def _cell(text: str, column: Column) -> str:
    if column.kind == "text":
        # A long name without spaces, such as an interaction's, may break at its punctuation.
        is_long = max(map(len, text.split()), default=0) > _LONGEST_WORD
        pieces = re.split(r"(?<=\S)(?=[\[(/])|(?<=:)(?=\S)", text) if is_long else [text]
        return r"\allowbreak{}".join(map(for_latex, pieces))
    power = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", text)
    return f"${power.replace('<', '{<}')}$" if text else ""


def _ragged(cell: str) -> str:
    r"""Ragged right without \raggedright, which would redefine the row's \\."""
    return r"\rightskip=0pt plus 1fil \hangindent=2em " + cell


def _tabular(spec: str, rows: Sequence[str]) -> str:
    begin = rf"\noindent\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{spec}@{{}}}}"
    return "\n".join([begin, r"\toprule", *rows, r"\bottomrule", r"\end{tabular*}\par\smallskip"])


def _group(title: str, tabulars: Sequence[str], notes: Sequence[str], size: str = "small") -> str:
    lines = [rf"\par\begingroup\{size}\setlength{{\tabcolsep}}{{{_GUTTER / 2}em}}"]
    if title:
        lines.append(rf"\noindent\textbf{{{for_latex(title)}}}\par\nopagebreak\smallskip")
    lines += tabulars
    lines += [rf"\noindent{{\footnotesize\raggedright {for_latex(note)}\par}}" for note in notes]
    return "\n".join([*lines, r"\endgroup\bigskip", ""])
