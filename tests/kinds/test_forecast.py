import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from modelsieve.errors import InputError
from testbed.published_forecast import published_forecast
from tests.support.analysis import checked, example, result, run

PUBLISHED = ["regression", "common_residual", "last_value", "drift"]
METHODS = ["auto", *PUBLISHED, "seasonal_naive", "ets", "theta"]
STATES = example("states")
PREDICTORS = ["hwy", "water", "util", "pc", "emp", "unemp"]
US = {"kind": "forecast", "unit": "state", "period": "year", "response": "gsp"}
US["predictors"] = PREDICTORS
CHINA = {"kind": "forecast", "unit": "province", "period": "year", "response": "tax_revenue"}
SPEC = {"kind": "forecast", "unit": "unit", "period": "t", "response": "y"}


def panel(seed=0, units=12, periods=9, predictors=2):
    """The first predictor's growth leads the response's by one period."""
    random = np.random.default_rng(seed)
    growth = random.normal(0.03, 0.05, (predictors + 1, units, periods))
    growth[0, :, 1:] += growth[-1, :, :-1] * (predictors > 0)
    sizes = random.normal(size=(units, 1)) + 0.5 * random.normal(size=(predictors + 1, units, 1))
    values = np.exp(3 + sizes + growth.cumsum(axis=2)).reshape(predictors + 1, -1)
    table = pl.DataFrame(values.T, schema=["y", *(f"x{j}" for j in range(predictors))])
    return table.with_columns(
        unit=np.repeat(np.arange(units), periods), t=np.tile(np.arange(periods), units)
    )


def methods_of(method):
    standalone = method in ("seasonal_naive", "ets", "theta")
    return sorted({method, "last_value", "drift", "seasonal_naive"}) if standalone else METHODS


def blank(table, column, where):
    return table.with_columns(pl.when(where).then(None).otherwise(column).alias(column))


def test_the_published_pipeline_on_china_in_2012(reference_data):
    table = pl.read_csv(reference_data / "china_provinces.csv")
    outcome = run(CHINA, table.filter(pl.col("year") <= 2012))
    assert outcome.result.drivers.removed_rows == ["Tibet"]
    assert outcome.result.drivers.terms == [
        *("government_spending", "civil_vehicles", "highway_length"),
        *("railway_length", "rail_passengers", "tourism_receipts"),
    ]
    assert [line.unit for line in outcome.result.forecasts if line.influential] == ["Tibet"]
    actual = table.filter(year=2013).sort("province")["tax_revenue"]
    ape = [100 * (outcome.tables["forecasts"][m] / actual - 1).abs().mean() for m in PUBLISHED]
    assert_allclose(ape, [26.740, 17.454, 12.590, 4.258], atol=5e-4)


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("tax_revenue", [26.0, 17.0, 12.6, 6.95]),
        ("civil_vehicles", [26.3, 19.1, 14.1, 3.27]),
        ("patents", [39.5, 31.1, 21.9, 15.68]),
        ("gdp", [21.3, 15.6, 10.5, 4.03]),
    ],
)
def test_the_backtest_on_china_over_eight_origins(reference_data, response, expected):
    table = pl.read_csv(reference_data / "china_provinces.csv")
    scores = result({**CHINA, "response": response, "origins": 8}, table)["backtest"]
    assert_allclose([scores[m]["ape"] for m in PUBLISHED], expected, atol=0.051)
    assert scores["auto"]["ape"] < scores["common_residual"]["ape"] / 2


@pytest.mark.parametrize("method", METHODS)
def test_china_with_gaps_loses_no_province(reference_data, method):
    table = pl.read_csv(reference_data / "china_provinces_with_gaps.csv", infer_schema_length=None)
    found = result({**CHINA, "method": method}, table)
    assert [line["period"] for line in found["forecasts"]] == [2025] * 31
    assert all(line["lower"] < line["value"] < line["upper"] for line in found["forecasts"])


@pytest.mark.parametrize("origin", [1972, 1979, 1986])
def test_four_methods_and_the_drivers_agree_with_statsmodels(origin):
    frame = pd.DataFrame(STATES.to_dict(as_series=False))
    expected, terms = published_forecast(frame, "state", "year", "gsp", PREDICTORS, origin)
    outcome = run(US, STATES.filter(pl.col("year") <= origin))
    assert_allclose(outcome.tables["forecasts"][PUBLISHED], expected.sort_index(), rtol=1e-9)
    assert outcome.result.drivers.terms == terms


def test_scores_are_those_of_the_listed_forecasts():
    outcome = run({**US, "horizon": 2}, STATES)
    lines = outcome.tables["backtest_forecasts"].filter("scored")
    for method, score in outcome.result.backtest.items():
        miss = (lines[method] - lines["actual"]).abs()
        expected = len(miss), 100 * (miss / lines["actual"]).mean(), (miss**2).mean() ** 0.5
        assert (score.n, score.ape, score.rmse) == pytest.approx(expected)
        assert score.by_step[1].mae == pytest.approx(miss.filter(lines["step"] == 2).mean())
        assert score.by_origin[0].mae == pytest.approx(miss.filter(lines["origin"] == 1972).mean())
    inside = lines["actual"].is_between(lines["lower"], lines["upper"]).mean()
    assert outcome.result.backtest["auto"].coverage == pytest.approx(inside)
    assert 0.90 <= inside <= 0.98


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(4, 9), st.sampled_from(METHODS), st.booleans())
def test_no_backtest_sees_the_future(seed, origin, method, negative):
    """Later periods are rescaled, partly negated, emptied, joined by a new unit, or cut off."""
    table = panel(seed, periods=12).with_columns(pl.col("y") - 20 * negative)
    table = blank(table, "x0", pl.int_range(pl.len()) % 31 == 0)
    quarter = pl.format("{}Q{}", 2000 + pl.col("t") // 4, pl.col("t") % 4 + 1)
    table, later = table.with_columns(quarter=quarter), pl.col("t") > origin
    noise = np.random.default_rng(seed).normal(0, 100, table.height)
    changed = table.with_columns(
        pl.when(later).then(pl.col(c) * noise).otherwise(c).alias(c) for c in ("y", "x0", "x1")
    )
    newcomer = changed.filter(later, unit=0).with_columns(pl.col("unit") + 99)
    changed = pl.concat([blank(changed, "x1", later & (pl.col("unit") < 5)), newcomer])
    spec = {**SPEC, "period": "quarter", "predictors": ["x0", "x1"], "horizon": 2, "method": method}
    then, columns = table["quarter"][origin], ["unit", "period", *methods_of(method)]
    columns += ["lower", "upper"]

    def made(data):
        return run(spec, data).tables["backtest_forecasts"].filter(pl.col("origin") <= then)

    assert_frame_equal(made(changed)[columns], made(table)[columns], rel_tol=1e-9)
    at_the_time = run(spec, table.filter(~later)).tables["forecasts"]
    rerun = made(table).filter(pl.col(method).is_not_null(), origin=then)
    assert_frame_equal(rerun[columns], at_the_time[columns], rel_tol=1e-9)


@pytest.mark.parametrize("shift", [0, 40])
def test_intervals_cover_what_comes_next(shift):
    inside = []
    for seed in range(12):
        table = panel(seed, units=60, periods=12).with_columns(pl.col("y") - shift)
        lines = run({**SPEC, "horizon": 2}, table.filter(pl.col("t") < 10)).tables["forecasts"]
        inside.append(
            table.filter(pl.col("t") >= 10)["y"].is_between(lines["lower"], lines["upper"])
        )
    assert 0.90 <= pl.concat(inside).mean() <= 0.98


def test_auto_learns_from_a_leading_predictor():
    table = panel(units=200, periods=12)
    assert result(SPEC, table)["backtest"]["auto"]["relative_error"] < 0.8
    assert result({**SPEC, "predictors": []}, table)["backtest"]["auto"]["relative_error"] > 0.95


def test_auto_learns_seasons():
    season = np.tile([1.0, 1.4, 0.8, 1.1], 12 * 6)
    table = panel(periods=24).with_columns(pl.col("y") * season, t=2000 + pl.col("t") / 4)
    assert result({**SPEC, "origins": 8}, table)["backtest"]["auto"]["relative_error"] < 0.4


def test_one_period_of_upheaval_sends_no_forecast_far_off():
    jump = np.exp(np.repeat(np.random.default_rng(0).normal(0, 1.5, 30), 9))
    table = panel(units=30)
    table = table.with_columns(y=table["y"] * np.where(table["t"] >= 3, jump, 1))
    scores = result({**SPEC, "origins": 5}, table)["backtest"]
    assert scores["auto"]["ape"] < 2 * scores["last_value"]["ape"]


def test_shuffled_rows_change_nothing_and_no_lag_crosses_a_missing_year():
    table = STATES.filter(pl.col("year") != 1984)
    outcome = run(US, table)
    shuffled = run(US, table.sample(fraction=1, shuffle=True, seed=1))
    assert_frame_equal(outcome.tables["forecasts"], shuffled.tables["forecasts"], check_exact=True)
    lines = outcome.tables["backtest_forecasts"]
    assert set(lines["period"] - lines["origin"]) == {1}
    assert not {1983, 1984} & set(lines["origin"])
    assert outcome.result.drivers is None
    with pytest.raises(InputError, match=r"^method: .*a row in 1984"):
        checked({**US, "method": "regression"}, table)


def test_no_unit_vanishes():
    table = blank(panel(units=30), "y", pl.col("unit") == 0)
    table = table.filter((pl.col("unit") != 1) | (pl.col("t") < 7))
    outcome = run({**SPEC, "method": "drift"}, table)
    assert [line.unit for line in outcome.result.skipped] == [0]
    stale, fresh = outcome.tables["forecasts"].head(2).to_dicts()
    assert (stale["last_observed"], stale["period"]) == (6, 9)
    growth = fresh["value"] / fresh["last_value"]
    assert stale["value"] == pytest.approx(stale["last_value"] * growth**3)
    by_regression = result({**SPEC, "method": "regression"}, table)
    assert len(by_regression["forecasts"]) == 29
    assert "no row in period 8" in by_regression["skipped"][0]["reason"]


def test_a_response_that_is_not_positive_drifts_by_its_mean_change():
    table = panel().with_columns(y=(pl.col("y") - 30).round().clip(upper_bound=0))
    outcome = run({**SPEC, "method": "drift"}, table)
    last, before = (table.filter(t=t)["y"] for t in (8, 7))
    assert_allclose(outcome.tables["forecasts"]["value"], last + (last - before).mean())
    assert outcome.result.loss == "mae"
    assert any("actual value is zero" in warning for warning in outcome.warnings)


def test_a_method_that_loses_is_used_with_a_warning():
    outcome = run({**US, "method": "regression"}, STATES)
    assert outcome.tables["forecasts"]["value"].equals(outcome.tables["forecasts"]["regression"])
    assert "regression loses to the baseline drift" in outcome.warnings[0]
    assert not run(US, STATES).warnings


@pytest.mark.parametrize("method", METHODS)
def test_a_standalone_method_runs_only_the_baselines_beside_it(method):
    outcome, every = run({**US, "method": method}, STATES), run(US, STATES)
    methods = methods_of(method)
    assert set(outcome.result.backtest) == set(methods)
    assert (outcome.result.drivers is None) == (methods != METHODS)
    assert_frame_equal(outcome.tables["forecasts"][methods], every.tables["forecasts"][methods])


def test_the_drivers_lead_with_what_is_established_and_allow_for_the_search():
    drivers = run(US, STATES).result.drivers
    assert drivers.averaging.established
    assert all(term in drivers.sentences[0] for term in drivers.averaging.established)
    assert all(slope.p is None and slope.unadjusted for slope in drivers.fit.coefficients[1:])


def test_more_predictors_than_units():
    outcome = run({**SPEC, "method": "common_residual"}, panel(units=8, predictors=20))
    assert outcome.result.drivers.vif_first
    assert len(outcome.result.forecasts) == 8


def test_terms_of_every_form_and_the_lagged_response():
    terms = [{"log": "gsp"}, {"factor": "region"}, {"power": "unemp"}]
    found = result({**US, "response": {"log": "gsp"}, "predictors": terms}, STATES)
    assert "log(gsp)" in found["drivers"]["terms"]
    assert found["drivers"]["fit"]["r2"] > 0.99


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_rescaling_the_response_rescales_the_forecasts_and_a_predictor_nothing(scale):
    columns = [*METHODS, "lower", "upper"]
    for shift in (0, 30):
        table = panel().with_columns(pl.col("y") - shift)
        scaled = run(SPEC, table.with_columns(pl.col("y") * scale, pl.col("x0") / scale))
        expected = run(SPEC, table).tables["forecasts"][columns]
        assert_allclose(scaled.tables["forecasts"][columns] / scale, expected, rtol=1e-6)


@pytest.mark.parametrize("value", [0.0, 0.1, -3.0])
def test_a_constant_response_is_forecast_as_itself(value):
    outcome = run(SPEC, panel().with_columns(y=value))
    assert_allclose(outcome.tables["forecasts"][[*METHODS, "lower", "upper"]], value, atol=1e-12)
    assert not any("loses" in warning for warning in outcome.warnings)


@settings(max_examples=60)
@given(
    st.integers(0, 10_000),
    st.integers(1, 7),
    st.integers(3, 7),
    st.sampled_from([0, 0.1, 0.4]),
    st.sampled_from(METHODS),
)
def test_any_small_ragged_panel_gets_an_answer_or_a_refusal(seed, units, periods, holes, method):
    random = np.random.default_rng(seed)
    table = panel(seed, units, periods, 3)
    table = table.with_columns((pl.col("y", "x0") / random.choice([1, 40])).round() - seed % 2)
    for column in ("y", "x0", "x1"):
        table = blank(table, column, pl.Series(random.random(table.height) < holes))
    table = table.filter(random.random(table.height) >= holes / 2)
    try:
        outcome = run({**SPEC, "method": method, "horizon": 1 + seed % 3 // 2}, table)
    except InputError:
        return
    found = json.loads(outcome.result.model_dump_json())
    assert {line["unit"] for line in found["forecasts"] + found["skipped"]} == set(table["unit"])
    for line in found["forecasts"]:
        assert line["upper"] is None or line["lower"] <= line["value"] <= line["upper"]


@pytest.mark.parametrize(
    ("spec", "table", "message"),
    [
        ({}, pl.concat([panel(), panel()[10]]), "rows 11 and 109 are both '1' in period 1"),
        ({}, panel(periods=2), "^period: .* at least 3 periods"),
        ({}, panel().with_columns(pl.col("t").replace(8, 8000)), "^period: .* is 8000"),
        ({}, blank(panel(), "unit", pl.col("t") == 4), "^unit: .* empty in row 5"),
        ({}, panel().with_columns(pl.col("y") * 1e300), "^response: column 'y' holds"),
        ({"horizon": 8}, panel(), "^horizon: .* 7 at most"),
        ({"predictors": ["x0", "x9"]}, panel(), r"^predictors\[1\]: there is no column 'x9'"),
        ({"predictors": ["x0", "X0"]}, panel(), "'x0' is there twice"),
        ({"response": "t"}, panel(), "three different columns"),
        ({"method": "regression"}, panel(units=2), "^method: regression needs 3 units"),
    ],
)
def test_refusals_name_their_cause(spec, table, message):
    with pytest.raises(InputError, match=message):
        checked({**SPEC, **spec}, table)


def test_a_label_names_the_rows_of_the_drivers():
    table = panel().with_columns(code=pl.col("unit") + 100)
    outcome = run({**SPEC, "label": "Code", "max_cook": 0.1}, table)
    plain = run({**SPEC, "max_cook": 0.1}, panel()).result
    assert plain.drivers.removed_rows and outcome.result.forecasts == plain.forecasts
    removed = outcome.result.drivers.removed_rows
    assert [int(name) - 100 for name in removed] == list(map(int, plain.drivers.removed_rows))


@pytest.mark.parametrize("period", ["year", "2020"])
def test_a_column_for_each_year_is_sent_to_reshape(period):
    table = {"unit": ["a", "b"], "2019": [1, 2], "2020": [2, 5], "2021": [3, 9]}
    with pytest.raises(InputError, match=r"period: .*2019, 2020 and 2021.*/reshape"):
        checked({**SPEC, "period": period, "response": "2021"}, table)
