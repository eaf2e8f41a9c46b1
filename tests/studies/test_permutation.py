from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import chisquare

from dmrformula import DataWarning, Sampling, dmr, permutation_test
from dmrformula._engine.problem import Problem
from dmrformula._formula import prepare
from dmrformula._studies.shuffling import Shuffle, strengths

QUICK = Sampling(starts=1, sweeps=100, draws=0)
OPEN_SEARCH = Sampling(starts=1, optimize_every=200, draws=0)
OPTIONS = {"n_topics": 6, "sampling": QUICK, "cores": 1, "progress": False, "rng": 1}


@pytest.mark.parametrize(
    ("formula", "variable"),
    [("text ~ venue", "venue"), ("text ~ venue + authors", "authors"), ("text ~ s(p)", "p")],
)
def test_real_effects_beat_every_shuffle(papers, formula, variable):
    test = permutation_test(formula, papers, variable=variable, permutations=9, **OPTIONS)
    assert test.pvalue == 0.1
    assert test.statistic == test.table["statistic"].max() > test.null.max()
    assert np.unique(test.null).size == 9
    assert test.fit.params.equals(dmr(formula, papers, **OPTIONS).params)
    assert f"Permutation test of {variable}: 9 shuffles between documents" in repr(test)


def test_short_refits_leave_the_fit_and_its_table_whole(papers):
    options = OPTIONS | {"sampling": OPEN_SEARCH}
    data = papers[:100]
    test = permutation_test("text ~ venue", data, variable="venue", permutations=4, **options)
    fit = dmr("text ~ venue", data, **options)
    assert test.fit.params.equals(fit.params)
    np.testing.assert_array_equal(test.table["statistic"], strengths(fit._fit, "venue"))
    assert test.statistic == pytest.approx(test.table["statistic"].max(), rel=0.25)
    assert test.pvalue == 0.2
    options["cores"] = 3
    again = permutation_test("text ~ venue", data, variable="venue", permutations=4, **options)
    np.testing.assert_array_equal([again.statistic, *again.null], [test.statistic, *test.null])


def test_no_topic_is_more_significant_than_the_exact_test(papers, monkeypatch):
    def weak_if_real(variable, shuffle, *_):
        return 1e-9 if shuffle else 0.0

    monkeypatch.setattr("dmrformula._studies.permutation._statistic", weak_if_real)
    test = permutation_test("text ~ venue", papers, variable="venue", permutations=3, **OPTIONS)
    assert (test.table["statistic"] > test.null.max()).all()
    assert test.pvalue == test.table["p_value"].min() == 1


@pytest.mark.filterwarnings("ignore::dmrformula.ConvergenceWarning")
@pytest.mark.parametrize("given", [{"content": "arm"}, {"outcome": "y ~ topics + arm"}])
def test_the_real_labelling_cannot_reach_the_start(papers, given, monkeypatch):
    solved, solve = [], Problem.solve
    monkeypatch.setattr(Problem, "solve", lambda x, *rest: solved.append(x) or solve(x, *rest))
    data, starts = papers[:40], []
    options = OPTIONS | given | {"sampling": replace(OPEN_SEARCH, chains=2, tune=5, draws=10)}
    for arm in (data["venue"] == "Politics", data.index % 2 == 0):
        labelled = data.assign(arm=np.where(arm, "a", "b"), y=arm + data["p"])
        permutation_test("text ~ arm", labelled, variable="arm", permutations=1, **options)
        real, shuffled = solved[-2:]
        assert real.start is shuffled.start
        assert real.schedule == shuffled.schedule
        assert real.rows.response is shuffled.rows.response is None
        starts.append(np.vstack([real.start.documents, real.start.words]))
    np.testing.assert_array_equal(*starts)


@pytest.mark.slow
def test_placebos_give_even_p_values(papers):
    data, rng, p_values = papers[:100], np.random.default_rng(0), []
    options = OPTIONS | {"permutations": 4, "sampling": Sampling(starts=1, sweeps=20, draws=0)}
    for seed in range(25):
        placebo = data.assign(x=rng.normal(size=100))
        test = permutation_test("text ~ x", placebo, variable="x", **options | {"rng": seed})
        assert test.pvalue == (1 + (test.null >= test.statistic).sum()) / 5
        p_values.append(test.pvalue)
    assert np.mean(p_values) == pytest.approx(0.6, abs=3 * np.sqrt(0.08 / 25))


@pytest.mark.filterwarnings("ignore::dmrformula.ConvergenceWarning")
def test_the_correlated_model_can_be_tested(papers):
    sampling = Sampling(starts=1, sweeps=100, chains=1, tune=10, draws=20)
    options = OPTIONS | {"sampling": sampling, "correlated": True, "n_topics": None}
    test = permutation_test("text ~ venue", papers, variable="venue", permutations=3, **options)
    assert test.pvalue == 0.25
    assert "other" not in test.table.index


def test_strength_of_a_balanced_treatment_is_half_its_standardised_effect(papers):
    fit = dmr("text ~ x", papers.assign(x=np.arange(300) % 2), **OPTIONS)
    low, high = softmax(np.array([[1, 0], [1, 1]]) @ fit.params.to_numpy(), axis=1)
    mean = (low + high) / 2
    expected = np.abs(high - low) / 2 / np.sqrt(mean * (1 - mean))
    np.testing.assert_allclose(strengths(fit._fit, "x"), expected)


@pytest.mark.filterwarnings("ignore::dmrformula.DataWarning")
def test_what_another_column_mimics_does_not_count(papers):
    x = np.arange(300) % 2
    fit = dmr("text ~ x + twin", papers.assign(x=x, twin=x), **OPTIONS)._fit
    strong = replace(fit.estimates, coef=np.outer([0, 1, 0], np.arange(6.0)))
    assert strengths(replace(fit, estimates=strong), "x").max() < 1e-9


@pytest.mark.filterwarnings("ignore::dmrformula.DataWarning")
@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.integers(2, 6), min_size=3, max_size=8), st.integers(0, 99))
def test_shuffles_respect_clusters(sizes, seed):
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    data = pd.DataFrame(
        {"text": "a", "group": group, "between": group**2, "within": rng.random(group.size)}
    )
    rows = prepare("text ~ between * within", data, cluster="group")

    shuffled = Shuffle.of(rows, "between").apply(rows, rng)
    values = shuffled.frame.groupby(group)["between"].unique().map(np.ndarray.item)
    assert sorted(values) == sorted(set(group**2))
    assert shuffled.frame["within"].equals(rows.frame["within"])
    np.testing.assert_allclose(shuffled.design.dense[:, -1], shuffled.frame.prod(axis=1))

    sources = Shuffle.of(rows, "within").sources(rng)
    assert sorted(sources) == list(range(group.size))
    np.testing.assert_array_equal(group[sources], group)
    np.testing.assert_array_equal(rows.frame["between"], data["between"])


def test_every_arrangement_of_whole_and_mixed_clusters_is_as_likely():
    group, x = [0, 0, 1, 2, 2, 2, 3, 3, 3], [1, 1, 0, 0, 0, 0, 1, 0, 0]
    rows = prepare("text ~ x", pd.DataFrame({"text": "a", "g": group, "x": x}), cluster="g")
    with pytest.warns(DataWarning, match=r"within the 1 cluster where it varies\) in only 9 ways"):
        shuffle, rng = Shuffle.of(rows, "x"), np.random.default_rng(0)
    drawn = pd.Series(tuple(np.take(x, shuffle.sources(rng))) for _ in range(1800)).value_counts()
    assert set(drawn.index) == {
        (*np.equal(group[:6], whole), *np.eye(3)[row]) for whole in range(3) for row in range(3)
    }
    assert chisquare(drawn).pvalue > 0.001


def test_one_author_who_changes_venue_does_not_hide_the_effect(papers):
    data = papers.sort_values("venue", kind="stable")
    data["author"] = data["venue"].astype(str) + (np.arange(300) // 8).astype(str)
    data.iloc[[*range(4), *range(-4, 0)], -1] = "both"
    given = {"variable": "venue", "cluster": "author", "permutations": 9}
    test = permutation_test("text ~ venue", data, **given, **OPTIONS)
    assert test.statistic > 1.5 * test.null.max()


def test_few_clusters_are_warned_of(papers):
    data = papers.assign(blog=np.arange(300) % 6, side=np.arange(300) % 2)
    with pytest.warns(DataWarning, match="between whole clusters of blog in only 20 ways"):
        permutation_test(
            "text ~ side", data, variable="side", cluster="blog", permutations=1, **OPTIONS
        )


@pytest.mark.filterwarnings("ignore::dmrformula.DataWarning")
@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("text ~ venue", {"variable": "C(venue)"}, r"right side \('venue'\)"),
        ("text ~ 1", {"variable": "venue"}, "it has none"),
        ("text ~ venue", {"variable": "venue", "cluster": "venue"}, "also the cluster"),
        ("text ~ venue", {"variable": "venue", "permutations": 0}, "permutations must be"),
        ("text ~ one", {"variable": "one"}, "same in every row"),
        ("text ~ log(above - p)", {"variable": "p"}, "once `p` is shuffled"),
    ],
)
def test_bad_input_is_explained_before_any_fit(papers, formula, options, message, monkeypatch):
    monkeypatch.delattr("dmrformula._engine.problem.Problem.solve")
    data = papers.assign(one=1.0, above=papers["p"] + 0.1)
    with pytest.raises(ValueError, match=message):
        permutation_test(formula, data, **options)
