import gzip
from datetime import date, datetime

import pytest

from modelsieve.errors import InputError
from tests.support.reading import columns, read

CLEAN = "city,year,gdp\nBern,2000,1200.5\nKöln,2001,-3.25\nOslo,2002,\n"
TABLE = {"city": ["Bern", "Köln", "Oslo"], "year": [2000, 2001, 2002], "gdp": [1200.5, -3.25, None]}
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def test_a_clean_file_needs_no_notes():
    assert columns(CLEAN) == TABLE
    assert read(CLEAN).notes == []


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", "\n,,\n")),
        *(CLEAN.replace(",", sign) for sign in (";", "\t", "|", " , ", "\t,")),
        CLEAN.replace(",\n", ",NA\n").replace(",", "  "),
        CLEAN.replace("ö", "o\u0308"),
        gzip.compress(CLEAN.encode()),
        GERMAN,
        GERMAN.replace("1200", "1.200"),
        GERMAN.replace("1200", "1\xa0200"),
        "sep=;\n" + GERMAN,
        f"{HEADER}\n---,---,---:\n{BODY}".replace(",", "|"),
        CLEAN.replace("1200.5", '"1,200.5"'),
        CLEAN.replace("1200.5", "１２００．５").replace("-", "−"),
        CLEAN.replace("-3.25", "(3.25)"),
        CLEAN.replace("1200.5", "$1200.5").replace("-3", "-$3"),
        *(CLEAN.replace(",\n", f",{word}\n") for word in ("NA", "..", "-", "#DIV/0!", "inf")),
        "Output by city\n\n" + CLEAN,
        "Exported,2024-05-01\nBy,Ann\n" + CLEAN,
        "# made by a script, in 2024\n" + CLEAN,
        ",Economy,\n" + CLEAN,
        f"{HEADER}\n,,(EUR)\n{BODY}",
        f"{HEADER}\n,-,-\n{BODY}",
        CLEAN + "Source: World Bank, 2024, revised, again\nAll rights reserved\n",
        CLEAN + "\nFigures are rounded\n",
        CLEAN + "Total,,1197.25\n",
        CLEAN.replace("Oslo", f"{HEADER}\nOslo"),
    ],
)
def test_other_ways_to_save_a_table_give_the_same_table(content):
    assert columns(content) == TABLE


def test_chinese_in_gbk():
    content = "标题\n地区,产值\n北京,1\n上海,2\n注：略\n".encode("gbk")
    assert columns(content) == {"地区": ["北京", "上海"], "产值": [1, 2]}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\nx,1\nZimbabwe,\n", {"a": ["x", "Zimbabwe"], "b": [1, None]}),
        ("a,b\n1,1\n2,\n", {"a": [1, 2], "b": [1, None]}),
        ("a,b,c\nx,,\ny,1,2\n", {"a": ["x", "y"], "b": [None, 1], "c": [None, 2]}),
        ("a,b\nNA,NA\n1,2\n", {"a": [None, 1], "b": [None, 2]}),
        ("u,v\nm,kg\ns,t\n", {"u": ["m", "s"], "v": ["kg", "t"]}),
        ("name\nNew York\nSan José\n", {"name": ["New York", "San José"]}),
        ("name\nSmith, J\nBob\nAl\n", None),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("a,2020,2021\nx,5,3\n", {"a": ["x"], "2020": [5], "2021": [3]}),
        ("1.5,2\n3,1\n", {"column_1": [1.5, 3], "column_2": [2, 1]}),
        (",a,a\n0,1,2\n", {"column_1": [0], "a": [1], "a_2": [2]}),
        ('"a" "b"\n"r" 1 2\n"s" 3 4\n', {"column_1": ["r", "s"], "a": [1, 3], "b": [2, 4]}),
        ('a,b\n5" nail,"x\n""y"""\n', {"a": ['5" nail'], "b": ['x\n"y"']}),
        ("^a$,*\n1,2\n", {"^a$": [1], "*": [2]}),
        (
            "id,GDP,,Pop,\n,2020,2021,2020,2021\nx,1,2,3,4\n",
            {"id": ["x"], "GDP 2020": [1], "GDP 2021": [2], "Pop 2020": [3], "Pop 2021": [4]},
        ),
        (
            ";;v\n1991;Jan;1\n;Feb;2\n1992;Jan;3\n;Feb;4\n",
            {
                "column_1": [1991, 1991, 1992, 1992],
                "column_2": ["Jan", "Feb"] * 2,
                "v": [1, 2, 3, 4],
            },
        ),
    ],
)
def test_layouts(content, expected):
    if expected is None:
        with pytest.raises(InputError, match="Row 2 has 2 cells"):
            read(content)
    else:
        assert columns(content) == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "120"], ["007", "120"]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["123456789012345678901", "1"], ["123456789012345678901", "1"]),
        (["0.1", "1e-320", "1.7976931348623157e308"], [0.1, 1e-320, 1.7976931348623157e308]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["12,34,567", "1"], [1234567, 1]),
        (["12.5%", "0", "3 %"], [12.5, 0, 3]),
        (["1935-", "1940-"], ["1935-", "1940-"]),
        (["135", "136", "136A"], ["135", "136", "136A"]),
        (["DE", "NA", "US"], ["DE", "NA", "US"]),
        (["red", "NA", "None"], ["red", None, "None"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["31/01/2024", "01/02/2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["1/31/24", "1/2/24"], [date(2024, 1, 31), date(2024, 1, 2)]),
        (["01.02.2024", ".."], [date(2024, 2, 1), None]),
        (
            ["3 Feb 2024", "March 4, 2024", "2024年5月6日"],
            [date(2024, m, m + 1) for m in (2, 3, 5)],
        ),
        (["2024-01-02 03:04:05.5"], [datetime(2024, 1, 2, 3, 4, 5, 500_000)]),
        (["2024-01-02T03:00-01:30"], [datetime(2024, 1, 2, 4, 30)]),
        (
            ["1/13/2024 12:05 AM", "1/13/2024 1:05 PM"],
            [datetime(2024, 1, 13, h, 5) for h in (0, 13)],
        ),
    ],
)
def test_types(cells, expected):
    values = columns("k,v\n" + "".join(f'a,"{cell}"\n' for cell in cells))["v"]
    assert values == expected
    assert isinstance(values[0], str) == isinstance(expected[0], str)


@pytest.mark.parametrize(
    ("content", "message", "options", "values"),
    [
        ("k;v\na;1.234\n", r"decimal: '1.234' in row 2", {"decimal": ","}, [1234]),
        ('k,v\na,"1,234"\n', r"decimal: '1,234' in row 2", {"decimal": "."}, [1234]),
        ("k,v\na,01/02/2024\n", "date_order", {"date_order": "mdy"}, [date(2024, 1, 2)]),
        (
            "k,v\na,1\nb,oops\nc,3\n",
            "'oops' in row 3 of column 'v'",
            {"missing": "oops"},
            [1, None, 3],
        ),
        ("k,v\na,why\nb,2\nc,3\n", "'why' in row 2", {"text": "v"}, ["why", "2", "3"]),
        ("k;v\na;1,5\nb;2,5\nc;2.5\n", "'2.5' in row 4", {"text": "v"}, ["1,5", "2,5", "2.5"]),
        ("k,v\na,5%\nb,6%\nc,0.07\n", "'0.07' in row 4", {"missing": "0.07"}, [5, 6, None]),
        ("v,1,5\na,7,2\nb,3,1\n", "header_row: row 1", {"header_row": 1}, ["a", "b"]),
        ("Keys,Values\nk,v\n1,2\n", "row 1 .* or in row 2", {"header_row": 2}, [2]),
        ("k,v\n1,é\n".encode("cp850"), None, {"encoding": "cp850"}, ["é"]),
        ("k,v\n1,-999\n2,3\n", None, {"missing": "-999"}, [None, 3]),
        ("k,v\n1,-\n2,3\n", None, {"dash": "zero"}, [0, 3]),
        ("k:v\n1:2\n", None, {"delimiter": ":"}, [2]),
        ("Title\nk,a,b\nv,1,2\nNote: none\n", None, {"transpose": True}, [1, 2]),
    ],
)
def test_an_option_settles_what_is_refused_or_unknowable(content, message, options, values):
    if message:
        with pytest.raises(InputError, match=message):
            read(content)
    assert columns(content, **options)["v"] == values


def test_other_columns_settle_the_decimal_mark():
    assert columns("a;b\n1.234;0,5\n")["a"] == [1234]
    assert columns("a;b\n1.234;0.5\n")["a"] == [1.234]


def test_a_dash_is_zero_where_the_file_says_so():
    assert columns("k,v\na,-\nb,3\nNote: - = nil\n")["v"] == [0, 3]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("a,b\n", {}, "no rows of data"),
        ("a,b\n1,2\n3,4,5\n6,7\n", {}, "Row 3 has 3 cells"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", {}, "Row 2 has 4 cells"),
        ('a,b\n"x,1\ny,2\n', {}, "quotation mark on line 2"),
        ('a,b\n"x,1\ny,2\n"z",3\n', {}, "quotation mark on line 2"),
        ("a,b\n2024-01-01,1\n2024-02-30,2\n2024-03-01,3\n", {}, "'2024-02-30' in row 3"),
        (b"a,b\n1,\xff\n", {"encoding": "utf-8"}, "line 2 is not valid utf-8"),
        ("a\n1\n", {"encoding": "hex"}, "encoding"),
        ("a\n1\n", {"delimiter": "ab"}, "delimiter"),
        ("a\n1\n", {"header_row": 9}, "header_row"),
        ("a\n1\n", {"text": "b"}, "no column 'b'"),
        ("%PDF-1.7", {}, "PDF"),
        ("<html><table>", {}, "HTML"),
        (gzip.compress(b"a\n1\n")[:-6], {}, "gzip"),
    ],
)
def test_errors_name_the_cause(content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_notes_tell_what_was_decided():
    notes = " ".join(read(f"Output\n{GERMAN}oslo;2003\nQuelle: Amt\n".encode("cp1252")).notes)
    for told in ("1252", "semicolon", "'Output'", "Quelle", "decimal mark", "row 6", "'oslo'"):
        assert told in notes
