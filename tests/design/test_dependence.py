import numpy as np
import polars as pl
import pytest

from modelsieve.errors import InputError
from testbed.dependence import (
    CASES,
    COUNTRIES,
    NONE,
    panel,
    series,
    share_right,
    subjects,
    waves,
)
from tests.support.analysis import example
from tests.support.designs import fill


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("case", [case for case in CASES if CASES[case][2] != NONE])
def test_dependence_is_found(case):
    assert share_right(case, 8, seed=1) >= 0.6


def test_independent_rows_are_left_alone():
    shares = [share_right(case, 15, seed=1) for case in CASES if CASES[case][2] == NONE]
    assert np.mean(shares) >= 0.95


@pytest.mark.parametrize("text", [True, False])
def test_a_search_takes_an_id_from_the_default_predictors_but_not_a_region(rng, text):
    region = rng.integers(0, 5, 600)
    table = subjects(rng, p=1, text=text).with_columns(
        region=np.array(list("abcde"))[region], y=pl.col("y") + region
    )
    spec, design = fill(table)
    assert (spec.cluster, spec.time, spec.predictors) == ("subject", False, ["x0", "region"])
    assert np.bincount(design.clusters).tolist() == [20] * 30
    assert "subject" in fill(table, kept=["Subject"])[0].predictors
    assert fill(table, cluster=False)[1].clusters is None


@pytest.mark.parametrize(("name", "count"), [("site", 6), ("country", 15), ("variety", 12)])
def test_an_ordinary_factor_stays_a_predictor(rng, name, count):
    spec = fill(subjects(rng, count, name=name, text=True))[0]
    assert spec.cluster is False and name in spec.predictors


def test_a_fit_only_suspects(rng):
    spec, design = fill(panel(rng), False, predictors=["x0"])
    assert (spec.cluster, spec.time, design.clusters, design.times) == (None,) * 4
    assert (design.suspected.cluster, design.suspected.time) == ("firm", "year")


def test_a_time_that_is_found_stays_a_predictor_only_with_a_trend(rng):
    trending = series(rng, trend=0.1)
    assert "year" in fill(trending)[0].predictors
    assert "year" not in fill(trending, time="year")[0].predictors
    spec = fill(series(rng))[0]
    assert spec.time == "year" and "year" not in spec.predictors
    spec = fill(waves(rng))[0]
    assert spec.time == "year" and "year" in spec.predictors


def test_the_bundled_tables():
    def found(name, response, **fields):
        spec = fill(example(name), response=response, **fields)[0]
        return spec.cluster, spec.time

    assert found("states", "gsp") == ("state", "year")
    assert found("states", "gsp", absorb=["state"]) == ("state", "year")
    assert found("macro", "unemp") == (False, "year")
    assert found("wage", "wage") == found("wage", "wage", predictors=["educ"]) == (False, False)


def test_schools_are_taken_over_their_classes_only_if_they_differ(rng):
    room = np.repeat(np.arange(120), 10)
    y = rng.normal(size=120)[room] + rng.normal(size=1200)
    table = {"y": y, "x": rng.normal(size=1200), "class_id": room, "school_id": room // 4}
    assert fill(table)[0].cluster == "class_id"
    assert fill({**table, "y": y + rng.normal(size=30)[room // 4]})[0].cluster == "school_id"


def test_a_schools_size_does_not_stand_in_for_its_id(rng):
    pupil = np.repeat(np.arange(600), 3)
    school = pupil // 15
    y = rng.normal(size=600)[pupil] + rng.normal(size=40)[school] + rng.normal(size=1800)
    size = rng.permutation([*range(300, 338), 300, 301])[school]
    spec = fill({"y": y, "pupil_id": pupil, "school_id": school, "size": size})[0]
    assert spec.cluster == "school_id" and "size" in spec.predictors


def test_sorted_ids_are_found_by_their_ending_though_neighbours_are_alike(rng):
    district = np.repeat(np.arange(100), 6)
    y = rng.normal(size=100).cumsum()[district] + rng.normal(size=600)
    for name, cluster in (("distid", "distid"), ("paid", False)):
        assert fill({"y": y, "x": rng.normal(size=600), name: 10 * district})[0].cluster == cluster


def test_a_fit_suspects_a_panel_whose_units_are_a_listed_factor(rng):
    design = fill(panel(rng, **COUNTRIES), False, predictors=["country", "x0"])[1]
    assert (design.suspected.cluster, design.suspected.time) == ("country", "year")


def test_ids_and_codes_may_mix_numbers_and_words(rng):
    table = subjects(rng, p=1).with_columns(
        subject=pl.col("subject").cast(pl.String).replace("107", "107a"),
        children=rng.choice(["0", "1", "2", "3+"], 600),
    )
    spec = fill(table)[0]
    assert (spec.cluster, spec.predictors) == ("subject", ["x0", "children"])
    with pytest.raises(InputError, match="row 1 holds 'z'"):
        fill(table.with_columns(children=pl.Series(["z", *rng.choice(["0", "1", "2"], 599)])))


@pytest.mark.parametrize(("count", "size"), [(10, 5000), (20_000, 3)])
def test_a_tall_table_is_judged_on_a_sample(rng, count, size):
    assert fill(subjects(rng, count, size, p=2))[0].cluster == "subject"


def test_named_columns_give_codes_and_ranks():
    table = {
        "y": [1.0, 3, 2, 5, 4, 7],
        "x": [2.0, 1, 4, 3, 6, 5],
        "who": ["b", "a", None, "b", "c", "a"],
        "when": ["Feb 2020", "Jan 2020", "Mar 2020", "Dec 2021", "Jan 2020", None],
    }
    spec, design = fill(table, cluster="Who", time="when")
    assert (spec.predictors, design.rows.tolist()) == (["x"], [0, 1, 3, 4])
    assert (design.clusters.tolist(), design.times.tolist()) == ([1, 0, 1, 2], [1, 0, 2, 0])
    for fields, message in [
        ({"time": "who"}, "time: .*no period"),
        ({"cluster": "y"}, "is the response"),
        ({"cluster": "x", "time": "x"}, "is the cluster"),
        ({"cluster": "one"}, "cluster: column 'one' is constant"),
    ]:
        with pytest.raises(InputError, match=message):
            fill({**table, "one": [1] * 6}, **fields)
