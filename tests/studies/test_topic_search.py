import numpy as np
import pytest
from matplotlib import pyplot

from dmrformula import ConvergenceWarning, Sampling, dmr, search_topics
from dmrformula._engine.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore::dmrformula.ConvergenceWarning")
SHORT = Sampling(starts=2, sweeps=200, chains=1, tune=20, draws=60)
OPTIONS = {"sampling": SHORT, "cores": 1, "progress": False, "rng": 1}


@pytest.fixture(scope="module")
def search(papers):
    with pytest.warns(ConvergenceWarning, match="may be unreliable at"):
        return search_topics(
            "text ~ venue", papers, n_topics=[12, 3, 6, 5], variable="venue", folds=3, **OPTIONS
        )


@pytest.mark.slow
def test_the_true_number_is_suggested(search):
    assert search.suggested == 6
    assert list(search.table.index) == [3, 5, 6, 12]
    assert search.table["perplexity"][3] > search.table["perplexity"][5]
    assert "No number can be suggested" in repr(search)  # these chains are too short to settle
    assert "By held-out score alone it is 6" in repr(search)


@pytest.mark.slow
def test_rows_describe_the_fit_that_dmr_gives(search, papers):
    fit = dmr("text ~ venue", papers, n_topics=5, **OPTIONS)
    measures = ["coherence", "exclusivity", "stability"]
    np.testing.assert_allclose(search.table.loc[5, measures], fit.diagnostics()[measures].mean())
    own = search.effects(5).query("n_topics == 5")
    np.testing.assert_allclose(own["conf_low"], fit.avg_comparisons("venue")["conf_low"])
    assert (own["topic"] == own["match"]).all()


@pytest.mark.slow
def test_effects_follow_topics_by_their_words(search):
    effects = search.effects()
    assert effects.groupby("n_topics")["topic"].nunique().to_dict() == {3: 3, 5: 5, 6: 6, 12: 6}
    elections = effects[effects["words"].str.contains("election")]
    survived = elections.query("n_topics >= 6 and contrast == 'Politics - Economics'")
    assert len(survived) == 2
    assert survived["match_words"].str.contains("election").all()
    assert (survived["conf_low"] > 0).all()


@pytest.mark.slow
def test_plots_show_the_tables(search):
    figure = search.plot()
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_ydata(), search.table["perplexity"])
    assert len(figure.axes) == 4
    (ax,) = search.plot_effects(topics=[2]).axes
    rows = search.effects().query("topic == 'topic_2' and contrast == 'Politics - Economics'")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 100 * rows["estimate"])
    assert len(search.plot_effects().axes) == 6
    pyplot.close("all")
    with pytest.raises(ValueError, match="reference's topics"):
        search.plot_effects(topics=[7])
    with pytest.raises(ValueError, match=r"numbers tried \(3, 5, 6, 12\)"):
        search.effects(7)


@pytest.mark.slow
def test_without_a_variable_or_rival_starts(papers):
    options = OPTIONS | {"sampling": Sampling(starts=1, sweeps=50, draws=0)}
    search = search_topics("text ~ 1", papers, n_topics=range(2, 4), folds=2, **options)
    assert search.table["stability"].isna().all()
    assert "end of the range" in repr(search)
    assert len(search.plot().axes) == 3
    pyplot.close("all")
    with pytest.raises(ValueError, match="with variable="):
        search.effects()


@pytest.fixture
def solved(monkeypatch):
    fits, solve = [], Problem.solve
    monkeypatch.setattr(Problem, "solve", lambda *given: fits.append(solve(*given)) or fits[-1])
    return fits


@pytest.mark.slow
def test_a_default_search_finds_the_number_in_few_sweeps(papers, solved):
    options = {"cores": 1, "progress": False, "rng": 1}
    search = search_topics("text ~ 1", papers, n_topics=[3, 6], folds=2, **options)
    assert search.suggested == 6
    assert "Short fits" in repr(search)
    sweeps = [fit.settings.schedule.total_sweeps for fit in solved]
    assert (
        sum(sweeps)
        < dmr("text ~ 1", papers, n_topics=6, **options)._fit.settings.schedule.total_sweeps
    )


def test_held_out_documents_cannot_reach_their_fold(papers, solved):
    data = papers[:40].assign(text=papers["text"].str.split())
    options = OPTIONS | {"sampling": Sampling(starts=1, sweeps=20, chains=1), "folds": 2}
    search_topics("text ~ p", data, n_topics=[2, 3], **options)
    before = solved.copy()
    assert {fit.settings.schedule.sweeps for fit in before} == {20}
    held_out = data.index.difference(before[0].data.index)
    data.loc[held_out, "text"] = data["text"][held_out].map(lambda x: x[::2] * 3)
    search_topics("text ~ p", data, n_topics=[2, 3], **options)
    for old, new in zip(before, solved[len(before) :], strict=True):
        is_blind = old.data.index.intersection(held_out).empty
        assert np.array_equal(old.estimates.theta, new.estimates.theta) == is_blind


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_topics": 5}, "must list the numbers"),
        ({"n_topics": [5, 5]}, "two different numbers"),
        ({"n_topics": [1, 5]}, "from 2 to 5,000"),
        ({"n_topics": [3, 5], "variable": "year"}, "'year' is not a data column"),
    ],
)
def test_bad_input_is_explained_before_any_fit(papers, options, message, monkeypatch):
    monkeypatch.delattr("dmrformula._engine.problem.Problem.solve")
    with pytest.raises((TypeError, ValueError), match=message):
        search_topics("text ~ venue", papers, **options)
