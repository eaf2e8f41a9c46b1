"""What the baselines' collapsed Gibbs samplers share.

Rows over topics are padded with zeros to whole vectors. A sweep's `step` is what a token adds to
the word counts: 1 in training, and 0 when `table` holds fixed probabilities.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

from dmrformula._kernels.compile import inline
from dmrformula._kernels.scalars import U, uniform
from dmrformula._kernels.vectors import LANES, accumulate, pick_block
from dmrformula._text.corpus import Corpus

Floats = NDArray[np.float64]
DISCARDED, KEPT = 100, 300  # sweeps over held-out documents
_SMALLEST_ALPHA = 1e-6


@dataclass(frozen=True)
class Settings:
    """The paper's, by default."""

    n_topics: int = 100
    beta: float = 0.01
    sweeps: int = 1000
    burn_in: int = 250
    optimize_every: int = 50

    @property
    def first_alpha(self) -> Floats:
        """Where DMR's search starts too."""
        return np.full(self.n_topics, min(0.5, 10 / self.n_topics))

    def optimizes_after(self, sweep: int) -> bool:
        return sweep >= self.burn_in and (sweep - self.burn_in) % self.optimize_every == 0


class Words:
    """Each token's topic `z`, with word counts, or with the fixed topics `phi` (K, V)."""

    def __init__(
        self,
        corpus: Corpus,
        n_topics: int,
        rng: np.random.Generator,
        *,
        beta: float = 0.0,
        phi: Floats | None = None,
    ) -> None:
        self.corpus, self.n_topics, self.beta = corpus, n_topics, beta
        self.z = rng.integers(n_topics, size=corpus.n_tokens, dtype=np.int32)
        self.step = int(phi is None)
        self.table = self.tally(corpus.words, corpus.n_words) if phi is None else padded(phi.T)
        # Each topic's denominator: its tokens and all words' smoothing, or 1 for fixed topics.
        smoothing = beta * corpus.n_words if phi is None else 1.0
        self.totals = self.step * self.table.sum(axis=0, dtype=np.float64) + smoothing

    def tally(self, owners: NDArray[np.integer], n_owners: int) -> NDArray[np.float32]:
        """Padded counts by topic and each token's owner: a word, a document or an author."""
        counts = np.zeros((n_owners, self.n_topics))
        np.add.at(counts, (owners, self.z), 1)
        return padded(counts)

    def arguments(self) -> tuple:
        """The leading arguments of a sweep."""
        text = self.corpus.starts, self.corpus.words
        return *text, self.z, self.table, self.totals, np.float32(self.beta), np.float32(self.step)

    def phi(self) -> Floats:
        return ((self.table.astype(float) + self.beta) / self.totals).T[: self.n_topics]


def padded(values: NDArray) -> NDArray[np.float32]:
    spare = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % LANES)]
    return np.ascontiguousarray(np.pad(values, spare), np.float32)


def owners_of(lists: Corpus) -> NDArray[np.intp]:
    """The document of each token."""
    return np.repeat(np.arange(lists.n_documents), lists.lengths)


def fit_alpha(counts: NDArray, alpha: Floats, iterations: int = 100) -> Floats:
    """The Dirichlet that makes the rows of `counts` likeliest, by Minka's fixed point."""
    rows, topics = np.nonzero(counts)
    (topics, cells), repeats = np.unique([topics, counts[rows, topics]], axis=1, return_counts=True)
    topics, lengths = topics.astype(np.intp), counts.sum(axis=1, dtype=np.float64)
    for _ in range(iterations):
        gains = repeats * (digamma(cells + alpha[topics]) - digamma(alpha[topics]))
        loss = (digamma(lengths + alpha.sum()) - digamma(alpha.sum())).sum()
        alpha = np.maximum(alpha * np.bincount(topics, gains, alpha.size) / loss, _SMALLEST_ALPHA)
    return alpha


@inline
def draw_topic(
    table: NDArray[np.float32],
    word: int,
    beta: np.float32,
    scratch: NDArray[np.float32],
    integers: NDArray[np.int32],
    seed: int,
    position: int,
) -> int:
    """Draw k in proportion to (table[word, k] + beta) * scratch[k].

    `scratch` is three rows long, and `integers` is a view of it.
    """
    width = table.shape[1]
    accumulate(table, word * width, beta, scratch, 0, width, width // LANES)
    ends, before, total = 2 * width - LANES, 2 * width, np.float32(0)
    for lane in range(LANES):
        scratch[U(before + lane)] = total
        total += scratch[U(ends + lane)]
    target, k = total * np.float32(min(uniform(seed, position), 1 - 2.0**-23)), 0
    for lane in range(1, LANES):
        k += scratch[U(before + lane)] <= target
    reach = np.float32(target - scratch[U(before + k)]).view(np.int32)
    return k + pick_block(integers, width + k, reach, width // LANES)
