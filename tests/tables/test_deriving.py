"""Expressions, against SQLite where it has them and else by hand."""

import math
import sqlite3
import time
from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.tables.deriving import derive, made_column, still_true

TABLE = pl.DataFrame(
    {
        "a": [7, 0, -3, None, 12],
        "b": [2, 0, 2, 1, 5],
        "x": [0.5, 2.25, None, -1.5, 100.0],
        "s": ["north", "02", None, "it's", "North east"],
    }
)
ODD = pl.DataFrame(
    {
        "my col": [1, 2],
        "^a$": [3, 4],
        "Sepal.Length": [5, 6],
        "销量": [7, 8],
        "order": [1, 0],
        "interval": [2, 3],
        "day": [date(2024, 2, 28), date(2023, 12, 31)],
        "at": [datetime(2024, 1, 1, 6), None],
        "ok": [True, None],
        "id": [2**62 + 1, 2**62 + 3],
    }
)


def made(expression, table=TABLE):
    return made_column(table, "new", expression)[0].to_list()


def notes(expression):
    return " ".join(made_column(TABLE, "new", expression)[1])


SHARED_WITH_SQLITE = [
    "a + b * x - 2",
    "-(a - b) * -2",
    "x / b",
    "a % b",
    "a > b",
    "a <> 7 AND x < 1 OR b = 1",
    "NOT a >= 0",
    "a IN (7, -3, 0.5)",
    "a NOT IN (7, b)",
    "s IN ('north', '02')",
    "s NOT IN ('it''s')",
    "x NOT BETWEEN 0.5 AND b",
    "a IS NULL",
    "(a > 0) IS NOT TRUE",
    "a IS DISTINCT FROM b",
    "(a > 0) + (x > 0)",
    "CASE WHEN a > 5 THEN 'high' WHEN a >= 0 THEN 'low' END",
    "CASE WHEN x > 1 THEN x WHEN b = 2 THEN a ELSE NULL END",
    "CASE s WHEN 'north' THEN 'n' WHEN '02' THEN 'n' ELSE s END",
    "CASE WHEN a > 0 THEN CASE WHEN b > 2 THEN 1 ELSE 2 END ELSE 3 END",
    "coalesce(a, x, 0) + ifnull(x, 1)",
    "nullif(b, 2)",
    "sqrt(x) + ln(b) + exp(a) + log10(b) + log(2, b)",
    "pow(b, -1) + power(-b, 2)",
    "round(x) + round(x, 1) + floor(x) + ceiling(x) + abs(x) + sign(a) + pi()",
    "upper(s) || '-' || a",
    "substr(s, 2, 3) || substr(s, 2) || substr(s, 0, 2)",
    "length(replace(s, 'th', '$1.'))",
    "s LIKE '%r_h%'",
    "s NOT LIKE '0.'",
    "CAST(x AS INTEGER)",
    "CAST(a AS TEXT)",
    "3",
]


@pytest.mark.parametrize("expression", SHARED_WITH_SQLITE)
def test_values_are_sqlites_whatever_the_other_rows(expression):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (a, b, x, s)")
    database.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", TABLE.rows())
    expected = [row[0] for row in database.execute(f"SELECT {expression} FROM t")]
    expected = [None if value == math.inf else value for value in expected]
    alone = [made(expression, TABLE[row])[0] for row in range(TABLE.height)]
    for values in (made(expression), alone):
        assert [int(v) if isinstance(v, bool) else v for v in values] == approx(expected)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('"my col" / 2 + `^a$`', [3.5, 5]),
        ("sepal.length * 销量", [35, 48]),
        ("order + interval--1", [4, 4]),
        ("2 * interval ^ 2 + 2 ** -1", [8.5, 18.5]),
        ("id * 4", [2.0**64, 2.0**64]),
        ("id % 10", [5, 7]),
        (f"id = {2**62 + 1}", [True, False]),
        ("day + 2", [date(2024, 3, 1), date(2024, 1, 2)]),
        ("day + 1e18", [None, None]),
        ("day - DATE '2023-12-31'", [59, 0]),
        ("at - '2024-01-01'", [0.25, None]),
        ("day >= '2024-01-01'", [True, False]),
        ("at < '2024-01-01 07:00' AND at < day", [True, None]),
        ("year(day) * 100 + EXTRACT(MONTH FROM day) + dow(day) / 10", [202402.3, 202312]),
        ("if(ok, 'y', 'n')", ["y", "n"]),
        ("greatest(order, 0.5, ok)", [1, 0.5]),
        ("concat(ok, '/', left('abc', interval), right('xyz', 1))", ["true/abz", "/abcz"]),
        ("'1e3'::double + log(exp(order))", [1001, 1000]),
    ],
)
def test_names_dates_and_large_numbers(expression, expected):
    assert made(expression, ODD) == expected


def test_arithmetic_is_right_to_the_last_bit():
    table = pl.DataFrame({"n": range(200)})
    assert made("n / 10", table) == [n / 10 for n in range(200)]
    assert made("(n + 0.0) % 49 + floor(n / 49)", table) == [sum(divmod(n, 49)) for n in range(200)]
    assert made("log10(10 ^ (n % 16))", table) == [n % 16 for n in range(200)]
    assert made("round(n / 4, 1)", table)[:4] == [0, 0.3, 0.5, 0.8]
    assert made("round(-n, -2)", table)[149:151] == [-100, -200]


def test_a_row_that_has_no_result_is_missing_and_noted():
    assert made("a / b") == [3.5, None, -1.5, None, 2.4]
    assert "In 1 row of 'new', first in row 2, a division by zero" in notes("a / b")
    assert made("1 / (1 / b)")[1] is None
    assert "first in row 3, a function" in notes("sqrt(a)")
    assert "In 3 rows" in notes("CAST(s AS DOUBLE)")
    assert "first in row 4, a missing value leaves" in notes("CASE WHEN a > 0 THEN 1 ELSE 0 END")
    assert not notes("CASE WHEN b = 0 THEN NULL ELSE a / b END")
    assert not notes("CASE WHEN s IN ('02') THEN 'north' ELSE s END")


@pytest.mark.parametrize(
    ("expression", "position", "message"),
    [
        ("a + bb", 5, "no column 'bb'. The nearest name is 'b'"),
        ('s = "north"', 5, "Text goes in single quotes"),
        ("a +", 3, "a value is missing"),
        ("a +\n b c", 8, "'c' is not expected"),
        ("(a + b", 6, "')' is missing"),
        ("CASE WHEN a > 1 THEN 2", 22, "'END' is missing"),
        ("s = 'a' || 'b", 12, "never closed"),
        ("a; b", 2, "';' is not understood"),
        ("a + * 2", 5, "'*' is not expected"),
        ("1 + sqr(a)", 5, "Did you mean sqrt?"),
        ("sqrt(a, b)", 1, "does not take 2 arguments"),
        ("a * s", 5, "column 's' is text, but a number is needed"),
        ("s = 2", 5, "is a number, but text is needed"),
        ("CASE WHEN a THEN 1 END", 11, "true or false is needed"),
        ("CASE WHEN a > 1 THEN 'p' ELSE 0 END", 31, "text is needed"),
        ("a = NULL", 1, "IS NULL"),
        ("exp(-x^2)", 6, "-(a^b)"),
        ("1e999", 1, "no number"),
        ("a - avg(a)", 5, "other rows"),
        ("sum(a) OVER ()", 8, "only a row's cells"),
        ("a IN (SELECT a FROM read_csv('other.csv'))", 7, "only a row's cells"),
        ("read_csv('other.csv')", 1, "no function"),
        ("repeat(s, 1000000000)", 1, "no function"),
        ("a IN b", 1, "cannot be used"),
        ("  ", 1, "empty"),
        ("(" * 500 + "a" + ")" * 500, 21, "nested"),
        ("-" * 250 + "a", 1, "operations"),
        ("a" + "+a" * 5000, 1, "operations"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_named_with_its_position(expression, position, message):
    with pytest.raises(InputError) as error:
        made(expression)
    assert str(error.value).startswith(f"columns.new: at position {position}, ")
    assert message in str(error.value)


WORDS = """a x s 1 2.5 'p' NULL TRUE ( ) ( ) , . + - * / % ^ || = < AND OR NOT IN IS BETWEEN LIKE
CASE WHEN THEN ELSE END CAST( EXTRACT( AS :: FROM DISTINCT int text date array year coalesce( round(
left( if("""


@settings(max_examples=500)
@given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=7))
def test_any_text_gives_a_column_or_a_place(words):
    try:
        assert len(made(" ".join(words))) == TABLE.height
    except InputError as error:
        assert "at position" in str(error)


@pytest.mark.parametrize(
    "around", ["date({})", "struct({})", "x::decimal({})", "CAST(x AS array({}))", "a IN ({})"]
)
def test_nesting_costs_little(around):
    expression, started = "a", time.process_time()
    for _ in range(20):
        expression = around.format(expression)
    with pytest.raises(InputError):
        made(f"{expression} + s")
    assert time.process_time() - started < 2


def test_text_and_work_are_bounded():
    doubling = {f"s{at + 1}": f"s{at or ''} || s{at or ''}" for at in range(60)}
    growing = "s"
    for _ in range(10):
        growing = f"replace({growing}, 'n', '{'n' * 500}')"
    for columns in (doubling, {"new": growing}):
        with pytest.raises(InputError, match="the text would take"):
            derive(TABLE, columns, {}, Limits())
    tall = pl.DataFrame({"a": pl.repeat(1, 2_000_000, eager=True)})
    with pytest.raises(InputError, match="fewer or shorter"):
        made(f"coalesce({', '.join('a' * 2000)})", tall)


def test_columns_build_on_each_other_and_replace_none():
    reading, derivations = derive(TABLE, {"c": "A + b", "d": "c * 2"}, {}, Limits())
    assert reading.table["d"].to_list() == [18, 0, -2, None, 34]
    assert [own.inputs for own in derivations] == [["a", "b"], ["c"]]
    assert still_true(derivations, reading.table) == derivations
    assert still_true(derivations, reading.table.with_columns(b=pl.col("x"))) == derivations[1:]
    with pytest.raises(InputError, match="column 'a' already"):
        derive(TABLE, {"A": "a + 1"}, {}, Limits())
