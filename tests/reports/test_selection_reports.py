import pytest

from modelsieve.kinds import registry
from tests.reports import variants
from tests.support.analysis import example, run
from tests.support.brute_force import WAGE, gaussian
from tests.support.reports import answer_of, build


def test_a_verdict_that_a_probability_alone_does_not_explain_has_its_reason():
    spec = {"kind": "select", "response": {"log": "wage"}, "validate": False}
    strict, lenient = (build(spec | {"fdr": own}, example("wage")).answer for own in (0.05, 0.1))
    assert "which leaves no room for" in " ".join(strict)
    assert "the surer ones leave room for" in " ".join(lenient)


def test_a_selection_names_each_winner_and_its_honest_error():
    built = build({"kind": "select", **WAGE, "by_size": True}, example("wage"))
    matter, new_rows, best = built.answer[:3]
    assert matter.startswith("These terms matter: ") and "educ" in matter and "age" not in matter
    assert new_rows.startswith("On new rows, the model chosen by BIC has 2")
    assert best.startswith("The best model by BIC has hours, IQ, educ")
    named = build({"kind": "select", **WAGE, "search": "exhaustive"}, example("wage")).answer
    assert "The best by AIC and leave-one-out adds KWW." in named
    assert "proved that no model of the 11 candidate terms scores better by BIC" in " ".join(named)
    assert not any("explains" in sentence for sentence in built.answer)
    assert next(iter(built.tables)) == "term_weights"
    assert built.tables["by_size"]["n_terms"].to_list() == list(range(12))
    assert built.tables["validation"]["model"][-1] == "the mean alone"
    assert {"criteria", "top_models", "validation", "residuals"} <= set(built.charts)


def test_a_perfect_fit_has_a_report():
    table = gaussian(12, 2, signal=[2], noise=0)
    built = build({"kind": "select", "response": "y", "search": "forward"}, table)
    assert built.answer[0] == "This term matters: x0." and built.tables["paths"].height == 6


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


def test_noise_is_called_noise():
    built = build({"kind": "select", "response": "y"}, gaussian(100, 12))
    assert built.answer[0] == "No term can be relied on to matter."
    assert "On new rows, nothing here predicts better than the mean." in built.answer


def test_the_finding_states_every_constraint():
    spec = {"kind": "select", "response": "y", "keep": ["x0"], "max_terms": 2}
    answer = build({**spec, "search": "exhaustive"}, gaussian(80, 5, signal=[2, 1, 1])).answer
    assert answer[0].startswith("One unit more of x0") and "x0" not in answer[1]
    assert "Every model had to hold x0 and have at most 2 terms." in answer
    assert any("proved that no such model" in sentence for sentence in answer)
    assert any(sentence.endswith("has x1 beside the kept x0.") for sentence in answer)


@pytest.mark.parametrize("kind", [{"kind": "select"}, {"kind": "stability", "replicates": 4}])
@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"keep": ["A"]}, "Every model had to hold A."),
        ({"max_terms": 1}, "have at most 1 term."),
        ({"predictors": ["A", "B", {"interact": ["A", "B"]}]}, "the parts of any interaction"),
        ({"absorb": ["Firm"]}, "Every model has the fixed effects of Firm."),
        ({"weights": "Size"}, "its rows weighted by Size."),
        ({"response": "Visits", "exposure": "Size"}, "Size as its exposure."),
        ({"search": "nested"}, "that add the terms in the order given were compared."),
        ({"search": "listed", "models": [["A"], ["B"]]}, "listed models were compared."),
        ({"search": "lasso"}, "A lasso search tries only some models"),
    ],
)
def test_every_limit_on_a_choice_is_in_its_finding(kind, options, said):
    asked = {"response": "Y", "predictors": ["A", "B"], "cluster": False, "time": False}
    answer = " ".join(answer_of(asked | kind | options, variants.table()))
    assert said in answer
    assert "proved" not in answer or "no such model" in answer


@pytest.mark.parametrize("kind", ["select", "prune"])
def test_no_p_value_is_quoted_after_a_search(kind):
    built = build({"kind": kind, "response": "lwage"}, example("wage"))
    assert not [
        sentence for sentence in built.answer if "associated" in sentence and "(p " in sentence
    ]


def test_every_kind_words_its_dropped_rows_alike():
    asked = {"response": "lwage", "predictors": ["educ", "meduc"], "missing": "drop"}
    kinds = [{"kind": "fit"}, {"kind": "select"}, {"kind": "stability", "replicates": 5}]
    (said,) = {run(asked | kind, example("wage")).warnings[0] for kind in kinds}
    assert "meduc (78)" in said
