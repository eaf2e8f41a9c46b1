"""A Dask frame's sums over cells, against the same documents one by one in memory."""

import itertools
import pickle
import re
import warnings
from functools import cache

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

from dmrformula import Sampling, dmr, load

pytestmark = pytest.mark.filterwarnings("ignore::dmrformula.ConvergenceWarning")

WORDS = np.array(["".join(x) for x in itertools.product("bcdfgh", "aeiou", ["ka", "mo"])])
PHI = 0.4 / 60 + 0.6 * np.kron(np.eye(3), np.full(20, 1 / 20))
QUICK = {"n_topics": 3, "rng": 0, "cores": 1, "progress": False}
QUICK["sampling"] = Sampling(starts=1, sweeps=50, draws=0)


@cache
def corpus(seed, n):
    """Groups are of unequal sizes, so that a cell which counted as one document would show."""
    rng = np.random.default_rng(seed)
    speaker, year = rng.choice(12, n, p=np.arange(3, 15) / 102), rng.binomial(5, 0.3, n) * 4 + 1990
    party, lengths = np.where(rng.random(n) < 0.3, "left", "right"), rng.choice([4, 14, 15], n)
    odds = rng.normal(0, 0.4, (12, 3))[speaker] + np.outer(party == "left", [1, 0, -1])
    theta = rng.gamma(0.3 * np.exp(odds)) + 1e-12
    counts = rng.multinomial(lengths, theta / theta.sum(axis=1, keepdims=True) @ PHI)
    columns = {"party": party, "year": year, "speaker": speaker, "region": speaker % 3}
    frame = pd.DataFrame({"text": [" ".join(np.repeat(WORDS, x)) for x in counts], **columns})
    return frame.assign(
        day=pd.to_datetime(year.astype(str), format="%Y"),
        debate=rng.integers(4, size=n),
        speech=frame.groupby(["speaker", "party"]).cumcount() // 7 * 24
        + 2 * speaker
        + (party < "m"),
        w=rng.choice([1, 2.5], n),
        tags=[f"t{x % 5};u{x % 3}" for x in speaker],
    )


def untidy(n=900):
    """With copies within a cell and across cells, and rows that are left out for each reason."""
    frame = corpus(1, n).copy()
    long = frame["text"][frame["text"].str.len() > 60]
    frame.iloc[-9:] = frame.loc[[long.index[0]] * 9]
    frame.loc[100:129, "text"] = long.iloc[1:4].tolist() * 10
    frame.loc[200:219, "text"], frame.loc[220:239, "text"] = None, "zzz"
    frame.loc[240:279, "party"] = None
    return frame


def fitted(terms, **options):
    with warnings.catch_warnings(action="ignore"):
        return dmr(f"text ~ {terms}", corpus(0, 200), **QUICK | options)


def without_labels(text):
    """A message names only the first row of a cell."""
    return re.sub(r"\(index [^)]*\)", "", " ".join(str(text).split()))


def assert_same(fit, frame, *questions, **options):
    """Tables, warnings and the summary. Returns the measurement of the Dask frame."""
    found = []
    for data in (frame, dd.from_pandas(frame, 2)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            measured = fit.measure(data, **options)
            tables = [measured.avg_comparisons(), *(ask(measured) for ask in questions)]
            said = [measured.summary().as_text(), *(x.message for x in caught)]
        found.append((tables, list(map(without_labels, said))))
    for expected, table in zip(found[0][0], found[1][0], strict=True):
        pd.testing.assert_frame_equal(table, expected, rtol=1e-5, atol=1e-7)
    assert found[1][1] == found[0][1]
    assert measured._effects.measures.data.counts.max() > 5
    return measured


@pytest.mark.parametrize(
    "groups",
    [
        {},
        {"cluster": "speaker"},
        {"cluster": "speech"},
        {"cluster": ["speaker", "debate"]},
        {"strata": "region"},
        {"strata": "region", "cluster": "speaker"},
    ],
    ids=str,
)
def test_clusters_strata_copies_and_weights(groups):
    questions = [lambda x: x.avg_comparisons(weights="w"), lambda x: x.group_effects("party")]
    assert_same(fitted("party", **groups), untidy(), *questions)


@pytest.mark.parametrize(
    ("terms", "levels"),
    [
        ("party + (1 | speaker)", "speaker"),
        ("party + multi(tags, sep=';', min_count=40) + multi(tags, sep=';'):year", "party"),
        ("debate + C(speech)", None),
    ],
)
def test_wide_terms(terms, levels, monkeypatch):
    monkeypatch.setattr("dmrformula._formula.factors.MAX_DENSE_LEVEL_COLUMNS", 20)
    questions = [lambda x: x.group_effects(levels)] * bool(levels)
    assert_same(fitted(terms), untidy(), *questions)


@pytest.mark.parametrize(
    "terms", ["party * s(year, df=3)", "party + bs(year, df=2, degree=1)", "party:scale(year)"]
)
def test_numbers_and_curves(terms):
    assert_same(
        fitted(terms),
        untidy(),
        lambda x: x.avg_slopes("year", by="party"),
        lambda x: x.avg_comparisons({"year": "sd"}),
        lambda x: x.avg_predictions("year", newdata={"party": ["left"]}),
    )


def test_knots_from_thinned_rows(monkeypatch):
    monkeypatch.setattr("dmrformula._formula.transforms._MOST_REPEATED", 100)
    assert_same(fitted("bs(year, df=2, degree=1) + party * s(day, df=2)"), corpus(1, 900))


def test_other_columns_lengths_and_given_weights():
    frame = untidy()
    measured = assert_same(
        fitted("party + unit(day)").merge_topics({"both": [1, 2]}),
        frame,
        lambda x: x.avg_comparisons("party", by="region", weights="n_tokens"),
        lambda x: x.avg_predictions(by={"party": ["left"], "debate": None}),
        lambda x: x.avg_comparisons({"day": "sd"}, weights=frame["w"]),
        lambda x: x.dropped,
    )
    with pytest.raises(ValueError, match=r"'tags' is not among .* measure\(columns="):
        measured.avg_comparisons(by="tags")
    with pytest.raises(TypeError, match="pass that column's name"):
        measured.avg_comparisons(weights=dd.from_pandas(frame, 2)["w"])


def test_a_rare_value_keeps_its_row_and_a_code_is_refused():
    frame, fit = corpus(1, 900).copy(), fitted("party + year")
    frame.loc[[5, 700], ["party", "year"]] = "left", 2400
    frame.loc[[5, 700], "text"] = [" ".join(WORDS[:15]), " ".join(WORDS[20:35])]
    assert "One document decides" in assert_same(fit, frame).summary().as_text()
    with pytest.raises(ValueError, match=r"`year` is 9999 in 50 rows"):
        fit.measure(
            dd.from_pandas(frame.assign(year=frame["year"].mask(frame.index < 50, 9999)), 2)
        )


@pytest.mark.parametrize("include_text", [False, True])
def test_the_fits_own_documents_keep_its_scores(include_text, tmp_path):
    fitted("party").save(tmp_path / "fit.nc", include_text=include_text)
    frame = pd.concat([corpus(0, 200), corpus(1, 900)], ignore_index=True)
    assert "keep its scores" in assert_same(load(tmp_path / "fit.nc"), frame).summary().as_text()


def test_lists_of_labels():
    frame = corpus(1, 900).assign(tags=corpus(1, 900)["tags"].str.split(";"))
    with dask.config.set({"dataframe.convert-string": False}):
        assert_same(dmr("text ~ party + tags", frame[:200], **QUICK), frame[200:])


@pytest.mark.filterwarnings("ignore::dmrformula.DataWarning")
def test_no_digit_depends_on_the_partitions(monkeypatch):
    monkeypatch.setattr("dmrformula._measuring.partitions._COMPARED_AT_ONCE", 400)
    fit = fitted("party + s(year, df=3)", cluster="region")
    one, many = (fit.measure(dd.from_pandas(untidy(), n)) for n in (1, 10))
    assert many.avg_comparisons().equals(one.avg_comparisons())
    assert many.summary().as_text() == one.summary().as_text()


def test_the_client_holds_cells_and_no_document(monkeypatch):
    monkeypatch.delattr("dmrformula._measuring.partitions.ScoredPartitions.fetch")
    measured = fitted("party").measure(dd.from_pandas(corpus(1, 900), 3))
    assert "900" in measured.summary().as_text()
    measured.avg_comparisons(weights="w")
    assert (measured.nobs, len(measured._effects.measures.scores)) == (900, 2)


def test_long_ids_beside_a_null_stay_apart():
    frame = corpus(1, 300)
    ids = (frame["speaker"] + 76561198000000000).astype("int64[pyarrow]")
    frame = frame.assign(user=ids.mask(frame.index % 100 == 0))
    assert_same(fitted("party"), frame, cluster="user")


def test_a_surveys_header_rows_are_refused():
    frame = corpus(1, 900)[["text", "party"]].copy()
    frame.loc[:1, "party"] = ["Which party do you support?", '{"ImportId":"QID2"}']
    with pytest.raises(ValueError, match="2 rows like the extra headers"):
        fitted("party").measure(dd.from_pandas(frame, 2))


def test_scores_outlive_the_client_in_a_pickle_and_changed_data_are_refused(tmp_path):
    frame, fit, file = corpus(1, 300)[["text", "party", "w"]], fitted("party"), tmp_path / "a"
    frame.to_parquet(file)
    expected = fit.measure(dd.read_parquet(file)).avg_comparisons(weights="w")
    any_port = {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with Client(processes=False, n_workers=1, dashboard_address=None, **any_port):
        measured = fit.measure(dd.read_parquet(file))
        saved = pickle.dumps(measured)
    frame.assign(w=3 - frame["w"]).to_parquet(file)
    pd.testing.assert_frame_equal(pickle.loads(saved).avg_comparisons(weights="w"), expected)
    with pytest.raises(RuntimeError, match="the data have changed"):
        measured.avg_comparisons(weights="w")
