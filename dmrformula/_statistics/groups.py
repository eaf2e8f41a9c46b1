"""Which documents depend on each other."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._statistics.least_squares import Codes

_FEW_CLUSTERS = 20


@dataclass(frozen=True, eq=False)
class Grouping:
    """A column's name, and each document's group, counted from 0."""

    name: str
    codes: NDArray[np.intp]

    @property
    def size(self) -> int:
        return int(self.codes.max()) + 1

    def take(self, rows: NDArray) -> "Grouping":
        return Grouping(self.name, renumbered(self.codes[rows]))


@dataclass(frozen=True, eq=False)
class Groups:
    """Two documents may be dependent if they share any cluster, or are copies of one text.

    Attributes
    ----------
    strata
        Clusters, or else documents, were drawn separately in each.
    copies
        Each document's text, counted from 0; None if no text has a copy.
    counts, texts
        If a row stands for several documents: how many, and how many texts they have. They share
        their clusters and stratum, and either are all copies of one text or have no copy at all.
    """

    clusters: tuple[Grouping, ...] = ()
    strata: Grouping | None = None
    copies: Codes | None = None
    counts: Codes | None = None
    texts: Codes | None = None

    @property
    def fewest(self) -> Grouping | None:
        """The clustering that has the fewest clusters, and so limits what the data can tell."""
        return min(self.clusters, key=lambda grouping: grouping.size, default=None)

    @property
    def cluster_names(self) -> str:
        return " and ".join(grouping.name for grouping in self.clusters)

    @property
    def cluster_counts(self) -> str:
        return " and ".join(f"{grouping.size:,}" for grouping in self.clusters)

    def few_clusters(self) -> str | None:
        """The warning that they deserve, if any."""
        if (fewest := self.fewest) is None or fewest.size >= _FEW_CLUSTERS:
            return None
        return (
            f"`{fewest.name}` has only {fewest.size} clusters, so intervals are wide and "
            "approximate, above all for variables that are constant within clusters."
        )

    @cached_property
    def originals(self) -> NDArray[np.intp]:
        """For each document, the copy that stands for its text.

        It is not the first, which in sorted data would always be of the same group.
        """
        assert self.copies is not None
        order = np.argsort(pd.util.hash_array(np.arange(len(self.copies))))
        return order[np.unique(self.copies[order], return_index=True)[1]][self.copies]

    @property
    def is_original(self) -> NDArray[np.bool_]:
        return self.originals == np.arange(len(self.originals))

    def ways(self) -> list[Codes]:
        """The clusterings and the copies, less any that lies within another."""
        copies = [] if self.copies is None else [self.copies]
        kept: list[Codes] = []
        for codes in sorted([*(x.codes for x in self.clusters), *copies], key=self.n_units):
            if not any(is_nested(codes, x) and (self.repeats(x) == 1).all() for x in kept):
                kept.append(codes)
        return kept

    def repeats(self, way: Codes) -> Codes:
        """How many units each code of one of the `ways` stands for."""
        if way is self.copies and self.texts is not None:
            return of_groups(self.texts, way)
        return np.ones(way.max() + 1, int)

    def n_units(self, way: Codes) -> int:
        return int(self.repeats(way).sum())

    def take(self, rows: NDArray) -> "Groups":
        assert self.counts is None
        copies = None if self.copies is None else renumbered(self.copies[rows])
        return Groups(
            tuple(grouping.take(rows) for grouping in self.clusters),
            self.strata and self.strata.take(rows),
            None if copies is None or copies.max(initial=-1) + 1 == len(copies) else copies,
        )


def renumbered(codes: NDArray) -> NDArray[np.intp]:
    """From 0, in order of appearance."""
    return pd.factorize(codes)[0]


def crossed(groupings: Iterable[NDArray]) -> NDArray[np.intp]:
    """A code for each combination that occurs."""
    first, *others = map(renumbered, groupings)
    for codes in others:
        first = renumbered(first.astype(np.int64) * len(codes) + codes)
    return first


def is_nested(inner: Codes, outer: Codes) -> bool:
    return bool((of_groups(outer, inner)[inner] == outer).all())


def of_groups(values: NDArray, codes: Codes) -> NDArray:
    """Each group's value, from one of its members."""
    found = np.zeros(codes.max() + 1, values.dtype)
    found[codes] = values
    return found
