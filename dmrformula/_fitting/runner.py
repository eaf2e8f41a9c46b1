"""Where independent tasks run, with one progress bar over them."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event, Lock
from typing import Any, TypeVar

import psutil
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from dmrformula._models.team import Team

Shared, Item, Result = TypeVar("Shared"), TypeVar("Item"), TypeVar("Result")


def available_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


class Progress:
    """A bar that threads may advance. It reads "compiling" until the first sweep is done."""

    def __init__(self, total: int, show: bool, unit: str = " sweeps") -> None:
        self._bar = tqdm(total=total, desc="compiling", unit=unit, leave=False, disable=not show)
        self._lock, self.stage = Lock(), ""

    def advance(self, steps: int) -> None:
        with self._lock:
            self._bar.set_description_str(self.stage, refresh=False)
            self._bar.update(steps)

    def close(self) -> None:
        self._bar.close()


@dataclass(frozen=True)
class Runner:
    """Runs tasks on `cores` local threads, or on `executor`."""

    cores: int
    executor: Executor | None
    progress: Progress

    def map(
        self,
        task: Callable[[Shared, Item, Team], Result],
        shared: Shared,
        items: Sequence[Item],
        *,
        stage: str,
        steps: int,
    ) -> list[Result]:
        """Return ``task(shared, item, team)`` for each item, which counts as `steps` on the bar."""
        self.progress.stage = stage
        if self.executor is not None:
            futures = [self.executor.submit(_run_alone, task, shared, item) for item in items]
            return _gather(futures, lambda: self.progress.advance(steps))
        side_by_side = min(self.cores, len(items))
        # Even one task gets its own thread, so that this one is free to hear Ctrl-C.
        leaders = ThreadPoolExecutor(side_by_side)
        try:
            with self._team(self.cores // side_by_side) as team:
                return _gather([leaders.submit(task, shared, item, team) for item in items])
        finally:
            leaders.shutdown(wait=False, cancel_futures=True)

    @contextmanager
    def _team(self, size: int) -> Iterator[Team]:
        helpers, stop = ThreadPoolExecutor(self.cores), Event()
        try:
            with threadpool_limits(1):
                yield Team(size, helpers, stop, self.progress.advance)
        finally:
            stop.set()
            helpers.shutdown(wait=False)


@contextmanager
def running(
    total: int, cores: int | None, executor: Executor | None, show_progress: bool
) -> Iterator[Runner]:
    """A runner whose bar has `total` steps."""
    progress = Progress(total, show_progress)
    try:
        yield Runner(cores or available_cores(), executor, progress)
    finally:
        progress.close()


def _run_alone(task: Callable[[Shared, Item, Team], Result], shared: Shared, item: Item) -> Result:
    with threadpool_limits(1):
        return task(shared, item, Team())


def _gather(futures: list[Future], on_done: Callable[[], object] = lambda: None) -> list[Any]:
    """All results in order, or the first error as soon as it happens."""
    pending = set(futures)
    try:
        while pending:
            # Without a timeout, Windows would not deliver Ctrl-C.
            done, pending = wait(pending, timeout=0.2, return_when=FIRST_COMPLETED)
            for future in done:
                future.result()
                on_done()
    finally:
        for future in pending:
            future.cancel()
    return [future.result() for future in futures]
