"""`fit` and `predict` on the inputs where other tools go wrong."""

import json
import math
from datetime import date

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from pytest import approx

from modelsieve.errors import InputError
from tests.support.analysis import checked, example, influence_of, predict, result, run
from tests.support.fits import refused_or_usable

Y = [1, 4, 2, 9, 3, 7, 5, 12]
X = [1, 2, 3, 4, 5, 6, 7, 8]


def spec(*predictors, **fields):
    return {"kind": "fit", "response": "y", "predictors": list(predictors) or None, **fields}


def each(fit, field):
    return [coefficient[field] for coefficient in fit["coefficients"]]


def warned(asked, table):
    return " ".join(run(asked, table).warnings)


def test_a_row_of_leverage_one_has_null_measures_and_a_reason():
    table = {"y": [1, 2, 4, 3, 9], "g": list("aabbc")}
    influence = influence_of(run(spec("g"), table))
    assert influence["leverage"][-1] == 1
    for name in ("cook", "hadi", "potential", "studentized"):
        assert influence[name].is_null().to_list() == [False] * 4 + [True]
    assert result(spec("g"), table)["scores"]["loo"] is None
    assert "leverage is 1 in row 5" in warned(spec("g"), table)
    robust = result(spec("g", standard_errors="hc3"), table)
    assert each(robust, "std_error") == [approx(0.5**0.5), approx(1), None]


def test_later_collinear_columns_are_aliased_and_the_rest_is_intact():
    a = np.array([1, 0, 0, 1, 1, 0, 1, 0])
    table = {"y": Y, "x": X, "a": a, "b": 1 - a, "big": np.multiply(X, 1000), "tenth": [0.1] * 8}
    full, plain = result(spec("tenth", "x", "a", "b", "big"), table), result(spec("x", "a"), table)
    assert full["aliased"] == ["tenth", "b", "big"]
    assert full["scores"] == approx(plain["scores"])
    for field in ("name", "estimate", "std_error", "vif"):
        assert each(full, field) == approx(each(plain, field))


def test_constancy_and_collinearity_are_judged_within_rounding():
    x = np.array(X) / 7
    table = {"y": Y, "c": [0.3, 0.1 + 0.2] * 4, "far": x + 1e12, "x": x}
    assert result(spec("c", "far", "x"), table)["aliased"] == ["c", "x"]


@pytest.mark.parametrize(("shift", "scale"), [(2000, 1), (1e12, 1), (0, 1e12), (0, 1e-12)])
def test_shifting_or_rescaling_changes_no_vif_score_or_test(shift, scale):
    a = np.array([9, 9, 11, 11] * 2, float)
    table = {"y": Y, "a": a, "b": [9, 11, 9, 11] * 2}
    plain, moved = result(spec(), table), result(spec(), table | {"a": a * scale + shift})
    assert each(moved, "vif")[1:] == approx([1, 1], abs=1e-12)
    assert moved["scores"] == approx(plain["scores"], rel=1e-12)
    assert each(moved, "t")[1:] == approx(each(plain, "t")[1:], rel=1e-12)


def test_vifs_come_from_a_regression_with_an_intercept_even_without_one():
    table = {"y": [1, 4, 2, 9], "a": [9, 9, 11, 11], "b": [9, 11, 9, 11]}
    assert each(result(spec(intercept=False), table), "vif") == approx([1, 1])


@pytest.mark.parametrize("terms", [["x", "g"], [{"interact": ["x", "g"]}]])
def test_renaming_levels_changes_no_test(terms):
    first = result(spec(*terms), {"y": Y, "x": X, "g": list("abcabcab")})
    second = result(spec(*terms), {"y": Y, "x": X, "g": list("zbazbazb")})
    assert second["scores"] == approx(first["scores"])
    before, after = first["term_tests"][-1], second["term_tests"][-1]
    assert after["part_of"] == before["part_of"]
    for field in ("df", "f", "p", "vif"):
        assert after[field] == approx(before[field])


def test_a_perfect_fit_is_flagged_and_has_no_scores():
    table = {"x": np.array(X) / 7, "y": 2 * np.array(X) / 7 + 1}
    fit = result(spec(), table)
    assert each(fit, "estimate") == approx([1, 2])
    assert (fit["sigma"], fit["r2"], fit["scores"]["aic"]) == (0, 1, None)
    assert each(fit, "p") == [None, None]
    assert "perfect" in warned(spec(), table)


def test_aicc_needs_rows_to_spare():
    table = {"y": Y[:4], "x": X[:4]}
    assert result(spec(), table)["scores"]["aicc"] is None
    assert "AICc" in warned(spec(), table)


def test_rows_of_no_weight_are_dropped_and_the_weights_unit_is_irrelevant():
    w = np.array([1, 2, 0, 1, 3, 1, 2, 1])
    table, asked = pl.DataFrame({"y": Y, "x": X, "w": w}), spec("x", weights="w")
    fit, scaled = result(asked, table), result(asked, table.with_columns(w=w * 1e6).filter(w > 0))
    assert (fit["n_rows"], fit["n_dropped"]) == (7, 1)
    assert fit["scores"]["aic"] == approx(scaled["scores"]["aic"])
    rows = {"x": [3]}
    assert predict(asked, table, rows)["upper"] == approx(
        predict(asked, table.with_columns(w=w * 1e6), rows)["upper"]
    )


def test_any_column_name_works():
    names = ["<script>", "=cmd()", 'a"b', "x.y[0]", "公路里程(万公里)", "^a$", "*", "intercept"]
    values = np.random.default_rng(0).normal(size=(len(names) + 1, 30))
    table = pl.DataFrame([pl.Series(n, v) for n, v in zip([*names, "y"], values, strict=True)])
    fit = result(spec(*names), table)
    assert each(fit, "term") == [None, *names]
    assert len(set(each(fit, "name"))) == len(names) + 1
    assert len(predict(spec(*names), table, table)["predictions"]) == 30


def test_dates_count_days_and_booleans_are_binary():
    table = {"y": Y, "x": X, "day": [date(2020, 1, x) for x in X], "b": [True, False] * 4}
    fit = result(spec("day", "b"), table)
    assert each(fit, "estimate")[1:] == approx(each(result(spec("x", "b"), table), "estimate")[1:])
    assert "rather than" in each(fit, "meaning")[2]
    with pytest.raises(InputError, match="'day' needs dates"):
        predict(spec("day"), table, {"day": [3]})
    by_date = predict(spec("day"), table, {"day": [date(2020, 1, 3)]})
    assert by_date["predictions"] == approx(predict(spec("x"), table, {"x": [3]})["predictions"])


def test_meanings_are_right_for_logs_binaries_and_levels():
    terms = ["educ", {"log": "IQ"}, "married", {"factor": "south"}]
    fit = result(spec(*terms, response={"log": "wage"}), example("wage"))
    b, said = each(fit, "estimate"), each(fit, "meaning")
    assert (
        f"more of educ is associated with wage being {100 * math.expm1(b[1]):.3g}% higher"
        in said[1]
    )
    assert (
        f"1% higher IQ is associated with wage being {100 * (1.01 ** b[2] - 1):.3g}% higher"
        in said[2]
    )
    assert "rather than 0" in said[3]
    assert f"{-100 * math.expm1(b[4]):.3g}% lower" in said[4]


def test_default_predictors_leave_out_what_would_mislead():
    table = example("wage").with_columns(
        name=pl.format("man {}", pl.int_range(pl.len())), one=1, empty=pl.lit(None, pl.Float64)
    )
    chosen = checked(spec(response="lwage"), table)[1].predictors
    assert set(table.columns) - set(chosen) == {"lwage", "wage", "name", "one", "empty"}


BAD = {
    "y": Y,
    "x": X,
    "text": list("abababab"),
    "stray": ["1", "2", "3", "n/a?", "5", "6", "7", "8"],
    "signed": [1, 2, 3, 0, -1, 6, 7, 8],
    "huge": [1e308] + [1.0] * 7,
    "tiny": [x * 1e-300 for x in X],
    "gaps": [1] + [None] * 7,
    "same": [0.1] * 8,
}


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (spec("x", "singed"), r"predictors\[1\].*nearest name is 'signed'"),
        (spec("x", response="text", family="gaussian"), "response: .*'text'"),
        (spec("x", response="same"), "response: column 'same' is constant"),
        (spec("stray"), "row 4 holds 'n/a\\?'"),
        (spec({"log": "signed"}), "holds 0 in row 4"),
        (spec("x", response={"log": "signed"}), "response: .*row 4"),
        (spec("x", weights="signed"), "weights: .*row 5"),
        (spec("huge"), "row 1.*Rescale"),
        (spec("tiny"), "Rescale"),
        (spec("gaps"), "1 of 8 rows.*'gaps' misses 7"),
        (spec("x", " X"), "twice"),
        (spec({"interact": ["x", "x"]}), "repeats"),
        (spec({"log": "y"}), "is the response"),
        (spec({"factor": "x"}), "too few rows.*8 coefficients"),
        (spec({"factor": "x"}, "signed"), "too few rows.*9 coefficients"),
        (spec() | {"predictors": [], "intercept": False}, "at least one term"),
    ],
)
def test_bad_input_is_refused_with_its_cause(asked, message):
    with pytest.raises(InputError, match=message):
        checked(asked, BAD)


def test_a_factor_of_too_many_levels_is_refused():
    table = {"y": np.arange(3000.0), "id": [f"u{i // 2}" for i in range(3000)]}
    with pytest.raises(InputError, match="1,500 levels"):
        checked(spec("id"), table)


def test_a_malformed_term_gets_one_error():
    with pytest.raises(ValidationError, match=r"(?s)1 validation error.*log, power, factor"):
        checked(spec({"sqrt": "x"}), BAD)


NEW = {"y": Y, "x": X, "g": list("abcabcab"), "k": [1, 1, 2, 2, 1, 2, 2, 1]}


def test_a_row_predicts_the_same_alone_in_a_batch_and_reordered():
    asked = spec({"log": "x"}, "g", {"factor": "k"})
    batch = predict(asked, NEW, {"x": [2, None, 5], "g": ["a", "b", "c"], "k": [1, 1, 2]})
    alone = predict(asked, NEW, {"K": [2.0], "other": ["?"], "g": ["c"], "x": [5.0]})
    for field in ("predictions", "lower", "upper"):
        assert batch[field][1] is None
        assert batch[field][2] == approx(alone[field][0], rel=1e-13)
    assert predict(asked, NEW, {"x": [None], "g": [None], "k": [1]})["predictions"] == [None]
    assert predict(asked, NEW, [])["predictions"] == []


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"x": [1]}, "no column 'g'"),
        ({"x": ["two"], "g": ["a"]}, "row 1 holds 'two'"),
        ({"x": [-1], "g": ["a"]}, "no logarithm"),
    ],
)
def test_predict_refuses_what_it_cannot_use(rows, message):
    with pytest.raises(InputError, match=message):
        predict(spec({"log": "x"}, "g"), NEW, rows)


def test_an_unseen_level_is_predicted_as_an_average_one():
    answer = predict(spec("x", "g"), NEW, {"x": [2] * 4, "g": list("abcz")})
    *seen, unseen = answer["predictions"]
    assert unseen == approx(np.average(seen, weights=[3, 3, 2]))
    assert "'g' has the level 'z'" in answer["warnings"][0]


def test_predict_takes_a_confidence_and_gives_the_interval_of_a_mean():
    peer = sm.OLS(Y, sm.add_constant(X)).fit().get_prediction([1, 3])
    for interval in ("prediction", "mean"):
        answer = predict(spec("x"), NEW, {"x": [3]}, confidence=0.8, interval=interval)
        expected = peer.conf_int(obs=interval == "prediction", alpha=0.2)[0]
        assert answer["lower"] + answer["upper"] == approx(expected)
    with pytest.raises(InputError, match="only one model"):
        predict(spec("x"), NEW, {"x": [3]}, model="bic")


def test_a_log_response_gives_medians_and_smeared_means():
    asked = spec("x", response={"log": "y"})
    slope, intercept = np.polyfit(X, np.log(Y), 1)
    smearing = np.mean(Y / np.exp(intercept + slope * np.array(X)))
    answer = predict(asked, NEW, {"x": [3]})
    assert answer["predictions"] == approx([np.exp(intercept + 3 * slope)])
    assert answer["mean"] == approx([answer["predictions"][0] * smearing])


def test_predict_flags_extrapolation_and_broken_collinearity():
    table = NEW | {"twice": np.multiply(X, 2)}
    assert not predict(spec("x", "twice"), table, table)["warnings"]
    far, broken = predict(spec("x", "twice"), table, {"x": [3, 50], "twice": [7, 100]})["warnings"]
    assert far.startswith("Row 2") and "extrapolation" in far
    assert broken.startswith("Row 1") and "aliased" in broken


def test_an_aliased_column_is_not_said_to_curve():
    x = np.linspace(-2, 2, 200)
    table = {"x": x, "copy": 2 * x, "y": x**2 + np.random.default_rng(0).normal(size=200)}
    bends = result(spec("x", "copy"), table)["diagnostics"]["curvature"]
    assert [bend["column"] for bend in bends] == ["x"]


CELLS = st.sampled_from(
    [
        st.integers(0, 2),
        st.sampled_from([0.1, 0.3, 0.1 + 0.2, 1.5, 7.25, 40.0, None]),
        st.sampled_from([0.0, 1e-59, 1e59, -3.0, 1e-300, 1.0]),
        st.sampled_from([1e308, -1e308, 5e-324, 2.0]),
        st.floats(0.5, 100),
        st.sampled_from(["a", "b", "c", None]),
        st.booleans(),
    ]
)
TERMS = ["a", "b", "c", {"log": "a"}, {"power": "b"}, {"factor": "c"}, {"interact": ["a", "c"]}]


@st.composite
def awkward_jobs(draw):
    n = draw(st.integers(1, 12))
    table = {name: draw(st.lists(draw(CELLS), min_size=n, max_size=n)) for name in "abc"}
    table |= {name: draw(st.lists(st.integers(0, 9), min_size=n, max_size=n)) for name in "yw"}
    asked = spec(family="gaussian", weights=draw(st.sampled_from([None, "w"])))
    asked["predictors"] = draw(st.lists(st.sampled_from(TERMS), max_size=4, unique_by=json.dumps))
    asked["response"] = draw(st.sampled_from(["y", "y", "b", {"log": "y"}]))
    options = [
        {},
        {"intercept": False},
        {"standard_errors": "hc3"},
        {"standard_errors": "hc3", "intercept": False},
        {"kind": "prune"},
        {"kind": "prune", "max_cook": 0.05, "log_ratio": 1, "max_vif": None},
    ]
    frame = pl.DataFrame(table).cast({pl.Null: pl.Float64})
    return asked | draw(st.sampled_from(options)), frame


@settings(max_examples=300)
@given(awkward_jobs())
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_any_small_table_is_refused_or_fitted_with_its_nulls_explained(job):
    if found := refused_or_usable(*job):
        fit, warnings = found
        figures = [fit["r2"], fit["sigma"], *fit["scores"].values(), *each(fit, "lower")]
        figures += [(c["unadjusted"] or c)["p"] for c in fit["coefficients"]]
        assert warnings or None not in figures


@pytest.mark.parametrize("written", ["log(x)", "x^2", "x:z", "x * z", "q"])
def test_a_term_written_as_in_r_is_pointed_to_the_formula(written):
    with pytest.raises(InputError, match="there is no column") as refusal:
        checked(spec(written), {"y": Y, "x": X, "z": [0, 1] * 4})
    assert str(refusal.value).endswith("use `formula`.") == (written != "q")


def test_a_name_like_no_column_is_shown_the_others():
    table = {"y": Y, "income": X, "years": X}
    with pytest.raises(InputError, match=r"nearest name is 'income'\.$"):
        checked(spec("incom"), table)
    with pytest.raises(InputError, match=r"Others are .*'income'"):
        checked(spec("salary"), table)


def test_predict_names_the_inputs_that_it_needs():
    table = {"y": Y, "x": X, "z": [0, 1] * 4}
    with pytest.raises(InputError, match=r"no column 'z'.*The model needs 'x', 'z'"):
        predict(spec("x", "z"), table, {"x": [1]})
    with pytest.raises(InputError, match=r"'x' is text .*quotation marks"):
        predict(spec("x", "z"), table, {"x": ["1"], "z": [1]})


def test_an_hc3_error_of_zero_is_explained():
    table = {"x": [1.0, 1, 0, 0, 0, 0], "y": [0.0, 0, 1, -1, 2, 1]}
    asked = {"kind": "fit", "response": "y", "intercept": False, "standard_errors": "hc3"}
    assert "The HC3 error of x is 0" in " ".join(run(asked, table).warnings)


@pytest.mark.parametrize(
    ("name", "values", "left_out"),
    [
        ("id", np.arange(30)[::-1] * 7, True),
        ("PatientNo", np.arange(30.0), True),
        ("rownames", np.arange(1, 31), True),
        ("Unnamed: 0", np.arange(30), True),
        ("x", np.arange(1, 31), False),
        ("period", np.arange(1, 31), False),
        ("index", np.arange(30) * 7 % 30, False),
        ("id", np.arange(30) % 3, False),
        ("id", np.arange(30) / 7, False),
    ],
)
def test_a_column_that_only_numbers_the_rows_is_no_default_predictor(name, values, left_out):
    y, z = np.random.default_rng(0).normal(size=(2, 30))
    fit = result({"kind": "fit", "response": "y"}, {"y": y, "z": z, name: values})
    assert fit["left_out"] == ({name: "row ids"} if left_out else {})
    assert (name in each(fit, "name")) != left_out
