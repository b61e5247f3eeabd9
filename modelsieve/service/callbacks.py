"""Telling callers that a job or batch has ended, by a signed POST (Standard Webhooks)."""

import asyncio
import logging
import random
import re
import ssl
import time
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import unquote

import httpx
from anyio import to_thread
from standardwebhooks import Webhook

from modelsieve.errors import InputError, StorageError
from modelsieve.settings import Settings
from modelsieve.storage.callbacks import Callback, Callbacks

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.2
_ANSWER_SECONDS = 15
_MOST_AT_ONCE = 64
_LONGEST_PAUSE_SECONDS = 3600
_GIVE_UP_SECONDS = 3 * 86400
# What a receiver, or a proxy before it, might read as a way out of the listed path.
_WAY_OUT = re.compile(r"/\.\.?(/|;|$)|[\\%\x00-\x1f]")


def check_url(url: str | None, settings: Settings) -> str | None:
    if url is not None and not settings.callback_urls:
        raise InputError(
            "Callback-Url: callbacks are off until the operator sets MODELSIEVE_CALLBACK_URLS."
        )
    if url is not None and not is_listed(url, settings.callback_urls):
        raise InputError("Callback-Url: it lies under none of MODELSIEVE_CALLBACK_URLS.")
    return url


def is_listed(address: str, listed: list[str]) -> bool:
    """Parsed by the library that will send it, so that what is checked is what is called."""
    try:
        url = httpx.URL(address)
        if url.userinfo or _WAY_OUT.search(unquote(_path(url))):
            return False
        return any(_lies_under(url, httpx.URL(base)) for base in listed)
    except (httpx.InvalidURL, UnicodeError):
        return False


def _lies_under(url: httpx.URL, base: httpx.URL) -> bool:
    same_origin = (url.scheme, url.raw_host, url.port) == (base.scheme, base.raw_host, base.port)
    return same_origin and f"{_path(url)}/".startswith(f"{_path(base).rstrip('/')}/")


def _path(url: httpx.URL) -> str:
    return url.raw_path.decode().partition("?")[0]


class Courier:
    """Any number may run at once. A callback is removed only after a 2xx answer."""

    def __init__(self, callbacks: Callbacks, settings: Settings) -> None:
        self._callbacks, self._settings = callbacks, settings

    async def run(self) -> None:
        if not self._settings.callback_urls:
            return
        under_way: set[asyncio.Task[None]] = set()
        client = httpx.AsyncClient(
            verify=ssl.create_default_context(),
            trust_env=False,
            follow_redirects=False,
            timeout=None,
        )
        async with client, asyncio.TaskGroup() as tasks:
            while True:
                room = _MOST_AT_ONCE - len(under_way)
                with suppress(StorageError):
                    due = self._callbacks.claim(room, _ANSWER_SECONDS + 5)
                    for callback in await to_thread.run_sync(list, due):
                        under_way.add(task := tasks.create_task(self._deliver(client, callback)))
                        task.add_done_callback(under_way.discard)
                await asyncio.sleep(_LOOK_SECONDS)

    async def _deliver(self, client: httpx.AsyncClient, callback: Callback) -> None:
        try:
            fault = await self._post(client, callback)
        except Exception as error:
            fault = type(error).__name__
        too_old = time.time() > callback.created_at + _GIVE_UP_SECONDS
        if fault:
            fields = {"callback": callback.id, "attempt": callback.attempts, "fault": fault}
            verdict = "is given up" if too_old else "will be tried again"
            log.warning(f"A callback failed, and {verdict}", extra={"fields": fields})
        with suppress(StorageError):
            if fault and not too_old:
                pause = min(2 ** (callback.attempts - 1), _LONGEST_PAUSE_SECONDS)
                pause *= random.uniform(1, 1.25)
                await to_thread.run_sync(self._callbacks.postpone, callback, pause)
            else:
                await to_thread.run_sync(self._callbacks.remove, callback)

    async def _post(self, client: httpx.AsyncClient, callback: Callback) -> str | None:
        """What went wrong, if anything did. The answer's body is never read."""
        if not is_listed(callback.url, self._settings.callback_urls):
            return "its address is no longer listed"
        now, signer = datetime.now(UTC), Webhook(self._settings.callback_secret)
        headers = {
            "content-type": "application/json",
            "webhook-id": callback.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signer.sign(callback.id, now, callback.body),
        }
        # Built apart from the client, so that no receiver's cookie is sent on.
        request = httpx.Request("POST", callback.url, content=callback.body, headers=headers)
        async with asyncio.timeout(_ANSWER_SECONDS):
            answer = await client.send(request, stream=True)
            await answer.aclose()
        return None if answer.is_success else f"status {answer.status_code}"
