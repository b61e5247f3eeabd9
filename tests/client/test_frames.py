import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

from modelsieve import InputError, ModelsieveWarning
from modelsieve.client import frames, jobs

FIT = {"response": "lwage", "predictors": ["educ", "IQ"]}
DAY = datetime.date(2024, 1, 31)
NOON = datetime.datetime(2024, 1, 31, 12)


def sent(frame):
    return pl.read_ipc_stream(frames.to_arrow(frame)[0].getvalue()).fill_nan(None)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.Series([1.5, np.nan], dtype="float32"), [1.5, None]),
        (pd.Series([1.5, None], dtype="Float64"), [1.5, None]),
        (pd.Series([2**60 + 1, None], dtype="Int64"), [2**60 + 1, None]),
        (pd.Series([1, 2], dtype="Int64"), [1, 2]),
        (pd.Series([True, None], dtype="boolean"), [True, None]),
        (pd.Series([True, np.nan], dtype=object), [True, None]),
        (pd.Series([np.True_, np.False_], dtype=object), [True, False]),
        (pd.Series(["007", None]), ["007", None]),
        (pd.Series(["a", pd.NA], dtype="string"), ["a", None]),
        (pd.Series([1, 2.5, None], dtype=object), [1, 2.5, None]),
        (pd.Series([1, "a", None]), ["1", "a", None]),
        (pd.Series([10**40, 1]), [str(10**40), "1"]),
        (pd.Series([None, None]), [None, None]),
        (pd.Series([Decimal("1.5"), None]), [1.5, None]),
        (pd.Series([Decimal("1.5"), 2.5, 3]), [1.5, 2.5, 3]),
        (pd.Series(["b", None, "a"], dtype="category"), ["b", None, "a"]),
        (pd.Series([3, 1, None, 2], dtype="category"), ["3", "1", None, "2"]),
        (pd.Series([3.0, 1.0, 2.0], dtype="category"), ["3", "1", "2"]),
        (pd.cut(pd.Series([1, 3]), [0, 2, 4]), ["(0, 2]", "(2, 4]"]),
        (pd.Series([DAY, None]), [DAY, None]),
        (pd.Series([NOON, None]), [NOON, None]),
        (pd.Series([NOON]).dt.tz_localize("Asia/Tokyo"), [NOON]),
        (pd.Series(pd.to_timedelta(["1s", None])), [datetime.timedelta(seconds=1), None]),
        (pd.Series(pd.PeriodIndex(["2024Q1", None], freq="Q")), ["2024Q1", None]),
        (pd.Series([0.0, 1.5], dtype=pd.SparseDtype(float, 0.0)), [0, 1.5]),
    ],
)
def test_a_pandas_column_keeps_its_values(column, expected):
    assert sent(pd.DataFrame({"x": column}))["x"].to_list() == expected


@pytest.mark.parametrize(("options", "hour"), [({}, 12), ({"times": "utc"}, 3)])
def test_a_pandas_zone_is_read_as_asked(local, options, hour):
    frame = pd.DataFrame({"t": pd.Series([NOON]).dt.tz_localize("Asia/Tokyo"), "x": [1]})
    table = local.table(local.upload(frame, **options))
    assert list(table["t"]) == [NOON.replace(hour=hour)]


@given(st.lists(st.none() | st.floats(allow_nan=False), min_size=1))
def test_numbers_are_sent_exactly(values):
    assert sent(pd.DataFrame({"x": values}, dtype=float))["x"].to_list() == values


def test_an_index_is_sent_where_it_is_data():
    panel = pd.DataFrame({"unit": ["a", "b"], "year": [2020, 2021], 0: [1.0, 2.0]})
    assert sent(panel.iloc[::-1]).columns == ["unit", "year", "0"]
    assert sent(panel.set_index(["unit", "year"])).equals(sent(panel))
    assert sent(panel.set_index("unit", drop=False)).equals(sent(panel))
    assert sent(panel.set_axis(pd.date_range("2024", periods=2))).columns[0] == "index"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than one column named 'a'"),
        (pd.DataFrame({"a": []}), "no rows"),
        (np.ones((3, 3)), "not a ndarray"),
        ("absent.csv", "absent.csv cannot be read"),
    ],
)
def test_what_is_no_table_is_named(local, data, cause):
    with pytest.raises(InputError, match=cause):
        local.describe(data)


@pytest.mark.parametrize("most_rows", [10**6, 1], ids=["request", "job"])
def test_predictions_keep_the_index(sieve, wages, monkeypatch, most_rows):
    monkeypatch.setattr(jobs, "_MOST_ROWS_A_REQUEST", most_rows)
    new = wages.iloc[[7, 3, 3, 500]].astype(float).assign(lower=1.0, prediction=2.0)
    new.iloc[0] = np.nan
    with pytest.warns(ModelsieveWarning) as warned:
        predicted = sieve.fit(wages, **FIT).predict(new, confidence=0.9)

    expected = smf.ols("lwage ~ educ + IQ", wages).fit().get_prediction(new[1:]).summary_frame(0.1)
    assert warned.pop(ModelsieveWarning).filename == __file__
    assert list(predicted.columns) == ["prediction", "lower", "upper"]
    assert predicted.index.equals(new.index) and predicted.iloc[0].isna().all()
    np.testing.assert_allclose(predicted[1:], expected[["mean", "obs_ci_lower", "obs_ci_upper"]])


def test_a_predict_job_has_the_frames_columns_and_index(local, wages):
    new = wages[["educ", "IQ", "age"]][:5].set_index("age")
    table = local.predict(local.fit(wages, **FIT), new).table("predictions")
    pd.testing.assert_frame_equal(table[["educ", "IQ"]], new)
    assert list(table.columns[2:]) == ["prediction", "lower", "upper"]


def test_frames_come_back_as_the_kind_that_went_in(sieve, wages):
    table = pl.DataFrame(wages[["lwage", "educ", "IQ"]].to_dict("list"))
    for data, kind in [
        (wages, pd.DataFrame),
        (sieve.upload(wages), pd.DataFrame),
        (table, pl.DataFrame),
        (table.lazy(), pl.DataFrame),
        ("example-wage", pl.DataFrame),
    ]:
        job = sieve.fit(data, **FIT)
        assert type(job.table("coefficients")) is type(job.predict(data)) is kind
        assert type(job.predict([{"educ": np.int64(12), "IQ": 100}])) is kind
    assert type(job.table("coefficients", "pandas")) is pd.DataFrame


def test_a_numbered_category_is_predicted_from_plain_numbers(local, wages):
    wages["children"] = wages["sibs"].clip(upper=3)
    job = local.fit(
        wages.astype({"children": "category"}), response="lwage", predictors=["children"]
    )
    expected = wages.groupby("children")["lwage"].transform("mean")
    np.testing.assert_allclose(job.predict(wages)["prediction"], expected)


def test_a_change_to_a_frame_is_a_warning(local, wages):
    wages.loc[:9, "IQ"] = -999
    with pytest.warns(ModelsieveWarning, match="-999 as missing"):
        assert local.fit(wages, **FIT).result.n_rows == 925


@pytest.mark.parametrize(("name", "column"), [("sales", "sales"), (None, "value")])
def test_a_series_is_sent_with_its_index(name, column):
    series = pd.Series([1.5, 2.5], pd.Index([2020, 2021], name="year"), name=name)
    assert sent(series).to_dict(as_series=False) == {"year": [2020, 2021], column: [1.5, 2.5]}


def test_a_derived_table_is_renamed_saved_and_fetched(sieve, tmp_path):
    dose = pd.Categorical(["low", None, "none"], ["none", "low"], ordered=True)
    frame = pd.DataFrame({"x": [1, 4, 9], "dose": dose})
    dataset = sieve.rename(sieve.derive(frame, {"root": "sqrt(x)"}), "roots")
    assert (dataset.name, dataset.derived[0].inputs) == ("roots", ["x"])
    sieve.save_table(dataset, tmp_path / "roots.parquet")
    for table in (sieve.table(dataset), pd.read_parquet(tmp_path / "roots.parquet")):
        pd.testing.assert_frame_equal(table, frame.assign(root=[1, 2, 3]))
