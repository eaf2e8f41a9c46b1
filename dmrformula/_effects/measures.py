"""The one record from which effects are estimated. D documents, K topics."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dmrformula._effects.coding import CodedSample
from dmrformula._formula import ModelFrame
from dmrformula._statistics.least_squares import Floats


@dataclass(frozen=True, eq=False)
class ShareDraws:
    """Posterior draws of the shares, which show how uncertain the topics themselves are.

    Attributes
    ----------
    shares : (chain, draw, D, K)
    noise : (D, K)
        The variance by which each document would move an estimate between draws if the topics
        were known. The scores' residuals hold that already.
    """

    shares: NDArray[np.floating]
    noise: Floats

    def of_topic(self, topic: int) -> "ShareDraws":
        return ShareDraws(self.shares[..., topic], self.noise[:, topic])


@dataclass(frozen=True, eq=False)
class Cells:
    """Where a row stands for several documents: what their mean score does not tell.

    Attributes
    ----------
    variances, merged_variances : (D, fitted topics), (D, K)
        Those of their scores.
    nearest, distance : (D, fitted topics), (D,)
        The mean of their nearest valid shares, and of their distances from those.
    longest, tokens
        Their largest and total numbers of words.
    """

    variances: Floats
    merged_variances: Floats
    nearest: Floats
    distance: Floats
    longest: NDArray[np.int64]
    tokens: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Measures:
    """Documents' covariates and groups, with unbiased scores of their topic shares.

    Attributes
    ----------
    scores : (D, fitted topics)
        Each row sums to one, and has the document's shares as its expectation, whatever they are.
        No prior pulls it, so it can lie outside 0 to 1.
    lengths
        Each document's words.
    merged_into
        For merged topics, each fitted topic's place among `names`.
    draws
        None where the topics count as known.
    has_errors
        False if the scores are point estimates, whose errors nothing shows.
    landmark_counts
        With embeddings, each document's other tokens.
    sample
        For human codes in place of topics. These can overlap, so rows need not sum to one, and a
        document without tokens has them too.
    cells
        If a row stands for several documents. It then has their mean score and least length.
    """

    data: ModelFrame
    names: tuple[str, ...]
    scores: Floats
    lengths: NDArray[np.int64]
    merged_into: NDArray[np.intp] | None = None
    draws: ShareDraws | None = None
    has_errors: bool = True
    landmark_counts: NDArray[np.int64] | int = field(default=0, kw_only=True)
    sample: CodedSample | None = field(default=None, kw_only=True)
    cells: Cells | None = field(default=None, kw_only=True)

    @property
    def is_read(self) -> NDArray[np.bool_]:
        """A document without any token tells nothing of topics, and its scores are not used."""
        return (self.lengths + self.landmark_counts > 0) | (self.sample is not None)
