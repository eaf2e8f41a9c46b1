"""What a summary was asked to show, and its tables of topics and of pairs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dmrformula._effects.fractional_logit import nearest_shares
from dmrformula._effects.measures import Measures
from dmrformula._engine.fit import Fit
from dmrformula._formula import ModelFrame
from dmrformula._messages import count
from dmrformula._report import header
from dmrformula._report.builder import ADJUSTMENTS, TableBuilder, number_column, text_column
from dmrformula._report.grid import Column
from dmrformula._report.selection import Choice, Terms, choose_terms
from dmrformula._report.tables import Table
from dmrformula._report.terms import readable
from dmrformula._settings import check_flag
from dmrformula._statistics.groups import Groups
from dmrformula._statistics.intervals import check_alpha
from dmrformula._statistics.least_squares import Floats
from dmrformula._topics import naming

MOST_TOPICS = 25
_MOST_PAIRS = 5


@dataclass(frozen=True, eq=False)
class View:
    """What was asked of a fit.

    `topics` is None when the choice is left to the room there is, unless `every_topic` is wanted.
    `every_contrast` of the chosen terms is shown, or else only the strongest. The documents are
    the fit's own, unless others were `measured`; those measures may be of codes.
    """

    fit: Fit
    topics: list[int] | None
    choices: list[Choice]
    alpha: float
    adjust: str | None = None
    full: bool = False
    every_topic: bool = False
    every_contrast: bool = False
    measured: Measures | None = None

    @property
    def data(self) -> ModelFrame:
        return (self.measured or self.fit).data

    @property
    def names(self) -> tuple[str, ...]:
        return self.fit.topic_names if self.measured is None else self.measured.names

    @property
    def n_coded(self) -> int:
        """Zero unless the shares are those of codes."""
        sample = None if self.measured is None else self.measured.sample
        return 0 if sample is None else int(sample.coded.sum())

    def labels(self) -> dict[str, str]:
        return {x: x for x in self.names} if self.n_coded else naming.topic_labels(self.fit)

    @property
    def has_errors(self) -> bool:
        return (self.measured or self.fit.uncertainty).has_errors

    @property
    def mean_shares(self) -> Floats:
        if self.measured is None:
            return self.fit.estimates.theta.mean(axis=0)
        if (sample := self.measured.sample) is not None:
            return sample.mean_shares()
        mean = np.average(self.measured.scores, 0, self.data.counts, keepdims=True)
        return nearest_shares(self.fit.add_merged(mean))[0]

    @property
    def side_by_side(self) -> bool:
        """Whether a topic gets one line in all, or else one for each estimate."""
        return self.topics is None and not self.full

    def shown(self) -> list[int]:
        """The topics asked for, or else the largest in their own order."""
        if self.topics is not None:
            return self.topics
        return sorted(naming.by_share(self.fit)[: None if self.every_topic else MOST_TOPICS])

    def clustering(self, groups: Groups, adjusted: bool = True) -> list[str]:
        """A table that is published alone must still say what its errors are."""
        if not (how := header.grouping(groups)) or not self.has_errors:
            return []
        return [f"Standard errors are {'' if adjusted else 'not '}{how}."]

    def adjustment(self, p_values: np.ndarray) -> list[str]:
        tests = int(np.isfinite(p_values).sum())
        if self.adjust is None or not tests:
            return []
        return [
            f"P-values are adjusted by {ADJUSTMENTS[self.adjust]} for {count(tests, 'test')}. "
            "Intervals are not adjusted."
        ]

    @cached_property
    def builder(self) -> TableBuilder:
        terms = [term for term in self.fit.data.design.terms if term.variables]
        fixed = [readable(term.name, term.variables) for term in terms if term.prior != "random"]
        groups = [term.group for term in terms if term.prior == "random"]
        parts = [f"the term{'s' * (len(fixed) > 1)} {', '.join(fixed)}"] * bool(fixed)
        parts += [f"random effects of {', '.join(groups)}"] * bool(groups)
        method = [" and ".join([f"From {header.origin(self.fit)}", *parts]) + "."]
        method += [header.fixed_topics(self.fit)] * (self.measured is not None)
        sizes = header.sizes(int(self.data.counts.sum()), self.data.groups)
        method += header.cautions(self.fit)
        if self.n_coded:
            method = [f"From a coded sample and {' and '.join(parts) or 'no covariates'}."]
            sizes.insert(1, ("Coded", f"{self.n_coded:,}"))
        return TableBuilder(self.alpha, self.adjust, self.has_errors, method, sizes)

    def left_out(self, remedy: str) -> tuple[list[str], list[str]]:
        """A note and a hint, if there was no room for some topics."""
        if self.topics is not None or len(self.shown()) == self.fit.estimates.n_topics:
            return [], []
        note = f"These are the {len(self.shown())} largest of {self.fit.estimates.n_named} topics."
        return [note], [f"summary(full=True) and {remedy} have all."]


def choose_view(
    fit: Fit,
    topics: list[int] | None,
    terms: Terms,
    alpha: float,
    adjust: str | None,
    full: bool,
    measured: Measures | None = None,
) -> View:
    full, design = check_flag("full", full), (measured or fit).data.design
    if full and terms is None:
        terms = [term.name for term in design.terms]
    whole = terms is not None or topics is not None
    choices = choose_terms(design, terms)
    return View(fit, topics, choices, check_alpha(alpha), adjust, full, full, whole, measured)


def topics_table(view: View) -> Table:
    fit, (notes, hints), shown = view.fit, view.left_out("top_words()"), view.shown()
    notes, ranked = [*naming.keyword_notes(fit), *notes], naming.leading_words(fit, 7, "frex")
    topics, shares = [fit.topic_names[k] for k in shown], 100 * view.mean_shares[shown]
    words = [", ".join(ranked[k]) for k in shown]
    names, spelt = naming.shown_names(fit), naming.manuscript_names(fit)
    room = max(75 - max(map(len, names.values())), 40)
    printed = [
        text_column("topic", map(names.get, topics)),
        number_column("share (%)", shares, 1),
        text_column("distinctive words (FREX)", (naming.word_list(ranked[k], room) for k in shown)),
    ]
    journal = [
        text_column("Topic", map(spelt.get, topics)),
        number_column("Share (%)", shares, 1),
        text_column("Distinctive words", words),
    ]
    method = "Words are ranked by FREX, which weighs their frequency and their exclusivity."
    return replace(view.builder, foot=view.builder.foot[:1]).table(
        "Topics",
        pd.DataFrame({"topic": topics, "share_percent": shares, "words": words}),
        printed,
        journal,
        notes=notes,
        hints=[*naming.describe_keyword_shares(fit, shown), *hints],
        journal_title="Topics and their mean shares of a document",
        journal_notes=[method, *notes],
    )


def pairs_table(view: View, pairs: pd.DataFrame) -> Table | None:
    """`pairs` is in the form of `topic_pairs`: highest correlation first."""
    fit, builder, sides = view.fit, view.builder, ["topic_a", "topic_b"]
    if view.topics is not None:
        pairs = pairs[pairs[sides].isin([fit.topic_names[k] for k in view.topics]).any(axis=1)]
    if (shown := pairs.head(_MOST_PAIRS)).empty:
        return None
    numbers = [x for x in ("estimate", "conf_low", "conf_high") if x in builder.numbers]

    def columns(names: dict[str, str], *headings: str) -> list[Column]:
        topics = map(text_column, headings, (shown[side].map(names) for side in sides))
        return [*topics, *map(number_column, headings[2:], (shown[x] for x in numbers))]

    labels, level = naming.topic_labels(fit), f"{100 * (1 - view.alpha):g}%"
    headings = "Topic", "With", "Correlation", f"{level} lower", f"{level} upper"
    even = -1 / (fit.estimates.n_named - 1)
    note = f"Shares sum to one, so unrelated topics of equal size would correlate at {even:.2f}."
    return builder.table(
        "Most correlated topic shares",
        shown[sides].map(labels.get).join(shown[numbers]),
        columns(labels, "topic", "with", "corr", *builder.interval_headings),
        columns(naming.manuscript_names(fit), *headings),
        notes=[note],
        hints=[f"topic_pairs() has all {len(pairs):,} pairs."] * (len(pairs) > len(shown)),
        journal_notes=[note, *view.clustering(view.data.all_groups())],
    )
