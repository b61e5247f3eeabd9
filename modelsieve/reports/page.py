"""A report as one HTML file that loads nothing and runs nothing."""

import base64
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from modelsieve.reports import words
from modelsieve.reports.base import Chart, Report, Table
from modelsieve.reports.images import render_chart

MOST_ROWS, PREVIEW_ROWS, MOST_COLUMNS = 60, 15, 16
"""A table of up to `MOST_ROWS` is shown whole. Of a longer one, only the first few rows are."""


@dataclass(frozen=True)
class _Column:
    name: str
    style: str
    cells: list[str]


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
        tables=[_table(name, table) for name, table in report.tables.items()],
        charts=[_chart(name, chart) for name, chart in report.charts.items()],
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


def _chart(name: str, chart: Chart) -> dict[str, Any]:
    image = base64.b64encode(render_chart(chart, "svg")).decode()
    return {"name": name, "title": chart.title, "caption": chart.caption, "image": image}


def _table(name: str, table: Table) -> dict[str, Any]:
    frame = table.build()
    shown = frame[: MOST_ROWS if frame.height <= MOST_ROWS else PREVIEW_ROWS, :MOST_COLUMNS]
    cuts = [
        f"{part:,} of {whole:,} {noun}"
        for part, whole, noun in zip(shown.shape, frame.shape, ("rows", "columns"), strict=True)
        if part < whole
    ]
    return {
        "name": name,
        "title": table.title,
        "caption": table.caption,
        "columns": [_column(column) for column in shown.get_columns()],
        "n_rows": shown.height,
        "cut": " and ".join(cuts),
    }


def _column(column: pl.Series) -> _Column:
    decimals = _shared_decimals(column)
    cells = ["–" if value is None else _cell(value, decimals) for value in column]
    if column.dtype.is_numeric():
        return _Column(column.name, "number", cells)
    return _Column(column.name, "prose" if max(map(len, cells), default=0) > 24 else "word", cells)


def _shared_decimals(column: pl.Series) -> int | None:
    """Decimals that line a column up and leave every value three figures, if a few will do."""
    if not column.dtype.is_float():
        return None
    sizes = [abs(value) for value in column if value and math.isfinite(value)]
    if not sizes or max(sizes) >= 1e9:
        return None
    needed = max(2, 2 - math.floor(math.log10(min(sizes))))
    exact = (n for n in range(min(needed, 7)) if all(round(size, n) == size for size in sizes))
    return next(exact, needed if needed <= 6 else None)


def _cell(value: object, decimals: int | None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        # Four digits get no comma, since they may be a year.
        pattern = f"z{',' * (abs(value) >= 10_000)}.{decimals}f"
        text = words.number(value, 4) if decimals is None else format(value, pattern)
        return text.replace("-", "−")
    return str(value)
