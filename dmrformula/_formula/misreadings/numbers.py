"""Numbers that are not quantities: codes for no answer, and identifiers that lost digits."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._formula.labels import tidy
from dmrformula._formula.misreadings.patterns import as_it_is
from dmrformula._formula.report import Report
from dmrformula._formula.syntax import quote
from dmrformula._messages import listing

# Codebooks fill the field with one digit, or count down from all nines. Programs use the ends of
# their integer types.
_CODE = re.compile(
    r"-[1-9]|-([1-9])\1+|-9+\d|[7-9]|([5-9])\2+|9[5-8]|99+\d|-?99+\.9+|-?3276[78]|-?214748364[78]"
)
_MOST_CODES = 9

Floats = NDArray[np.float64]
Counts = NDArray[np.intp]


def _missing_codes(values: Floats, sizes: NDArray) -> list[float]:
    """The numbers that look like codes and lie apart from the others, at either end."""
    distinct, places = np.unique(values, return_inverse=True)
    counts = np.bincount(places, sizes).astype(np.intp)
    for n in (3, 2, 1):  # A few mistyped values beyond a pile of codes must not hide it.
        pile = distinct.size > n and counts[-n - 1] >= 3 * counts[-n:].sum()
        if pile and distinct[-n - 1] > 900 and _run_of_codes(distinct[-n - 1 :]) == 1:
            distinct, counts = distinct[:-n], counts[:-n]
    n_low, n_high = _run_of_codes(distinct[distinct < 0]), _run_of_codes(distinct[::-1])
    first = next((i for i in range(n_low, 0, -1) if _apart_below(distinct, counts, i, n_high)), 0)
    rest, rest_counts = distinct[first:], counts[first:]
    last = next((i for i in range(n_high, 0, -1) if _apart_above(rest, rest_counts, i)), 0)
    return [tidy(code) for code in (*distinct[:first], *distinct[distinct.size - last :])]


def check_codes(
    name: str, values: Floats, named: Collection[object], fitted: tuple[float, ...], report: Report
) -> None:
    """Refuse codes for no answer, but for those that are `named` or within the `fitted` range."""
    sizes = np.r_[report.sizes, np.ones(len(fitted))]
    codes = [x for x in _missing_codes(np.r_[values, fitted], sizes) if x not in named]
    if fitted:  # A few new rows are values to predict at, such as -1, 0 and 1.
        low, high = fitted
        codes = [x for x in codes if not low <= x <= high and max(abs(x), len(values)) > 50]
    if not codes:
        return
    remedy = f"replace({codes}, float('nan'))"
    if any(code % 1 for code in codes):  # pandas 2 replaces no fraction in single precision
        remedy = f"mask(lambda x: {' | '.join(f'x.eq({code})' for code in codes)})"
    raise ValueError(
        f"`{name}` is {listing(codes, 10)} in {report.rows(np.isin(values, codes))}, apart from "
        f"its other values. If that means no answer, run df[{name!r}] = df[{name!r}].{remedy}. If "
        f"it is a real value, {as_it_is(name)}. If the numbers are labels, write C({quote(name)})."
    )


def _run_of_codes(values: Floats) -> int:
    """How many of the first values are written as codes are."""
    shaped = [bool(_CODE.fullmatch(f"{x:.15g}")) for x in values[:_MOST_CODES]]
    return [*shaped, False].index(False)


def _apart_below(distinct: Floats, counts: Counts, n: int, n_high: int) -> bool:
    """Whether the `n` lowest values, all negative, stand apart."""
    # Codes at the top would widen the range, unless they are all that there is.
    stop = distinct.size - n_high if distinct.size - n_high - n >= 3 else distinct.size
    codes, real = distinct[:n], distinct[n:stop]
    if real.size < 2:
        return False
    gap, steps = real[0] - codes[-1], np.diff(distinct[:stop])
    if real[0] < 0:
        return bool(gap > real[-1] - real[0] and codes[-1] <= -9)
    mirrored = np.array_equal(-codes[::-1], distinct[distinct > 0])
    if mirrored or (gap > 1 and np.ptp(steps) == 0):  # -2, -1, 1, 2 and -5, 0, 5, 10 are scales.
        return False
    if gap == 1 and (real % 1 == 0).all() and real[-1] < (4 if codes[0] == -1 else -20 * codes[0]):
        return False  # So is -2 to 10.
    span, rows = real[-1] - real[0], counts[n:stop]
    if real.size < 20 and real[0] > 0 and gap <= np.diff(real).max() > 1:
        return False  # The few values of some groups have such gaps all over.
    # A real tail thins out. Here the values stop short, or pile up beyond their end.
    n_near, n_edge = (rows[real < real[0] + width].sum() for width in (gap, span / 10))
    full = n_edge >= 0.07 * rows.sum() and not (gap == 1 and rows[0] < 0.6 * rows[1])
    short = n_near >= min(5, rows.sum() / 2) and (full or gap > span / 4)
    return bool(short or codes[-1] < -60 or counts[:n].max() >= max(3, 2 * n_near))


def _apart_above(distinct: Floats, counts: Counts, n: int) -> bool:
    """Whether the `n` highest values stand apart."""
    codes, real = distinct[-n:], distinct[:-n]
    if real.size < 2 or codes[0] < 0:
        return False
    gap, steps = codes[0] - real[-1], np.diff(real)
    if codes[0] < 10:  # 8 and 9 are codes only after a short scale whose top is in common use.
        scale = real[0] in (0, 1) and (steps == 1).all()
        return bool(scale and gap > 1 and counts[-n - 1] >= max(5, 0.05 * counts[:-n].sum()))
    piled = counts[-n:].max() >= 3 and gap > 3 * steps.max()
    return bool(gap > real[-1] - real[0] or piled)


def refuse_rounded_labels(name: str, values: pd.Series, report: Report) -> None:
    """Stop at labels held as floats so large that neighbours round to the same one."""
    if values.dtype.kind != "f":
        return
    numbers = np.asarray(values)
    if (rounded := np.abs(numbers) > 2.0 ** (np.finfo(numbers.dtype).nmant + 1)).any():
        raise ValueError(
            f"`{name}` holds floats such as {numbers[rounded][0]:.0f} in {report.rows(rounded)}, "
            "too long for their last digits to be kept, so different labels may have become one. "
            "pandas makes floats of whole numbers when one is missing. Read the file again with "
            f"dtype={{{name!r}: 'string'}}, or for Parquet with dtype_backend='numpy_nullable'. "
            f"If no digit was lost, run df[{name!r}] = df[{name!r}].map(repr, 'ignore')."
        )
