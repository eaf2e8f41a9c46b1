"""Sentences on what a table of effects cannot show."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dmrformula._effects.estimators import Answers
from dmrformula._effects.group_notes import single_cluster_note
from dmrformula._effects.measures import Measures
from dmrformula._effects.populations import LENGTHS, Population, weightless_levels
from dmrformula._effects.questions import Question
from dmrformula._effects.scenarios import show
from dmrformula._effects.support import Mask
from dmrformula._formula import ModelFrame
from dmrformula._messages import count, listing
from dmrformula._statistics.least_squares import Floats, orthonormalize

_NEARLY_ALL = 0.9  # chance alone leaves a few documents beyond another group's range
_FEW_DF, _MOST_NAMED = 10, 3


def weighting_note(measures: Measures) -> str:
    lengths = measures.lengths[measures.is_read]
    note = "Effects come from share regression, in which documents count equally"
    longest = int((lengths if measures.cells is None else measures.cells.longest).max())
    if lengths.min() == longest:
        return f"{note}."
    return (
        f"{note}, from {lengths.min():,} to {count(longest, 'token')}; "
        f"avg_comparisons(weights={LENGTHS!r}) weights them by length."
    )


def says_nothing(questions: list[Question], answers: Answers, low: Floats, high: Floats) -> Mask:
    """Intervals that are wider than the range of what is possible, for want of degrees of freedom.

    Two shares whose mean is m differ by 2m at most. For a tiny topic that is well measured, an
    interval of that width still says that the effect is small.
    """
    each = len(low) // len(questions)
    bounded = np.repeat([not question.per_unit for question in questions], each)[:, None]
    if questions[0].low is None:
        wide = high - low > 1
    else:
        most = 2 * np.minimum(answers.sizes, 1 - answers.sizes)
        wide = (low < -most) & (most < high)
    return wide & bounded & (answers.inference.df < _FEW_DF)


def describe_answers(
    measures: Measures,
    questions: list[Question],
    population: Population,
    answers: Answers,
    empty: Mask,
) -> list[str]:
    """`empty` marks the intervals that say nothing."""
    data, subjects = measures.data, partial(_subjects, questions)
    notes = _gap_notes(data, questions, population, answers, subjects)
    lacking = np.isnan(answers.inference.std_error).all(axis=1) & (answers.support > 0)
    if (unchecked := answers.unchecked.sum(axis=1) > 0).any():
        notes.append(
            f"The codes cannot give {subjects(unchecked)}: it rests on a group or a range of "
            "values in which no document is coded. Code some of those, as sample_documents(by=...) "
            "does, or merge levels."
        )
    lacking &= ~unchecked
    if lacking.any() and measures.has_errors:
        notes.append(single_cluster_note(data, subjects(lacking)))
    names, unstable = data.all_groups().cluster_names, answers.errors.of_topics > 0.5
    units = f"groups of `{names}`" if names else "documents"
    more = units.split()[0] + ", not longer ones" if measures.sample is None else "coded documents"
    causes = {
        f"the estimate rests on a few {units}, which differ so much": empty & ~unstable,
        "the chains found such different versions of the topic": empty & unstable,
    }
    remedies = (
        f"It takes more {more}",
        "Fit fewer topics, or merge some",
    )
    for (cause, cells), remedy in zip(causes.items(), remedies, strict=True):
        if topics := np.array(measures.names)[cells.any(axis=0)].tolist():
            notes.append(
                f"The data cannot tell {subjects(cells)} for {listing(topics, _MOST_NAMED)}: "
                f"{cause} that an interval would hold every possible value. {remedy}."
            )
    decisive = answers.errors.decisive
    for document in np.unique(decisive[decisive >= 0]).astype(int)[:_MOST_NAMED]:
        notes.append(
            f"One document decides {subjects(decisive == document)}: without "
            f"it an estimate would move by over a standard error. It is "
            f"{_unusual(data, population, document)}. Check that value, and refit without the row "
            "to see what depends on it."
        )
    return notes + _group_notes(data, questions, population)


def _subjects(questions: list[Question], rows: Mask) -> str:
    hit = rows.reshape(len(questions), -1).any(axis=1)
    names = (f"{q.variable} {q.contrast}".strip() for q in np.array(questions)[hit])
    return listing(dict.fromkeys(names), _MOST_NAMED)


def _unusual(data: ModelFrame, population: Population, document: int) -> str:
    """The row, and the column of the data that gives it the most leverage."""
    design, row = data.design, f"the row with index {listing(data.index[[document]].tolist())}"
    leverages, n = {"": population.mass[document] / population.mass.sum()}, data.counts
    for term in (term for term in design.terms if len(term.variables) == 1):
        if term.wide:
            columns = design.wide[:, term.start - design.n_dense : term.stop - design.n_dense]
            own = columns[[document]].power(2) @ (1 / np.maximum(n @ columns.power(2), 1))
        else:
            x = design.dense[:, term.start : term.stop]
            x = (x - np.average(x, 0, n)) * np.sqrt(n)[:, None]
            own = np.square(orthonormalize(x)[0][document])
        leverages[term.variables[0]] = max(own.sum(), leverages.get(term.variables[0], 0))
    if name := max(leverages, key=leverages.__getitem__):
        return f"{row}, where `{name}` is {show(data.frame[name].iloc[document])}"
    return f"{row}, which has {leverages['']:.0%} of all the weight"


def _gap_notes(
    data: ModelFrame,
    questions: list[Question],
    population: Population,
    answers: Answers,
    subjects: Callable[[Mask], str],
) -> list[str]:
    """Why some estimates are NaN, or are about only some of the documents."""
    notes, errors = [], answers.inference.std_error
    if answers.aliased.any() and (cause := weightless_levels(data, population.weights)):
        notes.append(f"The data cannot give {subjects(answers.aliased)}. {cause}")
    elif answers.aliased.any():
        notes.append(
            f"The data cannot give {subjects(answers.aliased)}: columns of the design are "
            "aliased, as when one variable determines another or a combination of levels has "
            "no documents with words. Remove a term, or merge levels. For a variable that is "
            "constant within a factor's levels, make that factor a random effect, (1 | factor)."
        )
    absent = (answers.support == 0) & ~answers.aliased
    # A curve that ends where its group's data end needs no warning.
    families = {question.family for question in questions}
    if absent.all() or (absent.any() and len(families) == 1):
        notes.append(
            f"The data cannot give {subjects(absent)}: the groups involved have no documents "
            "at the same values of a number or date. Ask for fewer levels or other values, or "
            "look at each group's own documents, with avg_predictions(by=...)."
        )
    if (partial := (answers.support > 0) & (answers.support < _NEARLY_ALL)).any():
        notes.append(
            f"For {subjects(partial)}, the average is over as few as "
            f"{answers.support[partial].min():.0%} of the documents: those for which the data "
            "cover what is asked. The column `support` of the table has each share."
        )
    if (same := (errors == 0).all(axis=1)).any() and questions[0].low is not None:
        notes.append(
            f"The formula gives both sides of {subjects(same)} the same columns, so it allows "
            "no effect. Compare values on either side of a term's cut."
        )
    return notes


def _group_notes(data: ModelFrame, questions: list[Question], population: Population) -> list[str]:
    """Differences between groups that the formula rules out must not pass for findings."""
    terms, groups = data.design.terms, list(population.groups.columns)
    if questions[0].low is None:
        if unread := [name for name in groups if name not in data.encoder.variables]:
            return [
                f"The formula does not read {listing(unread)}, so its groups differ here only "
                "through the other covariates. Add it to the formula to compare them."
            ]
        return []
    pairs = dict.fromkeys(
        (question.variable, other)
        for question in questions
        for other in (*groups, *question.at)
        if other != question.variable
        and (other in groups or len({q.at.get(other) for q in questions}) > 1)
    )
    apart = [
        f"{name}:{other}"
        for name, other in pairs
        if not any({name, other} <= set(term.variables) for term in terms)
    ]
    if not apart:
        return []
    return [
        f"The formula has no interaction {listing(apart)}, so these rows cannot show whether "
        "the effect differs between groups. Add the interaction and refit."
    ]
