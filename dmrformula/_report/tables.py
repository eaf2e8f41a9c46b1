"""The objects that `Results.summary` returns."""

from collections.abc import Mapping

from dmrformula._report.as_html import grid_html, page_html
from dmrformula._report.as_latex import grid_latex, page_latex
from dmrformula._report.as_text import grid_csv, grid_text, page_csv, page_text
from dmrformula._report.grid import Grid, Page


class Table:
    """One table of a summary, with its footnotes. It prints, and shows in notebooks."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid

    def as_text(self) -> str:
        """The table as plain text."""
        return grid_text(self._grid)

    def as_html(self) -> str:
        """The table as a fragment of HTML."""
        return grid_html(self._grid)

    def as_latex(self) -> str:
        """The table as a fragment of LaTeX, which needs the ``booktabs`` package."""
        return grid_latex(self._grid)

    def as_csv(self) -> str:
        """The rows alone, under one header and in full precision."""
        return grid_csv(self._grid)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()


class Summary:
    """A fit's header, tables and notes. It prints, and shows in notebooks."""

    def __init__(self, page: Page, grids: Mapping[str, Grid]) -> None:
        self._page, self._grids = page, grids

    @property
    def tables(self) -> dict[str, Table]:
        """Each table alone: ``topics``, ``coefficients``, and any ``effects`` and ``pairs``."""
        return {name: Table(grid) for name, grid in self._grids.items()}

    def as_text(self) -> str:
        """The summary as plain text."""
        return page_text(self._page)

    def as_html(self) -> str:
        """The summary as a fragment of HTML."""
        return page_html(self._page)

    def as_latex(self) -> str:
        """The summary as a fragment of LaTeX, which needs the ``booktabs`` package."""
        return page_latex(self._page)

    def as_csv(self) -> str:
        """The summary for a spreadsheet: its parts one below another, in full precision."""
        return page_csv(self._page)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()
