"""Write the client's keyword types from the schemas: `python -m scripts.client_options`."""

import keyword
import subprocess
import sys
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from modelsieve import options
from modelsieve.client.specs import MODELS
from modelsieve.schemas import terms
from modelsieve.schemas.base import PredictOptions, Request
from modelsieve.schemas.filtering import Condition
from modelsieve.schemas.reading import ReadOptions
from modelsieve.schemas.reshaping import Join, Reshape

TARGET = Path(__file__).parents[1] / "modelsieve/client/options.py"
HEADER = '''"""The schemas' fields as typed keywords. Written by `scripts/client_options.py`."""

from collections.abc import Mapping, Sequence
from typing import Literal, Required, TypeAlias, TypedDict
'''
# The client's methods fill these in.
SUPPLIED = {"kind", "dataset"}
ALIASES = {"SimpleTerm": terms.SimpleTerm, "Term": terms.Term, "Criterion": options.Criterion}


class Writer:
    def __init__(self):
        self.definitions = {}

    def type(self, annotation):
        for name, aliased in ALIASES.items():
            if annotation == aliased:
                return self.define(name, f"{name}: TypeAlias = {self.spelled(annotation)}")
        return self.spelled(annotation)

    def spelled(self, annotation):
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return self.type(arguments[0])
        if origin is Literal:
            return f"Literal[{', '.join(map(repr, arguments))}]"
        if origin in (Union, UnionType):
            return " | ".join(dict.fromkeys(map(self.type, arguments)))
        if origin in (list, dict):
            container = "Sequence" if origin is list else "Mapping"
            return f"{container}[{', '.join(map(self.type, arguments))}]"
        if issubclass(annotation, Request):
            return self.keywords(annotation)
        return "None" if annotation is NoneType else annotation.__name__

    def fields(self, model):
        return {
            field.alias or name: ("Required[{}]" if field.is_required() else "{}").format(
                self.type(field.annotation)
            )
            for name, field in model.model_fields.items()
            if not (name in SUPPLIED and (field.is_required() or name == "kind"))
        }

    def keywords(self, model):
        name = model.__name__.removesuffix("Options").removesuffix("Spec") + "Options"
        name = f"Shared{name}" if model.__name__ == "PruneOptions" else name
        fields, bases = self.fields(model), []
        own = dict(fields)
        for base in model.__bases__:
            inherited = self.fields(base)
            if inherited and inherited.items() <= fields.items():
                bases.append(self.keywords(base))
                own = {field: type for field, type in own.items() if field not in inherited}
        if any(map(keyword.iskeyword, own)):
            entries = ", ".join(f"{field!r}: {type}" for field, type in fields.items())
            return self.define(name, f"{name} = TypedDict({name!r}, {{{entries}}}, total=False)")
        lines = [f"{field}: {type}" for field, type in own.items()] or ["pass"]
        opening = f"class {name}({', '.join(bases or ['TypedDict'])}, total=False):"
        return self.define(name, "\n    ".join([opening, *lines]))

    def define(self, name, text):
        assert self.definitions.setdefault(name, text) == text, f"two types are named {name}"
        return name


def source():
    writer = Writer()
    specs = [spec for name, (spec, _) in MODELS.items() if name != "predict"]
    for model in (ReadOptions, Reshape, Join, Condition, PredictOptions, *specs):
        writer.keywords(model)
    text = "\n\n".join([HEADER, *writer.definitions.values()])
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", TARGET]
    return subprocess.check_output(formatter, input=text, text=True, cwd=TARGET.parent)


if __name__ == "__main__":
    TARGET.write_text(source())
