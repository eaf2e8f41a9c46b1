"""Tables as HTML. Styles are inline, since notebooks drop or share style sheets."""

from collections.abc import Iterable, Sequence

from dmrformula._report.escaping import for_html
from dmrformula._report.grid import Column, Grid, Page

_TABLE = "border-collapse:collapse;margin:1em 0 0.4em;font-variant-numeric:tabular-nums"
_LEFT = "text-align:left;padding:0.15em 0.6em"
_RIGHT = "text-align:right;padding:0.15em 0.6em;white-space:nowrap"
_CAPTION = "caption-side:top;text-align:left;font-weight:bold;color:inherit;padding:0.3em 0"


def page_html(page: Page) -> str:
    parts = [facts_html(page.title, [("Formula", page.formula), *page.facts])]
    parts += map(grid_html, page.grids)
    if page.notes:
        parts += ["<p><b>Notes</b></p>", list_html(page.notes)]
    return "\n".join(['<div class="dmrformula-summary">', *parts, "</div>"])


def facts_html(title: str, facts: Iterable[tuple[str, str]]) -> str:
    rows = (
        f'<tr><th scope="row" style="{_LEFT}">{for_html(label)}</th>'
        f'<td style="{_LEFT}">{for_html(value)}</td></tr>'
        for label, value in facts
    )
    return _table(title, ["<tbody>", *rows, "</tbody>"])


def list_html(sentences: Iterable[str]) -> str:
    return "<ol>" + "".join(f"<li>{for_html(sentence)}</li>" for sentence in sentences) + "</ol>"


def grid_html(grid: Grid) -> str:
    columns = grid.printed
    head = _row("th", [column.heading for column in columns], columns)
    lines = [f'<thead style="border-top:2px solid;border-bottom:1px solid">{head}</thead>']
    for block in grid.blocks:
        lines.append('<tbody style="border-bottom:1px solid #999">')
        if block.heading:
            lines.append(
                f'<tr><td colspan="{len(columns)}" style="{_LEFT}">'
                f"<b>{for_html(block.heading)}</b> <i>{for_html(block.detail)}</i></td></tr>"
            )
        lines += [_row("td", row, columns) for row in grid.cells(block)]
        lines.append("</tbody>")
    notes = (f"<p><small>{for_html(note)}</small></p>" for note in grid.notes)
    return "\n".join([_table(grid.title, lines), *notes])


def _table(title: str, lines: Iterable[str]) -> str:
    caption = f'<caption style="{_CAPTION}">{for_html(title)}</caption>' if title else ""
    return "\n".join([f'<table style="{_TABLE}">{caption}', *lines, "</table>"])


def _row(tag: str, cells: Sequence[str], columns: Sequence[Column]) -> str:
    parts = (
        f'<{tag} style="{_LEFT if column.kind == "text" else _RIGHT}">{for_html(cell)}</{tag}>'
        for cell, column in zip(cells, columns, strict=True)
    )
    return f"<tr>{''.join(parts)}</tr>"
