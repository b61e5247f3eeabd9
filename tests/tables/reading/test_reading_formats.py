import io
import json
import struct
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather
from pyarrow import parquet as arrow_parquet

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading import read_table, table_from_rows
from testbed.formats import dta, mat, ods, parquet, sav, xlsx, xpt
from tests.support.reading import columns, read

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
        lambda: TABLE.write_ipc(None, compression="zstd").getvalue(),
        lambda: TABLE.write_ipc_stream(None).getvalue(),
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
        (1, str(2**64 - 1), 0.5, 1.25, "a", datetime(2024, 1, 1, 20)),
        (2, "1", None, None, None, None),
    ]
    assert read(parquet(table), times="utc").table["at"][0] == datetime(2024, 1, 1, 12)
    with pytest.raises(InputError, match="'a' holds lists"):
        read(parquet(pl.DataFrame({"a": [[1]]})))


@pytest.mark.parametrize("write", [sav, dta])
def test_value_labels_replace_codes_only_if_all_have_one(write):
    labels = {"sex": {1: "male", 2: "female"}, "scale": {1: "low", 5: "high"}}
    content = write(pl.DataFrame({"sex": [1, 2], "scale": [1, 3]}), variable_value_labels=labels)
    assert columns(content) == {"sex": ["male", "female"], "scale": [1, 3]}
    assert columns(content, value_labels=False)["sex"] == [1, 2]


@pytest.mark.parametrize("write", [sav, dta])
def test_a_labelled_code_among_amounts_is_missing(write):
    table = pl.DataFrame(
        {"pay": [100, 998, 300, 800], "trust": [1, 2, -1, 7], "age": [20, 30, 97, 40]}
        | {"scale": [-3, 0, 1, 3], "hours": [0, 8, 96, 9]}
    )
    labels = {"pay": {998: "Refused"}, "trust": {-1: "weigert", 1: "none"}}
    labels |= {"age": {97: "97 or more"}, "scale": {-3: "no", 3: "yes"}, "hours": {0: "None"}}
    content = write(table, variable_value_labels=labels)
    changed = {"pay": [100, None, 300, 800], "trust": [1, 2, None, 7]}
    assert columns(content) == table.to_dict(as_series=False) | changed
    assert "998: Refused" in read(content).notes[0]
    assert read(content, missing_codes=False).table.equals(table)


SPSS_DAY = (date(2021, 4, 1) - date(1582, 10, 14)).total_seconds()


@pytest.mark.parametrize(
    ("write", "form", "count", "expected"),
    [
        (dta, "%tm", 732, date(2021, 1, 1)),
        (dta, "%-tmCCYY!mNN", -1, date(1959, 12, 1)),
        (dta, "%tq", 245, "2021Q2"),
        (dta, "%th", 123, "2021H2"),
        (dta, "%tw", 3171, "2020w52"),
        (dta, "%ty", 2021, 2021),
        (dta, "%tdDD/NN/CCYY", 22281, date(2021, 1, 1)),
        (dta, "%dM_d,_CY", 22281, date(2021, 1, 1)),
        (dta, "%tcHH:MM", 22281 * 86_400_000 + 1500, datetime(2021, 1, 1, 0, 0, 1, 500_000)),
        (sav, "MOYR8", SPSS_DAY, date(2021, 4, 1)),
        (sav, "QYR8", SPSS_DAY, "2021Q2"),
        (sav, "WKYR10", SPSS_DAY, date(2021, 4, 1)),
        (sav, "EDATE10", SPSS_DAY, date(2021, 4, 1)),
        (sav, "DATETIME20", SPSS_DAY + 60, datetime(2021, 4, 1, 0, 1)),
        (xpt, "MONYY7.", 22281, date(2021, 1, 1)),
        (xpt, "YYQ6.", 22281, "2021Q1"),
        (xpt, "DATETIME20.", 22281 * 86_400 + 60, datetime(2021, 1, 1, 0, 1)),
        (xpt, "BEST12.", 2.5, 2.5),
        *((xpt, own, 12, 12) for own in ("YEARSF.", "DTHF8.", "DATEGRP.", "YYQUAL.", "TIME8.")),
        *((xpt, own, 22281, date(2021, 1, 1)) for own in ("EURDFDD10.", "YYMMDDN8.", "YEAR.")),
        *(
            (xpt, own, 22281 * 86_400 + 60, datetime(2021, 1, 1, 0, 1))
            for own in ("E8601DX25.", "EURDFDT16.", "DTDATE9.", "E8601DT23.3")
        ),
        # 27 leap seconds had passed by 2021, and the first was the last second of June 1972.
        (dta, "%tC", 22281 * 86_400_000 + 27_000, datetime(2021, 1, 1)),
        (dta, "%tC", 4565 * 86_400_000 - 1000, datetime(1972, 6, 30, 23, 59, 59)),
        (dta, "%tC", 4565 * 86_400_000 + 1000, datetime(1972, 7, 1)),
    ],
)
def test_a_display_format_makes_a_count_a_period(write, form, count, expected):
    table = pl.DataFrame({"p": [float(count), None], "y": [1.0, 2.0]})
    assert columns(write(table, variable_format={"p": form}))["p"] == [expected, None]


@pytest.mark.parametrize(
    "frequency",
    [
        *("M", "2M", "D", "h", "min", "Y-DEC", "Q-DEC", "Q-MAR"),
        *(f"W-{day}" for day in ("MON", "WED", "THU", "SAT", "SUN")),
    ],
)
def test_pandas_periods(frequency):
    periods = pd.period_range("2020-01-15", periods=8, freq=frequency)
    kind = pl.Extension("pandas.period", pl.Int64, json.dumps({"freq": frequency}))
    found = read(parquet(pl.Series("p", periods.asi8).ext.to(kind).to_frame())).table["p"]
    if frequency[0] in "YQ":
        assert found.cast(pl.String).to_list() == list(map(str, periods))
    else:
        assert found.cast(pl.Datetime).to_list() == list(periods.start_time)


def test_a_pandas_index_is_a_column_only_if_it_says_something():
    days = [date(2024, 1, 1), date(2024, 1, 2)]
    assert columns(parquet(pl.DataFrame({"x": [1, 2], "__index_level_0__": [7, 3]}))) == {
        "x": [1, 2]
    }
    assert columns(parquet(pl.DataFrame({"__index_level_0__": days}))) == {"index": days}
    index = {"kind": "range", "name": "year", "start": 2000, "stop": 2002, "step": 1}
    metadata = {"pandas": json.dumps({"index_columns": [index]})}
    assert columns(parquet(pl.DataFrame({"x": [1, 2]}), metadata=metadata))["year"] == [2000, 2001]


def arrow_stream(table, file, compression):
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(file, table.schema, options=options) as writer:
        writer.write_table(table)


@pytest.mark.parametrize("compression", ["zstd", "lz4"])
@pytest.mark.parametrize("write", [arrow_parquet.write_table, feather.write_feather, arrow_stream])
def test_wide_decimals_views_and_ordered_labels(write, compression):
    labels = pa.DictionaryArray.from_arrays([2, None, 0], ["none", "low", "high"], ordered=True)
    table = pa.table(
        {
            "amount": pa.array([Decimal("1.1"), None, Decimal("-0.07")], pa.decimal256(60, 20)),
            "count": pa.array([1, None, 2**60 + 1], pa.decimal256(50, 0)),
            "id": pa.array([1, None, 10**45], pa.decimal256(50, 0)),
            "short": pa.array(["a", None, "bc"], pa.string_view()),
            "long": pa.array(["a", None, "b" * 40], pa.string_view()),
            "bytes": pa.array([b"a", None, b"bc"], pa.binary_view()),
            "dose": labels,
        }
    )
    write(table, file := io.BytesIO(), compression=compression)
    reading = read(file.getvalue())
    assert reading.table.rows() == [
        (1.1, 1, "1", "a", "a", "a", "high"),
        (None,) * 7,
        (-0.07, 2**60 + 1, str(10**45), "bc", "b" * 40, "bc", "none"),
    ]
    assert reading.levels == {"dose": ["none", "low", "high"]}


def test_int96_dates_keep_their_year():
    """The file is from pyarrow, with `use_deprecated_int96_timestamps` and no `store_schema`."""
    assert columns((Path(__file__).parent / "int96.parquet").read_bytes()) == {
        "int96": [datetime(9999, 12, 31), datetime(1500, 1, 1, 6)],
    }


def test_a_zone_that_is_an_offset():
    times = pl.Series("t", [datetime(2024, 1, 1, 18, 30), datetime(2024, 1, 2, 18, 30)])
    stream = times.dt.replace_time_zone("Africa/Lome").to_frame().write_ipc_stream(None).getvalue()
    zone = struct.pack("<I", 11) + b"Africa/Lome"
    content = stream.replace(zone, struct.pack("<I", 6) + b"+05:30".ljust(11, b"\0"))
    assert columns(content)["t"] == [datetime(2024, 1, 2), datetime(2024, 1, 3)]


def test_uuids_and_single_precision_codes():
    key = uuid.UUID(int=2**127 + 5)
    table = pl.DataFrame({"id": [key.bytes, None], "x": pl.Series([99.9, 80], dtype=pl.Float32)})
    assert columns(parquet(table), missing="99.9") == {"id": [str(key), None], "x": [None, 80]}


def test_spellings_and_codes_are_mended_in_every_format():
    table = pl.DataFrame({"g": ["Le Mans", "Le\xa0Mans", "LE MANS"], "x": [1, 2, -9999]})
    for content in (
        parquet(table),
        sav(table),
        table.write_json(),
        xlsx(D=[["g", "x"], *table.rows()]),
    ):
        assert columns(content) == {"g": ["Le Mans"] * 3, "x": [1, 2, None]}


def test_codes_that_differ_as_text_stay_apart():
    codes = ["10.1", "10.10", "10.2", "10.20"]
    assert columns(xlsx(D=[["g", "y"], *([code, 1] for code in codes)]))["g"] == codes
    assert columns(json.dumps([{"g": code, "y": 1} for code in codes]))["g"] == codes
    assert columns("code,y\n" + "".join(f"{c},1\n" for c in codes) * 9000)["code"] == codes * 9000


def test_a_matlab_class_object_is_skipped():
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    def array(kind, *parts):
        return element(14, element(6, struct.pack("<II", kind, 0)) + b"".join(parts))

    shape = element(5, struct.pack("<2i", 1, 1))
    reference = array(13, shape, element(1, b""), element(6, struct.pack("<I", 0xDD000000)))
    names = (element(1, name) for name in (b"when", b"MCOS", b"datetime"))
    reading = read(mat(x=np.arange(3.0)) + array(17, *names, reference))
    assert reading.table.to_dict(as_series=False) == {"x": [0, 1, 2]}
    assert "1 class object" in reading.notes[-1]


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
