import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading import read_table, table_from_rows
from tests.support.reading import columns, dta, mat, ods, parquet, read, sav, xlsx

TABLE = pl.DataFrame({"name": ["北京", "b", "c"], "n": [1, 2, 3], "x": [0.1, 1.234, -2.5e-7]})
ROWS = [TABLE.columns, *TABLE.rows()]


@pytest.mark.parametrize(
    "write",
    [
        lambda: xlsx(Cover=[["About"]], Data=[["Title"], [], *ROWS, ["Source: us"]]),
        lambda: ods(ROWS),
        lambda: parquet(TABLE),
        lambda: sav(TABLE),
        lambda: sav(TABLE, compress=True),
        lambda: dta(TABLE),
        lambda: json.dumps(TABLE.to_dicts()),
        lambda: json.dumps({"rows": TABLE.to_dicts()}),
        lambda: json.dumps({"columns": TABLE.to_dict(as_series=False)}),
        lambda: json.dumps({"columns": TABLE.columns, "data": TABLE.rows()}),
        lambda: json.dumps(TABLE.cast(pl.String).to_dicts()),
        TABLE.write_ndjson,
    ],
)
def test_every_format_gives_the_same_table(write):
    table = read(write()).table
    assert table.schema == TABLE.schema
    assert table.equals(TABLE)


def test_options_and_limits_may_be_subclasses():
    class Named(ReadOptions):
        name: str = "x"

    assert read_table(parquet(TABLE), "wrong.csv", Named(), Limits()).table.equals(TABLE)


def test_a_sheet_is_chosen_by_name_or_number():
    content = xlsx(One=ROWS, Two=[["a"], [7]])
    assert columns(content, sheet="two") == columns(content, sheet="2") == {"a": [7]}
    with pytest.raises(InputError, match="only 'One' and 'Two'"):
        read(content, sheet="Three")


def test_a_sheet_mixes_stored_and_typed_values():
    rows = [["x", "day", "ok", "code"], [1.234, date(2024, 1, 2), True, "007"]]
    rows += [["2.5", "2024-01-03", False, 12], ["..", None, None, None]]
    assert columns(xlsx(Data=rows)) == {
        "x": [1.234, 2.5, None],
        "day": [date(2024, 1, 2), date(2024, 1, 3), None],
        "ok": [True, False, None],
        "code": ["007", "12", None],
    }


def test_a_cell_merged_over_rows_belongs_to_each():
    rows = [["region", "x"], [None, 1], [None, 2], ["south", 3]]
    content = xlsx(lambda sheet: sheet.merge_range("A2:A3", "north"), Data=rows)
    assert columns(content)["region"] == ["north", "north", "south"]


def test_transposed_workbook_and_parquet():
    expected = {"year": [2020, 2021], "gdp": [1.234, 2.5]}
    assert columns(xlsx(D=[["year", 2020, 2021], ["gdp", 1.234, 2.5]]), transpose=True) == expected
    wide = pl.DataFrame({"year": ["gdp"], "2020": [1.234], "2021": [2.5]})
    assert columns(parquet(wide), transpose=True) == expected


def test_parquet_types_become_the_plain_ones():
    noon = datetime(2024, 1, 1, 12, tzinfo=UTC)
    table = pl.DataFrame(
        [
            pl.Series("small", [1, 2], pl.UInt8),
            pl.Series("huge", [2**64 - 1, 1], pl.UInt64),
            pl.Series("single", [0.5, float("nan")], pl.Float32),
            pl.Series("money", [Decimal("1.25"), None]),
            pl.Series("level", ["a", ""], pl.Categorical),
            pl.Series("at", [noon, None]).dt.convert_time_zone("Asia/Shanghai"),
        ]
    )
    assert read(parquet(table)).table.rows() == [
        (1, str(2**64 - 1), 0.5, 1.25, "a", datetime(2024, 1, 1, 12)),
        (2, "1", None, None, None, None),
    ]
    with pytest.raises(InputError, match="'a' holds lists"):
        read(parquet(pl.DataFrame({"a": [[1]]})))


@pytest.mark.parametrize("write", [sav, dta])
def test_value_labels_replace_codes_only_if_all_have_one(write):
    labels = {"sex": {1: "male", 2: "female"}, "scale": {1: "low", 5: "high"}}
    content = write(pl.DataFrame({"sex": [1, 2], "scale": [1, 3]}), variable_value_labels=labels)
    assert columns(content) == {"sex": ["male", "female"], "scale": [1, 3]}
    assert columns(content, value_labels=False)["sex"] == [1, 2]


def test_matlab_vectors_and_matrices_stand_side_by_side():
    x, y = np.arange(6.0).reshape(3, 2), np.array([0.5, 1.5, np.nan])
    expected = {"y": [0.5, 1.5, None], "x1": [0, 2, 4], "x2": [1, 3, 5]}
    reading = read(mat(x=x, y=y, n=3))
    assert list(reading.table.to_dict(as_series=False).items()) == list(expected.items())
    assert "Skipped 'n'" in reading.notes[1]
    assert (
        columns(mat(data={"x": x, "y": y})) == columns(mat(x=x.T, y=y), transpose=True) == expected
    )
    assert list(columns(mat(x=x, y=y), sheet="y")) == ["y"]
    assert columns(mat(g=np.array(["a", "bc", "d"], object), y=y))["g"] == ["a", "bc", "d"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"x": 1}, {"x": NaN}]', "Row 2 of column 'x' is not a finite"),
        ('{"columns": {"x": [1e999]}}', "not a finite"),
        ('[{"x": "a"}, {"x": -Infinity}]', "not a finite"),
        ('[{"x": [1]}]', "list or an object"),
        ('{"columns": {"x": [1], "y": [1, 2]}}', "'x' has 1 but 'y' has 2"),
        ('{"rows": [{"x": 1}, 2]}', "row 2 is not an object"),
        ('{"rows": []}', "no rows"),
        ('{"x": 1}', "not a list"),
        ('{"rows": [', "not valid"),
        ('[{"x": 1}, {"x": 2}, {"x": "oops"}]', "'oops' in row 3"),
    ],
)
def test_json_errors(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_json_keeps_quoted_digits_and_long_integers():
    rows = [{"g": "1", "x": 1.5, "id": 10**20}, {"g": "2", "id": 1}]
    assert columns(json.dumps(rows)) == {
        "g": ["1", "2"],
        "x": [1.5, None],
        "id": [str(10**20), "1"],
    }


def test_rows_to_predict_for_keep_their_values():
    rows = [{"g": "NA", "x": 1, "day": "2024-01-02"}, {"x": 2.5, "g": "1", "ok": True}]
    assert table_from_rows(rows, Limits()).rows() == [
        ("NA", 1.0, date(2024, 1, 2), None),
        ("1", 2.5, None, True),
    ]
    with pytest.raises(InputError, match="finite"):
        table_from_rows([{"x": float("inf")}], Limits())
