import json
import re
from html import unescape

import polars as pl
import pytest

from modelsieve.reports import charts
from modelsieve.reports.base import Chart, Report, Table
from modelsieve.reports.page import render_page


def page_of(frame, text="text"):
    report = Report(
        text,
        lambda: [f"Answer: {text}"],
        {"rows": Table(text, lambda: frame, text)},
        {"bars": Chart(text, lambda figure: charts.bars(figure, [text], [1]), text)},
    )
    spec = {"kind": "fit", "predictors": [text, {"log": "公路"}]}
    return render_page(report, spec=spec, warnings=[text], dataset_name=text, dataset_notes=[text])


def cells(values):
    return re.findall(r"<td[^>]*>(.*?)</td>", page_of(pl.DataFrame({"x": values})))


def test_users_text_is_never_markup_and_nothing_is_loaded():
    text = '"><script>alert(1)</script><img src=x>'
    page = page_of(pl.DataFrame({text: [text]}), text)
    assert "<script" not in page
    assert re.findall(r'(?:src|href)="(\w+:)', page) == ["data:"]
    assert page.count("<img") == 1
    spec = json.loads(unescape(re.search("<pre>(.*)</pre>", page, re.S)[1]))
    assert spec == {"kind": "fit", "predictors": [text, {"log": "公路"}]}


def test_the_answer_comes_first():
    page = page_of(pl.DataFrame({"x": [1]}))
    parts = ["Answer: text", "Keep in mind", "<table>", "<img", "How the data were read", "<pre>"]
    assert sorted(parts, key=page.index) == parts


def test_a_cut_table_says_where_the_rest_is():
    page = page_of(pl.DataFrame({f"x{i}": range(5000) for i in range(100)}))
    assert re.search(r"first \d+ of 5,000 rows and \d+ of 100 columns.*rows\.csv", page)
    assert len(page) < 100_000


def test_long_tables_but_the_first_follow_the_charts():
    sizes = {"result": 96, "long": 96, "short": 5}
    tables = {k: Table(k, lambda n=n: pl.DataFrame({"x": range(n)})) for k, n in sizes.items()}
    report = Report("", list, tables, {"chart": Chart("", lambda f: charts.message(f, ""))})
    page = render_page(report, spec={}, warnings=[], dataset_name=None, dataset_notes=[])
    assert re.findall(r'<figure id="\w+-(\w+)"', page) == ["result", "short", "chart", "long"]
    assert page.count("<td") == 96 + 5 + 10


def test_a_wide_table_runs_on_under_its_first_column():
    names = [f"measure_{i}" for i in range(20)]
    page = page_of(pl.DataFrame({"unit": ["a"]} | {name: [1.5] for name in names}))
    headings = re.findall(r"<th [^>]*>(.*?)</th>", page)
    assert [name for name in headings if name != "unit"] == names
    assert headings.count("unit") == page.count("<table>") > 1


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1.5, -0.012345, None], ["1.500", "−0.012", "–"]),
        ([74512.231, 74512.274], ["74,512.23", "74,512.27"]),
        ([2019.0, 2020.0], ["2019", "2020"]),
        ([0.5, 1.2e-30], ["0.5", "1.2e−30"]),
        ([935.0, 0.25], ["935\u2008\u2007\u2007", "0.25"]),
        ([1.0, 0.25], ["1.00", "0.25"]),
        ([True, False], ["yes", "no"]),
    ],
)
def test_cells_line_up_and_keep_their_figures(values, expected):
    assert cells(values) == expected


def test_options_in_a_warning_are_set_as_code_and_names_keep_their_backticks():
    page = page_of(pl.DataFrame({"x": [1]}), "Use `resample: bootstrap` (`gap`) on a`b`c, `<b>`.")
    item = "<li>Use <code>resample: bootstrap</code> (<code>gap</code>) on a`b`c, `&lt;b&gt;`.</li>"
    assert page.count(item) == 2
