"""Dates held as numbers or as text, and the code that converts them."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._formula.misreadings.patterns import DAY, ISO, as_it_is, label_counts, mostly
from dmrformula._formula.report import Report
from dmrformula._formula.syntax import quote
from dmrformula._messages import listing

# For each line of code that converts some labels, the dates that it gives; NaT where none.
Readings = dict[str, pd.Series]

_FIRST_YEAR, _LAST_YEAR, _SAMPLE = 1500, 2199, 500
# How a quarter is written. pandas reads it once the two parts are joined by a Q.
_YEAR_FIRST, _YEAR_LAST = r"^(\d{4})\W*[Qq]?([1-4])$", r"^[Qq]?([1-4])[Qq]?\W*(\d{4}|\d\d)$"
# For dates of so many digits, each format and the fewest values that would not fit it by chance.
_LAYOUTS = {
    5: {_YEAR_FIRST: 6},
    6: {"%Y%m": 3, "%G%V%u": 20, "%y%m%d": 20},
    7: {"%Y%j": 20},
    8: {"%Y%m%d": 2, "%d%m%Y": 4, "%m%d%Y": 4},
    10: {"%Y%m%d%H": 8},
    12: {"%Y%m%d%H%M": 2},
    14: {"%Y%m%d%H%M%S": 2},
}
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_FIELD = re.compile(
    r"(?P<time>\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<half>\s?[AaPp][Mm])?)"
    r"(?P<zone>\s?(?:Z|[+-]\d\d:?\d\d))?|(?P<number>\d+)|(?P<word>[A-Za-z]+)|."
)
# The number beside one of these is a quarter, week, half or wave, and no month.
_OTHER_PERIODS = ("q", "qtr", "quarter", "w", "wk", "week", "kw", "h", "s", "half", "wave", "round")
_ORDERS = ("ymd", "dmy", "mdy", "ym", "my")


def check_coded_dates(name: str, values: NDArray[np.float64]) -> None:
    """Refuse dates such as 20201231, on which New Year's Eve lasts 8,870 days."""
    distinct = np.unique(values)
    if distinct[0] < 100 or distinct[-1] >= 1e14:
        return
    # 2019.4 is a quarter, and 2019.12 a month.
    scale = next((x for x in (1, 10, 100) if ((distinct * x + 1e-6) % 1).max() < 4e-6), None)
    if scale is None:
        return
    column = f"df[{name!r}]" if scale == 1 else f"(df[{name!r}] * {scale}).round()"
    whole = (distinct[:: 1 + distinct.size // _SAMPLE] * scale).round().astype(np.int64)
    source = f"{column}.astype('Int64').astype('string')"
    if readings := _coded_readings(whole, source, {10: _YEAR_FIRST, 100: "%Y%m"}.get(scale)):
        raise ValueError(
            f"`{name}` holds numbers such as {distinct[0]:.15g} that look like dates. As numbers, "
            f"they jump at the end of each year. {_offer(name, whole, readings)} For the term, "
            f"{trend_or_curve(quote(name))}. If they are plain numbers, {as_it_is(name)}."
        )


def _coded_readings(whole: NDArray[np.int64], source: str, only: str | None) -> Readings:
    """The layouts that every one of these distinct numbers fits."""
    readings: Readings = {}
    shortest, longest = len(str(whole.min())), len(str(whole.max()))
    wraps = whole.size > 1 and np.diff(np.sort(whole)).max() > 1  # unlike serial numbers
    for digits in range(longest, shortest + 2):
        for form, fewest in _LAYOUTS.get(digits, {}).items():
            padded, weekly = shortest < digits, "%u" in form
            if whole.size < fewest or only not in (None, form) or (padded and form[1] not in "dmy"):
                continue
            text = pd.Series(whole).astype(str).str.zfill(digits) + "1" * weekly
            code = source + f".str.zfill({digits})" * padded + " + '1'" * weekly
            code, dates = _parse(text, code, form)
            dense = fewest < 20 or 1 < dates.dt.year.nunique() <= whole.size / 4
            open_still = not readings or form == "%m%d%Y"  # Only day and month stay in doubt.
            if dates.notna().all() and dense and open_still and (wraps or form == "%Y%m%d"):
                readings[code] = dates
    return readings


def _parse(text: pd.Series, source: str, form: str) -> tuple[str, pd.Series]:
    """The code that reads `source` in a format, or as quarters, and what it makes of `text`."""
    zoned, quarters = "%z" in form.lower(), form in (_YEAR_FIRST, _YEAR_LAST)
    code = f"pd.to_datetime({source}, format={form!r}, errors='coerce'{', utc=True' * zoned})"
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, re.error, AttributeError):
        if quarters:
            parts, text = f"{source}.str.extract(r'{form}')", text.str.extract(form)
            code = f"pd.PeriodIndex({parts}.pipe(lambda x: x[0] + 'Q' + x[1]), freq='Q').start_time"
            dates = pd.Series(pd.PeriodIndex(text[0] + "Q" + text[1], freq="Q").start_time)
        else:
            dates = pd.to_datetime(text, format=form, errors="coerce", utc=zoned)
        return code, dates.where(dates.dt.year.between(_FIRST_YEAR, _LAST_YEAR))
    return code, pd.Series(pd.NaT, text.index, "datetime64[s]")


def _formats(label: str) -> Iterator[str]:
    """The formats that a label could have: its own punctuation, and each order of its numbers."""
    choices: list[list[str]] = []
    for field in _FIELD.finditer(label):
        word = (field["word"] or "").lower()
        if field["time"]:
            half, zone = field["half"] or "", field["zone"] or ""
            clock = ("%I" if half else "%H") + ":%M" + ":%S" * bool(field["seconds"])
            clock += ".%f" * bool(field["fraction"]) + (half and half[:-2] + "%p")
            choices.append([clock + (zone and " " * zone[0].isspace() + "%z")])
        elif field["number"]:
            choices.append(["%Y"] if len(field[0]) == 4 else ["%d", "%m", "%y"])
        elif word[2:] and f" {word}" in f" {_MONTHS}":
            choices.append(["%b", "%B"])
        elif word[2:] and f" {word}" in f" {_WEEKDAYS}":
            choices.append(["%a", "%A"])
        elif word in _OTHER_PERIODS:
            yield from (_YEAR_FIRST, _YEAR_LAST) if word == "q" else ()
            return
        else:
            choices.append(["%Z" if word in ("utc", "gmt") else field[0].replace("%", "%%")])
    for parts in product(*choices) if sum(len(choice) > 1 for choice in choices) <= 4 else ():
        form = "".join(parts)
        order = "".join(re.findall("%([dmbBYy])", form)).lower().replace("b", "m")
        # Two short numbers, as in "18-24", are no date.
        if order in _ORDERS and (len(order) == 3 or re.search("%[YbB]", form)):
            yield form


def _text_readings(name: str, counts: pd.Series) -> Readings:
    """The readings that account for the most rows, if that is most of them."""
    labels = counts.index.tolist()
    samples = [x for x in map(str, labels[:5]) if len(x) <= 50 and re.search(r"\d\d", x)]
    if not samples or not all(isinstance(label, str) for label in labels):
        return {}
    text, source = pd.Series(labels, dtype=object), f"df[{name!r}].str.strip()"
    if text.str.fullmatch(r"[0-9]{1,14}").all():
        return _coded_readings(text.astype(np.int64).to_numpy(), source, None)
    forms = list(dict.fromkeys(form for label in samples for form in _formats(label)))
    # With the month in words and the year in full, no style can be read two ways.
    worded = any(re.search("%[bB]", form) and "%Y" in form for form in forms)
    forms += ["mixed"] * bool(worded and text.str.contains(r"^(?=.*\d{4}).*[A-Za-z]{3}").all())
    best: Readings = {}
    most = counts.sum() // 2
    for form in (form for form in forms if _parse(text[:_SAMPLE], "", form)[1].notna().any()):
        code, dates = _parse(text, source, form)
        if (rows := counts[dates.notna().to_numpy()].sum()) > most:
            best, most = {code: dates}, rows
        elif best and rows == most and form != "mixed":
            best |= {} if any(map(dates.equals, best.values())) else {code: dates}
    return best


def date_remedy(name: str, values: pd.Series) -> str:
    """How to convert a column of text, if most of it is dates in some one format."""
    if not (readings := _text_readings(name, counts := label_counts(values))):
        return ""
    read = next(iter(readings.values())).notna().to_numpy()
    odd = values[~values.isin(counts.index[read])].unique().tolist()
    offer = _offer(name, counts.index[read], {code: x[read] for code, x in readings.items()})
    return offer + f" That makes {listing(odd, 3)} missing." * bool(odd)


def _offer(name: str, labels: pd.Index | np.ndarray, readings: Readings) -> str:
    """Each reading, shown on a label that tells them apart."""
    found = [dates.to_numpy() for dates in readings.values()]
    row = int(np.argmax(found[0] != found[-1]))
    offer = " ".join(
        f"If {listing([labels[row]])} is {dates.iloc[row].day} {dates.iloc[row]:%B %Y}, convert "
        f"them with df[{name!r}] = {code}."
        for code, dates in readings.items()
    )
    return offer + " Years of two digits are read as 1969 to 2068." * ("%y" in offer)


def trend_or_curve(dates: str) -> str:
    """The terms that take dates."""
    return f"write unit({dates}) for a trend or s({dates}) for a curve"


def check_text_dates(name: str, values: pd.Series, report: Report) -> None:
    """Object to a factor whose levels are dates."""
    counts, days = label_counts(values), mostly(DAY, values)
    # A few months name the waves of a survey, and "2010-11" is a school year.
    years = [re.fullmatch(r"\d\d(\d\d)\D(\d\d)", str(label)) for label in counts.index]
    others = len(counts) < 4 or all(x and (int(x[1]) + 1) % 100 == int(x[2]) for x in years)
    if not days and (others or not _text_readings(name, counts)):
        return
    example = (days or counts.index)[0]
    usable = all(re.fullmatch(ISO, str(label)) for label in values.unique())
    message = (
        f"`{name}` holds dates written as text, such as {example!r}. "
        f"{'' if usable else date_remedy(name, values) + ' '}For the term, "
        f"{trend_or_curve(quote(name))}. To make each date a category, write C({quote(name)})."
    )
    if days or len(counts) > 0.9 * report.sizes.sum() or str(example).isdigit():
        raise ValueError(message)
    report.warn(message)
