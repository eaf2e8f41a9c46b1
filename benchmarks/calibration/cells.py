"""What is run: each cell is a source of corpora and a way to fit them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from benchmarks.calibration import corpora, own_documents
from dmrformula import Prior


@dataclass(frozen=True)
class Cell:
    """Cells with one `stream` get the same corpora. A `peer` fits them in our place."""

    stream: int
    source: Callable[..., corpora.Corpus]
    n_topics: int = 5
    repeats: int = 40
    formula: str = "text ~ treated + x"
    options: dict[str, Any] = field(default_factory=dict)
    peer: str | None = None
    concepts: str | None = None  # "keywords" or "merged": only such topics are scored

    def using(self, **options: Any) -> "Cell":
        return replace(self, options=self.options | options)


def _simulated(stream: int, **shape: Any) -> Cell:
    cell = Cell(stream, partial(corpora.simulate, **shape), shape.get("topics", 5))
    if shape.get("authors"):
        cell = replace(cell, formula=f"{cell.formula} + authors")
    return cell.using(cluster="group") if shape.get("clusters") else cell


_LARGE = {"documents": 2000, "tokens": 30, "topics": 20, "words": 1000}
_NORMAL = {"documents": 800, "tokens": 40, "logistic_normal": True}

CELLS = {
    "separated": _simulated(1, overlapping=False),
    "overlapping": _simulated(2),
    "long": _simulated(3, tokens=80),
    "many-topics": _simulated(4, **_LARGE),
    "logistic-normal": _simulated(5, **_NORMAL),
    "clustered": _simulated(6, **_NORMAL, clusters=40),
    "gadarian": Cell(7, corpora.gadarian, 3, 100),
    "poliblog": Cell(8, corpora.poliblog, 8, 100),
    "sotu": Cell(9, corpora.sotu, 8, 100).using(cluster="group"),
    "treatment": Cell(10, corpora.unshuffled_gadarian, 3, 10),
    "many-topics-separated": replace(_simulated(11, **_LARGE, overlapping=False), repeats=10),
    "authors": replace(_simulated(12, **_NORMAL, clusters=40, authors=60), repeats=20),
    "spline": Cell(13, corpora.sotu, 20, 20, "text ~ treated + s(x)").using(cluster="group"),
    "six-clusters": _simulated(14, tokens=40, clusters=6),
    "partial-overlap": replace(
        _simulated(15, documents=500, tokens=40, latecomers=True),
        formula="text ~ treated * s(x, df=3)",
    ),
    "fixed-effects": replace(
        _simulated(16, documents=1200, tokens=30, units=300), formula=f"{Cell.formula} + C(unit)"
    ),
    "random-effects": replace(
        _simulated(17, documents=1000, tokens=30, clusters=200),
        formula=f"{Cell.formula} + (1 | group)",
        options={},
    ),
    "length-by-topic": _simulated(18, documents=600, lengths=corpora.at_length_on_one_topic),
    "length-by-group": _simulated(19, documents=400, lengths=corpora.at_length_if_treated),
    "short": replace(_simulated(25, documents=3000, tokens=8, topics=10, words=1000), repeats=20),
    "large": _simulated(26, documents=4000, tokens=180, topics=15, words=1000),
    "weights": _simulated(20, documents=800, tokens=10, weighted=True),
    "copies": _simulated(21, documents=150, tokens=40, copies=8),
    "survey": _simulated(22, documents=900, clusters=90, strata=15, weighted=True).using(
        strata="stratum"
    ),
    "two-way": _simulated(23, documents=900, clusters=40, periods=30).using(
        cluster=["group", "period"]
    ),
    "nested": replace(
        _simulated(24, documents=900, clusters=150, regions=30),
        formula=f"{Cell.formula} + (1 | region/group)",
        options={},
    ),
}
_REPEATS = {
    8: "many-topics-symmetric",
    16: "many-topics large authors random-effects-dcnt",
    24: "long clustered six-clusters partial-overlap nested logistic-normal-dcnt keywords merged "
    "sotu",
    60: "gadarian poliblog",
    80: "fixed-effects random-effects",
}
OWN_DOCUMENTS = {f"own-{name}": name for name in own_documents.FORMULAS}
for _name in ("logistic-normal", "clustered", "random-effects", "gadarian"):
    CELLS[f"{_name}-dcnt"] = CELLS[_name].using(correlated=True)
for _stream, _name in enumerate(("keywords", "merged"), 40):
    CELLS[_name] = replace(_simulated(_stream, tokens=40), concepts=_name)
    CELLS[f"{_name}-dcnt"] = replace(
        _simulated(_stream + 2, **_NORMAL).using(correlated=True), concepts=_name
    )
for _name in ("overlapping", "gadarian"):
    for _peer in ("DMR", "STM"):
        CELLS[f"{_name}-topica-{_peer.lower()}"] = replace(CELLS[_name], peer=_peer)
for _name in ("overlapping", "long", "many-topics"):
    CELLS[f"{_name}-symmetric"] = CELLS[_name].using(prior=Prior(beta="symmetric"))
CELLS["treatment-asymmetric"] = CELLS["treatment"].using(prior=Prior(beta="asymmetric"))
for _repeats, _names in _REPEATS.items():
    CELLS |= {name: replace(CELLS[name], repeats=_repeats) for name in _names.split()}
