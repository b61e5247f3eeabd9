"""Long files are split by polars, and must read as short ones do."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from modelsieve.errors import InputError
from modelsieve.tables.reading import blocks, body, inference
from tests.support.reading import read

ROWS = 12_000
RANDOM = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "id": np.arange(ROWS),
        "group": RANDOM.choice(["north", "south"], ROWS),
        "x": RANDOM.normal(size=ROWS),
        "y": RANDOM.normal(size=ROWS) * 10.0 ** RANDOM.integers(-300, 300, ROWS),
    }
)
CLEAN = TABLE.write_csv()
GERMAN = TABLE.write_csv(separator=";", decimal_comma=True)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", " "),
        TABLE.write_csv(quote_style="always"),
        f"标题\n\n{CLEAN}\n注：略, 2024\n".encode("gbk"),
        CLEAN.encode("utf-16"),
    ],
    ids=range(10),
)
def test_numbers_come_back_to_the_last_bit(content):
    assert read(content).table.equals(TABLE)


@pytest.mark.parametrize(
    "content",
    [
        *(
            CLEAN + ending
            for ending in (
                "007,north,1,1\n",
                "1.5,north,NA,inf\n",
                "1, north ,..,1\n",
                "1,NA,1,1\n",
                '1,5" nail,1,1\n',
                '1,"two\nlines",1,1\n',
                "99999999999999999999,north,1,1\n",
                "\n,,,\n1,north,1,1\n",
                "id,group,x,y\n1,north,1,1\n",
                "1,north\n2,south,1,1\n",
                "1,north,2.5 p,: c\n",
                "1,north,-,#N/A\n",
                "1,north,1,1\r2,south,1,1\n",
            )
        ),
        GERMAN + "1;north;1.234;1\n",
        CLEAN.encode() + "1,Zürich,1,1\n".encode("cp1252"),
        CLEAN.split("\n", 1)[1],
    ],
    ids=range(16),
)
def test_a_late_surprise_reads_as_in_a_short_file(content, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 150_000)
    long = read(content).table
    monkeypatch.setattr(body, "LONG_BYTES", 10**9)
    short = read(content).table
    assert long.height >= ROWS
    assert long.schema == short.schema
    assert long.equals(short)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (b"1,north,oops,1\n", "'oops' in row 12,002 of column 'x'"),
        (b"1,north,1,1,1\n", "Row 12,002 has 5 cells"),
        (b'1,"north,1,1\n2,south,1,1\n', "line 12,002"),
    ],
)
def test_a_late_fault_is_named(ending, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN.encode() + ending)


def test_bytes_that_are_not_utf8_are_named_however_late():
    with pytest.raises(InputError, match="line 12,002 is not valid"):
        read(CLEAN.encode() + b"1,\xff,1,1\n", encoding="utf-8")


@pytest.mark.parametrize("content", [CLEAN, GERMAN], ids=["points", "commas"])
def test_a_clean_file_is_parsed_once(content, monkeypatch):
    parse, parsed = pl.read_csv, []

    def noting(block, **settings):
        parsed.append(("n_rows" not in settings, list(settings["schema"].values())))
        return parse(block, **settings)

    monkeypatch.setattr(pl, "read_csv", noting)
    read(content)
    types = [pl.Int64, pl.String, pl.Float64, pl.Float64]
    assert [schema for whole, schema in parsed if whole] == [types]


def test_a_late_mark_for_missing_leaves_the_other_cells_numbers(monkeypatch):
    judged = []
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 150_000)
    monkeypatch.setattr(inference, "_batches", lambda columns: judged.extend(columns) or [])
    table = read("a,b,c\n" + "1,2,3\n" * 100_000 + "1,.,3\na,b,c\n1,2,3\n").table
    assert (table.null_count().row(0), judged) == ((0, 1, 0), [])


def test_ten_thousand_columns():
    table = pl.DataFrame(RANDOM.normal(size=(5, 10_000)))
    assert read(table.write_csv(separator=";", decimal_comma=True)).table.equals(table)


@pytest.mark.parametrize("joint", "T ")
@pytest.mark.parametrize("fraction", ["", ".5", ".123456789"])
@pytest.mark.parametrize("zone", ["", "Z", "+05:30", "-00:45"])
def test_iso_times_are_those_that_python_reads(joint, fraction, zone):
    cells = [f"2024-02-{day:02}{joint}{day % 24:02}:07:09{fraction}{zone}" for day in range(1, 30)]
    moments = [datetime.fromisoformat(cell) for cell in cells]
    local = [moment.replace(tzinfo=None) for moment in moments]
    utc = [
        at - (moment.utcoffset() or timedelta()) for at, moment in zip(local, moments, strict=True)
    ]
    text = "at,x\n" + "".join(f"{cell},1\n" for cell in [*cells, "NA"])
    assert read(text).table["at"].to_list() == [*local, None]
    assert read(text, times="utc").table["at"].to_list() == [*utc, None]


def test_repeated_cells_read_as_they_do_once():
    rows = " north ,12.5%,true,007,31.01.2024\nNA,,FALSE,010,\nsouth,(3%),..,NA,01.02.2024\n"
    once, often = (read("a,b,c,d,e\n" + rows * times) for times in (1, 500))
    assert once.table.row(2)[:4] == ("south", -3, None, None)
    assert often.table.equals(pl.concat([once.table] * 500))
    assert often.notes == once.notes
