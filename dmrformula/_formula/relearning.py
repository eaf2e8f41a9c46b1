"""A fit's formula on other data, with their own levels, ranges and knots."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dmrformula._formula import columns, rows
from dmrformula._formula.encoder import Encoder
from dmrformula._formula.groups import GroupColumns
from dmrformula._formula.labels import rows_with
from dmrformula._formula.misreadings.rows import check_header_rows
from dmrformula._formula.preparation import Prepared, prepare
from dmrformula._formula.report import Report
from dmrformula._formula.variables import Variable
from dmrformula._messages import count, listing
from dmrformula._statistics.least_squares import Codes


def prepare_like(
    fitted: Encoder, covariates: pd.DataFrame, groups: GroupColumns, counts: Codes | None = None
) -> Prepared:
    """As `prepare`, for a table without the text. The fit's baselines stay the baselines."""
    report, table = Report(covariates.index, counts), dict.fromkeys(fitted.text_columns, "text")
    check_header_rows(covariates, fitted.variables, report)
    for name, variable in fitted.variables.items():
        table[name] = _conform(variable, covariates[name].reset_index(drop=True), report).array
    table |= {name: covariates[name].array for name in groups.names if name not in table}
    frame = pd.DataFrame(table, report.index)
    cluster, strata = groups
    found = prepare(
        fitted.formula, frame, cluster=cluster, strata=strata, like=fitted, counts=counts
    )
    report = report.take(found.kept)
    for name, variable in fitted.variables.items():
        _report_new_levels(variable, found.encoder.variables[name], found.frame[name], report)
    extras = rows.gather_extras(covariates, fitted.variables, found.kept)
    return replace(found, extras=extras, notes=(*found.notes, *report.deliver()))


def _conform(variable: Variable, values: pd.Series, report: Report) -> pd.Series:
    """The column as the kind that it was at the fit, with gaps and new levels left in."""
    present = ~columns.find_missing(values, blanks=True)
    floats = variable.kind == "numeric" and values.dtype.kind == "f"  # their precision matters
    if variable.kind == "list" or floats or not present.any():
        return values
    known = values[present].reset_index(drop=True)
    clean = replace(variable, order=None).conform(known, report.take(present))
    if variable.kind == "categorical":
        levels, old = columns.levels_of(clean), variable.order or variable.levels
        place = {level: position for position, level in enumerate(old)}
        new = [level for level in columns.used_levels(clean) if level not in place]
        if not (new and variable.order):
            order = sorted(range(len(levels)), key=lambda i: place.get(levels[i], len(place)))
            clean = clean.cat.reorder_categories(clean.cat.categories[order], bool(variable.order))
        elif not clean.cat.ordered:
            raise ValueError(
                f"`{variable.name}` has an order, in which {listing(new)} has no place. Make it an "
                "ordered categorical in the new data too."
            )
    return clean.set_axis(np.flatnonzero(present)).reindex(values.index)


def _report_new_levels(old: Variable, new: Variable, values: pd.Series, report: Report) -> None:
    if not (added := set(new.levels) - set(old.levels)):
        return
    hit = rows_with(added, values)
    report.warn(
        f"`{old.name}` has {count(len(added), 'level')} that the fit lacks, "
        f"{listing(level for level in new.levels if level in added)}, in {report.rows(hit)}. They "
        "are estimated like the others."
    )
