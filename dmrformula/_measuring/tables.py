"""A pandas or a Dask frame, read part by part. Dask is imported only by those who pass one."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dmrformula._measuring.partitions import BAR, ScoredPartitions
from dmrformula._measuring.parts import FixedTopics, Part
from dmrformula._progress import bar
from dmrformula._text import Corpus
from dmrformula._text.embeddings.encoders import as_encoder

Result = TypeVar("Result")

_ROWS, _CHARACTERS = 200_000, 30_000_000  # in one part of a pandas frame
KEEP_OBJECTS = (
    "Dask turns Python objects into strings unless, before you make its frame, you call "
    'dask.config.set({"dataframe.convert-string": False}).'
)


def is_dask_frame(data: Any) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame)


@dataclass(frozen=True, eq=False)
class PandasTable:
    """Parts bound the memory that tokens take."""

    frame: pd.DataFrame
    landmarks: Corpus | None
    fixed: FixedTopics
    progress: bool

    def score(self, columns: list[str]) -> Part:
        return Part.join(list(self._each(partial(self.fixed.score, columns=columns))))

    def shares(self) -> pd.DataFrame:
        return pd.concat(self._each(self.fixed.shares))

    def _each(self, work: Callable[[pd.DataFrame, Corpus | None], Result]) -> Iterator[Result]:
        n = len(self.frame)
        some = self.frame[list(self.fixed.text_columns)].iloc[:: max(n // 200, 1)].to_numpy()
        size = sum(len(cell) for cell in some.flat if hasattr(cell, "__len__")) / len(some)
        step = int(np.clip(_CHARACTERS / max(size, 1), 1, _ROWS))
        with bar(n, self.progress, unit=" documents", **BAR) as shown:
            for start in range(0, n, step):
                landmarks = self.landmarks and self.landmarks.take(
                    np.arange(n) // step == start // step
                )
                yield work(part := self.frame.iloc[start : start + step], landmarks)
                shown.update(len(part))


@dataclass(frozen=True, eq=False)
class DaskTable:
    """Each partition is one task that depends on no other, so Dask can repeat it.

    `embeddings` are from `on_partitions`.
    """

    frame: Any
    embeddings: Any
    fixed: FixedTopics
    progress: bool

    def score(self, columns: list[str]) -> ScoredPartitions:
        import dask

        fixed, score = dask.delayed(self.fixed, traverse=False), dask.delayed(FixedTopics.score)
        partitions = self.frame.to_delayed()
        vectors = [dask.delayed(self.embeddings, traverse=False)] * len(partitions)
        if hasattr(self.embeddings, "to_delayed"):
            vectors = self.embeddings.to_delayed()
        tasks = [score(fixed, *own, columns) for own in zip(partitions, vectors, strict=True)]
        return ScoredPartitions(tasks, self.progress)

    def shares(self) -> Any:
        meta = dict.fromkeys(self.fixed.names, "float64")
        return self.frame.map_partitions(self.fixed.shares, self.embeddings, meta=meta)


def on_partitions(frame: Any, embeddings: Any) -> Any:
    """An encoder, or vectors in a Dask series or frame that is partitioned like `frame`."""
    import dask.array
    import dask.dataframe

    if isinstance(embeddings, str) and embeddings in frame.columns:
        embeddings = frame[embeddings]
    if not dask.is_dask_collection(embeddings):
        if embeddings is not None and as_encoder(embeddings) is None:
            raise TypeError(
                "Vectors in memory cannot be matched to a Dask frame's rows. Make them a column of "
                "the frame, and pass its name as embeddings=; or pass the encoder."
            )
        return as_encoder(embeddings)
    if is_array := isinstance(embeddings, dask.array.Array):
        embeddings = embeddings.rechunk(dict.fromkeys(range(1, embeddings.ndim), -1))
    if embeddings.npartitions != frame.npartitions:
        raise ValueError(
            f"embeddings has {embeddings.npartitions:,} partitions, and the data have "
            f"{frame.npartitions:,}. Partition them alike, or make the vectors a column."
        )
    if isinstance(getattr(embeddings, "dtype", None), pd.StringDtype):
        raise TypeError(f"The vectors are strings. {KEEP_OBJECTS}")
    return dask.dataframe.from_dask_array(embeddings, index=frame.index) if is_array else embeddings
