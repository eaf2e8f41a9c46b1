"""What a search and a permutation test cost in default fits, and how often they are right."""

import argparse
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.calibration.corpora import read_gadarian, simulate
from dmrformula import Sampling, dmr, permutation_test, search_topics

_QUIET: dict[str, Any] = {"cores": 1, "progress": False}
_KEPT_TREATMENT = 0.35
_STATISTICS = ["statistic", "strongest_topic"]  # of the short refit, and of the whole fit
_SIMULATED = {
    "small": {"topics": 4, "documents": 100, "tokens": 20, "words": 80},
    "large": {"topics": 10, "documents": 1500, "tokens": 100, "words": 600},
}


def _case(folder: Path, corpus: str) -> tuple[str, pd.DataFrame, str, list[int]]:
    """The formula, the data, a variable with a real effect, and five numbers of topics."""
    if corpus == "gadarian":
        return "text ~ treatment + pid_rep", read_gadarian(folder), "treatment", [2, 3, 4, 5, 6]
    if corpus == "blogs":
        posts = pd.read_parquet(folder / "poliblog5k.parquet")
        return "tokens ~ rating", posts, "rating", [10, 15, 20, 25, 30]
    abstracts = pd.read_parquet(folder / "vis.parquet").sample(550, random_state=0)
    return "text ~ venue + year", abstracts, "year", [5, 10, 15, 20, 25]


def _seconds(call: Callable[[], object]) -> float:
    started = time.process_time()
    call()
    return time.process_time() - started


def _in_fits(study: Callable[[], object], formula: str, data: pd.DataFrame, n_topics: int) -> float:
    fit = partial(dmr, formula, data, n_topics=n_topics, rng=1, **_QUIET)
    brief = Sampling(starts=1, sweeps=10, chains=1, tune=2, draws=10)
    fit(sampling=brief).evaluate(data[:10])  # compiles the kernels
    before, seconds, after = map(_seconds, (fit, study, fit))  # a busy machine's pace drifts
    return 2 * seconds / (before + after)


def search_cost(folder: Path, corpus: str = "vis") -> float:
    """The CPU time of a search over five numbers of topics, in default fits of the middle one."""
    formula, data, _, numbers = _case(Path(folder), corpus)
    study = partial(search_topics, formula, data, n_topics=numbers, rng=1, **_QUIET)
    return _in_fits(study, formula, data, numbers[2])


def permutation_cost(folder: Path, corpus: str = "vis") -> float:
    """The CPU time of a default permutation test, in default fits."""
    formula, data, variable, numbers = _case(Path(folder), corpus)
    options = {"variable": variable, "n_topics": numbers[2], "rng": 1, **_QUIET}
    return _in_fits(partial(permutation_test, formula, data, **options), formula, data, numbers[2])


def choices(seeds: Iterable[int], size: dict[str, Any]) -> pd.Series:
    """For each simulated corpus, the suggested number of topics less the true one."""
    numbers, found = size["topics"] + np.arange(-1, 2), {}
    for seed in seeds:
        data = simulate(np.random.default_rng(seed), Path(), **size).data
        search = search_topics("text ~ 1", data, n_topics=numbers, folds=3, rng=seed, **_QUIET)
        found[seed] = search.suggested - size["topics"]
    return pd.Series(found)


def trials(folder: Path, seeds: Iterable[int]) -> pd.DataFrame:
    """For each seed, tests of a placebo and of a weakened treatment, with one shuffle each.

    All have the same texts and group sizes, so their shuffles can be pooled.
    """
    data, rows = read_gadarian(Path(folder)), []
    for seed in seeds:
        for effect in (False, True):
            rng, arm = np.random.default_rng([seed, effect]), data["treatment"].to_numpy().copy()
            mixed = rng.permutation(arm.size)[round(effect * _KEPT_TREATMENT * arm.size) :]
            arm[mixed] = rng.permutation(arm[mixed])
            options = {"variable": "arm", "permutations": 1, "n_topics": 3, "rng": rng, **_QUIET}
            test = permutation_test("text ~ arm", data.assign(arm=arm), **options)
            rows.append((effect, test.statistic, test.table["statistic"].max(), test.null[0]))
    return pd.DataFrame(rows, columns=["effect", *_STATISTICS, "shuffle"])


def size_and_power(found: pd.DataFrame) -> pd.DataFrame:
    """Rejections at 5% among `trials`. Errors are by bootstrap, as the pooled shuffles vary too."""

    def rates(rows: pd.DataFrame) -> dict[str, float]:
        beaten = rows["shuffle"].to_numpy() >= rows[["statistic"]].to_numpy()
        rejected = (1 + beaten.sum(axis=1)) / (1 + len(rows)) <= 0.05
        # The placebos serve as the null of both statistics, so that these two are paired.
        placebo, effect = (rows[rows["effect"] == x][_STATISTICS] for x in (False, True))
        short, whole = (effect > placebo.quantile(0.95)).mean()
        return {
            "size": rejected[~rows["effect"]].mean(),
            "power": rejected[rows["effect"]].mean(),
            "power less that of whole fits": short - whole,
        }

    again = [rates(found.sample(frac=1, replace=True, random_state=i)) for i in range(500)]
    return pd.DataFrame({"rate": rates(found), "error": pd.DataFrame(again).std()})


def _again_with(checkout: Path, arguments: list[str]) -> None:
    """Run on another checkout's package, whose own benchmarks must not be imported."""
    code = (
        f"import sys; sys.path.insert(0, {str(checkout)!r}); import dmrformula; del sys.path[0]; "
        "print(dmrformula.__file__); from benchmarks.studies import main; main()"
    )
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["cost", "choice", "power"])
    parser.add_argument("--data", type=Path, default=Path(), help="the folder of corpora")
    parser.add_argument("--corpus", choices=["gadarian", "vis", "blogs"], default="vis")
    parser.add_argument("--seeds", type=int, default=60)
    parser.add_argument("--baseline", type=Path, help="an earlier checkout, to run afterwards")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(100, 100 + given.seeds)
    if given.case == "cost":
        for cost in (search_cost, permutation_cost):
            print(f"{cost.__name__}: {cost(given.data, given.corpus):.1f} fits", flush=True)
    elif given.case == "choice":
        for name, size in _SIMULATED.items():
            print(choices(seeds, size).value_counts().sort_index().rename_axis(f"{name}: excess"))
    else:
        print(size_and_power(trials(given.data, seeds)).round(3), flush=True)
    if given.baseline:
        options = [f"--{name}={getattr(given, name)}" for name in ("data", "corpus", "seeds")]
        _again_with(given.baseline, [given.case, *options])


if __name__ == "__main__":
    main()
