"""What the API publishes about the kinds, whose kernels it never loads itself."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from modelsieve.kinds import registry
from modelsieve.schemas.batches import BatchRequest
from modelsieve.schemas.datasets import Rename
from modelsieve.schemas.deriving import Derive
from modelsieve.schemas.filtering import Filter
from modelsieve.schemas.jobs import PredictRequest
from modelsieve.schemas.problems import Problem
from modelsieve.schemas.reshaping import Join, Reshape
from modelsieve.service.handlers.context import Context


@dataclass(frozen=True)
class Catalogue:
    """The kinds as OpenAPI has them. `specs` and `results` refer to `schemas`."""

    schemas: dict[str, Any]
    specs: list[dict[str, Any]]
    results: list[dict[str, Any]]
    examples: dict[str, dict[str, Any]]


def describe_kinds(context: Context) -> Catalogue:
    kinds = {name: registry.kind(name) for name in registry.NAMES}
    models: list[type[BaseModel]] = [Problem, PredictRequest, BatchRequest]
    models += [Reshape, Join, Filter, Derive, Rename]
    models += [model for kind in kinds.values() for model in (kind.spec, kind.result)]
    references, definitions = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    for kind in kinds.values():
        definitions["$defs"][kind.spec.__name__]["x-predicts"] = kind.predict is not None
    return Catalogue(
        schemas=definitions["$defs"],
        specs=[references[kind.spec, "validation"] for kind in kinds.values()],
        results=[references[kind.result, "validation"] for kind in kinds.values()],
        examples={
            name: {"summary": name, "description": kind.spec.__doc__, "value": dict(kind.example)}
            for name, kind in kinds.items()
        },
    )
