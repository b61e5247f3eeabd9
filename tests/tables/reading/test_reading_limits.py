import gzip
import json
import struct
import tracemalloc

import numpy as np
import polars as pl
import pytest

from modelsieve.errors import InputError, LimitError, TooLargeError
from testbed.formats import dta, mat, ods, parquet, sav, xlsx
from tests.support.reading import columns, read

TABLE = pl.DataFrame({name: np.zeros(300) + 0.5 for name in "abc"})
ROWS = [TABLE.columns, *TABLE.rows()]
PACKED = {
    "gzip": lambda: gzip.compress(TABLE.write_csv().encode()),
    "xlsx": lambda: xlsx(Data=ROWS),
    "ods": lambda: ods(ROWS),
    "parquet": lambda: parquet(TABLE),
    "mat": lambda: mat(x=TABLE.to_numpy()),
    "sav": lambda: sav(TABLE, compress=True),
    "dta": lambda: dta(TABLE),
}


@pytest.mark.parametrize("write", PACKED.values(), ids=PACKED)
def test_unpacked_size(write):
    with pytest.raises(TooLargeError, match="MAX_UNPACKED_BYTES"):
        read(write(), {"max_unpacked_bytes": 3000})


@pytest.mark.parametrize("write", [*PACKED.values(), TABLE.write_json], ids=[*PACKED, "json"])
def test_rows_and_columns(write):
    content = write()
    assert read(content, {"max_rows": 300, "max_columns": 3}).table.shape == (300, 3)
    with pytest.raises(LimitError, match="299 rows"):
        read(content, {"max_rows": 299})
    with pytest.raises(LimitError, match="2 columns"):
        read(content, {"max_columns": 2})


def test_rows_of_a_long_file():
    content = "Title\na,b\n" + "1,2\n" * 50_000 + "Note: none\n"
    assert read(content, {"max_rows": 50_000}).table.height == 50_000
    with pytest.raises(LimitError, match="49,999 rows"):
        read(content, {"max_rows": 49_999})


def test_a_gzip_bomb_is_refused_in_little_memory():
    content = gzip.compress(b"0" * 2**22) * 100
    tracemalloc.start()
    with pytest.raises(TooLargeError):
        read(content, {"max_unpacked_bytes": 2**27})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**26


@pytest.mark.parametrize(
    "write",
    [
        lambda: xlsx(lambda sheet: sheet.write("XFD1048576", 1), Data=ROWS[:3]),
        lambda: xlsx(lambda sheet: sheet.write("CV1000000", 1), Data=ROWS[:3]),
        lambda: ods([[1]], repeat_rows=1_000_000, repeat_cells=16_000),
        lambda: ods([[1]], repeat_rows=1_000_000, repeat_cells=50),
        lambda: parquet(pl.select(a=pl.repeat("x" * 10**6, 10**4, dtype=pl.Categorical))),
        lambda: ",".join(f"c{n}" for n in range(10_000)) + "\n" + "1,2\n" * 100_000,
        lambda: json.dumps([{f"c{n}": 1} for n in range(10_000)]),
    ],
)
def test_a_small_file_cannot_declare_a_vast_table(write):
    with pytest.raises(TooLargeError):
        read(write())
    assert columns(xlsx(Data=[["a", "b"], [1, 2]])) == {"a": [1], "b": [2]}


def test_a_row_count_that_the_file_does_not_hold():
    content = bytearray(sav(TABLE))
    struct.pack_into("<i", content, 80, 10_000_000)
    with pytest.raises(InputError):
        read(bytes(content))


@pytest.mark.parametrize("depth", [40, 100_000])
def test_json_depth(depth):
    with pytest.raises(LimitError, match="MAX_JSON_DEPTH"):
        read('{"rows": [{"a": ' + "[" * depth + "]" * depth + "}]}")
