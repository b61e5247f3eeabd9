from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelsieve.errors import InputError
from modelsieve.tables.periods import read_periods


@pytest.mark.parametrize(
    ("values", "positions", "following", "cycle"),
    [
        ([2019, 2017, 2016], [3, 1, 0], 2020, 1),
        ([1990, 1995, 2005], [0, 1, 3], 2010, 1),
        ([2001.0, 2002.0], [0, 1], 2003, 1),
        ([2019.5, 2019.75], [0, 1], 2020.0, 4),
        ([201911, 201912], [0, 1], 202001, 12),
        ([20193, 20194], [0, 1], 20201, 4),
        ([20190930, 20191231], [0, 1], 20200331, 4),
        (["2019Q3", "2019Q4", "2019q1"], [2, 3, 0], "2020q1", 4),
        (["Q3 2019", "Q4 2019"], [0, 1], "Q1 2020", 4),
        (["2019 III", "2019 IV"], [0, 1], "2020 I", 4),
        (["2019年第三季度", "2019年第四季度"], [0, 1], "2020年第一季度", 4),
        (["2019H1", "2019H2"], [0, 1], "2020H1", 2),
        (["2019-11", "2019-12"], [0, 1], "2020-01", 12),
        (["2019M09", "2019M10", "2019M12"], [0, 1, 3], "2020M01", 12),
        (["2019m9", "2019m10", "2019m12"], [0, 1, 3], "2020m1", 12),
        (["2019年9月", "2019年12月"], [0, 1], "2020年3月", 4),
        (["Nov 2019", "Dec 2019"], [0, 1], "Jan 2020", 12),
        (["May 2019", "June 2019", "August 2019"], [0, 1, 3], "September 2019", 12),
        (["2018年", "2019年"], [0, 1], "2020年", 1),
        (["FY2018", "FY2019"], [0, 1], "FY2020", 1),
        (["wave 9", "wave 10"], [0, 1], "wave 11", 1),
        (["2009-10", "2010-11", "2011-12"], [0, 1, 2], "2012-13", 1),
        (["1997/98", "1998/99"], [0, 1], "1999/00", 1),
        (["1990-1994", "1995-1999"], [0, 1], "2000-2004", 1),
        (["2020-W52", "2020-W53"], [0, 1], "2021-W01", 52),
        (["2019-11-01", "2019-12-01"], [0, 1], "2020-01-01", 12),
        (["01/11/2019", "01/12/2019"], [0, 1], "01/01/2020", 12),
        (["11/30/2019", "12/31/2019"], [0, 1], "01/31/2020", 12),
        ([date(2019, 12, 31), date(2020, 1, 31)], [0, 1], "2020-02-29", 12),
        ([date(2015, 7, 1), date(2016, 7, 1)], [0, 1], "2017-07-01", 1),
        ([date(2024, 1, 1), date(2024, 1, 8)], [0, 1], "2024-01-15", 52),
        ([date(2024, 1, d) for d in (4, 5, 8, 12)], [0, 1, 2, 6], "2024-01-15", 5),
        ([date(2024, 1, d) for d in (5, 6, 8)], [0, 1, 3], "2024-01-09", 7),
        ([datetime(2024, 1, 1, h) for h in (22, 23)], [0, 1], "2024-01-02T00:00:00", 24),
    ],
)
def test_periods_are_placed_and_continued_in_their_own_spelling(
    values, positions, following, cycle
):
    periods = read_periods(pl.Series("p", values), "period")
    assert periods.position.tolist() == positions
    assert periods.spell(max(positions) + 1) == following
    assert periods.cycle == cycle


@pytest.mark.parametrize(
    ("values", "row"),
    [
        (["2019Q1", "2019Q2", "total"], 3),
        (["2019Q4", "2019Q5"], 2),
        (["2019-02-30", "2019-03-30"], 1),
        (["north", "south"], 1),
        ([2019, None], 2),
        ([1.0, 1.37], 2),
        ([1.0, 1e308], 2),
        ([False, True], 1),
    ],
)
def test_what_is_no_period_is_refused_by_row(values, row):
    with pytest.raises(InputError, match=rf"^period: .*row {row}\b"):
        read_periods(pl.Series("p", values), "period")


@given(st.lists(st.integers(1900 * 12, 2100 * 12), min_size=1, max_size=8))
def test_every_month_is_spelled_back_as_it_came(months):
    written = [f"{month // 12}M{month % 12 + 1:02}" for month in months]
    periods = read_periods(pl.Series("p", written), "period")
    assert [periods.spell(position) for position in periods.position] == written
