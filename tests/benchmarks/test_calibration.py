import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.calibration.__main__ import main
from benchmarks.calibration.corpora import simulate
from benchmarks.calibration.measuring import measure
from benchmarks.calibration.tables import tables


@pytest.mark.parametrize("logistic_normal", [False, True])
def test_the_true_effect_is_the_one_in_the_words(logistic_normal):
    shape = {"documents": 4000, "topics": 3, "overlapping": False}
    corpus = simulate(np.random.default_rng(0), None, logistic_normal=logistic_normal, **shape)
    counts = corpus.data["text"].explode().groupby(corpus.data["treated"]).value_counts(True)
    rates = counts.unstack(fill_value=0).reindex(columns=corpus.topics.columns, fill_value=0)
    found = np.linalg.lstsq(corpus.topics.T, rates.loc[1] - rates.loc[0])[0]
    assert np.abs(found).max() > 0.05
    assert_allclose(found, corpus.truth["effects"][:, 0], atol=0.03)  # three standard errors


@pytest.mark.slow
def test_many_short_chains_keep_nine_tenths_of_the_effects():
    record = measure("many-topics", 100, None, None)
    found, known = np.ravel(record["effects"][0]), np.ravel(record["known"])
    assert 0.9 < found @ known / (known @ known) < 1.1


def test_tables_count_each_corpus_once():
    def record(low):
        effects = [[[0.2, 0.2]], [[low, -1]], [[1, 1]], 0]
        return {"effects": effects, "wald": [0.01, None], "seconds": 1}

    table = next(tables({"gadarian": [record(0.1), record(-0.1)]}, {}))
    assert "| gadarian | 2 | 25.0 ± 25.0 | - | 100.0 ± 0.0 (2 refused) |" in table


@pytest.mark.slow
def test_a_cell_runs_and_is_not_run_twice(tmp_path, capsys):
    arguments = ["separated", "--repeats", "1", "--processes", "1", "--results", str(tmp_path)]
    main(arguments)
    assert max(json.loads((tmp_path / "separated-0.json").read_text())["distance"]) < 0.4
    main(arguments)
    printed = capsys.readouterr()
    assert printed.err.splitlines()[-1] == "separated: 0 to run"
    assert printed.out.count("Coverage of 95%") == 2
