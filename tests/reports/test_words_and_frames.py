import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelsieve import words
from modelsieve.reports import frames
from modelsieve.schemas.base import Spread


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.012345, "0.0123"), (-0.0, "0"), (999.7, "1,000"), (12345.6, "12,346"), (None, "n/a")],
)
def test_numbers(value, text):
    assert words.number(value) == text


@given(st.floats(-1e300, 1e300))
def test_a_number_keeps_three_figures(value):
    assert float(words.number(value).replace(",", "")) == pytest.approx(value, rel=0.0051)


def test_only_none_and_all_are_written_as_0_and_100_percent():
    shares = [0, 0.0001, 0.125, 0.9999, 1, -0.0001]
    assert list(map(words.percent, shares)) == ["0%", "<0.1%", "12.5%", ">99.9%", "100%", "0%"]


def test_phrases():
    assert [words.p_value(0.0), words.p_value(0.0321)] == ["p < 0.001", "p = 0.032"]
    assert [words.counted(1, "row"), words.counted(1200, "row")] == ["1 row", "1,200 rows"]
    lists = [words.listing("abcde"[:n], limit=2) for n in (0, 1, 3, 5)]
    assert lists == ["none", "a", "a, b and c", "a, b and 3 more"]


def test_records_are_flattened():
    items = [{"terms": ["a", "b"], "mse": Spread(mean=1, sd=float("nan"), se=None)}]
    assert frames.records(items).to_dicts() == [
        {"terms": "a, b", "mse_mean": 1, "mse_sd": None, "mse_se": None}
    ]


def test_no_records_still_have_a_header():
    assert frames.records([], ["rule", "term"]).columns == ["rule", "term"]


def test_whole_numbers_first_do_not_round_the_rest():
    assert frames.records([{"x": 1}, {"x": 2.5}]).equals(pl.DataFrame({"x": [1.0, 2.5]}))


def test_a_key_column_gives_way_to_a_users_column_of_that_name():
    matrix = frames.keyed({"*": {"*": 1.0, "column": 0.5}}, "column")
    assert matrix.to_dicts() == [{"column_": "*", "*": 1.0, "column": 0.5}]
