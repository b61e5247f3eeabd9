"""`fit`, `prune` and `predict` for yes-or-no, count and skewed responses."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, special, stats
from sklearn.metrics import roc_auc_score

from modelsieve.errors import InputError
from modelsieve.stats.families import newton
from tests.support.analysis import influence_of, predict, result, run
from tests.support.fits import refused_or_usable
from tests.support.reports import build
from tests.support.tables import r_table

R = json.loads((Path(__file__).parents[1] / "fixtures" / "families.json").read_text())
INDEPENDENT = {"kind": "fit", "cluster": False, "time": False}
LOW = {"response": "low", "predictors": ["age", "lwt", {"factor": "race"}, "smoke", "ht"]}
OZONE = {"response": "Ozone", "predictors": ["Temp", "Wind"], "family": "gamma"}
BREAKS = ["wool", "tension", {"interact": ["wool", "tension"]}]
CASES = {
    "logit": ("birthwt", LOW),
    "probit": ("birthwt", LOW | {"link": "probit"}),
    "cloglog": ("birthwt", LOW | {"link": "cloglog"}),
    "weighted": ("birthwt", LOW | {"weights": "w", "weight_type": "frequency"}),
    "no_intercept": ("birthwt", LOW | {"predictors": ["age", "lwt"], "intercept": False}),
    "trials": ("menarche", {"response": "Menarche", "predictors": ["Age"], "trials": "Total"}),
    "poisson": ("warpbreaks", {"response": "breaks", "predictors": BREAKS, "family": "poisson"}),
    "exposure": (
        "Insurance",
        {"response": "Claims", "predictors": ["Group", "Age"], "exposure": "Holders"}
        | {"family": "poisson"},
    ),
    "negative_binomial": (
        "quine",
        {"response": "Days", "predictors": ["Eth", "Sex", "Age", "Lrn"]}
        | {"family": "negative_binomial"},
    ),
    "gamma": ("airquality", OZONE),
    "weighted_gamma": ("airquality", OZONE | {"weights": "Month", "weight_type": "precision"}),
}


@cache
def table_of(name):
    table = r_table("datasets" if name in ("warpbreaks", "airquality") else "MASS", name)
    return table.with_columns(w=1 + pl.col("ftv")) if name == "birthwt" else table


def case(name, **changes):
    table, fields = CASES[name]
    return INDEPENDENT | fields | changes, table_of(table)


def spec(**fields):
    return INDEPENDENT | {"response": "y"} | fields


def each(fit, field):
    return [coefficient[field] for coefficient in fit["coefficients"]]


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_r(name):
    expected, (asked, table) = R["fits"][name], case(name, standard_errors="classical")
    fit = result(asked, table)
    for field in ("estimate", "std_error", "p"):
        assert each(fit, field) == approx(expected[field], rel=2e-5, abs=1e-30)
    for field in ("deviance", "null_deviance", "dispersion", "theta"):
        assert fit[field] == approx(expected[field])
    if name != "weighted_gamma":  # R's AIC counts precisions as rows.
        scores = [fit["scores"]["aic"], fit["scores"]["bic"]]
        assert scores == approx([expected["aic"], expected["bic"]])
    robust = result(asked | {"standard_errors": "hc3"}, table)
    if name == "weighted":  # R's sandwich takes frequencies for sampling weights.
        copies = table[np.repeat(np.arange(len(table)), table["w"].to_numpy().astype(int))]
        plain = asked | {"standard_errors": "hc3", "weights": None, "weight_type": "auto"}
        expected = expected | {"hc3": each(result(plain, copies), "std_error")}
    assert each(robust, "std_error") == approx(expected["hc3"], rel=1e-6)
    influence = influence_of(run(asked, table)).head(10)
    for field in ("leverage", "cook", "fitted"):
        assert influence[field].to_list() == approx(expected[field], rel=1e-5)
    answer = predict(asked, table, table[influence["row"] - 1], interval="mean")
    assert answer["predictions"] == approx(expected["fitted"], rel=1e-6)
    if name in ("logit", "negative_binomial", "exposure"):
        link = special.logit if name == "logit" else np.log
        width = link(answer["upper"]) - link(answer["lower"])
        assert width / 2 / 1.959964 == approx(expected["link_error"], rel=1e-5)


def test_an_exposure_under_cloglog_multiplies_the_hazard_and_not_the_probability():
    rng = np.random.default_rng(0)
    x, years = rng.normal(size=400), rng.uniform(0.2, 5, 400)
    y = (rng.random(400) < 1 - np.exp(-years * np.exp(0.7 * x - 1))).astype(int)
    table = pl.DataFrame({"x": x, "years": years, "y": y})
    asked = INDEPENDENT | {"response": "y", "predictors": ["x"], "exposure": "years"}
    asked |= {"family": "binomial", "link": "cloglog"}
    family = sm.families.Binomial(sm.families.links.CLogLog())
    peer = sm.GLM(y, sm.add_constant(x), family, offset=np.log(years)).fit(tol=1e-12)

    new_x, new_years = np.array([-1.0, 0.0, 0.0, 1.5]), np.array([0.5, 1.0, 8.0, 3.0])
    answer = predict(asked, table, pl.DataFrame({"x": new_x, "years": new_years}), interval="mean")
    eta = peer.params[0] + peer.params[1] * new_x
    assert answer["predictions"] == approx(1 - np.exp(-new_years * np.exp(eta)), rel=1e-6)
    expected = peer.get_prediction(sm.add_constant(new_x), offset=np.log(new_years))
    assert answer["predictions"] == approx(expected.predicted_mean, rel=1e-6)
    assert np.c_[answer["lower"], answer["upper"]] == approx(expected.conf_int(), rel=1e-5)


def test_ratios_and_average_changes_agree_with_statsmodels():
    asked, table = case("logit", predictors=["lwt", "smoke"])
    fit = result(asked, table)
    peer = sm.Logit(table["low"].to_numpy(), sm.add_constant(table["lwt", "smoke"].to_numpy()))
    peer = peer.fit(disp=False)
    assert each(fit, "ratio") == approx(np.exp(peer.params))
    assert each(fit, "probability_change")[1:] == approx(peer.get_margeff(dummy=True).margeff)
    assert fit["f_test"]["p"] == approx(peer.llr_pvalue)
    said = each(fit, "meaning")[2]
    assert f"odds ratio {np.exp(peer.params[2]):.3g}" in said and "percentage points higher" in said


def test_a_levels_average_change_is_that_of_moving_every_row_to_it():
    asked, table = case("probit")
    means = [
        np.mean(predict(asked, table, table.with_columns(race=level))["predictions"])
        for level in (1, 2, 3)
    ]
    changes = each(result(asked, table), "probability_change")[3:5]
    assert changes == approx(np.subtract(means[1:], means[0]))


def test_the_finding_names_the_family_and_the_event():
    _, table = case("logit")
    table = table.with_columns(
        low=pl.when(pl.col("low") == 1).then(pl.lit("light")).otherwise(pl.lit("fine"))
    )
    built = build(INDEPENDENT | LOW, table)
    assert "logistic model of the probability of low = light" in " ".join(built.answer[:2])
    assert built.charts == ["coefficients", "roc", "calibration", "residuals", "cook", "leverage"]
    flipped = result(INDEPENDENT | LOW | {"event": "fine"}, table)
    assert each(flipped, "estimate") == approx(-np.array(R["fits"]["logit"]["estimate"]), rel=1e-6)


@pytest.mark.parametrize("name", ["trials", "exposure", "negative_binomial", "weighted_gamma"])
def test_every_family_has_a_whole_report(name):
    built = build(*case(name))
    assert {"qq", "cook", "leverage"} <= set(built.charts) and "n/a" not in " ".join(built.answer)


def firth(x, y, link):
    """The penalised likelihood, maximised with no knowledge of its gradient."""
    law = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}[link]

    def loss(b):
        p, q, slope = law.cdf(x @ b), law.sf(x @ b), law.pdf(x @ b)
        information = x.T * (slope**2 / (p * q)) @ x
        return -np.log(np.where(y, p, q)).sum() - np.linalg.slogdet(information)[1] / 2

    return optimize.minimize(loss, np.zeros(2), method="Nelder-Mead", tol=1e-9).x


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_complete_separation_is_named_and_gets_firths_estimates(link):
    x, y = np.arange(1.0, 9), np.arange(8) // 4
    fit = result(spec(link=link), {"x": x, "y": y})
    assert fit["separation"] == ["x"]
    assert each(fit, "estimate") == approx(firth(sm.add_constant(x), y, link), abs=1e-4)
    assert max(each(fit, "std_error")) < 5
    assert "Firth" in " ".join(build(spec(link=link), {"x": x, "y": y}).answer)
    assert "being higher, by more than the data can measure" in each(fit, "meaning")[1]


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("empty", ["a", "c"])
def test_a_level_with_no_events_is_named_and_gains_half_of_one(family, empty):
    g = np.repeat(list("abc"), 10)
    y = np.where(g == empty, 0, np.arange(30) % 2)
    asked, table = spec(family=family), {"g": g, "y": y}
    assert result(asked, table)["separation"] == [f"g[{empty}]"]
    found = predict(asked, table, {"g": [empty]})["predictions"]
    assert found == approx([0.5 / 11 if family == "binomial" else 0.5 / 10], rel=1e-4)
    robust = result(asked | {"standard_errors": "hc3"}, table)
    assert min(np.divide(each(robust, "std_error"), each(result(asked, table), "std_error"))) > 0.99


def test_a_fit_that_does_not_converge_says_so_and_has_no_errors(monkeypatch):
    monkeypatch.setattr(newton, "MOST_STEPS", 2)
    asked, table = case("cloglog")
    fit = result(asked, table)
    assert not fit["converged"] and set(each(fit, "std_error") + each(fit, "p")) == {None}
    assert "did not converge" in build(asked, table).answer[-1]


def overdispersed(seed, n=400):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 8))
    y = rng.poisson(np.exp(1 + 0.5 * x[:, 0]) * rng.gamma(0.3, 1 / 0.3, n))
    return pl.from_numpy(x, [f"x{j}" for j in range(8)]).with_columns(y=y)


def test_overdispersed_counts_never_get_a_poissons_tiny_errors_unremarked():
    table = overdispersed(0)
    assert result(spec(), table)["family"] == "negative_binomial"
    assert result(spec(family="poisson"), table)["standard_errors"] == "hc3"
    asked = spec(family="poisson", standard_errors="classical")
    fit = result(asked, table)
    assert (
        fit["diagnostics"]["pearson_dispersion"] > 5
        and fit["diagnostics"]["excess_zeros"]["p"] < 1e-6
    )
    assert fit["robust"]["standard_errors"] == "hc3" and fit["robust"]["changed"]
    assert "overdispersed" in " ".join(run(asked, table).warnings)
    new = overdispersed(1, 4000)
    answer = predict(asked, table, new)
    assert (
        np.mean((answer["lower"] <= new["y"].to_numpy()) & (new["y"].to_numpy() <= answer["upper"]))
        > 0.94
    )


def draw(family, rng, n):
    x, size = rng.normal(size=n), rng.integers(1, 30, n)
    mu = np.exp(3 + 0.5 * x)
    y = {
        "poisson": lambda: rng.poisson(mu * size),
        "negative_binomial": lambda: rng.poisson(mu * rng.gamma(2, 0.5, n)),
        "gamma": lambda: rng.gamma(3, mu / 3),
        "binomial": lambda: rng.binomial(size, special.expit(x - 1)),
    }[family]()
    return pl.DataFrame({"x": x, "size": size, "y": y})


SIZED = {"poisson": {"exposure": "size"}, "binomial": {"trials": "size"}}


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma"])
def test_prediction_intervals_cover(family):
    rng, asked = (
        np.random.default_rng(1),
        spec(family=family, predictors=["x"], **SIZED.get(family, {})),
    )
    covered = []
    for _ in range(25):
        new = draw(family, rng, 200)
        answer, y = predict(asked, draw(family, rng, 60), new, confidence=0.9), new["y"].to_numpy()
        covered.append((answer["lower"] <= y) & (y <= answer["upper"]))
    assert 0.87 < np.mean(covered) < 0.935


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma", "binomial"])
def test_a_right_model_has_normal_quantile_residuals_and_no_warning(family):
    asked = spec(family=family, predictors=["x"], **SIZED.get(family, {}))
    outcome = run(asked, draw(family, np.random.default_rng(2), 3000))
    assert stats.kstest(influence_of(outcome)["quantile_residual"], "norm").pvalue > 0.01
    assert not outcome.warnings


def test_a_row_with_no_exposure_is_predicted_as_a_rate():
    asked, table = case("exposure")
    row = table.head(1)
    rate, count = predict(asked, table, row.drop("Holders")), predict(asked, table, row)
    assert rate["predictions"][0] * row["Holders"][0] == approx(count["predictions"][0])
    assert "rate" in rate["warnings"][0]
    with pytest.raises(InputError, match="'Holders' holds -1 in row 1"):
        predict(asked, table, row.with_columns(Holders=-1))


def test_the_auc_is_of_held_out_rows():
    rng = np.random.default_rng(0)
    table = pl.from_numpy(rng.normal(size=(150, 25))).with_columns(y=rng.integers(0, 2, 150))
    outcome = run(spec(), table)
    assert roc_auc_score(table["y"], influence_of(outcome)["fitted"]) > 0.68
    assert outcome.result.diagnostics.held_out.auc < 0.6


def test_one_step_of_leave_one_out_is_near_refitting():
    asked, table = case("logit", predictors=["age", "lwt", "smoke"])
    x, y = sm.add_constant(table["age", "lwt", "smoke"].to_numpy()), table["low"].to_numpy()
    fits = (sm.Logit(np.delete(y, i), np.delete(x, i, 0)).fit(disp=False) for i in range(len(y)))
    p = np.array([fit.predict(x[i])[0] for i, fit in enumerate(fits)])
    exact = -2 * np.log(np.where(y, p, 1 - p)).sum()
    assert result(asked, table)["scores"]["loo"] == approx(exact, rel=1e-3)


def test_a_tall_table_sorted_by_a_rare_level_equals_statsmodels():
    rng, n = np.random.default_rng(0), 200_000
    x = np.column_stack([rng.normal(size=(n, 3)), (np.arange(n) - 1_000) // 12 == 0])
    y = 1.0 * (x[:, 0] - 1 + rng.logistic(size=n) > 0)
    fit = result(spec(), pl.from_numpy(x).with_columns(y=y))
    peer = sm.Logit(y, sm.add_constant(x)).fit(disp=False)
    assert each(fit, "estimate") == approx(peer.params, abs=1e-7)
    assert each(fit, "std_error") == approx(peer.bse, rel=1e-4)
    tested = fit["diagnostics"]["held_out"]
    assert (tested["method"], tested["auc"]) == (
        "one step",
        approx(roc_auc_score(y, peer.predict()), abs=1e-3),
    )


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("seed", range(3))
def test_pruning_equals_the_same_steps_in_statsmodels(family, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 7))
    law = {"binomial": sm.families.Binomial(), "poisson": sm.families.Poisson()}[family]
    mu = law.link.inverse(x[:, 0] - x[:, 1] / 2)
    y = rng.binomial(1, mu) if family == "binomial" else rng.poisson(mu)
    table = pl.from_numpy(x, list("abcdefg")).with_columns(y=y)
    found = result(spec(kind="prune", family=family, min_t=1.5), table)
    names, steps = list("abcdefg"), []
    while True:
        peer = sm.GLM(y, sm.add_constant(table[names].to_numpy()), law).fit(tol=1e-12)
        if (t := np.abs(peer.tvalues[1:])).min() > 1.5:
            break
        steps.append(
            {"rule": "t", "term": names.pop(t.argmin()), "value": approx(t.min(), rel=1e-4)}
        )
    assert found["steps"] == steps and each(found["fit"], "estimate") == approx(peer.params)


@st.composite
def awkward_jobs(draw):
    n, family = (
        draw(st.integers(3, 14)),
        draw(st.sampled_from(["binomial", "poisson", "negative_binomial", "gamma"])),
    )
    y = {"binomial": st.integers(0, 1), "gamma": st.sampled_from([1e-6, 0.5, 1.0, 3.0, 1e6])}
    cells = {
        "y": y.get(family, st.sampled_from([0, 0, 1, 2, 7, 100_000])),
        "x": st.sampled_from([-2.0, 0.0, 0.5, 1.0, 1e6, None]),
        "z": st.integers(0, 1),
        "g": st.sampled_from("abc"),
        "w": st.integers(0, 5),
    }
    table = {name: draw(st.lists(cell, min_size=n, max_size=n)) for name, cell in cells.items()}
    options = [
        {},
        {"intercept": False},
        {"weights": "w"},
        {"standard_errors": "hc3"},
        {"cluster": "g"},
        {"cluster": ["g", "w"]},
        {"time": "w"},
        {"absorb": ["w"]},
        {"missing": "impute"},
        {"kind": "prune"},
        {"kind": "prune", "max_cook": 0.05, "cluster": "w"},
    ]
    terms = draw(st.lists(st.sampled_from("xzg"), max_size=3, unique=True))
    asked = spec(family=draw(st.sampled_from([family, family, "gaussian"])), predictors=terms)
    return asked | draw(st.sampled_from(options)), pl.DataFrame(table).cast({"x": pl.Float64})


@settings(max_examples=150)
@given(awkward_jobs())
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_any_small_table_is_refused_or_fitted_with_its_nulls_explained(job):
    if found := refused_or_usable(*job):
        fit, warnings = found
        assert warnings or None not in [*fit["scores"].values(), *each(fit, "std_error")]


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_a_separated_factor_that_is_its_own_cluster_has_no_joint_test():
    table = pl.DataFrame({"y": [0, 0, 1, 1, 0, 0], "g": list("aabbcc")})
    fit = result(spec(family="binomial", predictors=["g"], cluster="g"), table)
    assert fit["separation"] and [test["f"] for test in fit["term_tests"]] == [None]
