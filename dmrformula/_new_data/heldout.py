"""Log likelihoods of held-out documents, as in Mimno and McCallum (2008).

Both scores hold the topics and coefficients at their posterior means.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dmrformula._engine.fit import Fit
from dmrformula._engine.fixed_topics import infer_shares
from dmrformula._formula import Design
from dmrformula._models.estimates import Floats
from dmrformula._parallel import Threads
from dmrformula._text import Corpus

Scores = tuple[Floats, NDArray[np.int64]]

EMPIRICAL_DRAWS = 1000
_CELLS = 1_000_000  # bounds the temporary arrays


def split_halves(corpus: Corpus) -> tuple[Corpus, Corpus]:
    """Each document's tokens at even positions, counting from 0, and those at odd ones."""
    lengths = corpus.lengths
    position = np.arange(corpus.n_tokens) - np.repeat(corpus.starts[:-1], lengths)
    odd = position % 2 == 1

    def half(chosen: NDArray[np.bool_], sizes: NDArray[np.int64]) -> Corpus:
        return replace(corpus, words=corpus.words[chosen], starts=np.r_[0, np.cumsum(sizes)])

    return half(~odd, lengths - lengths // 2), half(odd, lengths // 2)


def completion(
    fit: Fit,
    corpus: Corpus,
    design: Design,
    rng: np.random.Generator,
    threads: Threads,
    most_sweeps: float = np.inf,
) -> Scores:
    """Each document's log probability of its odd tokens given its even ones, and their number."""
    observed, scored = split_halves(corpus)
    theta = infer_shares(fit, observed, design, rng, threads, most_sweeps=most_sweeps)
    return log_likelihoods(fit, scored, lambda d: theta[d, None]), scored.lengths


def empirical(
    fit: Fit, corpus: Corpus, design: Design, draws: int, rng: np.random.Generator
) -> Scores:
    """Each document's log of its mean probability over shares drawn without seeing its words."""
    prior = fit.model.share_prior(fit.estimates, design)
    return log_likelihoods(fit, corpus, lambda d: prior.simulate(d, draws, rng)), corpus.lengths


def log_likelihoods(fit: Fit, corpus: Corpus, shares: Callable[[int], Floats]) -> Floats:
    """The log of the mean, over the rows of ``shares(d)``, of document d's probability."""
    phi, corpus = fit.estimates.topics_for(corpus)
    counts, by_word = corpus.counts(), np.ascontiguousarray(phi.T)
    loglik = np.zeros(corpus.n_documents)
    for d in np.flatnonzero(corpus.lengths):
        theta = shares(int(d))
        first, last = counts.indptr[d : d + 2]
        logs, step = np.zeros(len(theta)), max(_CELLS // len(theta), 1)
        for start in range(first, last, step):
            cells = slice(start, min(start + step, last))
            logs += counts.data[cells] @ np.log(by_word[counts.indices[cells]] @ theta.T)
        loglik[d] = logs.max() + np.log(np.exp(logs - logs.max()).mean())
    return loglik
