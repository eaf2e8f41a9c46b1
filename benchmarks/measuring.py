"""Fixed topics in other documents: coverage, speed beside tomotopy, and scale on Dask.

Usage: python -m benchmarks.measuring SHARED_DATA {coverage,speed,client_memory,billion}...
"""

import argparse
import json
import os
import signal
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from benchmarks.outcomes import EFFECTS, TOPICS, WORDS, simulate, timed_fit, with_errors
from dmrformula import ConvergenceWarning, DataWarning, Results, Sampling
from dmrformula._engine.fixed_topics import collapsed_shares

VOCABULARY = np.array([f"w{word}" for word in range(WORDS)], object)
SIGNS = {"kept": 1, "reversed": -1, "absent": 0}


def documents(rng, theta: np.ndarray, phi: np.ndarray, words: np.ndarray, tokens: int) -> list:
    lengths = np.maximum(rng.poisson(tokens, len(theta)), 1)
    return [rng.choice(words, n, p=p).tolist() for n, p in zip(lengths, theta @ phi, strict=True)]


def coverage(options: argparse.Namespace) -> None:
    """New documents come from the true topics, or from the fitted ones, which are then exact."""
    records = []
    for seed in range(1000, 1000 + options.corpora):
        rng = np.random.default_rng([seed, 100])
        data, theta, phi = simulate(rng, 100)
        key, settings = f"{seed}-100-x-False", {"n_topics": TOPICS, "rng": seed}
        fit = timed_fit(options.cache, key, "text ~ x", data, **settings)[0]
        found = fit.topic_words.reindex(columns=VOCABULARY, fill_value=0).to_numpy()
        order = linear_sum_assignment(np.sqrt(phi) @ np.sqrt(found).T, maximize=True)[1]
        base, sources = (
            np.log(0.3 * TOPICS * theta.mean(axis=0)),
            {"true": phi, "fitted": found[order]},
        )
        cells = [(s, n, e) for s in sources for n in (13, 100) for e in SIGNS]
        for repeat, (source, tokens, effect) in enumerate(cells * options.repeats):
            slopes, x = 0.5 * SIGNS[effect] * EFFECTS, rng.normal(size=options.documents)
            shares = np.array([rng.dirichlet(a) for a in np.exp(base + np.outer(x, slopes))])
            new = {"text": documents(rng, shares, sources[source], VOCABULARY, tokens), "x": x}
            table = fit.measure(new).avg_comparisons({"x": [-1, 1]}).iloc[order]
            truth = softmax(base + slopes) - softmax(base - slopes)
            covered = (table["conf_low"] <= truth) & (truth <= table["conf_high"])
            ratio = table["estimate"] @ truth / (truth @ truth) if truth.any() else np.nan
            cell = {"topics": source, "tokens": tokens, "effect": effect, "study": (seed, repeat)}
            records.append(cell | {"covers %": 100 * covered.mean(), "estimate / truth": ratio})
    print(with_errors(records, ["topics", "tokens", "effect"], "study").to_string())


def abstracts(options: argparse.Namespace) -> tuple[Results, pd.DataFrame]:
    """A short fit to a sample, since time and memory do not depend on how good the topics are."""
    data = pd.read_parquet(options.folder / "papers.parquet", columns=["text", "venue", "year"])
    data = data.sample(frac=1, random_state=0, ignore_index=True)
    short = Sampling(starts=1, sweeps=200, chains=1, tune=20, draws=50)
    settings = {"n_topics": 20, "sampling": short, "rng": 0}
    formula = "text ~ venue + s(year, df=4)"
    return timed_fit(options.cache, "abstracts", formula, data[:3000], **settings)[0], data


def speed(options: argparse.Namespace) -> None:
    """Time is taken on real text; accuracy on documents drawn from one model, which both read."""
    import tomotopy

    fit, data = abstracts(options)
    rng, words = np.random.default_rng(0), fit.topic_words.columns.to_numpy(object)
    known = set(words)

    def split(text: str) -> list[str]:
        return [w for word in text.lower().split() if (w := word.strip(".,;:()")) in known]

    peer = tomotopy.LDAModel(k=20, eta=0.05, seed=1)
    for text in data["text"][:3000]:
        peer.add_doc(split(text))
    peer.train(200, workers=1)
    phi = np.array([peer.get_topic_word_dist(k) for k in range(20)], float)
    phi, alpha = phi / phi.sum(axis=1, keepdims=True), np.array(peer.alpha, float)
    theta, vocabulary = rng.dirichlet(alpha, 1000), np.array(peer.used_vocabs, object)
    drawn = documents(rng, theta, phi, np.arange(len(vocabulary)), 80)

    def infer(lists: list, **settings) -> np.ndarray:
        return np.array(peer.infer([peer.make_doc(x) for x in lists], workers=1, **settings)[0])

    def error(shares: np.ndarray) -> float:
        return float(np.abs(shares - theta).sum(axis=1).mean() / 2)

    starts = np.cumsum([0, *map(len, drawn)])
    ours = error(collapsed_shares(np.concatenate(drawn).astype(np.int32), starts, phi.T, alpha))
    new = data[3000 : 3000 + options.abstracts]
    lists = [split(text) for text in new["text"]]
    tokens, rows = sum(map(len, lists)), {}
    fit.measure(data[:500]).doc_topics  # noqa: B018 (compiles)
    start = time.process_time()
    measured = fit.measure(new, progress=False)
    rows["measure, scores only"] = time.process_time() - start, np.nan
    assert len(measured.doc_topics) == len(new)
    rows["measure and doc_topics"] = time.process_time() - start, ours
    for together, iterations in product([False, True], options.iterations):
        settings = {"iterations": iterations, "together": together}
        start = time.process_time()
        infer([split(text) for text in new["text"]], **settings)
        seconds = time.process_time() - start
        found = infer([vocabulary[x].tolist() for x in drawn], **settings)
        rows[f"tomotopy, {iterations} iterations{', together' * together}"] = seconds, error(found)
    table = pd.DataFrame(rows, ["CPU seconds", "error of shares"]).T
    table["thousand tokens a second"] = tokens / table["CPU seconds"] / 1000
    table["time / ours"] = table["CPU seconds"] / rows["measure and doc_topics"][0]
    print(f"{len(new):,} abstracts, {tokens:,} known tokens\n{table.round(3).to_string()}")


def usage() -> tuple[float, float]:
    """CPU seconds and peak memory in MB of the calling process, on Linux."""
    status = Path("/proc/self/status").read_text()
    return time.process_time(), int(status.split("VmHWM:")[1].split()[0]) / 1000


def write_copies(fit: Results, data: pd.DataFrame, n_files: int, folder: str) -> list[str]:
    """Each file's texts end in a word of its own, so that none is a copy of another file's."""
    files = [f"{folder}/{i}.parquet" for i in range(n_files)]
    words = fit.topic_words.min().nlargest(n_files).index  # those that favour no topic much
    for i, file in enumerate(files):
        data.assign(text=data["text"] + f" {words[i]}").to_parquet(file, index=False)
    return files


def die_once(part: pd.DataFrame, folder: Path, after: int) -> pd.DataFrame:
    """Kill the worker that reads a partition when so many have been read. It leaves its `usage`."""
    (folder / uuid4().hex).touch()
    if len(list(folder.iterdir())) > after:
        with suppress(FileExistsError):
            with (folder / "died").open("x") as file:
                json.dump(usage(), file)
            os.kill(os.getpid(), signal.SIGKILL)
    return part


def on_cluster(fit: Results, files: list[str], kill: bool) -> tuple[dict[str, float], pd.DataFrame]:
    """The costs of `measure`, its summary and its effects; and those effects."""
    import dask.dataframe as dd
    from dask import config
    from distributed import Client

    # Otherwise a worker that is slow to start again is given up.
    config.set({"distributed.deploy.lost-worker-timeout": "10 minutes"})
    warnings.simplefilter("ignore", DataWarning)
    settings = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "4GB"}
    with (
        tempfile.TemporaryDirectory() as folder,
        Client(**settings, dashboard_address=None) as client,
    ):
        frame, (start, idle), wall = dd.read_parquet(files), usage(), time.perf_counter()
        if kill:
            frame = frame.map_partitions(die_once, Path(folder), len(files) // 5 + 2, meta=frame)
        measured = fit.measure(frame, progress=kill)
        measured.summary()
        effects, wall = measured.avg_comparisons(), time.perf_counter() - wall
        workers = list(client.run(usage).values())
        workers += [json.loads(Path(folder, "died").read_text())] if kill else []
        return {
            "documents": measured.nobs,
            "rows dropped": len(measured.dropped),
            "wall s": wall,
            "workers' CPU s": sum(seconds for seconds, _ in workers),
            "a worker's peak MB": max(peak for _, peak in workers),
            "client's CPU s": usage()[0] - start,
            "client's MB at the start": idle,
            "client's peak MB": usage()[1],
        }, effects


def in_new_client(
    fit: Results, files: list[str], kill: bool = False
) -> tuple[dict[str, float], pd.DataFrame]:
    """A process has only one peak."""
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(on_cluster, fit, files, kill).result()


def client_memory(options: argparse.Namespace) -> tuple[float, float]:
    """The client's peak MB for n documents and for 10n. Short texts do, as it gets no text."""
    fit, data = abstracts(options)
    data = data.assign(text=data["text"].str[:150])
    with tempfile.TemporaryDirectory() as folder:
        files = write_copies(fit, data, 10 * options.files, folder)
        rows = [in_new_client(fit, own)[0] for own in (files[: options.files], files)]
    print(pd.DataFrame(rows).round(1).to_string(index=False))
    few, many = (row["client's peak MB"] for row in rows)
    print(f"Ten times the documents take {many / few:.2f} times the client's memory.")
    return few, many


def billion(options: argparse.Namespace) -> None:
    """The abstracts, repeated. A worker is killed after a fifth of them."""
    fit, data = abstracts(options)
    once = fit.measure(data, progress=False)
    each, expected = once._effects.measures.lengths.sum() + len(data), once.avg_comparisons()
    with tempfile.TemporaryDirectory() as folder:
        files = write_copies(fit, data, int(np.ceil(options.millions * 1e6 / each)), folder)
        row, effects = in_new_client(fit, files, kill=True)
        row["Parquet MB"] = sum(map(os.path.getsize, files)) / 1e6
        print(pd.Series({"million tokens": len(files) * each / 1e6} | row).round(1).to_string())
        if options.twice:
            pd.testing.assert_frame_equal(effects, in_new_client(fit, files)[1], check_exact=True)
            print("Without the kill, every digit is the same.")
    # The added words move the effects a little, and repeating the corpus narrows their errors.
    agreement = np.corrcoef(effects["estimate"], expected["estimate"])[0, 1]
    errors = effects["std_error"] * len(files) ** 0.5 / expected["std_error"]
    print(f"{len(effects)} effects, which correlate at {agreement:.4f} with one copy's.")
    print(f"Times the root of the copies, the median error is {errors.median():.3f} of its.")
    assert row["documents"] == len(files) * len(data)
    assert np.isfinite(effects[["estimate", "conf_low", "conf_high"]]).all(axis=None)
    assert agreement > 0.98
    assert 0.9 < errors.median() < 1.1


def main() -> None:
    parts = {part.__name__: part for part in (coverage, speed, client_memory, billion)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the folder with papers.parquet")
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--corpora", type=int, default=6, help="on which topics are learnt")
    parser.add_argument("--repeats", type=int, default=15, help="new studies for each, a cell")
    parser.add_argument("--documents", type=int, default=500, help="in a new study")
    parser.add_argument("--abstracts", type=int, default=20_000, help="to time")
    parser.add_argument("--iterations", type=int, nargs="+", default=[20, 100])
    parser.add_argument("--files", type=int, default=4, help="in client_memory's smaller corpus")
    parser.add_argument("--millions", type=float, default=1000, help="of tokens, for billion")
    parser.add_argument("--twice", action="store_true", help="also run it without the kill")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the fits")
    options = parser.parse_args()
    for category in (ConvergenceWarning, DataWarning):
        warnings.simplefilter("ignore", category)
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
