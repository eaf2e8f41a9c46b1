"""Effects under other choices, and the mark that predicts them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from dmrformula import Sampling, dmr, load, robustness, search_topics
from dmrformula._engine.convergence import _reliability
from dmrformula._engine.planning import Size, plan_schedule
from dmrformula._models.catalogue import MODELS
from dmrformula._progress import bar
from dmrformula._studies.topic_number import _suggest

QUIET = {"cores": 1, "progress": False}
SHORT = Sampling(starts=2, sweeps=60, chains=2, tune=10, draws=100)
THEMES = ["farm", "army", "bank", "song"]


@pytest.fixture(scope="module")
def data():
    rng, treated = np.random.default_rng(0), np.arange(240) % 2 == 1
    themes = np.where(
        treated, rng.choice(THEMES, 240, p=[0.6, 0.1, 0.2, 0.1]), rng.choice(THEMES, 240)
    )
    endings = [c + s for c in "bcdfg" for s in ("", "s")]
    texts = [" ".join(theme + x for x in rng.choice(endings, 12)) for theme in themes]
    return pd.DataFrame({"text": texts, "treated": treated, "x": rng.normal(size=240)})


@pytest.fixture(scope="module")
def fit(data):
    fit = dmr("text ~ treated", data, n_topics=4, sampling=SHORT, rng=1, **QUIET)
    return fit.rename_topics({fit.topic_words[x + "b"].idxmax(): x for x in THEMES})


@pytest.fixture(scope="module")
def found(fit, data):
    vary = {"rng": [2], "n_topics": [3], "stem": ["english"]}
    return robustness(fit, data[::-1], "treated", vary=vary, **QUIET)


def test_a_refit_is_that_of_dmr_with_its_topics_matched(found, fit, data):
    other = dmr("text ~ treated", data, n_topics=4, stem="english", sampling=SHORT, rng=1, **QUIET)
    rows = found.table.set_index(["choice", "topic"])
    expected = other.avg_comparisons().set_index("topic")
    for topic, row in rows.loc["stem=english"].iterrows():
        assert row["match_words"].startswith(topic)
        assert row["std_error"] == pytest.approx(expected["std_error"][row["match"]])
    assert rows.loc["as fitted", "estimate"].tolist() == fit.avg_comparisons()["estimate"].tolist()


def test_a_topic_without_a_match_is_named(found):
    lost = found.table[found.table["estimate"].isna()]
    assert lost["choice"].tolist() == ["3 topics"]
    summary = found.summary()
    assert f"With 3 topics, no topic matches {lost['topic'].item()!r}." in str(summary)
    assert "no match" in summary.tables["treated: True - False"].as_latex()
    assert len(summary.tables["treated: True - False"].as_csv().splitlines()) == 17
    rows = [label.get_text() for label in found.plot().axes[0].get_yticklabels()]
    assert rows == ["as fitted", "seed 2", "3 topics", "stem=english"]


def test_a_merged_fit_from_a_file_on_an_executor(fit, data, tmp_path):
    fit.merge_topics({"work": ["farm", "bank"]}).save(tmp_path / "fit.nc")
    with ThreadPoolExecutor(2) as executor:
        options = {"vary": {"rng": [5]}, "executor": executor, "progress": False}
        table = robustness(load(tmp_path / "fit.nc"), data, "treated", **options).table
    first, second = table.loc[table["topic"] == "work", "estimate"]
    assert second == pytest.approx(first, abs=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vary": {"formula": ["text ~ 1"]}}, "cannot change 'formula'"),
        ({"vary": {"stem": "english"}}, "a list of values for 'stem'"),
        ({"vary": {"n_topics": [1]}}, "n_topics"),
        ({"variable": "y"}, "'y'"),
        ({"data": slice(100)}, "lack 140 fitted documents"),
    ],
)
def test_slips_are_refused_before_any_fit(fit, data, change, message):
    given = {"variable": "treated"} | change | {"data": data[change.get("data", slice(None))]}
    with pytest.raises((ValueError, TypeError), match=message):
        robustness(fit, **given)


def test_keyword_topics_go_by_name_and_an_effect_without_a_test_is_not_confirmed(data):
    keywords = {"farming": ["farmb"], "war": ["armyb"]}
    fit = dmr("text ~ treated", data, keywords=keywords, n_topics=4, sampling=SHORT, rng=1, **QUIET)
    vary = {"keywords": [dict(reversed(keywords.items()))]}
    weights = np.where(data["x"] > 0, 3, 1)
    table = robustness(fit, None, "treated", vary=vary, weights=weights, **QUIET).table
    assert table["match"][:4].tolist() == ["farming", "farming", "war", "war"]
    assert table["estimate"][0] == pytest.approx(
        fit.avg_comparisons(weights=weights)["estimate"][0]
    )
    vary = {"sampling": [Sampling(sweeps=30, draws=0)]}
    assert "No refit could test farming" in str(
        robustness(fit, data, "treated", vary=vary, **QUIET)
    )


def test_reliability_predicts_the_correlation_between_seeds():
    rng, spreads = np.random.default_rng(0), np.array([0, 1, 3])
    truth = rng.normal(size=(3000, 3))
    one, other = truth + spreads * rng.normal(size=(2, 8, 3000, 3))
    drawn = one[:, None] + 2 * rng.normal(size=(8, 5, 3000, 3))
    real = [np.corrcoef(one.mean(0)[:, k], other.mean(0)[:, k])[0, 1] for k in range(3)]
    assert _reliability(drawn, one.mean(axis=0)) == pytest.approx(real, abs=0.03)


def test_many_short_texts_get_more_chains_for_no_more_sweeps():
    def planned(documents, **asked):
        return plan_schedule(
            MODELS["dmr"], Sampling(**asked), Size(60_000, documents, 2000, 2, 0, 20)
        )

    assert (planned(6000).chains, planned(600).chains) == (16, 4)
    assert planned(6000).total_sweeps < 1.1 * planned(600).total_sweeps
    assert planned(6000, draws=300).chains == 16
    assert planned(6000, **asdict(planned(6000).as_sampling())) == planned(6000)
    assert planned(6000, chains=4) == planned(600)


def test_the_methods_say_how_a_search_chose(data, tmp_path):
    options = {"sampling": Sampling(starts=1, sweeps=30, draws=0), "rng": 1, **QUIET}
    search = search_topics("text ~ 1", data, n_topics=[2, 4], folds=2, **options)
    assert "Suggested: 4 topics" in repr(search)
    dmr("text ~ 1", data[["text"]], n_topics=search.suggested, **options).save(tmp_path / "a.nc")
    assert (
        "and 4 topics. That number was chosen from 2, 4 by 2-fold"
        in load(tmp_path / "a.nc").methods()
    )
    assert "was chosen" not in dmr("text ~ 1", data, n_topics=4, **options).methods()


def test_a_search_suggests_only_a_number_that_settled():
    columns = {"difference": [-0.3, -0.1, 0], "std_error": [0.01, 0.01, np.nan]}
    table = pd.DataFrame(columns, [5, 10, 20])
    assert [_suggest(table, settled, 5, False) for settled in ([5, 10, 20], [5, 10])] == [20, 10]


def test_an_adjustment_counts_the_rows_asked_for(data):
    fit = dmr("text ~ treated + x", data, n_topics=4, sampling=SHORT, rng=1, **QUIET)
    tables = fit.summary(terms="x", topics=[1, 2], adjust="holm").tables
    for name, every in (
        ("effects", fit.avg_comparisons("x")),
        ("coefficients", fit.tidy().query("term == 'x'")),
    ):
        assert "for 2 tests" in " ".join(str(tables[name]).split())
        expected = min(2 * every["p_value"][:2].min(), 1)
        assert tables[name]._data["p_value"].min() == pytest.approx(expected)


def test_a_gap_in_the_data_shows_among_the_points(data):
    data = data.assign(year=np.repeat([2000, 2001, 2008, 2009], 60))
    fit = dmr("text ~ year", data, n_topics=4, sampling=SHORT, rng=1, **QUIET)
    x, y = fit.plot_predictions("year", topics=1).axes[0].collections[-1].get_offsets().T
    assert x.tolist() == [2000, 2001, 2008, 2009]
    means = fit.doc_topics.iloc[:, 0].groupby(data["year"]).mean()
    assert np.array(y) == pytest.approx(100 * means, abs=0.5)
    assert len(fit.plot_predictions("year", topics=1, observed=False).axes[0].collections) == 1


def test_a_log_file_gets_few_lines(capsys, monkeypatch):
    monkeypatch.setattr("dmrformula._progress._LOGGED_SECONDS", 0)
    with bar(1000, True) as shown:
        for _ in range(1000):
            shown.update()
    assert 1 < capsys.readouterr().err.count("/1000") <= 5
