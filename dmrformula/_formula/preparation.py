"""From the user's formula and table to everything that a fit needs of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._formula import checks, rows
from dmrformula._formula.columns import is_categorical
from dmrformula._formula.content import read_levels
from dmrformula._formula.context import bind
from dmrformula._formula.design import Design
from dmrformula._formula.encoder import Encoder
from dmrformula._formula.expressions import Expression, roles_of
from dmrformula._formula.factors import Coding, learn_coding
from dmrformula._formula.frames import as_frame, get_column
from dmrformula._formula.groups import GroupColumns, with_random_effects
from dmrformula._formula.misreadings.rows import check_header_rows, warn_of_repeated_index
from dmrformula._formula.reading import read_variables
from dmrformula._formula.report import Report
from dmrformula._formula.response import Response
from dmrformula._formula.syntax import Parsed, parse, quote
from dmrformula._formula.terms import plan_terms
from dmrformula._formula.variables import Variable
from dmrformula._messages import listing
from dmrformula._statistics.groups import Groups


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The covariates of the rows kept for a fit, in the input's order.

    Attributes
    ----------
    frame
        The columns that the right side reads, numbered from 0 and cleaned: floats, booleans,
        categoricals, datetimes, or tuples of labels.
    extras
        The other scalar columns as they came, numbered from 0.
    index
        The kept rows' labels.
    dropped
        The other rows, on the user's index, with a ``reason``.
    groups
        The clusters and strata that the user named, and the copies among the texts.
    content
        The named, categorical column that chooses each row's wording, numbered from 0.
    response
        The outcome that is fitted with the topics, if there is one.
    """

    encoder: Encoder
    design: Design
    frame: pd.DataFrame
    extras: pd.DataFrame
    index: pd.Index
    dropped: pd.DataFrame
    groups: Groups
    content: pd.Series | None = field(default=None, kw_only=True)
    response: Response | None = field(default=None, kw_only=True)

    @property
    def counts(self) -> NDArray[np.integer]:
        """The documents that each row stands for."""
        return self.report().sizes

    def report(self) -> Report:
        return Report(self.index, self.groups.counts)

    def all_groups(self, but: str | None = None) -> Groups:
        """With the levels of random effects as clusters too, `but` those of one column."""
        return with_random_effects(self.groups, self.design, self.frame, but)

    def take(self, rows: NDArray[np.intp]) -> Self:
        """Some of the rows, with the encoding of all."""
        return replace(
            self,
            design=self.design.take(rows),
            frame=self.frame.iloc[rows].reset_index(drop=True),
            extras=self.extras.iloc[rows].reset_index(drop=True),
            index=self.index[rows],
            groups=self.groups.take(rows),
            response=self.response and self.response.take(rows),
            content=None
            if self.content is None
            else self.content.iloc[rows].reset_index(drop=True),
        )


@dataclass(frozen=True, eq=False)
class Prepared(ModelFrame):
    """With the text columns, the rows' positions in the input, and sentences for the summary."""

    texts: pd.DataFrame
    kept: NDArray[np.intp]
    notes: tuple[str, ...]

    def take(self, rows: NDArray[np.intp]) -> Self:
        return replace(super().take(rows), texts=self.texts.iloc[rows], kept=self.kept[rows])

    def model_frame(self) -> ModelFrame:
        return ModelFrame(**{own.name: getattr(self, own.name) for own in fields(ModelFrame)})


def prepare(
    formula: str,
    data: Any,
    *,
    missing: str = "drop",
    cluster: str | Sequence[str] | None = None,
    strata: str | None = None,
    content: str | None = None,
    context: Mapping[str, Any] | None = None,
    check_rank: bool = True,
    quiet: bool = False,
    like: Encoder | None = None,
    regression: Parsed | None = None,
    counts: NDArray[np.integer] | None = None,
) -> Prepared:
    """Choose the rows, learn the encoding and build the design. `quiet` gives no notes.

    `like` is a fitted encoder of this formula, whose terms, context and limits then apply.
    `regression` has the terms of a formula whose left side is an outcome.
    `counts` say how many equal rows each stands for.
    """
    if not isinstance(missing, str) or missing not in ("drop", "raise"):
        raise ValueError(f"`missing` must be 'drop' or 'raise'; got {missing!r}.")
    if content is not None and not isinstance(content, str):
        raise TypeError(f"`content` must be the name of one column; got {type(content).__name__}.")
    grouping = GroupColumns.checked(cluster, strata)
    grouped = [*grouping.names, *filter(None, [content])]
    table, context = as_frame(data), {} if context is None else context
    if like is not None:
        like.check_context()
        context = like.environment.context
    parsed = regression or (parse(formula, table.columns) if like is None else like.parsed())
    if not len(table):
        raise ValueError("The data have no rows.")
    report = Report(table.index, counts)

    expressions, environment, raw = bind(parsed.factors, table, context, report)
    if like is not None:
        like.limit(expressions)
    if regression is None and any(expression.has_offset for expression in expressions):
        raise ValueError(
            "offset() is for the formula of regress() or outcome=. Topics are shares, which allow "
            "for each document's length, and an offset common to all topics would not move them. "
            "Remove it."
        )
    roles = roles_of(expressions)
    for name in parsed.text_columns:
        if name in roles or name in grouped:
            raise ValueError(
                f"`{name}` is the text, so it cannot also be a covariate or the cluster. To use "
                "something computed from it, such as its length, add that as a column."
            )
    if added := [name for name in raw if name not in table]:
        report.note(f"{listing(added)} came from your variables; new data need such a column.")

    texts = {x: rows.read_text(x, get_column(table, x), report) for x in parsed.text_columns}
    raw |= {x: get_column(table, x) for x in grouped if x not in raw}
    check_header_rows(table, roles, report)
    warn_of_repeated_index(report)
    listed = [name for name in roles if "multi" in roles[name]]
    kept, dropped = rows.select_rows(texts, raw, listed, missing, report)
    report = report.take(kept) if len(dropped) else report
    texts, raw = (
        {name: values.iloc[kept].reset_index(drop=True) for name, values in group.items()}
        for group in (texts, raw)
    )
    text_frame = rows.gather_texts(texts, report)

    variables, clean = read_variables(expressions, raw, report)
    frame = pd.DataFrame(clean, index=pd.RangeIndex(len(kept)))
    _explain_dot(parsed.dot, frame, report)

    codings, coded = [], []
    for expression in expressions:
        value = environment.evaluate(expression, clean, report, learning=True)
        declared = expression.column is not None and is_categorical(raw[expression.column])
        coding = learn_coding(expression, value, declared, report)
        codings.append(coding)
        coded.append(coding.apply(expression, value, report, new=False))
        checks.check_row_by_row(expression, coding, coded[-1], clean, environment)

    encoder = Encoder(
        formula=formula,
        text_columns=parsed.text_columns,
        variables={name: _as_coded(v, expressions, codings) for name, v in variables.items()},
        expressions=expressions,
        codings=codings,
        plan=plan_terms(parsed.terms, codings),
        environment=environment,
        probe=_probe(frame),
    )
    design = encoder.first_design(coded, report)
    checks.check_magnitudes(design)
    checks.check_random_effects(design)
    if check_rank:
        checks.warn_of_redundancy(design, report)
    return Prepared(
        encoder=encoder,
        design=design,
        texts=text_frame,
        frame=frame,
        extras=rows.gather_extras(table, [*texts, *roles], kept),
        index=report.index,
        kept=kept,
        dropped=dropped,
        groups=grouping.read(raw, report),
        content=None if content is None else read_levels(content, raw[content], report),
        notes=() if quiet else report.deliver(),
    )


def _as_coded(
    variable: Variable, expressions: Sequence[Expression], codings: Sequence[Coding]
) -> Variable:
    """Give a variable the levels of its own terms, which know its baseline and rare labels."""
    own = [c for e, c in zip(expressions, codings, strict=True) if e.column == variable.name]
    if all(e.source.random for e in expressions if variable.name in e.roles):
        variable = replace(variable, order=None)  # a new level has no place in an order
    if not own or variable.kind not in ("categorical", "list"):
        return variable
    return replace(variable, levels=tuple(dict.fromkeys(x for c in own for x in c.levels)))


def _probe(frame: pd.DataFrame) -> pd.DataFrame:
    """A few rows that are saved with the encoder, among them each number's extremes."""
    positions = {0, len(frame) // 2, len(frame) - 1}
    for _, values in frame.items():
        if values.dtype.kind in "fM":
            positions |= {int(values.argmin()), int(values.argmax())}
    return frame.iloc[sorted(positions)[:20]].reset_index(drop=True)


def _explain_dot(names: Sequence[str], frame: pd.DataFrame, report: Report) -> None:
    if names:
        report.note(f"The dot in the formula stands for {listing(names, 20)}.")
    for name in names:
        values = frame[name]
        if values.dtype.kind != "f" or len(values) < 10:
            continue
        if values.is_unique and (values % 1 == 0).all() and values.diff().median() == 1:
            raise ValueError(
                f"`{name}` counts up from row to row like an identifier, and the dot would make it "
                f"a covariate. To leave it out, write . - {quote(name)}. To keep it, add "
                f"+ I({quote(name)}) after that."
            )
