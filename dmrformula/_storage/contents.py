"""Which part of a fit goes where in the `schema`."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from dmrformula._engine.convergence import Diagnostics
from dmrformula._engine.fit import Fit, Settings, Text
from dmrformula._engine.merging import merge
from dmrformula._engine.posterior import Posterior
from dmrformula._engine.word_priors import with_word_priors
from dmrformula._formula import Design, Encoder, ModelFrame
from dmrformula._formula.groups import GroupColumns
from dmrformula._formula.lists import as_series
from dmrformula._formula.state import (
    frame_from_state,
    frame_to_state,
    index_from_state,
    index_to_state,
)
from dmrformula._models.catalogue import MODELS
from dmrformula._models.estimates import Estimates, Uncertainty
from dmrformula._settings import Prior, Sampling, Schedule
from dmrformula._statistics.groups import Grouping, Groups, renumbered
from dmrformula._storage import container, schema
from dmrformula._storage.outcomes import outcome_contents, with_outcome
from dmrformula._text import Corpus, TextEncoder
from dmrformula._text.cells import LISTS
from dmrformula._text.embeddings.landmarks import Landmarks
from dmrformula._text.keywords import topic_names


def save_fit(fit: Fit, path: Path) -> None:
    """Write all that `fit` holds; of merged topics, the fitted ones and how they add up."""
    merged, fit = fit, fit.unmerged()
    estimates, chains, data, settings = fit.estimates, fit.chains, fit.data, fit.settings
    arrays = {
        "estimates/coef": estimates.coef,
        "estimates/theta": estimates.theta,
        "estimates/phi": estimates.words(),
        "estimates/stability": fit.diagnostics.between_starts,
        "estimates/drift": fit.diagnostics.between_chains,
        "design/dense": data.design.dense,
        "design/wide_data": data.design.wide.data,
        "design/wide_indices": data.design.wide.indices,
        "design/wide_indptr": data.design.wide.indptr,
        "documents/lengths": fit.text.lengths,
        "topics/coherence": fit.text.coherence,
    }
    groups: dict[str, dict[str, NDArray]] = {"means": estimates.means}
    if chains is not None:
        arrays |= {
            "estimates/coef_sd": chains.coef_sd,
            "estimates/relative_sd": chains.relative_sd,
            "estimates/level_sd": chains.level_sd,
            "estimates/theta_sd": chains.theta_sd,
            "estimates/phi_sd": chains.phi_sd,
            "estimates/dense_draws": chains.dense,
            "estimates/wide_draws": chains.wide,
            "estimates/snapshot_draws": chains.snapshot_draws,
        }
        groups |= {"traces": chains.traces, "stats": chains.stats, "snapshots": chains.snapshots}
    for group, members in groups.items():
        arrays |= {f"estimates/{group}/{name}": values for name, values in members.items()}
    arrays |= _group_arrays(data.groups)
    if fit.text.corpus is not None and fit.text.raw is not None:
        arrays["text/words"] = fit.text.corpus.words
        arrays["text/texts"] = container.to_bytes(frame_to_state(_plain_texts(fit.text.raw)))
    record = {
        "written_by": version("dmrformula"),
        "model": fit.model.name,
        "topics": list(fit.topic_names),
        "terms": list(data.design.columns),
        "estimates": {group: list(groups.get(group, ())) for group in schema.GROUPS}
        | {"thin": chains.thin if chains else 1, "has_other": estimates.has_other},
        "encoder": data.encoder.to_state(),
        "text_encoder": fit.text.encoder.to_state(),
        "index": index_to_state(data.index),
        "frame": frame_to_state(data.frame),
        "extras": frame_to_state(data.extras),
        "dropped": frame_to_state(data.dropped),
        "cluster": [grouping.name for grouping in data.groups.clusters],
        "strata": data.groups.strata and data.groups.strata.name,
        "prior": {name: getattr(settings.prior, name) for name in schema.PRIOR},
        "constants": settings.constants,
        "schedule": {name: getattr(settings.schedule, name) for name in schema.AS_RUN},
        "sampling": {name: getattr(settings.sampling, name) for name in schema.SCHEDULE},
        "extensions": list(settings.extensions),
        "seed": settings.seed,
        "search": settings.search,
        "notes": list(fit.notes),
        "versions": settings.versions,
    }
    if (landmarks := fit.text.encoder.landmarks) is not None:
        record["landmarks"] = {x: getattr(landmarks, x) for x in ("nearest", "nearness", "name")}
        arrays |= _landmark_arrays(landmarks, fit.text)
    if data.content is not None:
        record["content"] = frame_to_state(data.content.to_frame())
    if merged.text.differences is not None:
        arrays["topics/word_differences"] = merged.text.differences
    if (merged_into := merged.merged_into) is not None:
        record["merged"] = {"topics": list(merged.topic_names), "into": merged_into.tolist()}
        arrays["merged/coherence"] = merged.text.coherence
    of_outcome = outcome_contents(fit)
    record, arrays = record | of_outcome[0], arrays | of_outcome[1]
    container.write(path, record, {name: schema.with_dims(name, a) for name, a in arrays.items()})


def _group_arrays(groups: Groups) -> dict[str, NDArray]:
    arrays = {path: x.codes for path, x in zip(schema.CLUSTERS, groups.clusters, strict=False)}
    if groups.strata is not None:
        arrays["documents/strata"] = groups.strata.codes
    return arrays if groups.copies is None else arrays | {"documents/copies": groups.copies}


def _landmark_arrays(landmarks: Landmarks, text: Text) -> dict[str, NDArray]:
    arrays = {f"landmarks/{x}": getattr(landmarks, x) for x in schema.LANDMARKS}
    arrays["documents/landmark_counts"] = text.landmark_counts
    if text.corpus is not None and text.corpus.landmarks is not None:
        arrays["text/landmarks"] = text.corpus.landmarks.words
    return {name: values for name, values in arrays.items() if values is not None}


def _plain_texts(texts: pd.DataFrame) -> pd.DataFrame:
    """Token lists come in many containers, and are saved as lists. The index is saved apart."""
    plain = texts.reset_index(drop=True)
    for name, values in plain.items():
        if values.dtype == object:
            plain[name] = as_series([list(x) if isinstance(x, LISTS) else x for x in values])
    return plain


def load_fit(path: Path, context: Mapping[str, Any]) -> Fit:
    """Undo `save_fit`. Only `context` can let the formula go beyond the allow-list."""
    record, arrays = container.read(path)
    try:
        if record["model"] not in MODELS:
            raise ValueError(
                f"{str(path)!r} holds a model of the kind {record['model']!r}, which this release "
                "lacks. Upgrade with: pip install --upgrade dmrformula"
            )
        encoder = Encoder.from_state(record["encoder"], context=context)
        text = TextEncoder.from_state(record["text_encoder"], tokenizer=context.get("tokenizer"))
        states = record["outcome"]["encoders"] if "outcome" in record else []
        of_outcome = [Encoder.from_state(state, context=context) for state in states]
    except (LookupError, TypeError) as error:
        raise container.damaged(path, repr(error)) from error
    try:
        fit = _assemble(record, arrays, encoder, text)
        fit = with_outcome(fit, record["outcome"], of_outcome, arrays) if of_outcome else fit
        fit = _merged(fit, record["merged"], arrays) if "merged" in record else fit
        return _with_word_priors(fit, arrays.get("topics/word_differences"))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise container.damaged(path, repr(error)) from error


def _assemble(
    record: Mapping[str, Any], arrays: Mapping[str, NDArray], encoder: Encoder, text: TextEncoder
) -> Fit:
    index, lengths = index_from_state(record["index"]), arrays["documents/lengths"]
    n_wide = sum(term.stop - term.start for term in encoder.terms if term.wide)
    sizes = {
        "document": len(index),
        "topic": len(record["topics"]),
        "word": len(text.vocabulary),
        "term": len(encoder.columns),
        "dense_term": len(encoder.columns) - n_wide,
        "wide_term": n_wide,
        "token": int(lengths.sum()),
    }
    landmark_counts = arrays.get("documents/landmark_counts", np.zeros_like(lengths))
    sizes["landmark_token"] = int(landmark_counts.sum())
    content = frame_from_state(record["content"]).iloc[:, 0] if "content" in record else None
    if content is not None:
        sizes |= {"level": len(content.cat.categories), "difference_part": 6}
        if len(content) != len(index) or content.hasnans:
            raise ValueError("content does not have a level for each document")
    if (content is not None) != ("estimates/means/phi_by_level" in arrays):
        raise ValueError("content and its wordings must be there together")
    if ("outcome" in record) != ("estimates/means/held_out" in arrays):
        raise ValueError("an outcome and its held-out shares must be there together")
    if len(topic_names(text.keywords)) > sizes["topic"]:
        raise ValueError("more topics have keywords than there are topics")
    schema.check_shapes(arrays, sizes)
    parts = tuple(arrays[f"design/wide_{part}"] for part in ("data", "indices", "indptr"))
    wide = sparse.csr_array(parts, shape=(len(index), n_wide))
    wide.check_format()

    corpus, texts, text = None, None, replace(text, landmarks=_landmarks(record, arrays))
    if "text/words" in arrays:
        corpus = _corpus(arrays, "text/words", lengths, sizes["word"])
        if text.landmarks is not None:
            own = _corpus(arrays, "text/landmarks", landmark_counts, sizes["landmark"])
            corpus = replace(corpus, landmarks=own)
        texts = frame_from_state(container.from_bytes(arrays["text/texts"])).set_axis(index)
    as_run = {"init": "random", "em_rounds": 0} | record["schedule"]  # older formats lack these
    schedule = Schedule(**{name: as_run[name] for name in schema.AS_RUN})
    prior = Prior(**{name: record["prior"][name] for name in schema.PRIOR})
    asked = record.get("sampling", as_run)
    estimates, uncertainty = _estimates(record["estimates"], arrays, schedule)
    return Fit(
        model=MODELS[record["model"]],
        estimates=estimates,
        uncertainty=uncertainty,
        diagnostics=Diagnostics(arrays["estimates/stability"], arrays["estimates/drift"]),
        topic_names=tuple(record["topics"]),
        data=ModelFrame(
            encoder=encoder,
            design=Design(arrays["design/dense"], wide, encoder.columns, encoder.terms),
            index=index,
            content=content,
            groups=_groups(record, arrays),
            **{name: frame_from_state(record[name]) for name in ("frame", "extras", "dropped")},
        ),
        text=Text(text, lengths, landmark_counts, arrays["topics/coherence"], corpus, texts),
        settings=Settings(
            prior=replace(prior, beta=prior.beta or "asymmetric"),  # null before format 3
            constants=record.get("constants", schema.CONSTANTS[record["model"]]),
            sampling=Sampling(**{name: asked[name] for name in schema.SCHEDULE}),
            schedule=schedule,
            extensions=tuple(record.get("extensions", ())),
            seed=record["seed"],
            search=record.get("search"),
            versions=dict(record["versions"]),
        ),
        notes=tuple(record["notes"]),
    )


def _corpus(arrays: Mapping[str, NDArray], name: str, lengths: NDArray, n_words: int) -> Corpus:
    if (words := arrays[name]).min() < 0 or words.max() >= n_words or lengths.min() < 0:
        raise ValueError(f"{name} does not match the vocabulary")
    return Corpus(words, np.r_[0, np.cumsum(lengths)], n_words)


def _landmarks(record: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Landmarks | None:
    """The encoder's name is only ever printed."""
    if ("landmarks" in record) != ("estimates/means/landmarks" in arrays):
        raise ValueError("landmarks and their topics must be there together")
    if "landmarks" not in record:
        return None
    nearest, nearness, name = (record["landmarks"][x] for x in ("nearest", "nearness", "name"))
    given = {x: arrays[path] for x in schema.LANDMARKS if (path := f"landmarks/{x}") in arrays}
    if not 1 <= nearest <= len(given["centres"]):
        raise ValueError("documents have more landmarks than there are")
    return Landmarks(
        nearest=int(nearest),
        nearness=float(nearness),
        name=name and str(name),
        encoder=None,
        **given,
    )


def _groups(record: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Groups:
    def grouping(name: str, path: str) -> Grouping:
        return Grouping(name, renumbered(arrays[path]))

    # Before format 3, `cluster` is one name or null.
    clusters, strata = GroupColumns.checked(record["cluster"], record.get("strata"))
    return Groups(
        tuple(map(grouping, clusters, schema.CLUSTERS)),
        None if strata is None else grouping(strata, "documents/strata"),
        renumbered(arrays["documents/copies"]) if "documents/copies" in arrays else None,
    )


def _with_word_priors(fit: Fit, differences: NDArray | None) -> Fit:
    text, content = fit.text, fit.data.content
    if differences is not None:
        contrasts = 0 if content is None else len(content.cat.categories) - 1
        limits = fit.estimates.n_topics, len(text.encoder.vocabulary), contrasts
        if not ((differences[:, :3] >= 0) & (differences[:, :3] < limits)).all():
            raise ValueError("topics/word_differences does not match the fit")
    corpus = text.corpus and with_word_priors(text.corpus, text.encoder, fit.data)
    return replace(fit, text=replace(text, corpus=corpus, differences=differences))


def _merged(fit: Fit, record: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Fit:
    names, targets = tuple(record["topics"]), np.array(record["into"], np.intp)
    if targets.shape != (fit.estimates.n_topics,) or set(targets) != set(range(len(names))):
        raise ValueError("the merged topics do not match the fitted ones")
    fit = merge(fit, targets, names)
    return replace(fit, text=replace(fit.text, coherence=arrays["merged/coherence"]))


def _estimates(
    record: Mapping[str, Any], arrays: Mapping[str, NDArray], schedule: Schedule
) -> tuple[Estimates, Uncertainty]:
    own = {name.removeprefix("estimates/"): values for name, values in arrays.items()}
    traces, stats, snapshots, means = (
        {name: own[f"{group}/{name}"] for name in record[group]} for group in schema.GROUPS
    )
    estimates = Estimates(own["coef"], own["theta"], own["phi"], means, record["has_other"])
    if not traces:
        return estimates, Uncertainty()
    names = [f"{name}_sd" for name in ("coef", "relative", "level", "theta", "phi")]
    return estimates, Posterior(
        thin=record["thin"],
        traces=traces,
        stats=stats,
        snapshots=snapshots,
        snapshot_draws=own["snapshot_draws"],
        dense=own["dense_draws"],
        wide=own["wide_draws"],
        separate_searches=schedule.init == "factors",
        **{name: own[name] for name in names},
    )
