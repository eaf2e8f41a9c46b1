import warnings
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest

from dmrformula import Results, Sampling, dmr

matplotlib.use("Agg")
BRIEF = Sampling(starts=1, sweeps=60, chains=2, tune=20, draws=40)


@pytest.fixture(scope="session")
def brief():
    def fit(formula, data, **options):
        options = {"n_topics": 4, "sampling": BRIEF, "rng": 1} | options
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return dmr(formula, data, cores=1, progress=False, **options)

    return fit


@pytest.fixture(scope="session")
def point_fit(brief, papers):
    return brief("text ~ venue + year", papers, sampling=Sampling(starts=1, sweeps=60, draws=0))


@pytest.fixture(scope="session")
def textless_fit(dmr_fit):
    return Results(replace(dmr_fit._fit, text=replace(dmr_fit._fit.text, raw=None, corpus=None)))


@pytest.fixture(scope="session")
def awkward_fit(brief, papers):
    """Markup in a level, a word, a text, the index, the cluster's name and the topics' names."""
    levels = {"Economics": "$1 to $5", "Politics": "R&D_50%", "Sociology": "<script>x()</script>"}
    words = ["=SUM(A1)", "<img src=x onerror=x()>", "$a_$", "#{\\}"]
    data = pd.DataFrame(
        {
            "text": [[*text.lower().split(), *words * 6] for text in papers["text"]],
            "venue": papers["venue"].map(levels),
            "date": pd.to_datetime(papers["year"].astype(str)),
            "<i>_group": np.arange(len(papers)) // 6,
        }
    ).rename(index=lambda row: f"<b>{row}")
    data.iloc[3, 1] = None
    fit = brief("text ~ venue + s(date, df=3)", data, cluster="<i>_group")
    return fit.rename_topics(["=SUM(A1)", "[x] R&D_50% ~^α", "<script>y()</script>", "*$5 or $\\"])


@pytest.fixture(scope="session")
def large_fit(brief, papers):
    """100 topics, and more authors than documents."""
    authors = [[f"Author {(7 * d + j) % 900}" for j in range(4)] for d in range(len(papers))]
    sampling = Sampling(starts=1, sweeps=10, chains=1, tune=5, draws=20)
    data = papers.assign(authors=authors)
    return brief("text ~ venue + year + authors", data, n_topics=100, sampling=sampling)
