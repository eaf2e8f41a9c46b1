"""The threads that work on one chain, and the way to stop them."""

from collections.abc import Callable
from concurrent.futures import CancelledError, Executor
from dataclasses import dataclass, field
from threading import Event
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    """Runs shards of work. The data fix the shards, so results never depend on `size`.

    Attributes
    ----------
    size
        Threads, counting the caller's. The others come from `pool`.
    stop
        Once set, the next piece of work raises `CancelledError`.
    advance
        Told of every finished sweep, for the progress bar.
    """

    size: int = 1
    pool: Executor | None = None
    stop: Event = field(default_factory=Event)
    advance: Callable[[int], object] = lambda sweeps: None

    def map(self, work: Callable[[int], T], shards: int) -> list[T]:
        """Return ``[work(0), ..., work(shards - 1)]``."""
        if self.stop.is_set():
            raise CancelledError
        threads = min(self.size, shards)
        if threads <= 1 or self.pool is None:
            return [work(shard) for shard in range(shards)]

        def portion(thread: int) -> list[T]:
            first, last = thread * shards // threads, (thread + 1) * shards // threads
            return [work(shard) for shard in range(first, last)]

        others = [self.pool.submit(portion, thread) for thread in range(1, threads)]
        return portion(0) + [result for other in others for result in other.result()]
