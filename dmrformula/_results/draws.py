"""The posterior as labelled arrays."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dmrformula._results.base import Base

if TYPE_CHECKING:
    import xarray as xr


class DrawMethods(Base):
    """The part of `Results` that labels draws."""

    def _draw_coordinates(self) -> dict[str, Any]:
        estimates = self._fit.estimates
        draws = np.arange(0, estimates.n_draws, estimates.thin)
        return {"chain": np.arange(estimates.n_chains), "draw": draws}

    @property
    def posterior(self) -> "xr.Dataset":
        """Posterior draws; every variable has the dimensions ``chain`` and ``draw``.

        DMR has ``lambda`` (term, topic), ``topic_share`` and ``beta``, the mean of the word
        prior. DCNT has ``coef`` in place of ``lambda``, and ``topic_corr``. Draws are thinned
        when a wide term makes them large; `params` and `bse` use them all. They are never
        adjusted for ``cluster``.
        """
        import xarray as xr  # slow to import

        fit, estimates = self._fit, self._fit.estimates
        fit.require_draws("posterior")
        coef, sample = estimates.dense_draws[:, :: estimates.thin], ("chain", "draw")
        if fit.design.n_wide:
            coef = np.concatenate([coef, estimates.wide_draws], axis=2, dtype=np.float32)
        variables: dict[str, Any] = {fit.model.coefficient_name: ((*sample, "term", "topic"), coef)}
        coordinates = self._draw_coordinates() | {"term": self._terms.to_numpy(object)}
        for name, dims in fit.model.trace_dims.items():
            variables[name] = (*sample, *dims), estimates.traces[name][:, :: estimates.thin]
            coordinates |= {dim: self._topics.to_numpy(object) for dim in dims}
        attributes = {"formula": fit.encoder.formula, "model": fit.model.name}
        if fit.cluster is not None:
            attributes["note"] = f"These draws are not adjusted for clustering by {fit.cluster}."
        return xr.Dataset(variables, coordinates, attributes)

    def to_datatree(self) -> "xr.DataTree":
        """Everything that was sampled, in the form that ArviZ reads.

        Returns
        -------
        xarray.DataTree
            Groups ``posterior``, ``sample_stats`` and ``topics``. The last has the means
            ``theta`` (document, topic) and ``phi`` (topic, word), their sds ``theta_sd`` and
            ``phi_sd``, and ``theta_draws`` at a few of the draws.
        """
        import xarray as xr

        fit, estimates = self._fit, self._fit.estimates
        fit.require_draws("to_datatree")
        stats = {
            name: (("chain", "draw"), values[:, :: estimates.thin])
            for name, values in estimates.stats.items()
        }
        by_document, by_word = ("document", "topic"), ("topic", "word")
        topics = xr.Dataset(
            {
                "theta": (by_document, estimates.theta),
                "theta_sd": (by_document, estimates.theta_sd),
                "phi": (by_word, estimates.phi),
                "phi_sd": (by_word, estimates.phi_sd),
                "theta_draws": (("chain", "draw", *by_document), estimates.snapshots["theta"]),
            },
            {
                "chain": np.arange(estimates.n_chains),
                "draw": estimates.snapshot_draws,
                "document": pd.Index(
                    fit.index.to_flat_index(), name="document", tupleize_cols=False
                ),
                "topic": self._topics.to_numpy(object),
                "word": np.array(fit.text_encoder.vocabulary, object),
            },
        )
        sample_stats = xr.Dataset(stats, self._draw_coordinates())
        groups = {"posterior": self.posterior, "sample_stats": sample_stats, "topics": topics}
        return xr.DataTree.from_dict(groups)
