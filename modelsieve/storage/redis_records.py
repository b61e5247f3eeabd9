"""Records in Redis: a hash for each record and a sorted set for each listing."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from modelsieve.errors import StorageFullError, UnavailableError
from modelsieve.storage.records import Change

log = logging.getLogger(__name__)

PREFIX = "modelsieve:"

# Numbers travel as strings, since Lua would round them to 14 digits. A full Redis refuses a
# script only at its first write: old listings go first, so that stored jobs can end and be deleted.
_SWAP = """
local prefix, key, version, body = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]
local record = prefix .. 'record:' .. key
local old = redis.call('HMGET', record, 'version', 'listings')
if tonumber(old[1] or 0) ~= version then return 0 end
for listing in pairs(cjson.decode(old[2] or '{}')) do
    redis.call('ZREM', prefix .. 'listing:' .. listing, key)
end
if body == '' then
    redis.call('DEL', record)
else
    redis.call('HSET', record, 'version', version + 1, 'body', body, 'listings', ARGV[5])
end
for listing, score in pairs(cjson.decode(ARGV[5])) do
    redis.call('ZADD', prefix .. 'listing:' .. listing, score, key)
end
for name, amount in pairs(cjson.decode(ARGV[6])) do
    redis.call('HINCRBYFLOAT', prefix .. 'tallies', name, amount)
end
return 1
"""


def connect(url: str) -> Any:
    """A client that reconnects once and then gives up, so that an outage is told at once."""
    return redis.Redis.from_url(
        url,
        decode_responses=True,
        socket_timeout=3,
        socket_connect_timeout=1,
        retry=Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,)),
    )


@contextmanager
def reaching_redis() -> Iterator[None]:
    try:
        yield
    except redis.exceptions.OutOfMemoryError as error:
        raise StorageFullError("Redis is out of memory. Delete old jobs, then retry.") from error
    except redis.RedisError as error:
        log.warning(f"Redis failed: {error}")
        raise UnavailableError("Redis cannot be used. Retry shortly.") from error


class RedisRecords:
    def __init__(self, url: str) -> None:
        self._redis = connect(url)
        self._swap = self._redis.register_script(_SWAP)

    def get(self, key: str) -> tuple[str, int] | None:
        with reaching_redis():
            body, version = self._redis.hmget(f"{PREFIX}record:{key}", "body", "version")
        return None if body is None else (body, int(version))

    def swap(self, change: Change) -> bool:
        numbers = [
            json.dumps({name: repr(float(value)) for name, value in mapping.items()})
            for mapping in (change.listings, change.tallies)
        ]
        arguments = [PREFIX, change.key, change.version, change.body or "", *numbers]
        with reaching_redis():
            return bool(self._swap(args=arguments))

    def scan(self, listing: str, limit: int, above: float = -inf, below: float = inf) -> list[str]:
        with reaching_redis():
            keys: list[str] = self._redis.zrangebyscore(
                f"{PREFIX}listing:{listing}", f"({above!r}", f"({below!r}", start=0, num=limit
            )
        return keys

    def count(self, listing: str) -> int:
        with reaching_redis():
            return int(self._redis.zcard(f"{PREFIX}listing:{listing}"))

    def tallies(self) -> dict[str, float]:
        with reaching_redis():
            stored = self._redis.hgetall(f"{PREFIX}tallies")
        return {name: float(value) for name, value in stored.items()}

    def flush(self) -> None:
        """Redis flushes its append-only file each second by itself."""
