from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from pytest import approx
from scipy import stats

from modelsieve.errors import InputError
from tests.support.analysis import checked, example, result, run

DESCRIBE = {"kind": "describe"}


def matrix(keyed):
    return np.array([list(line.values()) for line in keyed.values()], float)


def test_the_wage_table_has_its_published_figures():
    intervals = [{"column": "lwage", "lower": 6, "upper": 7.5}]
    found = result(DESCRIBE | {"intervals": intervals}, example("wage"))
    lwage, share, r = found["columns"]["lwage"], found["intervals"][0], found["correlation"]
    assert [lwage["mean"], lwage["mode"]] == approx([6.779, 6.9078], abs=5e-5)
    assert [share["normal"], share["empirical"]] == approx([0.9244, 0.9230], abs=5e-5)
    pairs = [r["IQ"]["educ"], r["exper"]["age"], r["KWW"]["IQ"], r["lwage"]["IQ"]]
    assert pairs == approx([0.5157, 0.4953, 0.4135, 0.3148], abs=5e-5)
    assert found["strongest_correlation"]["IQ"]["column"] == "educ"


@pytest.mark.parametrize("n", [9, 150_000])
def test_agrees_with_pandas_when_values_are_missing(n):
    rng = np.random.default_rng(n)
    x = (rng.gamma(2, size=(n, 8)) + rng.normal(size=(n, 1))).round(1)
    x[:, :3][rng.random((n, 3)) < 0.2] = np.nan
    table = pl.from_numpy(x).fill_nan(None)
    peer, found = pd.DataFrame(x), result(DESCRIBE, table)
    expected = {
        "n": peer.count(),
        "n_distinct": peer.nunique(),
        "mean": peer.mean(),
        "median": peer.median(),
        "mode": peer.mode().iloc[0],
        "variance": peer.var(),
        "q1": peer.quantile(0.25),
        "q3": peer.quantile(0.75),
        "skewness": peer.skew(),
        "kurtosis": peer.kurt(),
    }
    for field, values in expected.items():
        assert [column[field] for column in found["columns"].values()] == approx(list(values))
    assert matrix(found["correlation"]) == approx(peer.corr().to_numpy())
    assert matrix(found["covariance"]) == approx(peer.cov().to_numpy())


@pytest.mark.parametrize(("shift", "scale"), [(1e12, 1), (0, 1e-200), (0, 1e307)])
def test_shift_and_scale_change_no_correlation_or_shape(shift, scale):
    x, y = np.array([1.0, 4, 2, 9, 3]), [2, 3, 1, 7, 7]
    plain = result(DESCRIBE, {"x": x, "y": y})
    moved = result(DESCRIBE, {"x": x * scale + shift, "y": y})
    assert moved["correlation"]["x"]["y"] == approx(plain["correlation"]["x"]["y"], rel=1e-12)
    assert moved["columns"]["x"]["skewness"] == approx(plain["columns"]["x"]["skewness"], rel=1e-12)
    assert moved["columns"]["x"]["sd"] / scale == approx(plain["columns"]["x"]["sd"], rel=1e-12)


def test_a_pair_is_judged_on_its_own_rows():
    table = {"x": [1e15, 1, 2, 4], "y": [None, 2, 1, 5], "z": [9.0, 0.1, 0.1, 0.1], "c": [0.1] * 4}
    r = result(DESCRIBE, table)["correlation"]
    assert r["x"]["y"] == r["y"]["x"] == approx(np.corrcoef([1, 2, 4], [2, 1, 5])[0, 1])
    assert r["z"]["y"] is r["c"]["x"] is None
    warnings = " ".join(run(DESCRIBE, table).warnings)
    assert "kurtosis or correlation: c." in warnings and "y with z" in warnings


def test_open_intervals_and_far_tails():
    x = np.arange(10.0)
    asked = [{"column": "x", "upper": 3}, {"column": "x", "lower": 40}]
    low, far = result(DESCRIBE | {"intervals": asked}, {"x": x})["intervals"]
    normal = stats.norm(x.mean(), x.std(ddof=1))
    assert [low["normal"], low["empirical"]] == approx([normal.cdf(3), 0.4])
    assert far["normal"] == approx(normal.sf(40), rel=1e-9, abs=0)


def test_text_dates_and_booleans():
    days = [date(2021, 3, 1), None, date(2020, 1, 2)]
    found = result(DESCRIBE, {"count": ["b", "a", None], "*": days, "^b$": [True, False, None]})
    assert found["categories"]["count"]["mode"] == "a"
    assert found["categories"]["count"]["counts"] == {"a": 1, "b": 1}
    assert (found["dates"]["*"]["min"], found["dates"]["*"]["max"]) == ("2020-01-02", "2021-03-01")
    assert found["columns"]["^b$"]["mean"] == 0.5


def test_bad_input_is_refused():
    table = {"x": [1, 2], "g": ["a", "b"]}
    with pytest.raises(InputError, match=r"columns\[0\]: there is no column"):
        checked(DESCRIBE | {"columns": ["z"]}, table)
    with pytest.raises(InputError, match=r"intervals\[0\].column: column 'g' is text"):
        checked(DESCRIBE | {"intervals": [{"column": "g"}]}, table)
    with pytest.raises(ValidationError, match="above upper"):
        checked(DESCRIBE | {"intervals": [{"column": "x", "lower": 2, "upper": 1}]}, table)


FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=200)
@given(st.lists(st.tuples(st.none() | FLOATS, st.none() | st.integers(-3, 300)), min_size=1))
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_any_column_has_ordered_quantiles_full_bins_and_explained_nulls(rows):
    table = pl.DataFrame(rows, {"x": pl.Float64, "k": pl.Int64}, orient="row")
    asked = DESCRIBE | {"response": "k", "intervals": [{"column": "x", "lower": 0}]}
    outcome, found = run(asked, table), result(asked, table)
    for name, summary in found["columns"].items():
        assert outcome.warnings or None not in [
            *summary.values(),
            *found["correlation"][name].values(),
        ]
        if summary["n"]:
            ordered = [summary[field] for field in ("min", "q1", "median", "q3", "max")]
            assert ordered == sorted(ordered)
            bins = outcome.tables["histograms"].filter(column=name)
            assert bins["count"].sum() == summary["n"]
            assert bins["lower"].is_finite().all() and bins["upper"].is_finite().all()
