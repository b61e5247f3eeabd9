import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from statsmodels.stats.outliers_influence import variance_inflation_factor

from modelsieve.errors import InputError
from tests.support.analysis import checked, predict, result, run

OFF = dict.fromkeys(["log_ratio", "max_cook", "max_vif", "min_t"])


def spec(**fields):
    return {"kind": "prune", "response": "y", **fields}


def collinear(seed, n=40, p=9):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) + rng.normal(size=(n, p)) * 0.3
    y = x[:, 0] - x[:, 1] + rng.normal(size=n)
    x[0] *= 3
    y[0] += 12
    x[:, 2] = np.exp(x[:, 2])
    return pl.from_numpy(x, [f"x{j}" for j in range(p)]).with_columns(y=y)


def by_refitting(table):
    """The five steps, each with a fit of its own."""
    columns = {c.name: c.to_numpy() for c in table}
    columns = {k: np.log(v) if 0 < 10 * v.min() < v.max() else v for k, v in columns.items()}
    y, names = columns.pop("y"), list(columns)
    x = sm.add_constant(np.column_stack([(v - v.mean()) / v.std(ddof=1) for v in columns.values()]))
    removed = sm.OLS(y, x).fit().get_influence().cooks_distance[0] > 1
    x, y, steps = x[~removed], y[~removed], []
    while max(vif := [variance_inflation_factor(x, j) for j in range(1, x.shape[1])]) > 10:
        steps.append(("vif", names.pop(np.argmax(vif)), approx(max(vif))))
        x = np.delete(x, np.argmax(vif) + 1, axis=1)
    while names and min(t := np.abs(sm.OLS(y, x).fit().tvalues[1:])) <= 1:
        steps.append(("t", names.pop(t.argmin()), approx(t.min())))
        x = np.delete(x, t.argmin() + 1, axis=1)
    return (np.flatnonzero(removed) + 1).tolist(), steps, names, sm.OLS(y, x).fit().params


@given(st.integers(0, 10_000))
def test_equals_the_same_steps_in_statsmodels(seed):
    table = collinear(seed)
    removed, steps, terms, equation = by_refitting(table)
    found = result(spec(standard_errors="classical"), table)
    assert found["removed_rows"] == removed
    assert [tuple(step.values()) for step in found["steps"]] == steps
    assert found["terms"] == terms
    assert [line["estimate"] for line in found["equation"]] == approx(equation)


@given(st.integers(0, 10_000))
def test_established_terms_can_be_kept(seed):
    found = result(spec(keep_established=True), collinear(seed))
    assert set(found["spared"]) <= set(found["terms"]) >= set(found["averaging"]["established"])


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_two_collinear_terms_stay_when_their_difference_is_what_matters(family):
    rng = np.random.default_rng(0)
    costs, margin, z = rng.normal(size=(3, 600))
    y = 2 * margin + rng.logistic(size=600)
    table = {"y": y > 0 if family == "binomial" else y, "sales": 10 * costs + margin}
    table |= {"costs": 10 * costs, "z": z, "twin": z + rng.normal(size=600) / 10}
    found, by_rule = result(spec(keep_established=True), table), result(spec(), table)
    assert run(spec(), table).warnings[0].startswith("The rules dropped sales, though")
    assert by_rule["steps"][0]["rule"] == "vif" and by_rule["fit"]["r2"] < 0.05
    assert {"sales", "costs"} <= set(found["terms"]) and found["fit"]["r2"] > 0.2
    assert found["spared"] and not {"z", "twin"} <= set(found["terms"])


def test_chinas_tax_revenue(reference_data):
    panel = pl.read_csv(reference_data / "china_provinces.csv")
    drivers = panel.filter(year=2010).drop("year", "tax_revenue")
    table = drivers.join(panel.filter(year=2011)["province", "tax_revenue"], on="province")
    found = result(spec(response="tax_revenue", label="province"), table)
    assert found["removed_rows"] == ["Tibet"]
    kept = "government_spending civil_vehicles highway_length railway_length rail_passengers"
    assert found["terms"] == [*kept.split(), "tourism_receipts"]


def test_null_turns_every_step_off():
    table = collinear(0)
    found = result(spec(**OFF), table)
    assert found["logged"] == found["removed_rows"] == found["steps"] == []
    assert found["fit"]["scores"] == approx(result(spec(kind="fit"), table)["scores"])


def test_a_logged_response_is_predicted_on_its_own_scale():
    x = np.linspace(1, 50, 20)
    table = {"x": x, "y": 3 * x**2 * np.exp(0.01 * np.sin(x))}
    assert result(spec(), table)["logged"] == ["y", "x"]
    assert predict(spec(), table, {"x": [10]})["predictions"] == approx([300], rel=0.01)


@pytest.mark.parametrize("shape", [(12, 11), (10, 30)])
def test_with_too_few_rows_vif_comes_first_whatever_the_order(shape):
    table = collinear(1, *shape)
    found = result(spec(), table)
    assert found["vif_first"] and found["fit"]["df_residual"] >= 1
    assert "too few rows" in run(spec(), table).warnings[0]
    assert set(result(spec(), table[:, ::-1])["terms"]) == set(found["terms"])
    with pytest.raises(InputError, match="max_vif: too few rows"):
        checked(spec(max_vif=None), table)


def test_factors_leave_whole_and_parents_outstay_their_interactions():
    rng = np.random.default_rng(3)
    x, g, h = rng.normal(size=90), rng.choice(list("abc"), 90), rng.choice(list("pqr"), 90)
    table = {"x": x, "g": g, "h": h, "w": rng.uniform(1, 3, 90)}
    table["y"] = x * ((g == "b") * 1.0 - (g == "c")) + rng.normal(size=90) * 0.2
    asked = {"predictors": ["x", "g", "h", {"interact": ["x", "g"]}], "weights": "w"}
    found = result(spec(**asked, min_t=3), table)
    assert found["terms"] == ["x", "g", "x:g"]
    joint = result(spec(**asked, kind="fit"), table)["term_tests"][2]["f"]
    assert found["steps"] == [{"rule": "t", "term": "h", "value": approx(joint**0.5)}]


def test_aliased_terms_go_first_and_a_perfect_fit_keeps_only_what_it_needs():
    a, b = np.random.default_rng(0).normal(size=(2, 15))
    found = result(spec(), {"a": a, "b": b, "copy": 1000 * a, "y": 2 * a + 1})
    assert [(step["rule"], step["term"]) for step in found["steps"]] == [
        ("aliased", "copy"),
        ("t", "b"),
    ]
    assert found["terms"] == ["a"]


def test_steps_rank_by_t_where_p_values_underflow():
    x = np.random.default_rng(0).normal(size=(10_000, 4))
    table = pl.from_numpy(x[:, :3], ["a", "b", "c"]).with_columns(y=x @ [3, 1, 2, 1])
    found = result(spec(min_t=1e6), table)
    assert [step["term"] for step in found["steps"]] == ["b", "c", "a"]
    assert [c["name"] for c in found["fit"]["coefficients"]] == ["intercept"]


def test_rows_keep_their_numbers_past_missing_values():
    table = {"x": [None, 1, 2, 3, 4, 5, 6], "y": [1.0, 1, 2.1, 3, 4.2, 5, 12], "n": list("abcdefg")}
    asked = spec(predictors=["x"], label="n", log_ratio=None)
    found = result(asked, table)
    assert (found["removed_rows"], found["removals"][0]["row"]) == (["g"], 7)
    assert (found["fit"]["n_rows"], found["fit"]["n_dropped"]) == (5, 1)
    assert run(asked, table).tables["screening"].filter("removed")["label"].to_list() == ["g"]


def noisy(seed, slope, n=100, p=20):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    return pl.from_numpy(x, [f"x{j}" for j in range(p)]).with_columns(
        y=slope * x[:, 0] + rng.normal(size=n)
    )


def test_noise_that_survives_is_not_established_and_its_intervals_hold_zero():
    found = [result(spec(), noisy(seed, 0)) for seed in range(20)]
    slopes = [c for own in found for c in own["fit"]["coefficients"][1:]]
    assert {c["p"] for c in slopes} == {None}
    assert np.mean([c["unadjusted"]["p"] < 0.05 for c in slopes]) > 0.15
    assert np.mean([c["lower"] <= 0 <= c["upper"] for c in slopes]) > 0.95
    assert sum(bool(own["averaging"]["established"]) for own in found) <= 2


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_real_term_is_established_under_the_label_that_was_asked_for(family):
    table = noisy(0, 1.5, 200, 8).with_columns(pl.col("x0").exp())
    if family == "binomial":
        table = table.with_columns(y=pl.col("y") > 0)
    found = result(spec(), table)
    assert found["logged"] == found["averaging"]["established"] == ["x0"]
    slope = found["fit"]["coefficients"][1]
    assert 0 < slope["lower"] < slope["estimate"] < slope["upper"]


def test_the_evidence_uses_the_rows_that_return():
    table = noisy(1, 0.3, 500, 3)
    copy = pl.when(pl.int_range(500) < 20).then(pl.col("x2"))
    found = result(
        spec(predictors=["x0", "x1", "x2", "copy"], min_t=None), table.with_columns(copy=copy)
    )
    assert (found["n_screened"], found["fit"]["n_rows"]) == (20, 500)
    assert found["averaging"]["established"] == ["x0"]
