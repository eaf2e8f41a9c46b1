"""Tables of coefficients."""

from functools import cached_property

import numpy as np
import pandas as pd

from dmrformula._analysis.coefficients import coefficient_inference
from dmrformula._analysis.intervals import Inference, adjust_p_values
from dmrformula._models.estimates import Floats
from dmrformula._results.base import Base
from dmrformula._settings import check_flag

CONCENTRATION = "concentration"


class CoefficientMethods(Base):
    """The part of `Results` that tabulates coefficients."""

    @cached_property
    def _inference(self) -> Inference:
        return coefficient_inference(self._fit)

    def _by_term_and_topic(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self._terms, self._topics, copy=True)

    def _without_intercept(self, values: Floats) -> Floats:
        """A zero intercept is no hypothesis of interest, and its test is not calibrated."""
        values = values.copy()
        values[: int(self._fit.design.has_intercept)] = np.nan
        return values

    @property
    def params(self) -> pd.DataFrame:
        """Posterior means of the coefficients on your scale, terms by topics.

        For DMR these are lambda, so that ``alpha = exp(X @ params)``. For DCNT they are the
        log-odds of a topic against all later ones, so the last topic has none (NaN), nor
        has a pooled ``other`` after it.
        """
        return self._by_term_and_topic(self._fit.estimates.coef)

    @property
    def bse(self) -> pd.DataFrame:
        """Standard errors of `params`."""
        self._fit.require_draws("bse")
        return self._by_term_and_topic(self._inference.std_error)

    @property
    def tvalues(self) -> pd.DataFrame:
        """`params` over `bse`; NaN for the intercept, which gets no test."""
        self._fit.require_draws("tvalues")
        return self._by_term_and_topic(self._without_intercept(self._inference.statistic))

    @property
    def pvalues(self) -> pd.DataFrame:
        """Two-sided p-values of `params`; NaN for the intercept, which gets no test."""
        self._fit.require_draws("pvalues")
        return self._by_term_and_topic(self._without_intercept(self._inference.p_value))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Intervals for the coefficients.

        Parameters
        ----------
        alpha
            The significance level: 0.05 gives 95% intervals.

        Returns
        -------
        pandas.DataFrame
            Indexed by topic and term, with columns ``lower`` and ``upper``.
        """
        self._fit.require_draws("conf_int")
        lower, upper = self._inference.interval(alpha)
        index = pd.MultiIndex.from_product([self._topics, self._terms])
        return pd.DataFrame({"lower": lower.T.ravel(), "upper": upper.T.ravel()}, index)

    def tidy(
        self, *, alpha: float = 0.05, relative: bool = False, adjust: str | None = None
    ) -> pd.DataFrame:
        """The coefficients as a long table.

        Parameters
        ----------
        alpha
            The significance level: 0.05 gives 95% intervals.
        relative
            Centre each term's coefficients over topics, and add their mean as the topic
            ``"concentration"``. DMR only.
        adjust
            ``"holm"`` or ``"fdr_bh"`` adjusts the p-values for all the tests in the table.
            Intervals stay as they are.

        Returns
        -------
        pandas.DataFrame
            Columns ``topic``, ``term``, ``estimate``, ``std_error``, ``statistic``, ``p_value``,
            ``conf_low`` and ``conf_high``. Intercepts and concentration get no test. After
            ``draws=0`` there are only estimates.
        """
        relative = check_flag("relative", relative)
        inference = coefficient_inference(self._fit, True) if relative else self._inference
        columns, topics = inference.columns(alpha), [*self._topics, *[CONCENTRATION] * relative]
        for test in ("statistic", "p_value"):
            columns[test] = self._without_intercept(columns[test])
            columns[test][:, len(self._topics) :] = np.nan
        columns["p_value"] = adjust_p_values(columns["p_value"], adjust)
        labels = pd.MultiIndex.from_product([topics, self._terms], names=["topic", "term"])
        values = {name: column.T.flatten() for name, column in columns.items()}
        return pd.DataFrame(values, labels).reset_index()
