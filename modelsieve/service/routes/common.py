"""Parameters and answers that several routes share."""

from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import BaseModel

Cursor = Annotated[
    float | None, Query(description="`next` of the page before.", allow_inf_nan=False)
]
PageSize = Annotated[int, Query(ge=1, le=1000)]


def json_answer(
    content: BaseModel | bytes, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    body = content if isinstance(content, bytes) else content.model_dump_json()
    return Response(body, status, headers, "application/json")


def json_body(schema_name: str) -> dict[str, Any]:
    """Documents a body that the route reads itself, within the limits."""
    schema = {"$ref": f"#/components/schemas/{schema_name}"}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
