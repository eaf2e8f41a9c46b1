"""Shuffling one variable in a way that respects clusters, and measuring what it explains."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaln

from dmrformula._engine.copies import sampled_data
from dmrformula._engine.fit import Fit
from dmrformula._formula import Prepared
from dmrformula._messages import count, listing, warn
from dmrformula._models.estimates import Floats
from dmrformula._new_data.candidates import columns_using
from dmrformula._statistics.groups import Groups
from dmrformula._statistics.least_squares import LeastSquares
from dmrformula._studies.problems import Rows

_FEW_ARRANGEMENTS = 50


@dataclass(frozen=True, eq=False)
class Shuffle:
    """Units exchange their values of `variable`, each only with others of its stratum.

    Attributes
    ----------
    units, firsts, strata
        Each row's unit; and each unit's first row and stratum.
    """

    variable: str
    description: str
    units: Rows
    firsts: Rows
    strata: Rows

    @classmethod
    def of(cls, rows: Prepared, variable: str) -> "Shuffle":
        variables = rows.encoder.variables
        if not isinstance(variable, str) or variable not in variables:
            raise ValueError(
                f"variable must name one column on the formula's right side "
                f"({listing(variables, 10) or 'it has none'}), not {variable!r}."
            )
        clusters = rows.groups.clusters
        if len(clusters) > 1:
            raise ValueError(
                "A shuffle can respect only one column of clusters. Give as `cluster` the one by "
                f"which `{variable}` was assigned."
            )
        if variable == rows.groups.cluster_names:
            raise ValueError(
                f"`{variable}` is also the cluster, and shuffling it by cluster would only rename "
                "its groups. Leave `cluster` out, or test another variable."
            )
        values = pd.factorize(rows.frame[variable])[0]
        if not values.any():
            raise ValueError(f"`{variable}` is the same in every row, so it cannot be shuffled.")
        groups = [t.variables[0] for t in rows.design.random_terms if variable not in t.variables]
        if not clusters and groups:
            raise ValueError(
                f"Shuffling `{variable}` between documents would ignore the groups of "
                f"(1 | {groups[0]}). Pass cluster={groups[0]!r}, or your largest groups."
            )
        shuffle = cls._of_values(variable, values, rows.groups)
        shuffle._warn_of_few(values)
        return shuffle

    @classmethod
    def _of_values(cls, variable: str, values: Rows, groups: Groups) -> "Shuffle":
        """A cluster with one value is a unit. Any other is a stratum, whose units are its texts."""
        texts = originals = np.arange(len(values))
        if groups.copies is not None:  # the fit sees only their originals
            texts, originals = groups.copies.astype(np.intp), groups.originals
        codes = (groups.clusters[0].codes if groups.clusters else texts)[originals]
        varies = pd.Series(values[originals]).groupby(codes).transform("nunique").to_numpy() > 1
        keys = np.where(varies, len(values) + texts, codes)
        _, firsts, units = np.unique(keys, return_index=True, return_inverse=True)
        blocks = groups.strata.codes[originals] if groups.strata else 0
        strata = np.where(varies, len(values) + codes, blocks)[firsts]

        name, within = groups.cluster_names, ""
        if groups.strata:
            within = f" within strata of {groups.strata.name}"
        if not name:
            how = f"between {'documents' if groups.copies is None else 'texts'}{within}"
        elif np.unique(values[originals][~varies]).size < 2:
            how = f"within clusters of {name}"
        else:
            how = f"between whole clusters of {name}{within}"
            if n_varying := np.unique(codes[varies]).size:
                how += f" (within the {count(n_varying, 'cluster')} where it varies)"
        return cls(variable, how, units, originals[firsts], strata)

    def sources(self, rng: np.random.Generator) -> Rows:
        """For each row, the row whose value it takes."""
        donors = np.empty_like(self.firsts)
        shuffled = np.lexsort((rng.random(donors.size), self.strata))
        donors[np.argsort(self.strata, kind="stable")] = self.firsts[shuffled]
        return donors[self.units]

    def apply(self, rows: Prepared, rng: np.random.Generator) -> Prepared:
        """Every term that reads the variable is computed anew. As `content`, it moves too."""
        frame, sources = rows.frame.copy(deep=False), self.sources(rng)
        frame[self.variable] = frame[self.variable].iloc[sources].set_axis(frame.index)
        if rows.content is not None and rows.content.name == self.variable:
            rows = replace(rows, content=rows.content.iloc[sources].set_axis(frame.index))
        try:
            return replace(rows, frame=frame, design=rows.encoder.encode(frame, quiet=True))
        except ValueError as error:
            raise ValueError(
                f"The formula cannot be computed once `{self.variable}` is shuffled: {error}"
            ) from error

    def _warn_of_few(self, values: Rows) -> None:
        alike = np.unique([self.strata, values[self.firsts]], axis=1, return_counts=True)[1]
        log_ways = gammaln(np.bincount(self.strata) + 1).sum() - gammaln(alike + 1).sum()
        if log_ways < math.log(_FEW_ARRANGEMENTS):
            warn(
                f"`{self.variable}` can be shuffled {self.description} in only "
                f"{round(math.exp(log_ways))} ways, so even a strong effect may not be significant."
            )


def strengths(fit: Fit, variable: str) -> Floats:
    """How much of each topic's expected share only `variable` explains, from 0 to about 1.

    It is the root mean square, over documents, of the change in the share when the variable's
    columns go to their means, over sqrt(m (1 - m)) for a mean share m. What the other dense
    columns could mimic is first taken out of the change. Otherwise a variable that is correlated
    with them would have noisier coefficients than its shuffles, and seem stronger.
    """
    design = sampled_data(fit.data).design
    own = columns_using(design, variable)[0]
    dense, wide = own[: design.n_dense], own[design.n_dense :]
    # A wide column's mean would fill its zeros; without any label, the change is the same but for
    # a shift that the regression below removes.
    without = replace(
        design,
        dense=np.where(dense, design.dense.mean(axis=0), design.dense),
        wide=design.wide @ sparse.diags_array((~wide).astype(float), format="csr")
        if wide.any()
        else design.wide,
    )
    shares = fit.expected_shares(design)
    change = shares - fit.expected_shares(without)
    others = design.dense[:, ~dense]
    change = LeastSquares(others - others.mean(axis=0)).residuals(change - change.mean(axis=0))
    mean = shares.mean(axis=0)
    return np.sqrt((change**2).mean(axis=0) / np.maximum(mean * (1 - mean), 1e-12))
