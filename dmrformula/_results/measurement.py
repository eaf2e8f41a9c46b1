"""The object that `Results.measure` returns."""

from functools import cached_property
from typing import Any

import pandas as pd

from dmrformula._codes.documents import Documents, measured_documents
from dmrformula._measuring.effects import MeasuredEffects
from dmrformula._measuring.measurement import MeasuredCorpus
from dmrformula._messages import count
from dmrformula._report import measurement as report
from dmrformula._report.selection import Terms
from dmrformula._report.summary import choose_view
from dmrformula._report.tables import Summary
from dmrformula._results.codes import CodingMethods
from dmrformula._topics import labels
from dmrformula._topics.labels import Topics


class Measurement(CodingMethods):
    """Fitted topics in other documents, from `Results.measure`.

    Start with ``print(measured.summary())``.
    """

    def __init__(self, measured: MeasuredCorpus) -> None:
        self._measured, self._effects = measured, MeasuredEffects(measured)

    def __repr__(self) -> str:
        topics = count(len(self._measured.measures.names), "topic")
        return f"<{topics} measured in {count(self.nobs, 'document')}>"

    @property
    def nobs(self) -> int:
        """The number of documents behind the effects."""
        return int(self._measured.measures.data.counts.sum())

    @property
    def dropped(self) -> pd.DataFrame:
        """Each row that is left out of the effects, with its ``reason``."""
        return self._measured.dropped()

    def _documents(self) -> Documents:
        return measured_documents(self._measured.by_document)

    @cached_property
    def _shares(self) -> Any:
        return self._measured.source.table.shares()

    @property
    def doc_topics(self) -> Any:
        """Every row's topic shares, from its words alone; NaN if none of them is known.

        For a Dask frame this is a lazy Dask frame with the same partitions. Short documents' shares
        are pulled towards the fit's mean, so compare groups with `avg_comparisons`.
        """
        return self._shares.copy()

    def summary(
        self,
        *,
        topics: Topics = None,
        terms: Terms = None,
        alpha: float = 0.05,
        adjust: str | None = None,
        full: bool = False,
    ) -> Summary:
        """The topics' shares and the effects on them, with arguments as in `Results.summary`."""
        fit, measures = self._measured.source.fit, self._measured.measures
        view = choose_view(fit, labels.chosen(fit, topics), terms, alpha, adjust, full, measures)
        return report.summary(self._measured, view, *self._effects.defaults(alpha))
