"""Category labels: tidying them, and noticing text that was meant to be something else."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dmrformula._formula.report import Report
from dmrformula._messages import count, listing

_INVISIBLE = "\ufeff\u200b"
_NUMBER = re.compile(
    r"['(]?[-+−–]?[$€£¥]?\s?[-+−]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\s?[%$€£)]?-?"
)
_DATE = re.compile(
    r"(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- ][A-Za-z]{3,9}[- ,]+\d{2,4}"
    r"|[A-Za-z]{3,9}\.? \d\d?,? \d{4})(?:[T ,].*)?"
)
_PRINTED_LIST = re.compile(
    r"""(?:\[|\(|\{|c\()\s*(?:np\.str_\()?['"].*['"]\)?,?\s*[\])}]|\[\]|set\(\)""", re.DOTALL
)
_PRINTED_NUMBERS = re.compile(r"\[\s*\d+(?:,?\s+\d+|,\d+)*\s*\]")
_MARKS = "na n/a n.a. nan null <na> nat #n/a #na #value! #div/0! #ref! missing - -- – — . ?"
_MISSING_MARKS = frozenset(_MARKS.split())


def tidy(label: Any) -> Any:
    """One spelling for labels that look alike: "A " is "A", and 2.0 is 2."""
    if isinstance(label, str):
        return unicodedata.normalize("NFC", label.strip().strip(_INVISIBLE).strip())
    if isinstance(label, np.generic) and label.dtype.kind in "biuf":
        label = label.item()
    return int(label) if isinstance(label, float) and label.is_integer() else label


def note_respelt(name: str, labels: Iterable[Any], report: Report) -> None:
    """Own up to whatever `tidy` changes in text."""
    if changed := [str(x) for x in labels if isinstance(x, str) and tidy(x) not in (x, "")]:
        report.warn(
            f"In `{name}`, spaces around labels were removed and accents put in one encoding: "
            f"{listing(sorted(changed), 3)}."
        )


def warn_of_doubtful(name: str, levels: Sequence[Any], report: Report) -> None:
    """Point out levels that may be one level, or none. Only the user can tell."""
    words = [level for level in levels if isinstance(level, str)]
    alike = defaultdict(list)
    for word in words:
        alike[
            " ".join(unicodedata.normalize("NFKC", word).casefold().split()).rstrip(" .,;!")
        ].append(word)
    if groups := [group for group in alike.values() if len(group) > 1]:
        more = f", and {count(len(groups) - 1, 'more such group')}" if len(groups) > 1 else ""
        report.warn(
            f"`{name}` has levels that differ only in case, spacing or a final mark "
            f"({listing(groups[0])}{more}). They are kept apart; if they are the same, spell "
            "them alike."
        )
    if marks := [word for word in words if word.casefold() in _MISSING_MARKS]:
        report.warn(
            f"`{name}` has {listing(marks)} as a level of its own. If that means missing, "
            f"replace it with None, or read the file with na_values={marks!r}."
        )


def _mostly(pattern: re.Pattern[str], values: pd.Series) -> list[str]:
    """The labels that match, if they fill most of the rows that say anything."""
    counts = values.value_counts(sort=False)
    said = {
        label: n
        for label, n in zip(counts.index.tolist(), counts.tolist(), strict=True)
        if n and str(label).casefold() not in _MISSING_MARKS
    }
    found = [label for label in said if isinstance(label, str) and pattern.fullmatch(label)]
    return found if 2 * sum(said[label] for label in found) > sum(said.values()) else []


def numbers_as_text(name: str, values: pd.Series, report: Report) -> str | None:
    """Explain what is wrong with text that holds numbers, if it does."""
    found = _mostly(_NUMBER, values)
    if not found or _mostly(_DATE, values):
        return None
    text = values.astype(str)
    odd = pd.to_numeric(text, errors="coerce").isna().to_numpy()
    message = f"`{name}` holds numbers written as text"
    if odd.any():
        message += f", with {listing(text[odd].unique(), 3)} in {report.rows(odd)}."
    else:
        message += f", such as {found[0]!r}."
    if any("," in label for label in found):
        message += " If the comma marks decimals, read the file with decimal=','; if it marks"
        message += " thousands, with thousands=','."
    elif odd.any():
        message += " Correct those entries, or name them in na_values= when reading the file, and"
        message += f" convert with pd.to_numeric(df[{name!r}])."
    else:
        message += f" Convert them with pd.to_numeric(df[{name!r}])."
    return f"{message} If they are categories, wrap the term in C()."


def refuse_misread(name: str, values: pd.Series, report: Report) -> None:
    """Stop at text that would become a factor only because it was read as text."""
    if dates := _mostly(_DATE, values):
        raise ValueError(
            f"`{name}` holds dates written as text, such as {dates[0]!r}. Write unit({name}) for "
            f"a trend, s({name}) for a curve, or C({name}) to make each date a category."
        )
    if message := numbers_as_text(name, values, report):
        raise ValueError(message)
    levels = [level for level in values.unique() if isinstance(level, str)]
    for separator in ";|":
        pieces = Counter(tidy(piece) for level in levels for piece in level.split(separator))
        joined = [level for level in levels if separator in level]
        if any(pieces[tidy(piece)] > 1 for level in joined for piece in level.split(separator)):
            report.warn(
                f"`{name}` has values such as {joined[0]!r}, each taken as one category. If they "
                f"list several labels, write multi({name}, sep={separator!r})."
            )


def refuse_printed_lists(name: str, labels: Iterable[Any]) -> None:
    """Stop at lists that a CSV or Excel file has turned into text."""
    words = [label for label in labels if isinstance(label, str)]
    found = [word for word in words if _PRINTED_LIST.fullmatch(word)]
    numbers = [word for word in words if _PRINTED_NUMBERS.fullmatch(word)]
    # Pairs alone, as in "[18, 29]", are more likely to be ranges.
    if any(len(re.findall(r"\d+", word)) != 2 for word in numbers):
        found += numbers
    if 2 * len(found) <= len(words):
        return
    example = max(found[:50], key=len)
    remedy = f"df[{name!r}].map(ast.literal_eval, na_action='ignore')"
    # Without commas, as NumPy prints them, literal_eval would glue the labels together.
    if any(re.search(r"""['"]\s+['"]|^c\(""", word) for word in found):
        remedy = f"df[{name!r}].map(lambda x: shlex.split(x[1:-1]), na_action='ignore')"
        if example.startswith("c("):
            remedy = f"""df[{name!r}].str.findall('"([^"]*)"')"""
    elif numbers:
        remedy = f"df[{name!r}].str.findall('[0-9]+')"
    raise ValueError(
        f"`{name}` holds lists that were saved as text, such as {example[:60]!r}, as happens in "
        f"CSV and Excel files. Restore them with df[{name!r}] = {remedy}, or use Parquet."
    )
