"""What a summary says above and below its tables."""

import numpy as np
import pandas as pd

from dmrformula._coefficients.centring import centring
from dmrformula._coefficients.inference import coefficient_inference
from dmrformula._engine.fit import Fit
from dmrformula._messages import count, listing
from dmrformula._report.terms import is_spline
from dmrformula._statistics.groups import Groups

_CLEAR = 2.5  # standard errors from zero at which a shift in concentration is worth a note


def facts(fit: Fit, mc_errors: pd.Series) -> list[tuple[str, str]]:
    """The formula and the size of the data, then that of the model and its run."""
    rows = [
        ("Formula", fit.data.encoder.formula),
        ("Documents", f"{len(fit.data.index):,} used, {len(fit.data.dropped):,} dropped"),
        ("Tokens", f"{int(fit.text.lengths.sum()):,}"),
        ("Vocabulary", count(len(fit.text.encoder.vocabulary), "word")),
    ]
    if (landmarks := fit.text.encoder.landmarks) is not None:
        rows.append(("Embeddings", landmarks.describe_encoder()))
    if fit.outcome is not None:
        rows.append(("Outcome", f"{fit.outcome.rows.encoder.formula} (see .outcome)"))
    rows += group_facts(fit.data.groups)
    if (content := fit.data.content) is not None:
        rows.append(("Wordings", f"{len(content.cat.categories):,}, by {content.name}"))
    for term in fit.data.design.random_terms:
        rows.append(("Groups", f"{term.stop - term.start:,}, by {term.group}"))
    rows.append(("Topics", topic_count(fit)))
    if fit.chains is None:
        return [*rows, ("Chains", "none (point estimates)")]
    rows.append(("Chains", f"{fit.chains.n_chains}, of {fit.chains.n_draws:,} draws"))
    convergence = fit.convergence
    if mc_errors.notna().any():
        rows.append(("Monte Carlo error", f"up to {mc_errors.max():.2f} SE"))
    settled = "yes" if convergence.settled else "no"
    if unstable := int(convergence.unstable.sum()):
        settled += f"; {count(unstable, 'topic')} unstable"
    return [*rows, ("Settled", settled)]


def group_facts(groups: Groups) -> list[tuple[str, str]]:
    named = [("Clusters", x) for x in groups.clusters] + [("Strata", groups.strata)]
    rows = [(title, f"{x.size:,}, by {x.name}") for title, x in named if x is not None]
    if groups.copies is not None:
        rows.append(("Distinct texts", f"{groups.n_units(groups.copies):,}"))
    return rows


def sizes(n_documents: int, groups: Groups) -> list[tuple[str, str]]:
    """The foot of a journal's table."""
    return [
        ("N", f"{n_documents:,}"),
        *[("Clusters", groups.cluster_counts)] * bool(groups.clusters),
    ]


def grouping(groups: Groups, counted: bool = False) -> str:
    """What ends the sentence "Standard errors are"; nothing for independent documents."""
    by = [x.name + f" ({x.size:,} clusters)" * counted for x in groups.clusters]
    by += ["copies of a text"] * (groups.copies is not None)
    parts = [f"clustered by {' and by '.join(by)}"] * bool(by)
    return ", and ".join([*parts, *[f"stratified by {x.name}" for x in [groups.strata] if x]])


def topic_count(fit: Fit) -> str:
    """With its spread over draws, where the number was left to the data."""
    listed, in_use = fit.estimates.n_named, fit.uncertainty.trace("topics_in_use")
    if fit.is_merged:
        return f"{listed:,}, merged from {fit.unmerged().estimates.n_named:,}"
    if in_use is None:
        return f"{listed:,}"
    low, high = np.quantile(in_use, [0.025, 0.975], method="nearest").astype(int)
    spread = f"{low}" if low == high else f"{low} to {high}"
    return f"{listed} in use ({spread} in 95% of draws)"


def origin(fit: Fit) -> str:
    """The model in a phrase, for a table that is read alone."""
    model = f"{fit.model.cited_as} with {count(fit.unmerged().estimates.n_named, 'topic')}"
    asides = [f"merged into {fit.estimates.n_named}"] * fit.is_merged
    if keyed := len({k for k, _ in fit.unmerged().keywords()}):
        asides.insert(0, f"{keyed} with keywords")
    if fit.text.encoder.landmarks is not None:
        asides.append("with sentence embeddings")
    if fit.data.content is not None:
        asides.append(f"worded by {fit.data.content.name}")
    if fit.outcome is not None:
        asides.append(f"fitted with the outcome {fit.outcome.outcome.name}")
    return model + f" ({'; '.join(asides)})" * bool(asides)


def fixed_topics(fit: Fit) -> str:
    """How a measurement came by its topics."""
    wording = "" if fit.data.content is None else f" They are worded by {fit.data.content.name}."
    return (
        f"The topics were learnt on {len(fit.data.index):,} documents and held fixed; intervals "
        f"take their words as known.{wording}"
    )


def cautions(fit: Fit) -> list[str]:
    """What the chains leave in doubt, for output that lacks the fit's own notes."""
    verdict = fit.convergence
    notes = ["The topic model's chains had not settled."] * (
        bool(verdict.n_draws) and not verdict.settled
    )
    if verdict.unstable.any():
        notes.append("A topic is unstable if another seed may give another version of it.")
    return notes


def merge_notes(fit: Fit) -> list[str]:
    """Say which fitted topics each sum holds."""
    if fit.merged_into is None:
        return []
    fitted, merged_into = np.array(fit.unmerged().topic_names, object), fit.merged_into
    return [
        f"{name!r} is the sum of the fitted topics {listing(fitted[merged_into == k], 20)}."
        for k, name in enumerate(fit.topic_names)
        if (merged_into == k).sum() > 1
    ]


def random_effect_notes(fit: Fit) -> list[str]:
    """How much each random effect's levels differ: their root mean square, over the draws."""
    terms = fit.data.design.random_terms
    if not terms or fit.is_merged or fit.chains is None:
        return []
    squares = fit.estimates.coef**2 + fit.chains.coefficient_errors() ** 2
    spreads = [np.sqrt(squares[term.start : term.stop].mean(axis=0)) for term in terms]
    return [
        f"The coefficients of {term.name} have a standard deviation of {np.nanmin(sd):.2f} to "
        f"{np.nanmax(sd):.2f}, by topic. The errors of coefficients and effects allow for this "
        "grouping."
        for term, sd in zip(terms, spreads, strict=True)
    ]


def concentration_note(fit: Fit) -> list[str]:
    """Name the terms whose coefficients are mostly one shift that moves no share."""
    design, coef = fit.data.design, np.nan_to_num(fit.estimates.coef)
    matrix = centring(design).matrix
    coef[: design.n_dense] = matrix @ coef[: design.n_dense]
    identified = fit.model.identified(coef)
    common, specific = (np.square(part).mean(axis=1) for part in (coef - identified, identified))
    terms = [term for term in design.terms if term.variables and not term.wide]
    dense = [f for term in terms if not is_spline(term) for f in range(term.start, term.stop)]
    spans = {design.columns[f]: slice(f, f + 1) for f in dense}
    wide = [term for term in design.terms if term.wide and term.prior != "random"]
    spans |= {term.name: slice(term.start, term.stop) for term in wide}
    spans = {name: at for name, at in spans.items() if common[at].sum() > specific[at].sum()}
    # Without an intercept, a factor's columns carry the overall level, and are no contrasts.
    if not spans or not design.has_intercept:
        return []
    level = coefficient_inference(fit, True, matrix).statistic[:, -1]
    # A shift without an error counts as clear.
    if not (names := [name for name, at in spans.items() if not (abs(level[at]) < _CLEAR).all()]):
        return []
    return [
        f"{listing(names)} mostly {'moves' if len(names) == 1 else 'move'} concentration: how "
        "evenly documents mix topics. A shift that all topics share leaves their expected shares "
        "alone, so do not read these coefficients as more or less of a topic. Read the effects, "
        "or use summary(relative=True)."
    ]
