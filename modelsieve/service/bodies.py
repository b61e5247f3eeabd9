"""Request bodies, counted while they stream to a spool, so that none is held in memory."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import IO

from anyio import to_thread
from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.types import Message

from modelsieve.errors import (
    EncodingError,
    InputError,
    StalledError,
    TooLargeError,
    UnavailableError,
)
from modelsieve.settings import Settings
from modelsieve.spool import MEMORY_BYTES, Spool, no_room

# A body that trickles in slower than this is stalled too.
_LEAST_BYTES_A_SECOND = 1000
# A form's other fields are ignored, but each is held in memory.
_MOST_FIELDS = 20


class Uploads:
    """The uploads under way: together, two of the largest at most."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._held = settings, 0

    @asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[tuple[IO[bytes], str]]:
        """Give the uploaded file, and its name where a multipart body has one."""
        own = 0

        def hold(size: int) -> None:
            nonlocal own
            own, self._held = own + size, self._held + size
            if self._held > 2 * self._settings.max_upload_bytes:
                raise UnavailableError("Too many large uploads are under way. Retry shortly.")

        try:
            request = _limited(request, self._settings, "max_upload_bytes", hold)
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                _require_encoding(request)
                async with _form_file(request) as file:
                    yield file.file, file.filename or ""
            else:
                # The reader knows gzip by its first bytes.
                _require_encoding(request, "gzip", "x-gzip")
                async with _spooled(request) as body:
                    yield body, ""
        finally:
            self._held -= own


@asynccontextmanager
async def json_bytes(request: Request, settings: Settings) -> AsyncIterator[IO[bytes]]:
    _require_encoding(request)
    async with _spooled(_limited(request, settings, "max_spec_bytes")) as body:
        yield body


def _require_encoding(request: Request, *accepted: str) -> None:
    encoding = ",".join(request.headers.getlist("content-encoding")).strip().lower()
    if encoding not in ("", "identity", *accepted):
        raise EncodingError(
            f"Content-Encoding: this body cannot be {encoding[:40]!r}. Send it as it is. Only a "
            "table that is the whole body of an upload may be gzip."
        )


@asynccontextmanager
async def _form_file(request: Request) -> AsyncIterator[UploadFile]:
    try:
        form = await request.form(max_files=1, max_fields=_MOST_FIELDS)
    except OSError as error:
        raise no_room(error) from error
    try:
        if not isinstance(file := form.get("file"), UploadFile):
            raise InputError("file: a multipart body needs a file in the field `file`.")
        yield file
    finally:
        await form.close()


@asynccontextmanager
async def _spooled(request: Request) -> AsyncIterator[IO[bytes]]:
    with Spool() as spool:
        pending = bytearray()
        async for chunk in request.stream():
            pending += chunk
            if len(pending) >= MEMORY_BYTES:
                await to_thread.run_sync(spool.write, pending)
                pending.clear()
        spool.write(pending)
        yield spool


def _limited(
    request: Request,
    settings: Settings,
    setting: str,
    hold: Callable[[int], None] = lambda size: None,
) -> Request:
    limit, received, patience = getattr(settings, setting), 0, settings.stall_seconds

    def refuse_past_limit(size: int) -> None:
        if size > limit:
            raise TooLargeError(f"The body is over {limit:,} bytes (MODELSIEVE_{setting.upper()}).")

    async def receive() -> Message:
        nonlocal received, patience
        asked_at = time.monotonic()
        try:
            message = await asyncio.wait_for(request.receive(), max(patience, 0.001))
        except TimeoutError:
            raise StalledError(
                f"The body stalled for {settings.stall_seconds:g} s after {received:,} bytes "
                "(MODELSIEVE_STALL_SECONDS). Send it again."
            ) from None
        size = len(message.get("body", b""))
        earned = size / _LEAST_BYTES_A_SECOND - (time.monotonic() - asked_at)
        received, patience = received + size, min(patience + earned, settings.stall_seconds)
        refuse_past_limit(received)
        hold(size)
        return message

    refuse_past_limit(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)
