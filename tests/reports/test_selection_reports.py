import pytest

from modelsieve.kinds import registry
from tests.support.analysis import example, run
from tests.support.brute_force import WAGE, gaussian
from tests.support.reports import build


def test_a_selection_names_each_winner_and_its_honest_error():
    built = build({"kind": "select", **WAGE, "by_size": True}, example("wage"))
    assert built.answer[0].startswith("The best model by BIC has hours, IQ, educ")
    assert built.answer[1] == "The best by AIC and leave-one-out adds KWW."
    assert built.tables["by_size"]["n_terms"].to_list() == list(range(12))
    assert built.tables["validation"]["model"][-1] == "the mean alone"
    assert {"criteria", "top_models", "validation", "residuals"} <= set(built.charts)


def test_a_perfect_fit_has_a_report():
    table = gaussian(12, 2, signal=[2], noise=0)
    built = build({"kind": "select", "response": "y", "search": "forward"}, table)
    assert built.answer[0].endswith("has x0.") and built.tables["paths"].height == 6


def test_stability_keeps_odd_names_as_text():
    table = gaussian(40, 2, signal=[2])
    table = {"bic": table["x0"], "<b>里程</b>": table["x1"], "y": table["y"]}
    spec = {"kind": "stability", "response": "y", "resample": "bootstrap", "replicates": 20}
    built = build(spec, table)
    assert built.tables["term_frequency"].row(0) == ("bic", 1, 1, 1)
    assert "<b>里程" not in built.page and built.tables["comparisons"].height == 3


def test_a_simulation_ranks_the_criteria():
    built = build(dict(registry.kind("simulate_linear").example))
    assert built.answer[0].startswith("By BIC") and "x1 *" in built.chart_text("term_frequency")


@pytest.mark.parametrize("kind", ["select", "prune"])
def test_the_caveat_on_p_values_is_said_once(kind):
    built = build({"kind": kind, "response": "lwage"}, example("wage"))
    assert built.page.count("overstate the evidence") == 1
    assert not [
        sentence for sentence in built.answer if "associated" in sentence and "(p " in sentence
    ]


def test_every_kind_words_its_dropped_rows_alike():
    asked = {"response": "lwage", "predictors": ["educ", "meduc"]}
    kinds = [{"kind": "fit"}, {"kind": "select"}, {"kind": "stability", "replicates": 5}]
    (said,) = {run(asked | kind, example("wage")).warnings[0] for kind in kinds}
    assert "meduc (78)" in said
