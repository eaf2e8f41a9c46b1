"""What one pass over the data has to tell the user, in the user's own row labels."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dmrformula._messages import count, listing, warn


@dataclass
class Report:
    """Sentences gathered during a pass, and held back until it has succeeded.

    With `counts`, each row stands for so many equal rows of the user's, and has the first's label.
    """

    index: pd.Index
    counts: NDArray[np.integer] | None = None
    _sentences: dict[str, bool] = field(default_factory=dict)

    @property
    def sizes(self) -> NDArray[np.integer]:
        return np.ones(len(self.index), int) if self.counts is None else self.counts

    def take(self, rows: NDArray) -> "Report":
        """For some of the rows, with the same sentences."""
        counts = None if self.counts is None else self.counts[rows]
        return Report(self.index[rows], counts, self._sentences)

    def rows(self, mask: ArrayLike) -> str:
        """Say "2 rows (index 17, 40)"."""
        positions = np.flatnonzero(mask)
        shown = listing(self.index[positions[:5]].tolist())
        n = int(self.sizes[positions].sum())
        return f"{count(n, 'row')} (index {shown}{', ...' * (n > len(positions[:5]))})"

    def note(self, sentence: str) -> None:
        """Keep a sentence for the summary."""
        self._sentences.setdefault(sentence, False)

    def warn(self, sentence: str) -> None:
        """Keep a sentence for the summary and for a `DataWarning`."""
        self._sentences[sentence] = True

    def absorb(self, other: "Report") -> None:
        """Take over the sentences of a report on some of the rows."""
        self._sentences |= other._sentences

    def deliver(self) -> tuple[str, ...]:
        """Issue the warnings and return every sentence."""
        for sentence, serious in self._sentences.items():
            if serious:
                warn(sentence)
        return tuple(self._sentences)
