"""Requests to a service, repeated for as long as that is safe and may help."""

import json
import os
import random
import secrets
import ssl
import time
import urllib.request
from asyncio import CancelledError
from collections.abc import Iterator, KeysView, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from datetime import date
from math import inf
from typing import IO, Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from modelsieve.client.errors import UnreachableError, media_type, refusal
from modelsieve.client.links import BlockingLink, FileBody, Link
from modelsieve.client.local import LocalService
from modelsieve.errors import InputError, ModelsieveError

Json = dict[str, Any]

INTERRUPTIONS = (KeyboardInterrupt, SystemExit, CancelledError)

_PASSING_STATUSES = (408, 429, 502, 503, 504)
_PASSING_ERRORS = (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5
# An address that has never answered is more likely wrong than restarting.
_FIRST_CONTACT_SECONDS = 2
# Whoever has pressed Ctrl-C waits this long at most for each request that tidies up.
_TIDYING_SECONDS = 10
_GONE = ("DELETE", 404)
# Apart from the generator that the caller may have seeded.
_JITTER = random.SystemRandom()


class Connection:
    def __init__(self, link: type[Link], url: str | None, key: str | None, patience: float) -> None:
        self._patience, self._has_answered = patience, False
        self.address = "This process" if url is None else _without_password(url)
        self._options = _local_options() if url is None else _remote_options(url, key)
        self.link = link(**self._options)

    @property
    def is_closed(self) -> bool:
        return self.link.http.is_closed

    @contextmanager
    def blocking(self) -> Iterator["Connection"]:
        """Give a twin of this connection that blocks, for a caller that cannot await."""
        twin = copy(self)
        twin.link = BlockingLink(**self._options)
        try:
            yield twin
        finally:
            # A local service is its only resource, and stays this connection's.
            if "transport" not in self._options:
                twin.link.http.close()

    async def json(self, method: str, path: str, **options: Any) -> Json:
        response = await self.request(method, path, **options)
        if media_type(response) == "application/json":
            with suppress(ValueError):
                answer: Json = response.json()
                return answer
        raise refusal(response)

    async def content(self, path: str) -> bytes:
        return (await self.request("GET", path)).content

    async def tidy(self, method: str, path: str, **options: Any) -> httpx.Response | None:
        """Make one short try at a request that cleans up, and return None if it fails.

        It raises no error of its own, which would hide the answer or the error on its way.
        """
        with suppress(ModelsieveError):
            return await self.request(method, path, deadline=0, timeout=_TIDYING_SECONDS, **options)
        return None

    async def discard(self, path: str) -> None:
        """Delete what the caller has no handle on, even if an interruption comes meanwhile."""
        try:
            await self.tidy("DELETE", path)
        except INTERRUPTIONS:
            await self.tidy("DELETE", path)
            raise

    async def request(
        self,
        method: str,
        path: str,
        *,
        body: object = None,
        file: IO[bytes] | None = None,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str | None] | None = None,
        deadline: float = inf,
        timeout: float | None = None,
    ) -> httpx.Response:
        """Send a request, again while it fails for a passing cause, and return its answer.

        Every try of a POST has the same idempotency key, so that it takes effect once. No new try
        starts after `deadline`, a time on the monotonic clock.
        """
        if self.is_closed:
            raise ModelsieveError("The client is closed. Make this call inside its `with` block.")
        sent = {"Idempotency-Key": fresh_key()} if method == "POST" else {}
        sent |= {name: value for name, value in (headers or {}).items() if value is not None}
        content = None if body is None else _encoded(body)
        if content:
            sent["Content-Type"] = "application/json"
        request = self.link.http.build_request(
            method,
            path,
            content=content,
            params=_given(query or {}),
            headers=sent,
            timeout=timeout or httpx.USE_CLIENT_DEFAULT,
        )
        if file:
            request.stream = stream = FileBody(file)
            request.headers["Content-Length"] = str(stream.size)
        return await self._send(request, deadline)

    async def _send(self, request: httpx.Request, deadline: float) -> httpx.Response:
        first_failure: float | None = None
        pause = _FIRST_PAUSE
        while True:
            allowed, asked_pause = self._patience, 0
            try:
                response = await self.link.send(request)
            except httpx.RequestError as error:
                reason = str(error) or type(error).__name__
                failure: ModelsieveError = UnreachableError(
                    f"{self.address} cannot be reached: {reason}"
                )
                if not isinstance(error, _PASSING_ERRORS):
                    raise failure from error
                if isinstance(error, httpx.ConnectError) and not self._has_answered:
                    allowed = min(allowed, _FIRST_CONTACT_SECONDS)
            else:
                self._has_answered = True
                # An earlier try may have deleted it, and only its answer was lost.
                deleted = first_failure and (request.method, response.status_code) == _GONE
                if response.is_success or deleted:
                    return response
                failure = refusal(response)
                if response.status_code not in _PASSING_STATUSES:
                    raise failure
                with suppress(ValueError):
                    asked_pause = int(response.headers.get("retry-after", 0))
            first_failure = first_failure or time.monotonic()
            left = min(first_failure + allowed, deadline) - time.monotonic()
            if left <= 0:
                raise failure
            # Clients that failed together must not all come back together.
            await self.link.sleep(min(asked_pause + _JITTER.uniform(pause / 2, pause), left))
            pause = min(2 * pause, _LONGEST_PAUSE)


def fresh_key() -> str:
    return secrets.token_hex(12)


def route(*steps: str) -> str:
    """Return a path in which an id or a name stays one step, whatever it holds."""
    if any(not step.strip(".") for step in steps):
        raise InputError("An id or a name is empty.")
    return "/v1/" + "/".join(quote(step, safe="") for step in steps)


def _local_options() -> Json:
    return {"base_url": "http://localhost", "transport": LocalService()}


def _remote_options(url: str, key: str | None) -> Json:
    address = _checked(url)
    key = (key or os.environ.get("MODELSIEVE_API_KEY", "")).strip()
    if not key.isprintable():
        raise InputError("key: it holds a line break or another control character.")
    return {
        "base_url": address,
        "headers": {"Authorization": f"Bearer {key}".encode()} if key else {},
        # A request may wait its turn behind any number of this client's own.
        "timeout": httpx.Timeout(900, connect=10, pool=None),
        "verify": _authorities(address),
        # httpx would set up every proxy of the environment, and fail on one that is never used.
        "trust_env": False,
        "proxy": _proxy(address),
    }


def _authorities(address: httpx.URL) -> ssl.SSLContext:
    """Return whom to trust: those in `SSL_CERT_FILE` or `SSL_CERT_DIR`, or else the usual ones."""
    if address.scheme == "http":
        # Nobody, since loading them takes longer than most jobs.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise UnreachableError(f"SSL_CERT_FILE cannot be used: {error}.") from error


def _proxy(address: httpx.URL) -> httpx.Proxy | None:
    """Return the proxy that the environment sets for this address, if any."""
    # A proxy set for the internet cannot reach this machine's own service.
    if address.host in ("127.0.0.1", "localhost", "::1"):
        return None
    proxies = urllib.request.getproxies()
    name = address.scheme if address.scheme in proxies else "all"
    if name not in proxies or urllib.request.proxy_bypass(address.netloc.decode()):
        return None
    try:
        return httpx.Proxy(proxies[name] if "://" in proxies[name] else f"http://{proxies[name]}")
    except (ValueError, httpx.InvalidURL):
        raise UnreachableError(
            f"{name.upper()}_PROXY must be an address that starts with http://, https:// or "
            f"socks5://. To do without it, add {address.host} to NO_PROXY."
        ) from None


def _without_password(url: str) -> str:
    return str(_checked(url).copy_with(userinfo=b""))


def _checked(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if (address := httpx.URL(url)).scheme in ("http", "https") and address.host:
            return address
    raise UnreachableError(f"{url!r} cannot be reached: give an address like http://host:8000.")


def _given(query: Mapping[str, Any]) -> Json:
    return {name: value for name, value in query.items() if value is not None}


def _encoded(body: object) -> bytes:
    try:
        return json.dumps(body, allow_nan=False, default=_plain).encode()
    except (TypeError, ValueError) as error:
        raise InputError(f"The request cannot be written as JSON: {error}.") from None


def _plain(value: Any) -> Any:
    """Return a value that JSON can hold, for `frame.columns`, numpy's numbers and the like."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    for method in ("tolist", "to_list"):
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, range | KeysView):
        return list(value)
    raise TypeError(f"it holds a {type(value).__name__}")
