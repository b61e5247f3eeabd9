"""The page's forms come from the schemas, so every request field must say what it is."""

import importlib
import pkgutil

import pytest

from modelsieve import schemas
from modelsieve.schemas.base import Request

# Text that names no column, table or job, and is none of a column's values.
PLAIN_TEXT = {
    *("name", "suffix", "model", "jobs", "spec", "each", "rows", "coefficients"),
    *("sheet", "encoding", "delimiter", "missing", "text", "formula"),
}
# Text that has a form of its own.
OWN_FORMS = {("Derive", "columns")}


def requests(base=Request):
    for model in base.__subclasses__():
        if model.__module__.startswith("modelsieve."):
            yield model
        yield from requests(model)


for module in pkgutil.iter_modules(schemas.__path__):
    importlib.import_module(f"{schemas.__name__}.{module.name}")
MODELS = sorted(set(requests()), key=lambda model: model.__name__)


def takes_text(schema):
    if schema.get("type") in ("string", "object"):
        return "enum" not in schema and "const" not in schema
    inner = [*schema.get("anyOf", []), *schema.get("oneOf", [])]
    return any(map(takes_text, [*inner, *([schema["items"]] if "items" in schema else [])]))


@pytest.mark.parametrize("model", MODELS)
def test_every_option_has_a_title_and_says_whether_it_names_columns(model):
    fields = model.model_json_schema()["properties"]
    for attribute, declared in model.model_fields.items():
        name = declared.alias or attribute
        if name in ("kind", "type") or (model.__name__, name) in OWN_FORMS:
            continue
        assert declared.title, f"declare `{name}` with schemas.forms.option"
        if takes_text(fields[name]) and name not in PLAIN_TEXT:
            hints = {"x-columns", "x-values-of", "x-id-of"}
            assert hints & set(fields[name]), f"`{name}` takes text: does it name columns?"


def test_hints_name_fields_that_exist():
    for model in MODELS:
        fields = model.model_json_schema()["properties"]
        for field in fields.values():
            named = {*field.get("x-when", {}), field.get("x-values-of")} - {None}
            assert named <= set(fields), model
