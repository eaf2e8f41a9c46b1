import numpy as np
import pandas as pd
import pytest

from dmrformula._formula import prepare


@pytest.mark.parametrize("size", [1e-300, 1e300])
@pytest.mark.parametrize("term", ["x", "tags:x"])
def test_extreme_magnitudes_are_refused(term, size):
    data = pd.DataFrame({"text": "words", "x": size * np.arange(1, 5), "tags": [["a"]] * 4})
    with pytest.raises(ValueError, match=r"x` is 4e.300 in size.*Change its unit"):
        prepare(f"text ~ {term}", data)
