"""The default run: when it stops, when it warns, and how it goes on."""

import warnings
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from benchmarks.calibration.corpora import simulate
from dmrformula import ConvergenceWarning, Prior, Results, Sampling, dmr, load
from dmrformula._coefficients.wald import _anova_type
from dmrformula._engine import planning
from dmrformula._engine.mixing import effective_draws
from dmrformula._models.matching import hellinger
from dmrformula._parallel import Threads
from dmrformula._statistics.monte_carlo import within_chains

BRIEF = Sampling(sweeps=100, tune=10, draws=20)


def fit_papers(papers, **options):
    options = {"n_topics": 6, "progress": False, "rng": 1} | options
    return dmr("text ~ C(venue) + p", papers, **options)


def fit_without_a_search(draws=None, cores=None):
    """Overlapping topics in short texts form slowly, so the chains still drift."""
    data = simulate(np.random.default_rng(0), None, documents=1500, tokens=20, topics=3).data
    sampling = Sampling(sweeps=1, tune=0, draws=draws, init="random")
    options = {"n_topics": 3, "cores": cores, "progress": False, "rng": 1}
    return dmr("text ~ treated + x", data, sampling=sampling, **options)


@pytest.fixture(scope="module")
def default(papers):
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        return fit_papers(papers)


@pytest.fixture(scope="module", params=[False, True], ids=["dmr", "dcnt"])
def brief(papers, request):
    with pytest.warns(ConvergenceWarning, match=r"20 draws.*fit\.extend\(\)"):
        fit = fit_papers(papers, sampling=BRIEF, correlated=request.param)
    return fit.rename_topics({"topic_2": "second"})


def autoregression(rho, shape, rng):
    noise = rng.normal(size=(shape[0], shape[1] + 200, *shape[2:])) * np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=1)[:, 200:]


@pytest.mark.parametrize("rho", [0, 0.8, 0.95])
def test_monte_carlo_variance_is_that_of_the_mean(rho):
    draws = autoregression(rho, (4, 240, 2000), np.random.default_rng(0))
    assert 0.8 < within_chains(draws).mean() / draws.mean(axis=(0, 1)).var() < 1.5


def test_the_default_settles_and_says_so(default):
    table = default.diagnostics()
    assert table["stable"].dtype == bool
    assert table["stable"].all()
    assert table["mc_error"].between(0, 0.3).all()
    assert "unstable" not in str(default.summary())


@pytest.mark.parametrize(
    ("rows", "beta", "learnt"),
    [(50, None, "as one value"), (50, "asymmetric", "for each word"), (300, None, "for each word")],
)
def test_the_word_prior_follows_the_size_unless_chosen(papers, rows, beta, learnt, tmp_path):
    fit = fit_papers(papers[:rows], prior=Prior(beta=beta), sampling=Sampling(sweeps=20, draws=0))
    fit.save(tmp_path / "fit.nc")
    assert f"learnt {learnt}" in " ".join(load(tmp_path / "fit.nc").methods().split())


def test_a_beta_of_null_in_an_old_file_is_one_for_each_word():
    fit = load(Path(__file__).parents[1] / "storage" / "format_1" / "dmr.nc")
    assert "learnt for each word" in " ".join(fit.methods().split())


@pytest.mark.slow
def test_another_seed_gives_the_same_topics_and_effects(default, papers):
    other = fit_papers(papers, rng=2)
    order = hellinger(default.topic_words.to_numpy(), other.topic_words.to_numpy()).argmin(axis=1)
    one, two = default.avg_slopes("p"), other.avg_slopes("p")
    assert (abs(one["estimate"] - two["estimate"].to_numpy()[order]) < one["std_error"]).all()


@pytest.mark.slow
def test_rounds_replace_draws_that_drift_on_any_number_of_cores():
    with mock.patch.dict(planning._LENGTHS, draws=(100,) * 5):
        one, two = (fit_without_a_search(cores=n) for n in (1, 2))
    assert one._fit.convergence.settled
    assert one._fit.settings.schedule.tune >= 100
    pd.testing.assert_frame_equal(one.params, two.params, check_exact=True)


def test_given_counts_are_exact(brief):
    assert (brief.posterior.sizes["chain"], brief.posterior.sizes["draw"]) == (4, 20)
    with pytest.warns(ConvergenceWarning):
        longer = brief.extend(15, progress=False)
    assert longer.posterior.sizes["draw"] == 35
    np.testing.assert_array_equal(longer._fit.chains.dense[:, :20], brief._fit.chains.dense)


@pytest.mark.slow
def test_the_warnings_advice_clears_it_and_keeps_the_topics(brief):
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        longer = brief.extend(progress=False)
    assert list(longer.doc_topics) == list(brief.doc_topics)
    assert "second" in longer.doc_topics
    distances = hellinger(brief.topic_words.to_numpy(), longer.topic_words.to_numpy())
    assert distances.argmin(axis=1).tolist() == list(range(6))
    assert "not settled" not in str(longer.summary())


@pytest.mark.filterwarnings("ignore::dmrformula.ConvergenceWarning")
def test_a_loaded_or_merged_fit_extends_like_the_original(brief, tmp_path):
    brief.save(tmp_path / "fit.nc", include_text=True)
    longer = brief.extend(10, progress=False)
    again = load(tmp_path / "fit.nc").extend(10, progress=False)
    pd.testing.assert_frame_equal(again.tidy(), longer.tidy())
    merged = brief.merge_topics({"both": [1, 2]}).extend(10, progress=False)
    np.testing.assert_allclose(merged.doc_topics["both"], longer.doc_topics.iloc[:, :2].sum(axis=1))
    brief.save(tmp_path / "bare.nc", include_text=False)
    with pytest.raises(ValueError, match="include_text=True"):
        load(tmp_path / "bare.nc").extend()


@pytest.mark.slow
def test_a_search_cut_short_warns_of_drift():
    with pytest.warns(ConvergenceWarning, match="still drift"):
        fit = fit_without_a_search(draws=100)
    assert fit.extend(progress=False)._fit.convergence.settled


def test_chains_that_swap_two_topics_mark_them_and_widen_their_intervals(default):
    chains = default._fit.chains
    theta = chains.snapshots["theta"].copy()
    theta[:2] = theta[:2][..., [0, 3, 2, 1, 4, 5]]
    swapped = Results(
        replace(default._fit, uncertainty=replace(chains, snapshots={"theta": theta}))
    )
    assert swapped.diagnostics()["stable"].tolist() == [True, False, True, False, True, True]
    printed = " ".join(str(swapped.summary()).split())
    assert "topic_2 (unstable)" in printed
    assert "topic_1 (unstable)" not in printed
    assert "merge_topics({'merged': ['topic_2', 'topic_4']})" in printed
    before, after = (
        fit.avg_comparisons("venue").groupby("topic")["std_error"].max()
        for fit in (default, swapped)
    )
    assert (after / before)[["topic_2", "topic_4"]].min() > 1.5
    assert swapped.merge_topics({"merged": [2, 4]}).diagnostics()["stable"].all()


def test_steps_within_one_kernel_are_the_steps_made_one_by_one(default):
    sampler, runs = default._fit.sampler(), []
    for most in (1, 5):
        chain, draws = sampler.start(np.random.default_rng(0), Threads()), []
        chain.tune(10)
        while len(draws) < 10:
            draws += list(chain.run(most).dense)
        runs.append(draws)
    np.testing.assert_allclose(*runs, atol=1e-6)


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_the_joint_test_holds_its_level_with_fewer_draws_than_coefficients(correlation):
    rng, p_values = np.random.default_rng(3), []
    mixing = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(60))
    effective = effective_draws(autoregression(0.8, (4, 100, 60), rng))
    for _ in range(400):
        draws = (autoregression(0.8, (4, 100, 60), rng) + rng.normal(size=60)) @ mixing.T
        p_values.append(stats.f.sf(*_anova_type(draws.reshape(4, 100, 6, 10), effective)))
    assert 0.02 < np.mean(np.less(p_values, 0.05)) < 0.08


def test_a_large_corpus_starts_from_em_and_its_file_and_methods_say_so(tmp_path):
    rng = np.random.default_rng(0)
    topics, words = rng.dirichlet(np.full(200, 0.05), 3), np.array([f"w{w}" for w in range(200)])
    counts = rng.multinomial(400, rng.dirichlet(np.full(3, 0.3), 300) @ topics)
    data = {"text": [list(np.repeat(words, row)) for row in counts]}
    fit = dmr("text ~ 1", data, n_topics=3, sampling=Sampling(sweeps=10, draws=0), rng=0)
    found = fit.topic_words.reindex(columns=words, fill_value=0).to_numpy()
    assert (np.sqrt(topics) @ np.sqrt(found).T).max(axis=1).min() > 0.99
    fit.save(tmp_path / "fit.nc")
    assert "refined by EM" in load(tmp_path / "fit.nc").methods()
