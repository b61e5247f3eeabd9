import numpy as np
import pytest

from modelsieve.errors import InputError
from tests.support.analysis import example
from tests.support.designs import fill

X = [1.0, 4, 2, 8, 5, 7]


@pytest.mark.parametrize(
    ("values", "asked", "event"),
    [
        ([1, 1, 1, 1, 0, 0], None, 1),
        ([1.0, 1, 1, 1, -1, -1], None, 1),
        ([True] * 4 + [False] * 2, None, True),
        (["Yes"] * 4 + ["No"] * 2, None, "Yes"),
        (["good"] * 4 + ["bad"] * 2, None, "bad"),
        ([7, 7, 3] * 4, None, 3),
        (["good"] * 4 + ["bad"] * 2, "GOOD", "good"),
        ([1, 1, 1, 1, 0, 0], "0", 0),
        ([True] * 4 + [False] * 2, 0, False),
    ],
)
def test_two_values_are_binomial_and_one_is_the_event(values, asked, event):
    spec, design = fill({"y": values, "x": range(len(values))}, event=asked)
    assert (spec.family, spec.link, spec.event) == ("binomial", "logit", event)
    assert design.y.tolist() == [float(value == event) for value in values]


def test_trials_give_shares_and_exposure_an_offset_and_neither_predicts():
    table = {"y": [0, 2, 1, 4, 0, 3], "n": [2, 4, 1, 8, 0, 4], "x": X}
    spec, design = fill(table, trials="N")
    assert (spec.family, spec.trials, spec.predictors) == ("binomial", "n", ["x"])
    assert design.y.tolist() == [0, 0.5, 1, 0.5, 0.75]
    spec, design = fill({**table, "n": X}, exposure="n")
    assert (spec.link, spec.predictors) == ("log", ["x"])
    assert design.offset == pytest.approx(np.log(X))


@pytest.mark.parametrize(
    ("draw", "family"),
    [
        (lambda rng, x: rng.poisson(np.exp(0.5 + 0.8 * x)), "poisson"),
        (lambda rng, x: rng.poisson(np.exp(2.5 + x)), "poisson"),
        (
            lambda rng, x: rng.poisson(np.exp(1 + x / 2) * rng.gamma(2, 0.5, 400)),
            "negative_binomial",
        ),
        (lambda rng, x: rng.poisson(np.exp(4 + x / 10)), "gaussian"),
        (lambda rng, x: np.round(np.exp(8 + x + rng.normal(size=400) / 5)), "gaussian"),
        (lambda rng, x: np.round(3 * x + rng.normal(size=400)), "gaussian"),
    ],
)
def test_auto_takes_the_family_that_made_the_data(draw, family):
    rng = np.random.default_rng(0)
    tables = [{"x": (x := rng.normal(size=400)), "y": draw(rng, x)} for _ in range(20)]
    assert sum(fill(table)[0].family == family for table in tables) >= 19


def test_whole_wages_logs_and_a_named_family_stay_gaussian():
    assert fill(example("wage"), response="wage")[0].family == "gaussian"
    assert fill({"y": [3, 4, 4], "x": [4, 5, 6]})[0].family == "gaussian"
    two = {"y": [1, 2, 2, 1, 1, 2], "x": X}
    assert fill(two, response={"log": "y"})[0].family == "gaussian"
    assert fill(two, family="gaussian")[1].y.tolist() == two["y"]


def test_absorbed_effects_are_no_overdispersion():
    rng = np.random.default_rng(1)
    g, x = rng.integers(0, 100, 1500), rng.normal(size=1500)
    table = {"y": rng.poisson(np.exp(rng.normal(size=100)[g] + x / 3)), "x": x, "g": g}
    assert fill(table, absorb=["g"])[0].family == "poisson"
    assert fill(table, predictors=["x"])[0].family == "negative_binomial"


@pytest.mark.parametrize(
    ("y", "asked", "message"),
    [
        ([0, 2, -1, 4, 0, 3], {"family": "poisson"}, "holds -1 in row 3, which is no count"),
        ([0.0, 2.5, 1, 4, 0, 3], {"exposure": "n"}, "holds 2.5 in row 2"),
        ([None, 2, 0, 4, 1, 3], {"family": "gamma"}, "holds 0 in row 3"),
        ([0, 2, 1, 9, 0, 3], {"trials": "n"}, "holds 9 in row 4, which is more than"),
        ([0, 1, 1, 1, 0, 1], {"trials": "z"}, "trials: column 'z' holds -2 in row 2"),
        ([0, 2, 1, 9, 0, 3], {"exposure": "z"}, "exposure: column 'z' holds -2 in row 2"),
        (list("aabbcb"), {"family": "binomial"}, "Row 5 holds a third, 'c'"),
        (list("aabbcb"), {"family": "binomial"}, "is text with 3 labels"),
        ([0, 1, 1, 0, 2, 1], {"family": "binomial"}, "holds 2 in row 5, one of 3"),
        (list("aaaaaa"), {}, "'a' in every row"),
        ([1] * 6, {"family": "binomial"}, "'1' in every row"),
        ([0] * 6, {"exposure": "n"}, "no row has an event"),
        (list("aabbab"), {"event": "c"}, "holds 'a' and 'b', but not 'c'"),
        (list("aabbab"), {"family": "poisson"}, "is text"),
        ([0, 2, 1, 4, 0, 3], {"family": "poisson", "link": "probit"}, "link: `poisson` takes"),
        ([1, 2, 1, 4, 1, 3], {"family": "gaussian", "exposure": "n"}, "exposure: it needs"),
        ([1, 2, 1, 4, 1, 3], {"family": "gamma", "response": {"log": "y"}}, "not its logarithm"),
    ],
)
def test_a_response_that_does_not_suit_is_refused_by_its_cell(y, asked, message):
    table = {"y": y, "x": X, "n": [5] * 6, "z": [1, -2, 1, 1, 1, 1]}
    with pytest.raises(InputError, match=message):
        fill(table, predictors=["x"], **asked)
