"""Which topics go together."""

from functools import cached_property

import numpy as np
import pandas as pd

from dmrformula._analysis.correlation import (
    correlation_errors,
    correlation_interval,
    correlation_moments,
)
from dmrformula._models.estimates import Floats
from dmrformula._results.base import Base


class CorrelationMethods(Base):
    """The part of `Results` that relates topics to each other."""

    @cached_property
    def _correlation_moments(self) -> tuple[Floats, Floats]:
        return correlation_moments(self._fit.estimates)

    @cached_property
    def _correlation_errors(self) -> Floats:
        return correlation_errors(self._fit, self._correlation_moments[1])

    def topic_corr(self) -> pd.DataFrame:
        """Correlations of topic shares across documents.

        They include what the covariates explain, and lean negative because shares sum to 1.
        DMR's prior has no correlations of its own, so it understates them in short documents.

        Returns
        -------
        pandas.DataFrame
            Posterior means, topics by topics.

        See Also
        --------
        topic_pairs : The same as a sorted table, with intervals.
        """
        self._fit.require_draws("topic_corr")
        return pd.DataFrame(self._correlation_moments[0], self._topics, self._topics, copy=True)

    def topic_pairs(self, *, alpha: float = 0.05) -> pd.DataFrame:
        """Every pair of topics with the correlation of their shares, highest first.

        Errors allow for the uncertainty of each document's shares, and for the documents being a
        sample (of clusters, given ``cluster``). A pooled ``other`` is left out.

        Parameters
        ----------
        alpha
            The significance level: 0.05 gives 95% intervals.

        Returns
        -------
        pandas.DataFrame
            Columns ``topic_a``, ``topic_b``, ``estimate``, ``std_error``, ``conf_low`` and
            ``conf_high``.
        """
        fit = self._fit
        fit.require_draws("topic_pairs")
        first, second = np.triu_indices(fit.estimates.n_topics - fit.estimates.has_other, 1)
        estimate = self._correlation_moments[0][first, second]
        std_error = self._correlation_errors[first, second]
        low, high = correlation_interval(fit, estimate, std_error, alpha)
        topics = {"topic_a": self._topics[first], "topic_b": self._topics[second]}
        values = {"estimate": estimate, "std_error": std_error, "conf_low": low, "conf_high": high}
        pairs = pd.DataFrame(topics | values)
        return pairs.sort_values("estimate", ascending=False, kind="stable", ignore_index=True)
