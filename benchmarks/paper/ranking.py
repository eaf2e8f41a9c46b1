"""Predicting a document's authors or references from its words.

Topic sequences are sampled for the words under a prior that knows no label. A candidate's score is
the Dirichlet-multinomial probability of their counts under the candidate's own parameters.
"""

from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln
from scipy.stats import rankdata

from benchmarks.paper.gibbs import Floats
from benchmarks.paper.topics_over_time import TopicsOverTime
from dmrformula._text.corpus import Corpus

SEQUENCES, _SWEEPS_APART = 100, 3


def true_ranks(
    phi: Floats, prior: Floats, candidates: Floats, corpus: Corpus, truth: Corpus, seed: int
) -> dict[str, Any]:
    """Where each document's true labels stand, by the paper's score and by the mean log one."""
    lda = TopicsOverTime(phi, prior, np.ones((2, prior.size)))  # flat densities make it LDA
    states = lda.sample_counts(
        corpus, np.full(corpus.n_documents, 0.5), np.random.default_rng(seed)
    )
    samples = np.stack(list(islice(states, 0, SEQUENCES * _SWEEPS_APART, _SWEEPS_APART)), axis=1)
    ranks: dict[str, list[float]] = {"ranks": [], "summed_ranks": []}
    for counts, labels in zip(samples, np.split(truth.words, truth.starts[1:-1]), strict=True):
        for name, rows in (("ranks", counts), ("summed_ranks", counts.sum(axis=0)[None])):
            ranks[name] += rankdata(-mean_log_probability(rows, candidates))[labels].tolist()
    return {"candidates": len(candidates), **ranks}


def mean_log_probability(counts: NDArray[np.integer], alpha: Floats) -> Floats:
    """For each row of `alpha`, the mean log probability of sequences with `counts` (S, K)."""
    n_topics, total = alpha.shape[1], alpha.sum(axis=1)
    cells, repeats = np.unique(counts * n_topics + np.arange(n_topics), return_counts=True)
    n, topics = np.divmod(cells, n_topics)
    by_topic = gammaln(alpha[:, topics] + n) @ repeats / len(counts) - gammaln(alpha).sum(axis=1)
    return by_topic + gammaln(total) - gammaln(total + counts[0].sum())
