"""Simulated abstracts, drawn from a DMR topic model whose parameters are known."""

from dataclasses import dataclass
from typing import Literal, overload

import numpy as np
import pandas as pd

from dmrformula._settings import Seed

# Each topic's own words, most probable first.
_TOPICS = {
    "elections": """
        election voters party campaign candidate turnout ballot vote poll incumbent parliament
        coalition district partisan democracy legislature majority opposition referendum electorate
        primary seats senate mandate constituency ideology populism cabinet debate manifesto""",
    "labour": """
        wages workers employment jobs labour unions firms income unemployment earnings productivity
        employers hiring pension skills occupation bargaining layoffs salary industry factory
        contract overtime strike retirement vacancies workforce automation payroll apprentice""",
    "health": """
        health patients hospital doctors disease care insurance mortality clinic nurses medicine
        vaccine illness diagnosis obesity smoking therapy epidemic infection surgery pharmacy cancer
        diabetes symptoms prevention nutrition disability depression screening emergency""",
    "education": """
        school students teachers education college classroom curriculum grades tuition pupils
        learning university exams literacy graduation enrolment reading mathematics degree
        scholarship kindergarten homework principal dropout lessons textbooks tutoring campus
        admissions attendance""",
    "migration": """
        immigrants border refugees migration asylum citizenship visa integration deportation
        remittances diaspora ethnic language identity natives settlement newcomers passport
        naturalisation emigration minority prejudice assimilation homeland foreign residence
        arrivals smuggling detention resettlement""",
    "climate": """
        climate emissions carbon energy warming pollution renewable coal drought flood solar wind
        forest temperature fuel electricity adaptation conservation oil weather ocean wildfire
        biodiversity recycling greenhouse rainfall glacier sustainability heatwave turbines""",
}
# Words that every topic uses, so that no token's topic is certain from the word alone.
_SHARED = """
    study data evidence effect policy analysis survey results model sample change public national
    local increase decline measure trend reform comparison"""
_SHARED_MASS = 0.15
_VENUES = ("Economics", "Politics", "Sociology")
_N_AUTHORS = 24
_FIRST_YEAR, _LAST_YEAR = 2000, 2020
_MEAN_LENGTH = 60

# One column for each topic above.
_LAMBDA = {
    "Intercept": (-1.6, -0.7, -1.3, -1.7, -0.9, -0.9),
    "C(venue)[T.Politics]": (1.2, -0.8, 0.0, -0.4, 0.4, 0.0),
    "C(venue)[T.Sociology]": (0.0, -0.5, 0.5, 0.9, 0.6, -0.4),
}
_TIME = {  # Labour and education fade, migration peaks midway, and climate rises.
    "log(p)": (0.0, -0.1, 0.0, -0.2, 0.4, 0.5),
    "log1m(p)": (0.0, 0.3, 0.0, 0.0, 0.4, -0.1),
}
_AUTHOR_EFFECT = 0.9  # On one topic: author 1 has the first, author 2 the second, and so on.


@dataclass(frozen=True, eq=False)
class Truth:
    """The parameters behind ``simulate_papers``.

    Topics are named for their subject. A fit numbers them instead, so match the two by their words.

    Attributes
    ----------
    formula : str
        The model that the data come from.
    params : DataFrame
        Lambda, terms by topics, on the scale of a fit's ``params``.
    topic_words : DataFrame
        Topics by words; rows sum to 1.
    doc_topics : DataFrame
        The shares drawn for each document, documents by topics.
    """

    formula: str
    params: pd.DataFrame
    topic_words: pd.DataFrame
    doc_topics: pd.DataFrame


@overload
def simulate_papers(
    n_documents: int = ..., *, rng: Seed = ..., return_truth: Literal[False] = ...
) -> pd.DataFrame: ...
@overload
def simulate_papers(
    n_documents: int = ..., *, rng: Seed = ..., return_truth: Literal[True]
) -> tuple[pd.DataFrame, Truth]: ...
def simulate_papers(
    n_documents: int = 600, *, rng: Seed = 0, return_truth: bool = False
) -> pd.DataFrame | tuple[pd.DataFrame, Truth]:
    """Draw abstracts on six topics whose shares depend on venue, authors and year.

    The model is ``text ~ C(venue) + authors + log(p) + log1m(p)``. Its coefficients and topics are
    the same for every ``rng``; the papers differ.

    Parameters
    ----------
    n_documents : int
        The number of papers, from 3 up. Each has about 60 words.
    rng : int, Generator or None
        Passed to ``numpy.random.default_rng``.
    return_truth : bool
        Also return the parameters that the papers were drawn from.

    Returns
    -------
    data : DataFrame
        Columns ``text``, ``venue``, ``authors`` (lists), ``year`` and ``p``, the year rescaled to
        run from exactly 0 to exactly 1.
    truth : Truth
        Only with ``return_truth=True``.

    Examples
    --------
    >>> data, truth = simulate_papers(return_truth=True)
    >>> float(truth.params.loc["C(venue)[T.Politics]", "elections"])
    1.2
    """
    if not isinstance(n_documents, int | np.integer) or n_documents < len(_VENUES):
        raise ValueError(f"n_documents must be a whole number from 3 up; got {n_documents!r}.")
    generator = np.random.default_rng(rng)
    n, topics = int(n_documents), pd.Index(list(_TOPICS), name="topic")

    year = np.sort(generator.integers(_FIRST_YEAR, _LAST_YEAR + 1, n))
    year[0], year[-1] = _FIRST_YEAR, _LAST_YEAR
    p = (year - _FIRST_YEAR) / (_LAST_YEAR - _FIRST_YEAR)
    venue = generator.permutation(np.arange(n) % len(_VENUES))
    places = generator.permuted(np.tile(np.arange(_N_AUTHORS), (n, 1)), axis=1)
    wrote = places < generator.integers(1, 4, (n, 1))
    present = np.flatnonzero(wrote.any(axis=0))
    names = [f"Author {a + 1:02}" for a in range(_N_AUTHORS)]

    own_topic = _AUTHOR_EFFECT * np.eye(len(topics))
    by_author = {f"authors[{names[a]}]": own_topic[a % len(topics)] for a in present}
    params = pd.DataFrame({**_LAMBDA, **by_author, **_TIME}, index=topics).T.rename_axis("term")
    # As a fit does, move 0 and 1 inward by half the distance to the nearest other value.
    values = np.unique(p)
    inner = p.clip(values[1] / 2, (1 + values[-2]) / 2)
    design = np.column_stack(
        [np.ones(n), venue == 1, venue == 2, wrote[:, present], np.log(inner), np.log1p(-inner)]
    )
    shares = np.array([generator.dirichlet(alpha) for alpha in np.exp(design @ params.to_numpy())])

    topic_words = _topic_words().set_axis(topics)
    vocabulary, phi = topic_words.columns.to_numpy(object), topic_words.to_numpy()
    lengths = generator.poisson(_MEAN_LENGTH, n)
    text = [
        " ".join(generator.choice(vocabulary, length, p=theta @ phi)).capitalize() + "."
        for theta, length in zip(shares, lengths, strict=True)
    ]
    data = pd.DataFrame(
        {
            "text": text,
            "venue": [_VENUES[v] for v in venue],
            "authors": [list(map(names.__getitem__, np.flatnonzero(row))) for row in wrote],
            "year": year,
            "p": p,
        }
    )
    if not return_truth:
        return data
    formula = "text ~ C(venue) + authors + log(p) + log1m(p)"
    return data, Truth(formula, params, topic_words, pd.DataFrame(shares, columns=topics))


def _topic_words() -> pd.DataFrame:
    shared = dict.fromkeys(_SHARED.split(), _SHARED_MASS / len(_SHARED.split()))
    topics = []
    for words in map(str.split, _TOPICS.values()):
        weights = 1 / (np.arange(len(words)) + 4)  # Falling with rank, as in real text.
        weights *= (1 - _SHARED_MASS) / weights.sum()
        topics.append(dict(zip(words, weights, strict=True)) | shared)
    return pd.DataFrame(topics).fillna(0.0).sort_index(axis=1).rename_axis(columns="word")
