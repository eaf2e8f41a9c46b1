"""Formulas near the limits on their size, and past them."""

import numpy as np
import pandas as pd
import pytest
from formulaic import Formula

from dmrformula._formula import Encoder, prepare
from dmrformula._formula.expansion import expand


def sum_of(n, sign="+"):
    return sign.join(f"v{i}" for i in range(n))


WIDE = pd.DataFrame(
    {"text": [f"words of answer {i}" for i in range(90)]}
    | {f"v{i}": np.random.default_rng(i).normal(size=90) for i in range(200)}
)


@pytest.mark.parametrize(
    "right",
    [
        sum_of(40, "*"),
        f"({sum_of(40)})**40",
        ".**3",
        ".:.:.",
        ":".join(f"C(v{i} > 0)" for i in range(30)),
        "I(" + "+".join(["v0"] * 3000) + ")",
        ":".join(f"C(v{i} > 0)" for i in range(10)),
        "I(" + "+".join(["v0"] * 248) + ")",
        "log(" * 260 + "v0" + ")" * 260,
        "+".join(["v0"] * 50_000),
    ],
    ids=range(10),
)
def test_a_huge_formula_is_refused_in_few_words(right):
    with pytest.raises(ValueError, match=r"limit is|too long|too many nested") as caught:
        prepare(f"text ~ {right}", WIDE)
    assert len(str(caught.value)) < 400


@pytest.mark.parametrize("right", ["(a + b + c)**2", "(a + b:c + d)^3", "(a + b + c + d)**5 - a:b"])
def test_powers_expand_as_in_formulaic(right):
    assert list(map(str, expand(right))) == list(map(str, Formula(right)))


def test_large_formulas_within_the_limits_are_built():
    assert prepare("text ~ (v0 + v1 + v2)**999", WIDE).design.n_dense == 8
    encoder = prepare(f"text ~ I({sum_of(200)})", WIDE).encoder
    found = Encoder.from_state(encoder.to_state()).encode(WIDE).dense[:, 1]
    np.testing.assert_allclose(found, WIDE.iloc[:, 1:201].sum(axis=1))
