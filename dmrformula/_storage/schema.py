"""The format: every array of a saved file, with its dimensions. docs/api.md describes it.

Every later release must read it. A new entry needs a default for the files that lack it, and a
change of meaning needs a new format version.
"""

from collections.abc import Mapping

from numpy.typing import NDArray

from dmrformula._storage.container import Array

ARRAYS = {
    "estimates/coef": ("term", "topic"),
    "estimates/coef_sd": ("term", "topic"),
    "estimates/relative_sd": ("term", "topic"),
    "estimates/level_sd": ("term",),
    "estimates/theta": ("document", "topic"),
    "estimates/theta_sd": ("document", "topic"),
    "estimates/phi": ("topic", "word"),
    "estimates/phi_sd": ("topic", "word"),
    "estimates/dense_draws": ("chain", "draw", "dense_term", "topic"),
    "estimates/wide_draws": ("chain", "thinned_draw", "wide_term", "topic"),
    "estimates/snapshot_draws": ("snapshot",),
    "estimates/stability": ("topic",),
    "estimates/drift": ("topic",),
    "estimates/means/phi_by_level": ("level", "word", "topic"),
    "estimates/means/landmarks": ("landmark", "topic"),
    "estimates/means/landmarks_by_level": ("level", "landmark", "topic"),
    "landmarks/centres": ("landmark", "component"),
    "landmarks/projection": ("dimension", "component"),
    "landmarks/narrowest": ("last_component", "dimension"),
    "landmarks/widths": ("last_component",),
    "landmarks/mean": ("dimension",),
    "landmarks/test_vector": ("dimension",),
    "documents/landmark_counts": ("document",),
    "design/dense": ("document", "dense_term"),
    "design/wide_data": ("entry",),
    "design/wide_indices": ("entry",),
    "design/wide_indptr": ("boundary",),
    "documents/lengths": ("document",),
    "documents/clusters": ("document",),
    "documents/second_clusters": ("document",),
    "documents/strata": ("document",),
    "documents/copies": ("document",),
    "estimates/means/held_out": ("document", "topic"),
    "outcome/values": ("document",),
    "outcome/documents": ("row",),
    "outcome/coef": ("control", "topic"),
    "outcome/theta": ("row", "topic"),
    "outcome/phi": ("topic", "word"),
    "outcome/draws": ("chain", "outcome_snapshot", "row", "topic"),
    "outcome/means/held_out": ("row", "topic"),
    "outcome/means/phi_by_level": ("level", "word", "topic"),
    "topics/coherence": ("topic",),
    "merged/coherence": ("merged_topic",),
    # Topic, word and contrast, each from 0; estimate, standard error and degrees of freedom.
    "topics/word_differences": ("difference", "difference_part"),
    "text/words": ("token",),
    "text/landmarks": ("landmark_token",),
    "text/texts": ("byte",),
}
CLUSTERS = ("documents/clusters", "documents/second_clusters")
# Folders of "estimates" whose variables depend on the model; the record lists their names.
GROUPS = ("traces", "stats", "snapshots", "means")
LANDMARKS = ("mean", "projection", "centres", "narrowest", "widths", "test_vector")
PRIOR = ("variance", "intercept_variance", "beta", "standardize")
SCHEDULE = ("starts", "sweeps", "burn_in", "optimize_every", "chains", "tune", "draws", "init")
AS_RUN = (*SCHEDULE, "em_rounds")
# Of files that do not state them.
CONSTANTS = {"dmr": {}, "dcnt": {"least_lambda_v": 10.0, "tail_restraint": 500.0}}


def with_dims(path: str, values: NDArray) -> Array:
    name = path.rpartition("/")[2]
    return Array(ARRAYS.get(path, tuple(f"{name}_{axis}" for axis in range(values.ndim))), values)


def check_shapes(arrays: Mapping[str, NDArray], sizes: dict[str, int]) -> None:
    """The kernels check no bounds, so every dimension must have one size."""
    for name in ARRAYS.keys() & arrays.keys():
        for dim, size in zip(ARRAYS[name], arrays[name].shape, strict=True):
            if sizes.setdefault(dim, size) != size:
                raise ValueError(f"{name} has {size} along {dim}, not {sizes[dim]}")
