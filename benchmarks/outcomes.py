"""Topics as predictors: bias, coverage, false positives and time, beside export-and-regress.

Usage: python -m benchmarks.outcomes SHARED_DATA [--cases CASE ...] [--corpora 40] [--shuffles 100]

Each simulated corpus is fitted once, with the defaults, and then gets several outcomes of each
family. The control ``x`` moves the topics and has no effect of its own. The peer is a statsmodels
GLM on ``doc_topics`` with robust errors, whose coefficients are turned into the same contrasts.
"""

import argparse
import pickle
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from dmrformula import ConvergenceWarning, DataWarning, Results, dmr

DOCUMENTS, TOPICS, WORDS = 1200, 5, 300
FAMILIES = {
    "gaussian": sm.families.Gaussian(),
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
}
# Of the true shares on the linear predictor.
EFFECTS = np.array([1.0, -1.0, 0.5, -0.5, 0.0])
STRENGTH = {"gaussian": 2.0, "binomial": 2.5, "poisson": 1.2}
REAL = {"headlines": "year", "bills": "chamber"}  # each with its control


@dataclass(frozen=True)
class Case:
    """A corpus, its fit, and what happens between the fit and the regression."""

    formula: str = "text ~ 1"
    small: bool = False
    content: bool = False
    half: bool = False


CASES = {
    "fitted": Case("text ~ x"),
    "new": Case(),
    "content": Case(content=True),
    "half": Case(half=True),
    "small": Case(small=True),
}


def simulate(
    rng: np.random.Generator, tokens: int, small: bool = False, content: bool = False
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Overlapping topics, as in the calibration benchmark. Returns the data, shares and topics.

    A `small` corpus has three topics and a binary `x`. With `content`, each level of `g` has its
    own version of three tenths of every topic.
    """
    n_documents, n_topics, n_words = (400, 3, 150) if small else (DOCUMENTS, TOPICS, WORDS)
    zipf = 1 / np.arange(1, n_words + 1)
    phi = 0.3 * zipf / zipf.sum() + 0.7 * rng.dirichlet(np.full(n_words, 0.1), n_topics)
    if small:
        x = np.arange(n_documents) % 2
        predictor = np.log([0.8, 0.4, 0.2]) + np.outer(x, [-1.0, 1.2, 0.0])
    else:
        x = rng.normal(size=n_documents)
        predictor = rng.normal(np.log(0.3), 0.3, n_topics) + np.outer(x, 0.5 * EFFECTS)
    theta = np.array([rng.dirichlet(alpha) for alpha in np.exp(predictor)])
    data, chances = pd.DataFrame({"x": x}), theta @ phi
    if content:
        data["g"] = rng.choice(["a", "b"], n_documents)
        for rows in data.groupby("g").indices.values():
            own = rng.dirichlet(np.full(n_words, 0.1), n_topics)
            chances[rows] = theta[rows] @ (0.7 * phi + 0.3 * own)
    vocabulary = np.array([f"w{word}" for word in range(n_words)], object)
    lengths = np.maximum(rng.poisson(tokens, n_documents), 1)
    texts = [list(rng.choice(vocabulary, n, p=p)) for n, p in zip(lengths, chances, strict=True)]
    data.insert(0, "text", texts)
    return data, theta, phi


def draw_outcome(rng: np.random.Generator, family: str, predictor: np.ndarray) -> np.ndarray:
    if family == "binomial":
        return rng.binomial(1, expit(predictor))
    return rng.normal(predictor) if family == "gaussian" else rng.poisson(np.exp(predictor))


def against_the_rest(sizes: np.ndarray) -> np.ndarray:
    """Contrasts of one coefficient for each topic."""
    return (np.eye(len(sizes)) - sizes) / (1 - sizes[:, None])


def exported(fit: Results, data: pd.DataFrame, family: str, controls: list[str]) -> pd.DataFrame:
    """What users do without `regress`: rows for the topics, and then for the controls."""
    shares = fit.doc_topics.loc[data.index]
    x = np.column_stack([shares, data[controls]])
    found = sm.GLM(data["y"].to_numpy(), x, FAMILIES[family]).fit(cov_type="HC1")
    contrasts = np.eye(x.shape[1])
    contrasts[: fit.n_topics, : fit.n_topics] = against_the_rest(shares.mean().to_numpy())
    test = found.t_test(contrasts)
    columns = np.column_stack([test.effect, test.conf_int()])
    return pd.DataFrame(columns, [*shares, *controls], ["estimate", "conf_low", "conf_high"])


def timed_fit(cache: Path | None, key: str, formula: str, data: pd.DataFrame, **options):
    """A default fit on one core, with its CPU seconds."""
    path = cache and cache / f"{key}.pickle"
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    start = time.process_time()
    found = dmr(formula, data, cores=1, progress=False, **options), time.process_time() - start
    if path:
        path.write_bytes(pickle.dumps(found))
    return found


def matched_names(fit: Results, phi: np.ndarray) -> list[str]:
    """The terms of the true topics, and then the control's."""
    words = fit.topic_words.reindex(columns=[f"w{w}" for w in range(phi.shape[1])], fill_value=0)
    order = linear_sum_assignment(np.sqrt(phi) @ np.sqrt(words.to_numpy()).T, maximize=True)[1]
    return [*words.index[order], "x"]


def against_truth(table: pd.DataFrame, theta: np.ndarray, effects: np.ndarray) -> dict:
    truth = against_the_rest(theta.mean(axis=0)) @ effects
    covered = (table["conf_low"] <= [*truth, 0]) & (table["conf_high"] >= [*truth, 0])
    return {
        "topic / truth": table["estimate"].iloc[:-1] @ truth / (truth @ truth),
        "topics cover %": 100 * covered.iloc[:-1].mean(),
        "x": table["estimate"].iloc[-1],
        "x covers %": 100 * covered.iloc[-1],
    }


def one_corpus(seed: int, tokens: int, name: str, options: argparse.Namespace) -> list[dict]:
    case, rng = CASES[name], np.random.default_rng([seed, tokens])
    data, theta, phi = simulate(rng, tokens, case.small, case.content)
    settings = {"n_topics": len(phi), "correlated": options.correlated, "rng": seed}
    settings |= {"content": "g" if case.content else None}
    key = seed, tokens, case.formula[-1], case.small, case.content, options.correlated
    fit, seconds = timed_fit(options.cache, "-".join(map(str, key)), case.formula, data, **settings)
    names, records = matched_names(fit, phi), []
    if case.half:  # those that have an outcome are richer in the first topic
        kept = rng.random(len(data)) < expit(4 * (theta[:, 0] - np.median(theta[:, 0])) - 0.4)
        data, theta = data[kept].copy(), theta[kept]
    for family in [*FAMILIES] * options.outcomes:
        effects = STRENGTH[family] * EFFECTS[: len(phi)]
        data["y"] = draw_outcome(rng, family, theta @ effects)
        start = time.process_time()
        cell = {"case": name, "tokens": tokens, "family": family, "corpus": seed}
        try:
            ours = fit.regress("y ~ topics + x", data, family=family).tidy().set_index("term")
        except ValueError:
            records.append(cell | {"method": "regress", "refused %": 100})
            continue
        # Later regressions with the same controls use the first one's shares.
        share = np.nan if records else (time.process_time() - start) / seconds
        for method, table in {
            "regress": ours,
            "export": exported(fit, data, family, ["x"]),
        }.items():
            measures = against_truth(table.loc[names], theta, effects)
            measures["time / fit"] = share if method == "regress" else np.nan
            records.append(cell | {"method": method, "refused %": 0} | measures)
    return records


def spare_topics(seed: int, tokens: int, options: argparse.Namespace) -> list[dict]:
    """Six topics are fitted where there are three, and the outcomes are noise."""
    rng, records = np.random.default_rng([seed, tokens]), []
    data = simulate(rng, tokens, small=True)[0]
    fit = timed_fit(options.cache, f"spare-{seed}-{tokens}", "text ~ x", data, n_topics=6, rng=seed)
    for family in [*FAMILIES] * options.outcomes:
        data["y"] = draw_outcome(rng, family, np.zeros(len(data)))
        try:
            p_values = fit[0].regress("y ~ topics + x", data, family=family).pvalues
        except ValueError:
            measures = {"refused %": 100}
        else:
            significant = 100 * (p_values < 0.05)
            measures = {
                "refused %": 0,
                "topics significant %": significant[fit[0].doc_topics.columns].mean(),
                "x significant %": significant["x"],
            }
        records.append({"tokens": tokens, "family": family, "corpus": seed} | measures)
    return records


def with_errors(records: list[dict], cells: list[str], unit: str) -> pd.DataFrame:
    """Means, with Monte Carlo errors over the independent `unit`."""
    groups = pd.DataFrame(records).groupby([*cells, unit], sort=False).mean()
    mean, error = (groups.groupby(cells, sort=False).agg(how) for how in ("mean", "sem"))
    for name in mean:
        digits = 1 if name.endswith("%") else 3
        pairs = zip(mean[name], error[name], strict=True)
        mean[name] = ["" if np.isnan(m) else f"{m:.{digits}f} ± {e:.{digits}f}" for m, e in pairs]
    return mean


def properties(data: pd.DataFrame) -> dict[str, pd.Series]:
    """An outcome of each family, from the texts' own lengths."""
    words = data["text"].str.split().str.len()
    return {"gaussian": np.log(words), "binomial": words > words.quantile(0.9), "poisson": words}


def false_positives(found) -> dict:
    return {
        "topics significant %": 100 * (found.avg_slopes()["p_value"] < 0.05).mean(),
        "control significant %": 100 * (found.pvalues.iloc[-1] < 0.05),
    }


def shuffled(name: str, options: argparse.Namespace) -> list[dict]:
    """Real texts, with three of their own properties shuffled among them as outcomes."""
    data, rng = pd.read_parquet(options.folder / f"{name}.parquet"), np.random.default_rng(0)
    control, records = REAL[name], []
    fit = timed_fit(options.cache, f"real-{name}", "text ~ 1", data, n_topics=20, rng=0)[0]
    for shuffle in range(options.shuffles):
        for family, outcome in properties(data).items():
            data["y"] = rng.permutation(outcome.to_numpy(float))
            found = fit.regress(f"y ~ topics + {control}", data, family=family)
            measures = false_positives(found)
            records.append({"corpus": name, "family": family, "shuffle": shuffle} | measures)
    return records


def show(records: list[dict], cells: list[str], unit: str) -> None:
    """By family, and then over all families."""
    pooled = [record | {"family": "all"} for record in records]
    table = with_errors(records + pooled, [*cells, "family"], unit)
    print(table.to_string(sparsify=False), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the folder with the real corpora")
    cases = [*CASES, "spare", "shuffled"]
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--corpora", type=int, default=40, help="for each case and length")
    parser.add_argument("--first", type=int, default=1000, help="the first corpus's seed")
    parser.add_argument("--outcomes", type=int, default=5, help="for each corpus and family")
    parser.add_argument("--shuffles", type=int, default=100)
    parser.add_argument("--tokens", type=int, nargs="+", default=[6, 13, 100])
    parser.add_argument("--correlated", action="store_true")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the fits")
    options = parser.parse_args()
    for category in (ConvergenceWarning, DataWarning):
        warnings.simplefilter("ignore", category)
    # Compiling and importing are not timed.
    warm = simulate(np.random.default_rng(0), 20, small=True)[0].assign(y=np.arange(400))
    fit = dmr("text ~ 1", warm, n_topics=3, correlated=options.correlated, progress=False)
    fit.regress("y ~ topics + x")

    seeds = range(options.first, options.first + options.corpora)
    for name in options.cases:
        if name == "shuffled":
            show([x for real in REAL for x in shuffled(real, options)], ["corpus"], "shuffle")
            continue
        for tokens in options.tokens:
            if name == "spare":
                records = [x for seed in seeds for x in spare_topics(seed, tokens, options)]
                show(records, ["tokens"], "corpus")
            else:
                records = [x for seed in seeds for x in one_corpus(seed, tokens, name, options)]
                show(records, ["case", "tokens", "method"], "corpus")


if __name__ == "__main__":
    main()
