"""The functions that every formula can use."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._formula import dates
from dmrformula._formula.logic import OPERATORS
from dmrformula._formula.report import Report
from dmrformula._settings import check_whole

Floats = NDArray[np.float64]
SMOOTH_DF = 5
MAX_CURVE_COLUMNS, MAX_KNOTS = 1_000, 2_100
_MOST_REPEATED = 100_000


@dataclass(frozen=True)
class StatefulCall:
    """One call of a transform that learns from the data; `state` is empty until it has."""

    text: str
    state: dict[str, Any]
    report: Report


@dataclass(frozen=True)
class Categories:
    """What ``C()`` returns: values that are to be coded as a factor."""

    values: Any
    contrasts: Any = None
    levels: Iterable[Any] | None = None


@dataclass(frozen=True)
class Lists:
    """What ``multi()`` returns: values that are to be coded as sets of labels."""

    values: Any
    sep: str | None = None
    min_count: int = 1


def _categories(x: Any, contrasts: Any = None, *, levels: Any = None, **other: Any) -> Categories:
    if other:
        raise TypeError("C() takes a contrast and levels=; for a baseline, C(x, Treatment('A'))")
    return Categories(x, contrasts, levels)


def _multi(x: Any, sep: str | None = None, min_count: int = 1) -> Lists:
    return Lists(x, sep, check_whole("min_count", min_count, 1))


def _widen(x: Any) -> Any:
    narrow = isinstance(x, pd.Series | np.ndarray) and x.dtype.kind in "biu"
    return x.astype(np.float64) if narrow else x


def _single(x: Any) -> Any:
    """In the precision of a float32 column, as pandas compares a number with one."""
    if isinstance(x, pd.Series | np.ndarray | np.floating):
        return x.astype(np.float32) if x.dtype.kind == "f" else x
    return np.float32(x) if isinstance(x, float) else x


def _numbers(x: Any) -> Floats:
    if dates.is_dates(x):
        raise TypeError("it needs numbers, not dates; turn dates into numbers with unit()")
    values = np.asarray(x)
    if isinstance(getattr(x, "dtype", None), pd.CategoricalDtype) or (
        values.dtype.kind not in "biuf"
        and pd.api.types.infer_dtype(values.ravel()) not in ("integer", "floating", "boolean")
    ):
        raise TypeError("it needs numbers")
    return values.astype(np.float64)


def _elementwise(function: Callable[[Floats], Floats]) -> Callable[[Any], Any]:
    def apply(x: Any, *more: Any, **options: Any) -> Any:
        if more or options:
            raise TypeError("it takes one argument; other logarithms are log2() and log10()")
        result = function(_numbers(x))
        return pd.Series(result, index=x.index) if isinstance(x, pd.Series) else result

    return apply


def _check_input(call: StatefulCall, values: Floats, *, must_vary: bool = True) -> None:
    if not (finite := np.isfinite(values).reshape(len(values), -1).all(axis=1)).all():
        raise ValueError(f"its input is not finite in {call.report.rows(~finite)}")
    if must_vary and not call.state and values.min() == values.max():
        raise ValueError("its input has the same value in every row; remove the term")


def _axis(call: StatefulCall, x: Any) -> Floats:
    """Numbers as they are, and dates as days."""
    values = dates.to_days(x) if dates.is_dates(x) else _numbers(x)
    if values.ndim != 1:
        raise ValueError("it takes one column")
    if np.size(call.state.get("basis", {}).get("knots")) > MAX_KNOTS:
        raise ValueError(f"it has over {MAX_KNOTS:,} knots")
    _check_input(call, values)
    return values


def _clip(
    call: StatefulCall, x: Any, low: float | None = None, high: float | None = None
) -> Floats:
    """Keep new values within the fitted range, beyond which a curve says nothing."""
    values = _axis(call, x)
    own = float(values.min() if low is None else low), float(values.max() if high is None else high)
    low, high = call.state.setdefault("range", own)
    held = np.clip(values, low, high)
    if (moved := held != values).any():
        show = dates.show_days if dates.is_dates(x) else "{:.10g}".format
        call.report.warn(
            f"The input of `{call.text}` is beyond the fitted range, {show(low)} to {show(high)}, "
            f"in {call.report.rows(moved)}; the nearest edge is used instead."
        )
    return held


def _unit(call: StatefulCall, x: Any) -> pd.Series:
    values = _clip(call, x)
    if "margin" not in call.state:
        call.state["margin"] = float(np.median(np.diff(np.unique(values)))) / 2
    (low, high), margin = call.state["range"], call.state["margin"]
    return pd.Series((values - low + margin) / (high - low + 2 * margin))


def _learn_edges(call: StatefulCall, p: Floats) -> None:
    """Halfway from 0 and 1 to the nearest other values; None if p is no proportion."""
    if not ((p >= 0) & (p <= 1)).all():
        return call.state.update(edges=None)
    if not (inside := p[(p > 0) & (p < 1)]).size:
        raise ValueError(f"`{call.text}` is only ever 0 or 1; use it without logarithms")
    # Halfway to 1 can round to 1 itself.
    edges = float(inside.min() / 2), float(min((1 + inside.max()) / 2, np.nextafter(1, 0)))
    call.state.update(edges=edges, ends=[end for end in (0, 1) if (p == end).any()])
    moves = [f"{x} to {edges[x]:.6g} in {call.report.rows(p == x)}" for x in call.state["ends"]]
    if moves:
        call.report.warn(
            f"log({call.text}) + log1m({call.text}) is infinite at 0 and 1, so `{call.text}` was "
            f"moved halfway to the nearest other value: {' and '.join(moves)}."
        )


def _edges(call: StatefulCall, x: Any) -> Floats:
    """Keep p off 0 and 1, where log(p) + log1m(p) is infinite."""
    p = _numbers(x)
    if not call.state:
        _learn_edges(call, p)
    if call.state["edges"] is None:
        return p
    low, high = call.state["edges"]
    held = np.where(np.isfinite(p), np.clip(p, low, high), p)
    if (moved := np.isfinite(p) & (held != p) & ~np.isin(p, call.state["ends"])).any():
        call.report.warn(
            f"`{call.text}` is beyond the fitted edges, {low:.6g} to {high:.6g}, in "
            f"{call.report.rows(moved)}; the nearest edge is used instead."
        )
    return held


def _formulaic(name: str) -> Any:
    from formulaic.transforms import TRANSFORMS

    return TRANSFORMS[name]


def _apply(
    call: StatefulCall, transform: Callable[[Floats], Any], values: Floats, *, distinct: bool
) -> Any:
    """Rows that stand for several are repeated, for the `transform` to learn from.

    Very many are thinned to evenly spaced quantiles. The extremes stay, or all `distinct` values.
    """
    if (counts := call.report.counts) is not None:
        found, places = np.unique(values, axis=0, return_inverse=True)
        ends = np.cumsum(np.bincount(places, counts)) * min(_MOST_REPEATED / counts.sum(), 1)
        least = distinct | np.isin(np.arange(len(found)), [0, len(found) - 1])
        transform(found.repeat(np.maximum(np.diff(ends.round(), prepend=0), least).astype(int), 0))
    return transform(values)


def _table(basis: Any) -> pd.DataFrame:
    basis = getattr(basis, "__wrapped__", basis)
    if isinstance(basis, dict):
        return pd.DataFrame(basis)
    return pd.DataFrame(basis, columns=range(1, basis.shape[1] + 1))


def _smooth(call: StatefulCall, x: Any, df: int | None = None, **other: Any) -> pd.DataFrame:
    """A natural cubic spline that averages zero, with knots at quantiles of the distinct values."""
    if other or isinstance(df, pd.Series):
        raise TypeError("s() takes one column and df=; for a curve in each group, s(x) * C(g)")
    values = _clip(call, x)
    if "df" not in call.state:
        most = len(np.unique(values)) - 1
        if most < 2:
            raise ValueError("a curve needs 3 distinct values or more; use the column without s()")
        if df is None:
            df = min(SMOOTH_DF, most)
            if df < SMOOTH_DF:
                call.report.note(f"`{call.text}` has {df} columns, for {most + 1} distinct values.")
        call.state.update(df=check_whole("df", df, 2, min(most, MAX_CURVE_COLUMNS)), basis={})
    check_whole("df", call.state["df"], 2, MAX_CURVE_COLUMNS)  # A file can say anything.
    low, high = call.state["range"]
    spline = partial(_formulaic("cr"), constraints="center", _state=call.state["basis"])
    spline = partial(spline, df=call.state["df"])
    return _table(_apply(call, spline, (values - low) / (high - low), distinct=True))


def _curve(name: str, call: StatefulCall, x: Any, *args: Any, **options: Any) -> pd.DataFrame:
    placed = [options.get(key) for key in ("lower_bound", "upper_bound", "knots")]
    if dates.is_dates(x) and (len(args) > 1 or any(value is not None for value in placed)):
        raise ValueError("knots and bounds are numbers; for dates give df=, or use unit() first")
    key = "degree" if name == "poly" else "df"
    if (size := options.get(key, args[0] if args else None)) is not None:
        check_whole(key, size, 1, MAX_CURVE_COLUMNS)
    if name == "cc" or "extrapolation" in options:
        values = _axis(call, x)
    else:
        values = _clip(call, x, placed[0], placed[1])
    knots = args[1] if len(args) > 1 and name != "poly" else placed[2]
    if knots is not None and "basis" not in call.state:
        low = values.min() if placed[0] is None else placed[0]
        high = values.max() if placed[1] is None else placed[1]
        if not all(low <= knot <= high for knot in knots):
            raise ValueError(f"its knots must lie between {low:.10g} and {high:.10g}")
    if name in ("cr", "cs", "cc"):
        options.setdefault("constraints", "center")  # Otherwise the columns sum to the intercept.
    if name == "poly" and size is not None and "basis" not in call.state:
        check_whole(key, size, 1, len(np.unique(values)) - 1)
    state = call.state.setdefault("basis", {})

    def curve(x: Floats) -> Any:
        return _formulaic(name)(x, *args, _state=state, **options)

    return _table(_apply(call, curve, values, distinct=name != "bs"))


def _rescale(name: str, call: StatefulCall, x: Any, *args: Any, **options: Any) -> Any:
    _check_input(call, values := _numbers(x), must_vary=name != "center")
    if (counts := call.report.counts) is not None:  # It learns from rows with the same moments.
        mean = np.average(values, 0, counts)
        steps = np.linspace(-1, 1, min(counts.sum(), _MOST_REPEATED))
        sd = np.sqrt(np.average((values - mean) ** 2, 0, counts))
        alike = mean + np.multiply.outer(steps / steps.std(), sd)
        _formulaic(name)(alike, *args, _state=call.state, **options)
    result = _formulaic(name)(values, *args, _state=call.state, **options)
    return pd.Series(result) if result.ndim == 1 else result


_FROM_NUMPY = ("log", "log2", "log10", "log1p", "exp", "exp2", "sqrt")
_OWN: dict[str, Any] = {
    "C": _categories,
    "I": lambda x: x,
    "multi": _multi,
    "np": np,
    "log1m": _elementwise(lambda p: np.log1p(-p)),
    "exp10": _elementwise(lambda x: 10.0**x),
    **{name: _elementwise(getattr(np, name)) for name in _FROM_NUMPY},
}
PLAIN = frozenset([*_OWN, "contr", "Treatment", "Sum", "Helmert", "Diff", "Poly"])
NAMESPACES = ("np", "contr")
_SPLINES = ("bs", "cr", "cs", "cc", "poly")
CURVES = frozenset(["unit", "s", *_SPLINES])
STATEFUL: dict[str, Callable[..., Any]] = {
    "unit": _unit,
    "s": _smooth,
    **{name: partial(_curve, name) for name in _SPLINES},
    **{name: partial(_rescale, name) for name in ("center", "scale", "standardize")},
}


def plain(name: str) -> Any:
    """A function, or a namespace of them, that learns nothing from the data."""
    own = {**_OWN, **OPERATORS, "widen": _widen, "single": _single}
    return own[name] if name in own else _formulaic(name)


def stateful(key: str, state: dict[str, Any], report: Report) -> Callable[..., Any]:
    """The transform for a key such as ``s:s(year, df=3)``, tied to its state."""
    name, _, text = key.partition(":")
    return partial(_edges if name == "edges" else STATEFUL[name], StatefulCall(text, state, report))
