"""Any bytes give a sound table or an InputError, and what is written comes back."""

import json
import math
from contextlib import suppress
from functools import cache

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelsieve.errors import InputError
from modelsieve.tables.reading import delimited
from tests.support.reading import dta, mat, ods, parquet, read, sav, xlsx

TYPES = (pl.Float64, pl.Int64, pl.String, pl.Boolean, pl.Date, pl.Datetime)
TRICKY = [
    *("", " ", "a", "b", "NA", "-", "..", "1", "007", "2020", "2021", "1.5", "1,5", "1.234", "(3)"),
    *("1e999", "inf", "9" * 25, "5%", "$2", "kg", "true", "Total", "Note: x", "# c", '"', '"a,b"'),
    *(
        "2024-01-31",
        "0000-01-01",
        "31/12/99",
        "1/2/2024 25:00",
        "9999-12-31T23:00-05",
        "^a$",
        "１",
        "\0",
    ),
]
GRIDS = st.lists(st.lists(st.sampled_from(TRICKY), max_size=5), max_size=8)
COLUMNS = st.lists(
    st.lists(st.sampled_from(TRICKY), min_size=1, max_size=2), min_size=1, max_size=3
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "header_row": st.integers(0, 4),
        "transpose": st.booleans(),
        "decimal": st.sampled_from(".,"),
        "delimiter": st.sampled_from(",; a\\]é"),
        "missing": st.sampled_from(["1", "a|nan"]),
        "dash": st.just("zero"),
    },
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(TRICKY),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["rows", "columns", "data", "", " "]), inner, max_size=3)
    ),
)


def check(content, **options):
    with suppress(InputError):
        table = read(content, **options).table
        assert table.height
        assert all(name.strip() for name in table.columns)
        assert all(dtype in TYPES for dtype in table.dtypes)
        assert all(math.isfinite(x) for row in table.rows() for x in row if isinstance(x, float))


@settings(max_examples=100)
@given(st.binary(max_size=200) | st.text(max_size=100), OPTIONS)
def test_any_bytes(content, options):
    check(content, **options)


@settings(max_examples=200)
@given(GRIDS, st.sampled_from(",;\t "), OPTIONS, st.sampled_from([0, 10**9]))
def test_any_grid(rows, delimiter, options, long):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "LONG_FILE_BYTES", long)
        check("\n".join(map(delimiter.join, rows)), **options)


@settings(max_examples=100)
@given(COLUMNS, OPTIONS)
def test_any_columns(columns, options):
    rows = [[cells[row % len(cells)] for cells in columns] for row in range(4)]
    check("\n".join(map(";".join, ["xyz"[: len(columns)], *rows])), **options)


@settings(max_examples=100)
@given(JSON | st.lists(st.dictionaries(st.sampled_from("ab"), JSON), max_size=3), OPTIONS)
def test_any_json(body, options):
    check(json.dumps(body), **options)


@cache
def samples():
    table = pl.DataFrame({"name": ["a", "b", None], "x": [1.5, None, 3.0]})
    rows = [table.columns, *table.drop_nulls().rows()]
    matrix = table["x"].to_numpy()
    return [xlsx(D=rows), ods(rows), parquet(table), sav(table), dta(table), mat(x=matrix)]


@settings(max_examples=100)
@given(st.integers(0, 5), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), max_size=4))
def test_damaged_binary_files(which, damage):
    content = bytearray(samples()[which])
    for place, byte in damage:
        content[int(place * (len(content) - 1))] = byte
    check(bytes(content))


@given(
    st.lists(
        st.tuples(
            st.text("xyzé北,;\"'", min_size=1).map(lambda text: f"w{text}"),
            st.none() | st.floats(allow_nan=False, allow_infinity=False),
            st.integers(-(2**63), 2**63 - 1),
        ),
        min_size=1,
    ),
    st.sampled_from([(",", "."), ("\t", "."), (";", ",")]),
)
def test_what_is_written_comes_back(rows, dialect):
    delimiter, mark = dialect
    table = pl.DataFrame(rows, {"name": pl.String, "x": pl.Float64, "n": pl.Int64}, orient="row")
    content = table.write_csv(separator=delimiter, decimal_comma=mark == ",")
    assert read(content, decimal=mark).table.rows() == rows
