"""`select` and `stability` with missing values, clusters, time order and fixed effects."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx

from modelsieve.errors import InputError
from modelsieve.kinds.select.study import whole
from modelsieve.kinds.select.validation import ValidatedSearch, outer_folds
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.least_squares import reduce, solve
from modelsieve.stats.linear.whitening import (
    Occasions,
    SharedState,
    estimate_correlation,
    whiten_in_turn,
)
from modelsieve.stats.resampling import fold_labels
from testbed.dependence import COUNTRIES, panel, ratings, waves
from testbed.evidence import AWKWARD, FAMILIES, Design
from tests.support.analysis import checked, example, predict, prepared, result, run
from tests.support.brute_force import WAGE, gaussian
from tests.support.reports import build

SELECT = {"kind": "select", "response": "y"}
QUICK = {**SELECT, "search": "forward", "criteria": ["bic"]}


def covered(answer, y):
    return np.mean((np.array(answer["lower"]) <= y) & (y <= np.array(answer["upper"])))


@pytest.mark.parametrize("timed", [False, True])
def test_whitening_gives_generalised_least_squares(timed):
    random = np.random.default_rng(0)
    clusters, times = random.integers(6, size=60), random.integers(9, size=60) * timed
    x, y, w = random.normal(size=(60, 2)), random.normal(size=60), random.uniform(0.5, 2, 60)
    shared = (clusters[:, None] == clusters) * 1.5 * 0.7 ** np.abs(times[:, None] - times)
    sigma = shared + np.diag(1 / w)
    occasions = Occasions.of(60, clusters, times if timed else None)
    data, log_determinant = whiten_in_turn(Data.of(x, y, w), [(occasions, SharedState(1.5, 0.7))])
    ours, theirs = solve(reduce(data)), sm.GLS(y, sm.add_constant(x), sigma).fit()
    assert ours.coefficients == approx(theirs.params) and ours.rss == approx(theirs.ssr)
    assert log_determinant == approx(-np.linalg.slogdet(sigma)[1])


def test_whitening_in_turn_keeps_the_likelihood():
    """The map's own Jacobian gives its log determinant."""
    units, times, n = np.repeat(np.arange(4), 5), np.tile(np.arange(5), 4), 20
    weights = np.random.default_rng(0).uniform(0.5, 2, n)
    steps = [
        (Occasions.of(n, units, times), SharedState(2.0, 0.7)),
        (Occasions.of(n, None, times), SharedState(0.5, 0.3)),
    ]
    data, log_determinant = whiten_in_turn(Data.of(np.eye(n), np.zeros(n), weights), steps)
    root = whole(data)[:, :-1] * np.sqrt(data.weights)[:, None]
    assert log_determinant == approx(2 * np.linalg.slogdet(root)[1])


@pytest.mark.parametrize("layout", [COUNTRIES, {"units": 6, "periods": 25}, {}])
def test_a_panels_lasting_errors_and_shared_shocks_establish_no_noise(layout):
    random = np.random.default_rng(1)
    tables = (panel(random, **layout, rho=0.8, shocks=1) for _ in range(25))
    found = [set(result(QUICK, table)["averaging"]["established"]) for table in tables]
    assert all("x0" in terms for terms in found)
    assert sum(bool(terms & {"x1", "x2", "x3"}) for terms in found) <= 4


@pytest.mark.parametrize("draw", [waves, ratings])
def test_a_trait_of_years_or_items_is_judged_by_their_number_and_not_by_the_rows(draw):
    random = np.random.default_rng(1)
    found = [result(QUICK, draw(random))["averaging"]["established"] for _ in range(25)]
    assert sum(terms != ["x0"] for terms in found) <= 4


def test_a_panels_own_effects_stay_candidates():
    table = panel(np.random.default_rng(0), **COUNTRIES, shocks=2)
    table = table.with_columns(y=pl.col("y") + pl.col("country").rank("dense"))
    found = result({**QUICK, "predictors": ["country", {"factor": "year"}, "x0", "x2"]}, table)
    assert found["best"]["bic"]["terms"] == ["country", "year", "x0"]


def test_the_clusters_variance_is_that_of_a_mixed_model():
    table = Design(240, 4, 0.0, (8, 8), cluster_size=8).draw(0)[0]
    x, y, clusters = table[:, :4].to_numpy(), table["y"].to_numpy(), table["subject"].to_numpy()
    mixed = sm.MixedLM(y, sm.add_constant(x), clusters).fit(reml=True)
    triangle = reduce(data := Data.of(x, y))
    ours = estimate_correlation(data, triangle, solve(triangle), Occasions.of(240, clusters, None))
    assert ours.ratio == approx(mixed.cov_re[0, 0] / mixed.scale, rel=0.06)


def test_scattered_gaps_cost_no_rows_and_every_row_is_predicted():
    table, options, truth = AWKWARD["8% missing"].draw(0)
    found = result(QUICK | options, table)
    assert found["n_rows"] == 500 and found["n_imputed"] > 400
    assert set(found["averaging"]["established"]) <= {name for name in truth if truth[name]}
    assert len(found["averaging"]["established"]) >= 3
    assert None not in predict(QUICK | options, table, table, model="average")["upper"]
    assert result(QUICK | options | {"missing": "drop"}, table)["n_rows"] < 80


def test_imputation_is_learnt_without_the_held_out_rows():
    """One held-out row's predictors are changed, and no other row of its fold may notice."""
    table = gaussian(60, 3, rho=0.9, signal=[1, 1, 1])
    first, *others = np.flatnonzero(fold_labels(60, 3, 0, 2**32) == 0)
    table["x0"][others] = np.nan
    errors = []
    for value in (0.0, 30.0):
        table["x1"][first], table["x2"][first] = value, -value
        spec = {**SELECT, "models": [["x0", "x1", "x2"]], "criteria": ["bic"], "folds": 3}
        errors.append(held_out_predictions(spec, pl.DataFrame(table, nan_to_null=True))[others])
    assert errors[0] == approx(errors[1])


def held_out_predictions(spec, table):
    run = prepared(spec, table).run
    draws = run.draw(range(run.count), no_progress)
    held_out = ValidatedSearch.of(outer_folds(run.draw.args[0]), draws).held_out
    return held_out.by_row("bic", table.height)


@pytest.mark.parametrize(
    ("name", "field", "column", "unit"),
    [
        ("clusters, noise", "cluster", "subject", "clusters"),
        ("time order, noise", "time", "day", "periods"),
    ],
)
def test_dependent_noise_is_found_and_claims_no_skill(name, field, column, unit):
    table, options, _ = AWKWARD[name].draw(1)
    spec = QUICK | options
    assert getattr(checked(spec, table)[1], field) == column
    built, found = build(spec, table), result(spec, table)
    assert column in built.answer[0] and found["validation"]["held_out"] == unit
    assert found["averaging"]["established"] == []
    assert found["validation"]["criteria"]["bic"]["gain"] < 0.03
    fooled = result(spec | {"cluster": False, "time": False}, table)
    assert fooled["validation"]["criteria"]["bic"]["gain"] > 0.05

    stability = spec | {"kind": "stability", "replicates": 40}
    shares = result(stability, table)["criteria"]["bic"]["term_frequency"]
    assert max(shares.values()) < 0.9


@pytest.mark.parametrize("resample", ["split", "bootstrap"])
@pytest.mark.parametrize("name", ["clusters", "time order", "panel", "8% missing"])
def test_stability_takes_every_criterion_on_awkward_tables(name, resample):
    table, options, truth = AWKWARD[name].draw(2)
    spec = QUICK | options | {"kind": "stability", "replicates": 3, "resample": resample}
    found = result(spec | {"criteria": ["bic", "loo", "kfold", "mccv"], "splits": 3}, table)
    strongest = max(truth, key=lambda name: abs(truth[name]))
    for own in found["criteria"].values():
        assert own["term_frequency"][strongest] == 1 and 0 < own["test_mse"]["mean"] < 4


def two_way_panel(seed=0):
    random = np.random.default_rng(seed)
    firm, year = np.arange(600) // 3, np.arange(600) % 3
    effect, table = 3 * random.normal(size=200)[firm] + year, gaussian(600, 8, seed, signal=[0.5])
    table["x1"], table["y"] = table["x1"] + effect, table["y"] + effect
    return table | {"firm": firm, "year": year}


def test_absorbed_effects_are_as_kept_factors():
    table, names = two_way_panel(), [f"x{j}" for j in range(8)]
    spec = {**SELECT, "predictors": names, "absorb": ["firm", "year"], "cluster": False}
    found = result(spec, table)
    assert found["averaging"]["established"] == found["best"]["bic"]["terms"] == ["x0"]
    dummies = [{"factor": "firm"}, {"factor": "year"}]
    alone = result({"kind": "fit", "response": "y", "predictors": ["x0", *dummies]}, table)
    assert found["fit"]["coefficients"][0]["estimate"] == approx(
        alone["coefficients"][1]["estimate"]
    )
    assert found["validation"]["criteria"]["bic"]["mse"] == approx(
        alone["scores"]["loo"] / 600, rel=0.03
    )
    for model in ("bic", "average"):
        predicted = np.array(predict(spec, table, table, model=model)["predictions"])
        assert np.mean((predicted - table["y"]) ** 2) == approx(2 / 3, rel=0.15)
    stability = result(spec | {"kind": "stability", "replicates": 10}, table)
    assert stability["criteria"]["bic"]["test_mse"]["mean"] == approx(1.5, rel=0.2)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("options", [{"cluster": "firm"}, {"absorb": ["firm"], "cluster": False}])
def test_other_families_take_clusters_and_absorbed_effects(family, options):
    random, table = np.random.default_rng(0), gaussian(800, 5)
    table["firm"] = np.arange(800) // 20
    eta = 0.6 * table["x0"] + 0.7 * random.normal(size=40)[table["firm"]]
    table["y"] = (
        random.poisson(np.exp(eta)) if family == "poisson" else eta > random.logistic(size=800)
    )
    spec = {**SELECT, "family": family, "predictors": [f"x{j}" for j in range(5)], **options}
    found = result(spec, table)
    assert found["averaging"]["established"] == ["x0"]
    assert 0.02 < found["validation"]["average"]["gain"] < 0.4
    mean = np.mean(predict(spec, table, table, model="average")["predictions"])
    assert mean == approx(np.mean(table["y"]), rel=0.1)
    stability = result(spec | {"kind": "stability", "replicates": 4}, table)["criteria"]["bic"]
    assert stability["term_frequency"]["x0"] == 1 and stability["test_deviance"]["mean"] > 0.5


def test_a_yes_or_no_response_is_validated_by_deviance_and_auc():
    table, options, _ = FAMILIES["logistic"].draw(0)
    spec = QUICK | options | {"family": "auto"}
    errors = result(spec, table)["validation"]
    assert errors["mean_only"]["auc"] == 0.5 and 0.7 < errors["criteria"]["bic"]["auc"] < 0.9
    share = table["y"].mean()
    entropy = -2 * (share * np.log(share) + (1 - share) * np.log(1 - share))
    assert errors["mean_only"]["deviance"] == approx(entropy, rel=1e-3)
    assert any("AUC" in sentence for sentence in build(spec, table).answer)
    with pytest.raises(InputError, match="`cp` is for the Gaussian"):
        run(spec | {"criteria": ["cp"]}, table)


def test_a_separating_term_is_established():
    table = gaussian(60, 6)
    table["y"] = table["x0"] > 0
    assert result(SELECT, table)["averaging"]["established"] == ["x0"]


def test_prediction_intervals_are_calibrated_where_the_search_overfits():
    shares = []
    for seed in range(8):
        table = pl.DataFrame(gaussian(570, 40, seed, rho=0.5, signal=[1, 0.5]))
        spec, new = {**QUICK, "criteria": ["aic"]}, table[70:]
        answers = (predict(spec | {"validate": on}, table[:70], new) for on in (True, False))
        shares.append([covered(answer, new["y"].to_numpy()) for answer in answers])
    calibrated, textbook = np.mean(shares, axis=0)
    assert 0.92 <= calibrated <= 0.985 and textbook < 0.88


def test_predict_takes_any_criterion_or_the_average():
    spec, wage = {"kind": "select", **WAGE}, example("wage")
    found, rows = result(spec, wage), wage.head(4)
    for name in ("bic", "aic"):
        alone = {"kind": "fit", "response": "lwage", "predictors": found["best"][name]["terms"]}
        ours = predict(spec, wage, rows, **({} if name == "bic" else {"model": name}))
        assert ours["predictions"] == approx(predict(alone, wage, rows)["predictions"])
    b = {c["name"]: c["estimate"] for c in found["averaging"]["coefficients"]}
    expected = b.pop("intercept") + rows.select(list(b)).to_numpy() @ list(b.values())
    average = predict(spec, wage, rows, model="average", interval="mean")
    assert average["predictions"] == approx(expected)
    winner = predict(spec, wage, rows, interval="mean")
    assert all(np.less_equal(winner["lower"], average["lower"]))
    with pytest.raises(InputError, match=r"no model 'cp'.+It has bic, aic, loo and average"):
        predict(spec, wage, rows, model="cp")


def test_stability_takes_a_select_spec_and_drops_what_it_cannot_use():
    spec = checked({"kind": "select", **WAGE, "top": 3}, example("wage"))[1].model_dump(mode="json")
    echoed = checked(spec | {"kind": "stability"}, example("wage"))[1].model_dump()
    assert echoed["criteria"] == spec["criteria"] and not {"top", "validate", "fdr"} & set(echoed)


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial", "cox"])
def test_the_folds_give_the_same_job_however_they_are_divided(family):
    random = np.random.default_rng(0)
    x = random.normal(size=(4, 150))
    y = 1 + random.poisson(np.exp(x[0] + x[1] ** 2 / 4) * random.gamma(3, 1, 150))
    table = pl.DataFrame(x.T).with_columns(y=y, seen=random.random(150) < 0.8)
    response = {"duration": "y", "status": "seen"} if family == "cox" else "y"
    job = prepared({"kind": "select", "response": response, "family": family, "folds": 3}, table)
    parts = [job.run.draw(part, no_progress) for part in (range(1), range(1, 3))]
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    assert job.run.finish(joined, no_progress).result == job.run(no_progress).result
