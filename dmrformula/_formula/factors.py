"""Coding one factor's values as columns."""

from collections.abc import Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dmrformula._formula import columns, labels, lists
from dmrformula._formula.evaluation import Value
from dmrformula._formula.expressions import Expression
from dmrformula._formula.misreadings.categories import check_text_factor, refuse_joined_choices
from dmrformula._formula.report import Report
from dmrformula._formula.syntax import quote
from dmrformula._formula.transforms import Categories, Lists
from dmrformula._formula.variables import encode_levels
from dmrformula._messages import count, listing

MAX_DENSE_LEVEL_COLUMNS = 100


@dataclass(frozen=True, eq=False)
class Coding:
    """How a factor's values become columns.

    Attributes
    ----------
    label
        The start of its columns' names.
    levels
        Categories (baseline first), list labels, or the names of a numeric factor's columns if
        it is a table.
    contrasts, contrast_names
        The reduced coding, levels by columns, unless it is the baseline's column left out.
    random
        Whether the categories are a random effect's: none is a baseline, and new ones may come.
    """

    kind: str
    label: str
    levels: tuple[Any, ...]
    contrasts: np.ndarray | None = None
    contrast_names: tuple[str, ...] = ()
    random: bool = False

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {level: position for position, level in enumerate(self.levels)}

    def width(self, reduced: bool) -> int:
        if reduced and self.contrasts is not None:
            return self.contrasts.shape[1]
        return max(len(self.levels), 1) - reduced

    def is_wide(self, reduced: bool) -> bool:
        many = self.kind == "categorical" and self.width(reduced) > MAX_DENSE_LEVEL_COLUMNS
        return many or self.random or self.kind == "list"

    def names(self, reduced: bool) -> list[str]:
        if not self.levels:
            return [self.label]
        if not reduced:
            return [f"{self.label}[{level}]" for level in self.levels]
        if self.contrasts is not None:
            return list(self.contrast_names)
        return [f"{self.label}[T.{level}]" for level in self.levels[1:]]

    def apply(self, expression: Expression, value: Value, report: Report, *, new: bool) -> Any:
        """Floats, level codes or indicators, according to the factor's kind."""
        name = expression.column or expression.name
        if self.kind == "categorical" and value.kind == "numeric" and not value.suffixes:
            value = Value("categorical", columns.as_categories(name, value.data[:, 0], report))
        if value.kind != self.kind or (self.kind == "numeric" and value.suffixes != self.levels):
            raise ValueError(
                f"`{expression.name}` gives other columns for these rows than it did when the "
                "model was fitted. Compute it as a column of the data frame and fit again."
            )
        if self.kind == "categorical" and not self.random:
            return encode_levels(name, value.data, self.levels, report)
        if self.kind == "numeric":
            return value.data
        if self.random:
            coded = columns.positions_among(self.levels, value.data)
            unseen, what = coded < 0, "new level"
            result = "a new level counts as typical, with a random effect of 0"
        else:
            coded, unseen = lists.indicators(value.data, self._positions)
            what, result = "label", "such labels add nothing"
        if new and unseen.any():
            absent = set(labels.labels_in(value.data[unseen])).difference(self.levels)
            report.warn(
                f"`{name}` has {count(len(absent), what)} without a coefficient "
                f"({listing(sorted(absent, key=str), 3)}) in {report.rows(unseen)}; {result}."
            )
        return coded

    def block(self, coded: Any, reduced: bool, *, wide: bool) -> Any:
        """The columns for the result of `apply`; sparse if they are for a wide term."""
        if self.kind == "categorical":
            if reduced and self.contrasts is not None:
                coded = self.contrasts[coded]
            elif not wide:
                coded = np.eye(len(self.levels))[:, int(reduced) :][coded]
            else:
                present = coded >= reduced
                starts = np.concatenate([[0], np.cumsum(present)])
                entries = (np.ones(starts[-1]), coded[present] - reduced, starts)
                return sparse.csr_array(entries, shape=(len(coded), self.width(reduced)))
        return sparse.csr_array(coded) if wide else coded


def learn_coding(expression: Expression, value: Value, declared: bool, report: Report) -> Coding:
    """Choose a factor's columns; `declared` says that the user made its column categorical."""
    name = expression.column or expression.name
    if value.kind == "numeric":
        return Coding("numeric", expression.name, value.suffixes)
    if value.kind == "list":
        min_count = value.request.min_count if isinstance(value.request, Lists) else 1
        return Coding("list", name, lists.learn_levels(name, value.data, min_count, report))

    request = value.request if isinstance(value.request, Categories) else None
    if request is None and not declared:
        check_text_factor(expression.name, expression.column, value.data, report)
    levels = _learn_levels(name, value.data, request, report)
    if request is None:
        term = name if expression.column is None else quote(name)
        refuse_joined_choices(name, term, value.data, None, report)
    if len(levels) == 1:
        found = f"`{name}` is {listing(levels)} in every row"
        if expression.source.random:
            raise ValueError(f"{found}, so there are no groups. Remove {expression.name}.")
        report.warn(f"{found}, so it has no effect to estimate; remove it from the formula.")
    if request is None or request.contrasts is None or len(levels) == 1:
        return Coding(
            "categorical", expression.name, tuple(levels), random=expression.source.random
        )
    return _with_contrasts(expression.name, levels, request.contrasts)


def is_identifier(levels: Sized, report: Report) -> bool:
    return (n_rows := int(report.sizes.sum())) >= 10 and len(levels) > 0.9 * n_rows


def _learn_levels(
    name: str, values: pd.Series, request: Categories | None, report: Report
) -> list[Any]:
    offered, used = columns.levels_of(values), set(columns.used_levels(values))
    if request is not None and request.levels is not None:
        if not pd.api.types.is_list_like(request.levels):
            raise TypeError(f"The `levels` of `{name}` must be a list; got {request.levels!r}.")
        offered = list(dict.fromkeys(map(labels.tidy, request.levels)))
        if left_out := used.difference(offered):
            raise ValueError(
                f"`{name}` has {listing(sorted(left_out, key=str))} in "
                f"{report.rows(values.isin(left_out))}, which `levels` leaves out. List every "
                "level, or drop those rows."
            )
    levels = [level for level in offered if level in used]
    if is_identifier(levels, report):
        raise ValueError(
            f"`{name}` has {len(levels):,} different values in {report.sizes.sum():,} rows, so it "
            "looks like an identifier or free text, not a factor. Remove it from the formula "
            f"(after a dot, with - {name}). If it is a measurement, use it as a number; if it "
            f"lists several labels, write multi({name}, sep=';')."
        )
    if unused := [level for level in offered if level not in used]:
        sentence = f"`{name}` has no rows with {listing(unused)}, so no coefficient for that."
        if offered[0] in used:
            report.note(sentence)
        else:
            report.warn(f"{sentence} Its first level is now {listing(levels[:1])}.")
    return levels


def _with_contrasts(name: str, levels: list[Any], contrasts: Any) -> Coding:
    from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

    if isinstance(contrasts, str | int | float):
        raise TypeError(
            f"In `{name}`, the second argument must be a contrast. To set the baseline, write "
            f"C(x, Treatment({contrasts!r}))."
        )
    try:
        contrasts = contrasts() if isinstance(contrasts, type) else contrasts
        if not isinstance(contrasts, Contrasts):
            contrasts = CustomContrasts(contrasts)
        if isinstance(contrasts, TreatmentContrasts):
            base = contrasts.get_drop_field(levels, reduced_rank=False)
            if base not in levels:
                raise ValueError(f"the baseline {base!r} is not among them")
            return Coding("categorical", name, tuple(sorted(levels, key=lambda x: x != base)))
        if len(levels) > MAX_DENSE_LEVEL_COLUMNS + 1:
            raise ValueError("a factor with so many levels takes only Treatment contrasts")
        matrix = np.asarray(contrasts.get_coding_matrix(levels, reduced_rank=True), np.float64)
        template = contrasts.get_factor_format(levels, reduced_rank=True)
        fields = contrasts.get_coding_column_names(levels, reduced_rank=True)
        if len(matrix) != len(levels) or not np.isfinite(matrix).all():
            raise ValueError("the contrasts need a finite number for each level")
    except (ValueError, TypeError, IndexError) as error:
        raise ValueError(
            f"Cannot code `{name}`, whose levels are {listing(levels, 10)}: {error}."
        ) from error
    names = tuple(template.format(name=name, field=field) for field in fields)
    return Coding("categorical", name, tuple(levels), matrix, names)
