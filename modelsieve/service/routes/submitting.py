"""The headers that jobs and batches share."""

import re
from typing import Annotated

from fastapi import Depends, Header

from modelsieve.service.access import Owner
from modelsieve.service.backend import BackendOf
from modelsieve.service.callbacks import check_url
from modelsieve.service.routes.common import IdempotencyKey
from modelsieve.workers.submission import Submission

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
        callback_url=check_url(callback_url or None, backend.settings),
    )


Submitted = Annotated[Submission, Depends(_submission)]
