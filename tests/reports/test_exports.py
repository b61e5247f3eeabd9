import csv
import io
import json
import math
import resource
import zipfile
from datetime import date, datetime
from xml.etree import ElementTree

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from modelsieve.errors import StorageFullError
from modelsieve.reports import exports, workbook
from modelsieve.reports.base import Provenance, Report, Table
from modelsieve.reports.exports import to_csv, to_json
from modelsieve.reports.workbook import to_xlsx
from modelsieve.schemas.fit import FitSpec
from tests.support.reports import contents

SPEC = FitSpec(dataset="d", response="y", cluster="firm_id")
TEXTS = ["=1+1", "{=1+1}", "@a", "007", 'a"b,\nc', "公路里程", "<r>&</r>", "_x0041_", "^a$", "*"]
TEXTS += ["https://example.org/a", "1e5", "TRUE", "2024-02-29", " R&D ", "#N/A", "a\x00b"]
SPREADSHEET = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"


def csv_rows(frame):
    return list(csv.reader(io.StringIO(contents(to_csv(frame)).decode("utf-8-sig"), newline="")))


def json_rows(frame):
    return json.loads(contents(to_json(frame)))["rows"]


def xlsx(frames, *remarks):
    tables = {name: Table(name, lambda frame=frame: frame) for name, frame in frames.items()}
    source = Provenance(SPEC, *remarks)
    return contents(to_xlsx(Report("Title", lambda: ["=The answer."], tables, {}), source))


def sheets(frames, *remarks):
    book = CalamineWorkbook.from_filelike(io.BytesIO(xlsx(frames, *remarks)))
    return {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names
    }


def test_csv_keeps_formulas_from_running():
    frame = pl.DataFrame({"=a": ["=1+1", " +A1", "-A1", "@a", "-1", "a=b", None], "*": [-1.5] * 7})
    header, *rows = csv_rows(frame)
    assert header == ["'=a", "*"]
    assert [text for text, _ in rows] == ["'=1+1", "' +A1", "'-A1", "'@a", "-1", "a=b", ""]
    assert {number for _, number in rows} == {"-1.5"}


def test_csv_has_a_byte_order_mark_only_where_excel_needs_one():
    assert contents(to_csv(pl.DataFrame({"a": [1]}))) == b"a\n1\n"
    assert contents(to_csv(pl.DataFrame({"年": [1]}))) == "\ufeff年\n1\n".encode()


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_exports_lose_no_digit(numbers):
    frame = pl.DataFrame({"x": numbers})
    assert [float(cell) for (cell,) in csv_rows(frame)[1:]] == numbers
    assert [row["x"] for row in json_rows(frame)] == numbers
    assert sheets({"t": frame})["t"][1:] == [[number] for number in numbers]


def test_json_has_text_unchanged_and_no_nan():
    rows = json_rows(pl.DataFrame({text: [text] for text in TEXTS} | {"n": [1e999]}))
    assert rows == [{text: text for text in TEXTS} | {"n": None}]


@pytest.mark.parametrize("held_cells", [0, 100], ids=["streamed", "held"])
def test_text_stays_text_in_a_workbook(monkeypatch, held_cells):
    monkeypatch.setattr(workbook, "MOST_HELD_CELLS", held_cells)
    frames = {f"t{i}": pl.DataFrame({text: [text]}) for i, text in enumerate(TEXTS)}
    found = sheets(frames)
    assert [found[name] for name in frames] == [[[text], [text]] for text in TEXTS]
    assert ["=The answer."] in found["answer"]
    with zipfile.ZipFile(io.BytesIO(xlsx(frames))) as archive:
        parts = b"".join(map(archive.read, archive.namelist()))
    assert b"</f>" not in parts and b"<hyperlink" not in parts


def test_cells_have_the_addresses_and_shared_text_that_openxlsx_needs():
    frame = pl.DataFrame({"a": [None, 1.5], "R&D": ["x", "y"]})
    with zipfile.ZipFile(io.BytesIO(xlsx({"t": frame}))) as archive:
        sheet = ElementTree.fromstring(archive.read("xl/worksheets/sheet2.xml"))
    cells = {cell.get("r"): cell.get("t") for cell in sheet.iter(f"{SPREADSHEET}c")}
    assert cells == {"A1": "s", "B1": "s", "B2": "s", "A3": None, "B3": "s"}


def test_text_is_cut_to_what_a_cell_holds():
    long = "x" * 40_000
    frame = pl.DataFrame({long + "a": [long, None], long + "b": ["😀" * 20_000, "short"]})
    header, *rows = sheets({"t": frame}, [long])["t"]
    assert header == [f"1: {long}"[:32_767], f"2: {long}"[:32_767]]
    assert rows == [[long[:32_767], "😀" * 16_383], ["", "short"]]


@pytest.mark.parametrize("held_cells", [0, 10**6], ids=["streamed", "held"])
def test_a_full_disk_is_named_when_it_stops_a_workbook(monkeypatch, held_cells):
    monkeypatch.setattr(workbook, "MOST_HELD_CELLS", held_cells)
    frame = pl.DataFrame({"x": range(20_000)})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(StorageFullError, match="File too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**15, limits[1]))
        try:
            xlsx({"t": frame})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_cells_keep_their_types_where_excel_has_them():
    kept = [1.5, 7, True, date(2024, 2, 29), datetime(2024, 2, 29, 12, 30, 1, 250_000)]
    row = [*kept, date(1850, 1, 1), 2**60 + 1]
    frame = pl.DataFrame({f"c{i}": [None, value] for i, value in enumerate(row)})
    assert sheets({"t": frame})["t"][1:] == [[""] * 7, [*kept, "1850-01-01", str(2**60 + 1)]]
    odd = pl.DataFrame({"x": [math.inf, math.nan, -math.inf]})
    assert sheets({"t": odd})["t"][1:] == [["Inf"], [""], ["-Inf"]]


def test_a_workbook_opens_with_the_answer_every_warning_and_the_options():
    found = sheets({"t": pl.DataFrame({"cook": [1]})}, ["One.", "Two."], "pay.csv", ["A note."])
    lines = [line for (line,) in found["answer"] if line]
    assert lines[:7] == ["Title", "=The answer.", "Warnings", "One.", "Two.", "Sheets", "t: t."]
    assert {"Table: pay.csv", "A note.", "Response: y"} <= set(lines)
    assert any(line.endswith(": firm_id") for line in lines)
    assert found["t"][0] == ["cook"] and found["key"][1][:3] == ["t", "cook", "Cook's distance"]


@given(st.lists(st.text(st.characters(codec="utf-8", max_codepoint=255), min_size=1), min_size=1))
def test_any_text_comes_back_from_a_well_formed_workbook(texts):
    assert sheets({"t": pl.DataFrame({"a": texts})})["t"][1:] == [[text] for text in texts]
    odd = pl.DataFrame({"a": [*texts, "\uffff"], "b": float("nan"), "c": None})
    with zipfile.ZipFile(io.BytesIO(xlsx({"<&>": odd}))) as archive:
        assert all(ElementTree.fromstring(archive.read(n)).tag for n in archive.namelist())


def test_a_table_written_in_pieces_is_the_same(monkeypatch):
    frame = pl.DataFrame({"n": range(50), "text": ["é" * (i % 7 * 40) or None for i in range(50)]})
    whole = csv_rows(frame), json_rows(frame), sheets({"t": frame})
    monkeypatch.setattr(exports, "PIECE_BYTES", 300)
    assert 20 < len(list(exports.pieces(frame))) < 50
    assert (csv_rows(frame), json_rows(frame), sheets({"t": frame})) == whole
    assert json_rows(frame.clear()) == [] and csv_rows(frame.clear()) == [["n", "text"]]


def test_sheet_names_suit_excel():
    names = ["a/b[0]", "Answer", "history", "x" * 40, "x" * 41]
    assert list(sheets(dict.fromkeys(names, pl.DataFrame()))) == (
        ["answer", "a_b_0_", "Answer (2)", "history (2)", "x" * 31, "x" * 25 + " (2)"]
    )


@pytest.fixture
def small_sheets(monkeypatch):
    for name, limit in {"SHEET_ROWS": 3, "SHEET_COLUMNS": 1, "MOST_CELLS": 6}.items():
        monkeypatch.setattr(workbook, name, limit)


def test_a_large_table_runs_on_over_sheets(small_sheets):
    _, *parts = sheets({"t": pl.DataFrame({"a": [1, 2, 3], "*": [4, 5, 6]})}).values()
    assert parts == [[["a"], [1], [2]], [["a"], [3]], [["*"], [4], [5]], [["*"], [6]]]


def test_a_huge_table_is_named_and_the_rest_are_kept(small_sheets):
    found = sheets({"huge": pl.DataFrame({"a": range(7)}), "small": pl.DataFrame({"a": [1]})})
    assert list(found) == ["answer", "small"]
    assert ["huge: too large for a workbook. Download huge.csv."] in found["answer"]
