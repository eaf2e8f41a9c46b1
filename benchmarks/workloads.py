"""The corpora on which every tool is timed and scored, as token lists.

Rows whose position is a multiple of 10 are held out. Their even tokens are observed, and their
odd tokens scored.
"""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class Workload:
    """Training and held-out rows, with a column ``tokens``, and the formula to fit."""

    formula: str
    train: pd.DataFrame
    test: pd.DataFrame

    @property
    def n_tokens(self) -> int:
        return int(self.train["tokens"].map(len).sum())


def _split(formula: str, data: pd.DataFrame) -> Workload:
    held_out = pd.RangeIndex(len(data)) % 10 == 0
    return Workload(formula, data[~held_out], data[held_out])


def blogs(folder: Path) -> Workload:
    """5,000 political blog posts."""
    data = pd.read_parquet(Path(folder) / "poliblog5k.parquet")
    return _split("tokens ~ rating", data.assign(tokens=data["tokens"].map(list)))


def papers(folder: Path) -> Workload:
    """26,468 abstracts, with venue, date, and the 3,300 authors of five or more."""
    data = pd.read_parquet(Path(folder) / "papers.parquet")
    texts = [re.findall("[a-z]{3,}", text.lower()) for text in data["text"]]
    frequency = Counter(word for text in texts for word in set(text))
    kept = {word: word for word, n in frequency.items() if 10 <= n <= 0.15 * len(texts)}
    output = Counter(author for authors in data["authors"] for author in set(authors))
    year = data["year"]
    columns = {
        "tokens": [[kept[word] for word in text if word in kept] for text in texts],
        "authors": [[name for name in authors if output[name] >= 5] for authors in data["authors"]],
        "venue": data["venue"],
        "p": (year - year.min()) / (year.max() - year.min()),
    }
    return _split("tokens ~ C(venue) + authors + log(p) + log1m(p)", pd.DataFrame(columns))
