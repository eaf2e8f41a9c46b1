"""Documents' shares under a fit's topics, which are held fixed.

They are sampled under the fitted prior, or under that of `refit_shares`; after merging they are
sums. Measuring needs them quickly and without noise, and gets an approximation.
"""

from collections.abc import Callable
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dmrformula._engine.fit import Fit
from dmrformula._engine.pooling import on_simplex
from dmrformula._formula import Design
from dmrformula._kernels.cvb0 import expected_counts
from dmrformula._models.estimates import Estimates, Floats
from dmrformula._models.interface import SharePrior
from dmrformula._models.partition import arrange_for_fixed_topics
from dmrformula._models.tokens import Tokens
from dmrformula._parallel import Threads
from dmrformula._text import Corpus

_SWEEPS_A_DRAW = 5
_MOST_PASSES, _SETTLED = 100, 1e-3
_LEAST = 1e-12  # of a probability, so that products stay within single precision


def infer_shares(
    fit: Fit,
    corpus: Corpus,
    design: Design | None,
    rng: np.random.Generator,
    threads: Threads,
    estimates: Estimates | None = None,
    most_sweeps: float = np.inf,
) -> Floats:
    """Posterior means (D, K), under the fit's prior or that of `estimates` from `refit_shares`.

    Without `design`, each document gets the prior of one drawn from those fitted.
    """
    prior, tokens = _start(fit, corpus, design, rng, estimates)
    total = np.zeros(tokens.document_topic().shape)
    sweeps = int(min(prior.planned_sweeps(tokens), most_sweeps))
    for weights in islice(prior.sample(tokens, rng, threads), sweeps):
        total += weights
    return fit.add_merged(on_simplex(total))


def draw_shares(
    fit: Fit,
    corpus: Corpus,
    design: Design,
    n: int,
    rng: np.random.Generator,
    threads: Threads,
    estimates: Estimates | None = None,
) -> NDArray:
    """Draws (n, D, K) from the posterior of `infer_shares`."""
    prior, tokens = _start(fit, corpus, design, rng, estimates)
    sweeps = islice(prior.sample(tokens, rng, threads), 0, _SWEEPS_A_DRAW * n, _SWEEPS_A_DRAW)
    return fit.add_merged(np.array([prior.draw(weights, rng) for weights in sweeps], np.float32))


def collapsed_shares(
    words: NDArray[np.int32],
    starts: NDArray[np.int64],
    phi: NDArray,
    alpha: NDArray,
    passes: int = _MOST_PASSES,
) -> Floats:
    """Approximate posterior mean shares (D, K), by CVB0 (Asuncion et al., 2009).

    `phi` is (V, K). No random number is drawn, and each document stops by itself, so no other
    affects it.
    """
    lengths, phi = np.diff(starts), np.maximum(phi, _LEAST).astype(np.float32, order="C")
    counts = np.zeros((len(lengths), len(alpha)), np.float32)
    gamma = np.empty((min(len(phi), lengths.max()), len(alpha)), np.float32)
    tolerances, place = _SETTLED * (lengths + alpha.sum()), np.full(len(phi), -1, np.int32)
    prior = alpha.astype(np.float32)
    expected_counts(words, starts, phi, prior, passes, tolerances, place, gamma, counts)
    return on_simplex(np.maximum(counts, 0) + alpha)


def candidate_scorer(
    fit: Fit, corpus: Corpus, neutral: Design, rng: np.random.Generator, threads: Threads
) -> Callable[[int, Floats], Floats]:
    """Sample under the `neutral` design, and return `SharePrior.scorer`."""
    prior, tokens = _start(fit, corpus, neutral, rng)
    return prior.scorer(tokens, rng, threads)


def _start(
    fit: Fit,
    corpus: Corpus,
    design: Design | None,
    rng: np.random.Generator,
    estimates: Estimates | None = None,
) -> tuple[SharePrior, Tokens]:
    estimates = estimates or fit.unmerged().estimates
    prior = fit.model.share_prior(estimates, fit.data.design if design is None else design)
    phi, corpus = estimates.topics_for(corpus)
    tokens = Tokens.at_random(arrange_for_fixed_topics(corpus), len(phi), rng, phi)
    return prior.pooled(corpus.n_documents) if design is None else prior, tokens
