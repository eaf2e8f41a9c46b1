"""What the user may set about the prior and the run."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Literal

import numpy as np

Seed = int | np.random.Generator | np.random.SeedSequence | None


def check_whole(name: str, value: object, low: int, high: float = math.inf) -> int:
    """Return `value` as an int, or refuse it, naming the valid range."""
    valid = f"from {low:,} to {high:,}" if math.isfinite(high) else f"of at least {low:,}"
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number {valid}, not {value!r}.")
    if not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number {valid}, not {value}.")
    return int(value)


def check_number(name: str, value: object, low: float, high: float) -> float:
    """Return `value` as a float, or refuse it, naming the valid range."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    if not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value}.")
    return float(value)


def check_flag(name: str, value: object) -> bool:
    """Return `value` as a bool; the string "False" must not count as true."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_resources(cores: object, executor: object, progress: object) -> None:
    """Refuse a wrong place to run."""
    if cores is not None:
        check_whole("cores", cores, 1, 4096)
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            "executor must be a concurrent.futures.Executor, not "
            f"{type(executor).__name__}. For a Dask client, pass client.get_executor()."
        )
    check_flag("progress", progress)


@dataclass(frozen=True)
class Prior:
    """The prior on coefficients and topics.

    Parameters
    ----------
    variance
        Variance of the normal prior on each slope.
    intercept_variance
        The same for intercepts.
    beta
        The Dirichlet parameter that smooths each topic's words. ``"asymmetric"`` learns one for
        each word, ``"symmetric"`` learns one for all words, and a number fixes it. None is
        asymmetric from 5,000 tokens, and symmetric below.
    standardize
        Whether the variances apply to centred and scaled columns, so that a covariate's unit
        does not matter. Coefficients are reported on your scale either way.
    """

    variance: float = 0.5
    intercept_variance: float = 10.0
    beta: float | Literal["symmetric", "asymmetric"] | None = None
    standardize: bool = True

    def __post_init__(self) -> None:
        for name in ("variance", "intercept_variance"):
            object.__setattr__(self, name, check_number(name, getattr(self, name), 1e-8, 1e6))
        object.__setattr__(self, "standardize", check_flag("standardize", self.standardize))
        if isinstance(self.beta, str):
            if self.beta not in ("symmetric", "asymmetric"):
                raise ValueError(
                    f"beta must be None, 'symmetric', 'asymmetric' or a number, not {self.beta!r}."
                )
        elif self.beta is not None:
            object.__setattr__(self, "beta", check_number("beta", self.beta, 1e-6, 1e3))

    @classmethod
    def paper(cls) -> "Prior":
        """The prior of Mimno and McCallum (2008): beta = 0.01, and columns as they are."""
        return cls(beta=0.01, standardize=False)


@dataclass(frozen=True)
class Sampling:
    """How long to search for topics, and then to sample the posterior.

    Whatever is None follows from the corpus's size, never from the clock or the machine.

    Parameters
    ----------
    starts
        Searches for topics; by default one for each chain, and two on a tiny corpus.
    sweeps
        Gibbs sweeps in each search.
    burn_in, optimize_every
        A search fits the coefficients by L-BFGS after `burn_in` sweeps, and from then on after
        every `optimize_every`.
    chains
        Posterior chains.
    tune, draws
        Sweeps of each chain that are discarded, and that are kept. If `draws` is None, sampling
        goes on in rounds until it has settled. ``draws=0`` stops after the search and gives point
        estimates only.
    init
        ``"factors"``, the default, starts every search from one factorisation of the counts, and
        gives each chain a search of its own: the best ones, or shared ones if there are too few.
        ``"random"`` starts longer searches at random, and all chains from the best.
    """

    starts: int | None = None
    sweeps: int | None = None
    burn_in: int | None = None
    optimize_every: int | None = None
    chains: int | None = None
    tune: int | None = None
    draws: int | None = None
    init: Literal["factors", "random"] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.init not in (None, "factors", "random"):
            raise ValueError(f"init must be 'factors' or 'random', not {self.init!r}.")
        ranges = {"starts": (1, 1000), "sweeps": (1, 10**7), "burn_in": (0, 10**7)}
        ranges |= {"optimize_every": (1, 10**7), "chains": (1, 1000)}
        ranges |= {"tune": (0, 10**7), "draws": (0, 10**7)}
        for name, limits in ranges.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, check_whole(name, getattr(self, name), *limits))
        if self.draws is not None and 0 < self.draws < 10:
            raise ValueError(f"draws must be 0 (point estimates) or at least 10, not {self.draws}.")
        if self.sweeps is not None and self.burn_in is not None and self.burn_in > self.sweeps:
            raise ValueError(
                f"burn_in must be from 0 to sweeps ({self.sweeps}), not {self.burn_in}."
            )

    @classmethod
    def paper(cls) -> "Sampling":
        """The schedule of Mimno and McCallum (2008), which gives point estimates only."""
        return cls(starts=1, sweeps=1000, burn_in=250, optimize_every=50, draws=0, init="random")


@dataclass(frozen=True)
class Schedule:
    """A `Sampling` with every number decided.

    Rounds of sampling may follow the first `draws`, up to `most_draws` in all. EM refines the
    factorisation for at most `em_rounds`. A search begins with no topic's alpha above
    `first_alpha`.
    """

    starts: int
    sweeps: int
    burn_in: int
    optimize_every: int
    chains: int
    tune: int
    draws: int
    init: Literal["factors", "random"]
    most_draws: int = 0
    em_rounds: int = 0
    first_alpha: float = 0.5

    def as_sampling(self) -> Sampling:
        """The `Sampling` that is planned as this schedule."""
        numbers = self.starts, self.sweeps, self.burn_in, self.optimize_every, self.chains
        return Sampling(
            *numbers, self.tune, None if self.most_draws else self.draws, init=self.init
        )

    @property
    def total_sweeps(self) -> int:
        sampled = self.chains * (self.tune + self.draws) if self.draws else 0
        return self.starts * self.sweeps + sampled
