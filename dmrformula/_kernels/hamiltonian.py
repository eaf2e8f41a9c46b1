"""Hamiltonian Monte Carlo for DMR's dense coefficients, and whole steps on a small corpus.

A trajectory moves `position` (F, K), on the internal scale. The likelihood reads it from the first
rows of `coef`, as ``transform @ position``. `roots` (K, F, F) whiten each topic's coefficients.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmrformula._kernels.compile import inline, kernel, summing_kernel
from dmrformula._kernels.dirichlet import collect_cells, likelihood, mean_shares
from dmrformula._kernels.sweep import sweep_exact

Floats = NDArray[np.float64]
LEAPFROGS = 4


@inline
def _copy(source: Floats, target: Floats) -> None:
    """Slice assignment would take seconds to compile."""
    for f in range(source.shape[0]):
        for k in range(source.shape[1]):
            target[f, k] = source[f, k]


@kernel
def place(transform: Floats, position: Floats, coef: Floats) -> None:
    for f in range(position.shape[0]):
        for k in range(position.shape[1]):
            coef[f, k] = 0
        for j in range(position.shape[0]):
            for k in range(position.shape[1]):
                coef[f, k] += transform[f, j] * position[j, k]


@summing_kernel
def leapfrog(
    stage: int,
    size: float,
    value: float,
    gradient: Floats,
    geometry: tuple[Floats, Floats, Floats],
    momentum: Floats,
    position: Floats,
) -> float:
    """Given the likelihood at `position`, make stage 0 to `LEAPFROGS` of a trajectory.

    `geometry` is the transform, the prior's precision (F, 1) and the roots. Returns this stage's
    part in the log acceptance ratio.
    """
    transform, precision, roots = geometry
    n, kick = position.shape[0], size / 2 if stage in (0, LEAPFROGS) else size
    for k in range(position.shape[1]):
        for f in range(n if stage == 0 else 0):
            value -= momentum[k, f] ** 2 / 2
        for f in range(n):
            force = -precision[f, 0] * position[f, k]
            value += force * position[f, k] / 2
            for j in range(n):
                force += transform[j, f] * gradient[j, k]
            for j in range(n):
                momentum[k, j] += kick * force * roots[k, f, j]
        for f in range(n):
            if stage == LEAPFROGS:
                value -= momentum[k, f] ** 2 / 2
                continue
            velocity = 0.0
            for j in range(n):
                velocity += roots[k, f, j] * momentum[k, j]
            position[f, k] += size * velocity
    return -value if stage == 0 else value if stage == LEAPFROGS else 0.0


@inline
def acceptance_chance(log_ratio: float) -> float:
    return math.exp(min(log_ratio, 0.0)) if math.isfinite(log_ratio) else 0.0


@kernel
def run_steps(
    sweeping: tuple[Any, ...],
    shard: tuple[Any, ...],
    geometry: tuple[Floats, Floats, Floats],
    noise: tuple[NDArray[np.int64], Floats, Floats, Floats],
    dense: Floats,
    coef: Floats,
    out: tuple[Floats, Floats, Floats],
) -> None:
    """Alternate updates of `dense` and exact sweeps, beginning and ending with an update.

    `sweeping` are the sweep's arguments before its seed, and `shard` the only shard's members,
    rows and cells. `noise` has each step's seed, step size, momentum and uniform number; `out`
    gets its acceptance probability, coefficients and mean shares.
    """
    seeds, sizes, momenta, uniforms = noise
    acceptances, draws, shares = out
    members, rows, cells = shard
    groups, alpha, counts = sweeping[6:9]
    gradient, position, unused = np.empty_like(dense), np.empty_like(dense), np.empty((0, 0))
    for step in range(sizes.size):
        if step:
            sweep_exact(*sweeping, seeds[step], np.int64(0), np.int64(-1), None)
        collect_cells(counts, dense.shape[1], *members, *cells)
        _copy(dense, position)
        log_ratio = 0.0
        # The stage after the trajectory restores alpha if the proposal is refused.
        for stage in range(LEAPFROGS + 2):
            place(geometry[0], position if stage <= LEAPFROGS else dense, coef)
            ends, filled = stage in (0, LEAPFROGS), alpha[: len(alpha) * (stage >= LEAPFROGS)]
            value = likelihood(*rows, *cells, coef, ends, gradient, filled, unused)
            if stage <= LEAPFROGS:
                log_ratio += leapfrog(
                    stage, sizes[step], value, gradient, geometry, momenta[step], position
                )
            if stage == LEAPFROGS:
                acceptances[step] = acceptance_chance(log_ratio)
                if uniforms[step] < acceptances[step]:
                    _copy(position, dense)
                    break
        place(geometry[0], dense, draws[step])
        mean_shares(counts, groups, alpha, shares[step])
