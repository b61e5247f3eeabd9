"""Request bodies, counted while they stream so that one past the limit is never held."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from io import BytesIO
from typing import Any

from fastapi import Request
from pydantic_core import from_json
from starlette.datastructures import UploadFile
from starlette.types import Message

from modelsieve.errors import (
    InputError,
    LimitError,
    StorageFullError,
    TooLargeError,
    UnavailableError,
)
from modelsieve.schemas.limits import Limits


class Uploads:
    """Uploads are held in memory while they are read: together, two of the largest at most."""

    def __init__(self, limits: Limits) -> None:
        self._limit, self._held = limits.max_upload_bytes, 0

    @asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[tuple[bytes, str]]:
        """The file's bytes, and its name where a multipart body gives one."""
        own = 0

        def hold(size: int) -> None:
            nonlocal own
            own, self._held = own + size, self._held + size
            if self._held > 2 * self._limit:
                raise UnavailableError("Too many large uploads are under way. Retry shortly.")

        try:
            yield await _read_file(_limited(request, self._limit, "MAX_UPLOAD_BYTES", hold))
        finally:
            self._held -= own


async def _read_file(request: Request) -> tuple[bytes, str]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await _read(request), ""
    try:
        async with request.form(max_files=1) as form:
            file = form.get("file")
            if not isinstance(file, UploadFile):
                raise InputError("file: a multipart body needs a file in the field `file`.")
            return await file.read(), file.filename or ""
    except OSError as error:
        raise StorageFullError(
            f"The multipart body cannot be spooled ({error.strerror}). Send the file as the body."
        ) from error


async def read_object(request: Request, limits: Limits) -> dict[str, Any]:
    body = await _read(_limited(request, limits.max_spec_bytes, "MAX_SPEC_BYTES"))
    try:
        value = from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        raise InputError(
            f"The body is not valid JSON, which has no NaN or Infinity either: {error}."
        ) from error
    if not isinstance(value, dict):
        raise InputError("The body must be a JSON object.")
    _refuse_deep(value, limits.max_json_depth)
    return value


def _refuse_deep(value: object, limit: int) -> None:
    level: list[Any] = [value]
    for _ in range(limit):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise LimitError(f"The JSON is nested over {limit} deep (MODELSIEVE_MAX_JSON_DEPTH).")


async def _read(request: Request) -> bytes:
    # One growing buffer, handed over without a copy, where joining chunks would hold two.
    buffer = BytesIO()
    async for chunk in request.stream():
        buffer.write(chunk)
    return buffer.getvalue()


def _limited(
    request: Request, limit: int, setting: str, hold: Callable[[int], None] = lambda size: None
) -> Request:
    received = 0

    def refuse_past_limit(size: int) -> None:
        if size > limit:
            raise TooLargeError(f"The body is over {limit:,} bytes (MODELSIEVE_{setting}).")

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        size = len(message.get("body", b""))
        received += size
        refuse_past_limit(received)
        hold(size)
        return message

    refuse_past_limit(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)
