"""Topics with and without sentence embeddings, against human codes and beside BERTopic.

python -m benchmarks.embeddings --data PATH [agreement] [effects] [languages] [scale]
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import normalized_mutual_info_score as nmi
from threadpoolctl import threadpool_limits

from benchmarks.vectors import CACHE, vectors_of
from dmrformula import Sampling, dmr

QUIET = {"cores": 1, "progress": False}
TOPICS = {"headlines": 20, "bills": 20, "policies": 20, "news": 8}
UNSEEN = {"news headlines": 8}
COVARIATES: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "headlines": lambda data: data["year"] > 2001,
    "bills": lambda data: data["chamber"],
    "policies": lambda data: data["level"],
    "news": lambda data: data["text"].str.len() > data["text"].str.len().median(),
}
PLACEBOS = [f"shuffled{i}" for i in range(5)]
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def read(folder: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    data = pd.read_parquet(folder / f"{name.split()[0]}.parquet")
    data = data.rename(columns={"major": "code"})
    if name in UNSEEN:
        data["text"] = data["headline"]
    return data, vectors_of(name, data["text"])


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


def _timed(*given: Any, **options: Any) -> tuple[Any, float]:
    began = time.process_time()
    return dmr(*given, **options, **QUIET), time.process_time() - began


def _compile(data: pd.DataFrame, vectors: np.ndarray) -> None:
    brief = Sampling(starts=1, sweeps=30, chains=2, tune=5, draws=20)
    dmr("text ~ 1", data[["text"]], embeddings=vectors, n_topics=20, sampling=brief, **QUIET)


def _bertopic(texts: list[str], vectors: np.ndarray, n_topics: int, seed: int) -> dict[str, Any]:
    """Both of its ways to a given number of topics, after one UMAP with its default settings."""
    from bertopic import BERTopic
    from bertopic.dimensionality import BaseDimensionalityReduction
    from sklearn.cluster import KMeans

    model = BERTopic(nr_topics=n_topics + 1)  # one is for outliers
    model.umap_model.set_params(random_state=seed)
    found = model.fit_transform(texts, vectors)[0]
    if -1 in found:
        found = model.reduce_outliers(texts, found, strategy="embeddings", embeddings=vectors)
    means = KMeans(n_topics, n_init=10, random_state=seed)
    other = BERTopic(umap_model=BaseDimensionalityReduction(), hdbscan_model=means)
    reduced = np.nan_to_num(model.umap_model.embedding_)
    return {"BERTopic": found, "BERTopic, k-means": other.fit_transform(texts, reduced)[0]}


def agreement(folder: Path, seeds: range) -> None:
    rows = []
    for name, n_topics in (TOPICS | UNSEEN).items():
        data, vectors = read(folder, name)
        _compile(data, vectors)
        for seed in seeds:
            for method, own in ("words alone", None), ("embeddings", vectors):
                options = {"embeddings": own, "n_topics": n_topics, "rng": seed}
                fit, seconds = _timed("text ~ 1", data[["text"]], **options)
                verdict, found = fit._fit.convergence, fit.doc_topics.to_numpy().argmax(axis=1)
                stable = verdict.shares @ ~verdict.unstable
                rows.append((name, method, nmi(data["code"], found), stable, seconds))
            others = _bertopic(list(data["text"]), vectors, n_topics, seed)
            rows += [(name, x, nmi(data["code"], found), None, None) for x, found in others.items()]
    runs = pd.DataFrame(rows, columns=["corpus", "method", "nmi", "stable", "seconds"])
    scores, stable, seconds = (
        runs.pivot_table(x, "method", "corpus", sort=False) for x in ("nmi", "stable", "seconds")
    )
    show("Agreement with human codes", scores.assign(first_four=scores[list(TOPICS)].mean(axis=1)))
    show("Share of the corpus in stable topics", stable)
    seconds.loc["ratio"] = seconds.loc["embeddings"] / seconds.loc["words alone"]
    show("CPU seconds", seconds)


def effects(folder: Path, seeds: range) -> None:
    """Fit a random half, with a real covariate and shuffles of it, and measure the other half."""
    rows = []
    for name, n_topics in TOPICS.items():
        data, vectors = read(folder, name)
        for seed in seeds:
            rng, real = np.random.default_rng(seed), COVARIATES[name](data)
            shuffled = {x: rng.permutation(real.to_numpy()) for x in PLACEBOS}
            table, half = data[["text"]].assign(real=real, **shuffled), rng.random(len(data)) < 0.5
            formula = f"text ~ real + {' + '.join(PLACEBOS)}"
            options = {"embeddings": vectors[half], "n_topics": n_topics, "rng": seed}
            fit = dmr(formula, table[half], **options, **QUIET)
            fresh = fit.measure(table[~half], embeddings=vectors[~half], progress=False)
            a, b = (each.avg_comparisons("real") for each in (fit, fresh))
            z = (a["estimate"] - b["estimate"]) / np.hypot(a["std_error"], b["std_error"])
            rows += [(name, "replicates", x) for x in z.abs() < 1.96]
            for x in PLACEBOS:
                rows += [
                    (name, "shuffled, p < 0.05", p < 0.05)
                    for p in fit.avg_comparisons(x)["p_value"]
                ]
    runs = pd.DataFrame(rows, columns=["corpus", "check", "holds"])
    table, every = runs.pivot_table("holds", "check", "corpus", sort=False), runs.groupby("check")
    show("Effects", table.assign(all=every["holds"].mean(), n=every.size()))


def _in_german(texts: list[str]) -> list[str]:
    if not (path := CACHE / f"german-{len(texts)}.txt").exists():
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

        source, found = "google-t5/t5-small", []
        pieces, model = (x.from_pretrained(source) for x in (AutoTokenizer, AutoModelForSeq2SeqLM))
        for first in range(0, len(texts), 50):
            asked = [f"translate English to German: {x.lower()}" for x in texts[first : first + 50]]
            made = model.generate(**pieces(asked, return_tensors="pt", padding=True), max_length=40)
            found += pieces.batch_decode(made, skip_special_tokens=True)
        path.write_text("\n".join(found), "utf-8")
    return path.read_text("utf-8").split("\n")


def languages(folder: Path, seeds: range) -> None:
    """Every other headline is translated by a model."""
    data = pd.read_parquet(folder / "headlines.parquet")
    data["language"] = np.where(data.index % 2, "German", "English")
    data.loc[1::2, "text"] = _in_german(list(data["text"][1::2]))
    vectors, rows = vectors_of("bilingual", data["text"], MULTILINGUAL), []
    options = {"n_topics": 20, "stop_words": ["english", "german"]}
    for seed in seeds:
        for method, own in ("words alone", None), ("embeddings", vectors):
            shares = dmr("text ~ 1", data, embeddings=own, rng=seed, **options, **QUIET).doc_topics
            found, german = shares.to_numpy().argmax(axis=1), data["language"] == "German"
            mixed = (shares[german].sum() / shares.sum()).between(0.25, 0.75).sum()
            rows.append((method, nmi(data["code"], found), nmi(german, found), mixed))
    runs = pd.DataFrame(rows, columns=["method", "with codes", "with language", "mixed topics"])
    show("Agreement on a corpus in two languages", runs.groupby("method", sort=False).mean())


def _at_size(folder: Path, n: int, embedded: bool) -> dict[str, Any]:
    """Each document has half the words of a bill and of its neighbour, and a vector between."""
    warnings.simplefilter("ignore")
    (data, vectors), rng = read(folder, "bills"), np.random.default_rng(0)
    with threadpool_limits(1):
        _compile(data, vectors)
        near = np.argsort(-vectors @ vectors.T, axis=1)[:, :30]
        first = rng.integers(len(data), size=n)
        second, words = near[first, rng.integers(30, size=n)], data["text"].str.split().tolist()
        texts = [
            " ".join(w for w in words[i] + words[j] if rng.random() < 0.5)
            for i, j in zip(first, second, strict=True)
        ]
        own = vectors[first]
        for rows in np.array_split(np.arange(n), 100):
            own[rows] += rng.random((len(rows), 1), np.float32) * vectors[second[rows]]
        options = {"embeddings": own if embedded else None, "n_topics": 20, "rng": 0}
        fit, seconds = _timed("text ~ 1", pd.DataFrame({"text": texts}), **options)
    peak, run = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, fit._fit
    steps = run.settings.schedule.tune + run.settings.schedule.draws
    return {"CPU s": seconds, "peak GB": peak, "steps": steps, "settled": run.convergence.settled}


def scale(folder: Path, sizes: list[int]) -> None:
    rows = {}
    for n, embedded in product(sizes, (False, True)):
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            own = pool.submit(_at_size, folder, n, embedded).result()
        rows[n, "embeddings" if embedded else "words alone"] = own
        show("By documents", pd.DataFrame.from_dict(rows, "index"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["agreement", "effects", "languages", "scale"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(10, 10 + options.seeds)  # the settings were chosen with lower ones
    parts = {"agreement": agreement, "effects": effects, "languages": languages}
    with threadpool_limits(1):
        for part in options.parts:
            if part == "scale":
                scale(options.data, options.sizes)
            else:
                parts[part](options.data, seeds)


if __name__ == "__main__":
    main()
