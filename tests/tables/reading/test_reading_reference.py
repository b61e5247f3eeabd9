import csv
import json

import pytest

from tests.support.reading import read


def test_real_exports_read_with_no_options(reference_data):
    folder = reference_data / "messy"
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items():
        table = read((folder / name).read_bytes()).table
        assert table.shape == (expected["rows"], expected["columns"]), name
        assert sum(not column.count() for column in table) == expected["all_empty_columns"], name
        for found, wanted in zip(table.columns, expected["first_columns"], strict=False):
            assert wanted in (found, None), name
        for spot in expected["spots"]:
            assert table[spot["row"], spot["column"]] == pytest.approx(spot["value"]), name


def test_destatis_writes_zero_as_a_dash_and_the_year_once(reference_data):
    table = read((reference_data / "messy/destatis_cpi_decimal_comma.csv").read_bytes()).table
    assert table.row(2) == (1991, "März", 60.8, "e", None, None, 0, None)


def test_clean_files_read_exactly(reference_data):
    def value(cell):
        try:
            return float(cell)
        except ValueError:
            return cell or None

    paths = [*reference_data.glob("*.csv"), *reference_data.glob("nist/*.csv")]
    assert paths
    for path in paths:
        names, *rows = csv.reader(path.read_text("utf-8").splitlines())
        reading = read(path.read_bytes())
        assert (reading.table.columns, reading.notes) == (names, []), path.name
        assert reading.table.rows() == [tuple(map(value, row)) for row in rows], path.name
