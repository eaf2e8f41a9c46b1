"""The regression of documents' scores on a design, and the errors of what follows from it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from dmrformula._effects.coding import CodedSample
from dmrformula._effects.errors import TopicErrors
from dmrformula._effects.fractional_logit import fit_apart, fit_scores, nearest_shares, softmax
from dmrformula._effects.linearization import Linearization
from dmrformula._effects.measures import Cells, ShareDraws
from dmrformula._effects.regressors import Regressors
from dmrformula._formula import Design
from dmrformula._models.estimates import add_up
from dmrformula._statistics.groups import Groups
from dmrformula._statistics.least_squares import Floats
from dmrformula._statistics.sandwich import Dependence

_BLOCK_CELLS = 1_000_000


class Errors(NamedTuple):
    """By estimate and topic.

    Attributes
    ----------
    of_topics
        The share of the variance that comes from not knowing the topics.
    of_coding
        The share that comes from coding only a sample; NaN where no code checks the estimate.
    of_seed
        The estimate's Monte Carlo variance, as a share of the whole.
    decisive
        The position of a document that decides the estimate, or -1.
    """

    std_error: Floats
    df: Floats
    of_topics: Floats
    of_coding: Floats
    of_seed: Floats
    decisive: Floats


class ShareRegression:
    """A fractional logit of `scores` (D, K). Topic k is reported at ``merged_into[k]``.

    The codes of a `sample` do not compete for a document, so each has a logit of its own.
    """

    def __init__(
        self,
        design: Design,
        scores: Floats,
        weights: Floats | None,
        groups: Groups,
        draws: ShareDraws | None = None,
        merged_into: NDArray[np.intp] | None = None,
        sample: CodedSample | None = None,
        cells: Cells | None = None,
    ) -> None:
        self.x, self.groups, self._draws = Regressors(design, weights, groups.counts), groups, draws
        self._into, self._dependence = merged_into, Dependence(groups, design.n_rows)
        self._sample, self._cells = sample, cells
        self.coef, self.step, fitted, penalties = (
            fit_scores(self.x, scores, cells=cells)
            if sample is None
            else fit_apart(self.x, scores, sample.start(self.x))
        )
        self._scores, self._fitted = self.add_up(scores), self.add_up(fitted)
        self.mean_shares = np.average(self._fitted, axis=0, weights=self.x.weights)
        self._gaps = self._scores - self.predict(design)[0]
        self._penalties = self.add_up(penalties) / self.add_up(np.ones(scores.shape[1]))

    def add_up(self, shares: Floats) -> Floats:
        """Shares of the regression's topics as those of the reported ones."""
        return shares if self._into is None else add_up(shares, self._into)

    def nearest_shares(self, estimates: Floats) -> Floats:
        return nearest_shares(estimates) if self._sample is None else np.clip(estimates, 0, 1)

    def predict(self, design: Design) -> tuple[Floats, Floats]:
        """Each row's shares, and their derivatives in a topic's log-odds against the rest."""
        if self._sample is not None:
            shares = expit(design.predictor(self.coef))
            slopes = shares * (1 - shares)
            return shares + slopes * design.predictor(self.step), slopes
        shares, change = softmax(design.predictor(self.coef)), design.predictor(self.step)
        change += 1 - np.einsum("dk,dk->d", change, shares)[:, None]
        change *= shares
        shares = self.add_up(shares)
        return self.add_up(change), shares * (1 - shares)

    def shares_without(self, design: Design, columns: NDArray[np.intp]) -> Floats:
        """The fitted shares with these columns at their means."""
        own = np.isin(np.arange(len(self.coef)), columns)[:, None]
        mean = np.average(design.predictor(self.coef * own), axis=0, weights=self.x.weights)
        return self.add_up(softmax(design.predictor(self.coef * ~own) + mean))

    def linearize(self, topic: int, at: Floats | None = None) -> TopicErrors:
        """Around the fitted shares, or around those given (D, K)."""
        fitted = np.clip((self._fitted if at is None else at)[:, topic], 1e-12, 1 - 1e-12)
        problem = Linearization(self.x, fitted, self._penalties[:, topic])
        within = self._cells.merged_variances[:, topic] if self._cells else np.zeros(len(fitted))
        given = self._scores[:, topic], fitted, self._gaps[:, topic], within
        draws = self._draws and self._draws.of_topic(topic)
        sample = self._sample and self._sample.of_code(topic)
        return TopicErrors(problem, *given, self._dependence, draws, sample)

    def errors(self, gradients: Floats, sampled: NDArray[np.bool_] | None = None) -> Errors:
        """The errors (Q, K) of some estimates.

        Their `gradients` (K, F, Q) are in the coefficients of one topic against the rest. The
        random levels that are `sampled` (F, Q) stand for a population, and others for themselves.
        """
        found = np.empty((len(Errors._fields), gradients.shape[2], len(gradients)))
        for topic, own in enumerate(gradients):
            errors = self.linearize(topic)
            problem, step = errors.problem, max(_BLOCK_CELLS // len(errors.residuals), 16)
            for start in range(0, own.shape[1], step):
                some = slice(start, start + step)
                influence = problem.influence(own[:, some])
                if sampled is not None and sampled[:, some].any():
                    levels = problem.sampling_influence(own[:, some], sampled[:, some])
                    influence[problem.n_documents :] += levels
                parts = errors.variance(influence)
                found[:, some, topic] = *parts, errors.decisive(influence, parts[0])
        # Where a lone cluster lacks a topic, only the other topics show that it decides.
        found[0, np.isnan(found[0]).any(axis=1)] = np.nan
        df = np.nan_to_num(found[1], nan=np.inf, posinf=np.inf)
        return Errors(np.sqrt(found[0]), df, *found[2:])
