import numpy as np
import pytest
from pytest import approx

from modelsieve.kinds.base import Finished
from modelsieve.kinds.stability import KIND
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.resampling import random_rows
from tests.support.analysis import checked, example, prepared, result, run
from tests.support.brute_force import WAGE, Oracle, gaussian

STABILITY = {"kind": "stability", "response": "y"}


def mixed_table(n=60):
    table = gaussian(n, 6, rho=0.5, signal=[1, 0.4, 0.3])
    return table | {"g": np.resize([*"abc"], n), "w": np.linspace(0.5, 2, n)}


NAMES = [*(f"x{j}" for j in range(6)), "g"]


def test_the_wage_study():
    spec = {"kind": "stability", **WAGE, "search": "nested", "train_size": 500}
    analysis, filled, table = checked(spec, example("wage"))
    assert analysis.prepare(filled, table, Limits()).cost.queue
    outcome = run(spec, table)
    shares = {name: own.models[0] for name, own in outcome.result.criteria.items()}
    assert all(share.terms == WAGE["predictors"] for share in shares.values())
    assert shares["aic"].frequency > 0.995 and shares["loo"].frequency > 0.995
    assert shares["bic"].frequency == approx(0.99, abs=0.009)
    assert outcome.tables["replicates"].height == 1000


@pytest.mark.parametrize("criteria", [["aic", "cp"], ["loo", "bic"]])
def test_each_replicate_equals_a_plain_loop(criteria):
    table = mixed_table()
    spec = {**STABILITY, "predictors": NAMES, "weights": "w", "criteria": criteria}
    outcome = run({**spec, "replicates": 5, "train_size": 40, "seed": 7}, table)
    oracle, lines = Oracle(table, NAMES, "w"), outcome.tables["replicates"]
    for line, rows in zip(lines.to_dicts(), random_rows(60, 40, 7, range(5)), strict=True):
        inner = Oracle({name: values[rows] for name, values in table.items()}, NAMES, "w")
        for name in criteria:
            chosen = min(inner.models(), key=lambda model: inner.score(model, name))
            error = np.delete(oracle.fit(chosen, rows)[2], rows).sum()
            assert line[f"{name}_terms"] == " + ".join(chosen)
            assert line[f"{name}_test_mse"] == approx(error / np.delete(oracle.w, rows).sum())
    first, second = (lines[f"{name}_test_mse"].to_numpy() for name in criteria)
    (pair,), sd = outcome.result.comparisons, np.std(first - second, ddof=1)
    assert (pair.difference.mean, pair.difference.sd) == approx((np.mean(first - second), sd))
    assert pair.corrected_se == approx(sd * (1 / 5 + 20 / 40) ** 0.5)
    assert pair.same_model + pair.first_wins + pair.second_wins == approx(1)


def test_the_bootstrap_equals_a_plain_loop():
    table = mixed_table()
    spec = {**STABILITY, "predictors": NAMES, "criteria": ["bic"], "keep": ["x4"], "replicates": 8}
    own = result({**spec, "resample": "bootstrap"}, table)["criteria"]["bic"]
    oracle, errors, drawn = Oracle(table, NAMES), [], []
    for rows in random_rows(60, 60, 0, range(8), replace=True):
        inner = Oracle({name: values[rows] for name, values in table.items()}, NAMES)
        chosen = min(inner.models(["x4"]), key=lambda model: inner.score(model, "bic"))
        b, _, squares = oracle.fit(chosen, rows)
        errors.append(np.delete(squares, rows).mean())
        drawn.append(dict(zip(["intercept", *chosen], b, strict=False)))
    assert own["test_mse"]["mean"] == approx(np.mean(errors))
    for coefficient in (c for c in own["coefficients"] if "[" not in c["name"]):
        values = [line.get(coefficient["name"], 0) for line in drawn]
        expected = np.mean(values), *np.quantile(values, [0.025, 0.975])
        assert (coefficient["mean"], coefficient["lower"], coefficient["upper"]) == approx(expected)
    assert own["term_frequency"]["x4"] == 1 and list(own["term_frequency"]) == NAMES


def test_cross_validation_in_a_resample_never_sees_a_copy_of_the_held_out_row():
    spec = {**STABILITY, "search": "nested", "resample": "bootstrap", "replicates": 60}
    found = result({**spec, "criteria": ["aic", "loo", "kfold"]}, gaussian(60, 15))
    sizes = {name: own["n_terms"]["mean"] for name, own in found["criteria"].items()}
    assert max(sizes["loo"], sizes["kfold"]) < sizes["aic"] / 2


@pytest.mark.parametrize("resample", ["split", "bootstrap"])
@pytest.mark.parametrize(
    ("search", "criteria"),
    [
        ("nested", ["bic", "loo", "kfold", "mccv"]),
        ("exhaustive", ["aic", "ebic"]),
        ("auto", ["loo"]),
        ("stepwise", ["bic"]),
        ("lasso", ["cp"]),
    ],
)
def test_results_do_not_depend_on_how_replicates_are_split(search, criteria, resample):
    options = {"search": search, "criteria": criteria, "resample": resample, "splits": 5}
    analysis, spec, table = checked({**STABILITY, **options, "replicates": 12}, mixed_table(31))
    whole = analysis.prepare(spec, table, Limits()).run.draw(range(12), no_progress)
    ranges = range(1), range(1, 8), range(8, 12)
    parts = [analysis.prepare(spec, table, Limits()).run.draw(part, no_progress) for part in ranges]
    for name, values in whole.items():
        assert np.array_equal(values, np.concatenate([part[name] for part in parts])), name
    other = analysis.prepare(spec.model_copy(update={"seed": 1}), table, Limits()).run.draw(
        range(12), no_progress
    )
    assert not np.array_equal(whole["mse"], other["mse"])


def test_resamples_of_one_row_or_of_every_row_are_counted():
    spec = {**STABILITY, "resample": "bootstrap", "criteria": ["mccv", "kfold"], "replicates": 60}
    warnings = " ".join(run({**spec, "predictors": []}, {"y": [1.0, 2.0, 4.0]}).warnings)
    assert "no model had a `mccv` score" in warnings and "held every row" in warnings


def test_a_level_that_a_split_lacks_is_counted_and_its_name_does_not_matter():
    table, level = gaussian(30, 1), np.r_[np.arange(29) % 2, 2]
    table["y"] = table["y"] + 4 * level
    spec = {**STABILITY, "search": "nested", "criteria": ["aic"], "replicates": 50}
    last = run(spec, table | {"g": np.array([*"abz"])[level]})
    first = run(spec, table | {"g": np.array([*"bca"])[level]})
    lacking = (random_rows(30, 21, 0, range(50)) != 29).all(axis=1)
    assert last.tables["replicates"]["aliased"].to_list() == lacking.tolist()
    assert last.result.n_aliased == lacking.sum() and "rare level" in last.warnings[-1]
    errors = [own.result.criteria["aic"].test_mse.mean for own in (first, last)]
    assert errors[0] == approx(errors[1])


def test_a_response_with_no_mean_is_tested_by_its_deviance():
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, 150))
    table = {"x": x, "z": z, "t": random.exponential(np.exp(-x)), "s": random.random(150) < 0.8}
    spec = {"kind": "stability", "response": {"duration": "t", "status": "s"}, "replicates": 20}
    job = prepared(spec | {"resample": "bootstrap", "criteria": ["bic"]}, table)
    outcome = job.run(no_progress)
    found, own = outcome.result, outcome.result.criteria["bic"]
    assert own.test_mse.mean is None and own.test_deviance.mean < found.mean_only.mean
    assert "intercept" not in [c.name for c in own.coefficients] and not outcome.warnings
    said = " ".join(KIND.report(Finished(job.spec, found, outcome.tables)).answer())
    assert "mean test deviance" in said and "n/a" not in said
