"""The OpenAPI document: the routes, and every kind's spec, result and example."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from modelsieve.service.handlers.catalogue import Catalogue

_DESCRIPTION = """\
Which variables matter, which model should I use, and how far can I trust that choice?

Upload a table to `/v1/datasets`, post a spec to `/v1/jobs`, and read the result or its report.
Every example under **POST /v1/jobs** runs as it stands, on a bundled dataset.
"""


def document(app: FastAPI, kinds: Catalogue) -> dict[str, Any]:
    spec = get_openapi(
        title=app.title, version=app.version, description=_DESCRIPTION, routes=app.routes
    )
    schemas = spec["components"]["schemas"]
    schemas |= kinds.schemas
    schemas["Spec"] = {
        "description": "A job's request, told apart by `kind`.",
        "oneOf": kinds.specs,
    }
    schemas["Job"]["properties"]["result"]["anyOf"] = [*kinds.results, {"type": "null"}]
    body = spec["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]
    body["examples"] = kinds.examples
    return spec
