"""The documents to be coded, whether they were fitted or measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._engine.fit import Fit
from dmrformula._formula import ModelFrame
from dmrformula._measuring.measurement import MeasuredCorpus
from dmrformula._measuring.tables import PandasTable
from dmrformula._messages import listing
from dmrformula._statistics.least_squares import Floats
from dmrformula._text import Corpus, display_texts


@dataclass(frozen=True, eq=False)
class Documents:
    """What is costly to get is a function, since a sheet needs little of it.

    Attributes
    ----------
    shares
        Gives the shares (D, K) of the `fit`'s topics.
    corpus
        Gives the words and any landmarks, if they are at hand.
    texts
        Gives the texts at some positions. None for a fit that was saved without them.
    vectors
        With embeddings, those of a fit that has not been saved.
    """

    fit: Fit
    data: ModelFrame
    lengths: NDArray[np.int64]
    shares: Callable[[], Floats]
    corpus: Callable[[], Corpus | None]
    texts: Callable[[NDArray[np.intp]], list[str]] | None
    vectors: NDArray[np.floating] | None = None

    def __post_init__(self) -> None:
        if not (index := self.data.index).is_unique:
            raise ValueError(
                "Codes are matched to documents by the data's index, which repeats "
                f"{listing(index[index.duplicated()].unique().tolist(), 3)}. Run "
                "df = df.reset_index(drop=True), and fit or measure again."
            )


def fitted_documents(fit: Fit) -> Documents:
    text, raw = fit.text, fit.text.raw
    texts = None if raw is None else lambda rows: display_texts(raw.iloc[rows])
    shares, corpus = lambda: fit.estimates.theta, lambda: text.corpus
    return Documents(fit, fit.data, text.lengths, shares, corpus, texts, text.vectors)


def measured_documents(study: MeasuredCorpus) -> Documents:
    fit, table, measures = study.source.fit, study.source.table, study.measures
    columns = list(table.fixed.text_columns)
    local = isinstance(table, PandasTable)

    def shares() -> Floats:
        return (table.shares() if local else table.shares().compute()).to_numpy()[study.rows]

    def corpus() -> Corpus | None:
        if not isinstance(table, PandasTable):  # Dask's text stays on its workers
            return None
        every = table.fixed.encoder.encode(table.frame[columns])[0]
        used = np.bincount(study.rows, minlength=every.n_documents) > 0
        return replace(every, landmarks=table.landmarks).take(used)

    def texts(rows: NDArray[np.intp]) -> list[str]:
        text, at = table.frame[columns], study.rows[rows]
        return display_texts(text.iloc[at] if local else _fetch(text, at))

    return Documents(fit, measures.data, measures.lengths, shares, corpus, texts)


def _fetch(frame: "pd.DataFrame", rows: NDArray[np.intp]) -> pd.DataFrame:
    """A Dask frame's rows at these positions."""
    import dask

    parts, order = frame.to_delayed(), np.argsort(rows)
    starts = np.cumsum([0, *dask.compute(*map(dask.delayed(len), parts))])
    wanted = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
    each = zip(parts, wanted, starts[:-1], strict=True)
    found = dask.compute(*(part.take(own - start) for part, own, start in each if own.size))
    return pd.concat(found).iloc[np.argsort(order)]
