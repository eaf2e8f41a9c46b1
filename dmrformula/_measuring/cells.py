"""Sums over cells: documents that the estimator cannot tell apart but for their scores."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._effects.fractional_logit import nearest_shares
from dmrformula._effects.measures import Cells, Measures
from dmrformula._measuring.parts import Part
from dmrformula._models.estimates import add_up
from dmrformula._statistics.least_squares import Floats, sum_by

Hashes = NDArray[np.uint64]

# Multiples of this add up without rounding, in whatever order, until a sum is over 100 million.
_GRID = 2.0**-26


class Pool(NamedTuple):
    """Cells in order of appearance.

    Attributes
    ----------
    first
        Each one's first document, with the least of their lengths.
    sums
        Those of the columns of `terms`.
    copied
        Whether its documents are copies of one text.
    """

    keys: Hashes
    first: Part
    sums: Floats
    longest: NDArray[np.int64]
    copied: NDArray[np.bool_]

    @property
    def counts(self) -> NDArray[np.int64]:
        return self.sums[:, 0].astype(np.int64)

    @property
    def tokens(self) -> NDArray[np.int64]:
        return self.sums[:, 1].astype(np.int64)

    def complete(self, first: Measures, rows: NDArray[np.intp], into: NDArray[np.intp]) -> Measures:
        """The measures of some cells, given those of their `first` documents."""
        means, k = self.sums[rows, 2:] / self.sums[rows, :1], len(into)
        scores, nearest, squares, merged = np.split(means[:, 1:], [k, 2 * k, 3 * k], axis=1)
        variances, merged = (
            np.maximum(own - mean**2, 0) * (self.sums[rows, :1] > 1)
            for own, mean in [(squares, scores), (merged, add_up(scores, into))]
        )
        cells = Cells(
            variances, merged, nearest, means[:, 0], self.longest[rows], self.tokens[rows]
        )
        groups, counts = first.data.groups, self.counts[rows]
        texts = np.where(self.copied[rows], 1, counts)
        if groups.copies is None and (texts < counts).any():
            groups = replace(groups, copies=np.arange(len(rows)))
        data = replace(first.data, groups=replace(groups, texts=texts))
        return replace(first, data=data, scores=scores, cells=cells)


def terms(scores: NDArray, lengths: NDArray[np.int64], into: NDArray[np.intp]) -> Floats:
    """What each document adds to its cell. Topics are merged `into` those that are reported."""
    nearest = nearest_shares(scores := scores.astype(np.float64))
    sizes = np.ones(len(scores)), lengths, np.abs(scores - nearest).sum(axis=1)
    found = np.column_stack([*sizes, scores, nearest, scores**2, add_up(scores, into) ** 2])
    found /= _GRID
    return np.multiply(np.rint(found, out=found), _GRID, out=found)


def merge(*pools: Pool) -> Pool:
    """Add up the cells that have the same key."""
    keys, parts, sums, longest, copied = zip(*pools, strict=True)
    (codes, distinct), whole = pd.factorize(np.concatenate(keys)), Part.join(parts)
    first = whole.take(rows := np.unique(codes, return_index=True)[1])
    np.minimum.at(first.scored.lengths, codes, whole.scored.lengths)
    np.maximum.at(most := np.zeros(len(rows), np.int64), codes, np.concatenate(longest))
    totals = sum_by(codes) @ np.concatenate(sums)
    return Pool(distinct, first, totals, most, np.concatenate(copied)[rows])


@dataclass(frozen=True, eq=False)
class Division:
    """A cell's documents agree in the `columns`, in having words, and if `by_length` in how many.

    Attributes
    ----------
    copies, fitted
        Fingerprints of texts that get cells of their own.
    labels, apart
        Documents with these labels, or in cells with these keys, are each a cell.
    """

    columns: list[str]
    merged_into: NDArray[np.intp]
    fitted: Hashes
    labels: pd.Index
    copies: Hashes
    by_length: bool = False
    apart: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))

    def keys(self, part: Part) -> Hashes:
        scored, index = part.scored, part.covariates.index
        known = pd.Index(scored.fingerprints).isin(np.concatenate([self.copies, self.fitted]))
        own = [scored.fingerprints * known, part.missing, scored.empty, scored.landmark_counts > 0]
        own += [scored.lengths * self.by_length]
        own += [hashable(part.covariates[name]).array for name in self.columns]
        table = pd.DataFrame(dict(enumerate(own)), index)
        keys = pd.util.hash_pandas_object(table, index=False)
        alone = keys.isin(self.apart).to_numpy() | index.isin(self.labels)
        return np.where(alone, pd.util.hash_pandas_object(keys), keys)

    def pool(self, part: Part) -> Pool:
        scored, narrow = part.scored, part._replace(covariates=part.covariates[self.columns])
        copied = pd.Index(scored.fingerprints).isin(self.copies)
        sums = terms(scored.scores, scored.lengths, self.merged_into)
        return merge(Pool(self.keys(part), narrow, sums, scored.lengths, copied))

    def members(self, part: Part, values: pd.Series) -> pd.Series:
        """The documents of the cells that have `values`, each with its cell's."""
        places = values.index.get_indexer(self.keys(part))
        return values.iloc[places[places >= 0]].set_axis(part.covariates.index[places >= 0])


def hashable(values: pd.Series) -> pd.Series:
    """Lists have no hash, and pandas would give 1 and "1" the same one."""
    if isinstance(values.dtype, pd.ArrowDtype) and values.dtype.kind in "iu":
        return values.astype("string[pyarrow]")  # beside a null, they would be hashed as floats
    if values.dtype != object and values.dtype.type is not list:
        return values
    return pd.Series([repr(x.tolist() if isinstance(x, np.ndarray) else x) for x in values])
