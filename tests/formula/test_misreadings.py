"""Tables as other programs hand them over. Every remedy offered is run."""

import ast
import io
import json
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmrformula import DataWarning, datasets
from dmrformula._formula import Encoder, prepare
from dmrformula._formula.groups import GroupColumns
from dmrformula._formula.relearning import prepare_like

N = 90
ROWS = np.arange(N)
AGES = np.random.default_rng(0).integers(18, 81, N)


def frame(**columns):
    return pd.DataFrame({"text": [f"words of answer {i}" for i in ROWS], **columns})


def cycle(values):
    return [values[i % len(values)] for i in ROWS]


def design(right, data, **options):
    return prepare(f"text ~ {right}", data, **options).design.matrix().toarray()


def reading_options(message, *names):
    """The arguments for pandas's readers that a message offers."""
    pattern = r"{}=(\[.*?\]|\{{.*?\}}|'.*?'|False)"
    return {name: ast.literal_eval(re.search(pattern.format(name), message)[1]) for name in names}


SINGLES = {
    "numpy": lambda x: frame(x=x),
    "nullable": lambda x: frame(x=pd.array(x, "Float32")),
    "arrow-backed": lambda x: frame(x=pd.array(x, "float32[pyarrow]")),
    "polars": lambda x: polars.DataFrame({"text": ["words"] * N, "x": x}),
    "arrow": lambda x: pyarrow.table({"text": ["words"] * N, "x": x}),
}


@pytest.mark.parametrize("source", SINGLES)
@pytest.mark.parametrize(
    "term",
    ["x", "I(x <= 0.2)", "I(0.7 <= x)", "x.isin([0.1, 0.7])", "C(x, Treatment(0.2))", "log(x)"],
)
def test_float32_gives_what_its_decimals_give(source, term):
    clean = np.array(cycle([0.1, 0.2, 0.7]))
    found = prepare(f"text ~ {term}", SINGLES[source](clean.astype("float32"))).design
    expected = prepare(f"text ~ {term}", frame(x=clean)).design
    assert found.columns == expected.columns
    np.testing.assert_array_equal(found.dense, expected.dense)


@pytest.mark.parametrize("code", ["x <= 1/3", "x == 2/3", "x >= cut", "x.between(1/6, 1/3)"])
@pytest.mark.parametrize("kind", [float, np.float32])
def test_float32_thresholds_pick_the_rows_that_pandas_does(code, kind):
    data = frame(x=np.float32(ROWS % 7 / 6))
    cut = kind(data.x[2])
    encoder = prepare(f"text ~ I({code})", data, context={"cut": cut}).encoder
    loaded = Encoder.from_state(json.loads(json.dumps(encoder.to_state())))
    expected = eval(code, {"x": data.x, "cut": cut})
    np.testing.assert_array_equal(loaded.encode(data).dense[:, 1], expected)


def test_float32_levels_are_found_in_new_data_of_any_precision():
    data = frame(x=pd.Categorical(np.float32(cycle([0.1, 0.2]))))
    encoder = prepare("text ~ x", data).encoder
    assert encoder.columns == ("Intercept", "x[T.0.2]")
    for value in (0.2, np.float32(0.2), float(np.float32(0.2))):
        assert encoder.encode({"x": [value]}).dense[0, 1] == 1


def test_an_older_fit_still_takes_float32_at_its_binary_value():
    data = frame(x=np.float32(cycle([0.1, 0.2, 0.3])))
    old = prepare("text ~ C(x)", data.astype({"x": float}))
    state = old.encoder.to_state()
    del state["variables"][0]["bits"]
    np.testing.assert_array_equal(Encoder.from_state(state).encode(data).dense, old.design.dense)


@pytest.mark.parametrize("start", [1_450_000_000_000_000_000, 2**63 + 5])
@pytest.mark.parametrize("source", ["dict", "polars", "arrow", "decimal"])
def test_long_identifiers_beside_a_null_stay_apart(source, start):
    ids = [None] + [start + i // 3 for i in range(1, N)]
    text = ["words"] * N
    data = {
        "dict": lambda: {"text": text, "user": ids},
        "polars": lambda: polars.DataFrame(
            {"text": text, "user": ids}, {"text": str, "user": polars.UInt64}
        ),
        "arrow": lambda: pyarrow.table({"text": text, "user": pyarrow.array(ids, "uint64")}),
        "decimal": lambda: frame(user=[x and Decimal(x) for x in ids]),
    }[source]()
    with pytest.warns(DataWarning, match="Dropped 1 of"):
        prepared = prepare("text ~ C(user)", data, cluster="user")
    assert prepared.groups.fewest.size == len(prepared.design.columns) == 30


@pytest.mark.parametrize(("right", "cluster"), [("C(user)", None), ("1", "user")])
def test_identifiers_that_pandas_rounded_are_pointed_out(complaint, paste, right, cluster):
    ids = [None] + [1_450_000_000_000_000_000 + 40 * (i // 3) for i in range(1, N)]
    data = frame(user=pd.array(ids, "Int64"))
    csv, parquet = data.to_csv(index=False), io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"text": data.text.tolist(), "user": ids}), parquet)
    message = complaint(prepare, f"text ~ {right}", pd.read_csv(io.StringIO(csv)), cluster=cluster)
    assert "`user` holds floats" in message
    for again in (
        pd.read_csv(io.StringIO(csv), **reading_options(message, "dtype")),
        pd.read_parquet(parquet, **reading_options(message, "dtype_backend")),
    ):
        assert prepare(f"text ~ {right}", again.dropna(), cluster="user").groups.fewest.size == 30
    (literal,) = paste(message, pd.read_csv(io.StringIO(csv)))
    assert not complaint(prepare, f"text ~ {right}", literal.dropna(), cluster=cluster)


SCALES = {
    "binary": ROWS % 2,
    "1 to 5": ROWS % 5 + 1,
    "1 to 7": ROWS % 7 + 1,
    "0 to 10": ROWS % 11,
    "0 to 100": ROWS * 37 % 101,
    "-3 to 3": ROWS % 7 - 3,
    "age": AGES,
    "income": AGES * 1000,
    "share": ROWS / 89,
    "year": 1990 + ROWS % 30,
}


@pytest.mark.parametrize(
    ("scale", "codes"),
    [
        *[("1 to 5", [code]) for code in (-77, -1, -2, -66, 8, 9, 98)],
        ("1 to 5", [-9, -8, 99]),
        ("1 to 7", [9]),
        ("binary", [-9]),
        ("binary", [7, 8, 9]),
        ("0 to 10", [-1]),
        ("0 to 10", [77, 88]),
        ("0 to 100", [-1]),
        ("0 to 100", [998, 999]),
        ("-3 to 3", [-99]),
        *[("age", [code]) for code in (888, 99, -1, -3, 777)],
        *[("income", [code]) for code in (999_999, 9_999_998, -1, -2_147_483_648)],
        ("share", [-1]),
        ("share", [99.9]),
        ("year", [9999]),
    ],
)
def test_codes_for_no_answer_are_pointed_out(complaint, paste, scale, codes):
    values = SCALES[scale].astype(float if scale == "share" else int)
    values[: 4 * len(codes)] = np.repeat(codes, 4)
    data = frame(v=values.astype("float32" if scale == "share" else int))
    message = complaint(prepare, "text ~ v", data)
    assert message.startswith(f"`v` is {', '.join(map(str, codes))} in {4 * len(codes)} rows")
    (corrected,) = paste(message, data)
    assert corrected.v.isna().tolist() == (4 * len(codes) > ROWS).tolist()
    assert not complaint(prepare, "text ~ v", corrected.dropna())


@pytest.mark.parametrize(
    "values",
    [
        *SCALES.values(),
        *map(
            cycle, ([-1, 1], [-1, 0, 1], [-2, -1, 1, 2], [-5, 0, 5, 10], [1, 2, 4, 8], [0, 50, 99])
        ),
        *(ROWS % 13 - 2, ROWS % 21 - 10, ROWS % 9 + 1, ROWS + 10, cycle([1, 3, 5, 7, 9])),
        *(ROWS + 200_001, ROWS + 20_001, ROWS * 1000 + 150_000, ROWS * 86_400 + 1_600_000_000),
        *(ROWS + 43_831, 2000 + ROWS / 4, 2000 + ROWS / 12, 2000 + ROWS / 10),
    ],
)
def test_ordinary_numbers_pass_in_silence(values):
    assert prepare("text ~ v", frame(v=values)).notes == ()


def stata(data, labels, **options):
    file = io.BytesIO()
    data.to_stata(file, write_index=False, version=118, value_labels={"v": labels})
    return pd.read_stata(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize("term", ["v", "s(v)", "log(v)", "I(v > 40)"])
@pytest.mark.parametrize(
    "labels", [{99: "Refused"}, {98: "Don't know", 99: "Refused"}, {0: "None"}]
)
def test_a_number_with_value_labels_is_pointed_out(complaint, paste, term, labels):
    ages = np.where(ROWS < 4, 99, AGES) if 99 in labels else AGES
    data = stata(frame(v=ages), labels)
    message = complaint(prepare, f"text ~ {term}", data)
    assert "value labels" in message
    (corrected,) = paste(message, data)
    np.testing.assert_array_equal(
        design(term, corrected.dropna()), design(term, frame(v=ages)[ages < 99])
    )


def test_a_scale_with_labelled_ends(complaint):
    clean, labels = frame(v=ROWS % 7 + 1), {1: "Left", 7: "Right"}
    message = complaint(prepare, "text ~ v", stata(clean, labels))
    again = stata(clean, labels, **reading_options(message, "convert_categoricals"))
    np.testing.assert_array_equal(design("v", again), design("v", clean))
    assert design("C(v)", stata(clean, labels)).shape[1] == 7
    assert design("v", stata(clean, dict(enumerate("abcdefg", 1)))).shape[1] == 7


QUESTIONS = ["What is the main problem?", "Which party do you prefer", "Your age"]
FIELDS = [f'{{"ImportId":"QID{i}"}}' for i in range(3)]


@pytest.mark.parametrize(
    ("headers", "right"),
    [
        ([QUESTIONS, FIELDS], "g + age"),
        ([QUESTIONS, FIELDS], "g"),
        ([QUESTIONS], "age"),
        ([QUESTIONS], "1"),
        ([["Open-Ended Response", "Response", None]], "g"),
        ([["Hauptproblem", "Partei", "Alter in Jahren"]], "s(age)"),
    ],
)
def test_extra_header_rows_are_pointed_out(complaint, paste, headers, right):
    clean = frame(g=cycle(["left", "right", "none"]), age=AGES)
    csv = pd.concat([pd.DataFrame(headers, columns=clean.columns), clean]).to_csv(index=False)
    data = pd.read_csv(io.StringIO(csv))
    message = complaint(prepare, f"text ~ {right}", data)
    assert "survey export" in message
    again = pd.read_csv(io.StringIO(csv), **reading_options(message, "skiprows"))
    without, literal = paste(message, data)
    for corrected in (again, without):
        np.testing.assert_array_equal(design(right, corrected), design(right, clean))
    assert len(design("1", literal)) == len(data)


def test_header_rows_are_refused_in_data_to_measure():
    clean = frame(g=cycle(["left", "right"]), age=AGES.astype(str))
    export = pd.concat([pd.DataFrame([QUESTIONS], columns=clean.columns), clean])
    with pytest.raises(ValueError, match="survey export"):
        prepare_like(
            prepare("text ~ g", clean).encoder, export.drop(columns="text"), GroupColumns()
        )


def test_the_headers_of_stacked_exports_all_go(complaint, paste):
    clean = frame(g=cycle(["left", "right"]), age=AGES.astype(str))
    export = pd.concat([pd.DataFrame([QUESTIONS, FIELDS], columns=clean.columns), clean])
    data = pd.concat([export, export], ignore_index=True)
    corrected, _ = paste(complaint(prepare, "text ~ g + age", data), data)
    assert design("g + age", corrected).shape == (2 * N, 3)


@pytest.mark.parametrize(
    "columns",
    [
        {"g": ["The only independent member"] + ["left", "right"] * 44 + ["left"]},
        {"g": cycle(["Why?", "How?"])},
        {"g": cycle(["a", "b"]), "note": ["N/A", *map(str, ROWS[1:])]},
        {"g": cycle(["a", "b"]), "note": ["refused", *map(str, ROWS[1:])]},
    ],
)
def test_an_unusual_first_row_is_no_header(columns):
    assert prepare("text ~ g", frame(**columns)).notes == ()


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    "picks",
    [
        ["TV", "Radio", "Web", "TV,Radio", "TV,Web", "Radio,Web"],
        ["TV, Radio", "TV, Web", "Radio, Web"],
        ["TV", "Radio", "Web", "TV,Radio,Web"],
        ["TV", "Radio", "Web", "TV/Web", "Radio/Web"],
        ["TV", "Radio\nWeb", "Web", "TV\nRadio"],
    ],
)
def test_joined_choices_are_pointed_out(complaint, picks, dtype):
    data = frame(**{"my media": pd.Series(cycle(picks), dtype=dtype)})
    term = re.search(r"multi\(.*?\)", complaint(prepare, "text ~ `my media`", data))[0]
    expected = [[name in pick for name in ("Radio", "TV", "Web")] for pick in cycle(picks)]
    np.testing.assert_array_equal(design(term, data)[:, 1:], expected)
    assert design("C(`my media`)", data).shape[1] == len(picks)


def test_numbered_choices_are_pointed_out(complaint):
    data = frame(v=cycle(["1", "2", "3", "1,2", "2,3", "1,2,3"]))
    term = re.search(r"multi\(.*?\)", complaint(prepare, "text ~ v", data))[0]
    assert design(term, data).shape[1] == 4


@pytest.mark.parametrize(
    "levels",
    [
        ["Portland, OR", "Portland, ME", "Salem, OR", "Salem, MA", "Boston, MA"],
        ["Washington, DC", "Seattle, Washington", "New York, New York", "Albany, New York"],
        ["Smith, Ann", "Smith, John", "Adams, John", "James, Henry", "Henry, Ann"],
        ["Yes", "Yes, often", "Yes, once", "No", "No, never"],
        ["Korea, Republic of", "Moldova, Republic of", "Congo", "Congo, Republic of"],
        ["18-24", "25-34", "35-44", "45-54", "55-64"],
        ["2008-09", "2009-10", "2010-11", "2011-12"],
        ["Jan 2019", "Jun 2020"],
        ["Q1", "Q2", "Q3", "Q4"],
        ["January", "February", "March", "April", "May"],
        ["wave 10", "wave 11", "wave 12", "wave 13"],
    ],
)
def test_ordinary_labels_pass_in_silence(levels):
    assert prepare("text ~ v", frame(v=cycle(levels))).notes == ()


DAYS = pd.Series(pd.date_range("1996-01-05", periods=N, freq="11D"))
MONTHS = pd.Series(cycle(pd.date_range("2018-03-01", periods=30, freq="MS")))
QUARTERS = pd.Series(cycle(pd.date_range("2017-01-01", periods=15, freq="QS")))
WEEKS = pd.Series(pd.date_range("2019-01-07", periods=N, freq="7D"))
TIMES = DAYS + pd.Timedelta("15:04:05")


def written(dates, form):
    return pd.Series([d.strftime(form.replace("%q", str(d.quarter))) for d in dates])


def converted(paste, message, data):
    """For each remedy, the column that it leaves, once the terms that it advises have run."""
    for corrected in paste(message, data):
        for term in re.findall(r"\b(?:unit|s)\(`the date`\)", message):
            design(term, corrected.dropna())
        yield pd.DatetimeIndex(corrected["the date"]).tz_localize(None).as_unit("s")


@pytest.mark.parametrize("term", ["`the date`", "s(`the date`)", "scale(`the date`)"])
@pytest.mark.parametrize(
    ("dates", "form"),
    [
        *[(DAYS, form) for form in ("%Y%m%d", "%d%m%Y", "%m%d%Y", "%y%m%d", "%Y%j")],
        *[(MONTHS, form) for form in ("%Y%m", "%Y.%m")],
        *[(QUARTERS, form) for form in ("%Y%q", "%Y.%q")],
        (WEEKS, "%G%V"),
        (TIMES, "%Y%m%d%H%M%S"),
    ],
)
def test_dates_coded_as_numbers_are_converted(complaint, paste, term, dates, form):
    data = frame(**{"the date": pd.to_numeric(written(dates, form)).where(ROWS != 7)})
    message = complaint(prepare, f"text ~ {term}", data)
    (found,) = converted(paste, message, data)
    assert found.equals(pd.DatetimeIndex(dates.where(ROWS != 7)).as_unit("s"))


@pytest.mark.parametrize("term", ["I(v // 10000)", "I(v > 19970101)", "np.floor(v / 10000)"])
def test_a_coded_date_may_be_compared_or_taken_apart(term):
    assert prepare(f"text ~ {term}", frame(v=written(DAYS, "%Y%m%d").astype(int))).notes == ()


@pytest.mark.parametrize("term", ["`the date`", "s(`the date`)"])
@pytest.mark.parametrize(
    ("dates", "form"),
    [
        *[(DAYS, f) for f in ("%d-%b-%y", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%B %d, %Y")],
        *[(DAYS, f) for f in ("%d%b%Y", "%A, %d %B %Y", "%Y%m%d", "%Y.%m.%d", "%B %dth, %Y")],
        *[(MONTHS, f) for f in ("%b %Y", "%B %Y", "%m/%Y", "%b-%y", "%Y/%m", "%Ym%m", " %Y %b")],
        *[(QUARTERS, f) for f in ("%YQ%q", "%Y-Q%q", "Q%q %Y", "%Yq%q", "%qQ%y", "Q%q/%y")],
        *[(TIMES, f) for f in ("%m/%d/%Y %I:%M:%S %p", "%a %b %d %H:%M:%S +0000 %Y")],
    ],
)
def test_dates_written_as_text_are_converted(complaint, paste, term, dates, form):
    data = frame(**{"the date": written(dates, form).where(ROWS != 7)})
    (found,) = converted(paste, complaint(prepare, f"text ~ {term}", data), data)
    assert found.equals(pd.DatetimeIndex(dates.where(ROWS != 7)).as_unit("s"))


@pytest.mark.parametrize(("dates", "form"), [(DAYS, "%d/%m/%Y"), (QUARTERS, "Q%q %Y")])
def test_entries_that_are_no_dates_are_named(complaint, paste, dates, form):
    data = frame(**{"the date": written(dates, form).where(ROWS != 7, "unknown")})
    message = complaint(prepare, "text ~ s(`the date`)", data)
    assert "That makes 'unknown' missing" in message
    (found,) = converted(paste, message, data)
    assert found.equals(pd.DatetimeIndex(dates.where(ROWS != 7)).as_unit("s"))


def test_both_orders_of_day_and_month_are_offered(complaint, paste):
    data = frame(**{"the date": cycle([f"{d}/{m}/2020" for d in (1, 2, 3) for m in (1, 5, 9)])})
    message = complaint(prepare, "text ~ s(`the date`)", data)
    found = [str(dates[1].date()) for dates in converted(paste, message, data)]
    assert found == ["2020-05-01", "2020-01-05"]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.dates(DAYS[0].date(), MONTHS[0].date()), min_size=4, max_size=9, unique=True),
    st.sampled_from(["%d{0}%m{0}%Y", "%m{0}%d{0}%Y", "%d{0}%b{0}%y", "%b{0}%d{0}%Y"]),
    st.sampled_from("-/. "),
)
def test_one_remedy_always_gives_the_true_dates(complaint, paste, dates, form, separator):
    truth = pd.DatetimeIndex(cycle(dates)).as_unit("s")
    data = frame(**{"the date": written(truth, form.format(separator))})
    message = complaint(prepare, "text ~ unit(`the date`)", data)
    assert any(map(truth.equals, converted(paste, message, data)))


@pytest.mark.parametrize(
    ("values", "term"),
    [
        (AGES.astype(str), "v"),
        (pd.to_timedelta(AGES, "D"), "v"),
        (cycle(["['a', 'b']", "['a']", "[]"]), "v"),
        (cycle(["['a' 'b']", "['a']"]), "v"),
        (cycle(['c("a", "b")', 'c("a", "c")']), "v"),
        (cycle(["[1, 2, 3]", "[1]"]), "v"),
        (cycle([["a", 1], ["a"]]), "v"),
        (cycle(["2020-01-01 10:00", "2020-02-01 10:00Z"]), "unit(v)"),
    ],
)
def test_the_other_remedies_for_a_column_work(complaint, paste, values, term):
    data = frame(v=values)
    for corrected in paste(complaint(prepare, f"text ~ {term}", data), data):
        assert design(term, corrected).shape[1] > 1


def test_new_dates_can_be_given_a_zone_whose_clocks_skip_midnight(complaint, paste):
    data = frame(v=pd.date_range("2018-10-01 12:00", periods=N, tz="America/Sao_Paulo"))
    encoder, new = prepare("text ~ unit(v)", data).encoder, pd.DataFrame({"v": ["2018-11-04"]})
    (corrected,) = paste(complaint(encoder.encode, new), new)
    assert 0 < encoder.encode(corrected).dense[0, 1] < 1


@pytest.mark.parametrize(
    "index", [ROWS % 45, pd.Index(ROWS // 2, name="id"), pd.MultiIndex.from_arrays([ROWS % 2] * 2)]
)
def test_a_repeated_index_is_pointed_out(complaint, paste, index):
    data = frame().set_axis(index)
    (corrected,) = paste(complaint(prepare, "text ~ 1", data), data)
    assert prepare("text ~ 1", corrected).index.is_unique
    assert set(data.index.names) - {None} <= set(corrected.columns)


@pytest.mark.parametrize("kind", [list, np.array, lambda words: np.array(words, object), pd.Series])
def test_later_edits_to_token_lists_do_not_reach_the_fit(kind):
    data = frame()
    data["text"] = pd.Series([kind(["tax", "jobs"]) for _ in ROWS], dtype=object)
    texts = prepare("text ~ 1", data).texts
    data.text[0][0] = "war"
    assert list(texts.text[0]) == ["tax", "jobs"]


def objections(complaint, data):
    """What the rules say of each column in turn."""
    data = data.assign(document="words")
    for name in data.columns[:-1]:
        message = complaint(prepare, f"document ~ `{name}`", data)
        signs = (
            "no answer|like dates|as text|value labels|several labels, write|export|index repeats"
        )
        if re.search(signs, message) and "identifier" not in message:
            yield message


def test_the_datasets_of_statsmodels_raise_no_alarm(complaint):
    from statsmodels import datasets as theirs

    loaders = [x.load_pandas for x in vars(theirs).values() if hasattr(x, "load_pandas")]
    assert len(loaders) > 20
    found = [message for load in loaders for message in objections(complaint, load().data)]
    assert found == []


CORPORA = {
    "papers": "text ~ venue + s(year) + authors",
    "vis": "text ~ venue + year + authors + references",
    "poliblog5k": "tokens ~ rating + s(day) + (1 | blog)",
    "gadarian": "open.ended.response ~ treatment * pid_rep",
    "bills": "text ~ chamber + C(major)",
    "headlines": "text ~ year + C(code)",
    "policies": "text ~ country + I(level == 'National') + s(date) + code",
    "news": "headline + text ~ code",
}


@pytest.mark.parametrize("name", CORPORA)
def test_real_corpora_raise_no_alarm(shared_data, name):
    notes = prepare(CORPORA[name], shared_data(name)).notes
    # Two tables do have a few authors under two spellings.
    assert [note.endswith("kept apart.") for note in notes] == [True] * ("authors" in CORPORA[name])


def test_the_example_data_raise_no_alarm(complaint):
    for data in (datasets.simulate_papers(), datasets.load_sotu()):
        assert list(objections(complaint, data.drop(columns="text"))) == []
