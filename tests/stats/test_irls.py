import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, stats
from sklearn.metrics import roc_auc_score

from modelsieve.responses.binomial.family import Binomial
from modelsieve.responses.registry import family_of
from modelsieve.stats.families.discrimination import Ranking
from modelsieve.stats.families.family import MAX_THETA
from modelsieve.stats.families.irls import fit_glm, refit_glm
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.linear.data import Data


def separable(x, y, binomial):
    """By linear programming: whether some direction moves rows only toward their own bounds."""
    x = np.column_stack([np.ones(len(x)), x])
    bound = np.ones(len(y), bool) if binomial else y == 0
    signed = x[bound] * np.where(y[bound] > 0, 1, -1)[:, None]
    inside = {"A_eq": x[~bound], "b_eq": np.zeros((~bound).sum())} if not bound.all() else {}
    best = optimize.linprog(-signed.sum(axis=0), -signed, 0 * y[bound], bounds=(-1, 1), **inside)
    return bool(-best.fun > 1e-7)


@settings(max_examples=80)
@given(st.integers(0, 10**6), st.integers(6, 40), st.sampled_from([*Binomial.links, "log"]))
def test_separation_is_found_exactly_where_linear_programming_finds_it(seed, n, link):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(size=n), rng.integers(0, 4, n), rng.random(n) < 0.2])
    eta = x @ rng.normal(size=3) * (1.5 if link != "log" else 0.5) - 1
    y = 1.0 * (rng.poisson(np.exp(eta)) if link == "log" else eta + rng.logistic(size=n) > 0)
    family = family_of("poisson" if link == "log" else "binomial", link)
    fit = fit_glm(Data.of(x, y), y, family)
    assert fit.converged and fit.separated == separable(x, y, link != "log")


@pytest.mark.parametrize("link", Binomial.links)
@pytest.mark.parametrize("far", [1e3, 1e6])
def test_a_far_row_that_the_fit_gets_right_is_no_separation(link, far):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 1))
    y = 1.0 * (x[:, 0] + rng.logistic(size=100) > 0)
    plain = fit_glm(Data.of(x, y), y, family_of("binomial", link))
    x, y = np.vstack([x, [[far]]]), np.append(y, 1)
    fit = fit_glm(Data.of(x, y), y, family_of("binomial", link))
    assert not fit.separated and fit.solution.coefficients == approx(plain.solution.coefficients)


@pytest.mark.parametrize("name", ["binomial", "poisson", "negative_binomial", "gamma"])
def test_a_columns_origin_units_and_copies_and_the_start_change_nothing(name):
    rng = np.random.default_rng(1)
    x = rng.integers(0, 50, (200, 2)).astype(float)
    y = rng.poisson(np.exp(x[:, 0] / 20 - 1) * rng.gamma(2, 0.5, 200)) + 1.0 * (name == "gamma")
    y = np.minimum(y, 1) if name == "binomial" else y
    plain = fit_glm(Data.of(x, y), y, family_of(name))
    moved = np.column_stack([x[:, 0] + 1e12, x[:, 1] * 1e-12, x.sum(axis=1)])
    fit = fit_glm(Data.of(moved, y), y, family_of(name), start=rng.normal(size=200) * 30)
    assert fit.solution.kept.tolist() == [True, True, True, False]
    assert fit.eta == approx(plain.eta, abs=1e-7)


def test_counts_that_vary_less_than_a_poissons_get_its_fit():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(100, 1)), 1.0 * rng.binomial(5, 0.5, 100)
    fit = fit_glm(Data.of(x, y), y, family_of("negative_binomial"))
    assert fit.family.theta == MAX_THETA
    assert fit.deviance == approx(fit_glm(Data.of(x, y), y, family_of("poisson")).deviance)


@given(st.integers(0, 10**6))
def test_the_auc_equals_scikit_learns_with_ties_and_weights(seed):
    rng = np.random.default_rng(seed)
    y, p, w = np.arange(60) % 2, rng.integers(0, 9, 60) / 8, rng.uniform(0.1, 3, 60)
    ranking = Ranking(1.0 * y, p, w)
    assert ranking.roc().auc == approx(roc_auc_score(y, p, sample_weight=w))
    groups = ranking.calibration(4)
    assert groups.sizes @ groups.observed == approx(w @ y) and (np.diff(groups.predicted) > 0).all()


@pytest.mark.parametrize(
    ("name", "link"), [("gamma", "log"), ("negative_binomial", "log"), ("binomial", "cloglog")]
)
def test_a_badly_fitting_family_converges_on_heavy_tails(name, link):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.standard_t(2, size=(100, 3))
        y = np.exp(3 * rng.normal(size=100) + np.tanh(x[:, 0]))
        y = {"gamma": y, "negative_binomial": np.floor(y), "binomial": 1.0 * (y > 1)}[name]
        fit = fit_glm(Data.of(x, y), y, family_of(name, link))
        assert fit.converged
        assert np.prod(fit.family.working(y, fit.eta), axis=0) @ x == approx(0, abs=1e-6)


def test_firths_method_converges_where_a_factor_foretells_thousands_of_rows():
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=4_000)
    x = np.column_stack([np.ones(4_000), group == 1, group == 2, rng.normal(size=(4_000, 8))])
    y = 1.0 * (group > 0)
    fit = fit_glm(Data.of(x[:, 1:], y), y, family_of("binomial"))
    p = fit.family.mean(x @ fit.solution.coefficients)
    leverage = np.square(np.linalg.qr(x * np.sqrt(p * (1 - p))[:, None]).Q).sum(axis=1)
    assert fit.converged and fit.iterations < 80
    assert (y - p + leverage * (0.5 - p)) @ x == approx(0, abs=1e-5)


@pytest.mark.parametrize(
    ("link", "law"),
    [("logit", stats.logistic), ("probit", stats.norm), ("cloglog", stats.gumbel_l)],
)
@pytest.mark.parametrize("seed", [2, 14, 23])
def test_firths_method_reaches_its_optimum_where_a_number_foretells_every_row(link, law, seed):
    x = np.random.default_rng(seed).normal(size=(500, 3))
    z, y = np.c_[np.ones(500), x], 1.0 * (x[:, 0] > 0)

    def penalised(beta):
        eta = (z @ beta).clip(max=6 if link == "cloglog" else None)  # Beyond it, 1 − p is 0.
        yes, no = law.logcdf(eta), law.logsf(eta)
        weights = np.exp(2 * law.logpdf(eta) - yes - no)
        return y @ yes + (1 - y) @ no + np.linalg.slogdet(z.T * weights @ z)[1] / 2

    fit = fit_glm(Data.of(x, y), y, family_of("binomial", link))
    slope = optimize.approx_fprime(fit.solution.coefficients, penalised, 1e-7)
    assert fit.converged and slope == approx(0, abs=1e-3)


def test_a_separated_fits_fold_is_firths_fit_of_its_rows():
    rng = np.random.default_rng(0)
    x, family = rng.normal(size=(40, 3)), family_of("binomial")
    y, train = 1.0 * (x[:, 0] > 0), np.arange(40) % 5 > 0
    whole = fit_glm(Data.of(x, y), y, family)
    fold = refit_glm(whole, Data.of(x, y, 1.0 * train), y, None, no_progress)
    alone = fit_glm(Data.of(x[train], y[train]), y[train], family)
    assert alone.separated and fold.eta[train] == approx(alone.eta, abs=1e-4)


@pytest.mark.parametrize("theta", [MAX_THETA, 0.3, 20.0])
def test_a_counts_quantile_residual_lies_within_its_step_however_far_out(theta):
    grid = np.meshgrid([0.0, 1, 2, 7, 40, 100, 101, 900], [0.01, 1, 6, 95, 650])
    y, mu = (values.ravel() for values in grid)
    law = stats.poisson(mu) if theta == MAX_THETA else stats.nbinom(theta, theta / (theta + mu))
    z = family_of("negative_binomial", "log", theta).quantile_residuals(y, mu)
    tail = stats.norm.sf(np.abs(z)) - 1e-300
    least = np.where(z < 0, law.cdf(y - 1), law.sf(y))
    assert (least * (1 - 1e-8) - 1e-299 <= tail).all()
    assert (tail <= (least + law.pmf(y)) * (1 + 1e-8) + 1e-299).all()


def test_a_gamma_quantile_residual_keeps_its_digits_in_both_tails():
    y, law = np.geomspace(1e-9, 80, 50), stats.gamma(2, scale=0.5)
    expected = np.where(y < 1, stats.norm.ppf(law.cdf(y)), stats.norm.isf(law.sf(y)))
    assert family_of("gamma").quantile_residuals(y, np.ones(50), dispersion=0.5) == approx(expected)
