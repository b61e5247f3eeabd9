"""The one place where an error becomes an answer."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from modelsieve.errors import InputError, ModelsieveError
from modelsieve.schemas.problems import Problem

MEDIA_TYPE = "application/problem+json"
HANDLED = (ModelsieveError, ValidationError, RequestValidationError, HTTPException)

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    413: {"Connection": "close"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}
_MOST_FAULTS = 5
_REASONS = {
    "missing": "this field is required",
    "list_type": "this must be a list, in square brackets even with one item",
    "model_type": "this must be an object, in braces",
}


async def handle(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        title = HTTPStatus(error.status_code).phrase
        detail = f"{request.method} {request.url.path}: {error.detail}. The routes are at /docs."
        problem = Problem(type="about:blank", title=title, status=error.status_code, detail=detail)
        return _answer(problem, error.headers)
    if isinstance(error, ValidationError | RequestValidationError):
        error = InputError(_explain(error.errors()))
    assert isinstance(error, ModelsieveError)
    return respond(error)


def respond(error: ModelsieveError) -> Response:
    return _answer(Problem.of(error), _HEADERS.get(error.status))


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {"description": HTTPStatus(status).phrase, "content": content}
        for status in statuses
    }


def _answer(problem: Problem, headers: Mapping[str, str] | None) -> Response:
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def _explain(faults: Sequence[Mapping[str, Any]]) -> str:
    """Each fault's field and reason. The value is not echoed: it may be huge, or not JSON."""
    said = (f"{_field(fault)}: {_reason(fault)}" for fault in faults)
    sentences = list(dict.fromkeys(text if text[-1] in ".?" else f"{text}." for text in said))
    rest = len(sentences) - _MOST_FAULTS
    return " ".join(sentences[:_MOST_FAULTS]) + (f" And {rest} more." if rest > 0 else "")


def _field(fault: Mapping[str, Any]) -> str:
    steps = fault["loc"][1:] if fault["loc"][:1] in (("query",), ("header",)) else fault["loc"]
    if fault["type"] == "unknown_field":
        steps = (*steps, fault["ctx"]["field"])
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in steps)
    return path.removeprefix(".") or "The request"


def _reason(fault: Mapping[str, Any]) -> str:
    return _REASONS.get(fault["type"]) or str(fault["msg"]).removeprefix("Value error, ")[:400]
