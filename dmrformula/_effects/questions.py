"""From the arguments of the effect methods to the quantities that they ask for."""

import datetime
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations, product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from dmrformula._effects.scenarios import (
    YEAR,
    FiniteDifference,
    Label,
    Scenario,
    Step,
    checked_value,
    distance,
    is_continuous,
    realize,
    show,
)
from dmrformula._formula import ModelFrame, Variable, as_frame
from dmrformula._formula.dates import midnights
from dmrformula._messages import listing

Point = dict[str, Any]

_CURVE_POINTS = 40
_MOST_LEVELS, _MOST_POINTS, _MOST_CUTS = 200, 2000, 10
_EPSILON = 1e-7  # small, as the logarithm of unit(date) bends within a day of the ends


@dataclass(frozen=True, eq=False)
class Question:
    """Average shares under `high`, less those under `low` if there is one.

    Attributes
    ----------
    at
        The grid's values, which both scenarios include.
    per_unit
        Whether each document's difference is divided by the change in `variable`.
    family
        Predictions with the same one are averaged over the same documents.
    """

    variable: str
    contrast: str
    high: Scenario
    low: Scenario | None = None
    at: Point = field(default_factory=dict)
    per_unit: bool = False
    family: Scenario | None = None

    @property
    def scenarios(self) -> list[Scenario]:
        return [self.high] if self.low is None else [self.high, self.low]

    @property
    def bounds(self) -> tuple[float, float]:
        """What the quantity cannot exceed."""
        return (-np.inf, np.inf) if self.per_unit else (0 if self.low is None else -1, 1)


def has_many_levels(data: ModelFrame, name: str) -> bool:
    """Whether the variable is a list, a random effect, or a factor of over 100 columns."""
    own = any(term.wide and term.variables == (name,) for term in data.design.terms)
    return own or data.encoder.variables[name].kind == "list"


def default_variables(data: ModelFrame) -> list[str]:
    """The variables that are compared when none is named."""
    varying = [name for name in data.encoder.variables if not has_many_levels(data, name)]
    return [name for name in varying if data.frame[name].nunique() > 1]


def comparisons(data: ModelFrame, variables: Any, newdata: Any, by: Any = None) -> list[Question]:
    grid, questions = _grid(data, newdata, by), []
    defaults = [name for name in default_variables(data) if name not in grid[0]]
    for name, values in _chosen(data, variables, defaults).items():
        _refuse_in_grid(name, grid)
        for (contrast, high, low), at in product(_pairs(data, name, values), grid):
            ends = [(*at.items(), (name, change)) for change in (high, low)]
            questions.append(Question(name, contrast, ends[0], ends[1], at))
    return questions


def slopes(data: ModelFrame, variables: Any, newdata: Any, by: Any = None) -> list[Question]:
    grid, questions = _grid(data, newdata, by), []
    for name, values in _chosen(data, variables, default_variables(data)).items():
        smooth = is_continuous(data, name) and _is_smooth(data, name)
        if is_continuous(data, name) and not smooth and variables is not None:
            raise ValueError(
                f"`{name}` has no slope: a term of it jumps, or is infinitely steep. Compare two "
                f"of its values with avg_comparisons({{{name!r}: [low, high]}})."
            )
        if not smooth:  # as in marginaleffects, a factor's slope is a contrast
            if variables is not None or name not in grid[0]:
                questions += comparisons(data, {name: values}, newdata, by)
            continue
        points = grid
        if values is not None:
            _refuse_in_grid(name, grid)
            points = [at | {name: x} for x in _values(data, name, values) for at in grid]
        contrast = "dY/dX" + " per year" * (data.encoder.variables[name].kind == "date")
        for at in points:
            ends = [
                (*at.items(), (name, FiniteDifference(share))) for share in (_EPSILON, -_EPSILON)
            ]
            questions.append(Question(name, contrast, ends[0], ends[1], at, per_unit=True))
    if not questions:
        raise ValueError("newdata fixes every variable, so none is left to vary.")
    return questions


def predictions(data: ModelFrame, variables: Any, newdata: Any, by: Any = None) -> list[Question]:
    grid = _grid(data, newdata, by)
    chosen = {} if variables is None else _chosen(data, variables, [])
    for name in chosen:
        _refuse_in_grid(name, grid)
    axes = [_values(data, name, values) for name, values in chosen.items()]
    _check_points(len(grid) * int(np.prod([len(axis) for axis in axes], dtype=float)))
    # Each point of a curve, and each row of a grid, is averaged over the documents that it can be.
    visited = dict(zip(chosen, axes, strict=True)) or {n: [*{x[n] for x in grid}] for n in grid[0]}
    apart = [name for name, axis in visited.items() if len(axis) > 2 and is_continuous(data, name)]
    apart += list(grid[0]) if chosen else []
    questions = []
    for values, at in product(product(*axes), grid):
        own = dict(zip(chosen, values, strict=True))
        changes = [
            (name, Label(value, True) if data.encoder.variables[name].kind == "list" else value)
            for name, value in own.items()
        ]
        contrast = ", ".join(map(show, (own or at).values())) or "average"
        scenario = (*at.items(), *changes)
        family = tuple((name, value) for name, value in scenario if name in apart)
        variable = ", ".join(own or at)
        questions.append(Question(variable, contrast, scenario, at=own | at, family=family))
    return questions


def _chosen(data: ModelFrame, variables: Any, defaults: list[str]) -> dict[str, Any]:
    """Each variable with its values, or None for the default ones."""
    known = data.encoder.variables
    if variables is None:
        if not defaults:
            wide = [name for name in known if has_many_levels(data, name)]
            advice = f"Name one, as in {wide[0]!r}." if wide else "See avg_predictions()."
            raise ValueError(f"{data.encoder.formula!r} leaves no variable to vary. {advice}")
        return dict.fromkeys(defaults)
    if isinstance(variables, Mapping):
        chosen = dict(variables)
    else:
        names = _as_list(variables)
        if isinstance(variables, pd.DataFrame) or not all(isinstance(x, str) for x in names):
            raise TypeError(
                "variables must be a column's name, a list of names, or a dict from names to "
                f"values, not {type(variables).__name__}. A grid goes in newdata=."
            )
        chosen = dict.fromkeys(names)
    if not chosen:
        raise ValueError("variables is empty. Name at least one, or leave it out.")
    for name in chosen:
        _variable(data, name)
    return chosen


def _variable(data: ModelFrame, name: str) -> Variable:
    known = data.encoder.variables
    if name in known:
        return known[name]
    read = [term.variables for term in data.design.terms if term.name == name and term.variables]
    hint = f" For the term {name}, give {listing(read[0])}." if read else ""
    raise ValueError(
        f"{name!r} is not a data column that the formula reads. Those are: "
        f"{listing(known, 20) or 'none'}.{hint}"
    )


def _as_list(values: Any) -> list[Any]:
    if isinstance(values, set | frozenset):
        return sorted(values, key=str)
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _values(data: ModelFrame, name: str, values: Any) -> list[Any]:
    """The values asked for; by default every level, or a grid over the range."""
    variable = data.encoder.variables[name]
    if values is not None:
        if not (given := _as_list(values)):
            raise ValueError(f"No values were given for `{name}`. Give some, or None.")
        return list(dict.fromkeys(checked_value(variable, value) for value in given))
    if variable.low is None:
        if len(variable.levels) > _MOST_LEVELS:
            raise ValueError(
                f"`{name}` has {len(variable.levels):,} levels, too many to go through. Choose "
                f"some, as in {{{name!r}: {list(variable.levels[1:3])!r}}}; "
                f"group_effects({name!r}) has all."
            )
        return list(variable.levels)
    seen = data.frame[name].drop_duplicates().sort_values()
    if len(seen) <= _CURVE_POINTS:
        return seen.tolist()
    if variable.kind == "date":
        dates = pd.date_range(variable.low, variable.high, periods=_CURVE_POINTS)
        inner = midnights(dates) if (seen == midnights(pd.DatetimeIndex(seen))).all() else dates
        return [variable.low, *inner[1:-1], variable.high]
    points = np.linspace(variable.low, variable.high, _CURVE_POINTS)
    return (points.round() if (seen % 1 == 0).all() else points).tolist()


def _pairs(data: ModelFrame, name: str, values: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each contrast's name, and the changes that make its two sides."""
    variable = data.encoder.variables[name]
    keyword = values if isinstance(values, str) and values not in variable.levels else None
    if variable.kind == "list":
        if keyword == "pairwise":
            labels = _all_pairs(name, _values(data, name, None))
            yield from ((_contrast(high, low), (high,), (low,)) for low, high in labels)
            return
        for label in _values(data, name, values):
            yield f"{label} - absent", Label(label, True), Label(label, False)
        return
    if keyword == "pairwise":
        if is_continuous(data, name):
            raise ValueError(
                f"'pairwise' compares levels, and `{name}` has none. Give two values, a step, "
                "'sd' or 'iqr'."
            )
        pairs = _all_pairs(name, _values(data, name, None))
    elif variable.low is None or len(_as_list(values)) > 1:
        chosen = _values(data, name, values)
        if len(chosen) == 1:
            chosen = [*(variable.levels[:1] or chosen), *chosen]
        pairs = [(chosen[0], value) for value in chosen[1:]]
    elif values is None:
        pairs = _default_pairs(data, name)
    elif keyword in ("sd", "iqr"):
        varies = variable.low < variable.high
        ends = _around_mean(data, name) if keyword == "sd" and varies else _quartiles(data, name)
        pairs = [(checked_value(variable, ends[0]), checked_value(variable, ends[1]))]
    else:
        contrast, size = _step(variable, values)
        yield contrast, Step(size), Step(0 * size)
        return
    for low, high in pairs:
        if low == high:
            raise ValueError(
                f"`{name}` would be compared at {show(low)} with itself. Give two different "
                "values; the first is the baseline."
            )
        # "2000 - 2020" would pass for the period, and so for the opposite sign.
        falling = is_continuous(data, name) and high < low
        yield _contrast(high, low, " minus " if falling else " - "), high, low


def _contrast(high: Any, low: Any, minus: str = " - ") -> str:
    return minus.join(f"({x})" if x.startswith("-") else x for x in map(show, (high, low)))


def _all_pairs(name: str, levels: list[Any]) -> list[tuple[Any, Any]]:
    if len(pairs := list(combinations(levels, 2))) > _MOST_POINTS:
        raise ValueError(
            f"`{name}` has {len(pairs):,} pairs of levels, and the limit is {_MOST_POINTS:,}. "
            f"Choose some levels, or use group_effects({name!r})."
        )
    return pairs or [(levels[0], levels[0])]


def _quartiles(data: ModelFrame, name: str) -> tuple[Any, Any]:
    """The values of the documents that are nearest to them."""
    column = data.frame[name].sort_values()
    ends = np.cumsum(data.counts[column.index])
    places = np.round(np.array([0.25, 0.75]) * (ends[-1] - 1))
    low, high = column.iloc[ends.searchsorted(places, "right")].tolist()
    return low, high


def _around_mean(data: ModelFrame, name: str) -> tuple[Any, Any]:
    """Half a standard deviation to each side, of numbers or of dates."""
    low, span = (variable := data.encoder.variables[name]).low, variable.high - variable.low
    places = ((data.frame[name] - low) / span).to_numpy(np.float64)
    mean, sd = np.average(places, weights=data.counts), np.cov(places, fweights=data.counts) ** 0.5
    return low + span * (mean - sd / 2), low + span * (mean + sd / 2)


def _default_pairs(data: ModelFrame, name: str) -> list[tuple[Any, Any]]:
    """The quartiles; if the formula cannot tell those apart, each of its cuts, or the extremes."""
    variable, (low, high) = data.encoder.variables[name], _quartiles(data, name)
    rows = data.frame.drop_duplicates(name).sort_values(name)
    values = rows[name].tolist()
    # The other columns stay those of one document, so that only this one can make a difference.
    rows = rows.iloc[[0] * len(values)].assign(**{name: rows[name].array})
    factors = data.encoder.factors_of(name, rows.reset_index(drop=True))
    if (factors[values.index(low)] != factors[values.index(high)]).any():
        return [(low, high)]
    cuts = np.flatnonzero(np.diff(factors, axis=0).any(axis=1))
    if 0 < cuts.size <= min(_MOST_CUTS, len(values) - 2):
        return [(values[cut], values[cut + 1]) for cut in cuts]
    return [(variable.low, variable.high) if low == high or cuts.size else (low, high)]


def _step(variable: Variable, step: Any) -> tuple[str, Any]:
    """A step's name and size. A number added to a date counts years, as its slope does."""
    name, dated = variable.name, variable.kind == "date"
    if dated and isinstance(step, datetime.timedelta | np.timedelta64):
        size = pd.Timedelta(step)
        contrast = f"{size / pd.Timedelta(days=1):+g} days"
    elif isinstance(step, Real) and not isinstance(step, bool):
        size, contrast = float(step), f"{float(step):+g}"
        if dated:
            contrast += " year" if abs(size) == 1 else " years"
            size = YEAR * float(np.clip(size, -290, 290))  # the longest that pandas can hold
    else:
        raise ValueError(
            f"To compare values of `{name}`, give two or more, from {show(variable.low)} to "
            f"{show(variable.high)}, as in {{{name!r}: [low, high]}}; or a step, 'sd' or 'iqr'. "
            f"Got {step!r}."
        )
    if not 0 * size < abs(size) <= variable.high - variable.low:
        raise ValueError(
            f"`{name}` runs from {show(variable.low)} to {show(variable.high)}, so it cannot take "
            f"a step of {contrast}. Give a shorter one that is not zero, or two values as "
            f"{{{name!r}: [low, high]}}."
        )
    return contrast, size


def _grid(data: ModelFrame, newdata: Any, by: Any) -> list[Point]:
    """The rows of `newdata`, crossed with the values that a dict in `by` gives."""
    grid = [{}] if newdata is None else _read_grid(data, newdata)
    for name, values in by.items() if isinstance(by, Mapping) else ():
        if values is not None:
            if name in grid[0]:
                raise ValueError(f"`{name}` gets values from both by and newdata. Keep one.")
            listed = _variable(data, name).kind == "list"
            axis = [(x,) if listed else x for x in _values(data, name, values)]
            grid = [at | {name: x} for at in grid for x in axis]
    _check_points(len(grid))
    return grid


def _read_grid(data: ModelFrame, newdata: Any) -> list[Point]:
    frame = as_frame(newdata)
    if frame.empty or not frame.columns.is_unique:
        raise ValueError("newdata needs at least one row and one column, and no name twice.")
    if unread := [name for name in frame.columns if name not in data.encoder.variables]:
        raise ValueError(
            f"newdata has {listing(unread)}, which the formula does not read. It is a grid of "
            f"values for some of {listing(data.encoder.variables, 20)}; for the shares of new "
            "documents, use predict()."
        )
    _check_points(len(frame))

    def read(name: str, value: Any) -> Any:
        variable = data.encoder.variables[name]
        if variable.kind == "list":
            return tuple(checked_value(variable, label) for label in _as_list(value))
        return checked_value(variable, value)

    return [{name: read(name, x) for name, x in row.items()} for row in frame.to_dict("records")]


def _check_points(n: int) -> None:
    if n > _MOST_POINTS:
        raise ValueError(
            f"The grid has {n:,} points, and the limit is {_MOST_POINTS:,}. Give fewer values; "
            "for the shares of many separate rows, use predict()."
        )


def _refuse_in_grid(name: str, grid: list[Point]) -> None:
    if name in grid[0]:
        raise ValueError(f"`{name}` gets values from both variables and newdata or by. Keep one.")


def _is_smooth(data: ModelFrame, name: str) -> bool:
    """A derivative that grows as the step shrinks is a jump."""

    def steepest(share: float) -> Any:
        high, low = (
            realize(((name, FiniteDifference(step)),), data.frame, data.encoder.variables)
            for step in (share, -share)
        )
        above, below = (data.encoder.encode(frame, quiet=True).matrix() for frame in (high, low))
        rates = abs(above - below) / distance(high[name], low[name])[:, None]
        return rates.max(axis=0).toarray().ravel()

    try:
        coarse, fine = steepest(10 * _EPSILON), steepest(_EPSILON)
    except ValueError:  # it is also a factor, and the moved values are no levels
        return False
    terms = [term for term in data.design.terms if name in term.variables]
    return all(fine[t.start : t.stop].any() for t in terms) and not (fine > 2 * coarse).any()
