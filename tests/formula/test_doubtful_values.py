import numpy as np
import pandas as pd
import pytest

from dmrformula import DataWarning
from dmrformula._formula import prepare


@pytest.mark.parametrize("size", [1e-300, 1e300])
@pytest.mark.parametrize("term", ["x", "tags:x"])
def test_extreme_magnitudes_are_refused(term, size):
    data = pd.DataFrame({"text": "words", "x": size * np.arange(1, 5), "tags": [["a"]] * 4})
    with pytest.raises(ValueError, match=r"x` is 4e.300 in size.*Change its unit"):
        prepare(f"text ~ {term}", data)


@pytest.mark.parametrize(("values", "code"), [([20, 45, 80], -9), ([1, 4, 7], 99)])
def test_a_code_for_no_answer_is_pointed_out(values, code):
    data = pd.DataFrame({"text": "words", "x": [*values, code]})
    with pytest.warns(DataWarning, match=rf"`x` is {code} in 1 row \(index 3\)"):
        assert prepare("text ~ x", data).design.dense[3, 1] == code


@pytest.mark.parametrize("values", [[20, 80, 99], [-10, 5, -9]])
def test_such_a_number_among_its_like_is_not(values):
    assert prepare("text ~ x", pd.DataFrame({"text": "words", "x": values})).notes == ()


@pytest.mark.parametrize("typed", ["Treated.", "Ｔｒｅａｔｅｄ", "TREATED"])
def test_a_level_typed_differently_is_pointed_out(typed):
    data = pd.DataFrame({"text": "words", "arm": ["Control", "Treated"] * 5 + [typed]})
    with pytest.warns(DataWarning, match=f"differ only in case.*{typed}"):
        prepare("text ~ arm", data)
