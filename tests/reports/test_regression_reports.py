"""The reports of `fit`, `prune` and `describe`."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from modelsieve.kinds import registry
from modelsieve.kinds.base import Finished
from modelsieve.kinds.describe.report import report as description
from modelsieve.reports.typeset import typeset
from tests.reports import variants
from tests.support.analysis import checked, example, run
from tests.support.reports import build

NAME = "<b>公路$里程$"


def test_a_fit_says_what_it_found_and_draws_its_diagnostics():
    built = build(registry.kind("fit").example, example("wage"))
    assert built.answer[0] == "The terms that matter most for log(wage) are educ, urban and IQ."
    assert "variation in log(wage) over 935 rows" in built.answer[1]
    assert "is associated with wage being" in built.answer[2]
    assert built.charts == ["coefficients", "residuals", "qq", "cook", "potential_residual"]
    assert built.tables["influence"].height == 935


def test_a_pruning_names_and_draws_the_removed_row():
    table = {NAME: [1, 2, 3, 4, 5, 6], "y": [2.0, 3.1, 4, 5.2, 6, 13], "n": [*"abcde", "西藏"]}
    built = build({"kind": "prune", "response": "y", "label": "n"}, table)
    assert "Removed as too influential: 西藏." in built.answer
    assert "西藏" in built.chart_text("cook")
    assert "<b>" not in built.page


@pytest.mark.parametrize("predictors", [[], ["x"]])
def test_an_empty_or_perfect_fit_has_a_report(predictors):
    asked = {"kind": "fit", "response": "y", "predictors": predictors}
    built = build(asked, {"x": [1, 2, 3, 4], "y": [3, 5, 7, 9]})
    assert ("perfect" if predictors else "no terms") in " ".join(built.answer)


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_a_description_draws_every_sort_of_column():
    table = {
        NAME: [1, 2, 3, 40],
        "column": [0.1] * 4,
        "huge": [1e308, -1e308, 0, 1],
        "empty": pl.Series([None] * 4, dtype=pl.Float64),
        "text": ["a", "b", "a", None],
        "day": [date(2020, 1, 1)] * 4,
    }
    asked = {"kind": "describe", "response": NAME, "intervals": [{"column": NAME, "upper": 2}]}
    built = build(asked, table)
    assert f"{NAME} ≤ 2 holds in 50% of the rows" in " ".join(built.answer)
    assert len(built.charts) == 6
    assert built.tables["correlation"].shape == (4, 5)


def test_a_term_inside_an_interaction_or_a_curve_is_not_called_idle():
    random = np.random.default_rng(2)
    x, z, idle = random.uniform(5, 9, (3, 200))
    g = np.arange(200) % 2
    y = 3 * x * g + z**2 + random.normal(size=200)
    table = {"y": y, "x": x, "z": z, "idle": idle, "g": np.array(["a", "b"])[g]}
    terms = ["x", "g", "z", "idle", {"interact": ["x", "g"]}, {"power": "z", "degree": 2}]
    built = build({"kind": "fit", "response": "y", "predictors": terms}, table)
    tests = built.tables["term_tests"]
    assert (tests["p"][:3] < 1e-9).all() and tests["p"][3] > 0.05
    assert tests["part_of"][:3].to_list() == ["x:g", "x:g", "z^2"]
    said = " ".join(built.answer)
    assert "no clear association for idle at" in said and "VIF" not in said


def test_an_uncentred_r2_is_named_as_such():
    asked = {"kind": "fit", "response": "y", "intercept": False}
    answer = build(asked, {"x": [1, 2, 3, 4], "y": [9, 7, 9, 8]}).answer
    assert "no intercept" in answer[1] and "variation in y about zero" in answer[1]


@pytest.mark.parametrize(
    ("asked", "opening"),
    [
        ({}, "The strongest correlation is between wage and lwage"),
        ({"response": "wage"}, "wage has a mean of 957.9"),
        ({"columns": ["IQ"]}, "IQ has a mean of 101.3"),
        ({"intervals": [{"column": "lwage", "lower": 6, "upper": 7.5}]}, "6 ≤ lwage ≤ 7.5 holds"),
    ],
)
def test_a_description_opens_with_a_finding(asked, opening):
    _, spec, table = checked({"kind": "describe", **asked}, example("wage"))
    outcome = run(spec.model_dump(), table)
    answer = description(Finished(spec, outcome.result, outcome.tables)).answer()
    assert answer[0].startswith(opening) and " ".join(answer).count("(r = 0.953)") <= 1


def test_predictions_say_what_is_predicted_and_by_which_model():
    report, _ = variants.finished("predict")
    assert report.title == "Predictions of Y" and report.answer()[-1].endswith("on firms.csv.")
    headings = [c.wording for c in typeset(report.tables["predictions"], 100).columns]
    assert [c.heading for c in headings[:6]] == ["Row", "Prediction", "From", "To", "Mean", "Firm"]
    assert headings[2].group == "95% interval"
