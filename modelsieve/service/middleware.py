"""Around every request: its id, the origin check, safe headers, a log line and the metrics."""

import asyncio
import logging
import re
import secrets
import time

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from modelsieve import logs
from modelsieve.errors import ForbiddenError, ModelsieveError
from modelsieve.service import problems
from modelsieve.service.access import check_origin
from modelsieve.service.metrics import Metrics
from modelsieve.settings import Settings

log = logging.getLogger(__name__)

_PLAIN_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_UNLOGGED = ("/healthz", "/readyz", "/metrics")


class Envelope:
    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app, self._settings, self._metrics = app, settings, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status, headers = time.perf_counter(), 0, Headers(scope=scope)
        offered_id = headers.get("x-request-id", "")
        request_id = offered_id if _PLAIN_ID.fullmatch(offered_id) else secrets.token_hex(8)
        logs.request_id.set(request_id)
        logs.job_id.set(None)
        # A proxy may strip the root path or pass it on. The router wants it there.
        if not f"{scope['path']}/".startswith(f"{self._settings.root_path}/"):
            scope["path"] = self._settings.root_path + scope["path"]

        async def send_tagged(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            try:
                async with asyncio.timeout(self._settings.stall_seconds):
                    await send(message)
            except TimeoutError:
                # The client has stopped reading, and must not keep its answer's file for ever.
                raise ClientDisconnect from None

        try:
            check_origin(headers, self._settings)
            await self._app(scope, receive, send_tagged)
        except ClientDisconnect:
            status = 499
        except ForbiddenError as error:
            await problems.respond(error)(scope, receive, send_tagged)
        except Exception:
            log.exception("The request raised an unexpected error")
            fault = ModelsieveError(f"A fault in modelsieve; its log has request {request_id}.")
            if not status:
                await problems.respond(fault)(scope, receive, send_tagged)
        self._record(scope, status, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        self._metrics.observe(getattr(scope.get("route"), "path", "other"), status, seconds)
        if scope["path"].removeprefix(self._settings.root_path) not in _UNLOGGED:
            fields = {
                "method": scope["method"],
                "path": scope["path"],
                "status": status,
                "seconds": round(seconds, 4),
                "job_id": scope.get("path_params", {}).get("job_id", logs.job_id.get()),
            }
            log.info("Request", extra={"fields": fields})
