from datetime import date, datetime

import polars as pl
import pytest
from pydantic import ValidationError

from modelsieve.errors import InputError
from modelsieve.schemas.filtering import Filter
from modelsieve.tables.filtering import filter_rows

TABLE = pl.DataFrame(
    {
        "n": [1, 2, 3, 4],
        "^x$": [0.5, None, 2.5, 3.0],
        "city": ["a", "b", None, "7"],
        "ok": [True, False, None, True],
        "day": [date(2024, 1, day) for day in (1, 2, 3, 4)],
        "at": [datetime(2024, 1, day, 12) for day in (1, 2, 3, 4)],
        "month": ["Nov 2023", "Dec 2023", "Jan 2024", None],
    }
)


def kept(*where):
    return filter_rows(TABLE, Filter.model_validate({"where": where}))


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ([{"column": "city", "not_in": ["a", 7]}], [2, 3]),
        ([{"column": "^x$", "not_in": [None, 3]}], [1, 3]),
        ([{"column": "n", "lower": 1.5, "upper": 3}], [2, 3]),
        ([{"column": "^x$", "lower": 1}], [3, 4]),
        ([{"column": "^x$", "in": [3, None]}], [2, 4]),
        ([{"column": "City", "in": ["a", 7]}], [1, 4]),
        ([{"column": "ok", "in": [True]}, {"column": "n", "upper": 3}], [1]),
        ([{"column": "day", "in": ["2024-01-02"]}], [2]),
        ([{"column": "day", "lower": "2024-01-02", "upper": "2024-01-03"}], [2, 3]),
        ([{"column": "at", "upper": "2024-01-02"}], [1, 2]),
        ([{"column": "at", "upper": "2024-01-02T11:00"}], [1]),
        ([{"column": "month", "lower": "Dec 2023", "upper": "Jun 2030"}], [2, 3]),
    ],
)
def test_rows_that_meet_every_condition_are_kept(where, rows):
    table = kept(*where).table
    assert (table["n"].to_list(), table.schema) == (rows, TABLE.schema)


def test_a_value_that_no_row_has_is_told():
    notes = kept({"column": "city", "in": ["a", "B"]}).notes
    assert notes == ["Kept 1 of 4 rows.", "No row has 'B' in 'city'."]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"column": "nope", "in": [1]}, r"where\[0\].column: there is no column"),
        ({"column": "n", "in": ["one"]}, "'one' is no number"),
        ({"column": "day", "lower": 2024}, "'2024' is no date"),
        ({"column": "city", "lower": "a"}, "'city' is text"),
        ({"column": "n", "lower": 9}, "no row is left"),
    ],
)
def test_errors(condition, message):
    with pytest.raises(InputError, match=message):
        kept(condition)


@pytest.mark.parametrize("condition", [{}, {"in": [1], "lower": 0}])
def test_a_condition_has_one_form(condition):
    with pytest.raises(ValidationError, match="either"):
        kept({"column": "n"} | condition)
