"""Forecasts of the series that shops have: with zeros, shocks, closures and a real calendar."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.signal import lfilter

from modelsieve.errors import InputError
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.panel.departures import departure_forecasts
from testbed.series import as_table
from tests.support.analysis import checked, run
from tests.support.reading import read
from tests.support.reports import build

ALONE = {"kind": "forecast", "period": "period", "response": "y"}
SPEC = {**ALONE, "unit": "unit"}


def monthly(months, seed=0, noise=0.02):
    """Return a steady seasonal series without noise, and with it."""
    truth = 1000 + 200 * np.sin(np.arange(months) * np.pi / 6)
    return truth, truth * np.random.default_rng(seed).normal(1, noise, months)


def forecast(y, horizon, **options):
    return run({**SPEC, "horizon": horizon, **options}, as_table(np.c_[y], 12))


def orders(shape, seed=0):
    """Return orders of 10 on average in a quarter of the months, so 2.5 a month."""
    random = np.random.default_rng(seed)
    return 1.0 * (random.random(shape) < 0.25) * random.poisson(10, shape)


@pytest.mark.parametrize("method", ["auto", "ets"])
@pytest.mark.parametrize("ending", [[0, 0, 0, 0], [0, 0, 10, 10]])
def test_intermittent_demand_is_forecast_by_its_mean_however_it_ends(method, ending):
    for seed in range(3):
        y = np.append(orders(68, seed), ending)
        outcome = forecast(y, 12, method=method)
        assert 0.6 < outcome.tables["forecasts"]["value"].mean() / y.mean() < 1.6
        assert outcome.result.loss == "rmse"


def test_a_lone_intermittent_series_gets_no_seasons_from_its_noise():
    for seed in range(5):
        values = forecast(orders(60, seed), 12).tables["forecasts"]["value"]
        assert values.std() < 0.3 * values.mean()


def test_intermittent_units_are_unbiased_and_covered():
    y = orders((60, 150))
    lines, actual = forecast(y[:48], 12).tables["forecasts"], pl.Series(y[48:].T.ravel())
    assert lines["value"].mean() == pytest.approx(2.5, rel=0.1)
    assert 0.92 < actual.is_between(lines["lower"], lines["upper"]).mean() < 0.98


def test_the_report_of_intermittent_demand_names_its_loss():
    built = build({**ALONE, "horizon": 3}, as_table(np.c_[orders(48)], 12))
    assert "in root mean square" in " ".join(built.answer)
    assert "Root mean squared error" in built.chart_text("backtest")


@pytest.mark.parametrize("left", [0.1, 0.0, 5.0])
def test_a_shock_teaches_nothing(left):
    truth, y = monthly(80)
    calm = forecast(y[:74], 6).tables["forecasts"]
    y[63:66] *= left
    outcome = forecast(y[:74], 6)
    lines = outcome.tables["forecasts"]
    assert_allclose(lines["value"], truth[74:], rtol=0.04)
    assert_allclose(lines["upper"] - lines["lower"], calm["upper"] - calm["lower"], rtol=0.35)
    assert "April 1965 to June 1965" in " ".join(outcome.warnings)


@pytest.mark.parametrize(
    ("start", "left"), [(15, [0.1, 0.1, 0.1]), (30, [0.5, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9])]
)
def test_nor_does_a_shock_in_the_second_year_or_a_slow_recovery(start, left):
    truth, y = monthly(52, noise=0.01)
    y[start : start + len(left)] *= left
    lines = forecast(y[:40], 12).tables["forecasts"]
    assert_allclose(lines["value"], truth[40:], rtol=0.04)
    assert (lines["upper"] < 1.15 * truth[40:]).all()


def test_the_backtest_is_charged_for_a_shock_and_has_no_hindsight_of_it():
    y = monthly(74)[1]
    y[63:66] *= 0.1
    past = forecast(y, 2).tables["backtest_forecasts"]
    assert past.filter("scored", period="1965-04-01").height == 2
    assert past.filter(origin="1965-05-01").is_empty()
    for months, origin in ((63, "1965-03-01"), (67, "1965-07-01")):
        then, columns = forecast(y[:months], 2).tables["forecasts"], ["auto", "lower", "upper"]
        assert_frame_equal(past.filter(origin=origin)[columns], then[columns], rel_tol=1e-9)


def test_a_peak_that_comes_every_year_is_no_shock():
    y = np.random.default_rng(0).normal(100, 2, 59) * np.where(np.arange(59) % 12 == 11, 4, 1)
    outcome = forecast(y, 1)
    assert outcome.result.forecasts[0].value == pytest.approx(400, rel=0.05)
    assert "shock" not in " ".join(outcome.warnings)


def test_zeros_before_a_launch_widen_no_interval():
    y = np.append(np.zeros(20), np.random.default_rng(0).normal(500, 20, 18))
    outcome = forecast(y, 3)
    lines = outcome.tables["forecasts"]
    assert lines["lower"].min() > 300 and lines["upper"].max() < 750
    assert "before a launch" in " ".join(outcome.warnings)


@pytest.mark.parametrize("kind", ["empty months", "intermittent", "erratic"])
def test_an_unlike_unit_leaves_the_intervals_of_the_others(kind):
    shop, random = monthly(60)[1], np.random.default_rng(1)
    other = {
        "empty months": np.maximum(monthly(60, seed=1)[1] - 880, 0).round(),
        "intermittent": orders(60),
        "erratic": random.lognormal(3, 0.6, 60),
    }[kind]
    alone, beside = (forecast(y, 12).tables["forecasts"][:12] for y in (shop, np.c_[shop, other]))
    assert_allclose(beside["upper"] - beside["lower"], alone["upper"] - alone["lower"], rtol=0.5)


def weekly(last, write):
    """Return weeks from 2018 with sales of 100, and of 250 in week 50. 2020 has a week 53."""
    days = pl.date_range(date(2018, 1, 1), last, "1w", eager=True)
    y = np.where(days.dt.week() == 50, 250, 100) + np.random.default_rng(0).normal(0, 2, len(days))
    return pl.DataFrame({"period": days.dt.strftime(write), "y": y})


@pytest.mark.parametrize("write", ["%G-W%V", "%Y-%m-%d"])
def test_a_peak_keeps_its_week_after_a_week_53(write):
    lines = run({**ALONE, "horizon": 7}, weekly(date(2021, 11, 8), write)).tables["forecasts"]
    assert lines["period"][4] == date.fromisocalendar(2021, 50, 1).strftime(write)
    for method in ("auto", "ets", "theta", "seasonal_naive"):
        assert_allclose(lines[method], [100, 100, 100, 100, 250, 100, 100], rtol=0.08)


@pytest.mark.parametrize(("last", "peak"), [(date(2020, 12, 14), 52), (date(2020, 12, 28), 50)])
def test_week_53_is_forecast_and_forecast_from(last, peak):
    lines = run({**ALONE, "horizon": 54}, weekly(last, "%G-W%V")).tables["forecasts"]
    assert lines.filter(pl.col("value") > 130)["period", "step"].rows() == [("2021-W50", peak)]
    assert lines.height == 54


@pytest.mark.parametrize("closed", [[], [7]])
def test_a_holiday_keeps_its_date_whatever_its_weekday(closed):
    days = pl.date_range(date(2016, 11, 1), date(2019, 12, 28), eager=True)
    days = days.filter(~days.dt.weekday().is_in(closed))
    factors = days.dt.strftime("%m-%d").replace_strict({"12-24": 2.0, "12-26": 0.1}, default=1.0)
    truth = (100 + 10.0 * days.dt.weekday()) * factors
    table = pl.DataFrame(
        {"period": days, "y": truth + np.random.default_rng(0).normal(size=len(days))}
    )
    outcome = run({**ALONE, "horizon": 10}, table[:-10])
    assert_allclose(outcome.tables["forecasts"]["value"], truth[-10:], rtol=0.03, atol=2)
    assert "shock" not in " ".join(outcome.warnings)

    # A year earlier the backtest knew as much, and no more.
    origin, columns = date(2018, 12, 20), ["auto", "lower", "upper"]
    then = run({**ALONE, "horizon": 10}, table.filter(pl.col("period") <= origin))
    past = outcome.tables["backtest_forecasts"].filter(origin=str(origin))
    assert_frame_equal(past[columns], then.tables["forecasts"][columns], rel_tol=1e-7)


def test_an_hours_departure_from_the_usual_week_fades_at_its_own_pace():
    """The best forecast of this AR(1) is 0.9 ** step times its last value."""
    random, t = np.random.default_rng(0), np.arange(168 * 12)
    usual = 100 + 30 * np.sin(t * np.pi / 12) - 20 * (t % 168 > 120)
    noise = lfilter([1], [1, -0.9], random.normal(size=len(t)))
    found = departure_forecasts(np.c_[usual + noise], 12, 24, 168, no_progress)[:, 1000:-12, 0]
    for step in (1, 12):
        moved, best = found[step - 1] - usual[1000 + step :][:1004], 0.9**step * noise[1000:-12]
        assert np.std(moved - best) < 0.5 * np.std(noise[1000 + step :][:1004] - best)


def daily(closed):
    days = pl.date_range(date(2024, 1, 1), date(2024, 3, 14), eager=True)
    days = days.filter(~days.dt.weekday().is_in(closed))
    noise = np.random.default_rng(0).normal(0, 1, len(days))
    return pl.DataFrame({"period": days, "y": 100 + 10.0 * days.dt.weekday() + noise})


@pytest.mark.parametrize(
    ("closed", "days"), [([7], [15, 16, 18]), ([5, 6], [17, 18, 19]), ([2, 4, 6, 7], [15, 18, 20])]
)
def test_days_that_never_have_a_row_are_skipped(closed, days):
    lines = run({**ALONE, "horizon": 3}, daily(closed)).tables["forecasts"]
    expected = [date(2024, 3, day) for day in days]
    assert lines["period"].to_list() == [day.isoformat() for day in expected]
    assert_allclose(lines["value"], [100 + 10 * day.isoweekday() for day in expected], rtol=0.02)


def test_one_sunday_opening_long_ago_leaves_sundays_closed():
    table = daily([]).filter((pl.col("period").dt.weekday() < 7) | (pl.row_index() == 6))
    assert run({**ALONE, "horizon": 4}, table).tables["forecasts"]["step"].to_list() == [1, 2, 4]


@pytest.mark.parametrize(("saturday_until", "cycle"), [(17, 9), (12, 49)])
def test_nights_are_skipped(saturday_until, cycle):
    hours = pl.datetime_range(date(2024, 1, 1), date(2024, 2, 4), "1h", eager=True)
    until = np.array([17] * 5 + [saturday_until, 0])[hours.dt.weekday().to_numpy() - 1]
    hours = hours.filter((hours.dt.hour() >= 9) & (hours.dt.hour() <= pl.Series(until)))
    table = pl.DataFrame({"period": hours, "y": 10.0 * hours.dt.hour()})
    assert checked(ALONE, table)[1].season_length == cycle
    first = run(ALONE, table).result.forecasts[0]
    assert (first.period, first.value) == ("2024-02-05T09:00:00", pytest.approx(90, rel=0.02))


def test_a_unit_gets_no_forecast_for_the_days_on_which_it_alone_is_closed():
    table = pl.concat(daily(shut).with_columns(unit=n) for n, shut in enumerate([[], [7]]))
    outcome = run({**SPEC, "horizon": 4}, table)
    assert outcome.tables["forecasts"]["step"].to_list() == [1, 2, 3, 4, 1, 2, 4]
    assert "closed in 17 March 2024" in outcome.result.skipped[0].reason
    assert build({**SPEC, "horizon": 4}, table).page


@pytest.mark.parametrize("last", [date(2024, 4, 1), date(2024, 10, 28)])
def test_hours_follow_the_local_clock_across_its_change(last):
    end = datetime(last.year, last.month, last.day, 23, tzinfo=ZoneInfo("Europe/Berlin"))
    times = [
        datetime.fromtimestamp(end.timestamp() - 3600 * k, end.tzinfo) for k in range(150)[::-1]
    ]
    text = "period,y\n" + "".join(f"{t.isoformat()},{100 if t.hour == 8 else 20}\n" for t in times)
    outcome = run({**ALONE, "horizon": 12}, read(text).table)
    lines = outcome.tables["forecasts"]
    assert_allclose(lines["value"], [20] * 8 + [100] + [20] * 3, rtol=0.05)
    assert lines["period"][8] == f"{last + timedelta(1)}T08:00:00"
    assert any("clocks go back" in w for w in outcome.warnings) == (last.month == 10)
    in_utc = read(text, times="utc").table["period"]
    assert (in_utc.diff().drop_nulls() == timedelta(hours=1)).all()


def test_an_hour_repeated_by_day_is_still_refused():
    table = as_table(np.c_[np.arange(60.0)], 24)
    with pytest.raises(InputError, match="rows 13 and 61 are both"):
        checked(ALONE, pl.concat([table, table[12]]))


@pytest.mark.parametrize(
    ("write", "months", "following"),
    [
        ("%b", 30, "Jan 2022"),
        ("%B", 8, "March 2020"),
        ("%m", 30, "2022-01"),
        ("%m", 8, "2020-03"),
        ("%b.", 30, "Jan 2022"),
        ("%-m月", 30, "2022年1月"),
    ],
)
def test_months_are_joined_with_the_column_of_years(write, months, following):
    dates = pl.date_range(date(2019, 7, 1), date(2022, 1, 1), "1mo", eager=True)[:months]
    month = dates.dt.strftime(write).cast(int if write == "%m" else str)
    table = pl.DataFrame({"Year": dates.dt.year(), "month": month, "y": np.arange(months) + 5.0})
    assert run({**ALONE, "period": "month"}, table).result.forecasts[0].period == following


def test_months_without_years_are_refused_with_the_remedy():
    with pytest.raises(InputError, match=r"months without their years\. Add a column named year"):
        checked(ALONE, {"period": ["Jan", "Feb", "Mar", "Apr"], "y": [1, 2, 3, 5]})


@pytest.mark.parametrize(("write", "following"), [("%Y.%m", 2016.01), ("%Y.%-m", "2016.1")])
def test_months_after_a_dot_are_months(write, following):
    months = pl.date_range(date(2013, 1, 1), date(2015, 12, 1), "1mo", eager=True)
    text = "period,y\n" + "".join(f"{m},{k}\n" for k, m in enumerate(months.dt.strftime(write)))
    table = read(text).table
    assert checked(ALONE, table)[1].season_length == 12
    assert run(ALONE, table).result.forecasts[0].period == following


def test_fiscal_years_and_empty_ones_beside_months_are_refused():
    dates = pl.date_range(date(2019, 4, 1), date(2022, 3, 1), "1mo", eager=True)
    table = pl.DataFrame({"period": dates.dt.strftime("%b"), "y": np.arange(36.0)})
    with pytest.raises(InputError, match=r"fiscal years.* row 10\. Give each month its calendar"):
        checked(ALONE, table.with_columns(year=dates.dt.offset_by("-3mo").dt.year()))
    with pytest.raises(InputError, match="'year' is empty in row 2"):
        checked(ALONE, table.with_columns(year=dates.dt.year().scatter(1, None)))
