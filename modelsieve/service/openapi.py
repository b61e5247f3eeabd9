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
    schemas |= _typed_jobs(schemas, kinds)
    body = spec["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]
    body["examples"] = kinds.examples
    return spec


def _typed_jobs(schemas: dict[str, Any], kinds: Catalogue) -> dict[str, Any]:
    """Return `Job` as a union, so that checking `kind` tells the spec's and result's types."""
    envelope, jobs = schemas["Job"], {}
    fields = envelope["properties"]
    for spec, result in zip(kinds.specs, kinds.results, strict=True):
        spec_name = spec["$ref"].rpartition("/")[2]
        spec_schema = schemas[spec_name]
        kind = spec_schema["properties"]["kind"]["const"]
        # The class has a default, but a request must say which class it means.
        spec_schema["properties"]["kind"].pop("default", None)
        spec_schema["required"] = list(dict.fromkeys(["kind", *spec_schema.get("required", [])]))
        name = spec_name.removesuffix("Spec") + "Job"
        own = {
            "kind": {"type": "string", "const": kind},
            "spec": spec | {"description": fields["spec"]["description"]},
            "result": fields["result"] | {"anyOf": [result, {"type": "null"}]},
        }
        jobs[name] = envelope | {"title": name, "properties": fields | own}
    union = [{"$ref": f"#/components/schemas/{name}"} for name in jobs]
    return jobs | {"Job": {"description": "A job, told apart by `kind`.", "anyOf": union}}
