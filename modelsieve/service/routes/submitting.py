"""What jobs and batches share: their headers, and waiting for their end."""

import re
from collections.abc import Callable
from typing import Annotated, TypeVar

from anyio import to_thread
from fastapi import Depends, Header, Request

from modelsieve.service.access import Owner
from modelsieve.service.backend import Backend, BackendOf
from modelsieve.service.callbacks import check_url
from modelsieve.service.connections import while_connected
from modelsieve.service.routes.common import IdempotencyKey
from modelsieve.workers.submission import Submission

V = TypeVar("V")

MAX_WAIT_SECONDS = 600

Prefer = Annotated[
    list[str],
    Header(
        default_factory=list,
        description="`wait=N` holds the answer until the work ends, for N seconds at most. "
        "`respond-async` queues even a quick job.",
    ),
]
CallbackUrl = Annotated[
    str | None,
    Header(
        max_length=2000,
        description="Told of the end by a signed POST. It must lie under a listed address.",
    ),
]


def wait_seconds(prefer: list[str]) -> float:
    asked = re.search(r'\bwait\s*=\s*"?(\d+\.?\d*)', ",".join(prefer), re.IGNORECASE | re.ASCII)
    return min(float(asked[1]), MAX_WAIT_SECONDS) if asked else 0


async def awaited(
    request: Request,
    backend: Backend,
    id: str,
    seconds: float,
    look: Callable[[], V],
    is_open: Callable[[V], bool],
) -> V:
    """Return what `look` finds once the job or batch has ended, or the time is up."""
    with backend.waiters.watching(id, seconds) as wait:
        while True:
            found = await to_thread.run_sync(look)
            if not (is_open(found) and seconds and await while_connected(request, wait())):
                return found


async def _submission(
    owner: Owner,
    backend: BackendOf,
    prefer: Prefer,
    idempotency_key: IdempotencyKey = None,
    callback_url: CallbackUrl = None,
) -> Submission:
    return Submission(
        owner,
        idempotency_key or None,
        always_queue=any("respond-async" in line.lower() for line in prefer),
        callback_url=check_url(callback_url or None, owner, backend.settings),
    )


Submitted = Annotated[Submission, Depends(_submission)]
