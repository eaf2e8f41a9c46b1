"""Fitted topics in other documents."""

import itertools
import os
import re
import warnings
from dataclasses import replace
from decimal import Decimal
from unittest import mock

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import gammaln

from dmrformula import DataWarning, Results, Sampling, dmr, load
from dmrformula._effects.fractional_logit import nearest_shares
from dmrformula._engine.fixed_topics import collapsed_shares
from dmrformula._measuring.scores import Scorer, word_scores
from dmrformula._text import Corpus

pytestmark = pytest.mark.filterwarnings("ignore::dmrformula.ConvergenceWarning")

WORDS = np.array(["".join(x) for x in itertools.product("bcdfgh", "aeiou", ["ka", "mo"])])
PHI = 0.4 / 60 + 0.6 * np.kron(np.eye(3), np.full(20, 1 / 20))
QUICK = {"n_topics": 3, "rng": 0, "cores": 1, "progress": False}
QUICK["sampling"] = Sampling(starts=1, sweeps=100, chains=1, tune=20, draws=100)
seeds = settings(max_examples=25, deadline=None, derandomize=True)


def simulate(seed, n, effect, tokens=12, phi=PHI, words=WORDS):
    rng = np.random.default_rng(seed)
    party = rng.choice(["left", "right"], n)
    alpha = 0.3 * np.exp(np.outer(party == "right", [effect, 0, -effect]))
    theta = rng.gamma(alpha) + 1e-12
    theta /= theta.sum(axis=1, keepdims=True)
    text = [" ".join(np.repeat(words, rng.multinomial(tokens, p))) for p in theta @ phi]
    columns = {"year": rng.integers(1990, 2020, n), "speaker": rng.integers(40, size=n)}
    frame = pd.DataFrame({"text": text, "party": party, **columns, "w": rng.uniform(1, 3, n)})
    return frame.set_axis(frame.index + 1000), theta


@pytest.fixture(scope="module")
def fit():
    return dmr("text ~ party", simulate(0, 400, 1, 60)[0], **QUICK)


@pytest.fixture(scope="module")
def rich():
    frame = simulate(0, 200, 1, 40)[0]
    frame["party"] = pd.Categorical(frame["party"], ["right", "left"])
    return dmr("text ~ party + s(year, df=3)", frame, cluster="speaker", **QUICK)


@pytest.fixture(scope="module")
def new():
    return simulate(1, 300, -1)[0]


def assert_equal_but_for_rounding(table, expected):
    """Dask's documents are summed in cells first."""
    pd.testing.assert_frame_equal(table, expected, rtol=1e-5, atol=1e-7)


def from_own_topics(fit, seed, n, effect):
    return simulate(seed, n, effect, 12, fit.topic_words.to_numpy(), fit.topic_words.columns)


@seeds
@given(st.integers(0, 10**6), st.integers(2, 4))
def test_scores_are_unbiased_over_every_possible_document(seed, n_topics):
    rng = np.random.default_rng(seed)
    phi, (sizes, theta) = rng.dirichlet(np.ones(6), n_topics), rng.dirichlet(np.ones(n_topics), 2)
    documents = np.array(list(itertools.product(range(6), repeat=3)), np.int32)
    corpus = Corpus(documents.ravel(), np.arange(0, documents.size + 1, 3), 6)
    # Each document is given as often as it can be split, so that the coins average out.
    coins = np.array(list(itertools.product([False, True], repeat=3))).ravel()
    with mock.patch("dmrformula._measuring.scores._COINS", coins):
        scorer = Scorer.of(phi, sizes)
        scores = np.mean([scorer(corpus, np.full(216, 3 * i, np.uint64)) for i in range(8)], axis=0)
    assert (theta @ phi)[documents].prod(axis=1) @ scores == pytest.approx(theta, abs=1e-5)
    assert scores.sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_a_topic_that_mixes_others_is_refused():
    with pytest.raises(ValueError, match="mixture of the other topics"):
        word_scores(np.vstack([PHI, PHI[:2].mean(axis=0)]), np.full(4, 0.25))


@seeds
@given(st.integers(0, 10**6))
def test_nearest_shares_against_scipy(seed):
    y = np.random.default_rng(seed).normal(0.25, 0.5, 4)
    one = {"type": "eq", "fun": lambda x: x.sum() - 1}
    best = minimize(lambda x: (x - y) @ (x - y), y, bounds=[(0, 1)] * 4, constraints=one, tol=1e-12)
    assert nearest_shares(y[None])[0] == pytest.approx(best.x, abs=1e-5)


def test_shares_are_near_the_enumerated_posterior_mean():
    alpha, words = np.array([0.5, 1, 0.7]), np.array([0, 0, 5, 25, 3, 50, 0], np.int32)
    z = np.array(list(itertools.product(range(3), repeat=7)))
    counts = alpha + (z[:, :, None] == np.arange(3)).sum(axis=1)
    mass = PHI[z, words].prod(axis=1) * np.exp(gammaln(counts).sum(axis=1))
    exact = mass @ counts / (mass @ counts).sum()
    found = collapsed_shares(np.tile(words, 2), np.array([0, 7, 7, 14]), PHI.T, alpha)
    assert found[0] == pytest.approx(exact, abs=0.02)
    assert found[1] == pytest.approx(alpha / alpha.sum())
    assert (found[2] == found[0]).all()


@pytest.mark.parametrize("effect", [1, -1, 0])
def test_the_new_documents_effect_is_recovered(fit, effect):
    frame, theta = from_own_topics(fit, 2, 4000, effect)
    right = (frame["party"] == "right").to_numpy()
    truth = theta[right].mean(axis=0) - theta[~right].mean(axis=0)
    table = fit.measure(frame).avg_comparisons()
    assert (abs(table["estimate"] - truth) < 2.5 * table["std_error"]).all()
    assert (table["std_error"] < 0.02).all()


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_difference_between_groups_is_statsmodels_on_the_scores(fit, new, weights):
    measured = fit.measure(new)
    scores, table = measured._effects.measures.scores, measured.avg_comparisons(weights=weights)
    assert scores.min() < 0
    for k, row in table.iterrows():
        peer = smf.wls("y ~ party", new.assign(y=scores[:, k]), weights=new["w"] if weights else 1)
        peer = peer.fit(cov_type="HC2")
        assert row["estimate"] == pytest.approx(peer.params.iloc[1], abs=1e-5)
        assert row["std_error"] == pytest.approx(peer.bse.iloc[1], rel=1e-3)


def test_old_coefficients_are_never_read(fit, new):
    record = fit._fit
    blank = replace(record.estimates, coef=np.full((2, 3), np.nan))
    other = Results(replace(record, estimates=blank))
    assert other.measure(new).avg_comparisons().equals(fit.measure(new).avg_comparisons())
    swapped = new.assign(party=new["party"].to_numpy()[::-1])
    assert fit.measure(swapped).doc_topics.equals(fit.measure(new).doc_topics)


def test_a_topic_that_one_group_never_uses(fit):
    frame, _ = from_own_topics(fit, 3, 1000, 30)
    table = fit.measure(frame).avg_predictions("party").query("contrast == 'right'")
    assert table["estimate"].to_numpy() == pytest.approx([1, 0, 0], abs=0.03)
    assert table["estimate"].between(table["conf_low"], table["conf_high"]).all()
    assert table["std_error"].between(0.003, 0.02).all()


def test_new_levels_and_ranges_are_learnt_and_the_baseline_kept(rich, new):
    later = new.assign(year=new["year"] + 50, party=["green"] * 40 + list(new["party"][40:]))
    with pytest.warns(DataWarning, match="1 level that the fit lacks, 'green', in 40 rows"):
        measured = rich.measure(later)
    assert set(measured.avg_comparisons("party")["contrast"]) == {"left - right", "green - right"}
    assert measured.avg_predictions("year")["year"].min() == 2040
    assert "40, by speaker" in measured.summary().as_text()
    assert "held fixed" in measured.summary().tables["effects"].as_latex()


def test_rows_left_out_are_counted(fit, new):
    frame = new.copy()
    frame.loc[1003, "text"], frame.loc[1005, "text"], frame.loc[1004, "party"] = None, "zzz", None
    with pytest.warns(DataWarning) as caught:
        measured = fit.measure(frame)
    assert len(caught) == 3
    reasons = {1003: "missing text", 1004: "missing party", 1005: "no known word"}
    assert measured.dropped["reason"].to_dict() == reasons
    assert list(frame.index[measured.doc_topics.isna().any(axis=1)]) == [1003, 1005]
    complete = fit.measure(new.drop(list(reasons)))
    assert measured.avg_comparisons(weights="w").equals(complete.avg_comparisons(weights="w"))
    assert measured.nobs == 297


def test_unknown_words_warn(fit, new):
    with pytest.warns(DataWarning, match="lacks 50% of the new tokens"):
        fit.measure(new.assign(text=new["text"] + " zebra" * 12))


def test_slips_are_named(fit, rich, new):
    for model, frame, message in [
        (fit, new.drop(columns="party"), "no column `party`"),
        (fit, new.assign(text="zebra"), "No new document has a word"),
        (fit, dd.from_pandas(new[:0], 1), "no rows"),
        (rich, new.drop(columns="speaker"), "cluster=False"),
        (rich, new.assign(year="long ago"), "held numbers"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            model.measure(frame)
    assert rich.measure(new.drop(columns="speaker"), cluster=False).nobs == 300


def test_merged_loaded_and_correlated_fits(fit, new, tmp_path):
    plain, merged = fit.measure(new), fit.merge_topics({"both": [1, 2]}).measure(new)
    assert np.allclose(merged.doc_topics["both"], plain.doc_topics.iloc[:, :2].sum(axis=1))
    effects = merged.avg_comparisons().set_index("topic")["estimate"]
    assert effects["both"] == pytest.approx(plain.avg_comparisons()["estimate"][:2].sum(), abs=1e-5)
    assert "both" in merged.summary().as_text()
    fit.save(tmp_path / "fit.nc")
    again = load(tmp_path / "fit.nc").measure(new)
    pd.testing.assert_frame_equal(again.avg_comparisons(), plain.avg_comparisons())
    dcnt = dmr("text ~ party", simulate(0, 400, 1, 60)[0], correlated=True, **QUICK)
    found = np.sort(dcnt.measure(new).avg_comparisons()["estimate"])
    assert found == pytest.approx(np.sort(plain.avg_comparisons()["estimate"]), abs=0.03)


def test_each_level_is_read_in_its_own_wording():
    other = PHI.copy()
    other[0] = 0.7 * PHI[0] + 0.3 * (np.arange(60) == 25)  # a word that is otherwise topic 1's

    def both(seed, n):
        left, right = (simulate(seed + i, n, 0, 60, phi)[0] for i, phi in enumerate([PHI, other]))
        return pd.concat(
            [left.assign(party="left"), right.assign(party="right")], ignore_index=True
        )

    keywords = {name: list(WORDS[i : i + 4]) for name, i in {"a": 0, "b": 20, "c": 40}.items()}
    fit, frame = (
        dmr("text ~ party", both(0, 400), content="party", keywords=keywords, **QUICK),
        both(5, 2000),
    )
    measured = fit.measure(frame)
    # In one wording, the borrowed word would move 0.1 and more from "a" to "b".
    assert measured.avg_comparisons().set_index("topic")["estimate"].to_dict() == pytest.approx(
        dict.fromkeys("abc", 0), abs=0.04
    )
    assert measured.doc_topics.groupby(frame["party"]).mean().diff().abs().max().max() < 0.04
    assert np.array_equal(
        fit.measure(dd.from_pandas(frame, 3)).doc_topics.compute(), measured.doc_topics
    )
    with pytest.warns(DataWarning) as caught:
        fit.measure(frame.replace({"party": {"left": "green"}})).summary()
    assert any("shared wording" in str(warning.message) for warning in caught)


def with_every_kind(frame):
    return frame.assign(
        day=pd.to_datetime(frame["year"].astype(str), format="%Y"),
        old=frame["year"] < 2000,
        size=pd.cut(frame["w"], [1, 1.5, 2, 3], labels=["small", "middling", "large"]),
        tags=[f"t{x % 5};u{x % 3}" for x in frame["speaker"]],
    )


@pytest.mark.filterwarnings("ignore::dmrformula.DataWarning")
@pytest.mark.parametrize(
    "terms",
    [
        "party + (1 | speaker)",
        "party + multi(tags, sep=';')",
        "party * old + size + C(speaker)",
        "party + unit(day) + I(w > cutoff)",
        ". - tags - day - size - speaker",
    ],
)
def test_every_kind_of_term(terms):
    point = QUICK | {"sampling": Sampling(starts=1, sweeps=100, draws=0)}
    frame = with_every_kind(simulate(0, 400, 1, 60)[0])
    fit = dmr(f"text ~ {terms}", frame, context={"cutoff": 2}, **point)
    frame, theta = from_own_topics(fit, 4, 1500, -1)
    frame, right = with_every_kind(frame), (frame["party"] == "right").to_numpy()
    measured = fit.measure(dd.from_pandas(frame, 3))
    table = measured.avg_comparisons("party")
    truth = theta[right].mean(axis=0) - theta[~right].mean(axis=0)
    assert table["estimate"].to_numpy() == pytest.approx(truth, abs=0.03)
    assert table["std_error"].between(0.01, 0.03).all()
    assert_equal_but_for_rounding(table, fit.measure(frame).avg_comparisons("party"))
    assert "right - left" in measured.summary().as_text()


def test_a_saved_formula_cannot_bring_in_other_code(fit, new, monkeypatch):
    monkeypatch.setattr(fit._fit.data.encoder, "formula", "text ~ I(party.map(len))")
    assert fit.measure(new)._effects.measures.data.design.columns == ("Intercept", "party[T.right]")


@pytest.mark.parametrize("partitions", [1, 7])
def test_partitions_change_nothing(rich, new, partitions):
    frame = new.assign(note="private", region=np.where(new["w"] > 2, "north", "south"))
    lazy = dd.concat([dd.from_pandas(frame[:0], 1), dd.from_pandas(frame, partitions)])
    ours, theirs = rich.measure(lazy, columns="region"), rich.measure(frame)
    for verb in ("avg_comparisons", "avg_slopes"):
        tables = (getattr(x, verb)(weights="w") for x in (ours, theirs))
        assert_equal_but_for_rounding(*tables)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        by_region = (x.avg_predictions(by="region").select_dtypes(float) for x in (ours, theirs))
        assert_equal_but_for_rounding(*by_region)
    assert np.array_equal(ours.doc_topics.compute(), theirs.doc_topics)
    assert "1 partition had no rows" in ours.summary().as_text()
    with pytest.raises(ValueError, match="'note' is not among the columns kept"):
        ours.avg_predictions(by="note")


def test_an_index_that_restarts_in_each_partition(fit, new):
    frame = dd.from_pandas(new.assign(text=new["text"].mask(new.index == 1250)), 3)
    with pytest.warns(DataWarning) as caught:
        measured = fit.measure(frame.reset_index(drop=True))
    assert (len(caught), list(measured.dropped.index)) == (1, [250])


def test_token_lists_that_dask_made_strings(new):
    lists = new.assign(text=new["text"].str.split())
    fit = dmr("text ~ party", lists, **QUICK)
    with pytest.raises(TypeError, match="convert-string"):
        fit.measure(dd.from_pandas(lists, 2))
    with dask.config.set({"dataframe.convert-string": False}):
        assert fit.measure(dd.from_pandas(lists, 2)).nobs == 300


@pytest.mark.parametrize("values", [[["a"], ["b"]], [Decimal("1.5"), Decimal(2)], [True, False]])
def test_covariates_that_dask_made_strings(new, values):
    frame = new.assign(z=pd.Series(values * 150, new.index, object))
    fit = dmr("text ~ z", frame, **QUICK | {"sampling": Sampling(starts=1, sweeps=50, draws=0)})
    with pytest.raises(TypeError, match="`z`") as caught:
        fit.measure(dd.from_pandas(frame, 2))
    with eval(re.search(r"dask\.config.*\)", str(caught.value))[0]):
        assert fit.measure(dd.from_pandas(frame, 2)).nobs == 300


def test_a_partition_is_judged_as_the_whole_is(fit, new):
    frame = new.assign(text=[*new["text"][:-2], "[deleted]", f'("{new["text"].iloc[-1]}")'])
    lazy = dd.concat([dd.from_pandas(frame[:-1], 1), dd.from_pandas(frame[-1:], 1)])
    for data in (frame, lazy):
        with pytest.warns(DataWarning, match="1 row .* text is missing"):
            assert fit.measure(data).dropped["reason"].to_dict() == {1298: "missing text"}


@pytest.mark.slow
@pytest.mark.longest
def test_a_worker_dies_midway(rich, new, tmp_path):
    mark = tmp_path / "died"

    def die_once(part):
        if 1150 in part.index and not mark.exists():
            mark.touch()
            os._exit(1)
        return part

    frame = dd.from_pandas(new, 8)
    any_port = {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, **any_port):
        measured = rich.measure(frame.map_partitions(die_once, meta=new[:0]))
        measured.doc_topics.to_parquet(tmp_path / "shares")
    assert mark.exists()
    alone = rich.measure(frame)
    for weights in (None, "w"):  # The second needs the scores, which went with the cluster.
        assert measured.avg_comparisons(weights=weights).equals(
            alone.avg_comparisons(weights=weights)
        )
    saved = pd.read_parquet(tmp_path / "shares").sort_index()
    assert saved.index.equals(new.index)
    assert np.array_equal(saved, rich.measure(new).doc_topics)
