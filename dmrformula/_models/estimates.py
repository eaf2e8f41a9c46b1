"""What a fit leaves behind, as unlabelled arrays.

C chains of N draws; D documents, K topics, V words; F design columns, dense ones first.
Coefficients are on the user's scale.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Estimates:
    """Posterior means and draws. After ``draws=0``, C is 0 and every sd is NaN.

    Attributes
    ----------
    coef, coef_sd : (F, K)
        Over every draw. NaN for a topic that has no coefficients.
    relative_sd : (F, K)
        The sd of coefficients centred over topics.
    level_sd : (F,)
        The sd of their mean over topics.
    theta, theta_sd : (D, K)
    phi, phi_sd : (K, V)
    dense_draws : (C, N, dense columns, K)
    wide_draws : (C, ceil(N / thin), wide columns, K)
        In single precision, at draws ``::thin``.
    traces : each (C, N, ...)
        ``topic_share``, ``beta``, and whatever else the model keeps of every draw.
    stats : each (C, N)
        The sampler's own statistics.
    snapshots : each (C, n, D, ...)
        Per-document draws at the n positions `snapshot_draws`: ``theta``, and the model's own.
    means : each (..., K)
        The model's other posterior means. ``score`` (D, K), if present, is the gradient of each
        document's log likelihood in its linear predictor, which clustered errors need.
    stability : (K,)
        Mean Hellinger distance to the matching topic of the losing starts; NaN after one start.
    drift : (K,)
        Largest Hellinger distance between the first chain's topic and another chain's.
    has_other
        Whether the last topic pools those that are not in use.
    """

    coef: Floats
    coef_sd: Floats
    relative_sd: Floats
    level_sd: Floats
    theta: Floats
    theta_sd: Floats
    phi: Floats
    phi_sd: Floats
    dense_draws: Floats
    wide_draws: NDArray[np.float32]
    thin: int
    traces: dict[str, NDArray]
    stats: dict[str, NDArray]
    snapshots: dict[str, NDArray]
    snapshot_draws: NDArray[np.int64]
    means: dict[str, Floats]
    stability: Floats
    drift: Floats
    has_other: bool = False

    def __post_init__(self) -> None:
        # Results hand out views of these arrays, and must stay immutable.
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                # One memory order, so that sums agree to the last bit after saving.
                value = vars(self)[name] = np.ascontiguousarray(value)
            for array in value.values() if isinstance(value, dict) else [value]:
                if isinstance(array, np.ndarray):
                    array.flags.writeable = False

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def n_topics(self) -> int:
        return self.phi.shape[0]

    @property
    def n_chains(self) -> int:
        return self.dense_draws.shape[0]

    @property
    def n_draws(self) -> int:
        """Draws in each chain."""
        return self.dense_draws.shape[1]

    def spaced_draws(self, most: int) -> list[tuple[int, int]]:
        """(chain, draw) of at most about `most` evenly spaced draws that have every coefficient."""
        stored = range(0, self.n_draws, self.thin)
        gap = max(-(-len(stored) * self.n_chains // most), 1)
        return [(chain, draw) for chain in range(self.n_chains) for draw in stored[::gap]]

    def coef_at(self, chain: int, draw: int) -> tuple[Floats, NDArray[np.float32]]:
        """Dense and wide coefficients at one of `spaced_draws`."""
        return self.dense_draws[chain, draw], self.wide_draws[chain, draw // self.thin]
