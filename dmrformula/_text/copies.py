"""Documents that have the same words: retweets, reprints and form letters."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import gammaln

from dmrformula._text.corpus import Corpus
from dmrformula._text.numbering import document_sums

# Two people may well give the same short answer, or draw the same from a few words.
LEAST_TOKENS, _MOST_CHANCE = 5, 1e-8


def fingerprints(corpus: Corpus) -> NDArray[np.uint64]:
    """A hash of each document's words, in whatever order. An empty document has 0.

    A few words leave much of the meaning open, so then any landmarks count too.
    """
    of_word = pd.util.hash_array(np.arange(1, corpus.n_words + 1)).view(np.int64)
    hashes = document_sums(corpus, of_word).view(np.uint64)  # The sums wrap around.
    if corpus.landmarks is not None:
        hashes += 3 * fingerprints(corpus.landmarks) * (corpus.lengths < LEAST_TOKENS)
    return hashes


def is_long(corpus: Corpus, word_counts: NDArray) -> NDArray[np.bool_]:
    """Which documents are too long for another to have their words by chance."""
    lengths, log_shares = corpus.lengths, np.log(np.maximum(word_counts, 1) / word_counts.sum())
    owners = np.repeat(np.arange(len(lengths)), lengths)
    log_chance = gammaln(lengths + 1) + np.bincount(owners, log_shares[corpus.words], len(lengths))
    # Repeated words only lower the chance, and counting them takes a sort.
    counts = corpus.take(doubtful := log_chance >= np.log(_MOST_CHANCE)).counts().astype(float)
    counts.data = gammaln(counts.data + 1)
    log_chance[doubtful] -= counts.sum(axis=1)
    return (lengths >= LEAST_TOKENS) & (log_chance < np.log(_MOST_CHANCE))


def number_texts(keys: NDArray, long: NDArray[np.bool_]) -> NDArray[np.intp] | None:
    """Each document's text, counted from 0; None if no `long` one has a copy."""
    codes = np.where(long, pd.factorize(keys)[0], -1 - np.arange(len(keys)))
    codes, texts = pd.factorize(codes)
    return None if len(texts) == len(codes) else codes


def find_copies(corpus: Corpus, word_counts: NDArray) -> NDArray[np.intp] | None:
    hashes = fingerprints(corpus)
    long = pd.Index(hashes).duplicated(keep=False)
    long[long.copy()] = is_long(corpus.take(long), word_counts)
    return number_texts(hashes, long)
