"""The documents for which the data can say what a scenario would bring."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._effects.populations import Population
from dmrformula._effects.scenarios import FiniteDifference, Label, Scenario, Step, is_continuous
from dmrformula._formula import ModelFrame
from dmrformula._statistics.least_squares import Codes, Floats

Mask = NDArray[np.bool_]

# A gap in a group's values is this wide, as a share of the range, and this unlikely by chance.
_GAP_WIDTH, _GAP_CHANCE = 0.1, 0.01


class Ranges:
    """Where on a number or date each cell of documents has data."""

    def __init__(self, cells: Codes, values: Floats, counts: Codes) -> None:
        order = np.argsort(values)
        everyone, below = values[order], np.r_[0, np.cumsum(counts[order])]
        order = np.lexsort((values, cells))
        cells, values = cells[order], values[order]
        self._cells, first, sizes = np.unique(cells, return_index=True, return_counts=True)
        self._low, self._high = values[first], values[first + sizes - 1]
        totals = np.add.reduceat(counts[order], first)
        wide = np.flatnonzero(
            (np.diff(values) > _GAP_WIDTH * np.ptp(values)) & (np.diff(cells) == 0)
        )
        low, high, size = values[wide], values[wide + 1], np.repeat(totals, sizes)[wide]
        inside = below[everyone.searchsorted(high)] - below[everyone.searchsorted(low, "right")]
        real = size * (1 - inside / below[-1]) ** size < _GAP_CHANCE
        self._gaps = list(zip(cells[wide][real], low[real], high[real], strict=True))

    def contain(self, cells: Codes, values: Floats) -> Mask:
        at = np.minimum(np.searchsorted(self._cells, cells), len(self._cells) - 1)
        within = (self._cells[at] == cells) & (self._low[at] <= values) & (values <= self._high[at])
        for cell, low, high in self._gaps:
            within &= ~((cells == cell) & (low < values) & (values < high))
        return within


class Support:
    """A number must stay where its group has data.

    That holds for the groups with which the formula lets it interact, and for those that a
    question names beside it. A term that is only added carries over to every group.
    """

    def __init__(self, data: ModelFrame, population: Population) -> None:
        self._data, self._population = data, population
        variables = data.encoder.variables
        self._numbers = {name for name in variables if is_continuous(data, name)}
        self._groups = {n for n, v in variables.items() if v.kind != "list"} - self._numbers
        self._interactions = {
            (groups, number)
            for term in data.design.terms
            if term.prior == "fixed"
            and (groups := tuple(name for name in term.variables if name in self._groups))
            for number in self._numbers.intersection(term.variables)
        }
        self._ranges: dict[tuple[tuple[str, ...], str], Ranges] = {}
        self._observed: dict[str, NDArray] = {}

    def of(self, scenario: Scenario) -> Mask:
        changes = {name: x for name, x in scenario if not isinstance(x, Label | FiniteDifference)}
        within, moved = np.ones(len(self._data.index), bool), self._numbers.intersection(changes)
        pairs = {pair for pair in self._interactions if changes.keys() & {*pair[0], pair[1]}}
        for number in moved:
            if isinstance(changes[number], Step):
                within &= changes[number].fits(self._data.frame[number], self._variable(number))
                continue
            pairs |= set(product([(name,) for name in self._groups & changes.keys()], [number]))
            if not (by := self._population.groups.columns).empty and number not in by:
                pairs.add(((), number))
        for groups, number in pairs:
            if (groups, number) not in self._ranges:
                used = self._population.mass > 0
                observed = self._cells(groups, {})[used], self._values(number, {})[used]
                self._ranges[groups, number] = Ranges(*observed, self._data.counts[used])
            values = self._cells(groups, changes), self._values(number, changes)
            within &= self._ranges[groups, number].contain(*values)
        return within

    def _variable(self, name: str) -> Any:
        return self._data.encoder.variables[name]

    def _cells(self, groups: Sequence[str], changes: dict[str, Any]) -> Codes:
        """Without `groups`, the cells are those of ``by``."""
        if not groups:
            return self._population.codes
        sizes = [len(self._variable(name).levels) or 2 for name in groups]
        codes = [self._values(name, changes).astype(np.intp) for name in groups]
        return np.asarray(np.ravel_multi_index(codes, sizes, "clip"))

    def _values(self, name: str, changes: dict[str, Any]) -> NDArray:
        column = self._data.frame[name]
        if name not in changes:
            if name not in self._observed:
                self._observed[name] = self._as_numbers(name, column)
            return self._observed[name]
        if isinstance(changes[name], Step):
            return self._as_numbers(name, changes[name].apply(column, self._variable(name)))
        return np.repeat(self._as_numbers(name, pd.Series([changes[name]])), len(column))

    def _as_numbers(self, name: str, values: pd.Series) -> NDArray:
        """A level's position, the nearer of two values, or the place within the range."""
        variable = self._variable(name)
        if variable.low is None:
            return pd.Index(variable.levels, dtype=object).get_indexer(values.astype(object))
        if variable.low == variable.high:
            return np.zeros(len(values))
        place = ((values - variable.low) / (variable.high - variable.low)).to_numpy(np.float64)
        return place.round(12 if name in self._numbers else 0)
