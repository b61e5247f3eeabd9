from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelsieve.errors import InputError, LimitError, TooLargeError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reshaping import Reshape
from modelsieve.tables.reshaping import reshape

YEARBOOK = pl.DataFrame({"地区": ["北京", "上海"], "2024年": [1.5, None], "2023年": [3, 4]})


def turn(table, **request):
    return reshape(pl.DataFrame(table), Reshape(**request), Limits()).table


def test_a_yearbook_becomes_a_panel_with_no_options():
    long = turn(YEARBOOK)
    assert long.columns == ["地区", "year", "value"]
    assert long.rows() == [
        ("北京", 2023, 3),
        ("北京", 2024, 1.5),
        ("上海", 2023, 4),
        ("上海", 2024, None),
    ]
    assert turn(YEARBOOK, values="gdp", drop_missing=True)["gdp"].to_list() == [3, 1.5, 4]


@pytest.mark.parametrize(
    ("names", "made", "labels"),
    [
        (["1960 [YR1960]", "1961 [YR1961]"], ["year", "value"], [1960, 1961]),
        (["X2000", "X2001"], ["year", "value"], [2000, 2001]),
        (["gdp_2000", "gdp_2001"], ["year", "gdp"], [2000, 2001]),
        (["2020-Q2", "2020-Q1"], ["period", "value"], ["2020Q1", "2020Q2"]),
        (["2020年10月", "2020年9月"], ["period", "value"], [date(2020, 9, 1), date(2020, 10, 1)]),
        (["2021", "2022*", "2023 (est.)", "2024e"], ["year", "value"], [2021, 2022, 2023, 2024]),
        (["gdp 2022", "gdp 2023 [1]"], ["year", "gdp"], [2022, 2023]),
        (["2009/10", "2010/11", "2011/12", "2012/13"], ["period", "value"], None),
        (["FY2009-10", "FY2010-11*"], ["period", "value"], ["2009-10", "2010-11"]),
        (["2009/10", "2009/11"], ["period", "value"], [date(2009, 10, 1), date(2009, 11, 1)]),
        (["Jan 2020", "Dec 2019"], ["period", "value"], [date(2019, 12, 1), date(2020, 1, 1)]),
        (["Q4 2019", "Q1 2020"], ["period", "value"], ["2019Q4", "2020Q1"]),
        (["2020年第一季度", "2020年第二季度"], ["period", "value"], ["2020Q1", "2020Q2"]),
        (["1/31/20", "2/1/20"], ["period", "value"], [date(2020, 1, 31), date(2020, 2, 1)]),
        (["GDP (2020)", "GDP (2021)"], ["year", "GDP"], [2020, 2021]),
        (["2020-W10", "2020-W9"], ["period", "value"], ["2020-W09", "2020-W10"]),
        (["co2_2020", "co2_2021"], ["year", "co2"], [2020, 2021]),
        (["2020 f", "2020 m", "2021 f", "2021 m"], ["year", "f", "m"], [2020, 2021]),
        (["900", "1700"], ["variable", "value"], [900, 1700]),
        (["nir_1700", "nir_1702", "nir_900"], ["variable", "value"], None),
        (["^b$", "*"], ["variable", "value"], None),
    ],
)
def test_column_names_become_labels(names, made, labels):
    long = turn({"id": ["a"]} | {name: [1] for name in names})
    assert long.columns[1:] == made
    assert long[made[0]].to_list() == (labels or names)


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ({"region": ["a", "b"], "region_code": [11, 12]}, ["wheat", "rice"]),
        ({"kreis": [12, 11], "region": ["a", "b"]}, ["wheat", "rice"]),
        ({"region": ["a", "b"], "year": [2020, 2021]}, ["wheat", "rice"]),
        ({"station": [7, 3]}, ["Jan", "Feb", "Mar"]),
        ({"sample": [7, 3]}, ["900", "902", "904"]),
        ({"kreis": [12, 11]}, ["2021", "2022*"]),
    ],
)
def test_a_numeric_code_stays_a_key(keys, names):
    long = turn(keys | {name: [5, 6] for name in names})
    assert long.columns[:-2] == list(keys)
    assert long["value"].to_list() == [5] * len(names) + [6] * len(names)


def test_codes_and_totals_are_not_stacked():
    table = {"region": ["a", "b"], "nuts": [11, 12], "wheat": [1.5, 2], "rice": [2.5, 3]}
    assert turn(table).columns == ["region", "nuts", "variable", "value"]
    assert turn(table, keys=["region"])["value"].to_list() == [1.5, 2.5, 2, 3]
    quarters = turn({"id": ["a"], "2020 Q1": [1], "2020 Q2": [2], "2020": [3]})
    assert quarters.select("period", "value").rows() == [("2020Q1", 1), ("2020Q2", 2)]


def test_each_stub_gets_a_column():
    wide = {
        "id": [7],
        "area_2017": [9],
        "gdp2020": [1],
        "gdp2021": [2],
        "pop 2021": [3],
        "pop 2022": [4],
    }
    long = turn(wide)
    assert long.columns == ["id", "area_2017", "year", "gdp", "pop"]
    assert long.rows() == [(7, 9, 2020, 1, None), (7, 9, 2021, 2, 3), (7, 9, 2022, None, 4)]


def test_several_values_spread_under_their_own_names():
    long = {"id": [1, 1, 2], "year": [2020, 2021, 2021], "a": [1, 2, 3], "b": ["x", "y", "z"]}
    wide = turn(long, to="wide", keys=["id"], names="year")
    assert wide.columns == ["id", "a_2020", "a_2021", "b_2020", "b_2021"]
    assert wide.rows() == [(1, 1, 2, "x", "y"), (2, None, 3, None, "z")]


@given(st.lists(st.tuples(*[st.none() | st.floats(-9, 9)] * 3), min_size=1, max_size=5))
def test_wide_undoes_long(rows):
    schema = dict.fromkeys(["2001", "2002", "2003"], pl.Float64)
    wide = pl.DataFrame(rows, schema, orient="row").with_row_index("*")
    assert turn(turn(wide), to="wide", names="year").rows() == wide.rows()


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"columns": ["nope"]}, "columns: there is no column"),
        ({"columns": []}, "no column to stack"),
        ({"columns": ["地区", "2023年"]}, "'地区' is text but '2023年' is number"),
        ({"keys": ["2023年"], "columns": ["2023年"]}, "also among the keys"),
        ({"keys": ["地区", "地区"]}, "twice"),
        ({"names": "地区"}, "names: the name '地区' is taken"),
        ({"to": "wide"}, "names: say which"),
        ({"to": "wide", "names": "2024年"}, "row 2 of column '2024年' is missing"),
    ],
)
def test_errors(request_, message):
    with pytest.raises(InputError, match=message):
        turn(YEARBOOK, **request_)


def test_repeated_keys_are_never_averaged():
    with pytest.raises(InputError, match="rows 1 and 3 both have id 'a', year '1'"):
        turn({"id": ["a", "b", "a"], "year": [1, 1, 1], "v": [1, 2, 3]}, to="wide", names="year")


def test_the_result_is_bounded_before_it_is_built():
    diagonal = dict.fromkeys(["id", "name", "v"], range(19_000))
    with pytest.raises(LimitError):
        turn(diagonal, to="wide", names="name")
    with pytest.raises(TooLargeError, match="long text"):
        turn({"text": ["x" * 10**6]} | {f"v{n}": [1.5] for n in range(500)})
    with pytest.raises(LimitError, match="rows"):
        reshape(YEARBOOK, Reshape(), Limits(max_rows=3))
