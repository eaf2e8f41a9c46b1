"""Testing a variable by refitting on shuffles of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dmrformula._engine.copies import without_copies
from dmrformula._engine.problem import Problem
from dmrformula._formula import Design, Term
from dmrformula._messages import count
from dmrformula._models.estimates import Floats, Uncertainty
from dmrformula._models.factors import Factors
from dmrformula._parallel import Nested, Threads
from dmrformula._request import Request
from dmrformula._results.results import Results
from dmrformula._settings import Prior, Sampling, Seed, check_whole
from dmrformula._studies.refits import child_seeds, run_refits
from dmrformula._studies.shortening import one_chain
from dmrformula._studies.shuffling import Shuffle, strengths
from dmrformula._studies.solutions import Solution

_START, _EACH_REFIT = {"part": 1 / 4, "searching": 0.8}, {"part": 1 / 20, "searching": 0.1}


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest:
    """Whether a variable moves topic shares more than shuffles of it do.

    Attributes
    ----------
    variable, shuffled
        What was shuffled, and a phrase that says how.
    statistic
        The largest of the topics' statistics in the real data, refitted just as each shuffle is.
    pvalue
        The share of all refits, the real one included, whose statistic is at least as large.
    null
        The statistic of each shuffle.
    table
        By topic of `fit`: its ``words``, its ``statistic``, and a ``p_value`` against `null`, which
        thus allows for looking at every topic. None is below `pvalue`.
    fit
        The fit to the real data, as `dmr` gives it for the same `rng`.
    """

    variable: str
    shuffled: str
    statistic: float
    pvalue: float
    null: Floats
    table: pd.DataFrame
    fit: Results

    def __repr__(self) -> str:
        strongest = self.table.nlargest(10, "statistic").rename_axis(None)
        rest = len(self.table) - len(strongest)
        return "\n".join(
            [
                f"Permutation test of {self.variable}: {count(self.null.size, 'shuffle')} "
                f"{self.shuffled}",
                f"  statistic  {self.statistic:.3f} (shuffles: median {np.median(self.null):.3f}, "
                f"largest {self.null.max():.3f})",
                f"  p-value    {self.pvalue:.3g} (the smallest possible is "
                f"{1 / (1 + self.null.size):.3g})",
                "",
                "By topic of .fit (the test refits the real data as it does each shuffle):",
                strongest.to_string(float_format="{:.3f}".format),
                *[f"... and {count(rest, 'weaker topic')} in .table"] * bool(rest),
            ]
        )


def permutation_test(
    formula: str,
    data: Any,
    *,
    variable: str,
    permutations: int = 99,
    n_topics: int | None = None,
    correlated: bool = False,
    keywords: Mapping[str, Iterable[str]] | None = None,
    content: str | None = None,
    embeddings: Any = None,
    outcome: str | None = None,
    family: str = "gaussian",
    stop_words: str | Iterable[str] | None = "auto",
    min_df: int | float | str = "auto",
    max_df: int | float = 1.0,
    stem: str | None = None,
    phrases: str | Iterable[str] | None = None,
    tokenizer: Callable[[str], Iterable[str]] | None = None,
    missing: str = "drop",
    cluster: str | Sequence[str] | None = None,
    strata: str | None = None,
    prior: Prior = Prior(),
    sampling: Sampling = Sampling(),
    cores: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    context: Mapping[str, Any] | None = None,
    rng: Seed = None,
) -> PermutationTest:
    """Test whether a variable moves topic shares, by refitting on shuffles of it.

    The real data and every shuffle get the same short refit, from topics found in the words alone.
    Each reshapes those topics, so the test allows for topics being shaped by the variable.
    A topic's statistic is the root mean square part of its expected share that only the variable
    explains, over ``sqrt(m * (1 - m))`` for a mean share m. A fit's statistic is the largest of
    these. The test is exact if the variable was randomised in the way that it is shuffled.

    Parameters
    ----------
    formula, data
        As in `dmr`.
    variable
        A column on the formula's right side, of any kind. All terms that read it move together.
    permutations
        Shuffles, each with a short refit. The smallest p-value is ``1 / (permutations + 1)``.
    cluster
        Clusters in which `variable` is constant exchange their values. Within any other cluster,
        it is shuffled among the documents.
    n_topics, correlated, stop_words, min_df, max_df, stem, phrases, tokenizer
        As in `dmr`.
    keywords, content, embeddings, strata, missing, prior
        As in `dmr`.
    outcome, family
        For ``fit`` only. In a refit, an outcome could reveal the real values of `variable`.
    sampling
        As in `dmr`. What you set holds for every refit, and the test stays valid. With ``sweeps``
        or a random ``init``, each refit searches from the beginning.
    cores, executor, progress, context, rng
        As in `dmr`. Each shuffle is one task.

    Returns
    -------
    PermutationTest
        Has ``pvalue``, ``statistic``, the shuffles' statistics in ``null``, a ``table`` by topic,
        and the ``fit`` to the real data.

    Examples
    --------
    >>> from dmrformula import Sampling, datasets, permutation_test
    >>> papers, quick = datasets.simulate_papers(300), Sampling(starts=1, sweeps=200, draws=0)
    >>> permutation_test("text ~ venue", papers, variable="venue", sampling=quick, rng=1).pvalue
    0.01
    """
    request = Request.from_arguments(locals())
    permutations = check_whole("permutations", permutations, 1, 10**6)
    problem = request.encode(formula, data)
    shuffle = Shuffle.of(problem.rows, variable)
    own, seeds = child_seeds(request.seed, permutations)
    shuffle.apply(problem.rows, own)  # A formula that cannot take it should fail before any fit.
    fit = Results(request.fit(problem))

    refit = _refit_problem(request, problem, int(own.integers(2**53)))
    labellings = [(None, request.seed), *((shuffle, seed) for seed in seeds)]
    refits = [(0, partial(_statistic, variable, *labelling)) for labelling in labellings]
    statistic, *others = run_refits(request, [refit], refits, "shuffling")
    null, observed = np.array(others), strengths(fit._fit, variable)[: fit.n_topics]
    ranks = (1 + (null[:, None] >= np.r_[statistic, observed]).sum(axis=0)) / (1 + permutations)
    # Only the refit is exchangeable with the shuffles, so no topic may claim more than it does.
    pvalue, p_values = float(ranks[0]), np.maximum(ranks[1:], ranks[0])
    words = Solution.of(fit._fit).topics["words"].iloc[: fit.n_topics]
    table = pd.DataFrame({"words": words, "statistic": observed, "p_value": p_values})
    return PermutationTest(variable, shuffle.description, statistic, pvalue, null, table, fit)


def _refit_problem(request: Request, problem: Problem, seed: int) -> Problem:
    """What the real labelling and every shuffle solve, with a start that none of them shaped."""
    # An outcome that the variable moves would carry the real labelling into every shuffle.
    problem, asked = replace(problem, rows=replace(problem.rows, response=None)), request.sampling
    refit = one_chain(problem, asked, **_EACH_REFIT)
    if asked.sweeps is not None or asked.init == "random":
        return refit
    n, intercept = problem.rows.design.n_rows, Term("Intercept", (), 0, 1)
    design = Design(np.ones((n, 1)), sparse.csr_array((n, 0)), (intercept.name,), (intercept,))
    blind = replace(problem, rows=replace(problem.rows, design=design, content=None))
    blind = one_chain(blind, asked, **_START)
    with request.running([blind], blind.schedule.total_sweeps) as runner:
        fit = blind.portable().solve(seed, runner)
    found = without_copies(fit.estimates, Uncertainty(), fit.data)[0]
    named = slice(found.n_named)
    return replace(refit, start=Factors(found.theta[:, named], found.tokens()[named].T))


def _statistic(
    variable: str, shuffle: Shuffle | None, seed: int, problem: Problem, threads: Threads
) -> float:
    rows = shuffle.apply(problem.rows, np.random.default_rng(seed)) if shuffle else problem.rows
    fit = replace(problem, rows=rows).solve(seed, Nested(threads))
    return float(strengths(fit, variable)[: fit.estimates.n_named].max())
