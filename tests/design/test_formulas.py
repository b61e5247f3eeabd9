"""R's formulas: what they expand to, what is refused, and that a report's formula reads back."""

import time

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from modelsieve.design.formulas.algebra import Expansion
from modelsieve.design.formulas.syntax import parse
from modelsieve.design.formulas.writing import formula_of
from modelsieve.errors import InputError, LimitError
from modelsieve.kinds import registry
from modelsieve.schemas.fit import FitSpec
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.terms import Factor, Interaction, Log, Power, Spline, label
from tests.support.analysis import checked, result
from tests.support.reports import build

N = 300
RANDOM = np.random.default_rng(5)
TABLE = pl.DataFrame(
    {name: RANDOM.uniform(1, 3, N) for name in "abcd"}
    | {"g": RANDOM.choice(["north", "south", "west"], N), "k": RANDOM.integers(1, 5, N)}
).with_columns(y=8 + pl.col("a") + pl.col("a") * pl.col("b") + RANDOM.normal(size=N))
TIMED = TABLE.select(
    "a", "g", entry=pl.col("c") - 1, days=pl.col("y"), died=pl.col("k") % 2, why=pl.col("k")
)


def filled(formula, table=TABLE, kind="fit", **options):
    return checked({"kind": kind, "formula": formula, **options}, table)[1]


# Each expansion is R's attr(terms(formula, data), "term.labels"), for the columns y, a, b, c, d.
@pytest.mark.parametrize(
    ("right", "labels"),
    [
        ("a * b + c", "a b c a:b"),
        ("a * b * c - a:b:c", "a b c a:b a:c b:c"),
        ("(a + b + c)^2", "a b c a:b a:c b:c"),
        ("(a + b):(c + d)", "a:c a:d b:c b:d"),
        ("a:b + b:a + a + a", "a a:b"),
        ("a / b", "a a:b"),
        ("(a + b) / c", "a b a:b:c"),
        ("a * b:c", "a b:c a:b:c"),
        ("a + b - (a + c)", "b"),
        (". - b", "a c d"),
        (". - b + b", "a c d b"),
        (". + a:b - c", "a b d a:b"),
        ("(. - c - d)^2", "a b a:b"),
        (".^2 - a - b - c - d - a:b - c:d", "a:c a:d b:c b:d"),
        ("a * .", "a b c d a:b a:c a:d"),
        ("(. - d)^2 - .", "a:b a:c b:c"),
        ("1", ""),
    ],
)
def test_terms_expand_as_in_r(right, labels):
    spec = filled(f"y ~ {right}", TABLE.select(*"yabcd"))
    assert list(map(label, spec.predictors)) == labels.split()


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("log(a) + I(b^2) + I(c**3)", [{"log": "a"}, Power(power="b"), Power(power="c", degree=3)]),
        ("poly(a, 2, raw=TRUE)", ["a", Power(power="a")]),
        ("I(a * log(b))", [Interaction(interact=["a", Log(log="b")])]),
        ("s(a) + ns(b, 3)", [Spline(spline="a"), Spline(spline="b", df=3)]),
        ("s(a, k=6) + is.na(b)", [Spline(spline="a", df=5), {"missing": "b"}]),
        ("factor(k) + C(g, ref='west')", [{"factor": "k"}, {"factor": "g", "baseline": "west"}]),
        ("relevel(factor(k), ref = 3)", [Factor(factor="k", baseline=3)]),
        ('C(g, Treatment(reference="south"))', [Factor(factor="g", baseline="south")]),
        (". + C(k) + s(a) - c - d", ["b", "g", Factor(factor="k"), Spline(spline="a")]),
        ("A + `b`", ["a", "b"]),
    ],
)
def test_functions_become_terms(right, terms):
    wanted = FitSpec(dataset="d", response="y", predictors=terms).predictors
    assert filled(f"y ~ {right}").predictors == wanted


@pytest.mark.parametrize(
    "formula", ["np.log(y) ~ a * g + I(b**2) + C(k)", "y ~ g + a:g - 1", "y ~ 0 + a + b"]
)
def test_the_fit_is_that_of_statsmodels(formula):
    ours = result({"kind": "fit", "formula": formula}, TABLE)["coefficients"]
    theirs = smf.ols(formula, TABLE.to_pandas()).fit().params
    assert sorted(c["estimate"] for c in ours) == pytest.approx(sorted(theirs))


@pytest.mark.parametrize("kind", ["fit", "select", "stability", "prune", "train"])
def test_every_regression_takes_a_formula_and_echoes_its_fields(kind):
    spec = filled("log(y) ~ a * b", kind=kind)
    fields = {"response": {"log": "y"}, "predictors": ["a", "b", {"interact": ["a", "b"]}]}
    assert spec == checked({"kind": kind, **fields}, TABLE)[1]
    assert checked(spec.model_dump(mode="json"), TABLE)[1] == spec


def test_a_dot_less_columns_is_exclude():
    wanted = checked({"kind": "select", "response": "y", "exclude": ["d", "g"]}, TABLE)[1]
    assert filled("y ~ . - d - g", kind="select") == wanted


def test_a_dot_leaves_out_what_the_defaults_do():
    table = TABLE.select("y", "a", "b", id=pl.int_range(N), same=pl.lit(1))
    assert filled("y ~ . + I(a^2)", table, weights="b").predictors == ["a", Power(power="a")]


def test_a_spec_with_a_formula_survives_being_stored():
    spec = FitSpec(dataset="d", formula="y ~ a")
    assert FitSpec.model_validate_json(spec.model_dump_json()) == spec


def test_times_offsets_and_strata_set_their_fields():
    spec = filled("Surv(days, died) ~ . - entry - why + strata(g)", TIMED)
    assert spec.response.model_dump() == {"duration": "days", "status": "died"}
    assert (spec.family, spec.predictors, spec.absorb) == ("cox", ["a"], ["g"])
    spec = filled("Surv(entry, days, why == 2) ~ a + cluster(g)", TIMED)
    assert (spec.response.start, spec.response.status, spec.event) == ("entry", "why", 2)
    assert spec.cluster == "g"
    spec = filled("k ~ a + offset(log(b))", family="poisson")
    assert (spec.predictors, spec.exposure) == (["a"], "b")


def test_groups_share_a_formula_whose_dot_lacks_their_column():
    kind = registry.kind("fit")
    spec = FitSpec(dataset="d", formula="log(y) ~ . - c - d - k + a:b")
    shared = kind.for_groups(spec, TABLE, "g", Limits())
    assert list(map(label, shared.predictors)) == ["a", "b", "a:b"]


@pytest.mark.parametrize(
    ("formula", "problem"),
    [
        ("a + b", "then `~`"),
        ("~ a", "write the response"),
        ("y ~ a +", "character 8: it ends where a term"),
        ("y ~ (a + b", "`\\)` should follow"),
        ("y ~ a b", "character 7: .* between backticks"),
        ("y ~ a ~ b", "character 7"),
        ("y ~ `a", "never closed"),
        ("y ~ a + bb", "character 9: there is no column 'bb'"),
        ("y ~ . - bb", "no column 'bb'"),
        ("y ~ a^2", r"Write I\(x\^2\)"),
        ("y ~ sqrt(a)", "is no function.*`derive`"),
        ("y ~ log(a + 1)", "`derive`"),
        ("y ~ log(a, 10)", r"written log\(x\)"),
        ("y ~ I(a + b)", "only powers and products"),
        ("y ~ I(a^0.5)", "whole number"),
        ("y ~ poly(a)", "whole number"),
        ("y ~ a + (1 | g)", "`cluster`"),
        ("y ~ a + 2", "backticks"),
        ("y ~ a * offset(log(b))", "whole model"),
        ("y ~ a + offset(b)", "log of an exposure"),
        ("y ~ a + strata(g)", "time to an event"),
        ("y + a ~ b", "only a column's name"),
        ("cbind(k, a) ~ b", "`trials`"),
        ("y ~ y", "is the response"),
        ("y ~ __import__('os').getpid()", "character"),
        ("y ~ a:b:c:d:g:k", "more than 5"),
        ("y ~ " + "(" * 5000 + "a" + ")" * 5000, "nested"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(formula, problem):
    with pytest.raises(InputError, match=problem):
        filled(formula)


def test_a_formula_cannot_contradict_the_fields():
    for given_too in ({"response": "y"}, {"predictors": []}):
        with pytest.raises(ValidationError, match="takes the place"):
            filled("y ~ a", **given_too)
    with pytest.raises(ValidationError, match="response\n  Field required"):
        FitSpec(dataset="d")
    with pytest.raises(InputError, match="exposure: the formula says 'b'"):
        filled("k ~ a + offset(log(b))", exposure="c")
    with pytest.raises(InputError, match="only `fit`"):
        filled("y ~ a - 1", kind="select")


@pytest.mark.parametrize("right", [".^5", " + ".join([".^2 - .^2"] * 5000)], ids=["wide", "long"])
def test_a_huge_expansion_is_refused_quickly(right):
    table = pl.DataFrame(RANDOM.normal(size=(20, 120)))
    started = time.process_time()
    with pytest.raises(LimitError, match="too many terms"):
        filled(f"column_0 ~ {right}", table)
    assert time.process_time() - started < 5


PIECES = [*"ab.~+-*/:^(),=|`'10 ", "y ~", "log(", "I(", "s(", "C(", "poly(", "Surv(", "==", "2"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=9).map("".join), max_size=20))
def test_any_text_is_read_or_refused(texts):
    for text in texts:
        for formula in (f"y ~ {text}", f"{text} ~ a"):
            try:
                filled(formula, TABLE.head(12))
            except InputError:
                continue


@given(st.text(min_size=1), st.text() | st.integers(-9, 9) | st.booleans())
def test_any_name_and_level_read_back(name, level):
    table = pl.DataFrame([pl.Series(name, [1.0])])
    terms = [name, Power(power=name), Factor(factor=name, baseline=level)]
    written = formula_of(FitSpec(dataset="d", response="y"), terms)
    assert Expansion(parse(written)[1], table).terms == terms


def stated(spec, table):
    built = build(spec, table)
    formula = built.report.formula()
    assert built.report.summary()[-1] == f"As a formula: {formula}"
    assert "As a formula" in built.page
    return formula


def test_a_fit_states_its_formula():
    table = TIMED.rename({"a": "dose <mg>"})
    formula = "Surv(entry, days, why == 2) ~ s(`dose <mg>`, df=3) + strata(g)"
    assert stated({"kind": "fit", "formula": formula}, table) == formula


def test_a_prunings_formula_refits_its_model():
    table = TABLE.with_columns(pl.col("y").exp(), (9 * pl.col("a")).exp()).drop("g")
    spec = {"kind": "prune", "response": "y", "min_t": 3}
    formula = stated(spec, table)
    assert formula == "log(y) ~ log(a) + b"
    refit, pruned = result({"kind": "fit", "formula": formula}, table), result(spec, table)["fit"]
    assert refit["r2"] == pytest.approx(pruned["r2"])


def test_a_selections_formula_has_the_shapes_that_it_found():
    a, b, c, k = (pl.col(name) for name in "abck")
    truth = 3 * (3 * a).sin() + 4 * (b - 2) * (c - 2) + 3 * (k == 2)
    table = TABLE.with_columns(y=truth + 0.3 * RANDOM.normal(size=N)).rename({"b": "b:1"})
    formula = stated({"kind": "select", "response": "y", "validate": False}, table)
    terms = formula.removeprefix("y ~ ").split(" + ")
    assert set(terms) == {"s(a)", "C(k)", "`b:1`", "c", "`b:1`:c"}
    assert result({"kind": "fit", "formula": formula}, table)["sigma"] < 0.5
