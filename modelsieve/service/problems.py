"""The one place where an error becomes an answer."""

from collections.abc import Mapping
from http import HTTPMethod, HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Match

from modelsieve.errors import InputError, ModelsieveError
from modelsieve.faults import explain
from modelsieve.schemas.problems import Problem

MEDIA_TYPE = "application/problem+json"
HANDLED = (ModelsieveError, ValidationError, RequestValidationError, HTTPException)

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    413: {"Connection": "close"},
    415: {"Accept-Encoding": "identity"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}


async def handle(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        title = HTTPStatus(error.status_code).phrase
        detail = f"{request.method} {request.url.path}: {error.detail}. The routes are at /docs."
        problem = Problem(type="about:blank", title=title, status=error.status_code, detail=detail)
        not_allowed = error.status_code == HTTPStatus.METHOD_NOT_ALLOWED
        return _answer(problem, {"Allow": _allowed(request)} if not_allowed else error.headers)
    if isinstance(error, ValidationError | RequestValidationError):
        error = InputError(explain(error.errors()))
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


def _allowed(request: Request) -> str:
    """Return every method of this path. The router would name only its first route's."""
    if isinstance(request.scope.get("endpoint"), StaticFiles):
        return "GET, HEAD"
    return ", ".join(
        method
        for method in HTTPMethod
        if any(
            route.matches({**request.scope, "method": method.value})[0] is Match.FULL
            for route in request.app.router.routes
        )
    )


def _answer(problem: Problem, headers: Mapping[str, str] | None) -> Response:
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)
