"""`fit` against R, statsmodels and published values."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx
from statsmodels.stats import diagnostic, stattools

from tests.support.analysis import example, influence_of, predict, result, run

R = json.loads((Path(__file__).parents[1] / "fixtures" / "regression.json").read_text())
TABLE = pl.DataFrame(R["table"], strict=False)
SPECS = {
    "factors": {"predictors": ["a", "g", {"factor": "k"}]},
    "weighted": {
        "response": {"log": "y"},
        "predictors": ["a", {"power": "a", "degree": 2}, {"log": "b"}, "g"],
        "weights": "w",
    },
    "interaction": {"predictors": ["a", "g", {"interact": ["a", "g"]}]},
    "no_parent": {"predictors": ["b", {"interact": ["a", "g"]}]},
    "no_intercept": {"predictors": ["a", "g", {"factor": "k"}], "intercept": False},
}
WAGE = [
    "hours",
    "IQ",
    "KWW",
    "educ",
    "exper",
    "tenure",
    "age",
    "married",
    "black",
    "south",
    "urban",
]


def spec(**fields):
    return {"kind": "fit", "response": "y", **fields}


def each(lines, field):
    return [line[field] for line in lines]


def test_the_wage_model_has_its_published_figures():
    fit = result(spec(response="lwage", predictors=WAGE), example("wage"))
    published = "5.2797 -.0056 .0033 .0035 .0492 .0105 .0100 .0054 .1950 -.1419 -.0815 .1775"
    assert each(fit["coefficients"], "name") == ["intercept", *WAGE]
    assert each(fit["coefficients"], "estimate") == approx(
        np.array(published.split(), float), abs=5e-5
    )
    scores = [fit["scores"][name] for name in ("aic", "bic", "loo")]
    assert scores == approx([759.2701, 822.1972, 123.2714], abs=1e-4)


@pytest.mark.parametrize("name", SPECS)
def test_agrees_with_r(name):
    expected, fit = R["fits"][name], result(spec(**SPECS[name], standard_errors="classical"), TABLE)
    assert (fit["n_rows"], fit["n_dropped"]) == (44, 4)
    for field in ("estimate", "std_error", "p", "lower"):
        assert each(fit["coefficients"], field) == approx(expected[field], rel=1e-8)
    for field in ("r2", "adj_r2", "sigma"):
        assert fit[field] == approx(expected[field], rel=1e-9)
    assert [fit["scores"]["aic"], fit["scores"]["bic"]] == approx(
        [expected["aic"], expected["bic"]]
    )
    assert fit["f_test"]["statistic"] == approx(expected["f"])
    # R tests a lower term where its partners are 0, and not at their means.
    highest = [t for t, test in enumerate(fit["term_tests"]) if not test["part_of"]]
    assert np.take(each(fit["term_tests"], "f"), highest) == approx(
        np.take(expected["term_f"], highest)
    )
    if expected["gvif"] and len(highest) == len(fit["term_tests"]):
        assert each(fit["term_tests"], "vif") == approx(expected["gvif"])
    shapiro = fit["diagnostics"]["shapiro_wilk"]
    assert [shapiro["statistic"], shapiro["p"]] == approx(expected["shapiro"])
    assert fit["diagnostics"]["outlier"]["p"] == approx(expected["outlier_p"])

    influence = influence_of(run(spec(**SPECS[name]), TABLE))
    assert set(range(1, 49)) - set(influence["row"]) == {3, 8, 17, 40}
    for field in ("leverage", "studentized", "cook", "dffits"):
        assert influence[field].to_list() == approx(expected[field], rel=1e-7)

    robust = result(spec(**SPECS[name], standard_errors="hc3"), TABLE)
    assert each(robust["coefficients"], "std_error") == approx(expected["hc3"], rel=1e-8)

    answer = predict(spec(**SPECS[name]), TABLE, pl.DataFrame(R["new"], strict=False))
    found = np.transpose([answer["predictions"], answer["lower"], answer["upper"]])
    assert (np.log(found) if name == "weighted" else found) == approx(
        np.array(expected["predicted"])
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n", [200, 60_000])
def test_agrees_with_statsmodels_in_one_block_or_several(n, weighted):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n, 20)) + rng.normal(size=(n, 1)) + np.linspace(0, 3, n)[:, None]
    y = x[:, :3].sum(axis=1) + rng.normal(size=n) * (1 + np.abs(x[:, 0]) / 9)
    w = rng.uniform(0.5, 2, n) if weighted else np.ones(n)
    x[rng.choice(n, 9), 4] = np.nan
    table = pl.from_numpy(x).fill_nan(None).with_columns(y=y, w=w)
    used = ~np.isnan(x[:, 4])
    x, y, w = x[used], y[used], w[used]
    model = sm.WLS(y, sm.add_constant(x), w)
    peer = sm.OLS(model.wendog, model.wexog).fit(cov_type="HC3", use_t=True)

    asked = spec(predictors=table.columns[:20], weights="w" if weighted else None)
    fit = result(asked | {"standard_errors": "hc3"}, table)
    assert each(fit["coefficients"], "estimate") == approx(peer.params, rel=1e-7)
    assert each(fit["coefficients"], "std_error") == approx(peer.bse, rel=1e-8)
    assert fit["f_test"]["statistic"] == approx(peer.f_test(np.eye(21)[1:]).fvalue)
    covariance = np.cov(x, y, rowvar=False, aweights=w)
    sd = np.sqrt(covariance.diagonal())
    correlation = (covariance / sd / sd[:, None])[:-1, :-1]
    slopes, checks = fit["coefficients"][1:], fit["diagnostics"]
    assert each(slopes, "standardized") == approx(peer.params[1:] * sd[:-1] / sd[-1])
    assert each(slopes, "vif") == approx(np.linalg.inv(correlation).diagonal())
    assert checks["condition_number"] == approx(np.linalg.cond(correlation) ** 0.5)
    assert checks["durbin_watson"] == approx(stattools.durbin_watson(peer.resid))
    assert checks["jarque_bera"]["statistic"] == approx(stattools.jarque_bera(peer.resid)[0])
    variance = diagnostic.het_breuschpagan(peer.resid, sm.add_constant(model.wexog))
    assert [checks["breusch_pagan"][key] for key in ("statistic", "p")] == approx(variance[:2])


def test_leave_one_out_equals_refitting_without_each_row():
    table, asked = TABLE.drop_nulls().head(15), spec(predictors=["a", "b"], weights="w")
    total = 0
    for i, row in enumerate(table.iter_rows(named=True)):
        guess = predict(asked, pl.concat([table[:i], table[i + 1 :]]), [row])["predictions"][0]
        total += row["w"] * (row["y"] - guess) ** 2
    assert result(asked, table)["scores"]["loo"] == approx(total)


def test_hadis_measures_on_a_worked_case():
    table = {"x": [1, 2, 3, 4, 5, 6], "y": [1, 2, 3, 4, 5, 12]}
    last = influence_of(run(spec(), table)).row(-1, named=True)
    found = [last[name] for name in ("potential", "residual_function", "cook", "hadi")]
    assert found == approx([1.1, 3.8182, 2.2, 4.9182], abs=5e-5)
    assert last["studentized"] is None


def test_new_york_rivers(reference_data):
    table = pl.read_csv(reference_data / "new_york_rivers.csv")
    published = pl.read_csv(reference_data / "new_york_rivers_published.csv")
    influence = influence_of(run(spec(response="Nitrogen", predictors=["ComIndl"]), table))
    assert influence["hadi"].to_list() == approx(published["hadi"].to_list(), abs=0.0051)
    for ours, theirs in {"cook": "cook", "dffits": "dfits", "leverage": "leverage"}.items():
        assert influence[ours].to_list() == approx(published[theirs].to_list(), rel=0.005)


def correct_digits(found, certified):
    true = np.array(certified, float)
    error = np.abs(found - true) / np.where(true == 0, 1, np.abs(true))
    return -np.log10(max(error.max(), 1e-15))


@pytest.mark.parametrize("name", R["nist_digits"])
def test_nist_has_as_many_digits_as_r(name, reference_data):
    certified = json.loads((reference_data / "nist" / "certified.json").read_text())[name]
    table = pl.read_csv(reference_data / "nist" / f"{name}.csv", infer_schema_length=None)
    powers = [term.partition("^") for term in certified["terms"] if term != "intercept"]
    terms = [{"power": column, "degree": int(degree or 1)} for column, _, degree in powers]
    asked = spec(predictors=terms, intercept=certified["intercept"], family="gaussian")
    fit = result(asked | {"standard_errors": "classical"}, table)
    assert each(fit["coefficients"], "name") == certified["terms"]
    digits = correct_digits(each(fit["coefficients"], "estimate"), certified["coefficients"])
    errors = correct_digits(each(fit["coefficients"], "std_error"), certified["standard_errors"])
    theirs = R["nist_digits"][name]
    print(f"{name}: {digits:.2f} and {errors:.2f} digits; R has {theirs}")
    assert digits >= max(theirs["coefficients"] - 1e-9, 6)
    assert errors >= max(min(theirs["standard_errors"], 14.9), 6)  # NIST rounds to 15 digits
    assert fit["r2"] == approx(float(certified["r_squared"]), rel=1e-9)
