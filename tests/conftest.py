import warnings
from pathlib import Path

import pandas as pd
import pytest

from dmrformula import Sampling, datasets, dmr

FLAGSHIP = "text ~ C(venue) + authors + log(p) + log1m(p)"
SHORT = Sampling(starts=2, sweeps=200, chains=2, tune=50, draws=200)


def _fit(data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return dmr(FLAGSHIP, data, n_topics=6, sampling=SHORT, progress=False, rng=1, **options)


@pytest.fixture(scope="session")
def papers():
    return datasets.simulate_papers(300)


@pytest.fixture(scope="session")
def dmr_fit(papers):
    return _fit(papers, cores=1)


@pytest.fixture(scope="session")
def dcnt_fit(papers):
    return _fit(papers, cores=1, correlated=True)


@pytest.fixture(scope="session", params=["dmr", "dcnt"])
def fit(request):
    return request.getfixturevalue(f"{request.param}_fit")


@pytest.fixture(scope="session")
def shared_data():
    def read(name):
        path = Path(__file__).parents[2] / "shared" / "data" / f"{name}.parquet"
        if not path.exists():
            pytest.skip(f"{name}.parquet is not beside the project")
        return pd.read_parquet(path)

    return read
