"""Documents as word numbers: all that the samplers know of the text."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Corpus:
    """Document d is ``words[starts[d]:starts[d + 1]]``, with words below ``n_words``."""

    words: NDArray[np.int32]
    starts: NDArray[np.int64]
    n_words: int

    @property
    def n_documents(self) -> int:
        return self.starts.size - 1

    @property
    def n_tokens(self) -> int:
        return self.words.size

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def counts(self) -> sparse.csr_array:
        """The document-term matrix."""
        parts = np.ones(self.n_tokens, np.int32), self.words, self.starts
        matrix = sparse.csr_array(parts, shape=(self.n_documents, self.n_words), copy=True)
        matrix.sum_duplicates()
        return matrix
