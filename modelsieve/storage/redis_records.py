"""Records in Redis: a hash for each record and a sorted set for each listing."""

import json
import logging
import time
from contextlib import suppress
from math import inf

from redis import ResponseError

from modelsieve.errors import StorageRefusedError
from modelsieve.storage.records import Change
from modelsieve.storage.redis_connection import PREFIX, connect, reaching_redis

log = logging.getLogger(__name__)

_RECHECK_SECONDS = 1
_OR_ALLOW = "or set MODELSIEVE_ALLOW_VOLATILE_REDIS=true to accept that."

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
    redis.call('HSET', record, 'version', ARGV[7], 'body', body, 'listings', ARGV[5])
end
for listing, score in pairs(cjson.decode(ARGV[5])) do
    redis.call('ZADD', prefix .. 'listing:' .. listing, score, key)
end
for name, amount in pairs(cjson.decode(ARGV[6])) do
    redis.call('HINCRBYFLOAT', prefix .. 'tallies', name, amount)
end
return 1
"""


class RedisRecords:
    """Nothing is written to a Redis that would forget it, unless that is allowed."""

    def __init__(self, url: str, allow_volatile: bool = False) -> None:
        self._redis = connect(url)
        self._swap = self._redis.register_script(_SWAP)
        self._durable_until = inf if allow_volatile else -inf
        self._advised = allow_volatile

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
            self._require_durable()
            return bool(self._swap(args=[*arguments, change.next_version()]))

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

    def probe(self) -> None:
        _, version = self.get("probe") or ("", 0)
        self.swap(Change("probe", version, "{}"))
        if not self._advised:
            self._advised = True
            self._advise_on_flushing()

    def _require_durable(self) -> None:
        """Looked at again and again, since Redis can come back from a restart set up otherwise."""
        if time.monotonic() < self._durable_until:
            return
        try:
            info = self._redis.info("persistence", "memory")
        except ResponseError as error:
            raise StorageRefusedError(
                f"Redis does not say whether a kill would lose data ({error}). Use Redis 7 or "
                f"later and grant its user `+info`, {_OR_ALLOW}"
            ) from error
        if not info.get("aof_enabled"):
            raise StorageRefusedError(
                "Redis has no append-only file, so a kill would lose data. Run "
                f"`redis-server --appendonly yes --appendfsync always`, {_OR_ALLOW}"
            )
        if info.get("maxmemory") and info["maxmemory_policy"].startswith("allkeys"):
            raise StorageRefusedError(
                "Redis evicts data when it is full. Run "
                f"`redis-server --maxmemory-policy noeviction`, {_OR_ALLOW}"
            )
        self._durable_until = time.monotonic() + _RECHECK_SECONDS

    def _advise_on_flushing(self) -> None:
        # Managed servers often withhold CONFIG.
        with reaching_redis(), suppress(ResponseError):
            if self._redis.config_get("appendfsync").get("appendfsync", "always") != "always":
                log.warning("A power cut can lose Redis's last writes. Set `appendfsync always`.")
