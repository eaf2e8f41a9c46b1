"""Folds, the score of a refit on each, and paired comparisons of such scores."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._engine.problem import Problem
from dmrformula._messages import count, listing, warn
from dmrformula._models.estimates import Floats
from dmrformula._new_data.heldout import EMPIRICAL_DRAWS, completion, empirical
from dmrformula._parallel import Nested, Threads
from dmrformula._settings import check_whole
from dmrformula._statistics.intervals import Inference
from dmrformula._studies.problems import Rows, split_text, units_of
from dmrformula._studies.refits import Refit, child_seeds


@dataclass(frozen=True, eq=False)
class Folds:
    """Problems on one corpus, each document's fold, and the seed of each fold's refits."""

    problems: Sequence[Problem]
    of_document: Rows
    seeds: list[int]
    method: str

    @classmethod
    def draw(cls, problems: Sequence[Problem], n_folds: int, method: str, seed: int) -> "Folds":
        n_folds = check_whole("folds", n_folds, 2)
        units, noun = units_of(problems[0].rows.groups, len(problems[0].rows.index))
        if n_folds > (n_units := int(units.max()) + 1):
            raise ValueError(
                f"folds={n_folds} is more than the {count(n_units, noun)} in the data. "
                "Use fewer folds."
            )
        rng, seeds = child_seeds(seed, n_folds)
        folds = cls(problems, deal(units, n_folds, rng), seeds, method)
        folds._check_text()
        folds._warn_of_absent_levels()
        return folds

    def refits(self) -> list[Refit]:
        """Every problem without every fold."""
        return [
            (i, partial(_score, self.of_document == fold, self.method, seed))
            for i in range(len(self.problems))
            for fold, seed in enumerate(self.seeds)
        ]

    def _check_text(self) -> None:
        n_topics = max(problem.n_topics or 2 for problem in self.problems)
        for fold in range(len(self.seeds)):
            (train, _, _), test = split_text(self.problems[0].text, self.of_document == fold)
            if train.n_documents < 2 or train.n_words < 2 or train.n_tokens < n_topics:
                raise ValueError(
                    f"Without fold {fold + 1} there is too little text for topics: "
                    f"{count(train.n_documents, 'document')}, with "
                    f"{count(train.n_tokens, 'token')} of {count(train.n_words, 'word')}. "
                    "Use more documents, fewer topics, or a lower min_df."
                )
            if test.lengths.max() < (2 if self.method == "completion" else 1):
                raise ValueError(
                    f"Fold {fold + 1} has nothing to score, as too few of its words are in the "
                    "other folds. Use fewer folds, or drop the shortest documents."
                )

    def _warn_of_absent_levels(self) -> None:
        """New labels of a list column are the rule, so only factors are worth a warning."""
        frames = (problem.rows.frame for problem in self.problems)
        columns = {name: values for frame in frames for name, values in frame.items()}
        for name, values in columns.items():
            if values.dtype.name not in ("category", "bool"):
                continue
            spread = values.groupby(self.of_document).unique().explode().value_counts()
            if lonely := spread.index[spread == 1].tolist():
                warn(
                    f"`{name}` has {listing(lonely)} in one fold only "
                    f"({count(int(values.isin(lonely).sum()), 'row')}). Those rows are scored by a "
                    "fit that knows such a level from its prior alone."
                )


def _score(
    held_out: NDArray[np.bool_], method: str, seed: int, problem: Problem, threads: Threads
) -> tuple[float, int]:
    """Refit without one fold; return that fold's log likelihood and tokens scored."""
    text, test = split_text(problem.text, held_out)
    if (levels := problem.corpus.levels) is not None:
        test = replace(test, levels=levels[held_out])
    rows = problem.rows.take(np.flatnonzero(~held_out))
    fit = replace(problem, rows=rows, text=text).solve(seed, Nested(threads))
    design, rng = problem.rows.design.take(np.flatnonzero(held_out)), np.random.default_rng(seed)
    if method == "completion":
        # Otherwise scoring a short fit would take longer than making it.
        most = problem.schedule.total_sweeps if problem.sparse_records else np.inf
        loglik, n_tokens = completion(fit, test, design, rng, threads, most)
    else:
        loglik, n_tokens = empirical(fit, test, design, EMPIRICAL_DRAWS, rng)
    groups = problem.rows.groups
    scored = slice(None) if groups.copies is None else groups.is_original[held_out]
    return float(loglik[scored].sum()), int(n_tokens[scored].sum())


def deal(units: Rows, n_folds: int, rng: np.random.Generator) -> Rows:
    """Give each unit, in random order, to the fold that has the fewest rows so far."""
    sizes = np.bincount(units)
    fold_of_unit, loads = np.empty(sizes.size, np.intp), [(0, fold) for fold in range(n_folds)]
    for unit in rng.permutation(sizes.size):
        load, fold_of_unit[unit] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[unit]), loads[0][1]))
    return fold_of_unit[units]


def paired(loglik: Floats, n_tokens: Floats, reference: int) -> Inference:
    """Each row's gain over the `reference` row, per token, from (models, folds) log likelihoods.

    The error comes from the spread over folds. One over documents would miss that two fits of a
    single model find different topics, which moves all of a fold's documents together.
    """
    gains, n_folds = loglik - loglik[reference], n_tokens.size
    estimate = gains.sum(axis=1) / n_tokens.sum()
    residuals = gains - estimate[:, None] * n_tokens
    error = np.sqrt((residuals**2).sum(axis=1) * n_folds / (n_folds - 1)) / n_tokens.sum()
    error[reference] = np.nan
    return Inference(estimate, error, np.full(len(loglik), n_folds - 1.0))


def compare(
    scores: Sequence[tuple[float, int]], n_folds: int, reference: int | None, alpha: float
) -> pd.DataFrame:
    """A row for each problem, from the results of `refits`. The default `reference` is the best."""
    table = np.array(scores, np.float64).reshape(-1, n_folds, 2)
    loglik, n_tokens = table[:, :, 0].sum(axis=1), table[0, :, 1]
    reference = int(loglik.argmax()) if reference is None else reference
    columns = {
        "perplexity": np.exp(-loglik / n_tokens.sum()),
        "loglik": loglik,
        "n_tokens": int(n_tokens.sum()),
        **paired(table[:, :, 0], n_tokens, reference).columns(alpha),
    }
    return pd.DataFrame(columns).rename(columns={"estimate": "difference"})
