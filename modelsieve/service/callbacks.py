"""Telling callers that a job or batch has ended, by a signed POST (Standard Webhooks)."""

import asyncio
import logging
import random
import re
import ssl
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from urllib.parse import unquote

import httpx
from anyio import to_thread
from standardwebhooks import Webhook

from modelsieve.errors import InputError, StorageError
from modelsieve.settings import Settings
from modelsieve.storage.callbacks import Callback, Callbacks
from modelsieve.storage.owners import named, owners_by_hash

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.2
_ANSWER_SECONDS = 15
# For each owner, so that one's slow receiver holds up nobody else's callbacks.
_MOST_AT_ONCE = 32
_LONGEST_PAUSE_SECONDS = 3600
_GIVE_UP_SECONDS = 3 * 86400
# What a receiver, or a proxy before it, might read as a way out of the listed path.
_WAY_OUT = re.compile(r"/\.\.?(/|;|$)|[\\%\x00-\x1f]")


def check_url(url: str | None, owner: str, settings: Settings) -> str | None:
    """Return the `Callback-Url` of a request, unless this owner cannot be called there."""
    if url is not None and not settings.callback_urls:
        raise InputError(
            "Callback-Url: callbacks are off until the operator sets MODELSIEVE_CALLBACK_URLS."
        )
    if url is not None and not is_listed(url, settings.callback_urls):
        raise InputError("Callback-Url: it lies under none of MODELSIEVE_CALLBACK_URLS.")
    if url is not None and not _secrets_of(owner, settings):
        raise InputError("Callback-Url: MODELSIEVE_CALLBACK_SECRET has no secret for your key.")
    return url


def _secrets_of(owner: str | None, settings: Settings) -> list[str]:
    """Return the secrets that sign an owner's callbacks. With no owner known, all of them do."""
    secrets = settings.callback_secret
    if isinstance(secrets, list):
        return secrets
    if owner is not None:
        # Its key may have been given a name since.
        owner = owners_by_hash(settings.api_keys).get(owner, owner)
    return [secret for name in secrets if owner in (None, named(name)) for secret in secrets[name]]


def is_listed(address: str, listed: list[str]) -> bool:
    """Return whether an address lies under a listed one, as read by the library that calls it."""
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
    """Sends the callbacks that are due. Any number may run at once."""

    def __init__(self, callbacks: Callbacks, settings: Settings) -> None:
        self._callbacks, self._settings = callbacks, settings
        self._owners = set(owners_by_hash(settings.api_keys).values())
        self._user_agent = f"modelsieve/{version('modelsieve')}"

    async def run(self) -> None:
        if not self._settings.callback_urls:
            return
        under_way: dict[asyncio.Task[None], str | None] = {}
        client = httpx.AsyncClient(
            verify=ssl.create_default_context(),
            trust_env=False,
            follow_redirects=False,
            timeout=None,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
        )
        async with client, asyncio.TaskGroup() as tasks:
            while True:
                with suppress(StorageError):
                    for due in await to_thread.run_sync(self._claim, Counter(under_way.values())):
                        task = tasks.create_task(self._deliver(client, due))
                        under_way[task] = due.owner
                        task.add_done_callback(under_way.pop)
                await asyncio.sleep(_LOOK_SECONDS)

    def _claim(self, sending: Counter[str | None]) -> list[Callback]:
        def may_send(callback: Callback) -> bool:
            sending[callback.owner] += 1
            return sending[callback.owner] <= _MOST_AT_ONCE

        owners = [owner for owner in self._owners if sending[owner] < _MOST_AT_ONCE]
        return list(self._callbacks.claim(owners, _MOST_AT_ONCE, may_send, _ANSWER_SECONDS + 5))

    async def _deliver(self, client: httpx.AsyncClient, callback: Callback) -> None:
        """Make one attempt, and then remove the callback or set the time of its next one."""
        pause = min(2 ** (callback.attempts - 1), _LONGEST_PAUSE_SECONDS) * random.uniform(1, 1.25)
        fault, is_unwanted = None, False
        try:
            answer = await self._post(client, callback)
        except Exception as error:
            fault = str(error) if isinstance(error, InputError) else type(error).__name__
        else:
            if not answer.is_success:
                fault, is_unwanted = f"status {answer.status_code}", answer.status_code == 410
                pause = max(pause, _asked_pause(answer))
        is_last = is_unwanted or time.time() + pause > callback.created_at + _GIVE_UP_SECONDS
        if fault:
            fields = {"callback": callback.id, "attempt": callback.attempts, "fault": fault}
            verdict = "is given up" if is_last else "will be tried again"
            log.warning(f"A callback failed, and {verdict}", extra={"fields": fields})
        with suppress(StorageError):
            if fault and not is_last:
                await to_thread.run_sync(self._callbacks.postpone, callback, pause)
            else:
                await to_thread.run_sync(self._callbacks.remove, callback)

    async def _post(self, client: httpx.AsyncClient, callback: Callback) -> httpx.Response:
        """Send a callback and return the answer, whose body is never read."""
        secrets = _secrets_of(callback.owner, self._settings)
        if not (secrets and is_listed(callback.url, self._settings.callback_urls)):
            raise InputError("its address is no longer listed, or its owner has no secret")
        now = datetime.now(UTC)
        signatures = [Webhook(secret).sign(callback.id, now, callback.body) for secret in secrets]
        headers = {
            "content-type": "application/json",
            "user-agent": self._user_agent,
            "webhook-id": callback.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signatures),
        }
        # Built apart from the client, so that no receiver's cookie is sent on.
        request = httpx.Request("POST", callback.url, content=callback.body, headers=headers)
        async with asyncio.timeout(_ANSWER_SECONDS):
            answer = await client.send(request, stream=True)
            await answer.aclose()
        return answer


def _asked_pause(answer: httpx.Response) -> float:
    """Return the seconds that `Retry-After` asks for, as a number or as a date, or else 0."""
    asked = answer.headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        if asked.isdecimal():
            return float(asked)
        moment = parsedate_to_datetime(asked)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
    return 0
