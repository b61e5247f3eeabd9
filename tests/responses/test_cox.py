"""Cox models against R's coxph, and against the partial likelihood written out in full."""

import json
import re
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize

from modelsieve.errors import InputError
from modelsieve.kinds.base import Finished
from modelsieve.reports.images import render_chart
from modelsieve.responses.cox.family import as_times
from modelsieve.responses.registry import family_of
from modelsieve.stats.families.irls import fit_glm
from modelsieve.stats.fitters.likelihood.fitter import LikelihoodFitter
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.linear.data import Data
from modelsieve.stats.resampling import Independent
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.samples import Samples
from tests.support.analysis import checked, predict, prepared, result
from tests.support.likelihood import search_and_brute_force
from tests.support.tables import r_table

R = json.loads((Path(__file__).parents[1] / "fixtures/cox.json").read_text())
COX = family_of("cox")
KINDS = [
    {"kind": "fit"},
    {"kind": "prune"},
    {"kind": "select"},
    {"kind": "stability", "replicates": 5},
]
SURVIVAL = {"duration": "time", "status": "status"}


def case(name):
    if name == "lung":
        table, spec = r_table("survival", "cancer"), {"predictors": ["age", "sex", "ph.ecog"]}
        spec["predictors"].append("wt.loss")
    elif name == "colon":
        table = r_table("survival", "colon").filter(etype=2)
        spec = {"predictors": ["rx", "age", "nodes", "obstruct"]}
    else:
        table = r_table("survival", "veteran")
        table = table.with_columns(time=(pl.col("time") / 30).ceil(), w=1 + pl.col("prior") / 5)
        spec = {"predictors": ["karno", "celltype", "trt"]}
        spec |= {"weights": "w", "weight_type": "frequency"} if name == "weighted" else {}
    return {"kind": "fit", "response": SURVIVAL, "cluster": False, **spec}, table


def drawn(seed, n, beta, ties=False):
    """Times whose censoring depends on the last column."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, len(beta))) + 0.5 * random.normal(size=(n, 1))
    event = random.exponential(np.exp(-x @ beta))
    censored = random.exponential(2 * np.exp(-x[:, -1]))
    time = np.minimum(event, censored)
    return x, as_times(np.ceil(4 * time) if ties else time, event <= censored)


def as_table(x, y):
    return pl.DataFrame(x).with_columns(time=y[:, 0], status=y[:, 1].astype(int))


def written_out(beta, x, y):
    """Efron's log-likelihood and information, one event at a time."""
    risk, total, information = np.exp(x @ beta), x[y[:, 1] > 0].sum(axis=0) @ beta, 0
    for time in np.unique(y[y[:, 1] > 0, 0]):
        tied = (y[:, 0] == time) & (y[:, 1] > 0)
        for gone in range(tied.sum()):
            weights = risk * ((y[:, 0] >= time) - tied * gone / tied.sum())
            total -= np.log(weights.sum())
            information += np.atleast_2d(np.cov(x.T, aweights=weights, ddof=0))
    return total, information


@pytest.mark.parametrize("name", R["fits"])
def test_a_fit_equals_coxph(name):
    fit, expected = result(*case(name)), R["fits"][name]
    assert fit["family"] == "cox"
    assert fit["df_residual"] == fit["n_rows"] - len(expected["estimates"])
    assert [c["estimate"] for c in fit["coefficients"]] == approx(expected["estimates"], rel=1e-7)
    assert [c["std_error"] for c in fit["coefficients"]] == approx(expected["errors"], rel=1e-7)
    assert [c["ratio"] for c in fit["coefficients"]] == approx(np.exp(expected["estimates"]))
    for criterion in ("aic", "bic")[: 1 + (name != "weighted")]:  # R counts events unweighted.
        assert fit["scores"][criterion] == approx(expected[criterion], rel=1e-9)
    assert fit["f_test"]["statistic"] * fit["f_test"]["df"] == approx(expected["ratio_test"])
    assert fit["concordance"] == approx(expected["concordance"], rel=1e-9)


@pytest.mark.parametrize("name", R["fits"])
def test_the_chance_of_the_event_and_its_interval_equal_survfits(name):
    (spec, table), expected = case(name), R["fits"][name]
    answer = predict(spec, table, table[1:5], horizon=expected["horizon"])
    assert answer["predictions"] == approx(expected["chances"], rel=1e-6)
    for end in ("lower", "upper"):
        assert answer[end] == approx(expected[end], rel=1e-6)


def test_the_horizon_is_by_default_the_median_and_never_past_the_study():
    spec, table = case("tied")
    usual = predict(spec, table, table[:2])
    assert usual["predictions"] == predict(spec, table, table[:2], horizon=3)["predictions"]
    assert "by 3, the median follow-up" in usual["warnings"][0]
    early = predict(spec, table, table[:2], horizon=0.5)
    assert early["predictions"] == early["upper"] == [0, 0]
    with pytest.raises(InputError, match="no row was followed beyond 34"):
        predict(spec, table, table[:2], horizon=35)
    with pytest.raises(InputError, match="horizon: only a time to an event has one"):
        predict(spec | {"response": "time", "family": "gaussian"}, table, table[:2], horizon=3)


def test_a_selection_proves_the_subsets_that_coxph_scores_best():
    table = r_table("survival", "cancer").drop_nulls()
    spec = {"kind": "select", "response": SURVIVAL, "criteria": ["aic", "bic"]}
    found = result(spec | {"shapes": "straight"}, table)
    for name, expected in R["best"].items():
        winner = found["best"][name]
        assert set(winner["terms"]) == set(expected["terms"]) and winner["exact"]
        assert winner["score"] == approx(expected["score"], rel=1e-9)


@given(st.integers(0, 10**6), st.booleans())
def test_the_likelihood_and_its_information_are_those_written_out(seed, ties):
    x, y = drawn(seed, 60, [0.7, 0, -0.3], ties)
    fit = fit_glm(Data.of(x + 1000, y[:, 1]), y, COX)
    total, information = written_out(fit.solution.coefficients[1:], x, y)
    root = fit.solution.r[1:, 1:]
    assert COX.log_likelihood_at(fit.deviance, y, None) == approx(total, rel=1e-9)
    assert root.T @ root == approx(information, rel=1e-6, abs=1e-7)
    assert np.prod(COX.working(y, fit.eta), axis=0) @ x == approx(0, abs=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_the_tree_finds_what_brute_force_does(seed):
    x, y = drawn(seed, [40, 150][seed % 2], [0.8, 0, 0.3, 0, 0, -0.2, 0, 0], ties=seed % 3 == 0)
    if seed % 4 == 1:  # A copy, and a level with no events.
        x[:, 4], x[:, 3] = x[:, 0] - x[:, 2], (y[:, 1] == 0) & (x[:, 1] > 0.5)
    samples = Samples(Independent(len(y)))
    fitter = LikelihoodFitter.of(Data.of(x, y[:, 1]), y, COX, Candidates.of([1] * 8), samples)
    found, expected = search_and_brute_force(fitter, ("aic", "bic")[seed % 2], 5)
    assert found == approx(expected, abs=1e-4)
    stalled = fit_glm(Data.of(x, y[:, 1]), y, COX, firth=False)
    assert fitter.fit(np.ones((1, 8), bool)).deviance[0, 0] == approx(stalled.deviance, abs=1e-5)


def test_held_out_rows_are_scored_by_what_they_add_to_the_partial_likelihood():
    x, y = drawn(0, 80, [0.7, -0.3], ties=True)
    fitter = LikelihoodFitter.of(
        Data.of(x, y[:, 1]), y, COX, Candidates.of([1, 1]), Samples(Independent(80))
    )
    split = fitter.samples.splitter.folds(4, 0)[0]
    part = fitter.divided([split], range(1))
    fits = part.fit(np.array([[True, True], [False, False]]), coefficients=True)
    slopes, train = part.estimates(fits)[0, :, 1:], split.train
    added = [written_out(b, x, y)[0] - written_out(b, x[train], y[train])[0] for b in slopes]
    direct = COX.added_deviance(y, np.ones(80), train, split.test, lambda at: x[at] @ slopes.T)
    assert part.test(fits).deviance[0] == approx(direct)
    assert np.diff(direct) == approx(-2 * np.diff(added))


@pytest.mark.parametrize("level", ["has no events", "goes first"])
def test_a_monotone_likelihood_gets_firths_estimates(level):
    x, y = drawn(1, 50, [0.7, 0])
    if level == "has no events":
        x[:, 1] = (y[:, 1] == 0) & (np.arange(50) % 2 == 0)
    else:
        x[:, 1] = y[:, 0] <= np.sort(y[:, 0])[9]
    fit = result({"kind": "fit", "response": SURVIVAL}, as_table(x, y))

    def penalised(beta):
        total, information = written_out(beta, x, y)
        return -total - np.linalg.slogdet(information)[1] / 2

    best = optimize.minimize(penalised, [0, 0], method="Nelder-Mead", tol=1e-9).x
    assert fit["separation"] == ["column_1"] and fit["converged"]
    assert [c["estimate"] for c in fit["coefficients"]] == approx(best, abs=1e-4)


def test_a_model_with_no_terms_predicts_by_the_nelson_aalen_estimate():
    x, y = drawn(0, 60, [0, 0])
    spec, table = {"kind": "fit", "response": SURVIVAL, "predictors": []}, as_table(x, y)
    hazard = sum(1 / (y[:, 0] >= time).sum() for time, event in y[:, :2] if event and time <= 0.5)
    assert predict(spec, table, table[:1], horizon=0.5)["predictions"] == approx(
        [1 - np.exp(-hazard)]
    )


def test_asking_for_no_intercept_changes_nothing():
    spec, table = case("tied")
    assert result(spec | {"intercept": False}, table) == result(spec, table)


def test_pruning_removes_an_influential_row_where_no_time_is_censored():
    x, y = drawn(0, 60, [1.0])
    y[:, 1], x[y[:, 0].argmax()] = 1, 4  # The highest risk outlasts all others.
    found = result({"kind": "prune", "response": SURVIVAL, "max_cook": 0.5}, as_table(x, y))
    assert [removal["row"] for removal in found["removals"]] == [y[:, 0].argmax() + 1]


def test_the_estimate_of_memory_covers_a_factor_of_many_levels():
    table = as_table(*drawn(0, 12_000, [0.5])).with_columns(site=pl.int_range(12_000) % 100)
    job = prepared({"kind": "fit", "response": SURVIVAL, "predictors": [{"factor": "site"}]}, table)
    tracemalloc.start()
    try:
        job.run(no_progress)
        assert tracemalloc.get_traced_memory()[1] < job.cost.bytes
    finally:
        tracemalloc.stop()


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(3, 30), st.integers(1, 12), st.sampled_from(KINDS))
def test_any_small_table_is_refused_or_answered(seed, n, p, kind):
    random = np.random.default_rng(seed)
    x, y = drawn(seed, n, random.normal(size=p), ties=seed % 2)
    table = as_table(x.round(seed % 3), y).with_columns(group=random.choice(list("abc"), n))
    try:
        job = prepared({"response": SURVIVAL, **kind}, table)
    except InputError:
        return
    assert job.run(no_progress).result.model_dump_json()


@pytest.mark.parametrize(("n", "warns"), [(12, True), (200, False)])
def test_too_few_events_for_the_coefficients_earn_a_warning(n, warns):
    job = prepared({"kind": "fit", "response": SURVIVAL}, as_table(*drawn(0, n, [0.5, 0, 0])))
    warnings = " ".join(job.run(no_progress).warnings)
    assert ("events for 3 coefficients" in warnings) == warns


def test_a_column_that_only_drives_the_censoring_is_not_established():
    spec, found = {"kind": "select", "response": SURVIVAL, "validate": False}, []
    for seed in range(20):
        table = as_table(*drawn(seed, 300, [0.5, 0, 0, -0.5, 0, 0]))
        found += result(spec, table)["averaging"]["established"]
    assert found.count("column_0") == found.count("column_3") == 20
    assert len(found) <= 42


def test_the_average_over_models_predicts_as_a_winner_that_holds_nearly_all_the_weight():
    table = as_table(*drawn(0, 1500, [0.6, -0.6, 0]))
    spec, rows = {"kind": "select", "response": SURVIVAL}, table[:5]
    winner, average = (predict(spec, table, rows, model=name) for name in ("bic", "average"))
    for part in ("predictions", "lower", "upper"):
        assert average[part] == approx(winner[part], abs=0.01)


@pytest.mark.parametrize("options", KINDS)
def test_a_table_with_gaps_gets_a_whole_report(options):
    spec, table = {"response": SURVIVAL, **options}, r_table("survival", "cancer")
    kind, job = checked(spec, table)[0], prepared(spec, table)
    outcome = job.run(no_progress)
    report = kind.report(Finished(job.spec, outcome.result, outcome.tables))
    assert "status" not in job.spec.predictors and job.spec.event == 2
    assert not re.search(r"\b(nan|n/a|cox|the mean alone)\b", " ".join(report.answer()))
    assert all(table.build().width for table in report.tables.values())
    assert all(render_chart(chart, "svg") for chart in report.charts.values())


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"time": pl.col("time") - 100}, {}, "holds -29 in row 14, but a time cannot be negative"),
        ({"status": 0}, {}, "there is no event to explain"),
        ({"status": pl.col("status") * pl.col("sex")}, {}, "Say in `event` which of them"),
        ({"time": 5, "status": 1}, {}, "no row outlasts another's event"),
        ({}, {"event": 7}, "holds '1' and '2', but not '7'"),
        ({}, {"predictors": ["status"]}, "'status' is the response"),
        ({}, {"family": "poisson"}, "takes one column, not a duration"),
        ({"status": pl.col("age")}, {"family": "cox", "response": "time"}, "`cox` needs"),
        ({}, {"time": "inst"}, "time: `cox` does not take it"),
        (
            {"cens": pl.col("status") - 1},
            {"response": {"duration": "time", "status": "cens"}},
            "Say in `event`",
        ),
    ],
)
def test_bad_input_is_refused_by_its_cause(change, options, message):
    spec = {"kind": "fit", "response": SURVIVAL, "predictors": ["age"], **options}
    with pytest.raises(InputError, match=message):
        checked(spec, r_table("survival", "cancer").with_columns(**change))
