"""Files of format 1 load in every later release, and give the numbers that they gave.

The files in format_1/ are never written again. `write_example` records how they were made.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dmrformula import Sampling, datasets, dmr, load

FOLDER = Path(__file__).with_name("format_1")
FORMULAS = {
    "dmr": "text ~ C(venue, Sum) + multi(authors, min_count=4) + log(p) + log1m(p) + s(date, df=3)",
    "dcnt": "text ~ venue * scale(year) + authors",
}
NEW = pd.DataFrame(
    {
        "text": ["Voters and parties in the elections campaign", "Carbon emissions of hospitals"],
        "venue": ["Politics", "Sociology"],
        "authors": [["Author 01"], []],
        "year": [2004, 2015],
        "p": [0.2, 0.75],
        "date": pd.to_datetime(["2004-06-01", "2015-02-01"]),
    }
)


def exact_numbers(fit):
    tables = {
        "params": fit.params,
        "bse": fit.bse,
        "doc_topics": fit.doc_topics[:3],
        "topic_words": fit.topic_words.iloc[:, :5],
        "topic_corr": fit.topic_corr(),
    }
    return {name: table.fillna(0).to_dict("split") for name, table in tables.items()}


def write_example(model):
    data = datasets.simulate_papers(60).rename(index="d{}".format)
    data["date"] = pd.to_datetime(data.year.astype(str)) + pd.to_timedelta(np.arange(60), "D")
    data.loc["d7", "venue"] = None
    options = {"n_topics": 3, "stem": "english"} if model == "dmr" else {"correlated": True}
    sampling = Sampling(starts=2, sweeps=200, chains=2, tune=50, draws=10)
    fit = dmr(FORMULAS[model], data, sampling=sampling, progress=False, rng=1, **options)
    fit.save(FOLDER / f"{model}.nc", include_text=model == "dmr")
    expected = exact_numbers(fit) | {
        "predict": fit.predict(NEW).to_numpy().tolist(),
        "transform": fit.transform(NEW, rng=1).to_numpy().tolist(),
    }
    (FOLDER / f"{model}.json").write_text(json.dumps(expected) + "\n")


@pytest.mark.filterwarnings("ignore:The vocabulary lacks")
@pytest.mark.parametrize("model", FORMULAS)
def test_a_file_of_format_1(model):
    fit = load(FOLDER / f"{model}.nc")
    expected = json.loads((FOLDER / f"{model}.json").read_text())
    for name, table in exact_numbers(fit).items():
        pd.testing.assert_frame_equal(pd.DataFrame(**table), pd.DataFrame(**expected[name]))
    # The correlated model's expected shares are simulated, and NumPy may change its streams.
    tolerance = 1e-8 if model == "dmr" else 0.01
    np.testing.assert_allclose(fit.predict(NEW), expected["predict"], atol=tolerance)
    np.testing.assert_allclose(fit.transform(NEW, rng=2), expected["transform"], atol=0.05)
    assert fit.dropped.index.tolist() == ["d7"]
    assert "59 used, 1 dropped" in str(fit.summary())
    assert np.isfinite(fit.avg_comparisons("venue").std_error).all()
