"""A table's content, apart from any format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

Cell = str | float
_MOST_EXTRA = 2


@dataclass(frozen=True)
class Column:
    """`name` heads it in a CSV file and `heading` in print, where an empty heading hides it.

    A ``"scaled"`` number has the unit of a covariate, so it may be very small or very large.
    """

    name: str
    heading: str
    kind: Literal["text", "number", "scaled", "p"] = "text"
    decimals: int = 2

    def show(self, value: Cell, extra: int | None) -> str:
        """A scaled number gets `extra` decimals, or with None a power of ten."""
        if isinstance(value, str):
            return value
        if np.isnan(value):
            return ""
        if self.kind == "p":
            return "<0.001" if value < 0.001 else f"{value:.3f}"
        if self.kind != "scaled":
            return f"{value:z.{self.decimals}f}"
        return f"{value:.2e}" if extra is None else f"{value:z.{self.decimals + extra}f}"


@dataclass(frozen=True)
class Block:
    """Rows under one heading, which may be empty; `detail` follows it in lighter type."""

    heading: str
    detail: str
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Grid:
    """A titled table with footnotes."""

    title: str
    columns: Sequence[Column]
    blocks: Sequence[Block]
    notes: Sequence[str] = ()

    @property
    def printed(self) -> list[Column]:
        return [column for column in self.columns if column.heading]

    def cells(self, block: Block) -> list[list[str]]:
        """The printed columns of a block, as text."""
        return [self._show(row) for row in block.rows]

    def _show(self, row: Sequence[Cell]) -> list[str]:
        pairs = [(c, value) for c, value in zip(self.columns, row, strict=True) if c.heading]
        sizes = [abs(float(v)) * 10**c.decimals for c, v in pairs if c.kind == "scaled"]
        largest = max((size for size in sizes if np.isfinite(size)), default=0)
        # Enough decimals for two digits of the row's largest number.
        needed = max(1 - int(np.floor(np.log10(largest))), 0) if largest else 0
        extra = needed if needed <= _MOST_EXTRA and largest < 1e8 else None
        return [column.show(value, extra) for column, value in pairs]


@dataclass(frozen=True)
class Page:
    """Tables between a header and closing notes."""

    title: str
    formula: str
    facts: Sequence[tuple[str, str]]
    grids: Sequence[Grid]
    notes: Sequence[str]
