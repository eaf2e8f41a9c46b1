"""Summaries, tables and the report."""

from typing import TYPE_CHECKING, cast

from dmrformula._analysis.coefficients import coefficient_inference
from dmrformula._analysis.convergence import complaint
from dmrformula._analysis.intervals import check_alpha
from dmrformula._report import header
from dmrformula._report import summary as parts
from dmrformula._report.grid import Page
from dmrformula._report.selection import Terms, choose_terms
from dmrformula._report.tables import Summary
from dmrformula._results.base import Base, Topics
from dmrformula._settings import check_flag

if TYPE_CHECKING:
    from dmrformula._results.results import Results


class PublishingMethods(Base):
    """The part of `Results` that makes summaries, tables and reports."""

    def summary(
        self,
        *,
        topics: Topics = None,
        terms: Terms = None,
        alpha: float = 0.05,
        relative: bool = False,
        adjust: str | None = None,
    ) -> Summary:
        """The fit in a few screens: topics, coefficients, effects on shares, and notes.

        Parameters
        ----------
        topics
            Names, or numbers from 1. By default, the largest ones that there is room for.
        terms
            Terms of the formula, variables, or rows of `params`. By default all, with a term of
            many levels cut to its strongest.
        alpha
            The significance level: 0.05 gives 95% intervals.
        relative
            Centre each term's coefficients over topics, and show their mean as the
            concentration. DMR only.
        adjust
            ``"holm"`` or ``"fdr_bh"``. The coefficients form one family, as in `tidy`, and the
            effects another, whichever rows are shown.

        Returns
        -------
        Summary
            It prints and shows in notebooks, and has ``as_text()``, ``as_html()``,
            ``as_latex()`` and ``as_csv()``. So has each of its ``tables``.
        """
        results, fit = cast("Results", self), self._fit
        relative = check_flag("relative", relative)
        chosen = None if topics is None else list(dict.fromkeys(self._topic_positions(topics)))
        view = parts.View(fit, chosen, choose_terms(fit.design, terms), check_alpha(alpha), adjust)
        inference = coefficient_inference(fit, True) if relative else results._inference
        grids = {
            "topics": parts.topics_grid(view),
            "coefficients": parts.coefficients_grid(view, inference, relative),
        }
        notes = list(fit.notes)
        if fit.model.exchangeable and not relative:
            notes += header.concentration_note(fit, coefficient_inference(fit, True))
        if not fit.estimates.n_draws:
            notes.append(
                "With draws=0 these are point estimates. Refit with the default sampling for "
                "standard errors and effects on shares."
            )
        elif hasattr(self, "_summary_effects"):
            effects, remarks = results._summary_effects(alpha)
            if grid := parts.effects_grid(view, effects, ()):
                grids["effects"] = grid
            notes += [*remarks, *results._cluster_notes()]
        if not fit.model.exchangeable and (
            grid := parts.pairs_grid(view, results.topic_pairs(alpha=alpha))
        ):
            grids["pairs"] = grid
        if problem := complaint(fit, self._convergence):
            notes.append(problem)

        order = ["coefficients", "effects"]
        if not fit.model.exchangeable:
            order = ["effects", "pairs", "coefficients"]
        if view.detailed() != view.largest(fit.estimates.n_topics):
            order.insert(0 if fit.model.exchangeable else 1, "topics")
        facts = header.facts(fit, self._convergence)
        printed = [grids[name] for name in order if name in grids]
        page = Page(fit.model.title, fit.encoder.formula, facts, printed, [*dict.fromkeys(notes)])
        return Summary(page, grids)
