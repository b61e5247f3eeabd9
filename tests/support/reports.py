"""Run a spec and build everything that its report offers.

    built = build({"kind": "fit", ...}, example("wage"), folder="/tmp/look")

With a `folder`, every chart is also written there as a PNG, beside report.html.
"""

import re
from dataclasses import dataclass
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

from modelsieve import spool
from modelsieve.kinds.base import Finished
from modelsieve.reports import exports
from modelsieve.reports.base import Provenance, Report
from modelsieve.reports.images import render_chart
from modelsieve.reports.page import render_page
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import no_progress
from tests.support.analysis import checked


@dataclass
class Built:
    report: Report
    answer: list
    tables: dict
    page: str

    @property
    def charts(self):
        return list(self.report.charts)

    def chart_text(self, name):
        """Return every piece of text that a chart draws."""
        return drawn_text(self.report.charts[name])


def contents(file):
    with file:
        return spool.contents(file)


def drawn_text(chart):
    svg = render_chart(chart, "svg")
    ElementTree.fromstring(svg)
    return [unescape(text) for text in re.findall(r"<!-- (.*?) -->", svg.decode())]


def answer_of(spec, table=None):
    """Return the sentences alone, with nothing drawn."""
    analysis, filled, table = checked(spec, table)
    outcome = analysis.prepare(filled, table, Limits()).run(no_progress)
    return analysis.report(Finished(filled, outcome.result, outcome.tables)).answer()


def build(spec, table=None, folder=None):
    analysis, filled, table = checked(spec, table)
    outcome = analysis.prepare(filled, table, Limits()).run(no_progress)
    stored = analysis.result.model_validate_json(outcome.result.model_dump_json())
    report = analysis.report(Finished(filled, stored, outcome.tables))

    offered = {name for name in outcome.tables if not name.startswith("_")}
    assert offered <= set(report.tables), "an outcome table is not offered"
    for name in [*report.tables, *report.charts]:
        assert re.fullmatch(r"[a-z0-9_]+", name), f"{name!r} will be part of a URL"
    tables = {name: table.build() for name, table in report.tables.items()}
    for frame in tables.values():
        exports.to_csv(frame.head(100)).close()
        exports.to_json(frame.head(100)).close()
    page = render_page(report, Provenance(filled, outcome.warnings, "test.csv"))
    if folder:
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.html").write_text(page, encoding="utf-8")
        for name, chart in report.charts.items():
            (folder / f"{name}.png").write_bytes(render_chart(chart, "png"))
    return Built(report, report.answer(), tables, page)
