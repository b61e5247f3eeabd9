from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelsieve.errors import InputError, TooLargeError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reshaping import Join
from modelsieve.tables.joining import join

GDP = {"region": ["a", "a", "b"], "year": [1, 2, 1], "value": [10, 20, 30]}
PEOPLE = {"region": ["c", "b", "a"], "year": [1, 1, 1], "value": [7, 8, 9]}


def joined(left, right, **request):
    return join(pl.DataFrame(left), pl.DataFrame(right), Join(dataset="x", **request), Limits())


def test_shared_keys_are_found_and_the_rest_is_told():
    reading = joined(GDP, PEOPLE)
    assert reading.table.columns == ["region", "year", "value", "value_2"]
    assert reading.table.rows() == [("a", 1, 10, 9), ("a", 2, 20, None), ("b", 1, 30, 8)]
    notes = " ".join(reading.notes)
    for told in (
        "'region' and 'year'",
        "Kept 1 row of this",
        "Left out 1 row",
        "region 'c'",
        "value_2",
    ):
        assert told in notes


@pytest.mark.parametrize(
    ("ours", "theirs", "periods"),
    [
        ("year", "year", [2020, 2021]),
        ("Year", "year", [2020, 2021]),
        ("month", "month", [1, 2]),
        ("p", "p", ["2020Q4", "2021Q1"]),
    ],
)
def test_one_period_is_never_matched_with_another(ours, theirs, periods):
    early, late = periods
    left = {"region": list("abcd"), ours: [late] * 4, "x": [1, 2, 3, 4]}
    right = {"region": list("abcd"), theirs: [early, late, early, early], "y": [5, 6, 7, 8]}
    assert joined(left, right).table["y"].to_list() == [None, 6, None, None]
    with pytest.raises(InputError, match="no row matches"):
        joined(left, right | {theirs: [early] * 4})


def test_a_long_text_is_not_repeated_without_bound():
    with pytest.raises(TooLargeError, match="150,000 rows, the text would take 1,500 MB"):
        joined({"k": [1] * 150_000}, {"k": [1], "text": ["x" * 10_000]})


def test_a_shared_measurement_is_no_key():
    left, right = ({"id": [1, 2], "n": counts} for counts in ([5, 6], [5, 7]))
    assert joined(left, right).table.rows() == [(1, 5, 5), (2, 6, 7)]


@pytest.mark.parametrize(("ours", "theirs"), [([1, 12], [12.0, 1.5]), ([1, 12], ["012", "007"])])
def test_keys_of_kindred_types_match(ours, theirs):
    table = joined({"*": ours}, {"k": theirs, "v": [5, 6]}, on=["*"], right_on=["k"]).table
    assert table.rows() == [(1, None), (12, 5)]


@pytest.mark.parametrize(
    ("right", "request_", "message"),
    [
        (GDP, {"on": ["region"]}, "several rows with region 'a'"),
        ({"region": ["A市"]}, {}, "no row matches.*'a'.*'A市'"),
        ({"year": ["x"]}, {}, "'year' is number in this dataset, but 'year' is text"),
        ({"other": [1]}, {}, "share no column"),
        ({"other": [1]}, {"on": ["year"]}, "in the other dataset"),
        (PEOPLE, {"on": ["year"], "right_on": ["year", "region"]}, "right_on"),
    ],
)
def test_errors(right, request_, message):
    with pytest.raises(InputError, match=message):
        joined(GDP, right, **request_)


KEYS = st.none() | st.integers(1, 5)


@given(
    st.lists(KEYS),
    st.lists(KEYS, unique=True),
    st.booleans(),
    st.sampled_from(["left", "inner", "full"]),
)
def test_against_nested_loops(many, once, swap, how):
    ours, theirs = ([0, *once], [0, *many]) if swap else ([0, *many], [0, *once])
    rows = [
        (key, i, j)
        for i, key in enumerate(ours)
        for j, other in enumerate(theirs)
        if key == other and key is not None
    ]
    if how != "inner":
        rows += [(k, i, None) for i, k in enumerate(ours) if k is None or k not in theirs]
    if how == "full":
        rows += [(k, None, j) for j, k in enumerate(theirs) if k is None or k not in ours]
    left, right = {"k": ours, "i": range(len(ours))}, {"k": theirs, "j": range(len(theirs))}
    assert Counter(joined(left, right, how=how).table.rows()) == Counter(rows)
