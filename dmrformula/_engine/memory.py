"""A fit's peak memory, and the refusal of one that would run out.

The numbers are bytes of the arrays that each stage holds at once. `benchmarks.memory` compares
their sum with what real fits take.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dmrformula._engine.planning import Size, plan_thinning
from dmrformula._resources import shortage
from dmrformula._settings import Schedule

# By the parts that `_bytes` takes.
_REMEDIES = (
    "use fewer topics, documents or cores",
    "use fewer topics, or a smaller vocabulary (raise min_df)",
    "merge some of the {levels:,} levels of `content`, or raise min_df",
    "use fewer topics, design columns or draws",
    "use fewer topics, or fewer levels (as in multi(x, min_count=5))",
)


def peak_memory(
    size: Size,
    schedule: Schedule,
    cores: int,
    clustered: bool = False,
    found_topics: int | None = None,
) -> dict[str, float]:
    """Bytes beyond the encoded data if every round is run, by the remedy that lowers them."""
    stages = _stages(size, schedule, cores, clustered, found_topics or size.topics)
    return dict(zip(_REMEDIES, stages[stages.sum(axis=1).argmax()].tolist(), strict=True))


def check_memory(
    size: Size,
    schedule: Schedule,
    cores: int,
    clustered: bool = False,
    *,
    fits: int = 1,
    found_topics: int | None = None,
) -> None:
    """Refuse `fits` that would not fit in the memory now free, naming what is largest."""
    at_once = max(min(fits, cores), 1)
    parts = peak_memory(size, schedule, cores // at_once, clustered, found_topics)
    if short := shortage(at_once * sum(parts.values())):
        subject = "This fit" if at_once == 1 else f"Running {at_once} fits at once (see cores=)"
        raise MemoryError(
            f"{subject} {short} ({size.documents:,} documents, {size.words:,} words, "
            f"{found_topics or size.topics:,} topics, {size.dense + size.wide:,} design columns). "
            f"To save most, {max(parts, key=parts.__getitem__).format(levels=size.levels)}."
        )


def _bytes(
    documents: float = 0, words: float = 0, levels: float = 0, dense: float = 0, wide: float = 0
) -> NDArray[np.float64]:
    return np.array([documents, words, levels, dense, wide], float)


def _stages(
    size: Size, schedule: Schedule, cores: int, clustered: bool, topics: int
) -> NDArray[np.float64]:
    """A row of `_bytes` for each stage of the fit."""
    own, starts, chains = size.chain_bytes, schedule.starts, schedule.chains
    cells = topics * _bytes(size.documents, size.words, size.levels * size.words, 0, size.wide)
    tokens, design = _bytes(documents=size.tokens), _bytes(dense=size.documents * size.dense)
    throughout = (4 + 2 * starts) * tokens + 20 * design + cells * _bytes(words=8 * starts)
    regression = _bytes(dense=own.hessian * topics * size.dense**2) + 8 * design
    tables = _bytes(levels=12 * size.levels * size.words * (topics + 8))

    factors = cells * _bytes(4, 4)
    factorising = 36 * tokens + cells * _bytes(20, 40)
    search = 6 * tokens + cells * _bytes(20, 28, wide=own.search) + regression + tables
    searching = factors + min(cores, starts) * search
    finishing = 12 * tokens + cells * _bytes(28, 40, 12)
    stages = [factorising * (schedule.init == "factors"), searching, finishing]
    if not schedule.draws:
        return throughout + np.array(stages)

    draws = schedule.draws
    while 2 * draws <= schedule.most_draws:
        draws *= 2
    thinning = plan_thinning(replace(schedule, draws=draws), size, clustered)
    each_draw = 8 * size.dense * topics + 4 * sum(topics**rank for rank in size.trace_ranks)
    thinned = _bytes(4 * len(thinning.snapshots), wide=4 * -(-draws // thinning.thin))
    stored = chains * (cells * thinned + _bytes(dense=draws * each_draw))
    means = cells * _bytes(16 + 8 * thinning.scores, 16, 8, wide=24)
    records = chains * (2 * tokens + cells * _bytes(own.kept, 20, 8, wide=32))
    chain = 2 * tokens + cells * _bytes(own.working, 32, wide=48) + regression + tables

    joins = draws > schedule.draws
    last_round = stored / (1 + joins)
    earlier = joins * (means + stored * _bytes(1, dense=0.5, wide=1))
    sampling = last_round + records + min(cores, chains) * chain
    pooling = last_round * _bytes(1.25, dense=5, wide=1.25) + records + 2 * means + 32 * design
    joining = joins * (5 * means + stored * _bytes(2, dense=1.5, wide=1.5))
    stages += [earlier + sampling, earlier + pooling, earlier + joining]
    return throughout + np.array(stages)
