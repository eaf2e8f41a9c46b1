"""Labels that may be one label spelt in several ways, or no label at all."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from dmrformula._formula.labels import labels_in, rows_with, tidy
from dmrformula._formula.misreadings.patterns import MISSING_MARKS, as_it_is
from dmrformula._formula.report import Report
from dmrformula._messages import count, listing

# Among so many names a few are always spelt twice, and so few rows move no other estimate.
_MANY_LABELS, _FEW_ROWS = 100, 0.01
_MOST_SHOWN = 20


def _fold(label: str) -> str:
    words = unicodedata.normalize("NFKC", label).casefold().split()
    return " ".join(words).rstrip(" .,;!") or label


def _recoding(name: str, values: pd.Series, changes: dict[str, Any], sep: str | None = None) -> str:
    """The advice that replaces labels, in categories or in lists. None is missing."""
    code = f".str.strip().replace({changes})"
    if values.dtype == object:
        kept = f"filter(None, ({changes}.get(x, x) for x in map(str.strip, row)))"
        code = f".str.split({sep!r})" * bool(sep) + f".map(lambda row: [*{kept}], 'ignore')"
    return f"run df[{name!r}] = df[{name!r}]{code}"


def check_spellings(
    name: str,
    values: pd.Series,
    literal: str,
    report: Report,
    known: Collection[object] = (),
    sep: str | None = None,
) -> None:
    """Refuse labels that differ only in case, spacing or a final mark.

    `literal` says how to keep them apart. `known` are the fit's labels, if the data are new.
    `sep` joins the lists in the user's table.
    """
    new = [x for x in labels_in(values) if isinstance(x, str) and x not in known]
    if not known and (marks := [x for x in new if x.casefold() in MISSING_MARKS]):
        report.warn(
            f"`{name}` has {listing(marks)} as a level of its own. If that means missing, "
            f"{_recoding(name, values, dict.fromkeys(marks), sep)}."
        )
    alike = defaultdict(list)
    for label in [*(x for x in known if isinstance(x, str)), *new] if new else ():
        alike[_fold(label)].append(label)
    if not (groups := [g for g in alike.values() if len(g) > 1 and g[-1] not in known]):
        return
    counts = Counter[Any]()
    for cell, n in zip(values.tolist(), report.sizes.tolist(), strict=True):
        counts.update(dict.fromkeys(cell if values.dtype == object else [cell], n))
    groups = [sorted(group, key=lambda x: (x not in known, -counts[x])) for group in groups]
    usual = {label: group[0] for group in groups for label in group[1:] if label not in known}
    rows = rows_with(usual, values)
    more = f", and {count(len(groups) - 1, 'more such group')}" * (len(groups) > 1)
    found = (
        f"`{name}` has levels that differ only in case, spacing or a final mark "
        f"({listing(groups[0])}{more}), with the other spelling in {report.rows(rows)}."
    )
    if len(alike) > _MANY_LABELS and np.average(rows, weights=report.sizes) < _FEW_ROWS:
        return report.note(f"{found} They are kept apart.")
    remedy = _recoding(name, values, usual, sep)
    if len(usual) > _MOST_SHOWN and not known and values.dtype != object:
        remedy = f"run df[{name!r}] = df[{name!r}].str.normalize('NFKC').str.casefold()"
        remedy += ".str.split().str.join(' ').str.rstrip(' .,;!')"
    literal = "rename the new one" if known else literal
    raise ValueError(f"{found} If they are the same, {remedy}. If they are not, {literal}.")


def check_comparisons(
    name: str, values: pd.Series, compared: Collection[Any], known: Collection[Any], report: Report
) -> None:
    """Refuse what ``g == 'yes'`` would count as a no: "Yes", and marks for no answer."""
    labels = {tidy(x) for x in labels_in(values)}
    named = {_fold(str(tidy(x))): x for x in compared}
    rest = sorted(labels.difference(compared, known), key=str)
    changes = {x: named[key] for x in rest if (key := _fold(str(x))) in named}
    if not (changes := changes or {x: None for x in rest if str(x).casefold() in MISSING_MARKS}):
        return
    label, meant = next(iter(changes.items()))
    meaning, remedy = "missing" if meant is None else repr(meant), _recoding(name, values, changes)
    if meant is not None and meant not in labels.union(known):
        remedy = f"write {label!r} in place of {meant!r}"
    raise ValueError(
        f"`{name}` is {label!r} in {report.rows(values == label)}, which the formula counts with "
        f"the values that it does not name. If that means {meaning}, {remedy}. If not, "
        f"{as_it_is(name)}."
    )


def numbering(name: str) -> str:
    """How to keep labels apart where no formula can say so."""
    return f"number them: df[{name!r}] = df.groupby({name!r}).ngroup().astype('category')"
