import json

import numpy as np
import polars as pl
import pytest

from modelsieve.errors import InputError
from modelsieve.kinds.base import Model
from modelsieve.kinds.train import KIND, plan
from modelsieve.schemas.base import PredictOptions
from modelsieve.stats.additive import axes
from modelsieve.stats.kernel import no_progress
from testbed.training import response
from tests.support.analysis import predict, prepared, result, run

SPEC = {"kind": "train", "response": "y"}
ADDITIVE = {**SPEC, "method": "additive"}


def truth(table):
    level = table["g"].replace_strict({"p": -0.5, "q": 0.0, "r": 0.5}).to_numpy()
    return np.sin(2 * table["a"].to_numpy()) + 0.6 * table["b"].to_numpy() + level


def curved(n, seed=0, family="gaussian"):
    rng = np.random.default_rng(seed)
    columns = {name: rng.normal(size=n) for name in "abc"}
    table = pl.DataFrame({**columns, "g": rng.choice(list("pqr"), n)})
    return table.with_columns(y=response(family, truth(table), rng))


def predicted(outcome, rows, **options):
    stored = Model(json.loads(json.dumps(outcome.model.values)), outcome.model.arrays)
    answer = KIND.predict(stored, rows, PredictOptions(**options))
    bands = np.array([answer.predictions, answer.lower, answer.upper], float)
    return *bands, answer.warnings


def share_inside(values, lower, upper):
    return np.mean((lower <= np.asarray(values)) & (np.asarray(values) <= upper))


@pytest.fixture(scope="module")
def auto():
    return run(SPEC, curved(600))


def test_auto_finds_the_curve_and_says_how_far_ahead_it_is(auto):
    found = auto.result
    assert found.method == "additive" and found.established == ["a", "b", "g"]
    assert {e.term: e.shape for e in found.effects if e.importance > 0.01} == {
        "a": "curved",
        "b": "straight",
        "g": "levels",
    }
    assert set(found.methods) == {"mean", "subset", "lasso", "elastic_net", "ridge", "additive"}
    assert found.methods["lasso"].behind > 3 * found.methods["lasso"].behind_se
    assert found.loss == pytest.approx(1, abs=0.15)
    assert sum(found.importance.values()) == pytest.approx(1)


def test_the_reported_effects_add_up_to_the_predictions(auto):
    rows, total = curved(600), 0
    for effect in auto.result.effects:
        if effect.shape == "levels":
            total += rows[effect.term].replace_strict(effect.at, effect.effect).to_numpy()
        elif effect.shape != "pair":
            total += np.interp(rows[effect.term], effect.at, effect.effect)
    assert (
        np.std(predicted(auto, rows)[0] - total)
        < 1e-9 + any(e.pair for e in auto.result.effects) / 10
    )


def test_a_row_is_predicted_alike_alone_in_a_batch_and_in_any_column_order(auto):
    rows = curved(20, 1).drop("y")
    alone = predicted(auto, rows[3:4].select(reversed(rows.columns)))
    assert np.ravel(alone[:3]) == pytest.approx(np.array(predicted(auto, rows)[:3])[:, 3])


def test_beyond_the_range_a_curve_levels_off_a_line_goes_a_little_further_and_the_row_is_flagged(
    auto,
):
    rows = pl.DataFrame({"a": [0, 50, 90, 0], "b": [0, 5, 5, 5000], "c": [0] * 4, "g": ["q"] * 4})
    centre, _, _, warnings = predicted(auto, rows)
    assert centre[1] == pytest.approx(centre[2]) and 2.5 < centre[3] - centre[0] < 5
    assert "2, 3 and 4" in warnings[0] and "extrapolation" in warnings[0]


def test_ordinary_rows_of_a_wide_table_are_no_extrapolation_but_a_far_one_is():
    x = np.random.default_rng(0).normal(size=(300, 200))
    x[-1, 0] = 9
    table = pl.DataFrame(x).with_columns(y=x.sum(axis=1))
    outcome = run({**SPEC, "method": "ridge", "validate": False}, table[:100])
    flagged = [bool(predicted(outcome, table[k : k + 1])[-1]) for k in range(200, 300)]
    assert flagged[-1] and np.mean(flagged) < 0.15


def test_an_unseen_level_is_an_average_one(auto):
    rows = pl.DataFrame({"a": [0.0] * 3, "b": [0.0] * 3, "c": [0.0] * 3, "g": ["p", "new", "r"]})
    centre, _, _, warnings = predicted(auto, rows)
    assert centre[0] < centre[1] < centre[2] and "'new'" in warnings[0]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_on_noise_nothing_beats_the_mean(family):
    for seed in range(2):
        rng = np.random.default_rng(seed)
        table = pl.DataFrame(rng.normal(size=(100, 6))).with_columns(
            y=response(family, np.zeros(100), rng)
        )
        found = result({**SPEC, "folds": 5}, table)
        assert found["method"] == "mean" and not found["effects"]
        assert [c["name"] for c in found["coefficients"]] == ["intercept"]


def test_one_wild_cell_does_not_hide_what_the_other_rows_show():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 3))
    y, x[0, 1] = 2 * x[:, 0] + x[:, 1] + rng.normal(size=100), -999
    assert result({**SPEC, "folds": 3}, pl.DataFrame(x).with_columns(y=y))["explained"] > 0.4


@pytest.mark.parametrize(
    ("rows", "columns", "skipped"),
    [
        (20, 1200, []),
        (20, 1201, ["subset"]),
        (801, 801, ["subset", "elastic_net"]),
        (1201, 1201, ["subset", "ridge"]),
    ],
)
def test_auto_leaves_out_the_methods_that_a_table_is_too_large_for(rows, columns, skipped):
    values = np.random.default_rng(0).normal(size=(rows, columns + 1))
    table = pl.DataFrame(values[:, 1:]).with_columns(y=values[:, 0])
    found = prepared({"kind": "train", "response": "y"}, table).run.draw.args[0]
    assert list(found.skipped) == skipped and len(found.methods) == 5 - len(skipped)


def test_a_linear_truth_goes_to_a_linear_method():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 300))
    table = pl.DataFrame(x).with_columns(y=3 * x[:, 0] - 3 * x[:, 1] + rng.normal(size=60))
    found = result({**SPEC, "folds": 5}, table)
    assert found["method"] in ("subset", "lasso")
    assert set(list(found["importance"])[:2]) == {"column_0", "column_1"}


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "gamma"])
def test_every_method_serves_every_family(family):
    outcome = run({**SPEC, "family": family, "folds": 3}, curved(700, 0, family))
    losses = {name: each.loss for name, each in outcome.result.methods.items()}
    assert len(losses) >= 6 and losses.pop("mean") > max(losses.values())
    assert losses["additive"] < losses["lasso"]
    new = curved(3000, 1, family)
    _, lower, upper, _ = predicted(outcome, new)
    if family == "binomial":
        assert share_inside(1 / (1 + np.exp(-truth(new))), lower, upper) > 0.85
    else:
        assert 0.93 < share_inside(new["y"], lower, upper) < 0.995


@pytest.mark.parametrize(
    "more", [{}, {"validate": False}, {"method": "lasso", "validate": False}, {"method": "subset"}]
)
def test_intervals_cover_where_errors_are_small_and_where_they_are_large(more):
    def table(n, seed):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 3, n)
        return pl.DataFrame({"x": x, "y": 5 * x + np.exp(x / 2) * rng.standard_t(5, n)})

    new = table(4000, 1)
    _, lower, upper, _ = predicted(run({**ADDITIVE, **more}, table(1500, 0)), new, confidence=0.9)
    for part in (new["x"].to_numpy() < 1, new["x"].to_numpy() > 2):
        covered = share_inside(new["y"].filter(part), lower[part], upper[part])
        assert covered == pytest.approx(0.9, abs=0.035)


def test_missing_cells_are_filled_and_their_rows_get_wider_intervals():
    def with_gaps(table):
        return table.with_columns(
            b=pl.when(pl.int_range(pl.len()) % 4 > 0).then("b"), y=pl.col("y") + 2 * pl.col("b")
        )

    outcome, new = run(ADDITIVE, with_gaps(curved(800))), with_gaps(curved(4000, 1))
    assert (outcome.result.n_imputed, outcome.result.n_dropped) == (200, 0)
    _, lower, upper, _ = predicted(outcome, new)
    for part in (new["b"].is_null().to_numpy(), new["b"].is_not_null().to_numpy()):
        assert share_inside(new["y"].filter(part), lower[part], upper[part]) == pytest.approx(
            0.95, abs=0.035
        )


def test_noise_that_is_shared_within_subjects_is_no_finding():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(30), 20)
    table = pl.DataFrame(rng.normal(size=(30, 6))[subject]).with_columns(
        id=subject, y=rng.normal(size=30)[subject] + rng.normal(size=600) / 2
    )
    assert result({**SPEC, "cluster": "id", "folds": 3}, table)["method"] == "mean"
    assert result({**ADDITIVE, "cluster": "id", "validate": False}, table)["established"] == []
    assert (
        result({**ADDITIVE, "cluster": False, "folds": 2, "interactions": 0}, table.drop("id"))[
            "explained"
        ]
        > 0.5
    )


def test_in_time_order_only_later_rows_are_tested_and_random_walks_explain_nothing():
    walks = np.random.default_rng(1).normal(size=(300, 5)).cumsum(axis=0)
    table = (
        pl.DataFrame(walks, ["y", *"abcd"])
        .with_row_index("t")
        .sample(fraction=1, shuffle=True, seed=0)
    )
    outcome = run({**ADDITIVE, "time": "t", "folds": 3}, table)
    assert sorted(table["t"][outcome.tables["held_out"]["row"] - 1]) == list(range(150, 300))
    assert outcome.result.established == []


@pytest.mark.parametrize("method", ["lasso", "additive", "subset"])
def test_absorbed_effects_are_not_mistaken_for_slopes(method):
    rng, firm = np.random.default_rng(0), np.arange(600) % 100
    effect = 3 * rng.normal(size=100)[firm]
    x = effect + rng.normal(size=600)
    table = pl.DataFrame({"firm": firm, "x": x, "y": 2 + x - 2 * effect + rng.normal(size=600) / 2})
    outcome = run({**SPEC, "method": method, "absorb": ["firm"], "cluster": False}, table)
    assert np.std(predicted(outcome, table)[0] - table["y"].to_numpy()) < 0.5
    assert np.mean(predicted(outcome, table)[0]) == pytest.approx(table["y"].mean())
    (effect,) = outcome.result.effects
    assert np.polyfit(effect.at, effect.effect, 1)[0] == pytest.approx(1, abs=0.08)
    assert outcome.result.loss == pytest.approx(0.33, abs=0.07)


def firms(family, n_firms, years, seed=0):
    """x has a slope of ½, and the opposite sign if the firms' effects are ignored."""
    rng, firm = np.random.default_rng(seed), np.repeat(np.arange(n_firms), years)
    effect, year = rng.normal(size=n_firms)[firm], np.tile(np.arange(years), n_firms)
    x, z = rng.normal(size=(2, len(firm)))
    eta = (x + 2 * effect) / 2 - 2 * effect + year / years
    table = {"firm": firm, "year": year, "x": x + 2 * effect, "z": z}
    return pl.DataFrame(table | {"y": response(family, eta, rng)}), eta


@pytest.mark.parametrize(
    "family", ["gaussian", "binomial", "poisson", "negative_binomial", "gamma"]
)
def test_every_family_absorbs_effects_as_fit_does(family):
    table, _ = firms(family, 40, 25)
    spec = {"response": "y", "family": family, "predictors": ["x", "z"], "absorb": ["firm", "year"]}
    fit = run({**spec, "kind": "fit"}, table)
    unpenalised = {**SPEC, **spec, "method": "lasso", "lambdas": [1e-7], "validate": False}
    found = run(unpenalised, table)
    slopes = [c.estimate for c in fit.result.coefficients]
    assert [c.estimate for c in found.result.coefficients[1:]] == pytest.approx(slopes, abs=0.004)
    outcome = run({**SPEC, **spec, "folds": 3}, table)
    losses = {name: each.loss for name, each in outcome.result.methods.items()}
    assert losses.pop("mean") > max(losses.values()) and max(losses.values()) < 1.03 * min(
        losses.values()
    )
    by_fit = predict({**spec, "kind": "fit"}, table, table)["predictions"]
    assert np.median(np.abs(predicted(outcome, table)[0] / by_fit - 1)) < 0.05


def test_clusters_that_are_absorbed_are_tested_as_known_levels():
    table, eta = firms("gaussian", 400, 3)
    outcome = run({**SPEC, "predictors": ["x", "z"], "absorb": ["firm"], "cluster": "firm"}, table)
    assert outcome.result.explained == pytest.approx(0.25 / 1.35, abs=0.05)
    _, lower, upper, _ = predicted(outcome, table)
    again = response("gaussian", eta, np.random.default_rng(1))
    assert share_inside(again, lower, upper) == pytest.approx(0.96, abs=0.02)


@pytest.mark.parametrize(
    ("family", "more"),
    [
        ("gaussian", {"method": "lasso"}),
        ("gaussian", {"method": "ridge", "weights": "w"}),
        ("binomial", {"method": "elastic_net", "weights": "w"}),
        ("gaussian", {"cluster": "site", "method": "additive"}),
        ("poisson", {"time": "day", "method": "additive"}),
    ],
)
def test_a_large_factor_gives_the_model_that_its_dense_columns_would(family, more, monkeypatch):
    rng, day = np.random.default_rng(0), np.arange(1500)
    table = curved(1500).with_columns(shop=rng.integers(120, size=1500), day=day, site=day // 30)
    shared = rng.normal(size=120)[table["shop"]] + rng.normal(size=50)[day // 30]
    y = response(family, truth(table) + 0.7 * shared, rng)
    table = table.with_columns(y=y, w=rng.integers(1, 3, 1500), b=pl.col("b").shift())
    spec = {**SPEC, "predictors": ["a", {"factor": "shop"}, "b", "g"], "missing": "impute"}
    spec |= {"family": family, "cluster": False, "time": False, "folds": 3, "interactions": 0}
    spec |= {"weight_type": "frequency"} if "weights" in more else {}
    spec |= more
    job = prepared(spec, table)
    assert job.run.draw.args[0].coded.tolist() == [False, True, False, False]
    coded = job.run(no_progress)
    for module in (plan, axes):
        monkeypatch.setattr(module, "LARGE_FACTOR", 1000)
    plain = run(spec, table)
    assert coded.result.loss == pytest.approx(plain.result.loss, rel=0.005)
    found, expected = (np.array(predicted(each, table[:200])[:3]) for each in (coded, plain))
    assert np.abs(found - expected).mean() < 0.02 * expected.std()


def test_importance_is_right_for_a_column_that_alternates_down_a_long_table():
    rng, after = np.random.default_rng(0), np.arange(59_000) % 2
    x = rng.normal(size=len(after))
    table = {"after": after, "x": x, "y": 2 * after + x + rng.normal(size=len(x))}
    found = result({**SPEC, "method": "lasso", "validate": False}, table)
    assert found["importance"] == pytest.approx({"after": 0.5, "x": 0.5}, abs=0.02)


def test_an_effect_says_that_its_values_are_dates():
    days, rng = np.arange(60), np.random.default_rng(0)
    table = {"day": pl.Series(days).cast(pl.Date), "y": days / 10 + rng.normal(size=60)}
    spec = {**ADDITIVE, "predictors": ["day"], "time": False, "validate": False}
    assert result(spec, table)["effects"][0]["dates"] == ["day"]


def test_the_mean_allows_for_an_exposure_under_cloglog():
    rng = np.random.default_rng(0)
    days = rng.uniform(100, 500, 600)
    table = {"x": rng.normal(size=600), "days": days, "y": rng.exponential(300, 600) < days}
    spec = {"response": "y", "family": "binomial", "link": "cloglog", "exposure": "days"}
    found = result({**SPEC, **spec, "folds": 3}, table)
    alone = result({**spec, "kind": "fit", "predictors": []}, table)
    assert found["method"] == "mean"
    assert found["coefficients"][0]["estimate"] == pytest.approx(
        alone["coefficients"][0]["estimate"]
    )


def test_every_term_of_a_linear_winner_has_a_band():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 25))
    table = pl.DataFrame(x).with_columns(y=x @ rng.normal(size=25) / 4 + rng.normal(size=150))
    found = result({**SPEC, "folds": 3}, table)
    assert len(found["effects"]) > 15 and all(effect["lower"] for effect in found["effects"])


def test_weights_exposure_and_trials_count():
    rng = np.random.default_rng(0)
    x, size = rng.normal(size=400), rng.choice([1, 200], 400)
    cases = {
        "weights": x / 2 + rng.normal(size=400) / np.sqrt(size),
        "exposure": rng.poisson(size * np.exp(x / 2)),
        "trials": rng.binomial(size, 1 / (1 + np.exp(-x / 2))),
    }
    for field, y in cases.items():
        for method in ("ridge", "additive"):
            spec = {**SPEC, "method": method, "validate": False, field: "size"}
            (effect,) = result(spec, {"x": x, "size": size, "y": y})["effects"]
            assert np.polyfit(effect["at"], effect["effect"], 1)[0] == pytest.approx(0.5, abs=0.025)


def test_a_log_response_is_predicted_on_its_own_scale():
    table = curved(400).with_columns(pl.col("y").exp())
    centre, lower, upper, _ = predicted(run({**ADDITIVE, "response": {"log": "y"}}, table), table)
    assert np.std(np.log(centre) - truth(table)) < 0.3 and (lower > 0).all()
    assert share_inside(table["y"], lower, upper) > 0.93


def test_the_folds_give_the_same_job_however_they_are_divided():
    job = prepared({**SPEC, "folds": 3}, curved(120))
    parts = [job.run.draw(part, no_progress) for part in (range(2), range(2, 3), range(3, 4))]
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    assert job.run.summarise(joined).result == job.run(no_progress).result


def test_units_names_and_order_change_nothing():
    table = curved(300)
    other = table.select(
        pl.col("g").replace({"p": "z"}), "y", "c", b=pl.col("b") * 1e-9, a=pl.col("a") + 1e6
    )
    first, second = (result({**ADDITIVE, "folds": 2}, each) for each in (table, other))
    assert second["loss"] == pytest.approx(first["loss"], rel=1e-3)
    assert second["importance"]["a"] == pytest.approx(first["importance"]["a"], abs=1e-3)


@pytest.mark.parametrize(
    "table",
    [
        {"x": np.arange(12.0), "y": 2 * np.arange(12.0) + 1},
        {"x": np.arange(12.0), "y": [0] * 6 + [1] * 6},
        {"x": np.sin(np.arange(50.0)), "y": [0] * 49 + [1]},
        {"x": [0.0] * 29 + [1], "g": ["a"] * 29 + ["b"], "y": np.sin(np.arange(30.0))},
        {"x": np.arange(40.0), "z": np.arange(40.0) * 1000, "y": [0] * 37 + [3, 9, 400]},
        {"g": [f"g{k % 110}" for k in range(240)], "y": np.arange(240) % 110 < 40},
    ],
    ids=["exact", "separated", "one event", "constant in a fold", "copies and zeros", "levels"],
)
def test_awkward_tables_give_finite_answers(table):
    outcome = run({**SPEC, "folds": 4, "predictors": list(table)[:-1]}, table)
    assert np.isfinite([each.loss for each in outcome.result.methods.values()]).all()
    assert np.isfinite(predicted(outcome, pl.DataFrame(table))[:3]).all()


def test_built_terms_are_taken_as_they_stand():
    terms = [{"spline": "a", "df": 8}, "b", {"interact": ["b", "g"]}, "g"]
    for method in ("lasso", "additive"):
        found = result({**SPEC, "method": method, "predictors": terms, "folds": 3}, curved(500))
        assert found["effects"][0]["term"] == "spline(a)" and found["loss"] < 1.35


@pytest.mark.parametrize(
    ("more", "rows", "message"),
    [
        ({}, 9, "needs 10"),
        ({"predictors": []}, 50, "no column"),
        ({"lambdas": [0.1]}, 50, "lambdas: these need"),
        ({"standard_errors": "cluster"}, 50, "needs a `cluster`"),
        ({"time": "g", "predictors": ["a"]}, 50, "time"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_cause(more, rows, message):
    with pytest.raises(InputError, match=message):
        prepared({**SPEC, **more}, curved(rows, family="gamma"))
