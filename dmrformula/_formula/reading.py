"""Cleaning a formula's columns, and asking of each whether it holds what its use assumes."""

from collections.abc import Mapping, Sequence

import pandas as pd

from dmrformula._formula.expressions import Expression, roles_of
from dmrformula._formula.factors import is_identifier
from dmrformula._formula.labels import labels_in
from dmrformula._formula.misreadings.categories import (
    check_order,
    labelled_numbers,
    refuse_joined_choices,
)
from dmrformula._formula.misreadings.dates import check_coded_dates
from dmrformula._formula.misreadings.numbers import check_codes, refuse_rounded_labels
from dmrformula._formula.misreadings.patterns import as_it_is
from dmrformula._formula.misreadings.spellings import check_comparisons, check_spellings, numbering
from dmrformula._formula.report import Report
from dmrformula._formula.syntax import quote
from dmrformula._formula.variables import Variable, learn_variable
from dmrformula._messages import listing


def read_variables(
    expressions: Sequence[Expression], raw: Mapping[str, pd.Series], report: Report
) -> tuple[dict[str, Variable], dict[str, pd.Series]]:
    """The description and the cleaned values of each column that the factors read."""
    variables, clean = {}, {}
    for name, roles in roles_of(expressions).items():
        if "C" in roles:
            refuse_rounded_labels(name, raw[name], report)
        sep = _separator(name, expressions)
        variables[name], clean[name] = learn_variable(name, raw[name], roles, sep, report)
        check_values(variables[name], raw[name], clean[name], expressions, report, new=False)
    return variables, clean


def _separator(name: str, expressions: Sequence[Expression]) -> str | None:
    given = [e.separators[name] for e in expressions if e.separators.get(name) is not None]
    if any(not isinstance(sep, str) or not sep or sep != given[0] for sep in given):
        raise ValueError(
            f"multi({name}) needs one separator, a string such as sep=';'; got {listing(given)}."
        )
    return given[0] if given else None


def check_values(
    variable: Variable,
    raw: pd.Series,
    values: pd.Series,
    expressions: Sequence[Expression],
    report: Report,
    *,
    new: bool,
) -> None:
    """Refuse values that their use may misread; if `new`, only those beyond the fitted ones."""
    name, uses = variable.name, [e for e in expressions if variable.name in e.roles]
    if variable.kind in ("boolean", "date") or any(name in use.literal for use in uses):
        return
    roles = roles_of(uses)[name]
    compared = {x for use in uses for x in use.compared.get(name, ())}
    known = variable.known if new else frozenset()
    if variable.kind == "numeric":
        fitted = (variable.low, variable.high) if new else ()
        check_codes(name, values.to_numpy(), compared, fitted, report)
        if not new and any(use.is_arithmetic for use in uses):
            check_coded_dates(name, values.to_numpy())
        if not new and any(isinstance(x, str) for x in compared):
            check_comparisons(name, values, compared, known, report)
        return
    if new and known.issuperset(labels_in(values)):
        return
    if variable.kind == "categorical":
        ranked = not new and roles & {"bare", "curve", "threshold"}
        if ranked and (message := labelled_numbers(name, values)):
            raise ValueError(message)
        if not new and "threshold" in roles:
            check_order(name, values, report)
        if "label" in roles:
            check_comparisons(name, values, compared, known, report)
        if not new and is_identifier(variable.levels, report):
            return  # It is refused as such later.
    if roles - {"label", "other"}:  # An expression may be there to tidy the labels.
        if sep := variable.sep if isinstance(raw.iloc[0], str) else None:
            refuse_joined_choices(name, quote(name), values, sep, report)
        literal = numbering(name) if all(use.source.random for use in uses) else as_it_is(name)
        check_spellings(name, values, literal, report, known, sep)
