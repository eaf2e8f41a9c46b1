"""Rows stay in line from the data frame to every per-document result."""

import numpy as np
import pandas as pd
import pytest

from dmrformula import DataWarning, Sampling, dmr

pytestmark = pytest.mark.filterwarnings("ignore::dmrformula.ConvergenceWarning")
QUICK = {"n_topics": 2, "cores": 1, "progress": False, "rng": 1}
QUICK["sampling"] = Sampling(starts=1, sweeps=100, chains=1, tune=30, draws=100)
N = 60
INDEXES = {
    "shuffled": pd.Index(np.random.default_rng(0).permutation(N)),
    "repeated": pd.Index(list("aab") * (N // 3), name="id"),
    "multi": pd.MultiIndex.from_arrays([[2, 1] * (N // 2), list("xyz") * (N // 3)]),
    "dates": pd.date_range("2020", periods=N, tz="UTC")[::-1],
}


def survey():
    """Each answer is about pets or about money, and the group nearly always says which."""
    rng = np.random.default_rng(1)
    pets = rng.random(N) < 0.5
    words = [["cat", "dog", "fur"] if p else ["tax", "debt", "bank"] for p in pets]
    columns = {"text": [" ".join(rng.choice(choice, 30)) for choice in words], "pets": pets}
    columns["group"] = np.where(pets ^ (rng.random(N) < 0.1), "vet", "clerk")
    return pd.DataFrame(columns).assign(age=rng.uniform(20, 70, N))


def pet_topic(fit):
    return fit.topic_words["cat"].idxmax()


@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_results_follow_their_rows_past_missing_values(index, correlated):
    data = survey()
    data.loc[[0, 17], "age"], data.loc[[17, 30], "group"], data.loc[44, "text"] = np.nan, None, None
    complete = data.notna().all(axis=1).to_numpy()
    data.index = index
    with pytest.warns(DataWarning, match="Dropped 4 of 60 rows"):
        fit = dmr("text ~ group + age", data, correlated=correlated, **QUICK)
    kept, topic = data[complete], pet_topic(fit)
    pd.testing.assert_index_equal(fit.dropped.index, index[~complete])
    assert fit.dropped.reason.iloc[1] == "missing group, age"
    for shares, truth in (
        (fit.doc_topics, kept.pets),
        (fit.transform(kept, rng=1), kept.pets),
        (fit.predict(), kept.group == "vet"),
    ):
        pd.testing.assert_series_equal(shares[topic] > 0.5, truth, check_names=False)
    pd.testing.assert_index_equal(fit.evaluate(kept).documents.index, kept.index)
    pd.testing.assert_index_equal(fit.rank_levels("group", kept).index, kept.index)


def test_missing_raise_names_the_rows():
    data = survey().set_axis([f"r{i}" for i in range(N)])
    data.loc["r7", "age"] = np.nan
    with pytest.raises(ValueError, match=r"`age` in 1 row \(index 'r7'\)"):
        dmr("text ~ age", data, missing="raise", **QUICK)


@pytest.mark.parametrize("correlated", [False, True])
def test_emptied_documents_keep_their_rows_and_get_their_prior_shares(correlated):
    data, emptied = survey(), [0, 25, N - 1]
    data.loc[emptied, "text"] = ["", "of the", "42!"]
    data.loc[emptied, "group"] = ["vet", "clerk", "vet"]
    sampling = Sampling(starts=1, sweeps=100, chains=1, tune=100, draws=1000)
    fit = dmr("text ~ group", data, correlated=correlated, **QUICK | {"sampling": sampling})
    assert fit.nobs == N
    assert "no words left in 3 rows" in " ".join(str(fit.summary()).split())
    shares = fit.doc_topics.loc[emptied]
    assert (shares[pet_topic(fit)] > 0.5).tolist() == [True, False, True]
    np.testing.assert_allclose(shares, fit.predict().loc[emptied], atol=0.06)


@pytest.mark.filterwarnings("ignore::dmrformula.DataWarning")
def test_the_input_is_never_modified_and_never_read_again(tmp_path):
    def messy():
        data = survey().set_axis(pd.Index(list("aab") * (N // 3), name="id"))
        return data.assign(
            text=data.text.str.split(),
            group=pd.Categorical(data.group + " ", ["unused", "vet ", "clerk "]),
            tags=[[" b", "a", ""][: 1 + i % 3] for i in range(N)],
            p=np.linspace(0, 1, N),
        ).rename(columns={"pets": 7})

    data = messy()
    fit = dmr("text ~ group + tags + log(p) + log1m(p) + age", data, **QUICK)
    for method in (fit.predict, fit.transform, fit.evaluate):
        method(data)
    fit.rank_levels("tags", data)
    fit.save(tmp_path / "before.nc", include_text=True)
    pd.testing.assert_frame_equal(data, messy(), check_exact=True)

    before = fit.predict(), fit.rank_topics({"group": "vet"}), fit.doc_topics
    for result in (fit.predict(), fit.doc_topics):
        result.iloc[:] = 0
    data.iloc[:, data.columns.get_loc("age")] = 0.0
    data.tags.iloc[0].append("b")
    after = fit.predict(), fit.rank_topics({"group": "vet"}), fit.doc_topics
    for a, b in zip(before, after, strict=True):
        pd.testing.assert_frame_equal(a, b, check_exact=True)
