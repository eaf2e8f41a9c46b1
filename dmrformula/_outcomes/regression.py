"""From a formula and a table to a solved regression."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmrformula._effects.populations import read_weights, weightless_levels
from dmrformula._engine.fit import Fit
from dmrformula._engine.fixed_topics import draw_shares, infer_shares
from dmrformula._formula import Encoder, as_frame
from dmrformula._formula.frames import get_column
from dmrformula._formula.outcomes import OutcomeFormula, read_outcome_formula
from dmrformula._formula.report import Report
from dmrformula._messages import count, listing
from dmrformula._models.estimates import Estimates, Floats
from dmrformula._new_data.encoding import read_text
from dmrformula._outcomes.checks import blurred_wording, check_formula, check_held_out, prior_weight
from dmrformula._outcomes.families import Family, choose_family
from dmrformula._outcomes.glm import Solution, solve
from dmrformula._outcomes.matching import Matched, match_rows
from dmrformula._outcomes.predictors import Layout, lay_out
from dmrformula._outcomes.shares import choose_shares
from dmrformula._parallel import Threads
from dmrformula._statistics.groups import Groups

_FEW_EVENTS = 5
_DRAWS = 40  # over which the outcome's mean is averaged


@dataclass(frozen=True, eq=False)
class OutcomeRegression:
    """Everything known about one regression. `prior` and `encoder` read new documents."""

    fit: Fit
    formula: str
    parts: OutcomeFormula
    family: Family
    layout: Layout
    solution: Solution
    prior: Estimates
    encoder: Encoder
    groups: Groups
    weighted: bool
    dropped: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def outcome(self) -> str:
        outcome = self.parts.outcome
        return f"{outcome.name}[{outcome.levels[1]}]" if outcome.levels else outcome.name

    @property
    def reported(self) -> NDArray[np.bool_]:
        """Which coefficients are; see `_engine.refitting` for why not all."""
        return np.logical_or(self.layout.reads.any(axis=0), self.fit.text.encoder.landmarks is None)

    def predict(self, newdata: Any, embeddings: Any) -> pd.Series:
        """The outcome's mean, given the shares if `newdata` has them, and otherwise its text."""
        fit, frame = self.fit, as_frame(newdata)
        design = self.parts.encode(frame)
        needed = [fit.topic_names[k] for k in self.layout.topics]
        if all(name in frame for name in needed):
            mean = np.zeros((len(frame), len(fit.topic_names)))
            mean[:, self.layout.topics] = _given_shares(frame, needed, self.layout)
            draws = mean[None]
        elif all(name in frame for name in fit.data.encoder.text_columns):
            text = read_text(fit, frame, embeddings)
            rng = np.random.default_rng(fit.settings.seed)
            text.warn_of_unknown_words(above=0.5)
            text.warn_of_empty("such documents get their prior shares")
            given = fit, text.corpus, self.encoder.encode(frame, quiet=True)
            mean = infer_shares(*given, rng, Threads(), self.prior)
            draws = mean[None]
            if not self.family.is_linear:
                draws = draw_shares(*given, _DRAWS, rng, Threads(), self.prior)
        else:
            raise ValueError(
                f"newdata needs the text, in {listing(fit.data.encoder.text_columns)}; or a "
                f"column of shares for each of {listing(needed)}."
            )
        predictors = replace(self.layout.bind(design, mean, draws), shrink=self.solution.shrink)
        linear = predictors.linear(self.solution.coefficients.estimate)
        return pd.Series(self.family.mean(linear).mean(axis=0), frame.index, name=self.outcome)


def _given_shares(frame: pd.DataFrame, names: list[str], layout: Layout) -> Floats:
    shares = np.column_stack([pd.to_numeric(get_column(frame, name)) for name in names])
    total, complete = shares.sum(axis=1), len(names) == len(layout.reads)
    good = (shares >= 0).all(axis=1) & (total <= 1.01) & (total >= 0.99 * complete)
    if not good.all():
        raise ValueError(
            f"Shares must be from 0 to 1, and sum to {'one' if complete else 'at most one'}; they "
            f"do not in {Report(frame.index).rows(~good)}."
        )
    return shares


def regress(
    fit: Fit,
    formula: str,
    data: Any,
    family_name: str,
    cluster: Any,
    weights: Any,
    context: Mapping[str, Any],
) -> OutcomeRegression:
    fit.require_draws("regress")
    family, matched = choose_family(family_name), match_rows(fit, data)
    named = None if cluster is False else cluster
    given = matched.table, fit.topic_names, named, context
    parts = read_outcome_formula(formula, family.name, *given)
    rows, documents = parts.rows, matched.documents[parts.rows.kept]
    check_formula(parts, fit.data, documents)
    n_given = len(fit.data.index if data is None else as_frame(data))
    if not isinstance(weights, pd.Series) and np.shape(weights) == (n_given,):
        weights = np.asarray(weights)[matched.rows[rows.kept]]
    weights = read_weights(rows, fit.text.lengths[documents], weights)
    if message := weightless_levels(rows, weights):
        raise ValueError(message)
    groups = fit.data.all_groups().take(documents)
    if cluster is not None:
        groups = Groups(rows.groups.clusters, groups.strata if named else None, groups.copies)
        check_held_out(fit.data, groups, documents)
    return _estimate(fit, parts, matched, groups, weights, rows.dropped)


def own_regression(fit: Fit) -> OutcomeRegression:
    """That of `outcome=`."""
    if (parts := fit.outcome) is None:
        raise ValueError(
            "This fit has no outcome. Call regress() on it, or pass outcome= to dmr() to fit the "
            "topics with one."
        )
    reasons = np.where(np.isnan(parts.outcome.values), parts.outcome.name, "a control")
    dropped = pd.DataFrame({"reason": [f"missing {x}" for x in reasons]}, fit.data.index, dtype=str)
    kept = parts.rows.kept
    given = (
        fit.data.all_groups().take(kept),
        None,
        dropped.iloc[np.delete(range(len(reasons)), kept)],
    )
    return _estimate(fit, parts, match_rows(fit, None), *given)


def _estimate(
    fit: Fit,
    parts: OutcomeFormula,
    matched: Matched,
    groups: Groups,
    weights: Floats | None,
    dropped: pd.DataFrame,
) -> OutcomeRegression:
    rows, report, family = parts.rows, Report(parts.rows.index), choose_family(parts.family)
    y, documents = parts.outcome.values[rows.kept], matched.documents[rows.kept]
    if message := blurred_wording(fit):
        raise ValueError(message)
    shares = choose_shares(fit, parts.controls, matched.table, documents, report)
    sizes = np.average(shares.mean, axis=0, weights=weights)
    layout = lay_out(parts, fit.topic_names, fit.estimates.n_named, sizes)
    some = shares.draws[:: max(len(shares.draws) // _DRAWS, 1)]
    predictors = layout.bind(rows.design, shares.mean, some)
    solution = solve(family, y, predictors, shares.joint_draws, weights, groups, prior_weight(fit))
    _caution(family, y, groups, layout, solution, report)
    if fit.outcome is not None:
        report.note(
            f"The topics were fitted with `{fit.outcome.outcome.name}`, so doc_topics lean towards "
            "it. Here each document has its shares from the chain that never saw its outcome."
        )
    if fit.text.encoder.landmarks:
        report.note(
            "With embeddings, coefficients are for the shares as the fit measures them. The other "
            "terms are adjusted for but not reported, since they take credit for whatever those "
            "shares miss. For their effects, fit without embeddings."
        )
    if empty := int((fit.text.all_lengths[documents] == 0).sum()):
        report.note(f"{count(empty, 'document')} had no words, and so only prior shares.")
    return OutcomeRegression(
        fit=fit,
        formula=rows.encoder.formula,
        parts=parts,
        family=family,
        layout=layout,
        solution=solution,
        prior=shares.estimates,
        encoder=shares.encoder,
        groups=groups,
        weighted=weights is not None,
        dropped=pd.concat([matched.dropped, dropped]),
        notes=(*matched.notes, *parts.notes, *report.deliver()),
    )


def _caution(
    family: Family, y: Floats, groups: Groups, layout: Layout, solution: Solution, report: Report
) -> None:
    if message := groups.few_clusters():
        report.warn(message)
    if (lacking := np.isnan(solution.coefficients.std_error)).any():
        unit = f"cluster of `{groups.cluster_names}`" if groups.clusters else "text"
        report.warn(
            f"No error can be given for {listing(np.array(layout.names)[lacking].tolist())}: the "
            f"estimate rests on a single {unit}."
        )
    if solution.held_back:
        report.note(
            "The data allow that the true shares decide the outcome fully, so only a weak prior "
            "keeps the coefficients finite. Read the effects, which depend on it less."
        )
    events = min(np.count_nonzero(y), np.count_nonzero(y == 0) if y.max() == 1 else len(y))
    if not family.is_linear and events < _FEW_EVENTS * layout.free.shape[1]:
        report.warn(
            f"The outcome's rarer value occurs in only {count(int(events), 'document')}, for "
            f"{layout.free.shape[1]} coefficients. Estimates are then too large and intervals "
            "unreliable; name fewer topics, or merge some."
        )
