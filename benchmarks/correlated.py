"""What ``correlated=True`` recovers, how well it predicts, and what it costs.

    python -m benchmarks.correlated --data FOLDER [CASE ...]

Every run is kept in ``benchmarks/results/correlated``, so the command resumes where it stopped.
The flagship formula gets two cores, so run those cases alone; every other fit gets one.
"""

import argparse
import json
import multiprocessing
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from benchmarks import workloads
from dmrformula import Results, Sampling, dmr

RESULTS = Path(__file__).parent / "results" / "correlated"
FLAGSHIP = "text ~ C(venue) + authors + log(p) + log1m(p)"
# Shorter than the default, which would take five times as long.
SHORT = Sampling(starts=2, sweeps=600, chains=2, tune=150, draws=200)


def _fit(formula: str, data: pd.DataFrame, **options: object) -> tuple[Results, dict]:
    options = {"correlated": True, "cores": 1, "progress": False, "rng": 1} | options
    cpu, wall = time.process_time(), time.perf_counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = dmr(formula, data, **options)
    times = {"cpu_seconds": time.process_time() - cpu, "seconds": time.perf_counter() - wall}
    return fit, times | {"topics": fit.n_topics}


def _write(theta: np.ndarray, phi: np.ndarray, tokens: int, rng: np.random.Generator) -> list:
    words = np.array([f"w{word}" for word in range(phi.shape[1])], object)
    return [list(rng.choice(words, tokens, p=p)) for p in theta @ phi]


def match(fit: Results, phi: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """True topics, their fitted partners, and the total variation between them."""
    words = [f"w{word}" for word in range(phi.shape[1])]
    found = fit.topic_words.reindex(columns=words, fill_value=0).to_numpy()[: fit.n_topics]
    distance = np.abs(phi[:, None] - found).sum(axis=2) / 2
    true, fitted = linear_sum_assignment(distance)
    return true, fitted, distance[true, fitted]


def simulate(
    phi: np.ndarray, rng: np.random.Generator, documents: int = 1000, tokens: int = 100
) -> tuple[np.ndarray, pd.DataFrame]:
    """True shares and their documents, with two correlated pairs of topics and a treatment."""
    logits, treated = rng.standard_normal((documents, len(phi))), np.arange(documents) % 2
    logits[:, [1, 3]] = 0.7 * logits[:, [0, 2]] + 0.51**0.5 * logits[:, [1, 3]]
    logits *= 1.5
    logits[:, [0, -1]] += np.outer(treated, [1, -1])
    theta = softmax(logits, axis=1)
    return theta, pd.DataFrame({"text": _write(theta, phi, tokens, rng), "treated": treated})


def _recovery(phi: np.ndarray, sampling: Sampling, seed: int, rng: np.random.Generator) -> dict:
    theta, data = simulate(phi, rng)
    fit, row = _fit("text ~ treated", data, sampling=sampling, rng=seed)
    true, fitted, distances = match(fit, phi)
    errors = fit.topic_corr().to_numpy()[np.ix_(fitted, fitted)] - np.corrcoef(theta.T[true])
    return row | {
        "within_one": abs(fit.n_topics - len(phi)) <= 1,
        "worst_correlation_error": np.abs(errors).max(),
        "worst_topic_distance": distances.max(),
    }


def text_like(n_topics: int, sampling: Sampling, seed: int, folder: Path) -> dict:
    rng = np.random.default_rng([n_topics, seed])
    return _recovery(rng.dirichlet(np.full(500, 0.05), n_topics), sampling, seed, rng)


def bars(seed: int, folder: Path) -> dict:
    """The rows and columns of a 5 x 5 grid of words."""
    rng = np.random.default_rng(seed)
    lines = np.vstack([np.repeat(np.eye(5), 5, axis=1), np.tile(np.eye(5), 5)]) / 5
    return _recovery(rng.permutation(lines), SHORT, seed, rng)


def authors(seed: int, folder: Path) -> dict:
    """2,000 documents by two of 400 authors, half of whom have tastes of their own."""
    rng, n_authors, n_topics = np.random.default_rng(seed), 400, 10
    phi = rng.dirichlet(np.full(500, 0.05), n_topics)
    tastes = rng.standard_normal((n_authors, n_topics)) * (np.arange(n_authors) % 2)[:, None]
    bylines = np.array([rng.choice(n_authors, 2, replace=False) for _ in range(2000)])
    theta = softmax(tastes[bylines].sum(axis=1) + rng.standard_normal((2000, n_topics)), axis=1)
    names = np.array([f"a{author}" for author in range(n_authors)], object)
    data = pd.DataFrame({"text": _write(theta, phi, 60, rng), "authors": names[bylines].tolist()})
    fit, row = _fit("text ~ authors", data, n_topics=n_topics, sampling=SHORT, rng=seed)
    seen, fitted = np.unique(bylines), match(fit, phi)[1]
    alone = pd.DataFrame({"authors": names[seen, None].tolist()})
    found = fit.predict(alone).to_numpy()[:, fitted]
    true = softmax(tastes[seen] + rng.standard_normal((1000, 1, n_topics)), axis=2).mean(axis=0)
    real = seen % 2 == 1
    null = fit.pvalues.loc[[f"authors[{name}]" for name in names[seen[~real]]]].iloc[:, :-1]
    return row | {
        "correlation_with_true_shares": np.corrcoef(found[real].flat, true[real].flat)[0, 1],
        "favourite_topic_found": (found.argmax(axis=1) == true.argmax(axis=1))[real].mean(),
        "false_positives": (null < 0.05).to_numpy().mean(),
    }


def gadarian(seed: int, folder: Path) -> dict:
    """341 short survey answers, on which an unrestrained tail sprouts topics."""
    data = pd.read_parquet(folder / "gadarian.parquet")
    data = data.rename(columns={"open.ended.response": "text"})
    fit, row = _fit("text ~ treatment + pid_rep", data, rng=seed)
    return row | _mixing(fit) | {"share_of_other": fit.doc_topics["other"].mean()}


def blogs(n_topics: int | None, correlated: bool, seed: int, folder: Path) -> dict:
    workload = workloads.blogs(folder)
    options = {"n_topics": n_topics, "correlated": correlated, "rng": seed}
    _fit(workload.formula, workload.train, **options, sampling=Sampling(1, 20, 0, 10, 1, 0, 10))
    fit, row = _fit(workload.formula, workload.train, **options)
    observed = workload.test.assign(tokens=[tokens[::2] for tokens in workload.test["tokens"]])
    topics = fit.topic_words
    probabilities = fit.transform(observed, rng=seed).to_numpy() @ topics.to_numpy()
    scored = [topics.columns.get_indexer(tokens[1::2]) for tokens in workload.test["tokens"]]
    own = np.concatenate([p[w[w >= 0]] for p, w in zip(probabilities, scored, strict=True)])
    return row | _mixing(fit) | {"perplexity": np.exp(-np.log(own).mean())}


def flagship(name: str, seed: int, folder: Path) -> dict:
    data = pd.read_parquet(folder / f"{name}.parquet")
    year = data["year"]
    data["p"] = (year - year.min()) / np.ptp(year)
    fit, row = _fit(FLAGSHIP, data, cores=2, rng=seed)
    words = fit.top_words(5).agg(" ".join, axis=1)
    pairs = fit.topic_pairs().head(6).itertuples()
    return {
        **row,
        **_mixing(fit),
        "share_of_other": fit.doc_topics["other"].mean(),
        "peak_gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "pairs": [f"{p.estimate:.2f}  {words[p.topic_a]} | {words[p.topic_b]}" for p in pairs],
    }


def _mixing(fit: Results) -> dict:
    convergence = fit._convergence
    return {
        "median_rhat": np.nanmedian(convergence.rhat),
        "worst_rhat": np.nanmax(convergence.rhat),
        "median_effective_draws": np.nanmedian(convergence.effective_draws),
    }


# Each case, with its number of seeds.
CASES = {
    **{f"topics-{k}": (partial(text_like, k, SHORT), 10) for k in (5, 10, 20)},
    "topics-20-default": (partial(text_like, 20, Sampling()), 10),
    "bars": (bars, 3),
    "authors": (authors, 2),
    "gadarian": (gadarian, 3),
    **{
        f"blogs-{k}-{model}": (partial(blogs, k, model == "dcnt"), 1)
        for k in (20, 50)
        for model in ("dmr", "dcnt")
    },
    **{name: (partial(flagship, name), 1) for name in ("vis", "papers")},
}


def run_case(name: str, folder: Path) -> pd.DataFrame:
    run, seeds = CASES[name]
    RESULTS.mkdir(parents=True, exist_ok=True)
    paths = {seed: RESULTS / f"{name}-{seed}.json" for seed in range(1, seeds + 1)}
    # A process for each case keeps their peak memory apart.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        for seed, path in paths.items():
            if not path.exists():
                path.write_text(
                    json.dumps(worker.submit(run, seed, folder).result(), default=float)
                )
    return pd.DataFrame([json.loads(path.read_text()) for path in paths.values()], list(paths))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", help=f"all by default: {', '.join(CASES)}")
    parser.add_argument("--data", type=Path, required=True, help="the folder of Parquet files")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.cases) - set(CASES)):
        parser.error(f"no such case: {', '.join(unknown)}")
    for name in arguments.cases or CASES:
        table = run_case(name, arguments.data)
        pairs = table.pop("pairs")[1] if "pairs" in table else []
        print(f"\n{name}", table.rename_axis("seed").round(3).to_string(), *pairs, sep="\n")


if __name__ == "__main__":
    main()
