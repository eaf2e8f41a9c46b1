"""Splitting text at spaces without making a Python string of every piece."""

import numpy as np
from numpy.typing import NDArray

from dmrformula._kernels.compile import kernel

_BASIS, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)  # of the FNV-1a hash


@kernel
def hash_chunks(
    text: NDArray[np.uint8], hashes: NDArray[np.uint64], ends: NDArray[np.int64]
) -> int:
    """Count the chunks, each of which ends in a space or a line feed, and hash their bytes."""
    n, own = 0, _BASIS
    for position in range(len(text)):
        own = (own ^ np.uint64(text[position])) * _PRIME
        if text[position] == 32 or text[position] == 10:
            hashes[n], ends[n], own = own, position + 1, _BASIS
            n += 1
    return n


@kernel
def join_pieces(
    pieces: NDArray[np.uint8],
    starts: NDArray[np.int64],
    chosen: NDArray[np.intp],
    stops: NDArray[np.intp],
    joined: NDArray[np.uint8],
) -> None:
    """Copy the `chosen` pieces in turn. `stops` among them become positions in `joined`."""
    done, n = 0, 0
    for text in range(len(stops)):
        for piece in chosen[done : stops[text]]:
            for position in range(starts[piece], starts[piece + 1]):
                joined[n] = pieces[position]
                n += 1
        done, stops[text] = stops[text], n
