"""The OpenAPI document: the routes, and every kind's spec, result and example."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from modelsieve.kinds import registry
from modelsieve.schemas.jobs import PredictRequest
from modelsieve.schemas.problems import Problem
from modelsieve.schemas.reshaping import Join, Reshape

_DESCRIPTION = """\
Which variables matter, which model should I use, and how far can I trust that choice?

Upload a table to `/v1/datasets`, post a spec to `/v1/jobs`, and read the result or its report.
Every example under **POST /v1/jobs** runs as it stands, on a bundled dataset.
"""


def document(app: FastAPI) -> dict[str, Any]:
    analyses = {name: registry.kind(name) for name in registry.NAMES}
    models: list[type[BaseModel]] = [Problem, PredictRequest, Reshape, Join]
    models += [model for kind in analyses.values() for model in (kind.spec, kind.result)]
    references, definitions = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    spec = get_openapi(
        title=app.title, version=app.version, description=_DESCRIPTION, routes=app.routes
    )
    schemas = spec["components"]["schemas"]
    schemas |= definitions["$defs"]
    schemas["Spec"] = {
        "description": "A job's request, told apart by `kind`.",
        "oneOf": [references[kind.spec, "validation"] for kind in analyses.values()],
    }
    results = [references[kind.result, "validation"] for kind in analyses.values()]
    schemas["Job"]["properties"]["result"]["anyOf"] = [*results, {"type": "null"}]
    body = spec["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]
    body["examples"] = {
        name: {"summary": name, "description": kind.spec.__doc__, "value": dict(kind.example)}
        for name, kind in analyses.items()
    }
    return spec
