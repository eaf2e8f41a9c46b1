"""Effects in measured documents, whose cells are divided as far as a question needs."""

from typing import Any

import pandas as pd

from dmrformula._effects.populations import LENGTHS, group_names
from dmrformula._effects.questions import Question
from dmrformula._effects.tables import By, Effects
from dmrformula._measuring.measurement import MeasuredCorpus
from dmrformula._messages import listing


class MeasuredEffects(Effects):
    """A cell's documents must have one group of `by`, and one weight."""

    def __init__(self, study: MeasuredCorpus) -> None:
        super().__init__(study.measures)
        self._study = study
        self._latest: dict[tuple[str, ...], Effects] = {}

    def table_with_notes(
        self, questions: list[Question], by: By, weights: Any, alpha: float, adjust: str | None
    ) -> tuple[pd.DataFrame, list[str]]:
        effects = self._divided(by, weights)
        return Effects.table_with_notes(effects, questions, by, weights, alpha, adjust)

    def _divided(self, by: By, weights: Any) -> Effects:
        source = self._study.source
        if source.division is None:
            return self
        if hasattr(weights, "compute"):
            raise TypeError(
                "weights is on Dask. Make it a column of the frame that you measure, and pass that "
                "column's name."
            )
        if weights is not None and not isinstance(weights, str):
            return Effects(self._study.by_document.measures)
        kept = [x for x in source.table.frame.columns if x not in source.table.fixed.text_columns]
        by_length = weights == LENGTHS and LENGTHS not in kept
        named = group_names(by) + ([] if weights is None or by_length else [weights])
        if lacking := [name for name in named if name not in kept]:
            raise ValueError(
                f"{listing(lacking)} is not among the columns kept: {listing(kept, 20)}. A Dask "
                "frame's other columns of strings are kept only if measure(columns=...) names them."
            )
        more = [name for name in dict.fromkeys(named) if name not in source.division.columns]
        if not (key := (*more, *[LENGTHS] * by_length)):
            return self
        if key not in self._latest:
            self._latest = {key: Effects(self._study.divided(more, by_length))}
        return self._latest[key]
