import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import no_progress
from tests.support.analysis import checked, example, result, run


def simulation(design, **options):
    return {"kind": "simulate", "design": {"type": "linear", **design}, **options}


@pytest.mark.parametrize(
    ("coefficients", "loo", "mccv"),
    [
        ([0, 0, 4, 0], 0.484, 0.934),
        ([0, 0, 4, 8], 0.641, 0.947),
        ([9, 0, 4, 8], 0.801, 0.965),
        ([9, 6, 4, 8], 0.985, 0.948),
    ],
)
def test_shaos_table(reference_data, coefficients, loo, mccv):
    design = {"dataset": "shao", "intercept": 2, "coefficients": coefficients}
    spec = simulation(design, criteria=["loo", "mccv"])
    table = pl.read_csv(reference_data / "shao_1993_x.csv")
    assert checked(spec, table)[1].validation_size == 25
    methods = result(spec, table)["methods"]
    assert methods["loo"]["exact_rate"] == approx(loo, abs=0.05)
    assert methods["mccv"]["exact_rate"] == approx(mccv, abs=0.025)


def test_rates_and_errors_match_theory_on_a_stored_x():
    design = {"dataset": "wage", "predictors": ["IQ", "educ"], "coefficients": {"educ": 1}}
    found = result(simulation({**design, "sigma": 2}, criteria=["aic"]), example("wage").head(50))
    aic, overfits = found["methods"]["aic"], stats.f.sf(47 * np.expm1(2 / 50), 1, 47)
    assert found["true_terms"] == ["educ"] and aic["tpr"]["mean"] == 1
    assert aic["overfit_rate"] == approx(overfits, abs=3 * aic["exact_rate_se"])
    assert aic["selected_counts"] == {"IQ": round(1000 * aic["fpr"]["mean"]), "educ": 1000}
    assert found["oracle_rmspe"]["mean"] == approx(2 * (1 + 2 / 50) ** 0.5, abs=0.005)


@pytest.mark.parametrize("structure", ["autoregressive", "equal"])
def test_a_drawn_x_has_the_correlation_asked_for(structure):
    design = {"n": 400, "coefficients": [0, 0, 3], "correlation": 0.8, "structure": structure}
    spec = simulation(design, models=[["x1"]], criteria=["bic"], replicates=50)
    outcome, r = run(spec), 0.8 if structure == "equal" else 0.64
    method = outcome.result.methods["bic"]
    assert method.ise.mean == approx(9 * (1 - r**2), rel=0.03)
    assert method.rmse.mean == approx(method.rmspe.mean, rel=0.03)
    assert method.underfit_rate == 1 and "not among the candidates" in outcome.warnings[0]


def test_kept_terms_do_not_move_the_truth_and_ranges_do_not_matter():
    design = {"coefficients": [2, 0, 0, 0, 0, 0, 0, 0, 2], "correlation": 0.5, "sigma": 0.1}
    spec = simulation(design, criteria=["bic", "kfold"], replicates=6)
    kept = result({**spec, "keep": ["x9"]})
    assert kept["true_terms"] == ["x1", "x9"]
    assert kept["methods"]["bic"]["ise"] == approx(result(spec)["methods"]["bic"]["ise"])
    analysis, filled, table = checked(spec)
    whole, part = (
        analysis.prepare(filled, table, Limits()).run.draw(r, no_progress)
        for r in (range(6), range(4, 6))
    )
    assert all(np.array_equal(whole[name][4:], part[name]) for name in whole)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"dataset": "d", "coefficients": [1]}, "there are 1, but X has 2 columns"),
        ({"dataset": "d", "coefficients": {"c": 1}}, "no column 'c'"),
        ({"dataset": "d", "coefficients": [1, 1], "n": 9}, "design.n: "),
        ({"coefficients": {"x1": 1}}, "needs a list"),
        ({"coefficients": [1], "predictors": ["a"]}, "design.predictors: "),
        ({"coefficients": [1], "structure": "equal", "correlation": -0.9}, "design.correlation"),
    ],
)
def test_a_bad_design_is_refused_with_its_cause(design, message):
    with pytest.raises(InputError, match=message):
        checked(simulation(design), {"a": [1, 2, 3, 4], "b": [0, 1, 1, 0]})


@pytest.mark.parametrize(
    ("design", "beside"),
    [
        ({"intercept": 2, "coefficients": [0, 4]}, {"dataset": "d"}),
        ({"dataset": "d", "intercept": 2, "coefficients": [0, 4]}, {"dataset": "d"}),
        ({"dataset": "d", "intercept": True, "coefficients": [2, 0, 4]}, {}),
        ({"dataset": "d", "coefficients": {"intercept": 2, "b": 4}}, {}),
    ],
)
def test_the_ways_to_write_one_design_agree(design, beside):
    filled = checked(simulation(design, **beside), {"a": [1, 2, 3, 4], "b": [0, 1, 1, 0]})[1].design
    assert (filled.dataset, filled.intercept, filled.coefficients) == ("d", 2, [0, 4])


def test_two_different_datasets_are_refused():
    with pytest.raises(ValueError, match="differ"):
        checked(simulation({"dataset": "d", "coefficients": [1]}, dataset="e"))


@pytest.mark.parametrize(
    ("response", "dispersion"),
    [
        ({"family": "binomial"}, 1),
        ({"family": "binomial", "link": "probit", "trials": 5}, 1 / 5),
        ({"family": "binomial", "link": "cloglog"}, 1),
        ({"family": "poisson"}, 1),
        ({"family": "negative_binomial", "theta": 2}, 1),
        ({"family": "gamma", "shape": 4}, 1 / 4),
    ],
)
def test_every_family_matches_large_sample_theory(response, dispersion):
    """AIC takes a needless term where χ² > 2, and k coefficients cost k/n of deviance a row."""
    design = {"n": 500, "correlation": 0.4, "coefficients": [0.5, 0, -0.5, 0, 0], **response}
    found = run(simulation(design, criteria=["aic"], replicates=250)).result.methods["aic"]
    assert found.underfit_rate < 0.01
    assert found.fpr.mean == approx(stats.chi2.sf(2, 1), abs=0.045)
    expected = dispersion * (3 + 3 * stats.chi2.sf(2, 3)) / 500
    assert found.excess_deviance.mean == approx(expected, rel=0.15)
    assert found.rmse.mean == approx(found.rmspe.mean, rel=0.03)


def test_a_stored_x_gives_a_probabilitys_errors():
    table = pl.DataFrame({"x": [0.0, 1.0] * 200})
    design = {"dataset": "d", "family": "binomial", "coefficients": [2.0]}
    found = run(simulation(design, criteria=["bic"], replicates=300), table).result.methods["bic"]
    p = 1 / (1 + np.exp(-np.array([0.0, 2.0])))
    variance = (p * (1 - p)).mean()
    assert found.ise.mean == approx(variance / 200, rel=0.2)
    assert found.rmspe.mean == approx(np.sqrt(variance + found.ise.mean), rel=1e-4)


def test_tiny_samples_that_separate_or_have_no_events_still_give_finite_errors():
    design = {"n": 12, "family": "binomial", "intercept": -3, "coefficients": [3, 0, 0]}
    found = run(simulation(design, replicates=60)).result
    assert all(0 < own.excess_deviance.mean < 2 for own in found.methods.values())


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"family": "poisson", "link": "probit"}, "design.link"),
        ({"family": "poisson", "theta": 2}, "design.theta: it describes a `negative_binomial`"),
        ({"family": "binomial", "sigma": 2}, "design.sigma"),
        ({"trials": 3}, "design.trials"),
        ({"family": "gamma", "intercept": 100}, "log scale"),
    ],
)
def test_a_response_that_cannot_be_drawn_is_refused_with_its_cause(design, message):
    with pytest.raises(InputError, match=message):
        checked(simulation({"coefficients": [1, 0], **design}))
