import ast
import re
import shlex
import warnings
from contextlib import suppress
from pathlib import Path

import ftfy
import pandas as pd
import pytest
from matplotlib import pyplot

import dmrformula
from dmrformula import DataWarning, Sampling, datasets, dmr

FLAGSHIP = "text ~ C(venue) + authors + log(p) + log1m(p)"
SHORT = Sampling(starts=2, sweeps=200, chains=2, tune=50, draws=200)


def _fit(data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return dmr(FLAGSHIP, data, n_topics=6, sampling=SHORT, progress=False, rng=1, **options)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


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


@pytest.fixture(scope="session")
def complaint():
    """What a call objects to, by an error or by DataWarnings; "" if nothing."""

    def listen(call, *args, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                call(*args, **options)
            except (ValueError, TypeError) as error:
                return str(error)
        assert all(w.category is DataWarning for w in caught), [str(w.message) for w in caught]
        return " ".join(str(w.message) for w in caught)

    return listen


@pytest.fixture(scope="session")
def paste():
    """Run each statement on `df` that a message offers, on a copy; return the frames they leave."""

    def run(message, data):
        frames = []
        for sentence in re.split(r"\.(?: (?=[A-Z`])|$)", message):
            if found := re.search(r"\bdf(\[.*?\])? = .*", sentence):
                code = found[0]
                for stop in reversed([m.start() for m in re.finditer(", |$", code)]):
                    with suppress(SyntaxError):
                        code = ast.unparse(ast.parse(code[:stop]))
                        break
                modules = (ast, dmrformula, ftfy, shlex)
                names = {"df": data.copy(), "pd": pd, **{x.__name__: x for x in modules}}
                exec(code, names)
                frames.append(names["df"])
        assert frames, f"No remedy in: {message}"
        return frames

    return run
