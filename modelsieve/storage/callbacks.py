"""Callbacks that are still owed. Each is written with the ending that it tells of."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field
from pydantic_core import to_json

from modelsieve.schemas.jobs import Status
from modelsieve.storage.records import Change, Records

_DUE = "callback/due"


class Callback(BaseModel):
    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: f"msg_{secrets.token_hex(12)}")
    owner: str | None = None
    """Unknown for one that an earlier release stored."""
    url: str
    body: str
    created_at: float = Field(default_factory=time.time)
    attempts: int = 0
    due: float = Field(default_factory=time.time)

    @property
    def key(self) -> str:
        return f"callback/{self.id}"

    def change(self, version: int = 0) -> Change:
        listings = dict.fromkeys([_DUE, f"{_DUE}:{self.owner}"], self.due)
        return Change(self.key, version, self.model_dump_json(), listings)


def owed(owner: str, url: str, noun: str, id: str, status: Status) -> Change:
    event = {
        "type": f"{noun}.{status}",
        "timestamp": datetime.now(UTC),
        "data": {"id": id, "status": status},
    }
    return Callback(owner=owner, url=url, body=to_json(event).decode()).change()


class Callbacks:
    def __init__(self, records: Records) -> None:
        self._records = records

    def claim(
        self,
        owners: Iterable[str],
        limit: int,
        may_send: Callable[[Callback], bool],
        seconds: float,
    ) -> Iterator[Callback]:
        """Claim the callbacks that are due and that the sender has room for.

        It looks at the first `limit` of all, and behind a backlog at those of each owner too. Each
        falls due again in `seconds`, should its sender die.
        """
        keys = self._records.scan(_DUE, limit, below=time.time())
        for owner in owners if len(keys) == limit else ():
            keys += self._records.scan(f"{_DUE}:{owner}", limit, below=time.time())
        for key in dict.fromkeys(keys):
            if not (stored := self._records.get(key)):
                continue
            callback = Callback.model_validate_json(stored[0])
            # Another sender may have claimed it since the scan.
            if callback.due < time.time() and may_send(callback):
                callback.attempts, callback.due = callback.attempts + 1, time.time() + seconds
                if self._records.swap(callback.change(stored[1])):
                    yield callback

    def postpone(self, callback: Callback, seconds: float) -> None:
        if stored := self._records.get(callback.key):
            callback.due = time.time() + seconds
            self._records.swap(callback.change(stored[1]))

    def remove(self, callback: Callback) -> None:
        if stored := self._records.get(callback.key):
            self._records.swap(Change(callback.key, stored[1], None))
