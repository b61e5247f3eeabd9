"""The fitter of the likelihood families against `fit`'s IRLS, and its tree against brute force."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import erfcx

from modelsieve.stats.families import elementary
from modelsieve.stats.resampling import Split
from modelsieve.stats.search.candidates import Candidates
from tests.support.likelihood import (
    FAMILIES,
    Case,
    awkward_case,
    plain_case,
    search_and_brute_force,
)

every_family = pytest.mark.parametrize("name", FAMILIES)


def test_the_elementary_functions_are_those_of_the_c_library():
    random = np.random.default_rng(0)
    for x in [0.0, *random.uniform(-340, 340, 300), *random.normal(size=300)]:
        assert elementary.exp(x) == pytest.approx(math.exp(x), rel=1e-15 * (2 + abs(x)), abs=0)
        y = math.exp(x)
        assert elementary.log(y, y - 1) == pytest.approx(math.log(y), rel=1e-15, abs=0)
    assert elementary.log(1.0, 1e-20) == pytest.approx(1e-20, rel=1e-15, abs=0)
    for z in [0.0, *np.geomspace(1e-3, 1e6, 200)]:
        mills = math.sqrt(math.pi / 2) * erfcx(z / math.sqrt(2))
        assert elementary.mills_ratio(z) == pytest.approx(mills, rel=1e-13, abs=0)


@every_family
def test_a_list_of_models_has_the_likelihoods_that_irls_finds(name):
    for seed in range(8):
        case = awkward_case(name, seed)
        fitter, models = case.fitter(), case.candidates.all_models[seed::53]
        fits = fitter.fit(models)
        for model, misfit, rank in zip(
            models, fitter.misfit(fits.deviance)[0], fits.rank[0], strict=True
        ):
            fit = case.by_irls(model)
            deviance = fit.family.deviance(case.y, fit.eta, case.prior)
            expected = -2 * fit.family.log_likelihood_at(deviance, case.y, case.prior, case.trials)
            assert (misfit, rank) == (pytest.approx(expected, abs=1e-4), fit.solution.rank), seed


@every_family
def test_estimates_and_test_errors_are_those_of_a_fit_to_the_training_rows(name):
    case = plain_case(name, 200, 4)
    random = np.random.default_rng(1)
    case = replace(case, x=case.x + 50, weights=random.uniform(1, 2, 200), offset=case.x[:, 1] / 4)
    model = np.array([True, False, True, True])
    splits = case.fitter().samples.splitter.bootstraps(0, range(2))
    parts = case.fitter().divided(splits, range(2), with_replacement=True)
    fits = parts.fit(model[None], coefficients=True)
    errors = parts.test(fits)
    for s, split in enumerate(splits):
        fit = case.by_irls(model, np.bincount(split.train, minlength=200))
        estimates = parts.estimates(fits)[s, 0]
        assert estimates[[0, 1, 3, 4]] == pytest.approx(fit.solution.coefficients, rel=1e-5)
        y, eta, weights = case.y[split.test], fit.eta[split.test], case.weights[split.test]
        misses = y - fit.family.mean(eta)
        assert errors.squares[s, 0] == pytest.approx(weights @ misses**2, rel=1e-5)
        best = FAMILIES["poisson"] if name == "negative_binomial" else fit.family
        deviance = fit.family.deviance(y, eta, weights)
        if name == "negative_binomial":
            own = fit.family.log_likelihood_at(deviance, y, weights)
            deviance = 2 * (best.log_likelihood_at(0, y, weights) - own)
        assert errors.deviance[s, 0] == pytest.approx(deviance, rel=1e-5)


@every_family
def test_the_tree_finds_what_brute_force_does(name):
    for seed in range(24):
        case = awkward_case(name, seed)
        limits = {"kept": seed % 5 == 4, "most": 4 if seed % 7 == 6 else 9}
        fitter = replace(case, candidates=replace(case.candidates, **limits)).fitter()
        if seed % 3 == 2:
            splits = fitter.samples.splitter.bootstraps(seed, range(1))
            fitter = fitter.divided(splits, range(1), with_replacement=True)
        criterion = ("aic", "bic", "aicc", "ebic")[seed % 4]
        found, expected = search_and_brute_force(fitter, criterion, 1 + 4 * (seed % 2))
        assert found == pytest.approx(expected, abs=1e-4), seed


@every_family
def test_the_tree_finds_the_best_twenty_among_many_close_rivals(name):
    fitter = plain_case(name, 150, 11, strength=0.15).fitter()
    found, expected = search_and_brute_force(fitter, "aic", 20)
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["logit", "poisson", "gamma"])
def test_the_bound_of_a_tall_table_loses_none_of_the_best(name):
    fitter = plain_case(name, 30_000, 7, strength=0.015).fitter()
    found, expected = search_and_brute_force(fitter, "aic", 10)
    assert found == pytest.approx(expected, abs=1e-5)


def exact_loo(fitter, models):
    rows, total = np.arange(fitter.n), 0
    for some in fitter.batches(range(fitter.n), fitter.n):
        parts = fitter.divided([Split(fitter.n, np.delete(rows, i)) for i in some], some)
        total += parts.test(parts.fit(models, coefficients=True)).deviance.sum(axis=0)
    return total


@every_family
def test_one_step_comes_near_leave_one_out(name):
    """Within a tenth of what holding out adds. The negative binomial's θ is not refitted."""
    fitter = plain_case(name, 200, 8).fitter()
    models = np.arange(8) < np.array([[2], [5], [8]])
    fits, exact = fitter.fit(models, loo=True), exact_loo(fitter, models)
    shortfall = exact - fits.loo[0]
    if name == "negative_binomial":
        assert np.ptp(shortfall) < 1 and (np.abs(shortfall) < 4).all()
    else:
        assert (np.abs(shortfall) < 0.1 * (exact - fits.deviance[0])).all()


def with_factor(name, levels, seed=0):
    case = plain_case(name, len(levels), 1, seed)
    x = np.hstack((case.x, np.eye(max(levels) + 1)[levels][:, 1:]))
    return replace(case, x=x, candidates=Candidates.of([1, max(levels)]))


@pytest.mark.parametrize("name", ["logit", "poisson", "gamma"])
def test_a_level_of_one_row_is_left_out_as_an_average_level(name):
    fitter = with_factor(name, [0] * 60 + [1] * 60 + [2]).fitter()
    both = np.ones((1, 2), bool)
    assert fitter.fit(both, loo=True).loo[0] == pytest.approx(exact_loo(fitter, both), abs=0.5)


@pytest.mark.parametrize("name", ["logit", "poisson"])
def test_a_level_with_no_events_keeps_its_least_deviance_and_predicts_as_firth_does(name):
    case = with_factor(name, [0] * 40 + [1] * 40 + [2] * 8)
    case.y[80:] = 0
    fitter, both = case.fitter(), np.ones(2, bool)
    fits = fitter.fit(both[None], loo=True, coefficients=True)
    assert fits.deviance[0, 0] == pytest.approx(case.by_irls(both).deviance, abs=1e-6)
    firth = case.by_irls(both, firth=True).solution.coefficients
    assert fitter.estimates(fits)[0, 0] == pytest.approx(firth, abs=0.03)
    assert fits.deviance[0, 0] < fits.loo[0, 0] < fits.deviance[0, 0] + 15
    weights = fitter.linearised(both).problem.data.weights
    assert weights.min() > 1e-3


@pytest.mark.parametrize("name", ["logit", "cloglog", "poisson", "negative_binomial"])
def test_a_sample_with_no_events_has_a_modest_error_on_rows_that_have_some(name):
    x, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40.0) // 39
    fitter = Case(FAMILIES[name], x, y, Candidates.of([1, 1])).fitter()
    part = fitter.divided([Split(40, np.arange(30))], range(1))
    fits = part.fit(fitter.candidates.all_models, loo=True, coefficients=True)
    assert fits.deviance == pytest.approx(0, abs=1e-6)
    assert (part.test(fits).deviance < 15).all() and np.isfinite(fits.loo).all()


@every_family
def test_moves_are_estimated_roughly(name):
    fitter, model = plain_case(name, 500, 6, strength=0.2).fitter(), np.arange(6) < 3
    deviance, rank = fitter.after_moves(model, np.arange(6))
    fits, here = fitter.fit(model ^ np.eye(6, dtype=bool)), fitter.fit(model[None]).deviance[0]
    assert deviance - here == pytest.approx(fits.deviance[0] - here, rel=0.25, abs=0.3)
    assert (rank == fits.rank[0]).all()
