"""Ratings and classes against R's polr and multinom, statsmodels and brute force."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import special
from statsmodels.miscmodels.ordinal_model import OrderedModel

from modelsieve.errors import InputError, LimitError
from modelsieve.responses.registry import family_of
from modelsieve.stats.families.family import stacked
from modelsieve.stats.fitters.likelihood.fitter import LikelihoodFitter
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.linear.data import Data
from modelsieve.stats.resampling import Independent
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.samples import Samples
from tests.support.analysis import checked, predict, prepared, result, run
from tests.support.likelihood import search_and_brute_force
from tests.support.outcomes import KINDS, R, column, whole_report
from tests.support.tables import r_table

FAMILIES = ["ordinal", "multinomial"]
HOMES = {"kind": "fit", "response": "Sat", "weights": "Freq", "cluster": False}
HOMES["levels"] = {"Sat": ["Low", "Medium", "High"]}
BIRTHS = {"kind": "fit", "response": "race", "family": "multinomial", "cluster": False}
BIRTHS["predictors"] = ["age", "lwt", "smoke"]


def drawn(family, seed, n, beta, classes=4):
    random, likelihood = np.random.default_rng(seed), family_of(family, classes=classes)
    x, slopes = random.normal(size=(n, len(beta))), np.arange(1.0, likelihood.lines + 1)
    eta = np.outer(x @ beta, np.roll(slopes, 1) / likelihood.lines).ravel()
    codes = likelihood.decode(likelihood.draw_outcomes(random, eta, 0.0))
    return pl.DataFrame(x + 3).with_columns(y=codes)


def by_statsmodels(family, table, **options):
    x, y = table.drop("y", "g", strict=False).to_numpy(), table["y"].to_numpy()
    if family == "multinomial":
        return sm.MNLogit(y, sm.add_constant(x)).fit(disp=False, tol=1e-12, **options)
    return OrderedModel(y, x, distr="logit").fit(method="newton", disp=False, **options)


def test_a_rating_equals_polr():
    table, expected = r_table("MASS", "housing"), R["ratings"]["weighted"]
    fit = result(HOMES, table)
    lines = fit["coefficients"] + fit["thresholds"]
    assert (fit["family"], lines[-1]["name"]) == ("ordinal", "Medium|High")
    assert column(lines, "estimate") == approx(expected["estimates"], rel=1e-6)
    assert column(lines, "std_error") == approx(expected["errors"], rel=1e-5)
    assert [fit["scores"][name] for name in ("aic", "bic")] == approx(
        [expected["aic"], expected["bic"]]
    )
    answer = predict(HOMES, table, table[[0, 39]])
    assert np.transpose([*answer["probabilities"].values()]) == approx(
        np.array(expected["chances"])
    )
    assert answer["predictions"] == ["Low", "High"] and answer["mean"] is None


def test_classes_equal_multinom():
    table, expected = r_table("MASS", "birthwt"), R["classes"]
    fit = result(BIRTHS, table)
    named = [(c["name"], c["class"]) for c in fit["coefficients"]]
    assert named[:3] == [("intercept", "2"), ("intercept", "3"), ("age", "2")]
    assert column(fit["coefficients"], "estimate") == approx(expected["estimates"], rel=1e-5)
    assert column(fit["coefficients"], "std_error") == approx(expected["errors"], rel=1e-6)
    assert (fit["scores"]["aic"], fit["n_rows"]) == (approx(expected["aic"]), 189)
    chances = predict(BIRTHS, table, table[:3])["probabilities"]
    assert np.transpose([*chances.values()]) == approx(np.array(expected["chances"]), rel=1e-5)


def test_changes_in_probability_and_clustered_errors_equal_statsmodels():
    table = drawn("multinomial", 0, 400, [1.0, -0.5]).with_columns(g=pl.int_range(400) // 4)
    fit = result({"kind": "fit", "response": "y", "family": "multinomial", "cluster": "g"}, table)
    expected = by_statsmodels("multinomial", table)
    changes = [[*own.values()] for own in fit["probability_changes"].values()]
    assert np.array(changes) == approx(expected.get_margeff().margeff, abs=1e-7)
    sums = expected.model.score_obs(expected.params.ravel("F")).reshape(100, 4, -1).sum(axis=1)
    errors = np.linalg.norm(sums @ expected.cov_params(), axis=0).reshape(3, 3).T.ravel()
    assert column(fit["coefficients"], "std_error") == approx(errors)


def test_a_ratings_robust_errors_equal_statsmodels():
    table = drawn("ordinal", 0, 300, [1.0, -0.5])
    spec = {"kind": "fit", "response": "y", "family": "ordinal", "standard_errors": "hc3"}
    fit, expected = result(spec, table), by_statsmodels("ordinal", table, cov_type="HC0")
    lines = fit["coefficients"] + fit["thresholds"][:1]
    assert column(lines, "std_error") == approx(expected.bse[:3], rel=1e-4)


def test_the_test_of_proportional_odds_keeps_its_level_and_finds_a_breach():
    spec, rejected = {"kind": "fit", "response": "y", "family": "ordinal", "cluster": False}, []
    for seed in range(100):
        tests = run(
            spec, drawn("ordinal", seed, 300, [1.0, 0.0])
        ).result.diagnostics.proportionality
        rejected += [own.p < 0.05 for own in tests]
    assert 0.02 < np.mean(rejected) < 0.09
    assert "not proportional for column_0" in whole_report(
        spec, drawn("multinomial", 0, 600, [2.0, 0])
    )


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("seed", range(4))
def test_the_tree_finds_what_brute_force_does(name, seed):
    table = drawn(name, seed, [40, 200][seed % 2], [1.5, 0, 0.5, 0, 0, -0.4], classes=3)
    family, x = family_of(name, classes=3), table.drop("y").to_numpy()
    y = family.encode(table["y"].to_numpy())
    data, samples = Data.of(stacked(x - 3, family.lines), y), Samples(Independent(len(y)))
    fitter = LikelihoodFitter.of(data, y, family, Candidates.of([family.lines] * 6), samples)
    found, expected = search_and_brute_force(fitter, "aic", 3)
    assert found == approx(expected, abs=1e-4)
    whole = fitter.fit(np.ones((1, 6), bool)).deviance[0, 0]
    assert whole == approx(-2 * by_statsmodels(name, table).llf)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("options", KINDS)
def test_every_kind_reports_with_gaps_weights_and_clusters(name, options):
    row, table = pl.int_range(240), drawn(name, 0, 240, [2.0, 0, 0], classes=3)
    table = table.with_columns(
        pl.when(row % 9 > 0).then("column_1").alias("column_1"),
        w=1 + row % 5 / 3,
        g=row // 4,
        kind=pl.format("k{}", row % 7 % 3),
    )
    spec = {"response": "y", "family": name, "weights": "w", "cluster": "g", "missing": "impute"}
    assert "column_0" in whole_report(spec | options, table)


@pytest.mark.parametrize("name", [*FAMILIES, "cox"])
def test_a_simulation_finds_the_true_model(name):
    design = {"type": "linear", "coefficients": [1.5, 0, 0, -1], "family": name, "n": 300}
    spec = {"kind": "simulate", "design": design, "replicates": 20, "criteria": ["bic"]}
    found = result(spec)["methods"]["bic"]
    assert found["exact_rate"] >= 0.8 and 0 < found["ise"]["mean"] < 0.15
    assert "BIC" in whole_report(spec | {"replicates": 2})


@pytest.mark.parametrize("kind", ["select", "train"])
def test_a_curve_in_one_class_alone_is_found(kind):
    random = np.random.default_rng(0)
    x = random.normal(size=(1600, 4)) + 5
    odds = np.column_stack((0 * x[:, 0], x[:, 0] - 5, 1 - (x[:, 1] - 5) ** 2))
    labels = np.array(["a", "b", "c"])[(odds + random.gumbel(size=odds.shape)).argmax(axis=1)]
    table, spec = (
        pl.DataFrame(x).with_columns(y=labels),
        {"kind": kind, "response": "y", "folds": 3},
    )
    chances = predict(spec, table[:800], table[800:])["probabilities"]
    assert np.abs(np.transpose([*chances.values()]) - special.softmax(odds[800:], 1)).mean() < 0.04


@pytest.mark.parametrize("name", FAMILIES)
def test_separated_classes_get_finite_estimates(name):
    table = drawn(name, 0, 60, [1.0, 0.0], classes=3).with_columns(column_1=pl.col("y") == 2)
    fit = result({"kind": "fit", "response": "y", "family": name}, table)
    assert fit["converged"] and "column_1" in fit["separation"]
    assert np.abs(column(fit["coefficients"], "estimate")).max() < 20


@pytest.mark.parametrize(
    ("source", "formula"),
    [
        (("stevedata", "steves_clothes"), "type ~ brand + color"),
        (("validate", "samplonomy"), "measure ~ value * freq + region"),
    ],
)
def test_a_fit_converges_with_rare_levels_or_vast_odds(source, formula):
    spec = {"kind": "fit", "formula": formula, "cluster": False, "time": False}
    assert result(spec, r_table(*source))["converged"]


@pytest.mark.parametrize("kind", ["fit", "select"])
def test_a_rating_gets_the_same_answer_however_it_is_coded(kind):
    codes = {"Too Little": 0, "About Right": 1, "Too Much": 2}
    table = r_table("carData", "WVS").with_columns(pl.col("poverty").replace_strict(codes))
    spec = {"kind": kind, "response": "poverty", "cluster": False}
    one, other = (checked(spec, table.with_columns(pl.col("poverty") + k))[1] for k in (0, 1))
    assert one.family == other.family and one.family in FAMILIES


def test_auto_tells_counts_from_codes_and_labels():
    def family(table, **options):
        return checked({"kind": "fit", "response": "y", **options}, table)[1].family

    codes = drawn("multinomial", 0, 500, [2.5, 0])
    counts = codes.with_columns(
        y=np.random.default_rng(0).poisson(np.exp(codes[:, 0] / 2 - 2)).clip(0, 4)
    )
    labels = codes.with_columns(pl.format("class {}", "y").alias("y"))
    assert (family(codes), family(counts), family(labels)) == (
        "multinomial",
        "poisson",
        "multinomial",
    )
    assert family(labels, levels={"y": [f"class {k}" for k in range(4)]}) == "ordinal"
    assert family(labels, event="class 2") == "binomial"


def test_a_rating_of_numbers_predicts_a_mean_and_an_interval_that_holds():
    table = drawn("ordinal", 0, 2500, [2.0], classes=7)
    spec = {"kind": "fit", "response": "y", "family": "ordinal"}
    answer, y = predict(spec, table[:500], table[500:], confidence=0.8), table["y"][500:].to_numpy()
    assert 0.8 < np.mean((answer["lower"] <= y) & (y <= answer["upper"])) < 0.95
    assert np.mean(answer["mean"]) == approx(y.mean(), abs=0.2)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([*"ab" * 20, "c"], {}, "only row 41 holds 'c'"),
        ([*"abc" * 20], {"family": "ordinal"}, "needs the order of"),
        ([*"ab" * 20], {"family": "multinomial"}, "needs three"),
        ([f"c{k // 2}" for k in range(70)], {}, "takes at most 30"),
    ],
)
def test_bad_input_is_refused_by_its_cause(labels, options, message):
    table = {"y": labels, "x": np.random.default_rng(0).random(len(labels))}
    with pytest.raises((InputError, LimitError), match=message):
        checked({"kind": "fit", "response": "y", **options}, table)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(6, 30), st.integers(1, 6), st.sampled_from(KINDS[:4]))
def test_any_small_table_is_refused_or_answered(seed, n, p, kind):
    name = FAMILIES[seed % 2]
    table = drawn(name, seed, n, np.random.default_rng(seed).normal(size=p), classes=3)
    try:
        job = prepared({"response": "y", "family": name, **kind}, table)
    except InputError:
        return
    assert job.run(no_progress).result.model_dump_json()


def test_a_description_compares_the_classes():
    spec, table = {"kind": "describe", "response": "Species"}, r_table("datasets", "iris")
    assert run(spec, table).tables["by_class"]["mean"][:3].to_list() == approx(
        [5.006, 5.936, 6.588]
    )
    assert "setosa (33.3%)" in whole_report(spec, table)


def test_classes_that_pairs_all_but_separate_still_get_probabilities():
    table = r_table("Ecdat", "Fishing").sample(450, seed=0)
    spec = {"kind": "select", "response": "mode", "search": "forward", "criteria": ["bic"]}
    chances = result(spec | {"validate": False}, table)["averaging"]["term_weights"]
    assert all(0 <= chance <= 1 for chance in chances.values())
