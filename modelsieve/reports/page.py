"""A report as one HTML file that loads nothing and runs nothing."""

import base64
import json
from dataclasses import dataclass
from functools import cache, partial

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from pydantic import BaseModel

from modelsieve.reports import provenance
from modelsieve.reports.base import Chart, Headline, Provenance, Report, Table
from modelsieve.reports.charts.style import PHONE_WIDTH, WIDTH
from modelsieve.reports.images import render_at_widths
from modelsieve.reports.typeset import Typeset, groups, rows, typeset

# The first table is the answer itself, so it gets more room.
FIRST_TABLE_CELLS, OTHER_TABLE_CELLS = 100_000, 12_000
# A longer table scrolls in a frame if it is the first, and else is folded away.
FIRST_TABLE_ROWS, OTHER_TABLE_ROWS = 60, 25


@dataclass(frozen=True)
class _SetTable:
    name: str
    table: Table
    text: Typeset
    scrolls: bool


@dataclass(frozen=True)
class _Picture:
    """A _Picture holds a chart as two SVGs in base 64, for a page and for a phone."""

    name: str
    chart: Chart
    wide: str
    narrow: str


def render_page(report: Report, source: Provenance) -> str:
    """Return the report as HTML. A chart follows the table that has its name."""
    pictures = {name: _picture(name, chart) for name, chart in report.charts.items()}
    results: list[tuple[_SetTable, _Picture | None]] = []
    details: list[_SetTable] = []
    for name, table in report.tables.items():
        text = typeset(table, OTHER_TABLE_CELLS if results else FIRST_TABLE_CELLS)
        is_long = text.n_rows > (OTHER_TABLE_ROWS if results else FIRST_TABLE_ROWS)
        if results and (is_long or table.detail or not text.n_rows):
            details.append(_SetTable(name, table, text, is_long))
        else:
            results.append((_SetTable(name, table, text, is_long), pictures.pop(name, None)))
    answer = report.answer()
    headline = next((s for s in answer if isinstance(s, Headline)), answer[0] if answer else "")
    return _template().render(
        report=report,
        source=source,
        headline=headline,
        formula=report.formula(),
        answer=[s for s in answer if s == headline or s not in source.warnings],
        results=results,
        pictures=[picture for picture in pictures.values() if not picture.chart.detail],
        more_pictures=[picture for picture in pictures.values() if picture.chart.detail],
        details=details,
        origin=provenance.origin(report, source),
        options=list(provenance.options(source.spec)),
        spec=_spec_text(source.spec),
        in_words=partial(provenance.in_words, spec=source.spec),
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
    environment.globals.update(groups=groups, rows=rows)
    return environment.get_template("report.html")


def _spec_text(spec: BaseModel) -> str:
    """Write the spec as JSON with a line for each field, however long its list."""
    values = spec.model_dump(mode="json").items()
    fields = (json.dumps({name: value}, ensure_ascii=False)[1:-1] for name, value in values)
    return "{\n  " + ",\n  ".join(fields) + "\n}"


def _picture(name: str, chart: Chart) -> _Picture:
    images = render_at_widths(chart, "svg", [WIDTH, PHONE_WIDTH], background="none")
    return _Picture(name, chart, *(base64.b64encode(image).decode() for image in images))
