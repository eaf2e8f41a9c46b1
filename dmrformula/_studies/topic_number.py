"""Judging several numbers of topics."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dmrformula._effects import questions as ask
from dmrformula._engine.convergence import MOST_UNSTABLE
from dmrformula._engine.problem import Problem
from dmrformula._messages import ConvergenceWarning, listing, warn
from dmrformula._models.matching import hellinger
from dmrformula._models.words.labels import exclusivity
from dmrformula._parallel import Nested, Threads
from dmrformula._report import topic_number_plots as plots
from dmrformula._request import MOST_TOPICS, Request, Suggested
from dmrformula._settings import Prior, Sampling, Seed, check_whole
from dmrformula._statistics.intervals import check_alpha
from dmrformula._studies.folds import Folds, compare
from dmrformula._studies.refits import run_refits
from dmrformula._studies.shortening import one_chain, shortened
from dmrformula._studies.solutions import Solution, matched_effects

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ALL_DOCUMENTS, _EACH_FOLD = {"part": 1 / 4}, {"part": 1 / 20, "searching": 0.6}


@dataclass(frozen=True, eq=False, repr=False)
class TopicSearch:
    """How several numbers of topics compare.

    Attributes
    ----------
    table
        By ``n_topics``: held-out ``perplexity``; the ``difference`` from the best in log
        likelihood per token, with its ``std_error``; and the topics' mean ``coherence``,
        ``exclusivity`` and ``stability``, for which higher is better. Short fits have a
        lower stability than whole ones, and may have a higher perplexity.
    suggested
        The fewest topics whose ``difference`` is within one standard error of the best, among the
        fits that would draw no `ConvergenceWarning`, if there are any; a short fit's chains need
        only agree. Pass it as ``n_topics``, and the fit's `Results.methods` say how it was chosen.
    """

    table: pd.DataFrame
    suggested: Suggested
    _solutions: dict[int, Solution]
    _topics: dict[int, pd.DataFrame]
    _short: bool

    def effects(self, reference: int | None = None) -> pd.DataFrame:
        """The effects of `variable` at every number of topics, matched as in `robustness`.

        Parameters
        ----------
        reference
            The number of topics whose topics are followed; by default the suggested one.

        Returns
        -------
        pandas.DataFrame
            For each reference ``topic``, with its ``words``, and each ``n_topics``: the ``match``
            there, its ``match_words``, their Hellinger ``distance`` (0 for the same words, 1 for
            none in common), the ``correlation`` of their shares, and its rows of
            `Results.avg_comparisons`. Matching is one to one, so with fewer topics some have no
            row.
        """
        reference = self.suggested if reference is None else check_whole("reference", reference, 2)
        if reference not in self._solutions:
            raise ValueError(
                f"reference must be one of the numbers tried ({listing(self._solutions, 20)}), "
                f"not {reference}."
            )
        own = self._solutions[reference]
        if own.effects is None:
            raise ValueError("This search kept no effects. Run search_topics with variable=.")
        table, distances = matched_effects(own, self._solutions, "n_topics"), []
        for topic, n_topics, match in table[["topic", "n_topics", "match"]].to_numpy():
            pair = self._topics[reference].loc[[topic]], self._topics[n_topics].loc[[match]]
            distances.append(hellinger(*map(np.array, pair)).item() * (n_topics != reference))
        table.insert(5, "distance", distances)
        return table

    def plot(self) -> "Figure":
        """Draw each measure of `table` against the number of topics, and return the figure."""
        return plots.measures(self.table, self.suggested)

    def plot_effects(
        self, reference: int | None = None, *, topics: Iterable[str | int] | None = None
    ) -> "Figure":
        """Draw `effects`, with one panel for each topic, and return the figure.

        Parameters
        ----------
        reference
            As in `effects`.
        topics
            The reference's topics to draw, by name or number. By default all, or the 12 with the
            largest effects.
        """
        rows, own = self.effects(reference), self._solutions[reference or self.suggested]
        return plots.effects(rows, own.topics["label"], topics)

    def __repr__(self) -> str:
        formats = dict.fromkeys(self.table, "{:.2f}".format)
        formats |= dict.fromkeys(["difference", "std_error"], "{:.4f}".format)
        lines = [
            self.table.reset_index().to_string(index=False, formatters=formats, na_rep=""),
            f"Suggested: {self.suggested} topics, {self.suggested.rule}.",
        ]
        if not any(solution.converged for solution in self._solutions.values()):
            lines[-1] = (
                f"No number can be suggested: at each, the chains disagree or ran too briefly. By "
                f"held-out score alone it is {self.suggested}. Try fewer topics, or more chains."
            )
        elif self.suggested in (self.table.index[0], self.table.index[-1]):
            lines.append("That is an end of the range tried, so a number beyond it may do better.")
        lines += ["Short fits rank the numbers, so a whole fit's scores will differ."] * self._short
        return "\n".join(lines)


def search_topics(
    formula: str,
    data: Any,
    *,
    n_topics: Iterable[int],
    variable: str | Mapping[str, Any] | None = None,
    folds: int = 5,
    alpha: float = 0.05,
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
) -> TopicSearch:
    """Compare numbers of topics by held-out score, coherence, exclusivity and stability.

    Each number is fitted once without each fold, for its document-completion score, and once to
    all the documents, for the rest. These fits are short: about a twentieth and a quarter of a
    whole one. Given `variable`, the last is the one that `dmr` gives for the same `rng`.

    Parameters
    ----------
    formula, data
        As in `dmr`.
    n_topics
        Two or more numbers to try, such as ``[5, 10, 20, 40]``.
    variable
        A column whose effects to follow across the numbers, or a dict from it to the values to
        compare, as in `Results.avg_comparisons`.
    folds
        As in `cross_validate`.
    alpha
        The significance level of the effects' intervals.
    cluster
        A column whose groups stay whole within folds, and by which effects are clustered.
    correlated, stop_words, min_df, max_df, stem, phrases, tokenizer
        As in `dmr`.
    keywords, content, embeddings, outcome, family, strata, missing, prior, sampling
        As in `dmr`. What you set in `sampling` holds for every fit. Stability needs two starts.
    cores, executor, progress, context, rng
        As in `dmr`. Each fit is one task.

    Returns
    -------
    TopicSearch
        Has a ``table``, a ``suggested`` number and ``plot()``; and given `variable`,
        ``effects()`` and ``plot_effects()``.

    Examples
    --------
    >>> from dmrformula import Sampling, datasets, search_topics
    >>> papers, quick = datasets.simulate_papers(), Sampling(starts=2, sweeps=200, draws=0)
    >>> search = search_topics("text ~ 1", papers, n_topics=[3, 6], sampling=quick, rng=1)
    >>> search.suggested
    6
    """
    numbers = _checked_numbers(n_topics)
    request = Request.from_arguments(locals() | {"n_topics": numbers[-1]})
    check_alpha(alpha)
    largest = request.encode(formula, data)
    if variable is not None:
        ask.comparisons(largest.rows, variable, None)  # so that a slip shows before any fit
    problems = [replace(request, n_topics=n).problem(largest.rows, largest.text) for n in numbers]
    for_folds = [one_chain(x, sampling, **_EACH_FOLD) for x in problems]
    short = for_folds[0].schedule.total_sweeps < problems[0].schedule.total_sweeps
    if variable is None:  # effects need whole fits
        problems = [shortened(x, sampling, **_ALL_DOCUMENTS) for x in problems]
    cut_short = variable is None and sampling.draws is None
    refits = Folds.draw(for_folds, folds, "completion", request.seed).refits()
    solve = partial(_solve, variable, alpha, request.seed, cut_short)
    whole = [(len(numbers) + i, solve) for i in range(len(numbers))]
    found = run_refits(request, [*for_folds, *problems], [*refits, *whole], "comparing")
    solutions, topics, quality = (
        dict(zip(numbers, part, strict=True)) for part in zip(*found[len(refits) :], strict=True)
    )
    if variable is not None:
        _warn_of_effects(solutions)
    scores = compare(found[: len(refits)], folds, None, alpha)
    table = scores[["perplexity", "difference", "std_error"]].join(pd.DataFrame(quality.values()))
    table.index = pd.Index(numbers, name="n_topics")
    settled = [n for n, solution in solutions.items() if solution.converged]
    return TopicSearch(table, _suggest(table, settled, folds, cut_short), solutions, topics, short)


def _checked_numbers(n_topics: Any) -> list[int]:
    if not pd.api.types.is_list_like(n_topics):
        raise TypeError(
            f"n_topics must list the numbers to try, such as [5, 10], not {n_topics!r}."
        )
    numbers = sorted({check_whole("each of n_topics", n, 2, MOST_TOPICS) for n in n_topics})
    if len(numbers) < 2:
        raise ValueError("n_topics needs at least two different numbers, such as [5, 10].")
    return numbers


def _solve(
    variable: Any, alpha: float, seed: int, cut_short: bool, problem: Problem, threads: Threads
) -> tuple[Solution, pd.DataFrame, dict[str, float]]:
    """With the topics' words, and the means of their diagnostics."""
    fit = problem.solve(seed, Nested(threads))
    phi = fit.estimates.words()
    quality = {
        "coherence": float(fit.text.coherence.mean()),
        "exclusivity": float(exclusivity(phi).mean()),
        "stability": float(1 - fit.diagnostics.between_starts.mean()),
    }
    solution = Solution.of(fit, variable, alpha)
    if cut_short:  # a whole fit would sample on until it settled, which does not cure disagreement
        unstable = fit.convergence.shares @ fit.convergence.unstable
        solution = replace(solution, converged=bool(unstable <= MOST_UNSTABLE))
    return solution, pd.DataFrame(phi, fit.topics), quality


def _suggest(table: pd.DataFrame, settled: list[int], folds: int, cut_short: bool) -> Suggested:
    """Of the numbers whose fits settled, or failing any, of all."""
    own = table.loc[settled or table.index]
    close = own["difference"] + own["std_error"].fillna(0) >= own["difference"].max()
    rule = "the fewest within a standard error of the best"
    passed = "short chains agreed" if cut_short else "chains settled and agreed"
    rule += f" among those whose {passed}" * (0 < len(settled) < len(table))
    rule += f", although the {passed} at none" * (not settled)
    sentence = (
        f"That number was chosen from {listing(table.index.tolist(), 20)} by {folds}-fold "
        f"cross-validation of document completion, as {rule}."
    )
    suggested = Suggested(close.idxmax())
    suggested.rule, suggested.sentence = rule, sentence
    return suggested


def _warn_of_effects(solutions: Mapping[int, Solution]) -> None:
    for note in dict.fromkeys(note for found in solutions.values() for note in found.notes):
        warn(note)
    if doubtful := [n for n, found in solutions.items() if not found.converged]:
        warn(
            f"The effects' intervals may be unreliable at {listing(doubtful, 20)} topics, where "
            "the chains disagree or ran too briefly. That is common with more topics than the data "
            "support; otherwise raise chains and draws in Sampling.",
            ConvergenceWarning,
        )
