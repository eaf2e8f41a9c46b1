"""Scalar functions without branches or calls, so that loops over them run on vectors."""

import math

import numpy as np

from dmrformula._kernels.compile import inline

U = np.uint64  # unsigned indices also spare Numba its check for negative ones
_LOG_2 = math.log(2)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(11, -1, -1))
_LOG_SERIES = tuple(2 / n for n in range(17, 0, -2))


@inline
def random_bits(seed: int, position: int) -> np.uint64:
    """SplitMix64's output at any position of the stream that starts at `seed`."""
    bits = U(seed) + U(position) * U(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> U(30))) * U(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> U(27))) * U(0x94D049BB133111EB)
    return bits ^ (bits >> U(31))


@inline
def uniform(seed: int, position: int) -> float:
    """A number in [0, 1) from `random_bits`."""
    return float(
        U(U(0x3FF0000000000000) | (random_bits(seed, position) >> U(12))).view(np.float64) - 1
    )


@inline
def exp(x: float) -> float:
    """exp(x) to 13 digits, for |x| < 700."""
    rounded = x * (1 / _LOG_2) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * _LOG_2
    total = 0.0
    for coefficient in _EXP_SERIES:
        total = total * rest + coefficient
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return float(total * power)


@inline
def log(x: float) -> float:
    """log(x) to 13 digits, for positive normal x."""
    bits = np.float64(x).view(np.int64)
    power = np.int32(U(bits - _ROOT_HALF) >> U(32)) >> np.int32(20)
    mantissa = np.int64(bits - (np.int64(power) << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    total = 0.0
    for coefficient in _LOG_SERIES:
        total = total * (ratio * ratio) + coefficient
    return float(total * ratio + np.int32(power) * _LOG_2)
