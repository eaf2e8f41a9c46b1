import warnings

import numpy as np
import pandas as pd
import pytest

from dmrformula._formula import prepare
from dmrformula._messages import DataWarning


@pytest.fixture(autouse=True)
def _no_unexpected_warnings():
    """Clean data must pass in silence, so any warning that a test does not expect fails it."""
    with warnings.catch_warnings():
        for category in (DataWarning, RuntimeWarning, FutureWarning):
            warnings.simplefilter("error", category)
        yield


@pytest.fixture
def df():
    """Twelve papers, labelled 100 to 111 so that a position is never mistaken for a label."""
    year = np.array([2000, 2001, 2002, 2004, 2006, 2010, 2000, 2002, 2004, 2006, 2008, 2010])
    return pd.DataFrame(
        {
            "text": [f"words of paper {i}" for i in range(12)],
            "venue": list("ABCABCABCABC"),
            "kind": list("uuuuuuvvvvvv"),
            "authors": [["A"], ["A", "B"], [], ["C", "B"]] * 3,
            "year": year,
            "p": (year - 2000) / 10,
            "x": [1.0, 4, 2, 8, 5, 7, 3, 9, 6, 12, 10, 15],
        },
        index=range(100, 112),
    )


@pytest.fixture
def table():
    """A design, or the design of a right side on some data, as a labelled dense table."""

    def build(source, data=None, **options):
        design = source if data is None else prepare(f"text ~ {source}", data, **options).design
        return pd.DataFrame(design.matrix().toarray(), columns=design.columns)

    return build
