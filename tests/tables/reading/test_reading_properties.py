"""Any bytes give a sound table or an InputError, and valid tables are read right."""

import csv
import io
import json
import math
from contextlib import suppress
from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelsieve.errors import InputError
from modelsieve.tables.reading import blocks, body
from testbed.formats import dta, mat, ods, parquet, sav, xlsx
from tests.support.reading import read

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


VALUES = [
    st.text("xyzé北,;\"' ", max_size=4).map(lambda text: f"w{text.replace(' ', '')}w"),
    st.integers(-90, 90).map(lambda n: n * 10**9 + 1),
    st.integers(-(10**6), 10**6).map(lambda n: n + 0.0625),
    st.dates(date(1950, 1, 1), date(2100, 1, 1)),
    st.booleans(),
]


@st.composite
def tables(draw):
    """A column of labels and some of any type, with gaps below the first rows."""
    height = draw(st.integers(3, 8))
    table = {"label": [f"unit {'abcdefgh'[row]}" for row in range(height)]}
    for at, values in enumerate(draw(st.lists(st.sampled_from(VALUES), min_size=1, max_size=4))):
        middle = draw(st.lists(values | st.none(), min_size=height - 3, max_size=height - 3))
        table[f"column {at}"] = [draw(values), draw(values), *middle, draw(values)]
    return pl.DataFrame(table)


def check(content, **options):
    with suppress(InputError):
        table = read(content, **options).table
        assert table.height
        assert all(name.strip() for name in table.columns)
        assert all(dtype in TYPES for dtype in table.dtypes)
        assert all(math.isfinite(x) for row in table.rows() for x in row if isinstance(x, float))


def check_exact(content, table, **options):
    assert read(content, **options).table.to_dicts() == table.to_dicts()


@settings(max_examples=40)
@given(
    tables(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.binary(max_size=200), OPTIONS
)
def test_text_is_read_right_and_survives_any_bytes(table, encoding, junk, options):
    content = table.write_csv().encode(encoding)
    check_exact(content, table)
    check(junk, **options)
    check(content[: len(junk)] + junk, **options)


@settings(max_examples=100)
@given(
    tables(),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
    GRIDS,
    OPTIONS,
)
def test_any_dialect_is_read_right_and_any_grid_soundly(
    table, delimiter, end, quoting, long, rows, options
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=end, quoting=quoting)
    writer.writerows([table.columns, *table.rows()])
    with pytest.MonkeyPatch.context() as patch:
        if long:
            patch.setattr(body, "LONG_BYTES", 0)
            patch.setattr(blocks, "_size", lambda width: 30)
        check_exact(text.getvalue(), table)
        check("\n".join(map(delimiter.join, rows)), **options)


@settings(max_examples=40)
@given(tables(), COLUMNS, OPTIONS)
def test_a_column_is_read_right_beside_any_others(table, others, options):
    odd = {f"odd {at}": (cells * 8)[: table.height] for at, cells in enumerate(others)}
    content = table.hstack(pl.DataFrame(odd)).write_csv()
    found = read(content, header_row=1, text="|".join(odd)).table
    assert found.select(table.columns).to_dicts() == table.to_dicts()
    check(content, **options)


@settings(max_examples=40)
@given(tables(), JSON | st.lists(st.dictionaries(st.sampled_from("ab"), JSON), max_size=3), OPTIONS)
def test_json_is_read_right_and_any_json_soundly(table, other, options):
    check_exact(table.write_json(), table)
    check_exact(json.dumps({"columns": table.to_dict(as_series=False)}, default=str), table)
    check(json.dumps(other), **options)


WRITERS = [
    lambda table: xlsx(D=[table.columns, *table.rows()]),
    lambda table: ods([table.columns, *table.cast(pl.String).fill_null("").rows()]),
    parquet,
    lambda table: table.write_ipc(None).getvalue(),
    lambda table: table.write_ipc_stream(None).getvalue(),
    sav,
    dta,
    lambda table: mat(**{c.name: c.to_numpy() for c in table}),
]


@settings(max_examples=40)
@given(
    tables(),
    st.sampled_from(WRITERS),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_binary_files_are_read_right_and_damaged_ones_soundly(table, write, damage):
    table = table.rename(lambda name: name.replace(" ", "_"))
    if write in WRITERS[-3:]:
        # These have no booleans, and their writers no gaps in every type.
        table = table.select(pl.exclude(pl.Boolean, pl.Date)).drop_nulls()
    content = bytearray(write(table))
    check_exact(bytes(content), table)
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
    assert read(content, decimal=mark, missing_codes=False).table.rows() == rows
