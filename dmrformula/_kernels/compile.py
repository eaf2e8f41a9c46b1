"""How kernels are compiled."""

import gc
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import numba
from numba import njit
from numba.extending import register_jitable

# Flags that assume finite values stay off: a diverging proposal must surface as NaN.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_REORDERING = {**_OPTIONS, "fastmath": {"contract", "reassoc", "nsz"}}


@cache
def _source_hash() -> str:
    sources = [
        file.read_bytes() for file in files(__package__).iterdir() if file.name.endswith(".py")
    ]
    return hashlib.sha256(b"".join([numba.__version__.encode(), *sorted(sources)])).hexdigest()[:12]


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Numba makes so many objects that collections would take an eighth of its time."""
    if was_enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _compile(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    # Numba watches only a kernel's own file, and misses a change in a function that it calls. It
    # names cache files after the function, so other sources get other files.
    function.__qualname__ += f"_{_source_hash()}"
    try:
        dispatcher = njit(cache=True, **options)(function)
    except RuntimeError:  # There is no folder that a cache could be written to.
        dispatcher = njit(**options)(function)
    if dispatcher is not function:  # as it is under NUMBA_DISABLE_JIT
        dispatcher.compile = _without_garbage_collection()(dispatcher.compile)
    return dispatcher


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and cache on disk where that is possible."""
    return _compile(function, _OPTIONS)


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `kernel`, but sums may be reordered, so that they run on vectors."""
    return _compile(function, _REORDERING)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A scalar helper that melts into its callers' loops. Python calls it uncompiled."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)
