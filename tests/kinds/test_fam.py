import json
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from modelsieve.errors import InputError
from modelsieve.kinds.base import Model
from modelsieve.kinds.fam import KIND
from modelsieve.schemas.base import PredictOptions
from modelsieve.schemas.limits import Limits
from modelsieve.stats.functional.regression import METHODS
from modelsieve.stats.functional.simulation import EIGENVALUES, SHAPES, Truth
from modelsieve.stats.penalised import descent
from modelsieve.stats.resampling import Independent
from testbed.curves import LONG, long_table, small_truth, wide_spec, wide_table
from tests.support.analysis import checked, example, predict, result, run

TRUTH = small_truth()
GRID = TRUTH.grid
CURVES, Y = TRUTH.draw(150, np.random.default_rng(0))
NEW, NEW_Y = TRUTH.draw(300, np.random.default_rng(1))
TABLE = wide_table(CURVES, Y)


def spec_of(method="ssefam", **more):
    quick = {"sweeps": 60} if method == "auto" else {}
    return wide_spec(GRID, method=method, **{"components": 5, "validate": False, **quick, **more})


def rmse(predictions, y):
    return np.sqrt(np.mean((np.array(predictions) - y) ** 2))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_effects_and_predicts(method):
    found, answer = result(spec_of(method), TABLE), predict(spec_of(method), TABLE, wide_table(NEW))
    effects = {effect["component"]: effect for effect in found["effects"]}
    assert {1, 3} <= set(found["selected"]) == set(effects)
    assert rmse(answer["predictions"], NEW_Y) < 0.5 * NEW_Y.std()
    assert np.mean((answer["lower"] < NEW_Y) & (answer["upper"] > NEW_Y)) > 0.88
    cosine = effects[3]
    assert rmse(cosine["value"], np.cos(2 * np.pi * np.array(cosine["zeta"]))) < 0.3
    assert np.less(cosine["lower"], cosine["upper"]).all()
    push = np.subtract(cosine["curve_up"], found["mean"])
    assert np.trapezoid(push**2, GRID) == pytest.approx(4 * found["eigenvalues"][2], rel=0.15)
    assert (found["cv_rmse"], found["baselines"]) == (None, None)
    fitted = predict(spec_of(method), TABLE, TABLE)["predictions"]
    assert rmse(fitted, Y) == pytest.approx(found["rmse"])


def test_auto_beats_pls_on_tecator():
    meats = example("meats")
    for response, pls in (("fat", 2.10), ("protein", 0.58)):
        curves = {"first": "x_001", "last": "x_100"}
        spec = {"kind": "fam", "curves": curves, "response": response, "validate": False}
        answer = predict(spec, meats[:172], meats[172:])
        assert rmse(answer["predictions"], meats[response][172:].to_numpy()) < pls


def test_cv_rmse_is_the_error_of_whole_refits():
    outcome, order = run(spec_of(validate=True), TABLE), np.argsort(Y)
    expected, means = np.empty((2, 150))
    for fold in Independent(150).folds(5, 0, index=1):
        train, test = order[fold.train], order[fold.test]
        expected[test] = predict(spec_of(), TABLE[train], TABLE[test])["predictions"]
        means[test] = Y[train].mean()
    found = outcome.result
    assert outcome.tables["fitted"]["cross_validated"].to_numpy() == pytest.approx(expected)
    assert found.cv_rmse == pytest.approx(rmse(expected, Y))
    assert found.baselines.mean == pytest.approx(rmse(means, Y))
    assert found.rmse < found.cv_rmse < found.baselines.linear < found.baselines.mean


@pytest.mark.parametrize("method", ["auto", "ssefam"])
def test_order_form_and_units_change_nothing(method):
    expected = result(spec_of(method), TABLE)
    assert result(spec_of(method), TABLE.reverse()) == expected
    shuffled = long_table(GRID, CURVES, Y).sample(fraction=1, shuffle=True, seed=0)
    assert result(spec_of(method, curves=LONG), shuffled) == expected
    rescaled = result(spec_of(method), wide_table(1e-12 * CURVES, 1e12 * Y + 1e13))
    assert rescaled["selected"] == expected["selected"]
    assert rescaled["rmse"] == pytest.approx(1e12 * expected["rmse"], rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_covariates_enter_as_ordinary_terms(method):
    rng = np.random.default_rng(2)
    age, group = rng.normal(2000, 10, 150), rng.choice(["a", "b", "c"], 150)
    table = wide_table(CURVES, Y + 0.1 * age + 2 * (group == "b"))
    table = table.with_columns(age=age, group=group, months=12 * age)
    spec = spec_of(method, covariates=["age", "group", "months"])
    found = result(spec, table)
    assert found["aliased"] == ["months"]
    assert [c["name"] for c in found["covariates"]] == ["age", "group[b]", "group[c]"]
    for covariate, true, largest in zip(
        found["covariates"], (0.1, 2, 0), (0.005, 0.1, 0.1), strict=True
    ):
        assert abs(covariate["estimate"] - true) < 3.5 * covariate["std_error"] < 3.5 * largest
    slopes = [covariate["estimate"] for covariate in found["covariates"]]
    centre = found["intercept"] + np.mean(np.c_[age, group == "b", group == "c"] @ slopes)
    assert centre == pytest.approx(table["y"].mean(), abs=0.02)
    unseen = predict(spec, table, table[:1].with_columns(group=pl.lit("z")))
    assert np.isfinite(unseen["predictions"][0]) and "'z'" in unseen["warnings"][0]


def test_a_level_that_one_curve_has_survives_validation():
    table = TABLE[:40].with_columns(group=pl.Series(["rare"] + ["a", "b", "c"] * 13))
    for method in ("auto", "fam", "gbefam"):
        assert result(spec_of(method, covariates=["group"], validate=True), table)["cv_rmse"] < 1.2


def test_a_rare_level_is_estimated_though_a_chain_starts_on_rows_without_it():
    curves, y = TRUTH.draw(4000, np.random.default_rng(10))
    rare = np.arange(4000) < 4
    table = wide_table(curves, y + 3 * rare).with_columns(group=np.where(rare, "rare", "common"))
    found = result(spec_of("auto", covariates=["group"], sweeps=200), table)
    assert found["selected"] == [1, 3]
    assert found["covariates"][0]["estimate"] == pytest.approx(3, abs=0.35)
    assert found["covariates"][0]["std_error"] == pytest.approx(found["rmse"] / 2, rel=0.25)


def test_a_prediction_does_not_depend_on_its_batch():
    model, rows = run(spec_of("auto"), TABLE).model, NEW[:4].copy()
    rows[1, 5:9], rows[2] = np.nan, np.nan
    table = wide_table(rows)
    batch = KIND.predict(model, table[:, ::-1], PredictOptions())
    singly = [KIND.predict(model, table[i], PredictOptions()).predictions[0] for i in range(4)]
    assert batch.predictions == pytest.approx(singly) and batch.predictions[2] is None
    whole = KIND.predict(model, wide_table(NEW[:4]), PredictOptions())
    assert batch.predictions[1] == pytest.approx(whole.predictions[1], abs=0.1)
    assert not whole.warnings and "Row 2: read on another grid" in batch.warnings[1]
    assert KIND.predict(model, table[:0], PredictOptions()).predictions == []
    with pytest.raises(InputError, match=r"no column 'x7'.*Send null"):
        KIND.predict(model, table.drop("x7"), PredictOptions())


def test_new_curves_on_another_grid_or_far_away_are_predicted_and_flagged():
    model = run(spec_of(curves=LONG), long_table(GRID, CURVES, Y)).model
    fine = small_truth(points=67)
    curves, y = fine.draw(100, np.random.default_rng(3))
    answer = KIND.predict(model, long_table(fine.grid, curves).reverse(), PredictOptions())
    assert answer.ids == [f"c{i}" for i in range(99, -1, -1)]
    assert rmse(answer.predictions, y[::-1]) < 0.5 * y.std()
    assert "another grid" in answer.warnings[0]
    for grid, rows, flag in (
        (GRID, 50 * NEW[:1], "extrapolation"),
        (GRID + 20, NEW[:1], "outside"),
    ):
        answer = KIND.predict(model, long_table(grid, rows), PredictOptions())
        assert np.isfinite(answer.predictions[0]) and flag in answer.warnings[0]


@pytest.mark.parametrize("share", [0.15, 0.4, 0.9])
def test_intervals_allow_for_readings_that_a_new_curve_lacks(share):
    truth, rng = small_truth(noise_variance=0.5), np.random.default_rng(9)
    model = run(spec_of("auto"), wide_table(*truth.draw(400, rng))).model
    curves, y = truth.draw(1500, rng)
    curves[:, 1:][rng.random((1500, 40)) > share] = np.nan
    answer = KIND.predict(model, wide_table(curves), PredictOptions())
    assert 0.92 < np.mean((answer.lower < y) & (y < answer.upper)) < 0.99


def test_sparse_curves_are_fitted_and_predicted():
    def thinned(curves, seed):
        return np.where(np.random.default_rng(seed).random(curves.shape) < 0.3, curves, np.nan)

    spec, table = spec_of("auto", curves=LONG), long_table(GRID, thinned(CURVES, 4), Y)
    assert result(spec, table)["estimator"] == "pace"
    answer = predict(spec, table, long_table(GRID, thinned(NEW, 5)))
    assert rmse(answer["predictions"], NEW_Y) < 0.5 * NEW_Y.std()


def test_a_log_response_is_predicted_on_its_own_scale():
    logged = predict(spec_of(response={"log": "y"}), wide_table(CURVES, np.exp(Y)), TABLE[:5])
    plain = predict(spec_of(), TABLE, TABLE[:5])
    for name in ("predictions", "lower", "upper"):
        assert np.log(logged[name]) == pytest.approx(plain[name])
    assert np.greater(logged["mean"], logged["predictions"]).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_score_with_three_values_shrinks_the_basis(method):
    rng = np.random.default_rng(6)
    level = rng.integers(3, size=60)
    table = wide_table(np.outer(level, np.sin(GRID)), 5.0 * (level == 1) + rng.normal(0, 0.1, 60))
    outcome = run(spec_of(method, validate=True), table)
    assert (outcome.result.components, outcome.result.effects[0].basis_size) == (1, 3)
    assert outcome.result.cv_rmse < 0.2
    assert "3 for component 1" in outcome.warnings[1]


@pytest.mark.parametrize("method", METHODS)
def test_fewer_curves_than_components(method):
    outcome = run(spec_of(method, components=20, validate=True), TABLE[:10])
    assert outcome.result.components == 9 and np.isfinite(outcome.result.cv_rmse)
    assert "shrank from 20 to 9" in outcome.warnings[0]


def test_tuning_chooses_only_where_every_fold_converged(monkeypatch):
    monkeypatch.setattr(descent, "MAX_SWEEPS", 3)
    outcome = run(spec_of(components=20), TABLE[:60])
    stage, grid = outcome.result.tuning.stages[0], outcome.tables["tuning"]
    assert 0 < stage.not_converged == grid["rmse"].null_count() < stage.tried
    assert stage.rmse == pytest.approx(grid["rmse"].min())
    assert "did not converge in every fold" in outcome.warnings[0]


def test_own_grids_are_used_and_the_bridge_reaches_past_the_paper_s():
    found = result(spec_of(lambdas=[0.1, 2, 0.1], smoothing=[1e-4]), TABLE)
    assert found["tuning"]["stages"][0]["tried"] == 2
    assert result(spec_of(lambdas=[1]), TABLE)["selected"] == []
    assert result(spec_of("gbefam"), TABLE)["tuning"]["stages"][0]["tried"] > 151


def test_incomplete_rows_are_dropped_and_counted():
    curves, y = CURVES.copy(), Y.copy()
    curves[0], y[1:3] = np.nan, np.nan
    outcome = run(spec_of(), wide_table(curves, y))
    assert (outcome.result.n_curves, outcome.result.n_dropped, len(outcome.warnings)) == (147, 3, 2)
    assert outcome.tables["fitted"]["row"].to_list() == list(range(4, 151))


@pytest.mark.parametrize("method", METHODS)
def test_progress_rises_and_can_stop_the_job(method):
    analysis, spec, table = checked(spec_of(method, validate=True), TABLE[:40])
    seen = []

    def watch(done, total):
        seen.append(done / total)
        if done / total > 0.5:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        analysis.prepare(spec, table, Limits()).run(watch)
    assert (
        seen == sorted(seen)
        and seen[-1] < 0.7
        and analysis.prepare(spec, table, Limits()).cost.queue
    )


@pytest.mark.parametrize(
    ("changes", "table", "message"),
    [
        ({}, TABLE[:9], "curves: too few"),
        ({}, wide_table(CURVES, np.full(150, 0.1)), "response: column 'y' is constant"),
        ({}, wide_table(CURVES, np.full(150, np.nan)), "response: column 'y' is empty"),
        ({}, wide_table(0 * CURVES + GRID, Y), "curves do not differ"),
        ({}, TABLE.with_columns(y=pl.Series(list("abc") * 50)), "response: column 'y'"),
        ({"response": "x3"}, TABLE, "response: 'x3' is a column of the curves"),
        ({"covariates": ["y"]}, TABLE, r"covariates\[0\]: 'y' is the response"),
        ({"covariates": [f"x{j}" for j in range(8)]}, TABLE[:12], "covariates: 12 curves"),
        ({"folds": 20}, TABLE[:12], "folds: 12 curves"),
        ({"bounds": [1]}, TABLE, "bounds: method ssefam has no such option"),
        ({"components": 50, "basis_size": 30}, TABLE, "basis_size: 50 components"),
        (
            {"curves": LONG},
            long_table(GRID, CURVES).with_columns(y=pl.col("x")),
            "response: column 'y' must have one value per curve, but rows 1 and 2",
        ),
    ],
)
def test_bad_input_is_refused_at_submission(changes, table, message):
    with pytest.raises(InputError, match=message):
        checked(spec_of(**changes), table)


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_awkward_tables_give_a_finite_answer_or_a_clear_error(seed):
    rng = np.random.default_rng(seed)
    n, points = rng.integers(10, 30), rng.choice([2, 3, 6, 25])
    curves = rng.choice([1e-20, 1, 1e20]) * rng.choice(
        [
            rng.lognormal(0, 2, (n, points)),
            rng.integers(1, 3, (n, points)),
            1 + np.eye(n, points),
            np.outer(rng.random(n), np.ones(points)),
        ]
    )
    y = rng.choice([rng.normal(size=n), np.eye(n)[0], curves[:, 0], rng.integers(0, 2, n)])
    copy = y.copy() if rng.random() < 0.3 else rng.normal(size=n)
    curves[rng.random(curves.shape) < rng.choice([0, 0.1, 0.6])] = np.nan
    table = wide_table(curves, y).with_columns(z=copy)
    spec = spec_of(
        str(rng.choice(list(METHODS))),
        components=int(rng.choice([1, 4, 20])),
        validate=bool(rng.random() < 0.3),
        covariates=["z"] * (rng.random() < 0.4),
        curves=wide_spec(np.arange(points))["curves"]
        | {"transform": str(rng.choice(["none", "none", "log", "derivative", "log_hazard"]))},
    )
    with suppress(InputError):
        outcome = run(spec, table)
        json.dumps([outcome.result.model_dump(), outcome.model.values], allow_nan=False)
        answer = KIND.predict(outcome.model, table, PredictOptions())
        assert answer.lower.count(None) == outcome.result.n_dropped


def test_age_structure_runs_on_log_hazards(reference_data):
    table = pl.read_csv(reference_data / "age_structure_2018.csv")
    curves = {"first": "age_0_4", "last": "age_80_plus", "span": [0, 80], "transform": "log_hazard"}
    spec = {"kind": "fam", "curves": curves, "response": {"log": "nonlife_premium_gdp_2017"}}
    found = result(spec, table)
    assert 1 in found["selected"] and found["grid"] == list(range(0, 80, 5))
    assert found["cv_rmse"] < found["baselines"]["mean"]


def test_any_text_can_name_a_column():
    table = long_table(GRID, CURVES[:30], Y[:30]).with_columns(z=pl.col("y").round() % 2)
    expected = predict(spec_of(curves=LONG, covariates=["z"]), table, table)
    table.columns = ["^a$", "^t.*$", "*", "^y$", "^intercept$"]
    curves = dict(zip(LONG, table.columns, strict=False))
    spec = spec_of(curves=curves, response="^y$", covariates=["^intercept$"])
    assert predict(spec, table, table) == expected


@pytest.mark.parametrize("method", ["ada_ssefam", "cssfam"])
def test_an_adaptive_stage_after_an_empty_first_fit_stays_tame(method):
    for seed in range(6):
        noise = np.random.default_rng(seed).normal(size=15)
        found = result(spec_of(method, components=20), wide_table(CURVES[:15], noise))
        assert found["tuning"]["stages"][1]["rmse"] < 2 * noise.std()


@pytest.mark.parametrize("method", ["auto", "ssefam"])
def test_intervals_follow_the_confidence_and_can_be_for_the_mean(method):
    truth, inside = small_truth(noise_variance=1e-6), []
    new, means = truth.draw_signal(300, np.random.default_rng(7))
    y = means + np.random.default_rng(8).normal(0, truth.sigma, 300)
    for seed in range(4):
        table = wide_table(*truth.draw(150, np.random.default_rng(seed)))
        model = run(spec_of(method), table).model

        def share(values, model=model, **options):
            answer = KIND.predict(model, wide_table(new), PredictOptions(**options))
            assert np.less_equal(answer.lower, answer.predictions).all()
            return np.mean((answer.lower < values) & (values < answer.upper))

        inside.append(
            [share(y), share(y, confidence=0.5), *(share(v, interval="mean") for v in (means, y))]
        )
    usual, half, of_means, too_narrow = np.mean(inside, axis=0)
    assert usual > 0.9 and 0.4 < half < 0.65 and of_means > 0.88 and too_narrow < 0.8
    with pytest.raises(InputError, match="model: a `fam` job has only one"):
        KIND.predict(model, TABLE, PredictOptions(model="bic"))


def test_a_first_version_record_predicts_the_same_and_takes_another_confidence():
    model = run(spec_of(), TABLE).model
    later = "version", "logistic", "confidence", "freedom", "surprises", "posterior", "sensitivity"
    values, arrays = (
        {name: part for name, part in parts.items() if not name.startswith(later)}
        for parts in (model.values, model.arrays)
    )
    old = Model(values | {"width": stats.t.ppf(0.975, 149)}, arrays)
    for options, tolerance in ((PredictOptions(), 1e-9), (PredictOptions(confidence=0.8), 0.01)):
        now, then = (KIND.predict(stored, TABLE, options) for stored in (model, old))
        assert then.upper == pytest.approx(now.upper, abs=tolerance)
    with pytest.raises(InputError, match="interval: this job predates"):
        KIND.predict(old, TABLE, PredictOptions(interval="mean"))


def test_small_effects_are_probable_though_not_selected():
    effects = {k: lambda z, k=k: SHAPES["score"](z) / k for k in range(1, 13)}
    truth = Truth(effects, 0.5, EIGENVALUES, points=60)
    table = wide_table(*truth.draw(200, np.random.default_rng(0)))
    found = result(wide_spec(truth.grid, validate=False), table)
    weak = {effect["component"] for effect in found["weak_effects"]}
    assert weak == {*found["established"], *found["probable"]} - set(found["selected"])
    assert len(weak & set(effects)) >= 2 and len(weak - set(effects)) <= 1
    assert {1, 2} <= set(found["established"]) <= set(effects) - set(found["probable"])


def test_importance_lies_where_the_curve_holds_the_signal():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 60)
    bumps = np.exp(-(((t - np.linspace(0.1, 0.9, 5)[:, None]) / 0.05) ** 2))
    heights = rng.normal(size=(150, 5))
    curves = heights * [3, 2.8, 2.6, 1, 0.9] @ bumps + rng.normal(0, 0.02, (150, 60))
    table = wide_table(curves, heights[:, 3] + rng.normal(0, 0.3, 150))
    density = np.array(result(wide_spec(t, components=8, validate=False), table)["importance"])
    assert np.trapezoid(density, t) == pytest.approx(1)
    assert np.trapezoid(density * (np.abs(t - 0.7) < 0.1), t) > 0.9
