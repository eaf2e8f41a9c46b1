"""The speed of a whole study beside its aims, in one table.

    python -m benchmarks.targets --data FOLDER --baseline CHECKOUT

`CHECKOUT` is an earlier version of the project, against which compiling and sweeps are timed. Run
it on an idle machine with two cores. Needs Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import measuring, studies

HERE = Path(__file__).parents[1]
SWEEPS = [("blogs", 20), ("blogs", 50), ("papers", 100), ("papers", 1000)]
ONE_CHAIN = "Sampling(starts=1, sweeps=400, chains=1, tune=50, draws=400)"
Rows = Iterator[tuple[str, float, str]]


def case(call: str, data: Path, checkout: Path = HERE, **environment: str) -> Any:
    """A call of that checkout's `speed_cases`, in a process of its own."""
    code = (
        "import json; from benchmarks.speed_cases import *; "
        f"data = Path({str(data)!r}); print(json.dumps({call}))"
    )
    command = [sys.executable, "-W", "ignore", "-c", code]
    printed = subprocess.check_output(command, cwd=checkout, env=os.environ | environment)
    print(f"{checkout.name}, {call}: {printed.decode()}", end="", file=sys.stderr, flush=True)
    return json.loads(printed.splitlines()[-1])


def in_turns(*calls: Callable[[], float]) -> list[float]:
    """Each call's median of three, since a virtual machine's speed comes and goes."""
    return np.median([[call() for call in calls] for _ in range(3)], axis=0).tolist()


def default_call(data: Path, baseline: Path) -> Rows:
    last = {}

    def ours() -> float:
        last.update(case("fit(data, 'blogs', 20, {'cores': 2})", data))
        return last["wall"]

    own, peer = in_turns(ours, lambda: case("tomotopy_sweeps(data, 20)", data)["wall"])
    yield (
        f"tomotopy's {peer:.0f} s on blogs, over the default call's {own:.1f}",
        peer / own,
        "≥ 4.5",
    )
    yield "... our perplexity", last["perplexity"], "≤ 1016"


def study_costs(data: Path, baseline: Path) -> Rows:
    yield "`search_topics` over five numbers, in default fits", studies.search_cost(data), "≤ 5"
    yield "`permutation_test`, in default fits", studies.permutation_cost(data), "≤ 15"


def compiling(data: Path, baseline: Path) -> Rows:
    def seconds(checkout: Path) -> float:
        with tempfile.TemporaryDirectory() as cache:
            first, later = (
                case("gadarian(data)", data, checkout, NUMBA_CACHE_DIR=cache) for _ in range(2)
            )
        return first["first call"] - later["first call"]

    ours, earlier = seconds(HERE), seconds(baseline)
    yield f"Compiling at the first call, {ours:.0f} s, over the baseline's", ours / earlier, "≤ 0.5"


def two_cores(data: Path, baseline: Path) -> Rows:
    def wall(cores: int) -> float:
        options = f"{{'sampling': {ONE_CHAIN}, 'cores': {cores}}}"
        return case(f"fit(data, 'blogs', 50, {options})", data)["wall"]

    one, two = in_turns(partial(wall, 1), partial(wall, 2))
    yield "One chain's speed on two cores, over one", one / two, "≥ 1.8"


def client_memory(data: Path, baseline: Path) -> Rows:
    few, many = measuring.client_memory(argparse.Namespace(folder=data, cache=None, files=4))
    yield "The client's memory in `measure`, at ten times the documents", many / few, "≤ 1.5"


def sweeps(data: Path, baseline: Path) -> Rows:
    calls = {f"Sweep at {k:,} topics": f"sweep(data, {x!r}, {k}, 'ours')['ns']" for x, k in SWEEPS}
    calls["The wide design"] = "paper_schedule(data, 'ours')['cpu']"
    for label, call in calls.items():
        ours, earlier = in_turns(*(partial(case, call, data, x) for x in (HERE, baseline)))
        yield f"{label}, in the baseline's time", ours / earlier, "≤ 1"


def main() -> None:
    every = default_call, study_costs, compiling, two_cores, client_memory, sweeps
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of Parquet corpora")
    parser.add_argument("--baseline", type=Path, required=True, help="an earlier checkout")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = [row for x in given.parts for row in parts[x](given.data.resolve(), given.baseline)]
    print("| | Measured | Aim |\n|---|---|---|")
    for label, figure, aim in rows:
        print(f"| {label} | {figure:.2f} | {aim} |")


if __name__ == "__main__":
    main()
