import json
import re
from datetime import datetime
from html import unescape

import polars as pl
import pytest

from modelsieve.reports import charts, page
from modelsieve.reports.base import Chart, Column, Headline, Provenance, Report, Table
from modelsieve.reports.cells import cells
from modelsieve.reports.page import render_page
from modelsieve.reports.provenance import in_words, options
from modelsieve.schemas.select import SelectSpec

SPEC = SelectSpec(dataset="d", response="y")


def page_of(frame, text="text"):
    report = Report(
        text,
        lambda: [f"Answer: {text}"],
        {"rows": Table(text, lambda: frame, text)},
        {"bars": Chart(text, lambda figure: charts.bars(figure, [text], [1]), text)},
    )
    spec = SelectSpec(dataset="d", response="y", predictors=[text, {"log": "公路"}])
    return render_page(report, Provenance(spec, [text], text, [text]))


def page_of_tables(**heights):
    tables = {k: Table(k, lambda n=n: pl.DataFrame({"x": range(n)})) for k, n in heights.items()}
    drawn = {name: Chart("", lambda f: charts.message(f, "")) for name in ("other", "result")}
    return render_page(Report("", list, tables, drawn), Provenance(SPEC))


def test_users_text_is_never_markup_and_nothing_is_loaded():
    text = '"><script>alert(1)</script><img src=x>'
    html = page_of(pl.DataFrame({text: [text]}), text)
    assert "<script" not in html and "style=" not in html
    assert re.findall(r'(?:src|srcset|href)="(\w+:)', html) == ["data:", "data:"]
    assert html.count("<img") == 1
    spec = json.loads(unescape(re.search("<pre>(.*)</pre>", html, re.S)[1]))
    assert spec["predictors"] == [text, {"log": "公路"}]


def test_the_answer_comes_first():
    html = page_of(pl.DataFrame({"x": [1]})).split("</style>")[1]
    parts = ["Answer: text", "Keep in mind", "<table>", "<img", "How the file was read", "<pre>"]
    assert sorted(parts, key=html.index) == parts


def test_the_headline_is_the_answer_and_a_warning_is_not_said_twice():
    report = Report("", lambda: ["Rows were lost.", Headline("x matters."), "Beware."], {}, {})
    html = render_page(report, Provenance(SPEC, ["Beware."]))
    assert re.findall('class="headline">(.*?)<', html) == ["x matters."]
    assert html.count("Beware.") == 1


def test_a_saved_report_says_where_it_came_from():
    spec = SelectSpec(dataset="d", response={"log": "pay"}, keep=["a_b"], criteria=["adj_r2"])
    source = Provenance(spec, [], "pay.csv", [], "job_1", datetime(2024, 5, 6, 7, 8))
    html = render_page(Report("", list, {}, {}, "90 of 100 rows"), source)
    facts = re.findall("<dd>(.*?)</dd>", html)
    assert {"pay.csv", "90 of 100 rows", "2024-05-06 07:08 UTC", "job_1"} <= set(facts)
    assert {"log(pay)", "a_b", "Adjusted R²"} <= set(facts)
    assert not any("_" in title for title, _ in options(spec)) and "/v1/" not in html


def test_long_tables_are_whole_and_all_but_the_first_are_folded():
    html = page_of_tables(result=900, long=900, short=5)
    assert re.findall(r'<(figure|details) id="(\S+)"', html) == [
        *(("figure", "table-result"), ("figure", "chart-result"), ("figure", "table-short")),
        *(("figure", "chart-other"), ("details", "table-long")),
    ]
    assert html.count("<td") == 900 + 900 + 5 and "too large" not in html


def test_a_table_past_the_limit_says_what_is_shown(monkeypatch):
    monkeypatch.setattr(page, "FIRST_TABLE_CELLS", 70)
    html = page_of_tables(result=5000)
    assert "the first 70 of 5,000 rows" in html and html.count("<td") == 70


def test_on_paper_a_wide_table_runs_on_under_its_first_column():
    names = [f"measure{i}" for i in range(20)]
    html = page_of(pl.DataFrame({"unit": ["a"]} | {name: [1.5] for name in names}))
    paper = html.split('class="paper')[1]
    headings = re.findall(r"<th [^>]*>(.*?)</th>", paper)
    assert [name for name in headings if name != "unit"] == names
    assert headings.count("unit") == paper.count("<table>") > 1


@pytest.mark.parametrize(
    ("values", "form", "expected"),
    [
        ([1.5, -0.012345, None], "aligned", ["1.500", "−0.012", "–"]),
        ([74512.231, 74512.274], "aligned", ["74,512.23", "74,512.27"]),
        ([2019.0, 2020.0], "aligned", ["2019", "2020"]),
        ([0.5, 1.2e-30], "aligned", ["0.5", "1.2e−30"]),
        ([0.000404] + [1.234] * 20, "aligned", ["0.0004"] + ["1.23"] * 20),
        ([True, False], "aligned", ["yes", "no"]),
        ([4596.0, 11118.083, 0.25], "figure", ["4,596", "11,118", "0.25"]),
        ([0.0, 0.0321], "p", ["<0.001", "0.032"]),
        ([0.316506, 1.0, 0.99999], "percent", ["31.7%", "100.0%", ">99.9%"]),
    ],
)
def test_cells_line_up_and_keep_their_figures(values, form, expected):
    assert cells(pl.Series(values), Column("", form=form)) == expected


def test_options_in_a_sentence_become_words_and_names_keep_their_backticks():
    sentence = 'Raise `max_terms` under `bic`, or use `"cluster": "firm_id"` on a`b`c, `<b>`.'
    titles = {name: field.title for name, field in SelectSpec.model_fields.items()}
    assert "".join(in_words(sentence, SPEC)) == (
        f"Raise {titles['max_terms']} under BIC, or use {titles['cluster']}: firm_id on a`b`c, "
        "`<b>`."
    )
