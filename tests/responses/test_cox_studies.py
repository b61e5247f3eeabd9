"""Cox models with strata, late entry and robust errors, and how `auto` recognises them."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from statsmodels.duration.survfunc import SurvfuncRight

from modelsieve.errors import InputError
from modelsieve.responses.cox.curves import kaplan_meier
from modelsieve.responses.cox.family import as_times
from tests.support.analysis import checked, predict, result
from tests.support.outcomes import KINDS, R, column, whole_report
from tests.support.tables import r_table

VETERANS = {"response": {"duration": "time", "status": "status"}, "cluster": False}
HEARTS = {"response": {"duration": "stop", "status": "event", "start": "start"}, "cluster": False}
LAYERED = HEARTS | {"predictors": ["age", "transplant"], "absorb": ["surgery"]}
CASES = {
    "plain": VETERANS | {"predictors": ["karno", "celltype", "trt"]},
    "strata": VETERANS | {"predictors": ["karno", "age"], "absorb": ["celltype"]},
    "late": HEARTS | {"predictors": ["age", "surgery", "transplant"]},
    "late_strata": LAYERED,
    "clustered": LAYERED | {"cluster": "id"},
    "robust": VETERANS | {"predictors": ["karno", "trt"], "standard_errors": "hc3"},
    "survey": VETERANS | {"predictors": ["karno", "trt"], "weights": "w", "cluster": "g"},
}


def case(name):
    spec, age = {"kind": "fit", **CASES[name]}, pl.col("age")
    if "start" in spec["response"]:
        return spec, r_table("survival", "heart")
    return spec, r_table("survival", "veteran").with_columns(w=1 + age % 7 / 4, g=age % 23)


@pytest.mark.parametrize("name", CASES)
def test_a_fit_equals_coxph(name):
    fit, expected = result(*case(name)), R["times"][name]
    assert column(fit["coefficients"], "estimate") == approx(expected["estimates"], rel=1e-6)
    assert column(fit["coefficients"], "std_error") == approx(expected["errors"], rel=1e-6)
    if "zph" in expected:
        tests = fit["diagnostics"]["proportionality"]
        assert column(tests, "statistic") == approx(expected["zph"], rel=1e-5)
        assert fit["concordance"] == approx(expected["concordance"])


def test_each_stratum_predicts_by_its_own_baseline():
    (spec, table), expected = case("strata"), R["times"]["strata"]
    rows = pl.concat([table[[0, 19, 49, 59]], table[:1].with_columns(celltype=pl.lit("other"))])
    answer = predict(spec, table, rows, horizon=60)
    assert answer["predictions"][:4] == approx(expected["chances"], rel=1e-6)
    assert answer["upper"][:4] == approx(expected["upper"], rel=1e-6)
    assert answer["predictions"][4] is None
    assert "stratum that the fit never saw" in answer["warnings"][0]


def test_kaplan_meier_equals_statsmodels():
    hearts = r_table("survival", "heart").with_columns(pl.col("start") - 0.25)
    stop, event, start = (hearts[name].to_numpy() for name in ("stop", "event", "start"))
    curve, expected = kaplan_meier(as_times(stop, event, start)), SurvfuncRight(stop, event, start)
    assert curve.survival == approx(expected.surv_prob)
    assert curve.survival * np.sqrt(curve.variance) == approx(expected.surv_prob_se)


@pytest.mark.parametrize("response", ["time", "status"])
def test_either_of_a_time_and_its_status_names_the_pair(response):
    table = r_table("survival", "colon").filter(etype=2)
    spec = checked({"kind": "fit", "response": response}, table)[1]
    assert (spec.family, spec.event) == ("cox", 1)
    assert not {"time", "status"} & set(spec.predictors)
    fit = result({"kind": "fit", "response": response, "predictors": ["rx"]}, table)
    treated, observed = (c["estimate"] for c in fit["coefficients"])
    assert np.exp(treated - observed) == approx(0.69, abs=0.005)


@pytest.mark.parametrize(
    ("name", "values", "options", "expected"),
    [
        ("censored", [0, 1], {}, ("cox", 0)),
        ("vital_status", ["Alive", "Dead"], {}, ("cox", "Dead")),
        ("OS_STATUS", ["0:LIVING", "1:DECEASED"], {}, ("cox", "1:DECEASED")),
        ("status", [0, 1, 2], {"event": 2}, ("cox", 2)),
        ("status", ["married", "single"], {}, ("gaussian", None)),
        ("marital_status", [1, 2], {}, ("gaussian", None)),
        ("died", [0, 1], {"family": "gaussian"}, ("gaussian", None)),
        ("died", [0, 1], {"predictors": ["died"]}, ("gaussian", None)),
        ("status", [0, 1, 2], {}, None),
        ("cens", [0, 1], {}, None),
    ],
)
def test_auto_reads_a_status_by_its_name_and_codes(name, values, options, expected):
    random = np.random.default_rng(0)
    table = {
        "days": random.normal(50, 5, 60),
        name: values * (60 // len(values)),
        "x": random.random(60),
    }
    spec = {"kind": "fit", "response": "days", **options}
    if expected is None:
        with pytest.raises(InputError, match="Say in `event`"):
            checked(spec, table)
    else:
        filled = checked(spec, table)[1]
        assert (filled.family, filled.event) == expected


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"start": pl.col("stop")}, {}, "holds 50 in row 1, which is not after that row's 'start'"),
        ({"twin": pl.col("surgery")}, {"predictors": ["twin"]}, "does not vary within the strata"),
    ],
)
def test_bad_input_is_refused_by_its_cause(change, options, message):
    spec, table = case("late_strata")
    with pytest.raises(InputError, match=message):
        checked(spec | options, table.with_columns(**change))


@pytest.mark.parametrize("options", KINDS)
def test_every_kind_reports_on_strata_clusters_and_late_entry(options):
    spec, table = case("clustered")
    assert "age" in whole_report(spec | options, table) or options["kind"] == "train"


def test_a_trained_model_ranks_new_rows_and_is_calibrated():
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 5))
    hazard = np.exp(0.7 * x[:, 0] + 0.6 * np.abs(x[:, 1]) * 2 - 1)
    event, left = random.exponential(1 / hazard), random.exponential(2, 3000)
    table = pl.DataFrame(x).with_columns(time=np.minimum(event, left), status=event < left)
    spec = {"kind": "train", "response": "time", "folds": 3}
    chances = np.array(predict(spec, table[:800], table[800:], horizon=0.5)["predictions"])
    assert np.abs(chances + np.expm1(-0.5 * hazard[800:])).mean() < 0.05


def test_a_description_has_the_median_that_survfit_gives():
    """R gives 310, from 284 to 361, with `conf.type = "log-log"`."""
    spec = {"kind": "describe", "response": {"duration": "time", "status": "status"}}
    table = r_table("survival", "cancer")
    assert [*result(spec, table)["survival"].values()] == [228, 165, 310, 284, 361]
    assert "median time is 310" in whole_report(spec, table)
