"""The columns that say which rows depend on each other."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dmrformula._formula import columns
from dmrformula._formula.design import Design
from dmrformula._formula.misreadings.numbers import refuse_rounded_labels
from dmrformula._formula.misreadings.spellings import check_spellings, numbering
from dmrformula._formula.report import Report
from dmrformula._messages import listing
from dmrformula._statistics.groups import Grouping, Groups, crossed, is_nested, of_groups


class GroupColumns(NamedTuple):
    """The arguments `cluster` and `strata`."""

    clusters: tuple[str, ...] = ()
    strata: str | None = None

    @classmethod
    def checked(cls, cluster: Any, strata: Any = None) -> "GroupColumns":
        names = cluster if isinstance(cluster, list | tuple) else [cluster] * (cluster is not None)
        if len(names) > 2 or not all(isinstance(name, str) for name in names):
            raise TypeError(
                "`cluster` must be the name of one column, or a list of two names; got "
                f"{cluster if isinstance(cluster, list | tuple) else type(cluster).__name__}."
            )
        if strata is not None and not isinstance(strata, str):
            raise TypeError(
                f"`strata` must be the name of one column; got {type(strata).__name__}."
            )
        return cls(tuple(dict.fromkeys(names)), strata)

    @classmethod
    def of(cls, groups: Groups) -> "GroupColumns":
        strata = None if groups.strata is None else groups.strata.name
        return cls(tuple(x.name for x in groups.clusters), strata)

    @property
    def names(self) -> list[str]:
        return [*self.clusters, *filter(None, [self.strata])]

    def read(self, raw: Mapping[str, pd.Series], report: Report) -> Groups:
        clusters = tuple(_read("cluster", name, raw[name], report) for name in self.clusters)
        if self.strata is None:
            return Groups(clusters, counts=report.counts)
        strata = _read("strata", self.strata, raw[self.strata], report)
        _check_strata(strata, clusters, report)
        return Groups(clusters, strata, counts=report.counts)


def with_random_effects(
    groups: Groups, design: Design, frame: pd.DataFrame, but: str | None = None
) -> Groups:
    """For what has no random effects of its own, their levels are clusters; `but` one term's."""
    clusters = list(groups.clusters)
    random = [
        Grouping(term.group, crossed(frame[name] for name in term.variables))
        for term in design.random_terms
        if but not in term.variables[:1]
    ]
    for levels in sorted(random, key=lambda grouping: grouping.size):
        if levels.size > 1 and not any(is_nested(levels.codes, x.codes) for x in clusters):
            clusters.append(levels)
    return replace(groups, clusters=tuple(clusters))


def read_groups(role: str, name: str, values: pd.Series, report: Report) -> pd.Series:
    """Clean the column that an argument such as `cluster` names, which must have several groups."""
    refuse_rounded_labels(name, values, report)
    values = columns.read_column(name, values, report)
    if columns.kind_of(values) == "list":
        raise TypeError(
            f"{role}={name!r} holds lists, but a row belongs to one group. Choose one label a "
            f"row, such as the first: df[{name!r}] = df[{name!r}].str[0]."
        )
    if values.nunique() < 2:
        raise ValueError(
            f"{role}={name!r} is {listing(values[:1].tolist())} in every row, and needs several "
            f"groups. Choose another column, or leave `{role}` out."
        )
    check_spellings(name, values, numbering(name), report)
    return values


def _read(role: str, name: str, values: pd.Series, report: Report) -> Grouping:
    return Grouping(name, pd.factorize(read_groups(role, name, values, report))[0])


def _check_strata(strata: Grouping, clusters: tuple[Grouping, ...], report: Report) -> None:
    drawn = [x.codes for x in clusters if is_nested(x.codes, strata.codes)]
    if clusters and not drawn:
        name, codes = clusters[0].name, clusters[0].codes
        spanning = np.isin(codes, codes[of_groups(strata.codes, codes)[codes] != strata.codes])
        raise ValueError(
            f"Clusters are drawn within strata, but a value of `{name}` is in several of "
            f"`{strata.name}`, in {report.rows(spanning)}. If each stratum numbers its own, use "
            f"df[{name!r}] = df.groupby([{strata.name!r}, {name!r}]).ngroup(). If they really "
            f"cross, pass cluster=[{name!r}, {strata.name!r}] without `strata`."
        )
    units = min(drawn, key=np.max, default=np.arange(len(strata.codes)))
    sizes = np.bincount(of_groups(strata.codes, units), None if drawn else report.sizes)
    alone = sizes[strata.codes] == 1
    unit = f"cluster of {listing(x.name for x in clusters)}" if clusters else "document"
    if alone.all():
        raise ValueError(
            f"Every stratum of `{strata.name}` has a single {unit}, so none shows how they vary. "
            "Merge strata, or leave `strata` out."
        )
    if alone.any():
        report.note(
            f"A stratum of `{strata.name}` has a single {unit} in {report.rows(alone)}. It is set "
            "against the mean of all strata, which errs on the wide side."
        )
