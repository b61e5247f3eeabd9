import gzip
from datetime import date, datetime

import pytest

from modelsieve.errors import InputError
from testbed.formats import xlsx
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
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")),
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


@pytest.mark.parametrize("rows", [5, 1000])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", "Łódź Kraków Gdańsk Poznań Wrocław"),
        ("cp1250", "Plzeň Třebíč Žďár Přerov Šumperk"),
        ("cp1251", "Москва Казань Пермь Уфа Омск"),
        ("cp1252", "Besançon Orléans Nîmes Sète Périgueux"),
        ("cp1252", "Málaga Coruña Córdoba León Cádiz"),
        ("cp1252", "Malmö Västerås Tromsø Århus Oslo"),
        ("gbk", "北京 上海 广东 四川 河南"),
        ("shift_jis", "東京都 大阪府 北海道 さいたま 沖縄県"),
    ],
)
def test_names_among_many_numbers_keep_their_letters(encoding, names, rows):
    cities = names.split() * (rows // 5)
    lines = [f"{city},{at / 7:.3f},{at * 13},{at / 3:.2f}" for at, city in enumerate(cities)]
    assert columns("\n".join(["city,x,y,z", *lines]).encode(encoding))["city"] == cities


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-16"])
@pytest.mark.parametrize("plain_rows", [0, 300_000])
def test_a_long_files_letters_are_found_wherever_they_are(encoding, plain_rows):
    cities = ["Oslo"] * plain_rows + ["北京", "上海", "广东"] * (1 if plain_rows else 100_000)
    text = "n,city\n" + "".join(f"{n},{city}\n" for n, city in enumerate(cities))
    assert columns(text.encode(encoding))["city"] == cities


@pytest.mark.parametrize("labels", ["男女", "是否", "东中西", "优良差"])
def test_a_few_chinese_characters_are_never_read_as_an_alphabet(labels):
    content = "\n".join(["n,label", *(f"{n},{x}" for n, x in enumerate(labels * 50))]).encode("gbk")
    with pytest.raises(InputError, match=f"'{labels[0]}'.*encoding=gbk"):
        read(content)
    assert columns(content, encoding="gbk")["label"] == list(labels * 50)


@pytest.mark.parametrize("repeats", [1, 10_000])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1E3 10E2 2E1 20E0", ["1E3", "10E2", "2E1", "20E0"]),
        ("02 A3 01", ["02", "A3", "01"]),
        ("02 1E3 15", ["02", "1E3", "15"]),
        ("1e3 1000 2E1 1E3", [1000, 1000, 20, 1000]),
        ("1E3 10E2 2.5", [1000, 1000, 2.5]),
    ],
)
def test_codes_like_powers_of_ten_stay_distinct(cells, expected, repeats):
    text = "n,batch\n" + "".join(f"{n},{x}\n" for n, x in enumerate(cells.split() * repeats))
    assert columns(text)["batch"] == expected * repeats


YEARS = "region;2019;2020;2021\nnorth;5;7;6\nsouth;8;3;4\n"
MORE = "east;1;9;2\n"


@pytest.mark.parametrize("as_workbook", [False, True])
@pytest.mark.parametrize(
    "content",
    [
        f"GDP by region;;;\n{YEARS}region;2019;2020;2021\n{MORE}",
        f"GDP by region;;;\n{YEARS}\nGDP by region;;;\nregion;2019;2020;2021\n{MORE}",
        f"Table 1;GDP by region;in euro;\n{YEARS}{MORE}",
        f"Table 1;GDP by region;in euro;final\n{YEARS}{MORE}",
        f"GDP by region;;Edition;2024\n{YEARS}{MORE}",
        f"Table 1;GDP by region;;in euro\nOffice;Final figures;revised;\n{YEARS}{MORE}",
    ],
)
def test_years_under_a_title_are_the_header(content, as_workbook):
    if as_workbook:
        rows = (line.split(";") for line in content.splitlines())
        content = xlsx(D=[[int(c) if c.isdigit() else c or None for c in row] for row in rows])
    assert columns(content) == {
        "region": ["north", "south", "east"],
        "2019": [5, 8, 1],
        "2020": [7, 3, 9],
        "2021": [6, 4, 2],
    }


@pytest.mark.parametrize("options", [{}, {"header_row": 1}])
@pytest.mark.parametrize(
    "wordings",
    [
        "ResponseID,ResponseSet,How old are you?",
        "Geography,Geographic Area Name,Estimate!!Median age",
        "Response ID,Group,Your age?\n"
        '"{""ImportId"":""a""}","{""ImportId"":""b""}","{""ImportId"":""c""}"',
    ],
)
def test_a_row_of_wordings_under_the_names_is_skipped(wordings, options):
    reading = read(f"V1,V2,Q1\n{wordings}\nr1,a,20\nr2,a,23\nr3,b,26\n", **options)
    assert reading.table.to_dict(as_series=False)["Q1"] == [20, 23, 26]
    assert "Row 2 holds units or descriptions" in reading.notes[0]


def test_a_first_row_with_a_remark_is_still_data():
    with pytest.raises(InputError, match="'not yet measured' in row 2"):
        read("city,n,x\nNew York,1,not yet measured\nBern,2,2.5\nOslo,3,3.5\nRome,4,1.5\n")
    assert columns("k,x,y\na,1.5 p,2.5 e\nb,2.5,3\nc,1,4\n")["x"] == [1.5, 2.5, 1]
    assert columns("k,v\nx^y,1\nx^z,2\n")["k"] == ["x^y", "x^z"]


@pytest.mark.parametrize(
    ("cells", "told"),
    [
        (["2.5 p", "3.5"], "marks 'p'"),
        (["1939-", "1950"], "'1939-' as 1939"),
        (["1", "2", "-999"], "-999 as missing"),
        (["Le Mans", "Le Mans", "LE MANS"], "'LE MANS' as 'Le Mans'"),
    ],
)
def test_a_changed_cell_is_told(cells, told):
    (note,) = read("k,v\n" + "".join(f"a,{cell}\n" for cell in cells)).notes
    assert told in note
    assert "in 'v'" in note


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
        (
            ["2.5 p", "3.5", "4.5 bep", ": c", "5*", "6.5e", "7 (r)"],
            [2.5, 3.5, 4.5, None, 5, 6.5, 7],
        ),
        (["2.5 p", "3.5 e"], [2.5, 3.5]),
        (["12 s", "13 s"], [12, 13]),
        (["1 b", "1 c", "2 b"], ["1 b", "1 c", "2 b"]),
        (["1975", "1939-", "1988"], [1975, 1939, 1988]),
        (["1975", "1988", "2014+"], [1975, 1988, 2014]),
        ([*map(str, range(70, 85)), "85+"], list(range(70, 86))),
        (["1975", "1939 -", "2014+", "NA"], [1975, 1939, 2014, None]),
        (["2,500-", "50000", "250,000+", "60000", "**"], [2500, 50000, 250000, 60000, None]),
        (["40000", "-666666666"], [40000, None]),
        (["18-49", "50+"] * 6, ["18-49", "50+"] * 6),
        (["1", "2", "3+"], ["1", "2", "3+"]),
        (["12.50-", "3.25", "40-"], [-12.5, 3.25, -40]),
        (["40000", "-666666666", "41500", "-222222222"], [40000, None, 41500, None]),
        (["-12.5", "3", "21", "-999.9"], [-12.5, 3, 21, None]),
        (["35", "97", "99", "999", "61"], [35, 97, 99, None, 61]),
        (["1", "5", "3", "99", "99", "-9", "-9", "-8"], [1, 5, 3, *[None] * 5]),
        (["1", "5", "3", "99", "-9"], [1, 5, 3, 99, -9]),
        (["-999", "-700", "1200", "999"], [-999, -700, 1200, 999]),
        (["49", "149", "199", "999"], [49, 149, 199, 999]),
        (["1.7", "1.8", "1.9", "1.10", "1.1"], ["1.7", "1.8", "1.9", "1.10", "1.1"]),
        (["2.5", "2.50", "3.05"], [2.5, 2.5, 3.05]),
        (["Le Mans", "Le\xa0Mans", "Ｌｅ Ｍａｎｓ", "LE MANS", "Le  Mans"], ["Le Mans"] * 5),
        (["北京", "北\u3000京", "北 京"], ["北京"] * 3),
        (["mW", "MW", "mW", "MW"], ["mW", "MW", "mW", "MW"]),
        (["AA"] * 9 + ["aa"], ["AA"] * 9 + ["aa"]),
        (
            ["12/31/60", "12/31/69", "12/31/85", "12/31/00"],
            [date(y, 12, 31) for y in (1960, 1969, 1985, 2000)],
        ),
        (["25/11/67", "26/11/68"], [date(1967, 11, 25), date(1968, 11, 26)]),
        (["1/31/24", "1/31/70"], [date(2024, 1, 31), date(1970, 1, 31)]),
        (
            ["2024-03-31T00:00+01:00", "2024-04-01T00:00+02:00"],
            [date(2024, 3, 31), date(2024, 4, 1)],
        ),
        (["2024-03-31T00:00+05:30"], [date(2024, 3, 31)]),
        (
            ["2024-03-30T16:00+01:00", "2024-03-31T16:00+02:00"],
            [datetime(2024, 3, day, 16) for day in (30, 31)],
        ),
        (
            ["2024-10-27T02:00+02:00", "2024-10-27T02:00+01:00", "2024-10-27T03:00+01:00"],
            [datetime(2024, 10, 27, hour) for hour in (2, 2, 3)],
        ),
        (
            ["2024-10-27T09:00+09:00", "2024-10-27T02:00+01:00"],
            [datetime(2024, 10, 27, hour) for hour in (0, 1)],
        ),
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
        (["2024-01-02T03:00-01:30"], [datetime(2024, 1, 2, 3)]),
        (
            ["2024-01-02T03:00-01:30", "2024-01-02T05:00Z"],
            [datetime(2024, 1, 2, 4, 30), datetime(2024, 1, 2, 5)],
        ),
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
        (
            "GDP,in euro,final\nv,2019,2020\na,5,3\nb,4,6\n",
            "or in row 2",
            {"header_row": 2},
            ["a", "b"],
        ),
        (
            "k,v\na,1 p\nb,2\nc,3 x\nd,4 y\n",
            "'3 x' in row 4",
            {"missing": "3 x|4 y"},
            [1, 2, None, None],
        ),
        ("Keys,Values\nk,v\n1,2\n", "row 1 .* or in row 2", {"header_row": 2}, [2]),
        ("k,v\n1,é\n".encode("cp850"), None, {"encoding": "cp850"}, ["é"]),
        ("k,v\n1,é\n".encode("utf-32"), "encoding=utf-32", {"encoding": "utf-32"}, ["é"]),
        ("k,v\n1,é\n".encode("utf-16-le"), "encoding=utf-16-le", {"encoding": "utf-16le"}, ["é"]),
        ("k,v\n1,18-\n2,30\n", "'18-' in row 2", {"trailing_minus": "bound"}, [18, 30]),
        ("k,v\n1,18-\n2,30\n", "trailing_minus", {"trailing_minus": "negative"}, [-18, 30]),
        (
            "k,v\n1,1/31/68\n2,1/31/30\n",
            "1968 or in 2068",
            {"latest_year": 2000},
            [date(1968, 1, 31), date(1930, 1, 31)],
        ),
        ("k,v\n" + "a,2.5\nb,2.50\n" * 2, "'2.50' in row 3", {"decimal": "."}, [2.5] * 4),
        ("k,v\na,<0.5\nb,<0.2\nc,1.5\n", "'<0.5' in row 2", {"text": "v"}, ["<0.5", "<0.2", "1.5"]),
        ("v\n1\n2\n3\n9999\n", None, {"missing_codes": False}, [1, 2, 3, 9999]),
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
