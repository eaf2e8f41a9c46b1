"""The object that `dmr` returns."""

from typing import TYPE_CHECKING, NoReturn

import pandas as pd

from dmrformula._results.coefficients import CoefficientMethods
from dmrformula._results.correlation import CorrelationMethods
from dmrformula._results.draws import DrawMethods
from dmrformula._results.effects import EffectMethods
from dmrformula._results.plots import PlotMethods
from dmrformula._results.prediction import PredictionMethods
from dmrformula._results.publishing import PublishingMethods
from dmrformula._results.saving import SaveMethods
from dmrformula._results.scoring import ScoreMethods
from dmrformula._results.topics import TopicMethods

_OUR_SPELLING = {
    "fit": "dmr() has already fitted the model; use its result directly",
    "coef": "use .params",
    "coef_": "use .params",
    "get_margeff": "use .avg_comparisons() or .avg_slopes()",
}


class Results(
    CoefficientMethods,
    DrawMethods,
    EffectMethods,
    PredictionMethods,
    ScoreMethods,
    SaveMethods,
    CorrelationMethods,
    PublishingMethods,
    PlotMethods,
    TopicMethods,
):
    """A fitted topic model, from `dmr` or `load`. It cannot be changed.

    Topics are named ``topic_1``, ``topic_2`` and so on, and per-document output carries the
    input's index. Start with ``print(fit.summary())``.
    """

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self._fit.encoder.formula

    @property
    def nobs(self) -> int:
        """The number of documents used."""
        return len(self._fit.index)

    @property
    def n_topics(self) -> int:
        """The number of topics, not counting a pooled ``other``."""
        return self._fit.estimates.n_topics - self._fit.estimates.has_other

    @property
    def dropped(self) -> pd.DataFrame:
        """Each input row that was left out, with its ``reason``."""
        return self._fit.dropped.copy()

    def __repr__(self) -> str:
        size = f"{self.nobs:,} documents, {self.n_topics} topics"
        return f"<Results of {self._fit.model.name.upper()}: {self.formula!r}, {size}>"

    if not TYPE_CHECKING:  # type checkers would otherwise accept any attribute

        def __getattr__(self, name: str) -> NoReturn:
            hint = f": {_OUR_SPELLING[name]}" if name in _OUR_SPELLING else ""
            message = f"Results has no attribute {name!r}{hint}."
            raise AttributeError(message, name=name, obj=self)
