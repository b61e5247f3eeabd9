"""A report as one HTML file that loads nothing and runs nothing."""

import base64
import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from modelsieve.reports.base import Chart, Report
from modelsieve.reports.images import render_chart
from modelsieve.reports.typeset import typeset


def render_page(
    report: Report,
    *,
    spec: Mapping[str, Any],
    warnings: list[str],
    dataset_name: str | None,
    dataset_notes: list[str],
) -> str:
    return _template().render(
        title=report.title,
        answer=report.answer(),
        tables=[(name, table, typeset(table.build())) for name, table in report.tables.items()],
        charts=[(name, chart, _encoded(chart)) for name, chart in report.charts.items()],
        warnings=warnings,
        dataset_name=dataset_name,
        dataset_notes=dataset_notes,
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
