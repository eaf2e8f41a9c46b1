"""Topics as predictors, against statsmodels and simulated truth."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from benchmarks import outcomes
from dmrformula import DataWarning, Prior, Sampling, dmr, load
from dmrformula._outcomes import regression

pytestmark = pytest.mark.filterwarnings("ignore::dmrformula.ConvergenceWarning")

QUICK = Sampling(starts=2, sweeps=150, chains=2, tune=50, draws=150)
FAMILIES = {
    "gaussian": sm.families.Gaussian(),
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
}
EFFECTS = np.array([1.5, -1.5, 0.0])


def simulate(n, tokens, seed):
    """Three topics with ten words each. `x` moves them, and has no effect of its own."""
    rng = np.random.default_rng(seed)
    x, party = rng.normal(size=n), rng.choice(["left", "right"], n)
    theta = np.array([rng.dirichlet(a) for a in np.exp(0.4 * np.outer(x, EFFECTS))])
    words = np.array([f"{letter}{j}" for letter in "abc" for j in range(10)], object)
    text = [list(rng.choice(words, tokens, p=np.repeat(row, 10) / 10)) for row in theta]
    linear = theta @ EFFECTS + 0.3 * (party == "right")
    columns = {
        "text": text,
        "x": x,
        "party": party,
        "state": rng.integers(30, size=n),
        "w": rng.uniform(0.5, 2, n),
        "gaussian": rng.normal(linear, 0.5),
        "binomial": rng.binomial(1, expit(linear)),
        "poisson": rng.poisson(np.exp(linear)),
    }
    return pd.DataFrame(columns, index=[f"d{i}" for i in range(n)]), theta


def fit_named(formula, data, **options):
    fit = dmr(formula, data, n_topics=3, sampling=QUICK, progress=False, cores=1, rng=0, **options)
    mass = fit.topic_words.T.groupby(lambda word: word[0]).sum()
    order = linear_sum_assignment(mass.to_numpy(), maximize=True)[1]
    return fit.rename_topics(dict(zip(mass.columns[order], "abc", strict=True)))


@pytest.fixture(scope="module")
def data():
    return simulate(400, 800, 0)[0]


@pytest.fixture(scope="module")
def long(data):
    return fit_named("text ~ party", data)


@pytest.fixture(scope="module")
def brief():
    return simulate(3000, 13, 1)


@pytest.fixture(scope="module", params=[False, True], ids=["dmr", "dcnt"])
def short(request, brief):
    return fit_named("text ~ 1", brief[0], correlated=request.param)


def against_the_rest(sizes):
    return (np.eye(len(sizes)) - sizes) / (1 - sizes[:, None])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("design", ["plain", "clusters", "weights"])
def test_known_shares_give_statsmodels_results(long, data, family, design):
    weights = data["w"] if design == "weights" else None
    cluster = "state" if design == "clusters" else None
    ours = long.regress(
        f"{family} ~ topics + party", family=family, cluster=cluster, weights=weights
    )
    shares = long.doc_topics[["a", "b", "c"]].to_numpy()
    x = np.column_stack([shares, data["party"] == "right"])
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": data["state"]}} if cluster else {}
    model = sm.GLM(data[family], x, FAMILIES[family], var_weights=weights)
    plain, theirs = model.fit(cov_type="HC0"), model.fit(**(errors or {"cov_type": "HC0"}))
    contrasts = np.eye(4)
    contrasts[:3, :3] = against_the_rest(np.average(shares, axis=0, weights=weights))
    test, terms = theirs.t_test(contrasts), ["a", "b", "c", "party[T.right]"]
    np.testing.assert_allclose(ours.params[terms], test.effect, atol=0.01)
    # Ours are HC2 or CR2, and the shares are known only to about 0.015. Clusters never narrow.
    expected = np.maximum(test.sd, plain.t_test(contrasts).sd)
    np.testing.assert_allclose(ours.bse[terms], expected, rtol=0.08)
    np.testing.assert_allclose(ours.predict(), theirs.fittedvalues, rtol=0.01, atol=0.005)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_offset_is_that_of_statsmodels(long, data, family):
    given = data.assign(people=np.exp(data["w"] + data["x"] / 4).mask(data.index == "d7"))
    with pytest.warns(DataWarning, match="Dropped 1 of 400"):
        ours = long.regress(f"{family} ~ a + b + offset(log(people))", data=given, family=family)
    known = given.join(long.doc_topics).dropna()
    options = {"family": FAMILIES[family], "offset": np.log(known["people"])}
    theirs = sm.GLM.from_formula(f"{family} ~ a + b", known, **options).fit(cov_type="HC0")
    assert list(ours.params.index) == ["Intercept", "a", "b"]
    np.testing.assert_allclose(ours.params, theirs.params, atol=0.02)
    np.testing.assert_allclose(ours.bse, theirs.bse, rtol=0.08)
    np.testing.assert_allclose(ours.predict(known), theirs.fittedvalues, rtol=0.02, atol=0.01)
    explained = 1 - theirs.deviance / theirs.null_deviance
    assert ours._regression.solution.explained == pytest.approx(explained, abs=0.005)


def test_a_wide_file_draws_no_warning_from_pandas(long, data):
    wide = pd.concat([data, *(data["w"].rename(f"q{i}") for i in range(150))], axis=1)
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.PerformanceWarning)
        long.regress("gaussian ~ topics + party", data=wide).predict(wide.head())


def test_named_topics_and_interactions_are_those_of_statsmodels(long, data):
    formula = "binomial ~ a * party + b"
    ours = long.regress(formula, family="binomial")
    theirs = sm.Logit.from_formula(formula, data.join(long.doc_topics)).fit(disp=0)
    np.testing.assert_allclose(ours.params[theirs.params.index], theirs.params, atol=0.01)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_slopes_are_those_of_the_predictions(long, data, family):
    found = long.regress(f"{family} ~ topics * party", family=family)
    shares, step = long.doc_topics, 1e-5
    for direction, (_, row) in zip(
        against_the_rest(shares.mean().to_numpy()), found.avg_slopes().iterrows(), strict=True
    ):
        high, low = (
            found.predict((shares + h * direction).join(data["party"])).mean()
            for h in (step, -step)
        )
        assert row["estimate"] == pytest.approx((high - low) / (2 * step), abs=0.005)


def test_errors_of_slopes_are_those_of_statsmodels(long, data):
    ours = long.regress("binomial ~ a + party", family="binomial").avg_slopes().iloc[0]
    model = sm.Logit.from_formula("binomial ~ party + a", data.join(long.doc_topics))
    theirs = model.fit(disp=0, cov_type="HC0").get_margeff()
    assert ours["estimate"] == pytest.approx(theirs.margeff[-1], rel=0.01)
    assert ours["std_error"] == pytest.approx(theirs.margeff_se[-1], rel=0.05)


def test_a_control_that_moves_the_topics_gets_no_credit(short, brief):
    data = brief[0]
    exported = sm.OLS(data["gaussian"], short.doc_topics.join(data["x"])).fit()
    assert exported.tvalues["x"] > 5
    found = short.regress("gaussian ~ topics + x + party")
    assert abs(found.tvalues["x"]) < 3
    assert "sampled again" in found.summary().as_text()


@pytest.mark.slow
def test_short_documents_do_not_flatten_the_coefficients(brief):
    data, theta = brief
    fit, truth = fit_named("text ~ x", data), against_the_rest(theta.mean(axis=0)) @ EFFECTS
    for family in FAMILIES:
        found = fit.regress(f"{family} ~ topics + x + party", family=family)
        assert (np.abs(found.params[[*"abc"]] - truth) < 3 * found.bse[[*"abc"]]).all()


@pytest.mark.slow
def test_reading_short_documents_again_keeps_their_shares_as_mixed():
    data, theta, _ = outcomes.simulate(np.random.default_rng(0), 13)
    data = data.assign(y=theta @ outcomes.EFFECTS, noise=np.arange(len(data)) % 2)
    fit = dmr("text ~ x", data, n_topics=5, progress=False, rng=0)
    own, again = (
        fit.regress(f"y ~ topics + {controls}").params[fit.doc_topics.columns]
        for controls in ("x", "x + noise")
    )
    assert again @ own / (own @ own) == pytest.approx(1, abs=0.05)


def test_a_topics_error_grows_by_the_priors_weight_and_a_controls_does_not(brief, monkeypatch):
    data = brief[0].iloc[:600]
    fit = fit_named("text ~ x", data, prior=Prior(beta=10.0))
    found = fit.regress("gaussian ~ topics + x")
    monkeypatch.setattr(regression, "prior_weight", lambda fit: 0.0)
    without = fit.regress("gaussian ~ topics + x")
    added, weight = found.bse**2 - without.bse**2, 10 * 30 / (10 * 30 + 600 * 13 / 3)
    expected = weight**2 * (found.params**2 - 4 * without.bse**2).clip(lower=0)
    np.testing.assert_allclose(added[[*"abc"]], expected[[*"abc"]], rtol=1e-3)
    assert added["a"] > 0
    assert added["x"] == pytest.approx(0, abs=1e-10)
    assert (found.tvalues.abs() > 2).equals(without.tvalues.abs() > 2)


def test_topics_worded_by_level_that_rest_on_their_prior_are_refused(brief):
    fit = fit_named("text ~ x", brief[0].iloc[:300], content="party", prior=Prior(beta=10.0))
    with pytest.raises(ValueError, match="wording of each `party`: the prior makes up 19%"):
        fit.regress("gaussian ~ topics + x")
    options = {"content": "party", "prior": Prior(beta=10.0), "outcome": "gaussian ~ topics + x"}
    with pytest.warns(DataWarning, match="fit.outcome will be refused. There is too little text"):
        fit_named("text ~ x", brief[0].iloc[:300], **options)


def test_six_tokens_give_a_control_no_credit_whatever_the_fit_kept(tmp_path):
    data, theta, _ = outcomes.simulate(np.random.default_rng(0), 6, small=True)
    data = data.assign(y=theta[:, 1], g=np.arange(len(data)) // 2 % 2 == 0)
    options = {"n_topics": 3, "sampling": QUICK, "progress": False, "rng": 0}
    fit = dmr("text ~ 1", data, content="g", **options)
    exported = sm.OLS(data["y"], fit.doc_topics.join(data["x"])).fit()
    with warnings.catch_warnings(action="error", category=DataWarning):
        found = fit.regress("y ~ topics + x")
    assert abs(found.params["x"]) < exported.params["x"] / 2
    assert abs(found.tvalues["x"]) < 2 < exported.tvalues["x"]
    fit.save(tmp_path / "fit.nc")
    loaded = load(tmp_path / "fit.nc").regress("y ~ topics + x", data)
    pd.testing.assert_frame_equal(loaded.tidy(), found.tidy())
    with pytest.raises(ValueError, match="worded by the outcome's `g`"):
        fit.regress("g ~ topics", family="binomial")


def test_with_embeddings_the_shares_stay_and_only_topics_are_reported(brief):
    data, theta = brief[0][:400], brief[1][:400]
    vectors = np.random.default_rng(0).normal(np.tile(theta, 8), 0.2)
    fit = fit_named("text ~ 1", data, embeddings=vectors)
    found, shares = fit.regress("gaussian ~ topics + x"), fit.doc_topics
    theirs = sm.OLS(data["gaussian"], shares.join(data["x"])).fit().params[:3]
    np.testing.assert_allclose(found.params, against_the_rest(shares.mean().to_numpy()) @ theirs)
    assert [*found.tidy()["term"]] == [*found.conf_int().index] == [*shares]
    assert "not reported" in " ".join(found.summary().as_text().split())


def test_spare_topics_do_not_pass_for_separation():
    rng = np.random.default_rng(0)
    data = outcomes.simulate(rng, 10, small=True)[0]
    fit = dmr("text ~ x", data, n_topics=6, sampling=QUICK, progress=False, rng=0)
    flips = (data.assign(y=rng.integers(2, size=len(data))) for _ in range(10))
    found = [fit.regress("y ~ topics + x", each, family="binomial").pvalues for each in flips]
    assert np.mean(np.array(found) < 0.05) < 0.15


def test_an_outcome_that_uncertain_shares_decide_is_no_separation(short):
    mean, draw = short.doc_topics["a"], short._fit.uncertainty.share_draws()[0]
    drawn, said = pd.DataFrame(draw, mean.index, short.doc_topics.columns)["a"], ""
    for weight in 0.1, 0.3, 0.5:
        y = mean + weight * (drawn - mean) > 0.4
        found = short.regress("y ~ a", y.to_frame("y"), family="binomial")
        assert found.predict().mean() == pytest.approx(y.mean(), abs=0.02)
        said += " ".join(found.summary().as_text().split())
    assert "only a weak prior" in said
    with pytest.raises(ValueError, match="Separation: 'a'"):
        short.regress("y ~ a", (mean > 0.4).to_frame("y"), family="binomial")


def test_merged_topics_are_sums(short, brief):
    merged, data = short.merge_topics({"ab": ["a", "b"]}), brief[0]
    sums = merged.regress("poisson ~ ab + x", family="poisson")
    if short.n_topics == len(short.doc_topics.columns) == 3:
        rest = short.regress("poisson ~ c + x", family="poisson")
        assert sums.params["ab"] == pytest.approx(-rest.params["c"], rel=1e-4)
    assert sums.predict(data[:200]).corr(sums.predict()[:200]) > 0.98


def test_a_loaded_fit_needs_text_only_to_be_sampled_again(long, data, tmp_path):
    long.save(tmp_path / "fit.nc")
    loaded = load(tmp_path / "fit.nc")
    for formula, given_data in [("party", data.drop(columns="text")), ("x", data)]:
        both = [f.regress(f"gaussian ~ topics + {formula}", given_data) for f in (long, loaded)]
        pd.testing.assert_frame_equal(both[0].tidy(), both[1].tidy(), atol=1e-3)
    for formula, given_data, cause in [
        ("party + x", data.drop(columns="text"), "lacks 'x'"),
        ("1", None, "controls lack 'party'"),
        ("party", data[:200], "only 200 of the 400"),
    ]:
        with pytest.raises(ValueError, match=rf"{cause}.*include_text=True"):
            loaded.regress(f"gaussian ~ topics + {formula}", given_data)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(1e-4, 1e4), st.floats(-1e3, 1e3))
def test_the_order_of_rows_and_the_outcomes_unit_do_not_matter(long, data, seed, unit, origin):
    changed = data.sample(frac=1, random_state=seed).eval(
        f"gaussian = gaussian * {unit} + {origin}"
    )
    plain, other = (long.regress("gaussian ~ topics + party", x) for x in (data, changed))
    np.testing.assert_allclose(other.tvalues[1:], plain.tvalues[1:], rtol=1e-4)


def test_what_is_left_out_is_counted(long, data):
    gappy = data.iloc[5:].assign(gaussian=data["gaussian"].mask(np.arange(400) >= 390))
    with pytest.warns(DataWarning, match="10 rows"):
        found = long.regress("gaussian ~ topics + party", gappy)
    assert found.nobs == 385
    assert set(found.dropped.index) == {*data.index[:5], *data.index[390:]}
    assert "The data lack 5 rows" in found.summary().as_text()


def test_clusters_are_inherited(data):
    fit = fit_named("text ~ party", data.assign(text=data["text"].str[:30]), cluster="state")
    inherited, named, none = (
        fit.regress("gaussian ~ topics + party", cluster=x).bse for x in (None, "state", False)
    )
    assert inherited.equals(named)
    assert not inherited.equals(none)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("party ~ topics", "binomial", "leaked into the topics"),
        ("right ~ topics", "binomial", "leaked into the topics"),
        ("gaussian ~ topics", "binomial", "needs 0 and 1"),
        ("gaussian ~ topics", "poisson", "needs counts"),
        ("label ~ topics", "gaussian", "Use family='binomial'"),
        ("gaussian ~ topics", "logit", "family must be"),
        ("binomial ~ topics + copy", "binomial", "Separation: 'copy'"),
        ("gaussian ~ a + b + c", "gaussian", "Shares sum to one"),
        ("gaussian ~ topics + party + right", "gaussian", "Collinear.*right"),
        ("gaussian ~ party", "gaussian", "has no topic"),
        ("gaussian ~ log(a)", "gaussian", "bare name"),
        ("gaussian ~ a:b", "gaussian", "multiplies the topics"),
        ("gaussian ~ topics + (1 | state)", "gaussian", "cluster='g'"),
        ("a ~ topics", "gaussian", "takes topics as predictors"),
    ],
)
def test_refusals_name_the_cause(long, data, formula, family, message):
    data = data.assign(
        right=(data["party"] == "right").astype(int),
        copy=data["binomial"],
        label=np.where(data["binomial"], "yes", "no"),
    )
    with pytest.raises(ValueError, match=message):
        long.regress(formula, data, family=family)


def test_tables_that_would_be_misread_are_refused(long, data):
    with pytest.raises(ValueError, match="`topics` is a column"):
        long.regress("gaussian ~ topics", data.assign(topics=1))
    with pytest.raises(ValueError, match="shares no label"):
        long.regress("gaussian ~ topics", data.reset_index(drop=True))
    with pytest.raises(ValueError, match="not the fitted text"):
        long.regress("gaussian ~ topics", data[::-1].set_axis(data.index))


def test_a_fitted_column_in_other_rows_is_refused_until_it_is_renamed(long, data, paste):
    moved = data.drop(columns="text").sort_values("party").set_axis(data.index)
    with pytest.raises(ValueError, match="`party` has its fitted values, but in other") as caught:
        long.regress("gaussian ~ topics + party", moved)
    (renamed,) = paste(str(caught.value), moved)
    assert long.regress("gaussian ~ topics + party", renamed).nobs == 400


def test_results_print_plot_and_go_into_tables(long):
    import maketables
    import matplotlib.pyplot as plt

    found = long.regress("binomial ~ topics + party", family="binomial")
    summary, slopes = found.summary(), found.avg_slopes().set_index("topic")
    assert f"{10 * slopes.loc['a', 'estimate']:.2f}"[:-1] in summary.tables["effects"].as_text()
    assert "the chance of binomial is" in " ".join(summary.as_text().split())
    assert all(text for text in (summary.as_html(), summary.as_latex(), summary.as_csv()))
    figure = found.plot()
    assert [x.get_text() for x in figure.axes[0].get_yticklabels()] == ["a", "c", "b"]
    plt.close(figure)
    table = maketables.ETable([found, long.regress("gaussian ~ topics + party")]).make("tex")
    assert f"{found.params['a']:.3f}" in table
    assert pickle.loads(pickle.dumps(found)).tidy().equals(found.tidy())
