"""A report as one HTML file that loads nothing and runs nothing."""

import base64
import json
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from modelsieve.reports.base import Chart, Report
from modelsieve.reports.images import render_chart
from modelsieve.reports.typeset import typeset

# The most rows shown whole. The first table is the result itself, so it gets more room.
FIRST_TABLE_ROWS, OTHER_TABLE_ROWS = 200, 50
APPENDIX_ROWS = 30
"""Any other table longer than this waits until after the charts."""

# A field or value of the API in backticks. Others may belong to a column's name, and stay.
_OPTION = re.compile(r"(?<![^ (])`([a-z][a-z0-9_.]*(?:(?:: |=)[a-z0-9_]+)?)`(?![\w`])")


def render_page(
    report: Report,
    *,
    spec: Mapping[str, Any],
    warnings: list[str],
    dataset_name: str | None,
    dataset_notes: list[str],
) -> str:
    tables: list[Any] = []
    appendix: list[Any] = []
    for name, table in report.tables.items():
        frame = table.build()
        if table.shown is not None:
            frame = pl.DataFrame([frame.get_column(c) for c in table.shown if c in frame])
        most_rows = table.most_rows or (OTHER_TABLE_ROWS if tables else FIRST_TABLE_ROWS)
        text = typeset(frame, most_rows, table.headings)
        (appendix if tables and frame.height > APPENDIX_ROWS else tables).append(
            (name, table, text)
        )
    return _template().render(
        title=report.title,
        answer=report.answer(),
        tables=tables,
        appendix=appendix,
        charts=[(name, chart, _encoded(chart)) for name, chart in report.charts.items()],
        warnings=[_OPTION.split(warning) for warning in warnings],
        dataset_name=dataset_name,
        dataset_notes=[_OPTION.split(note) for note in dataset_notes],
        spec=_spec_text(spec),
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("modelsieve.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html")


def _spec_text(spec: Mapping[str, Any]) -> str:
    """JSON with a line for each field, so that 100 predictors do not take 100 lines."""
    fields = (json.dumps({name: value}, ensure_ascii=False)[1:-1] for name, value in spec.items())
    return "{\n  " + ",\n  ".join(fields) + "\n}"


def _encoded(chart: Chart) -> str:
    return base64.b64encode(render_chart(chart, "svg")).decode()
