import json

import numpy as np
import pytest
from scipy import stats

from benchmarks.paper import __main__ as command
from benchmarks.paper.corpora import N_FOLDS, authors
from benchmarks.paper.ranking import mean_log_probability


@pytest.fixture(scope="module")
def folder(papers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    papers[:150].to_parquet(folder / "papers.parquet")
    return folder


def test_folds_hold_out_each_paper_once(folder):
    experiment = authors(folder, None)
    parts = [experiment.split(fold) for fold in range(N_FOLDS)]
    assert sorted(i for _, test in parts for i in test.index) == list(experiment.data.index)
    assert not any(set(train.index) & set(test.index) for train, test in parts)


def test_candidates_get_their_dirichlet_multinomial_probability():
    counts = np.array([[3, 0, 2], [3, 1, 1], [0, 0, 5]])
    alpha = np.array([[0.1, 2.0, 0.5], [4.0, 0.3, 1.0]])
    found = mean_log_probability(counts, alpha)
    expected = [stats.dirichlet_multinomial.logpmf(counts, row, 5).mean() for row in alpha]
    assert found[0] - found[1] == pytest.approx(expected[0] - expected[1])


def test_the_command_scores_draws_and_resumes(folder, tmp_path, monkeypatch, capsys):
    arguments = ["--data", str(folder), "--results", str(tmp_path), "--folds", "1", "--topics", "6"]
    arguments += ["--experiments", "authors", "--models", "baseline", "dmr"]
    command.main(arguments)
    runs = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert len(runs) == 2
    for run in runs:  # guessing has a perplexity of 200 words, and ranks authors in the middle
        assert max(run["perplexity"], np.exp(-run["empirical"])) < 200
        assert np.mean(run["ranks"]) < run["candidates"] / 2
    printed = capsys.readouterr().out
    monkeypatch.delattr(command, "run")
    command.main([*arguments, "--figures", str(tmp_path)])
    assert capsys.readouterr().out == printed
    assert {path.stem for path in tmp_path.glob("*.png")} == {"paper-authors", "paper-ranks"}
