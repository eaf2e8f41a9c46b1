"""The summary of fitted topics in other documents."""

import pandas as pd

from dmrformula._effects.group_notes import describe_copies
from dmrformula._measuring.measurement import MeasuredCorpus
from dmrformula._report import header
from dmrformula._report.effect_table import effects_table
from dmrformula._report.grid import Page
from dmrformula._report.summary import View, topics_table
from dmrformula._report.tables import Summary


def summary(
    study: MeasuredCorpus, view: View, effects: pd.DataFrame, notes: tuple[str, ...]
) -> Summary:
    fit, data, cells = study.source.fit, study.measures.data, study.measures.cells
    tables = {"topics": topics_table(view), "effects": effects_table(view, effects)}
    facts = [
        ("Formula", data.encoder.formula),
        ("Documents", f"{data.counts.sum():,}"),
        ("Rows left out", f"{study.n_dropped:,}"),
        ("Tokens", f"{(cells.tokens if cells else study.measures.lengths).sum():,}"),
        ("Outside the vocabulary", f"{study.unknown:.1%}"),
        *header.group_facts(data.groups),
    ]
    groups = [*describe_copies(data), *filter(None, [data.groups.few_clusters()])]
    notes = (header.fixed_topics(fit), *study.notes, *groups, *notes, *header.cautions(fit))
    page = Page("Fitted topics, measured in new documents", facts, notes)
    return Summary(page, {name: table for name, table in tables.items() if table})
