"""Average predictions, comparisons and slopes, all from one regression of the shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._effects.measures import Measures
from dmrformula._effects.populations import Population
from dmrformula._effects.questions import Question
from dmrformula._effects.scenarios import FiniteDifference, Label, Scenario, Step, distance, realize
from dmrformula._effects.share_regression import Errors, ShareRegression
from dmrformula._effects.support import Mask, Support
from dmrformula._formula import Design, ModelFrame
from dmrformula._statistics.intervals import Inference
from dmrformula._statistics.least_squares import Codes, Floats

SHARE_REGRESSION = "share regression"

_ENCODED_ROWS, _GRADIENT_CELLS = 20_000, 20_000_000


@dataclass(frozen=True, eq=False)
class Answers:
    """Rows run through the groups within each question, and columns through the topics.

    Attributes
    ----------
    sizes
        The topic's share, at the values compared or over all documents, whichever is larger.
    support
        The share of each row's documents that it is averaged over. At zero, the estimate is NaN.
    aliased
        The rows that have no support because columns of the design are aliased.
    unchecked
        The estimates that are NaN because they would rest on documents like which none is coded.
    """

    inference: Inference
    sizes: Floats
    errors: Errors
    support: Floats
    aliased: NDArray[np.bool_]
    unchecked: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class _Counterfactual:
    """The distinct rows of the data under a scenario, and each document's position among them."""

    frame: pd.DataFrame
    design: Design
    rows: Codes


class Estimator:
    """Estimates effects from one record, and keeps what is costly between calls."""

    def __init__(self, measures: Measures) -> None:
        self._measures, self._data = measures, measures.data

    @cached_property
    def _unweighted(self) -> ShareRegression:
        return self._regress(np.ones(len(self._data.index)))

    def _regress(self, weights: Floats) -> ShareRegression:
        given, weights = self._measures, weights * self._measures.is_read
        if not weights.any():
            raise ValueError("weights is zero for every document that has words.")
        return ShareRegression(
            given.data.design,
            given.scores,
            weights / np.average(weights, weights=given.data.counts),
            given.data.groups,
            given.draws,
            given.merged_into,
            given.sample,
            given.cells,
        )

    def regression(self, weights: Floats | None = None) -> ShareRegression:
        return self._unweighted if weights is None else self._regress(weights)

    def answer(self, questions: Sequence[Question], population: Population) -> Answers:
        regression = self.regression(population.weights)
        masks, aliased = self._supports(questions, population, regression)
        support = np.concatenate([population.share_of(mask) for mask in masks])
        found = np.full((2 + len(Errors._fields), len(support), len(self._measures.names)), np.nan)
        averages = self._averages(questions, masks, population, regression)
        answered, step = np.flatnonzero(support), max(_GRADIENT_CELLS // regression.coef.size, 1)
        for rows in (answered[start : start + step] for start in range(0, answered.size, step)):
            estimates, levels, gradients, sampled = map(
                np.array, zip(*islice(averages, step), strict=True)
            )
            found[0, rows], found[1, rows] = estimates, np.maximum(levels, regression.mean_shares)
            if self._measures.has_errors:
                found[2:, rows] = regression.errors(gradients.T, sampled.T)
        inference, errors = Inference(found[0], *found[2:4]), Errors(*found[2:])
        unchecked = np.isnan(errors.of_coding) & (support > 0)[:, None]
        unchecked &= self._measures.sample is not None
        found[:, unchecked] = np.nan
        return Answers(inference, found[1], errors, support, aliased & (support == 0), unchecked)

    def _supports(
        self, questions: Sequence[Question], population: Population, regression: ShareRegression
    ) -> tuple[list[Mask], Mask]:
        """Each question's documents; and for each row, whether aliasing took some away."""
        support, masks, aliased = Support(self._data, population), [], []
        sides = _sides(self._data, questions)
        for question in questions:
            within = np.logical_and.reduce([support.of(each) for each in question.scenarios])
            estimable = within.copy()
            own = list(islice(sides, len(question.scenarios) * regression.x.has_aliases))
            if own and question.per_unit:
                designs = (side.design for side in own)
                estimable &= regression.x.has_estimable_slope(*designs)[own[0].rows]
            else:
                for side in own:
                    estimable &= regression.x.is_estimable(side.design)[side.rows]
            masks.append(estimable)
            aliased.append(population.share_of(within & ~estimable) > 0)

        # Predictions that will be set side by side must be about the same documents.
        common: dict[Scenario, Mask] = {}
        for question, mask in zip(questions, masks, strict=True):
            if question.family is not None:
                unanswered = (population.share_of(mask) == 0)[population.codes]
                common[question.family] = common.get(question.family, True) & (mask | unanswered)
        for question, mask in zip(questions, masks, strict=True):
            if question.family is not None:
                mask &= common[question.family]
        return masks, np.concatenate(aliased)

    def _averages(
        self,
        questions: Sequence[Question],
        masks: list[Mask],
        population: Population,
        regression: ShareRegression,
    ) -> Iterator[tuple[Floats, Floats, Floats, Mask]]:
        """For each supported row: estimates and shares (K,), gradients (F, K), and `_sampled`."""
        sides = _sides(self._data, questions)
        for question, mask in zip(questions, masks, strict=True):
            own = list(islice(sides, len(question.scenarios)))
            predicted = [regression.predict(side.design) for side in own]
            scale = np.ones(own[0].design.n_rows)
            if question.per_unit:
                scale = 1 / distance(*(side.frame[question.variable] for side in own))
            for members in population.members:
                if not (mass := population.mass[members] * mask[members]).any():
                    continue
                weights = scale * np.bincount(own[0].rows[members], mass / mass.sum(), len(scale))
                shares, gradients = zip(
                    *(_average(x.design, *p, weights) for x, p in zip(own, predicted, strict=True)),
                    strict=True,
                )
                # An unbiased estimate of an absent topic's share is below zero half of the time.
                valid = np.array(shares)
                valid = valid if question.per_unit else regression.nearest_shares(valid)
                estimate, gradient = valid[0] - sum(valid[1:]), gradients[0] - sum(gradients[1:])
                yield (
                    estimate,
                    valid.mean(axis=0),
                    gradient,
                    _sampled(self._data.design, gradients[0]),
                )


def _average(
    design: Design, shares: Floats, slopes: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    if (used := np.flatnonzero(weights)).size < len(weights) // 2:
        design, shares, slopes, weights = (
            design.take(used),
            shares[used],
            slopes[used],
            weights[used],
        )
    slopes = slopes * weights[:, None]
    return weights @ shares, np.vstack([design.dense.T @ slopes, design.wide.T @ slopes])


def _sampled(design: Design, gradient: Floats) -> Mask:
    """The columns of random effects over whose levels an average runs, unless it has only one."""
    sampled = np.zeros(len(gradient), bool)
    for term in design.random_terms:
        own = slice(term.start, term.stop)
        sampled[own] = gradient[own].any(axis=1).sum() > 1
    return sampled


def distinct_rows(frame: pd.DataFrame) -> tuple[Codes, Codes]:
    """The first of each distinct row, and every row's position among those."""
    codes = np.zeros(len(frame), np.intp)
    for _, values in frame.items():
        codes = pd.factorize(codes * len(frame) + pd.factorize(values)[0])[0]
    return np.unique(codes, return_index=True)[1], codes


def _sides(data: ModelFrame, questions: Sequence[Question]) -> Iterator[_Counterfactual]:
    """Every scenario in turn. Encoding has a large fixed cost, so many are encoded at once."""
    distinct: dict[frozenset[str], tuple[pd.DataFrame, Codes]] = {}
    waiting: list[tuple[pd.DataFrame, Codes]] = []
    for position, question in enumerate(questions, 1):
        for scenario in question.scenarios:
            fixed = frozenset(
                n for n, x in scenario if not isinstance(x, Label | FiniteDifference | Step)
            )
            if fixed not in distinct:
                first, rows = distinct_rows(data.frame.drop(columns=list(fixed)))
                distinct[fixed] = data.frame.iloc[first], rows
            frame, rows = distinct[fixed]
            waiting.append((realize(scenario, frame, data.encoder.variables), rows))
        if position == len(questions) or sum(len(x) for x, _ in waiting) >= _ENCODED_ROWS:
            stacked = pd.concat([frame for frame, _ in waiting], ignore_index=True)
            design, start = data.design.take(np.zeros(len(stacked), np.intp)), 0
            if len(stacked.columns):
                design = data.encoder.encode(stacked, quiet=True)
            for frame, rows in waiting:
                yield _Counterfactual(frame, design.take(slice(start, start + len(frame))), rows)
                start += len(frame)
            waiting = []
