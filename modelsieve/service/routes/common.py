"""Parameters and answers that several routes share."""

from collections.abc import AsyncIterator
from typing import IO, Annotated, Any

from fastapi import Depends, Header, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send

from modelsieve.service.access import Owner
from modelsieve.service.backend import BackendOf
from modelsieve.spool import MEMORY_BYTES, contents, size_of

_PIECE_BYTES = 2**18

IdempotencyKey = Annotated[
    str | None,
    Header(max_length=255, description="A retry with the same key returns what the first made."),
]


async def _in_turn(request: Request, owner: Owner, backend: BackendOf) -> AsyncIterator[None]:
    async with backend.turns[owner, request.scope["endpoint"]]:
        yield


IN_TURN = Depends(_in_turn, scope="function")
"""For a route that reads or changes many records on a thread of the API.

An owner's calls to it wait for each other, and so never take all the threads from other owners.
"""


def location(request: Request, path: str) -> dict[str, str]:
    return {"Location": request.scope.get("root_path", "") + path}


def json_answer(
    content: BaseModel | bytes, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    body = content if isinstance(content, bytes) else content.model_dump_json()
    return Response(body, status, headers, "application/json")


def file_answer(
    file: IO[bytes], media_type: str = "application/json", headers: dict[str, str] | None = None
) -> Response:
    """Answer with a file, at the client's pace and with no process waiting on it."""
    if (size := size_of(file)) > MEMORY_BYTES:
        return _Download(file, media_type, {**(headers or {}), "Content-Length": str(size)})
    with file:
        return Response(contents(file), 200, headers, media_type)


class _Download(StreamingResponse):
    def __init__(self, file: IO[bytes], media_type: str, headers: dict[str, str]) -> None:
        super().__init__(iter(lambda: file.read(_PIECE_BYTES), b""), 200, headers, media_type)
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)


def json_body(schema_name: str) -> dict[str, Any]:
    """Return the documentation of a body that the route reads itself, within the limits."""
    schema = {"$ref": f"#/components/schemas/{schema_name}"}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
