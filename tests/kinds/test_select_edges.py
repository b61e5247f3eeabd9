"""Where selection tools go wrong: missing rows, aliasing, perfect fits, tiny tables, bad specs."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from modelsieve.errors import InputError
from tests.support.analysis import checked, result, run
from tests.support.brute_force import CRITERIA, Oracle, gaussian

SEARCHES = ["auto", "nested", "exhaustive", "forward", "backward", "stepwise", "lasso"]
SELECT = {"kind": "select", "response": "y", "validate": False}
every_search = pytest.mark.parametrize("search", SEARCHES)


def warns(outcome, *phrases):
    return any(all(phrase in warning for phrase in phrases) for warning in outcome.warnings)


def choices(found):
    return {
        name: (set(best["terms"]), approx(best["score"])) for name, best in found["best"].items()
    }


def test_every_model_is_fitted_on_the_same_rows():
    table = {
        "y": [1, 4, 2, 9, 3, 7, 5, 12],
        "x": range(1, 9),
        "z": [1, 0, None, None, 1, 1, 0, None],
    }
    found = result({**SELECT, "models": [["x"], ["x", "z"]], "missing": "drop"}, table)
    assert (found["n_rows"], found["n_dropped"], found["fit"]["n_rows"]) == (5, 3, 5)
    assert all(best["terms"] == ["x"] for best in found["best"].values())


@every_search
def test_a_model_with_no_aicc_cannot_win(search):
    outcome = run({**SELECT, "search": search, "criteria": ["aicc"]}, gaussian(9, 7, signal=[5]))
    assert len(outcome.result.best["aicc"].terms) <= 5 and warns(outcome, "no `aicc`")
    assert all((m.scores["aicc"] is None) == (len(m.terms) > 5) for m in outcome.result.models)


@every_search
@pytest.mark.parametrize("n", [8, 40])
def test_the_smallest_perfect_model_wins(search, n):
    table = gaussian(n, 12)
    table["y"] = 2 * table["x0"] + 1
    spec = {**SELECT, "search": search, "criteria": [c for c in CRITERIA if c != "cp" or n > 8]}
    if n == 8 and search in ("nested", "backward"):
        with pytest.raises(InputError, match="too few rows"):
            run(spec, table)
        return
    outcome = run({**spec, "validate": True}, table)
    assert all(best.terms == ["x0"] for best in outcome.result.best.values())
    assert outcome.result.best["bic"].score is None and warns(outcome, "perfect fit")
    assert outcome.result.averaging.term_weights["x1"] == 0


def test_leave_one_out_predicts_a_level_of_one_row_as_an_average_level():
    table = {"y": [None, 1, 2, 4, 3, 9], "g": [*"aaabbc"]}
    found = result({**SELECT, "search": "nested", "criteria": ["loo"]}, table)
    # Each of four rows misses its partner by 1, and the last misses their mean by 6.5.
    assert found["models"][1]["scores"]["loo"] == approx(4 + 6.5**2)


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_leave_one_out_equals_a_fold_for_each_row(seed):
    random, table = np.random.default_rng(seed), gaussian(24, 2, seed, signal=[1])
    for name in "gh":
        table[name] = random.permutation([*np.resize([*"abc"], 22), "d", "e"])
    table |= {"copy": 1.0 * (table["g"] == "a"), "w": random.uniform(0.5, 2, 24)}
    spec = {**SELECT, "predictors": ["x0", "g", "copy", "h", "x1"], "weights": "w"}
    found = result({**spec, "search": "nested", "criteria": ["loo", "kfold"], "folds": 24}, table)
    assert all(m["scores"]["loo"] == approx(m["scores"]["kfold"]) for m in found["models"])


@pytest.mark.parametrize("search", ["auto", "exhaustive", "backward", "stepwise"])
def test_a_rare_level_disqualifies_no_factor(search):
    table = gaussian(300, 25, signal=[3]) | {"g": np.r_[np.resize([*"abc"], 299), ["z"]]}
    table["y"] = table["y"] + 2 * (table["g"] == "b")
    assert {"x0", "g"} <= set(result({**SELECT, "search": search}, table)["best"]["loo"]["terms"])


@pytest.mark.parametrize("search", ["auto", "exhaustive", "forward", "backward", "stepwise"])
def test_a_power_comes_with_its_lower_powers_so_the_unit_changes_nothing(search):
    table = gaussian(120, 7, signal=[0, 0.5])
    table["y"] = table["y"] + table["x0"] ** 2
    powers = [{"power": "x0", "degree": degree} for degree in (2, 3)]
    spec = {**SELECT, "search": search, "predictors": [*list(table)[:-1], *powers]}
    celsius, fahrenheit = result(spec, table), result(spec, table | {"x0": 32 + 1.8 * table["x0"]})
    assert choices(celsius) == choices(fahrenheit)
    if search in ("auto", "exhaustive", "backward"):
        assert {"x0", "x0^2"} <= set(celsius["best"]["bic"]["terms"])


@every_search
def test_searches_go_on_past_terms_that_add_no_rank(search):
    base = gaussian(60, 5, signal=[2, 2], noise=0.3)
    male = 1.0 * (base["x2"] > 0)
    table = {"a": base["x0"], "thousand_a": 1000 * base["x0"], "male": male, "female": 1 - male}
    table |= {"flat": [0.1] * 60, "b": base["x1"], "noise": base["x3"], "y": base["y"] + 2 * male}
    spec = {**SELECT, "search": search, "predictors": list(table)[:-1], "criteria": ["bic", "ebic"]}
    outcome = run(spec, table)
    best = outcome.result.best["bic"]
    assert outcome.result.models[best.ranking[0]].n_coefficients == 4
    assert best.terms == (list(table)[:6] if search == "nested" else ["a", "male", "b"])
    assert warns(outcome, "told apart: a and thousand_a; male and female.")
    assert warns(outcome, "Aliased", "flat")


@every_search
def test_shifting_and_rescaling_columns_changes_nothing(search):
    table = {k: np.round(v * 64) for k, v in gaussian(50, 8, rho=0.5, signal=[1, 0.5, 0.4]).items()}
    moved = table | {"x0": table["x0"] + 1e12, "x1": table["x1"] * 1e-12, "x2": table["x2"] * 1e12}
    spec = {**SELECT, "search": search, "criteria": CRITERIA, "splits": 10}
    assert choices(result(spec, moved)) == choices(result(spec, table))


@every_search
def test_renaming_levels_and_reordering_columns_changes_nothing(search):
    table, level = gaussian(45, 6, signal=[1, 0.5]), np.r_[np.arange(44) % 3, 3]
    table["y"] = table["y"] + 1.5 * (level == 1)
    names = ["g", *list(table)[:-1]]
    spec = {**SELECT, "search": search, "criteria": CRITERIA, "splits": 20, "validate": True}
    first = result({**spec, "predictors": names}, table | {"g": np.array([*"abcd"])[level]})
    names = names if search == "nested" else names[::-1]
    second = result({**spec, "predictors": names}, table | {"g": np.array([*"zxya"])[level]})
    assert "g" in first["best"]["bic"]["terms"] and choices(first) == choices(second)
    for name, error in first["validation"]["criteria"].items():
        assert error == approx(second["validation"]["criteria"][name])


def test_the_full_models_cp_is_its_rank():
    table = gaussian(30, 3) | {"g": np.resize([*"abc"], 30)}
    table["copy"] = table["x0"]
    full = result({**SELECT, "search": "nested", "criteria": ["cp"]}, table)["models"][-1]
    assert full["scores"]["cp"] == approx(6) and full["n_coefficients"] == 6


@every_search
def test_noise_leaves_the_intercept_or_the_kept_terms(search):
    table, spec = gaussian(400, 8), {**SELECT, "search": search}
    oracle = Oracle(table, list(table)[:-1])
    table["y"] = oracle.y - 0.5 * oracle.matrix(oracle.blocks) @ oracle.fit(oracle.blocks)[0]
    assert result(spec, table)["best"]["bic"]["terms"] == []
    found = result({**spec, "keep": ["x5", "x2"], "max_terms": 4}, table)
    assert found["best"]["bic"]["terms"] == ["x2", "x5"]
    assert all({"x2", "x5"} <= set(m["terms"]) and len(m["terms"]) <= 4 for m in found["models"])


@every_search
def test_an_interaction_comes_with_its_parents(search):
    table = gaussian(200, 6)
    table["y"] = table["y"] + 3 * table["x0"] * table["x1"] + table["x0"] + table["x1"]
    spec = {
        **SELECT,
        "search": search,
        "predictors": [*list(table)[:-1], {"interact": ["x0", "x1"]}],
    }
    found = result(spec, table)
    assert "x0:x1" in found["best"]["bic"]["terms"]
    assert all({"x0", "x1"} <= set(m["terms"]) for m in found["models"] if "x0:x1" in m["terms"])


def test_steps_are_ranked_when_p_values_underflow():
    table = gaussian(10_000, 4, signal=[3, 5, 4], noise=0.1)
    path = result({**SELECT, "search": "forward"}, table)["paths"]["bic"]
    assert [step["added"] for step in path] == [[], ["x1"], ["x2"], ["x0"]]


def test_a_column_constant_in_a_fold_is_aliased_there_and_counted():
    table = gaussian(30, 2, signal=[1]) | {"rare": [0.1] * 29 + [0.7]}
    outcome = run({**SELECT, "search": "nested", "criteria": ["kfold"], "validate": True}, table)
    assert all(0 < model.scores["kfold"] < 200 for model in outcome.result.models)
    assert warns(outcome, "In 1 of the folds") and warns(outcome, "In 1 of the 10 folds")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": "listed"}, "models: a `listed`"),
        ({"search": "forward", "models": [[]]}, "models: only"),
        ({"models": [["x0"], ["x9"]]}, "models.*no column 'x9'"),
        ({"models": [["x1"]], "predictors": ["x0"]}, r"models\[0\]: 'x1' is not among"),
        ({"models": [["x0", "x1"]], "max_terms": 1}, r"models\[0\]: it has more"),
        ({"models": [["x0", "g"], [{"interact": ["x0", "g"]}]]}, r"models\[1\]: 'x0:g' needs"),
        ({"keep": ["x0", "x1"], "max_terms": 1}, "max_terms: 1 is fewer"),
        ({"keep": ["y"]}, "keep: 'y' is not among"),
        ({"folds": 21}, "folds: 21 are too many"),
        ({"criteria": ["mccv"], "validation_size": 19}, "validation_size: 19 leaves"),
        ({"search": "forward", "by_size": True}, "by_size: only"),
        ({"predictors": ["x0", {"factor": "x1"}], "criteria": ["cp"]}, "criteria: too few rows"),
        ({"predictors": [{"factor": "x1"}], "keep": ["x1"]}, "keep: too few rows"),
        ({"kind": "stability", "train_size": 20}, "train_size: "),
        ({"kind": "stability", "train_size": 0.01}, "train_size: "),
        ({"kind": "stability", "train_size": 4, "search": "nested"}, "`train_size` takes 4"),
        ({"kind": "stability", "train_size": 7.5}, "train_size: give a whole"),
        ({"kind": "stability", "replicates": 10**7}, "replicates: the limit"),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        checked({**SELECT, **options}, gaussian(20, 3) | {"g": [*"ab"] * 10})


@st.composite
def tiny_studies(draw):
    n = draw(st.integers(2, 12))
    cell = st.sampled_from([0.0, 0.0, 1.0, 2.0, -3.5, 0.1, 1e9, 1e-9])
    names = ["y", "intercept", "^a$", "里程", *"abcde"][: draw(st.integers(1, 9))]
    table = {name: draw(st.lists(cell, min_size=n, max_size=n)) for name in names}
    if draw(st.booleans()):
        table["g"] = draw(st.lists(st.sampled_from("abc"), min_size=n, max_size=n))
    predictors = list(table)[1:]
    if len(predictors) > 1 and draw(st.booleans()):
        predictors.append({"interact": predictors[-2:]})
    spec = {
        "response": "y",
        "predictors": predictors,
        "search": draw(st.sampled_from(SEARCHES)),
        "criteria": draw(st.lists(st.sampled_from(CRITERIA), min_size=1, max_size=3)),
        "keep": predictors[-1:] * (draw(st.integers(0, 3)) == 0),
        "max_terms": draw(st.sampled_from([None, None, 0, 2, 9])),
    }
    kinds = [
        {"kind": "select"},
        {"kind": "select", "by_size": spec["search"] == "exhaustive", "top": 1},
        {"kind": "stability", "replicates": 3},
        {"kind": "stability", "replicates": 3, "resample": "bootstrap"},
    ]
    return spec | draw(st.sampled_from(kinds)), table


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@settings(max_examples=150)
@given(tiny_studies())
def test_any_tiny_table_gives_a_result_or_is_refused_at_submission(study):
    try:
        checked(*study)
    except InputError:
        return
    json.dumps(result(*study), allow_nan=False)


def test_interactions_that_share_a_missing_margin_are_refused():
    rng = np.random.default_rng(0)
    table = {name: rng.normal(size=40) for name in "ya"}
    table |= {name: rng.choice(["p", "q"], 40) for name in "fg"}
    interactions = [{"interact": ["a", "f"]}, {"interact": ["a", "g"]}]
    spec = {"kind": "select", "response": "y"}
    with pytest.raises(InputError, match="'a:g' shares 'a'"):
        result({**spec, "predictors": interactions}, table)
    assert result({**spec, "predictors": ["a", *interactions]}, table)["best"]


@pytest.mark.parametrize("n_columns", [6, 80], ids=["narrow", "wide"])
@pytest.mark.parametrize(("family", "uneven"), [("gaussian", 0), ("gaussian", 1), ("poisson", 0)])
def test_copies_of_a_column_are_named_and_count_as_one_finding(n_columns, family, uneven):
    table = gaussian(60, n_columns, signal=[1.0])
    table |= {"twin": table["x0"], "mirror": 3 - 2 * table["x0"], "other": table["x3"]}
    table["y"] = 5 * table["x0"] + (table["y"] - table["x0"]) * table["x0"] ** (2 * uneven)
    if family == "poisson":
        table["y"] = np.random.default_rng(0).poisson(np.exp(1 + table["x0"]))
    spec = {"kind": "select", "response": "y", "family": family, "validate": False}
    outcome = run(spec | {"predictors": [name for name in table if name != "y"]}, table)
    assert any("apart: x0, twin and mirror; x3 and other. " in w for w in outcome.warnings)
    (found,) = outcome.result.averaging.alternatives
    assert sorted(found.terms) == ["mirror", "twin", "x0"]
    assert sum(outcome.result.averaging.term_weights[term] for term in found.terms) > 0.95


def test_a_sum_is_named_with_its_parts_and_a_constant_by_itself():
    table = gaussian(60, 4, signal=[1.0])
    table |= {"total": table["x1"] + table["x3"], "one": np.ones(60)}
    spec = {
        "kind": "select",
        "response": "y",
        "predictors": ["x0", "x1", "x2", "x3", "total", "one"],
    }
    said = " ".join(run(spec, table).warnings)
    assert "apart: x1, x3 and total. " in said and "full model: one. " in said
