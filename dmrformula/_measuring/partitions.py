"""A Dask frame's scores, which stay on its workers. Dask is imported only by those who pass one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dmrformula._measuring.cells import Division, Hashes, Pool, hashable, merge
from dmrformula._measuring.parts import Part
from dmrformula._parallel import current_client
from dmrformula._progress import bar, bar_options

BAR = {"desc": "measuring", "delay": 2}
_FETCHED_AT_ONCE, _COMPARED_AT_ONCE = 8, 2_000_000
# In a larger cell no document has the leverage to decide an estimate, so none need be named.
_MOST_APART = 5
_HEAD = 1000


class ScoredPartitions:
    """Runs the `tasks`, each of which gives a `Part`, and keeps their results where they are.

    Attributes
    ----------
    sizes
        Each partition's rows.
    numbered
        Whether rows are named by position. Dask's usual index starts again in each partition.
    copies
        The fingerprints of the texts that occur more than once.
    """

    def __init__(self, tasks: list[Any], progress: bool) -> None:
        import dask
        from tqdm.dask import TqdmCallback

        self._tasks, self._client, self.numbered = tasks, current_client(), False
        with TqdmCallback(unit=" tasks", **bar_options(2 * len(tasks), progress), **BAR):
            self._held = dask.persist(*tasks)
        sizes = [dask.delayed(_size)(part) for part in self._held]
        self.sizes = self._follow(sizes, progress) if self._client else dask.compute(*sizes)
        if not any(self.sizes):
            raise ValueError("The new data have no rows.")
        labels = [dask.delayed(len)(pile) for pile in self._repeated(_labels)]
        texts, labels = dask.compute(self._repeated(_texts), labels)
        self.copies, self.numbered = np.concatenate(texts), any(labels)
        self._digests = self.fetch(_digest) if self._client else ()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the scores, and no client."""
        import dask

        parts = [dask.delayed(part, traverse=False) for part in dask.compute(*self._parts())]
        return vars(self) | {"_client": None, "_held": parts, "_tasks": []}

    def pool(self, division: Division) -> tuple[Division, Pool]:
        """The cells, and the division that gives them, in which the smallest are taken apart."""
        pool = self._pool(division := replace(division, apart=division.apart[:0]))
        if (small := (pool.counts > 1) & (pool.counts <= _MOST_APART)).any():
            division = replace(division, apart=pool.keys[small])
            del pool
            pool = self._pool(division)
        return division, pool

    def fetch(self, work: Callable[[Part], Any] = lambda part: part) -> Sequence[Any]:
        """What `work` makes of each part that has rows."""
        import dask

        return dask.compute(*self._each(work))

    def head(self) -> pd.DataFrame:
        """The covariates of the first documents."""
        return self._each(_head)[0].compute()

    def _follow(self, tasks: list[Any], progress: bool) -> Sequence[Any]:
        """Compute on a cluster, with a bar. An error or Ctrl-C stops all of the work."""
        from distributed import as_completed

        futures = self._client.compute(tasks)
        try:
            with bar(len(futures), progress, unit=" partitions", **BAR) as shown:
                for future in as_completed(futures):
                    future.result()
                    shown.update()
        except BaseException:
            self._client.cancel([futures, self._held])
            raise
        return self._client.gather(futures)

    def _parts(self) -> Sequence[Any]:
        """A client that has closed has taken the scores with it, so they are made again, once."""
        import dask

        if self._client not in (None, client := current_client()):
            gone = "The client that held the scores has closed, and the data {}. Measure again."
            try:
                held = dask.persist(*self._tasks)
                found = dask.compute(*map(dask.delayed(_digest), held))
            except Exception as error:
                raise RuntimeError(gone.format("cannot be read again")) from error
            if [x for x in found if x[0]] != list(self._digests):
                raise RuntimeError(gone.format("have changed"))
            self._held, self._client = held, client
        return self._held

    def _each(self, work: Callable[[Part], Any]) -> list[Any]:
        import dask

        parts, starts = self._parts(), np.cumsum([0, *self.sizes[:-1]]).tolist()
        shared = dask.delayed([work], traverse=False)  # sent once, and not called by Dask
        return [
            dask.delayed(_run)(part, start if self.numbered else None, shared)
            for part, start, size in zip(parts, starts, self.sizes, strict=True)
            if size
        ]

    def _pool(self, division: Division) -> Pool:
        import dask

        # Cells may be too many for one worker. Merging when they have doubled takes linear time.
        waiting, pools = dask.persist(*self._each(division.pool)), list[Pool]()
        while waiting:
            pools += dask.compute(*waiting[:_FETCHED_AT_ONCE])
            waiting = waiting[_FETCHED_AT_ONCE:]
            if not waiting or sum(len(x.keys) for x in pools) > 2 * len(pools[0].keys):
                pools = [merge(*pools)]
        return pools[0]

    def _repeated(self, read: Callable[[Part], Hashes]) -> list[Any]:
        """Tasks that give the hashes which occur more than once. No worker gets them all."""
        import dask

        hashes = self._each(read)
        n = min(1 + sum(self.sizes) // _COMPARED_AT_ONCE, len(hashes))
        dealt = [dask.delayed(_deal)(hashes[start::n], n) for start in range(n)]
        return [dask.delayed(_duplicates)([own[pile] for own in dealt]) for pile in range(n)]


def _deal(hashes: list[Hashes], n: int) -> list[Hashes]:
    piles = (joined := np.concatenate(hashes)) % np.uint64(n)
    return [joined[piles == pile] for pile in range(n)]


def _duplicates(hashes: list[Hashes]) -> Hashes:
    found, counts = np.unique(np.concatenate(hashes), return_counts=True)
    return found[counts > 1]


def _run(part: Part, start: int | None, work: list[Callable[[Part], Any]]) -> Any:
    if start is not None:
        index = pd.RangeIndex(start, start + _size(part))
        part = part._replace(covariates=part.covariates.set_axis(index))
    return work[0](part)


def _size(part: Part) -> int:
    return len(part.covariates)


def _head(part: Part) -> pd.DataFrame:
    return part.covariates[~part.scored.empty].head(_HEAD)


def _digest(part: Part) -> tuple[int, int]:
    columns = [part.scored.fingerprints, *(hashable(x).array for _, x in part.covariates.items())]
    hashes = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))))
    return _size(part), int(hashes.to_numpy().sum())


def _texts(part: Part) -> Hashes:
    return part.scored.fingerprints[part.scored.is_long]


def _labels(part: Part) -> Hashes:
    return pd.util.hash_pandas_object(part.covariates.index).to_numpy()
