from datetime import date, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelsieve.errors import InputError
from modelsieve.tables.periods import as_periods, read_periods


@pytest.mark.parametrize(
    ("values", "positions", "following", "cycle"),
    [
        ([2019, 2017, 2016], [3, 1, 0], 2020, 1),
        ([1990, 1995, 2005], [0, 1, 3], 2010, 1),
        ([2001.0, 2002.0], [0, 1], 2003, 1),
        ([2019.5, 2019.75], [0, 1], 2020.0, 4),
        ([201911, 201912], [0, 1], 202001, 12),
        ([2013.09, 2013.1, 2013.12, 2014.01], [0, 1, 3, 4], 2014.02, 12),
        ([2013.3, 2013.4, 2014.1], [0, 1, 2], 2014.2, 4),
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
        ([date(2021, 1, 30), date(2021, 2, 28)], [0, 1], "2021-03-30", 12),
        ([202351, 202352, 202401], [0, 1, 2], 202402, 52),
        ([202051, 202052], [0, 1], 202053, 52),
        (["2023-49", "2023-50", "2023-51", "2023-52"], [0, 1, 2, 3], "2024-01", 52),
        ([2011, 2012, 2101, 2102], [0, 1, 2, 3], 2103, 12),
        ([2009, 2012, 2103], [0, 1, 2], 2106, 4),
        ([2010, 2011, 2012], [0, 1, 2], 2013, 1),
        ([2351, 2352, 2401], [0, 1, 2], 2402, 52),
        ([201130, 201231, 210131], [0, 1, 2], 210228, 12),
        (["9911", "9912", "0001"], [0, 1, 2], "0002", 12),
        ([98, 99, 0, 1], [0, 1, 2, 3], 2, 1),
        (["FY98", "FY99", "FY00"], [0, 1, 2], "FY01", 1),
        (["Nov-99", "Dec-99", "Jan-00"], [0, 1, 2], "Feb-00", 12),
        (["Nov-68", "Dec-68", "Jan-69"], [0, 1, 2], "Feb-69", 12),
        (["99Q3", "99Q4", "00Q1"], [0, 1, 2], "00Q2", 4),
        (["11/09", "12/09", "01/10"], [0, 1, 2], "02/10", 12),
        (["97/98", "98/99", "99/00"], [0, 1, 2], "00/01", 1),
        (["31.12.98", "31.12.99", "31.12.00"], [0, 1, 2], "31.12.01", 1),
        (["2019 T3", "2019 T4"], [0, 1], "2020 T1", 4),
        (["2014-W52", "2014-W53", "2015-W01"], [0, 1, 2], "2015-W02", 52),
        (["2014-W53", "2015-W01", "2015-W52"], [0, 1, 52], "2016-W01", 52),
        (["2015-W52", "2016-W01"], [0, 1], "2016-W02", 52),
        (["2020w51", "2020w52"], [0, 1], "2021w01", 52),
        (
            [date(2021, *day) for day in ((4, 30), (5, 28), (5, 31), (6, 30))],
            [0, 1, 1, 2],
            "2021-07-31",
            12,
        ),
        ([date(2015, 9, 26), date(2016, 10, 1), date(2017, 9, 30)], [0, 1, 2], "2018-09-30", 1),
        (
            [date(2024, 3, d) for d in (1, 8, 15, 22, 28)] + [date(2024, 4, 5)],
            [0, 1, 2, 3, 4, 5],
            "2024-04-12",
            52,
        ),
        (
            [date(2021, 12, d) for d in (10, 17, 24)] + [date(2022, 1, d) for d in (1, 8)],
            [0, 1, 2, 3, 4],
            "2022-01-15",
            52,
        ),
        (
            [datetime(2024, 3, 29, 23), datetime(2024, 3, 30, 23), datetime(2024, 3, 31, 22)],
            [0, 1, 2],
            "2024-04-01T22:00:00",
            7,
        ),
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


@given(st.lists(st.integers(1900 * 12, 2100 * 12), min_size=1, max_size=3))
def test_every_month_is_spelled_back_as_it_came(months):
    written = [f"{month // 12}M{month % 12 + 1:02}" for month in months]
    periods = read_periods(pl.Series("p", written), "period")
    assert [periods.spell(position) for position in periods.position] == written


@pytest.mark.parametrize(
    ("values", "label", "step"),
    [
        ([2022, 2023], "2024", "year"),
        ([2010, 2015], "2020", "period"),
        ([1, 2], "period 3", "period"),
        ([202311, 202312], "January 2024", "month"),
        (["2023Q3", "2023Q4"], "Q1 2024", "quarter"),
        ([2023.5, 2023.75], "Q1 2024", "quarter"),
        ([date(2023, 9, 30), date(2023, 12, 31)], "Q1 2024", "quarter"),
        ([date(2023, 8, 1), date(2023, 11, 1)], "February 2024", "quarter"),
        ([date(2022, 12, 31), date(2023, 12, 31)], "2024", "year"),
        (["2023H1", "2023H2"], "H1 2024", "half-year"),
        ([202350, 202351], "week 52 of 2023", "week"),
        ([date(2024, 4, 4), date(2024, 4, 5)], "6 April 2024", "day"),
        ([datetime(2024, 4, 6, 12), datetime(2024, 4, 6, 13)], "6 April 2024 14:00", "hour"),
        (["2021/22", "2022/23"], "2023/24", "year"),
        (["wave 1", "wave 2"], "wave 3", "period"),
    ],
)
def test_the_next_period_as_people_write_it(values, label, step):
    periods = read_periods(pl.Series("p", values), "period")
    assert (periods.label(2), periods.step) == (label, step)


@given(st.dates(date(1950, 1, 1), date(2090, 1, 1)), st.booleans())
def test_weeks_run_on_without_a_hole_in_iso_and_cdc_calendars(start, from_sunday):
    def week(day):
        # The CDC's week starts on Sunday; either belongs to the year of its fourth day.
        middle = day - timedelta((day.weekday() + from_sunday) % 7 - 3)
        return middle.year * 100 + (middle.timetuple().tm_yday + 6) // 7

    weeks = [week(start + timedelta(weeks=n)) for n in range(400)]
    periods = read_periods(pl.Series(weeks), "period")
    assert periods.position.tolist() == list(range(400))
    assert [periods.spell(n) for n in range(400)] == weeks


@pytest.mark.parametrize(
    ("values", "row"),
    [
        ([*range(2000, 2019), 2091, 2020], 20),
        ([*range(1900, 2019), 2091, 2020], 120),
        ([*range(2000, 2021), *range(2000, 2020), 2031], 42),
        ([2016, 2017, 2018, 2091] * 3, 4),
        ([2000, 2001, 202, 2003, 2004], 3),
        ([1950, *range(2001, 2021)], 1),
        ([date(2091 if m == 5 else 2019, m, 1) for m in range(1, 13)], 5),
    ],
)
def test_a_lone_far_off_period_is_refused_by_row(values, row):
    with pytest.raises(InputError, match=rf"^period: row {row} .* far from all other"):
        read_periods(pl.Series("p", values), "period")


@pytest.mark.parametrize(
    "years",
    [
        [1990, 2000, *range(2014, 2024)],
        [1978, *range(1990, 2020)],
        [*range(1920, 1939), *range(1950, 1970)],
        [*range(2000, 2015), 2018],
    ],
)
def test_ordinary_gaps_are_no_typing_errors(years):
    assert read_periods(pl.Series(years), "period").position[-1] == years[-1] - years[0]


def test_whether_a_column_holds_periods():
    for values in ([2021, 2019], ["2019Q4", "2019Q1"], ["wave 2", "wave 1"], [201912, 201901]):
        position = as_periods(pl.Series(values)).position
        assert position[0] > position[1] == 0
    for values in ([1, 2, 3], [0.5, 0.25], [0.37], ["a"], ["plot 1"], [True], [2019, None], []):
        assert as_periods(pl.Series(values)) is None
