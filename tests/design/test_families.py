"""`family: auto`: what it compares, what it chooses, and how its models predict."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats

from modelsieve.errors import InputError
from modelsieve.responses.registry import family_of
from modelsieve.stats.comparison import Candidate, compare
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.resampling import splitter_for
from testbed import in_process
from tests.support.analysis import checked, example, predict, result, run
from tests.support.reports import answer_of
from tests.support.tables import r_table

SELECT = {"kind": "select", "response": "y"}
DRAWS = {
    "line": lambda rng, x: 20 + x[0] + rng.normal(size=x.shape[1]),
    "shapes": lambda rng, x: x[0] + x[1] ** 2 + x[2] * x[3] + rng.normal(size=x.shape[1]) / 2,
    "ratings": lambda rng, x: np.clip(np.round(3 + (x[0] + rng.normal(size=x.shape[1])) / 2), 1, 5),
    "prices": lambda rng, x: np.exp(5 + x[0] / 2 + x[1] / 3 + rng.normal(size=x.shape[1]) * 0.6),
    "waits": lambda rng, x: rng.gamma(0.7, np.exp(x[0] / 2)),
    "outliers": lambda rng, x: x[0] + rng.standard_t(1.5, x.shape[1]),
    "counts": lambda rng, x: rng.poisson(np.exp(0.7 * x[0] + 0.3 * x[1])),
    "spread": lambda rng, x: rng.poisson(np.exp(1 + x[0] / 2) * rng.gamma(1, 1, x.shape[1])),
    "rare": lambda rng, x: rng.exponential(size=x.shape[1]) * (rng.random(x.shape[1]) < 0.05),
}


def made(name, n=600, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(5, n))
    return pl.DataFrame(x.T, list("abcde")).with_columns(y=DRAWS[name](rng, x))


def chosen(spec, table):
    filled = in_process.prepare(spec, table).spec
    return filled.family if isinstance(filled.response, str) else "log"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("line", "gaussian"),
        ("shapes", "gaussian"),
        ("ratings", "gaussian"),
        ("rare", "poisson"),
        ("prices", "log"),
        ("waits", "gamma"),
        ("outliers", "student"),
        ("counts", "poisson"),
        ("spread", "negative_binomial"),
    ],
)
def test_a_search_takes_the_model_that_made_the_data(name, expected):
    assert [chosen(SELECT, made(name, seed=seed)) for seed in range(5)].count(expected) >= 4


@pytest.mark.parametrize(
    "spec",
    [
        {"kind": "fit"},
        {"kind": "prune"},
        {"search": "exhaustive"},
        {"criteria": ["cp"]},
        {"kind": "train", "method": "lasso"},
    ],
)
def test_a_fit_or_a_named_search_keeps_the_scale(spec):
    assert chosen(SELECT | spec, made("prices").with_columns(pl.col("y").round())) == "gaussian"
    assert chosen(SELECT | spec, made("outliers")) == "gaussian"


@pytest.mark.parametrize("kind", ["fit", "select"])
def test_zeros_alone_make_no_count(kind):
    spec = {"kind": kind, "response": "Balance"}
    assert chosen(spec, r_table("ISLR", "Credit").drop("ID")) == "gaussian"


def test_a_better_score_is_not_bought_with_a_much_worse_mean():
    """The log model is blind to one row in 200, whose responses are far the largest."""
    random, n = np.random.default_rng(0), 4000
    x, rare = random.normal(size=(n, 1)), np.arange(n) % 200 == 0
    y = np.exp(x[:, 0] + 0.1 * random.normal(size=n)) + 40 * rare
    splits, gaussian = splitter_for(n, None, None).folds(5, 0), family_of("gaussian")
    candidates = [
        Candidate(gaussian, False, [np.c_[x, rare]] * 5, np.zeros(n)),
        Candidate(gaussian, True, [x] * 5, np.zeros(n)),
    ]
    (first, log), k = compare(candidates, y, np.ones(n), splits, np.arange(n), bounded=True)
    assert log.gain > 2 * log.gain_se and log.rmse > 1.2 * first.rmse
    assert k == 0 and not log.usable


def test_a_log_that_extrapolates_wildly_is_not_taken():
    assert chosen({"kind": "select", "response": "Apps"}, r_table("ISLR", "College")) == "gaussian"


def test_the_loss_is_the_ranked_probability_score():
    table = made("line", 2000)
    z = (table["y"] - 20 - table["a"]).to_numpy()
    exact = z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5
    first = checked(SELECT, table)[1].response_models[0]
    assert (first.loss, first.se) == approx((exact.mean(), stats.sem(exact)), rel=0.015)


@pytest.mark.parametrize("kind", ["select", "train", "fit"])
@pytest.mark.parametrize("name", ["prices", "spread"])
def test_a_worker_gives_the_same_result_from_the_filled_spec(kind, name):
    spec, table = SELECT | {"kind": kind}, made(name, 200)
    inline = in_process.prepare(spec, table).run(no_progress)
    queued = run(spec, table)
    assert inline.result.model_dump_json() == queued.result.model_dump_json()
    assert inline.model.values == queued.model.values
    if kind != "fit":
        assert not inline.result.response_models[0].chosen


def test_an_echo_with_another_family_loses_its_comparison():
    table = made("prices", 200)
    echo = checked(SELECT, table)[1].model_dump(mode="json")
    assert echo["response"] == {"log": "y"} and echo["family"] == "gaussian"
    assert result(echo | {"response": "y"}, table)["response_models"] is None


def test_after_a_chosen_log_all_is_of_the_mean_in_the_response_s_unit():
    table = made("prices", 3000)
    train, new = table[:1500], table[1500:]
    found = predict(SELECT, train, new)
    mean = np.exp(5 + new["a"] / 2 + new["b"] / 3 + 0.18).to_numpy()
    assert np.median(found["predictions"] / mean) == approx(1, abs=0.05) and not found["mean"]
    of_mean = predict(SELECT, train, new, interval="mean")
    assert np.mean((of_mean["lower"] < mean) & (mean < of_mean["upper"])) > 0.9
    rmse = result(SELECT, train)["validation"]["criteria"]["bic"]["rmse"]
    assert rmse == approx(np.std(new["y"].to_numpy() - mean), rel=0.25)
    assert "a model of log(y) scored" in " ".join(answer_of(SELECT, train))
    asked = predict(SELECT | {"response": {"log": "y"}}, train, new)
    assert np.median(asked["predictions"] / mean) == approx(np.exp(-0.18), abs=0.05)


@pytest.mark.parametrize("kind", ["select", "train"])
@pytest.mark.parametrize("name", ["prices", "counts"])
def test_effects_under_a_log_level_off_beyond_the_data(kind, name):
    table = made(name, 300)
    new = table[[0, 0, 0]].with_columns(a=np.array([table["a"].max(), 30, 3000]))
    found = predict(SELECT | {"kind": kind}, table, new)
    assert found["predictions"] == approx([found["predictions"][0]] * 3)
    assert found["predictions"][0] < 1.5 * table["y"].max()
    assert any("held level" in warning for warning in found["warnings"])


@pytest.mark.parametrize("kind", ["select", "train"])
def test_a_response_that_is_never_negative_gets_no_negative_prediction(kind):
    table = made("line", 300).with_columns((pl.col("y") - 20).clip(0))
    spec, new = SELECT | {"kind": kind}, table.with_columns(pl.col("a") - 2)
    found = predict(spec, table, new)
    assert min(found["predictions"]) >= 0 and min(found["lower"]) == 0
    assert min(predict(spec | {"family": "gaussian"}, table, new)["lower"]) < 0
    assert min(predict(spec, table.with_columns(pl.col("y") - 1e-3), new)["lower"]) < 0


@pytest.mark.parametrize("kind", ["fit", "select"])
@pytest.mark.parametrize("name", ["Holders", "size"])
def test_an_exposure_is_found_by_its_name_or_by_proportion(kind, name):
    table = r_table("MASS", "Insurance").rename({"Holders": name})
    filled = checked({"kind": kind, "response": "Claims"}, table)[1]
    assert (filled.family, filled.exposure) == ("poisson", name) and name not in filled.predictors


def test_a_column_that_is_only_named_as_an_exposure_stays_a_predictor():
    table = made("counts").with_columns(population=pl.col("b").exp())
    filled = checked({"kind": "fit", "response": "y"}, table)[1]
    assert filled.exposure is None and "population" in filled.predictors


def test_no_exposure_and_no_count_drops_the_row():
    table = r_table("MASS", "ships")
    assert checked({"kind": "select", "response": "incidents"}, table)[1].exposure == "service"
    spec = {"kind": "fit", "response": "incidents", "exposure": "service", "family": "poisson"}
    outcome, at_sea = (
        run(spec | {"predictors": ["year"]}, table),
        table.filter(pl.col("service") > 0),
    )
    y, year, service = at_sea["incidents", "year", "service"].to_numpy().T
    expected = sm.GLM(y, sm.add_constant(year), sm.families.Poisson(), exposure=service).fit()
    assert [c.estimate for c in outcome.result.coefficients] == approx(expected.params)
    assert "Dropped 6 of the table's rows for an exposure of 0." in outcome.warnings
    with pytest.raises(InputError, match="holds 0 in row 7"):
        run(spec, table.with_columns(pl.col("incidents") + 1))


def test_stability_uses_the_family_that_wins():
    spec = SELECT | {"kind": "stability", "replicates": 5}
    assert "a model of log(y) scored" in " ".join(answer_of(spec, made("prices", 200)))


@pytest.mark.parametrize(
    "role", [{"weights": "g"}, {"cluster": "g"}, {"time": "g"}, {"absorb": ["g"]}, {}]
)
def test_it_compares_whatever_the_rows_roles_and_gaps(role):
    table = made("prices").with_columns(
        g=1 + np.arange(600) // 20, c=pl.when(pl.col("d") < 1).then("c")
    )
    assert result(SELECT | role, table)["fit"]["response"] == "log(y)"


def test_the_wage_study_stays_on_its_scale_and_inline():
    job = in_process.prepare({"kind": "select", "response": "lwage"}, example("wage"))
    assert job.spec.response_models[0].chosen and job.cost.seconds < 0.5
