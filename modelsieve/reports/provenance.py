"""A job's origin and options in words, for a reader who has never seen the API."""

import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from modelsieve import words
from modelsieve.reports.base import Provenance, Report
from modelsieve.reports.vocabulary import CRITERION_HEADINGS
from modelsieve.schemas import terms

_MOST_ITEMS, _FIRST_ITEMS = 40, 6
_TERMS = (
    terms.Log, terms.Power, terms.Factor, terms.Spline, terms.Missing, terms.Calendar,
    terms.Interaction,
)  # fmt: skip
_USERS_TEXT = "x-columns", "x-values-of", "x-id-of"
_NOT_OPTIONS = "kind", "type", "dataset", "response_models"
# An option in backticks: `max_terms`, `method: equal` or `"family": "poisson"`. Other backticks
# may belong to a column's name.
_OPTION = re.compile(r'(?<![^ (])`("?[a-z][a-z0-9_.]*(?:"?(?:: |=)[^`]+)?)`(?![\w`])')
_SETTING = re.compile(r'"?([a-z][a-z0-9_.]*)"?(?:(?:: |=)("(?:[^"\\]|\\.)*"|[^,]+))?')


def origin(report: Report, source: Provenance) -> list[tuple[str, str]]:
    """Return a heading and a text for each known fact of where a report came from."""
    lines = {
        "Table": source.dataset_name,
        "Group": source.group,
        "Rows": report.rows,
        "Finished": source.finished_at and f"{source.finished_at:%Y-%m-%d %H:%M} UTC",
        "Job": source.job_id,
        "Written by": f"modelsieve {version('modelsieve')}",
    }
    return [(name, text) for name, text in lines.items() if text]


def options(spec: BaseModel) -> Iterator[tuple[str, str]]:
    """Yield the title and value of each option that is set and applies, defaults included."""
    fields = type(spec).model_fields.items()
    for name, field in sorted(fields, key=lambda item: not _is_main(item[1])):
        value, when = getattr(spec, name), _hint(field, "x-when")
        applies = all(getattr(spec, other, None) in among for other, among in when.items())
        if name in _NOT_OPTIONS or value in (None, [], {}) or not applies:
            continue
        if isinstance(value, BaseModel) and not isinstance(value, _TERMS):
            yield from options(value)
        else:
            yield field.title or name, _value(value, field)


def in_words(sentence: str, spec: BaseModel) -> list[str]:
    """Split a sentence at the options that it names in backticks, and put those in words.

    The parts at odd positions are the options.
    """
    parts = _OPTION.split(sentence)
    parts[1::2] = (
        "; ".join(_setting(name, value, spec) for name, value in _SETTING.findall(part))
        for part in parts[1::2]
    )
    return parts


def _setting(name: str, value: str, spec: BaseModel) -> str:
    """Word an option, and any value given for it, as the web page's form does."""
    *path, name = name.split(".")
    for step in path:
        if isinstance(inner := getattr(spec, step, None), BaseModel):
            spec = inner
    field, value = type(spec).model_fields.get(name), value.strip('"')
    if field is None or field.title is None:
        title = CRITERION_HEADINGS.get(name, name.replace("_", " "))
        return f"{title}: {value}" if value else title
    return f"{field.title}: {_value(value, field)}" if value else field.title


def _some(items: list[str]) -> str:
    """List the items, or only the ends of a long list."""
    if len(items) <= _MOST_ITEMS:
        return words.listing(items, _MOST_ITEMS)
    return f"{', '.join(items[:_FIRST_ITEMS])} and so on to {items[-1]}: {len(items):,} in all"


def _is_main(field: FieldInfo) -> bool:
    return field.is_required() or _hint(field, "x-group") == "main"


def _hint(field: FieldInfo, key: str) -> Any:
    """Return one of the hints from which an option's form is built, or an empty dict."""
    hints: Any = field.json_schema_extra or {}
    return hints.get(key) or {}


def _value(value: Any, field: FieldInfo) -> str:
    """Word an option's value."""
    code = str(value).lower() if isinstance(value, bool) else str(value)
    if label := _hint(field, "x-labels").get(code):
        return str(label)
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, _TERMS):
        return terms.label(value) + (" (as categories)" if isinstance(value, terms.Factor) else "")
    if isinstance(value, BaseModel):
        return f"({', '.join(f'{title.lower()}: {text}' for title, text in options(value))})"
    if isinstance(value, dict):
        return _some([f"{key}: {_value(item, field)}" for key, item in value.items()])
    if isinstance(value, list):
        items = (
            f"({_value(v, field)})" if isinstance(v, list) else _value(v, field) for v in value
        )
        return _some(list(items))
    if isinstance(value, float):
        return f"{value:.6g}"
    if any(_hint(field, key) for key in _USERS_TEXT):
        return code
    return "Automatic" if code == "auto" else words.capital(code.replace("_", " "))
