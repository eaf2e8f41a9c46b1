"""Shorter fits, for studies that only rank them. What the user set in `Sampling` always holds."""

from dataclasses import replace
from typing import Any

from dmrformula._engine.problem import Problem
from dmrformula._settings import Sampling

_LEAST = {"sweeps": 20, "tune": 5, "draws": 20}
_LEAST_EM_ROUNDS = 20


def shortened(problem: Problem, asked: Sampling, part: float) -> Problem:
    """Every search and chain at a `part` of its length, and no further rounds."""
    lengths = {name: part * getattr(problem.schedule, name) for name in _LEAST}
    return _with_lengths(problem, asked, part, lengths)


def one_chain(problem: Problem, asked: Sampling, part: float, searching: float) -> Problem:
    """A `part` of all the sweeps, in one search, which has the share `searching`, and one chain."""
    plan = problem.schedule
    least = 1 if problem.rows.response is None else 2  # each chain holds out some of the outcomes
    starts, chains = asked.starts or 1, asked.chains or least
    sweeps = part * plan.total_sweeps
    steps = (1 - searching) * sweeps / chains if plan.draws else 0
    tune = steps * plan.tune / max(plan.tune + plan.draws, 1)
    lengths = {"sweeps": (sweeps - chains * steps) / starts, "tune": tune, "draws": steps - tune}
    brief = _with_lengths(problem, asked, part, {"starts": starts, "chains": chains, **lengths})
    return replace(brief, sparse_records=asked.draws is None)


def _with_lengths(
    problem: Problem, asked: Sampling, part: float, lengths: dict[str, float]
) -> Problem:
    plan = problem.schedule
    least = _LEAST | {"sweeps": max(_LEAST["sweeps"], 2 * plan.burn_in)}
    if plan.init == "random":  # topics have yet to form
        least["sweeps"] = plan.sweeps
    left_open: dict[str, Any] = {
        name: max(round(length), least.get(name, 1))
        for name, length in lengths.items()
        if getattr(asked, name) is None
    }
    if plan.em_rounds and asked.sweeps is None:
        left_open["em_rounds"] = max(round(part * plan.em_rounds), _LEAST_EM_ROUNDS)
    return replace(problem, schedule=replace(plan, most_draws=0, **left_open))
