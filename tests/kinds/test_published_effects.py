"""An effect and its interval under default options: kept terms, weights, partners and clusters."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx

from modelsieve.errors import InputError
from modelsieve.kinds import registry
from modelsieve.schemas.limits import Limits
from testbed import effects
from tests.support.analysis import checked, predict, result
from tests.support.outcomes import R, column
from tests.support.reports import answer_of
from tests.support.tables import r_table

RESPONSES = {"gaussian": "bwt", "binomial": "low", "poisson": "ftv"}
PENGUINS = {"response": "body_mass_g", "predictors": ["species", "flipper_length_mm"]}
PENGUINS["predictors"].append({"interact": PENGUINS["predictors"][:]})


def births():
    return r_table("MASS", "birthwt").with_columns(w=pl.col("lwt") * 7.3, unit=pl.col("age") % 5)


def noise(n, p, seed=0):
    random = np.random.default_rng(seed)
    return random, pl.DataFrame(random.normal(size=(n, p)))


@pytest.mark.parametrize("family", RESPONSES)
@pytest.mark.parametrize("design", R["surveys"])
def test_sampling_weights_give_svyglms_errors(family, design):
    spec = {"kind": "fit", "response": RESPONSES[family], "family": family, "weights": "w"}
    spec |= {"predictors": ["age", "smoke"], "weight_type": "sampling", "cluster": False}
    spec |= {"strata": "race", "cluster": "unit"} if design == "whole" else {}
    lines, expected = result(spec, births())["coefficients"], R["surveys"][design][family]
    for own, theirs in {"estimate": "estimates", "std_error": "errors", "p": "p"}.items():
        assert column(lines, own) == approx(expected[theirs], rel=1e-6)


def test_the_scale_of_sampling_weights_changes_no_choice():
    random, table = noise(400, 5)
    table = table.with_columns(
        y=table[:, 0] + random.logistic(size=400) > 0, w=random.uniform(1, 6, 400)
    )
    spec = {"kind": "select", "response": "y", "weights": "w"}
    small, large = (result(spec, table.with_columns(pl.col("w") * k)) for k in (0.01, 500))
    assert large["averaging"]["established"] == ["column_0"]
    assert large["averaging"]["term_weights"] == approx(small["averaging"]["term_weights"])
    assert large["best"]["bic"]["score"] == approx(small["best"]["bic"]["score"])
    assert large["validation"]["criteria"]["bic"] == approx(small["validation"]["criteria"]["bic"])


@pytest.mark.parametrize("family", RESPONSES)
def test_frequencies_equal_repeated_rows(family):
    table = births().with_columns(times=1 + pl.col("age") % 3)
    spec = {"kind": "fit", "response": RESPONSES[family], "family": family, "cluster": False}
    spec |= {"predictors": ["lwt", "smoke"], "standard_errors": "classical"}
    counted = result(spec | {"weights": "times", "weight_type": "frequency"}, table)
    repeated = result(spec, table[np.repeat(np.arange(189), table["times"])])
    assert column(counted["coefficients"], "p") == approx(column(repeated["coefficients"], "p"))
    assert counted["scores"]["aic"] == approx(repeated["scores"]["aic"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "lwt"}, "choose `frequency`.*choose `sampling`"),
        ({"weights": "w", "weight_type": "frequency"}, "counts no rows"),
        ({"weights": "w", "weight_type": "precision"}, "no `precision` weights"),
    ],
)
def test_weights_that_could_mislead_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        checked({"kind": "fit", "response": "low", "predictors": ["age"], **options}, births())


@pytest.mark.parametrize("options", [{}, {"curved": True}, {"n": 100, "controls": 120}])
def test_a_kept_terms_interval_holds_the_truth_despite_confounders(options):
    found = [effects.kept_interval(effects.confounded(seed, **options)[0]) for seed in range(12)]
    assert sum(own.lower < 0 < own.upper for own in found) >= 10
    assert np.median([own.std_error for own in found]) < 1.35 * 2 / np.sqrt(options.get("n", 200))


def test_the_kept_effect_leads_the_summary():
    spec, table = (
        {"kind": "select", "response": "re78", "keep": ["treat"]},
        r_table("MatchIt", "lalonde"),
    )
    assert (
        answer_of(spec, table)[0].startswith("treat being 1")
        and "race" in result(spec, table)["controls"]
    )


@pytest.mark.parametrize("kind", ["fit", "prune", "select"])
def test_a_partners_origin_changes_nothing_that_is_said_of_a_lower_term(kind):
    table, spec = r_table("palmerpenguins", "penguins"), {"kind": kind, **PENGUINS}
    moved = table.with_columns(pl.col("flipper_length_mm") + 1000)
    one, other = (result(spec, own) for own in (table, moved))
    if kind == "select":
        one, other = (own["averaging"]["coefficients"][2] for own in (one, other))
    else:
        one, other = (own.get("fit", own)["coefficients"][2]["at_means"] for own in (one, other))
    for name in ("estimate", "std_error", "lower", "upper"):
        assert one[name] == approx(other[name], rel=1e-4)
    assert -200 < one["lower"] < one["estimate"] < one["upper"] < 500


def test_a_lower_term_at_the_means_is_the_fit_with_its_partner_centred():
    random, table = noise(100, 2)
    a, b = table.to_numpy().T + 5
    y = a + a * b + random.normal(size=100)
    spec = {"kind": "fit", "response": "y", "predictors": ["a", "b", {"interact": ["a", "b"]}]}
    own = result(spec | {"standard_errors": "classical"}, {"a": a, "b": b, "y": y})["coefficients"][
        1
    ]
    expected = sm.OLS(y, sm.add_constant(np.c_[a, b, a * (b - b.mean())])).fit()
    assert [own["at_means"]["estimate"], own["at_means"]["std_error"]] == approx(
        [expected.params[1], expected.bse[1]]
    )


def test_a_doubtful_term_has_an_interval_given_that_it_is_in():
    fit = result({"kind": "select", "response": "type"}, r_table("MASS", "Pima.tr"))["fit"]
    bmi = next(c for c in fit["coefficients"] if c["name"] == "bmi")
    assert bmi["lower"] == 0 < bmi["if_in"]["lower"] and 0.5 < bmi["if_in"]["probability"] < 0.95


@pytest.mark.parametrize("kind", ["cluster", "hc3", "classical"])
def test_auto_takes_the_errors_that_the_rows_call_for(kind):
    random, school = np.random.default_rng(0), np.arange(600) // 10
    x, errors = random.normal(size=(2, 600))
    if kind == "cluster":
        x, errors = (own + random.normal(size=60)[school] for own in (x, errors))
    table = {"school_id": school, "x": x, "y": errors * (np.abs(x) if kind == "hc3" else 1)}
    fit = result({"kind": "fit", "response": "y", "predictors": ["x"]}, table)
    slope = fit["coefficients"][1]
    assert fit["standard_errors"] == kind and "95% interval" in slope["meaning"]
    assert kind == "classical" or slope["std_error"] > 1.2 * slope["classical"]["std_error"]


def test_few_treated_clusters_give_no_false_confidence():
    assert np.isnan(effects.treated_states(0, 1).p)
    assert sum(effects.treated_states(seed, 3).p < 0.05 for seed in range(60)) <= 6


def test_few_clusters_two_ways_cover():
    assert sum(effects.two_ways(seed).p > 0.05 for seed in range(150)) >= 137


def test_a_short_panels_shocks_establish_no_noise():
    assert sum(bool(effects.short_panel(seed)) for seed in range(20)) <= 2


def test_weak_columns_of_a_wide_table_stay_improbable_beside_strong_ones():
    random, table = noise(100, 200)
    table = table.with_columns(y=table[:, :3].sum_horizontal() + random.normal(size=100) / 2)
    found = result(
        {"kind": "select", "response": "y", "validate": False, "criteria": ["ebic"]}, table
    )
    assert len(found["averaging"]["established"]) == 3
    assert sum(found["averaging"]["term_weights"].values()) < 12


@pytest.mark.parametrize(
    "options", [{"kind": "select", "criteria": ["aic"], "folds": 5}, {"kind": "prune"}]
)
def test_held_out_figures_repeat_the_choice(options):
    areas = []
    for seed in range(5):
        random, table = noise(150, 20, seed)
        fit = result(
            {"response": "y", **options}, table.with_columns(y=random.integers(2, size=150))
        )["fit"]
        areas.append(fit["diagnostics"]["held_out"]["auc"])
    assert np.mean(areas) < 0.56


@pytest.mark.parametrize("kind", ["fit", "select"])
def test_intervals_follow_a_shift_in_the_variance(kind):
    random, table = noise(1300, 2)
    sizes = np.where(np.arange(1300) < 200, 1, 2.5)
    table = table.with_columns(
        t=pl.int_range(1300), y=table[:, 0] + sizes * random.normal(size=1300)
    )
    answer, y = (
        predict({"kind": kind, "response": "y", "time": "t"}, table[:300], table[300:]),
        table["y"][300:].to_numpy(),
    )
    assert np.mean((answer["lower"] < y) & (y < answer["upper"])) > 0.92


def test_a_batchs_groups_share_their_event_and_baseline():
    random, table = noise(300, 1)
    site = np.arange(300) // 100
    y = np.where(random.random(300) < np.array([0.2, 0.8, 0.2])[site], "left", "stayed")
    arm = np.where(site == 0, random.choice([*"abc"], 300), random.choice([*"bc"], 300))
    kind, table = registry.kind("fit"), table.with_columns(site=site, y=y, arm=arm)
    shared = kind.for_groups(kind.spec(dataset="test", response="y"), table, "site", Limits())
    assert (shared.family, shared.event, shared.levels) == ("binomial", "left", {"arm": [*"bac"]})


@pytest.mark.parametrize(
    "options",
    [
        {"levels": {"arm": ["placebo", "low"]}},
        {"predictors": [{"factor": "arm", "baseline": "placebo"}]},
    ],
)
def test_a_declared_order_or_a_baseline_is_honoured(options):
    table = {"arm": ["placebo", "low", "high"] * 10, "y": np.random.default_rng(0).normal(size=30)}
    lines = result({"kind": "fit", "response": "y", **options}, table)["coefficients"]
    assert {c["name"]: c["baseline"] for c in lines[1:]} == {
        "arm[low]": "placebo",
        "arm[high]": "placebo",
    }
