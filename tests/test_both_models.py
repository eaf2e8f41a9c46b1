"""One call and one result: what must hold whichever model was fitted."""

import numpy as np
import pandas as pd
import pytest

from dmrformula import Sampling, dmr, load

pytestmark = pytest.mark.filterwarnings(
    "ignore::dmrformula.ConvergenceWarning", "ignore::dmrformula.DataWarning"
)
TOPICS = [f"topic_{k}" for k in range(1, 7)]
BRIEF = Sampling(starts=1, sweeps=100, chains=2, tune=20, draws=60)


def is_dcnt(fit):
    return fit.posterior.attrs["model"] == "dcnt"


def topic_of(fit, word):
    return fit.topic_words[word].idxmax()


def test_summary(fit):
    summary = fit.summary()
    text = summary.as_text()
    for part in (fit.formula, *TOPICS, "C(venue)[T.Politics]", "Monte Carlo error"):
        assert part in text
    assert ("log-odds of the topic against all later" in text) == is_dcnt(fit)
    assert text.index("Effects") < text.index("Coefficients")
    assert ("correlated topic shares" in text) == is_dcnt(fit)
    assert "nan" not in text.split()
    words = ", ".join(fit.top_words(2, method="frex").iloc[0])
    assert all(words in form for form in (summary.as_html(), summary.as_latex()))


def test_tidy_agrees_with_params_and_the_posterior(fit):
    table = fit.tidy().set_index(["topic", "term"])
    draws = fit.posterior["coef" if is_dcnt(fit) else "lambda"]
    assert draws.dims == ("chain", "draw", "term", "topic")
    np.testing.assert_allclose(table["estimate"], fit.params.unstack())
    np.testing.assert_allclose(fit.params, draws.to_numpy().mean(axis=(0, 1)), atol=1e-4)
    of_mean = draws.to_numpy().mean(axis=1).var(axis=0, ddof=1) / len(draws)
    variance = draws.to_numpy().var(axis=(0, 1), ddof=1) + of_mean
    np.testing.assert_allclose(fit.bse, np.sqrt(variance), atol=1e-4)
    assert fit.params.isna().any().tolist() == [False] * 5 + [is_dcnt(fit)]


def test_posterior(fit):
    posterior = fit.posterior
    assert all(variable.dims[:2] == ("chain", "draw") for variable in posterior.values())
    shares = posterior["topic_share"].mean(("chain", "draw"))
    np.testing.assert_allclose(shares, fit.doc_topics.mean(), atol=0.002)
    assert ("topic_corr" in posterior) == is_dcnt(fit)
    if is_dcnt(fit):
        mean = posterior["topic_corr"].mean(("chain", "draw"))
        np.testing.assert_allclose(mean, fit.topic_corr(), atol=1e-5)


def test_effects(fit):
    effects = fit.avg_comparisons("venue")
    np.testing.assert_allclose(effects.groupby("contrast")["estimate"].sum(), 0, atol=1e-6)
    politics = effects[effects["contrast"].str.startswith("Politics")].set_index("topic")
    assert politics["estimate"].idxmax() == topic_of(fit, "election")
    assert politics["conf_low"].max() > 0
    curve = fit.avg_predictions({"p": [0.1, 0.9]}).set_index(["topic", "p"])["estimate"]
    np.testing.assert_allclose(curve.groupby("p").sum(), 1, atol=1e-6)
    assert curve[topic_of(fit, "climate")].diff().iloc[-1] > 0.05
    assert fit.wald_test("C(venue)").pvalue < 0.001


def test_the_models_agree_on_effects(dmr_fit, dcnt_fit):
    words = "election", "wages", "health", "school", "immigrants", "climate"
    first, second = (
        fit.avg_comparisons("venue").set_index("topic").loc[[topic_of(fit, w) for w in words]]
        for fit in (dmr_fit, dcnt_fit)
    )
    difference = np.abs(first["estimate"].to_numpy() - second["estimate"].to_numpy())
    assert (difference < 2 * first["std_error"]).all()


def test_predict(fit, papers):
    predicted = fit.predict(papers)
    np.testing.assert_allclose(predicted.sum(axis=1), 1)
    np.testing.assert_allclose(predicted.mean(), fit.doc_topics.mean(), atol=0.02)
    pd.testing.assert_frame_equal(fit.predict(papers[100:103]), predicted[100:103])


def test_transform(fit, papers):
    inferred = fit.transform(papers[:30], rng=0)
    assert np.abs(inferred - fit.doc_topics[:30]).to_numpy().mean() < 0.01
    from_words = fit.transform(papers[["text"]][:30], use_covariates=False, rng=0)
    assert np.abs(from_words - inferred).to_numpy().mean() < 0.02


def test_evaluate(fit, papers):
    assert fit.evaluate(papers[:60], rng=0).perplexity < 120  # of 200 words
    own, swapped = (
        fit.evaluate(rows, method="empirical", draws=200, rng=0).loglik
        for rows in (papers[:60], papers[:60].assign(text=papers["text"].to_numpy()[-60:]))
    )
    lengths = fit._fit.text.lengths
    assert own / lengths[:60].sum() > swapped / lengths[-60:].sum()


def test_rank_levels(fit, papers):
    guesses = fit.rank_levels("venue", papers[:100], rng=0).idxmax(axis=1)
    assert (guesses == papers["venue"][:100]).mean() > 0.55  # a third by chance


def test_save_and_load(fit, papers, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = load(tmp_path / "fit.nc")
    assert loaded.summary().as_text() == fit.summary().as_text()
    assert loaded.posterior.identical(fit.posterior)
    for ask in (
        lambda each: each.predict(papers[:5]),
        lambda each: each.transform(papers[:5], rng=0),
        lambda each: each.topic_pairs(),
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(fit))


def test_diagnostics(fit):
    table = fit.diagnostics()
    assert table.index.tolist() == TOPICS
    assert table["r_hat"][:5].between(0.99, 1.2).all()
    assert (table["stability"] > 0.8).all()


@pytest.mark.parametrize("correlated", [False, True])
def test_clusters_widen_errors_when_documents_repeat(papers, correlated):
    data = papers.assign(paper=papers.index).iloc[np.repeat(np.arange(0, 300, 5), 4)]
    data["text"] += np.tile([" reprint" * i for i in range(4)], 60)  # exact copies need no cluster
    options = {"n_topics": 4, "correlated": correlated, "sampling": BRIEF, "cores": 1, "rng": 0}
    plain, clustered = (
        dmr("text ~ venue", data.reset_index(), cluster=cluster, progress=False, **options)
        for cluster in (None, "paper")
    )
    for ask in (lambda fit: fit.avg_comparisons("venue"), lambda fit: fit.topic_pairs()):
        assert 1.5 < (ask(clustered)["std_error"] / ask(plain)["std_error"]).median() < 2.5
    assert plain.bse.equals(clustered.bse) == correlated


def test_what_only_dmr_gives_names_the_alternative(dcnt_fit):
    with pytest.raises(ValueError, match='kind="share"'):
        dcnt_fit.predict(kind="alpha")
    with pytest.raises(ValueError, match="avg_comparisons"):
        dcnt_fit.tidy(relative=True)
