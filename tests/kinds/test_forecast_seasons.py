"""Forecasts of seasonal data, of one series, and of units that are unlike each other."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from modelsieve.errors import InputError
from testbed.series import as_table
from tests.support.analysis import checked, prepared, result, run
from tests.support.reports import build

SPEC = {"kind": "forecast", "unit": "unit", "period": "period", "response": "y"}
ALONE = {"kind": "forecast", "period": "period", "response": "y"}


def waves(periods, units, cycle=12, noise=0.03, seed=0, shared=False):
    """What each unit would be without noise, and with it: a level, a trend and a wave."""
    random, t = np.random.default_rng(seed), np.arange(periods)[:, None]
    phase = random.uniform(0, 2 * np.pi, 1 if shared else units)
    logs = random.normal(5, 2, units) + random.normal(0.02, 0.01, units) * t / cycle
    truth = np.exp(logs + 0.3 * np.sin(2 * np.pi * t / cycle + phase))
    return truth, truth * np.exp(random.normal(0, noise, truth.shape))


def forecasts(y, cycle, horizon, **options):
    """Every column of table `forecasts`, as (steps, units)."""
    table = run({**SPEC, "horizon": horizon, **options}, as_table(y, cycle)).tables["forecasts"]
    return {c.name: c.to_numpy().reshape(-1, horizon).T for c in table if c.dtype.is_float()}


def miss(values, truth):
    return np.abs(values / truth - 1).mean()


@pytest.mark.parametrize(("cycle", "periods"), [(4, 24), (7, 60), (12, 60), (52, 160)])
@pytest.mark.parametrize("units", [1, 4])
def test_a_clean_wave_goes_on(cycle, periods, units):
    truth, y = waves(periods + cycle, units, cycle)
    found = forecasts(y[:periods], cycle, cycle)
    assert_allclose(found["seasonal_naive"], y[periods - cycle : periods])
    for method, limit in (("auto", 0.025), ("ets", 0.025), ("theta", 0.04)):
        assert miss(found[method], truth[periods:]) < limit
    assert (np.diff(found["upper"] - found["lower"], axis=0) > 0).all()


def test_seasonal_data_are_judged_against_the_seasonal_naive():
    table = as_table(waves(60, 5)[1], 12)
    found = result({**SPEC, "horizon": 12}, table)
    auto, naive = found["backtest"]["auto"], found["backtest"]["seasonal_naive"]
    assert found["baseline"] == "seasonal_naive"
    assert auto["relative_error"] == pytest.approx(auto["ape"] / naive["ape"])
    assert auto["mase"] < naive["mase"] == pytest.approx(1, abs=0.05)
    warning = run({**SPEC, "horizon": 3, "method": "last_value"}, table).warnings[0]
    assert "last_value loses to the baseline seasonal_naive" in warning


def test_a_new_unit_borrows_the_panels_seasons():
    truth, y = waves(72, 12, shared=True)
    y[:55, 0] = np.nan
    found = forecasts(y[:60], 12, 12)
    assert miss(found["auto"][:, 0], truth[60:, 0]) < miss(found["ets"][:, 0], truth[60:, 0]) / 3


def test_a_unit_keeps_seasons_that_run_against_the_panels():
    truth, y = waves(78, 12, shared=True)
    truth[:72, 0], y[:72, 0] = truth[6:, 0].copy(), y[6:, 0].copy()
    assert miss(forecasts(y[:60], 12, 12)["auto"][:, 0], truth[60:72, 0]) < 0.03


def test_units_with_gaps_and_their_own_starts_and_ends():
    truth, y = waves(84, 20, seed=1)
    y[np.random.default_rng(0).random(y.shape) < 0.15] = np.nan
    y[:30, :5] = y[66:, 5:10] = np.nan
    found = forecasts(y[:72], 12, 12)
    assert miss(found["auto"], truth[72:]) < 0.03
    assert np.mean((found["lower"] < truth[72:]) & (truth[72:] < found["upper"])) > 0.97


def test_seasons_that_cross_zero():
    random, t = np.random.default_rng(0), np.arange(72)[:, None]
    truth = random.normal(0, 3, 8) + random.uniform(8, 14, 8) * np.cos(np.pi * t / 6)
    found = forecasts((truth + random.normal(size=truth.shape))[:60], 12, 12)
    assert np.abs(found["auto"] - truth[60:]).mean() < 0.7
    assert found["lower"].min() < -10


def test_small_counts_beat_the_baselines_and_stay_above_zero():
    truth = waves(72, 30, shared=True)[0] ** 3
    counts = np.random.default_rng(0).poisson(1.5 * truth / truth.mean(axis=0)).astype(float)
    outcome = run({**SPEC, "horizon": 12}, as_table(counts[:60], 12))
    assert outcome.result.backtest["auto"].relative_error < 0.9
    lines, actual = outcome.tables["forecasts"], counts[60:].T.ravel()
    assert lines["lower"].min() == 0
    assert pl.Series(actual).is_between(lines["lower"], lines["upper"]).mean() >= 0.92


def test_daily_data_follow_the_year_too():
    weekly, y = waves(2 * 364 + 14, 1, cycle=7, noise=0.01)
    yearly = 1 + 0.3 * np.sin(np.arange(len(y)) * 2 * np.pi / 364) ** 3
    yearly[np.arange(len(y)) % 364 == 5] = 0.3
    found = forecasts((y * yearly[:, None])[:-14], 7, 14)
    truth = (weekly * yearly[:, None])[-14:]
    assert miss(found["auto"], truth) < miss(found["ets"], truth) / 1.5


@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_intervals_cover_at_every_step(confidence):
    random = np.random.default_rng(0)
    y = waves(68, 700, cycle=4, noise=0.0)[1] ** 0.3
    noise = 0.02 * random.standard_t(5, y.shape).cumsum(axis=0) + random.normal(0, 0.02, y.shape)
    y *= np.exp(noise * random.uniform(0.3, 3, 700))
    found = forecasts(y[20:60], 4, 8, confidence=confidence)
    inside = ((found["lower"] <= y[60:]) & (y[60:] <= found["upper"])).mean(axis=1)
    assert_allclose(inside, confidence, atol={0.8: 0.05, 0.95: 0.03}[confidence])


def test_intervals_of_lone_series_cover():
    inside = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        y = waves(150, 1, seed=seed)[1] * np.exp(random.normal(0, 0.02, (150, 1)).cumsum(axis=0))
        steps = run({**ALONE, "horizon": 6}, as_table(y, 12)).result.backtest["auto"].by_step
        inside.append([step.coverage for step in steps])
    assert_allclose(np.mean(inside, axis=0), 0.95, atol=0.03)


def test_errors_made_before_any_season_was_seen_widen_no_later_interval():
    found = forecasts(waves(20, 10)[1], 12, 3)
    assert np.median((found["upper"] - found["lower"]) / found["value"]) < 0.25


@pytest.mark.parametrize("noise", [0, 2])
def test_a_shift_is_followed_within_a_sane_interval(noise):
    y = np.where(np.arange(48) < 43, 100, 200) + np.random.default_rng(0).normal(0, noise, 48)
    found = forecasts(np.c_[y], 12, 6)
    assert_allclose(found["auto"], 200, rtol=0.15)
    assert found["upper"].max() < 1000


def test_an_outlier_does_not_come_back_a_year_later():
    y = np.random.default_rng(0).normal(100, 2, (48, 1))
    y[-12] = 1000
    assert_allclose(forecasts(y, 12, 2)["auto"], 100, rtol=0.15)


def test_one_series_needs_no_unit():
    table = as_table(waves(48, 1)[1], 12).with_columns(price=np.arange(48.0))
    spec = {**ALONE, "horizon": 3}
    outcome = run(spec, table.drop("unit"))
    assert not outcome.warnings
    assert [line.unit for line in outcome.result.forecasts] == [None] * 3
    named = run({**spec, "unit": "unit"}, table.drop("price"))
    assert named.tables["forecasts"]["value"].equals(outcome.tables["forecasts"]["value"])
    with pytest.raises(InputError, match="name the column of units"):
        checked(spec, as_table(waves(48, 2)[1], 12))


def test_a_log_response_changes_only_the_regressions():
    y = waves(36, 4)[1]
    logged, plain = forecasts(y, 12, 3, response={"log": "y"}), forecasts(y, 12, 3)
    assert_allclose([logged[c] for c in ("value", "upper")], [plain[c] for c in ("value", "upper")])


def test_counted_periods_get_their_season_from_the_data_or_the_spec():
    truth, y = waves(72, 4, noise=0.01)
    table = as_table(y[:60], 12).with_columns(pl.col("period").rank("dense"))
    assert checked(SPEC, table)[1].season_length == 12
    lines = run({**SPEC, "horizon": 12}, table).tables["forecasts"]
    assert miss(lines["value"].to_numpy(), truth[60:].T.ravel()) < 0.02
    without = run({**SPEC, "season_length": 1}, table).tables["forecasts"]
    assert without["seasonal_naive"].equals(without["last_value"])


def test_less_than_a_cycle_is_still_forecast_and_scored():
    outcome = run({**SPEC, "horizon": 3}, as_table(waves(8, 4)[1], 12))
    lines = outcome.tables["forecasts"]
    assert lines["seasonal_naive"].equals(lines["last_value"]) and lines["auto"].is_finite().all()
    assert all(score.n for score in outcome.result.backtest.values())


def test_a_monthly_panel_learns_from_a_leading_predictor():
    shocks = np.random.default_rng(0).normal(0, 0.05, (2, 49, 40))
    x, y = np.exp(shocks[0, 1:].cumsum(0)), np.exp((shocks[0, :-1] + 0.3 * shocks[1, 1:]).cumsum(0))
    table = as_table(y, 12).with_columns(x=x.ravel())
    assert result({**SPEC, "origins": 12}, table)["backtest"]["auto"]["relative_error"] < 0.45


def test_empty_periods_count_toward_the_cost():
    def cost(days):
        periods = [date(2020, 1, 1) + timedelta(int(day)) for day in days]
        table = as_table(waves(len(days), 200)[1], 7).drop("period")
        table = table.with_columns(period=pl.Series(periods).gather(np.arange(table.height) // 200))
        return prepared({**SPEC, "horizon": 7}, table).cost

    dense, sparse = cost(np.arange(60)), cost(np.arange(60) + 11 * (np.arange(60) // 2))
    assert sparse.seconds > 3 * dense.seconds
    assert sparse.bytes > dense.bytes


def test_the_report_writes_periods_as_people_do():
    table = as_table(waves(48, 4)[1], 12)
    built = build({**SPEC, "horizon": 12}, table)
    assert built.answer[0].startswith("In January 1964, y is forecast to rise by")
    assert built.answer[0].endswith("against January 1963.")
    assert "the latest value of the same season" in built.answer[2]
    assert "Dec 1964" in built.chart_text("forecasts")
    assert ">Seasonal naive<" in built.page and ">March 1964<" in built.page
    alone = build({**ALONE, "horizon": 2}, table.filter(unit=0))
    assert alone.answer[1].startswith("In February 1964, y is forecast at")


MONTHS = pl.date_range(date(2015, 1, 1), date(2019, 11, 1), "1mo", eager=True)
DAYS = pl.date_range(date(2019, 11, 1), date(2020, 1, 31), eager=True)


@pytest.mark.parametrize(
    ("dates", "parts", "following"),
    [
        (MONTHS, {"quarter": MONTHS.dt.quarter(), "Month": MONTHS.dt.month()}, "2019-12"),
        (MONTHS, {"month": MONTHS.dt.strftime("%B")}, "December 2019"),
        (MONTHS[::3], {"qtr": MONTHS[::3].dt.quarter().cast(float)}, "2020Q1"),
        (DAYS, {"month": DAYS.dt.month(), "day": DAYS.dt.day()}, "2020-02-01"),
    ],
)
def test_a_year_is_joined_with_the_columns_that_divide_it(dates, parts, following):
    table = pl.DataFrame({"date": dates, "year": dates.dt.year(), **parts})
    table = table.join(pl.DataFrame({"shop": list("abc")}), how="cross")
    table = table.with_columns(y=np.random.default_rng(0).gamma(50, size=table.height))
    spec = {"kind": "forecast", "unit": "shop", "response": "y"}
    joined = run({**spec, "period": "year"}, table).result.forecasts
    dated = run({**spec, "period": "date", "predictors": []}, table).result.forecasts
    assert {forecast.period for forecast in joined} == {following}
    assert [f.value for f in joined] == pytest.approx([f.value for f in dated])
