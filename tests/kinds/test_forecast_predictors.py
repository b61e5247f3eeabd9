"""Forecasts that use a series' own predictors, with their future values or without."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from testbed.series import HORIZON, sales
from tests.support.analysis import checked, run
from tests.support.reports import build

SPEC = {"kind": "forecast", "period": "period", "response": "y", "horizon": HORIZON}
NAMED = {**SPEC, "predictors": ["price", "promotion", "noise"]}


def miss(outcome, actual, column="value"):
    return np.abs(outcome.tables["forecasts"][column].to_numpy() / actual - 1).mean()


def test_given_future_values_are_used_by_default():
    table, actual = sales()
    outcome = run(SPEC, table)
    use, effects = outcome.result.predictors, outcome.tables["predictor_effects"]
    assert (use.used, use.given, use.forecast) == (["price", "promotion"], NAMED["predictors"], [])
    assert use.weight > 0.95 and use.relative_error < 0.5 and not outcome.warnings
    assert miss(outcome, actual) < 0.04 < miss(outcome, actual, "without_predictors") / 2
    assert effects["in_logs"].all() and effects["lag"].max() == 0
    assert ((effects["estimate"] - pl.Series([-0.1, 0.25])).abs() < 3 * effects["se"]).all()
    plain = run({**SPEC, "predictors": []}, table)
    assert plain.result.predictors is None
    assert_allclose(
        plain.tables["forecasts"]["value"], outcome.tables["forecasts"]["without_predictors"]
    )


def test_a_series_has_no_default_predictor_that_ends_with_it():
    table = sales()[0].with_columns(noise=pl.when(pl.col("y") > 0).then("noise"))
    assert checked(SPEC, table)[1].predictors == ["price", "promotion"]
    assert checked(SPEC, table.drop_nulls())[1].predictors == []


def test_a_planned_promotion_moves_its_own_month_alone():
    def planned(months):
        step = pl.row_index().cast(int) - 71
        plan = pl.when(step > 0).then(step.is_in(months).cast(float)).otherwise("promotion")
        return run(SPEC, sales()[0].with_columns(promotion=plan)).tables["forecasts"]["value"]

    assert_allclose(np.log(planned([3]) / planned([])), [0, 0, 0.25, 0, 0, 0], atol=0.025)


def test_a_leading_predictor_helps_as_far_ahead_as_it_leads():
    outcome = run(NAMED, sales(lag=2)[0].drop_nulls())
    assert outcome.result.predictors.given == []
    assert outcome.tables["predictor_effects"]["lag"].to_list() == [2, 2]
    lines = outcome.tables["backtest_forecasts"].filter("scored").group_by("step")
    error, without = (
        (pl.col(c) - pl.col("actual")).abs().mean() for c in ("auto", "without_predictors")
    )
    ratios = lines.agg(error / without).sort("step")["auto"]
    assert ratios[:2].max() < 0.55 and ratios[2:].min() > 0.75


def test_intervals_widen_where_the_given_values_end():
    outcome = run(SPEC, sales()[0].head(-3))
    use, lines = outcome.result.predictors, outcome.tables["forecasts"]
    assert use.given == use.forecast == NAMED["predictors"]
    widths = (lines["upper"] - lines["lower"]) / lines["value"]
    assert widths[3] > 1.8 * widths[2]


@pytest.mark.parametrize("given", [True, False])
def test_intervals_cover_what_comes_next(given):
    held = []
    for seed in range(60):
        table, actual = sales(seed, months=48, cycle=4)
        lines = run(NAMED, table if given else table.drop_nulls()).tables["forecasts"]
        held.append(pl.Series(actual).is_between(lines["lower"], lines["upper"]).mean())
    assert 0.92 <= np.mean(held) <= 0.985


def test_useless_predictors_cost_next_to_nothing():
    uses = [run(NAMED, sales(seed, effect=0)[0]).result.predictors for seed in range(20)]
    assert np.mean([use.relative_error for use in uses]) < 1.02
    assert sum(bool(use.used) for use in uses) <= 7


def test_each_unit_of_a_seasonal_panel_has_its_own_regression():
    table, actual = sales(units=4)
    lacking = (pl.col("unit") == 0) & pl.col("y").is_null()
    table = table.filter(~lacking, pl.row_index() % 29 != 7 * (pl.row_index() < 280) - 1)
    outcome = run({**SPEC, "unit": "unit"}, table)
    lines = outcome.tables["forecasts"]
    assert np.abs(lines["value"] / actual - 1)[HORIZON:].mean() < 0.04
    widths = ((lines["upper"] - lines["lower"]) / lines["value"]).gather_every(HORIZON)
    assert widths[0] > 1.8 * widths[1:].max()
    assert outcome.tables["predictor_effects"].filter(term="price", lag=0).height == 4


@pytest.mark.parametrize("given", [True, False])
def test_the_backtest_knows_no_more_than_the_forecast(given):
    """No later response counts, and no later predictor but those of the periods forecast."""
    table, origin = sales(lag=1)[0], 40
    table = table.with_columns(pl.when(pl.row_index() % 13 != 1).then("price"))
    table = table if given else table.drop_nulls("y")
    then = table.head(origin + 1 + HORIZON * given)
    then = then.with_columns(pl.when(pl.row_index() <= origin).then("y"))
    columns = ["period", "auto", "without_predictors", "lower", "upper"]
    rerun = run(NAMED, table).tables["backtest_forecasts"]
    rerun = rerun.filter(origin=table["period"][origin].isoformat())
    assert not rerun["auto"].equals(rerun["without_predictors"])
    assert_frame_equal(rerun[columns], run(NAMED, then).tables["forecasts"][columns], rel_tol=1e-8)


def test_a_predictors_unit_and_origin_change_nothing():
    table = sales()[0]
    moved = table.with_columns(pl.col("y") * 1e9, pl.col("price") * 1e-7 + 1e-3)
    values = [run(SPEC, own).tables["forecasts"]["value"] for own in (table, moved)]
    assert_allclose(values[1] / 1e9, values[0], rtol=1e-6)


def test_terms_of_every_form_and_columns_that_say_nothing_new():
    table, actual = sales()
    table = table.with_columns(
        offer=pl.col("promotion").replace_strict({0: "none", 1: "half price"}),
        copy=pl.col("price") * 2,
        constant=0.1,
    )
    terms = [{"log": "price"}, "offer", {"spline": "noise"}, "copy", "constant", "y"]
    outcome = run({**SPEC, "predictors": terms}, table)
    assert "offer" in outcome.result.predictors.used
    assert not {"constant", "y"} & set(outcome.result.predictors.used)
    assert miss(outcome, actual) < 0.05


def test_warnings_say_when_predictors_are_unused_or_out_of_range():
    table = sales()[0]
    assert "not used by theta" in run({**NAMED, "method": "theta"}, table).warnings[-1]
    cheap = table.with_columns(price=pl.when(pl.col("y") > 0).then("price").otherwise(0.0))
    assert "future values of price lie far outside" in run(SPEC, cheap).warnings[0]
    wide = table.with_columns(**{f"x{j}": pl.col("noise").shift(j) for j in range(50)})
    assert "53 columns" in run(SPEC, wide).warnings[0]


def test_the_finding_says_where_the_future_values_came_from():
    table = sales()[0]
    spec = {**SPEC, "predictors": ["price", "promotion"]}
    built = build(spec, table.with_columns(price=pl.when(pl.col("y") > 0).then("price")))
    assert built.answer[-3].startswith("A regression on price and promotion carries")
    assert "of promotion are the table's, and the intervals" in built.answer[-2]
    assert "of price are themselves forecast" in built.answer[-1]
    assert ">Without predictors<" in built.page and "predictor_effects" in built.tables
    assert "none is used" in build({**SPEC, "predictors": ["noise"]}, table).answer[-1]
