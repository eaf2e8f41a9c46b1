"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

# Flags that assume finite values stay off: a diverging proposal must surface as NaN.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_REORDERING = {**_OPTIONS, "fastmath": {"contract", "reassoc", "nsz"}}


def _compile(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found nowhere to write its cache
        return njit(**options)(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and cache on disk where that is possible."""
    return _compile(function, _OPTIONS)


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `kernel`, but sums may be reordered, so that they run on vectors."""
    return _compile(function, _REORDERING)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a scalar helper that melts into its callers' loops."""
    return njit(forceinline=True, **_OPTIONS)(function)
