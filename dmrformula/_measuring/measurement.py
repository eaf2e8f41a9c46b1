"""From a fit and new data to scores, with the formula learnt again on the scored rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from dmrformula._effects.fractional_logit import nearest_shares
from dmrformula._effects.measures import Measures
from dmrformula._engine.fit import Fit
from dmrformula._formula import as_frame
from dmrformula._formula.content import code_levels
from dmrformula._formula.frames import get_column
from dmrformula._formula.groups import GroupColumns
from dmrformula._formula.misreadings.rows import check_header_rows
from dmrformula._formula.relearning import prepare_like
from dmrformula._formula.report import Report
from dmrformula._measuring.cells import Division, Hashes, Pool
from dmrformula._measuring.fitted import fitted_measures
from dmrformula._measuring.partitions import ScoredPartitions
from dmrformula._measuring.parts import FixedTopics, Part
from dmrformula._measuring.tables import (
    KEEP_OBJECTS,
    DaskTable,
    PandasTable,
    is_dask_frame,
    on_partitions,
)
from dmrformula._messages import DataWarning, count, listing, warn
from dmrformula._new_data.encoding import new_frame
from dmrformula._statistics.least_squares import sum_by
from dmrformula._text.copies import fingerprints
from dmrformula._text.embedding import choose_embeddings, new_landmarks

_MUCH_UNKNOWN, _MUCH_INFLATED = 0.25, 25
_MOST_AGREE, _LEAST_AGREE = 0.8, 15  # other documents of the same lengths agree half of the time


@dataclass(frozen=True, eq=False)
class Source:
    """What is measured. For a Dask frame, also its `scores` and how they are pooled."""

    fit: Fit
    table: PandasTable | DaskTable
    groups: GroupColumns
    scores: ScoredPartitions | None = None
    division: Division | None = None


@dataclass(frozen=True, eq=False)
class MeasuredCorpus:
    """The fit's topics in the documents of `measures`. `unknown` is a share of their tokens.

    Attributes
    ----------
    rows
        The positions of the rows of `measures` in the table, or among the cells.
    dropped_keys
        The cells that are left out.
    """

    source: Source
    measures: Measures
    unknown: float
    notes: tuple[str, ...]
    rows: NDArray[np.intp]
    n_dropped: int
    dropped_keys: Hashes | None

    def dropped(self) -> pd.DataFrame:
        dropped = self.measures.data.dropped
        scores, cells = self.source.scores, self.source.division
        if scores is None or cells is None or not self.n_dropped:
            return dropped.copy()
        reasons = dropped["reason"].set_axis(pd.Index(self.dropped_keys))
        return pd.concat(scores.fetch(partial(cells.members, values=reasons))).to_frame()

    @cached_property
    def by_document(self) -> "MeasuredCorpus":
        """With a row for each document, which a Dask frame's workers must send."""
        if (scores := self.source.scores) is None:
            return self
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # already given
            return _describe(replace(self.source, division=None), Part.join(scores.fetch()), None)

    def divided(self, columns: Sequence[str], by_length: bool) -> Measures:
        """With cells whose documents agree in these columns too, and perhaps in their lengths."""
        cells = self.source.division
        assert cells is not None
        cells = replace(cells, columns=[*cells.columns, *columns], by_length=by_length)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return _pooled(self.source, cells).measures


def measure(
    fit: Fit, newdata: Any, embeddings: Any, cluster: Any, columns: Any, progress: bool
) -> MeasuredCorpus:
    groups = GroupColumns.of(fit.data.groups)
    if cluster is not None:
        groups = (
            GroupColumns() if cluster is False else GroupColumns.checked(cluster, groups.strata)
        )
    table, kept, groups = _open(fit, newdata, embeddings, groups, columns, progress)
    if isinstance(table, PandasTable):
        return _describe(Source(fit, table, groups), table.score(kept), None)
    scores, hashes, labels = table.score(kept), np.empty(0, np.uint64), pd.Index([])
    # Cells would hide a survey export's header rows.
    check_header_rows(head := scores.head(), fit.data.encoder.variables, Report(head.index))
    # The fit's documents will get its scores, so they need cells of their own.
    if fit.text.corpus is not None:
        hashes = fingerprints(fit.text.corpus)
    elif fit.data.index.nlevels == 1:
        labels = fit.data.index
    cells = Division(_needed(fit, groups), table.fixed.merged_into, hashes, labels, scores.copies)
    return _pooled(Source(fit, table, groups, scores), cells)


def _pooled(source: Source, division: Division) -> MeasuredCorpus:
    assert source.scores is not None
    division, pool = source.scores.pool(division)
    return _describe(replace(source, division=division), pool.first, pool)


def _describe(source: Source, whole: Part, pool: Pool | None) -> MeasuredCorpus:
    """The rows of `whole` are documents, or stand for the cells of a `pool`."""
    fit, fixed, counts = source.fit, source.table.fixed, None if pool is None else pool.counts
    report = Report(whole.covariates.index, counts)
    n_tokens = int((whole.scored.lengths if pool is None else pool.tokens).sum())
    unknown = whole.n_unknown / max(whole.n_unknown + n_tokens, 1)
    _describe_text(whole, unknown, report)
    _warn_of_inflation(fixed, report)
    if source.scores and source.scores.numbered:
        report.note("The index repeats labels, so rows are named by their position, from 0.")
    if source.scores and (n_empty := source.scores.sizes.count(0)):
        report.note(f"{count(n_empty, 'partition')} had no rows.")
    notes, scored = report.deliver(), ~whole.scored.empty
    if fit.data.content is not None:
        code_levels(fit.data.content, whole.covariates, counts)  # for its warning of new levels

    covariates = whole.covariates[scored]
    rows = prepare_like(fit.data.encoder, covariates, source.groups, report.take(scored).counts)
    used = np.flatnonzero(scored)[rows.kept]
    reasons = np.where(whole.missing, "missing text", "no known word").astype(object)
    reasons[np.setdiff1d(np.flatnonzero(scored), used, True)] = rows.dropped["reason"].to_numpy()
    dropped = pd.DataFrame({"reason": np.delete(reasons, used)}, report.index.delete(used))
    documents = whole.scored.take(used)
    measures = documents.measures(fit, replace(rows.model_frame(), dropped=dropped.astype(str)))
    if pool is not None:
        measures = pool.complete(measures, used, fixed.merged_into)
    if n_fitted := _restore_fitted(fit, measures, documents.fingerprints):
        notes += (
            f"The fit had the same words as {count(n_fitted, 'document')}, which keep its scores.",
        )
    if message := measures.data.groups.few_clusters():
        warn(message)
    left_out = int(np.delete(report.sizes, used).sum()), pool and np.delete(pool.keys, used)
    return MeasuredCorpus(source, measures, unknown, (*notes, *rows.notes), used, *left_out)


def _restore_fitted(fit: Fit, measures: Measures, hashes: NDArray[np.uint64]) -> int:
    """Give fitted documents the fit's own scores, and count them.

    Their words have shaped the topics, which would now read them as purer than they are.
    """
    if fit.text.corpus is not None:
        texts, known = pd.factorize(fingerprints(fit.text.corpus))
        places = pd.Index(known).get_indexer(hashes)
    else:
        texts, places = np.arange(len(fit.data.index)), _matched_by_label(fit, measures)
    if (seen := places >= 0).any():
        scores = sum_by(texts) @ fitted_measures(fit).scores / np.bincount(texts)[:, None]
        measures.scores[seen] = scores = scores[places[seen]]
        if cells := measures.cells:
            cells.variances[seen] = cells.merged_variances[seen] = 0
            cells.nearest[seen] = nearest_shares(scores)
            cells.distance[seen] = np.abs(scores - cells.nearest[seen]).sum(axis=1)
    return int(measures.data.counts @ seen)


def _matched_by_label(fit: Fit, measures: Measures) -> NDArray[np.intp]:
    """Without the fit's text, labels tell its documents, provided that the documents agree.

    Nearly all must have their fitted lengths, and depart from their prior as they did in the fit.
    """
    fitted, given, source = fit.data.index, measures.data.index, fit.unmerged()
    if fitted.is_unique and fitted.nlevels == given.nlevels:
        places = fitted.get_indexer(given)
        same = (places >= 0) & (measures.lengths == fit.text.lengths[places])
        prior = source.expected_shares(fit.data.design)[places[same]]
        gaps = (measures.scores[same] - prior) * (source.estimates.theta[places[same]] - prior)
        if (gaps.sum(axis=1) > 0).sum() > max(_MOST_AGREE * (places >= 0).sum(), _LEAST_AGREE):
            return np.where(same, places, -1)
    return np.full(len(given), -1)


def _open(
    fit: Fit, newdata: Any, embeddings: Any, groups: GroupColumns, columns: Any, progress: bool
) -> tuple[PandasTable | DaskTable, list[str], GroupColumns]:
    """The table, the columns to keep, and the groups. Slips are refused before any text is read."""
    lazy, texts = is_dask_frame(newdata), list(fit.data.encoder.text_columns)
    frame = newdata if lazy else new_frame(fit, newdata)
    header = as_frame(pd.DataFrame(columns=frame.columns))
    named = [] if columns is None else list(columns) if is_list_like(columns) else [columns]
    if not all(isinstance(name, str) for name in named):
        raise TypeError("`columns` must be a column's name, or a list of such names.")
    for name in set(groups.clusters) & set(GroupColumns.of(fit.data.groups).clusters):
        if name not in header:
            raise ValueError(
                f"The fit is clustered by `{name}`, which the new data lack. Name their own column "
                "with cluster=, or pass cluster=False if their documents are independent."
            )
    if groups.strata not in header:  # another sample need not have been stratified
        groups = groups._replace(strata=None)
    needed = [*_needed(fit, groups), *named]
    for name in [*texts, *needed]:
        get_column(header, name)
    if clash := [name for name in needed if name in texts]:
        raise ValueError(f"`{clash[0]}` is the text, so it cannot be the cluster or in `columns`.")
    # On Dask any other column of strings may be text too, which must stay on the workers.
    others = [
        name
        for name, dtype in frame.dtypes[~frame.columns.duplicated(False)].items()
        if name not in texts and (not lazy or _is_small(dtype))
    ]
    kept, fixed = list(dict.fromkeys([*needed, *others])), FixedTopics.of(fit)
    if not lazy:
        landmarks = new_landmarks(fixed.encoder, frame, frame[texts], embeddings, progress)
        return PandasTable(frame[[*texts, *kept]].copy(), landmarks, fixed, progress), kept, groups
    for name, kind in _not_strings(fit).items():
        if isinstance(frame.dtypes[name], pd.StringDtype):
            raise TypeError(
                f"`{name}` held {kind} values at the fit, but holds strings. {KEEP_OBJECTS}"
            )
    embeddings = on_partitions(frame, choose_embeddings(fixed.encoder, embeddings))
    return DaskTable(frame[[*texts, *kept]], embeddings, fixed, progress), kept, groups


def _needed(fit: Fit, groups: GroupColumns) -> list[str]:
    """The columns that every effect depends on."""
    content = [] if fit.data.content is None else [str(fit.data.content.name)]
    return list(dict.fromkeys([*fit.data.encoder.variables, *groups.names, *content]))


def _not_strings(fit: Fit) -> dict[str, str]:
    """The columns that the fit would misread as strings, each with its kind."""
    kinds, levels = {}, {}
    if fit.text.encoder.recipe.source == "tokens":
        kinds = dict.fromkeys(fit.data.encoder.text_columns, "list")
    if (content := fit.data.content) is not None:
        levels[str(content.name)] = content.cat.categories
    for name, variable in fit.data.encoder.variables.items():
        if variable.kind == "categorical":
            levels[name] = variable.levels
        elif variable.kind != "date" and variable.sep is None:  # Dates are read from strings.
            kinds[name] = variable.kind
    for name, own in levels.items():
        if not any(isinstance(level, str) for level in own):
            kinds[name] = type(own[0]).__name__
    return kinds


def _is_small(dtype: Any) -> bool:
    return dtype.kind in "biufmM" or isinstance(dtype, pd.CategoricalDtype)


def _describe_text(whole: Part, unknown: float, report: Report) -> None:
    advice = "Check that the language, case and tokenising are those of the fit"
    if whole.scored.empty.all():
        raise ValueError(f"No new document has a word of the fit's vocabulary. {advice}.")
    if unknown > _MUCH_UNKNOWN and not whole.scored.landmark_counts.any():
        report.warn(
            f"The vocabulary lacks {unknown:.0%} of the new tokens, so the topics describe only "
            f"part of this text. {advice}, or learn the topics on a larger sample of it."
        )
    wordless = whole.scored.empty & ~whole.missing
    for rows, cause in (whole.missing, "the text is missing"), (wordless, "no word is known"):
        if rows.any():
            report.warn(f"Dropped {report.rows(rows)} in which {cause}; `dropped` lists them.")


def _warn_of_inflation(fixed: FixedTopics, report: Report) -> None:
    inflation = fixed.scorers[-1].variance_inflation(np.eye(len(fixed.names))[fixed.merged_into])
    if (vague := inflation > _MUCH_INFLATED).any():
        report.warn(
            f"Words hardly tell {listing(np.array(fixed.names)[vague].tolist())} from the other "
            "topics, so their intervals are wide and small errors in the topics matter. Join "
            "such topics with merge_topics(), or fit fewer."
        )
