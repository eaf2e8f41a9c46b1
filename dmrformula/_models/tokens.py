"""Every token's topic, with the counts that follow from them."""

from functools import partial

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dmrformula._kernels.layout import tally
from dmrformula._kernels.sweep import sweep_exact, sweep_interleaved
from dmrformula._kernels.vectors import LANES, SPAN
from dmrformula._models.layout import Layout
from dmrformula._models.team import Team

_MOST_FIXED_BLOCKS = 16  # each fixed width is compiled anew, and wider rows gain little


def padded_width(n_topics: int) -> int:
    """The row length that holds `n_topics` in whole vectors, or if it is long, whole spans."""
    unit = LANES if n_topics <= _MOST_FIXED_BLOCKS * LANES else SPAN * LANES
    return -(-n_topics // unit) * unit


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for a kernel's own stream of random bits."""
    return rng.bit_generator.random_raw() >> 1


class Tokens:
    """Topic assignments `z`, in the layout's order, and their counts in padded rows.

    Attributes
    ----------
    counts
        Tokens by document and topic.
    table
        Tokens by the layout's word row and topic; or probabilities, given `fixed_topics`.
    totals
        Tokens by topic.
    """

    def __init__(
        self,
        layout: Layout,
        n_topics: int,
        z: NDArray[np.integer],
        fixed_topics: NDArray[np.float64] | None = None,
    ) -> None:
        self.layout, self.n_topics, self.z = layout, n_topics, z.astype(np.uint16)
        width, n_words = padded_width(n_topics), layout.row_of_word.size
        self.counts = _aligned_zeros((layout.document_lengths.size, width), np.int32)
        tally(layout.token_documents(), self.z, self.counts)
        self.step = int(fixed_topics is None)
        if fixed_topics is None:
            # Narrow counts halve the memory traffic, which limits wide rows.
            narrow = n_topics > 64 and layout.largest_word_count < 2**16
            self.table = _aligned_zeros((n_words, width), np.uint16 if narrow else np.int32)
            tally(layout.words, self.z, self.table)
            self.totals = self.counts.sum(axis=0, dtype=np.int64)
        else:
            self.table = _aligned_zeros((n_words, width), np.float32)
            self.table[layout.row_of_word, :n_topics] = fixed_topics.T
            self.totals = np.ones(width, np.int64)

    @classmethod
    def at_random(
        cls,
        layout: Layout,
        n_topics: int,
        rng: np.random.Generator,
        fixed_topics: NDArray[np.float64] | None = None,
    ) -> "Tokens":
        z = rng.integers(n_topics, size=layout.words.size, dtype=np.uint16)
        return cls(layout, n_topics, z, fixed_topics)

    def document_topic(self) -> NDArray[np.int32]:
        return self.counts[:, : self.n_topics]

    def sweep(
        self,
        prior: NDArray[np.float32],
        groups: NDArray[np.int32],
        betas: NDArray[np.float32],
        rng: np.random.Generator,
        team: Team,
        *,
        feedback: bool = True,
    ) -> None:
        """Redraw every token's topic.

        Document d has the padded row ``prior[groups[d]]``: its Dirichlet parameters, or without
        `feedback` its sampled shares. `betas` is in the order of the table's rows.
        """
        layout, parts = self.layout, self.layout.parts
        if layout.is_exact:
            team.map(lambda _: self.sweep_until(prior, groups, betas, rng, feedback=feedback), 1)
            return
        blocks = self.counts.shape[1] // LANES
        fixed_blocks = (0,) * blocks if blocks <= _MOST_FIXED_BLOCKS else ()
        state = layout.words, self.z, groups, prior, self.counts, self.table
        beta_sum = float(betas.sum(dtype=np.float64))
        settings = betas, beta_sum, np.float32(feedback), self.step, draw_seed(rng), fixed_blocks

        def sweep_block(diagonal: int, word_part: int) -> NDArray[np.int64]:
            block = (word_part + diagonal) % parts * parts + word_part
            own = slice(*layout.block_starts[block : block + 2])
            totals = self.totals.copy()
            bundles = layout.starts[own], layout.documents[own], layout.lengths[own]
            sweep_interleaved(*bundles, *state, totals, *settings)
            return totals - self.totals

        for diagonal in range(parts):
            self.totals += sum(team.map(partial(sweep_block, diagonal), parts))

    def sweep_until(
        self,
        prior: NDArray[np.float32],
        groups: NDArray[np.int32],
        betas: NDArray[np.float32],
        rng: np.random.Generator,
        *,
        feedback: bool = True,
        first_token: int = 0,
        stop_topic: int = -1,
    ) -> int:
        """Sweep a one-stream layout up to the first token that draws `stop_topic`; else -1."""
        layout = self.layout
        bundles = layout.starts, layout.documents, layout.words
        state = self.z, groups, prior, self.counts, self.table, self.totals
        settings = betas, float(betas.sum(dtype=np.float64)), np.float32(feedback), self.step
        return int(
            sweep_exact(*bundles, *state, *settings, draw_seed(rng), first_token, stop_topic)
        )


def _aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    spare = np.zeros(size + 64, np.uint8)
    skip = -spare.ctypes.data % 64
    return spare[skip : skip + size].view(dtype).reshape(shape)
