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

# Numbers travel as strings, since Lua would round them to 14 digits. A full Redis refuses a
# script only at its first write: old listings go first, so that stored jobs can end and be deleted.
_SWAP = """
local prefix = ARGV[1]
for at = 2, #ARGV, 6 do
    local version = redis.call('HGET', prefix .. 'record:' .. ARGV[at], 'version')
    if tonumber(version or 0) ~= tonumber(ARGV[at + 1]) then return 0 end
end
for at = 2, #ARGV, 6 do
    local key, _, version, body, listings, tallies = unpack(ARGV, at, at + 5)
    local record = prefix .. 'record:' .. key
    for listing in pairs(cjson.decode(redis.call('HGET', record, 'listings') or '{}')) do
        redis.call('ZREM', prefix .. 'listing:' .. listing, key)
    end
    if body == '' then
        redis.call('DEL', record)
    else
        redis.call('HSET', record, 'version', version, 'body', body, 'listings', listings)
    end
    for listing, score in pairs(cjson.decode(listings)) do
        redis.call('ZADD', prefix .. 'listing:' .. listing, score, key)
    end
    for name, amount in pairs(cjson.decode(tallies)) do
        redis.call('HINCRBYFLOAT', prefix .. 'tallies', name, amount)
    end
end
return 1
"""


class RedisRecords:
    """Records in a Redis that evicts nothing and, unless `allow_volatile`, survives a kill."""

    def __init__(self, url: str, allow_volatile: bool = False) -> None:
        self._redis = connect(url)
        self._swap = self._redis.register_script(_SWAP)
        self._allow_volatile, self._durable_until = allow_volatile, -inf
        self._advised = allow_volatile

    def get(self, key: str) -> tuple[str, int] | None:
        with reaching_redis(self._redis):
            body, version = self._redis.hmget(f"{PREFIX}record:{key}", "body", "version")
        return None if body is None else (body, int(version))

    def swap(self, *changes: Change) -> bool:
        arguments: list[str | int] = [PREFIX]
        for change in changes:
            arguments += [change.key, change.version, change.next_version(), change.body or ""]
            arguments += [
                json.dumps({name: repr(float(value)) for name, value in mapping.items()})
                for mapping in (change.listings, change.tallies)
            ]
        with reaching_redis(self._redis):
            self._require_durable()
            return bool(self._swap(args=arguments))

    def scan(self, listing: str, limit: int, above: float = -inf, below: float = inf) -> list[str]:
        with reaching_redis(self._redis):
            keys: list[str] = self._redis.zrangebyscore(
                f"{PREFIX}listing:{listing}", f"({above!r}", f"({below!r}", start=0, num=limit
            )
        return keys

    def count(self, listing: str) -> int:
        with reaching_redis(self._redis):
            return int(self._redis.zcard(f"{PREFIX}listing:{listing}"))

    def tallies(self) -> dict[str, float]:
        with reaching_redis(self._redis):
            stored = self._redis.hgetall(f"{PREFIX}tallies")
        return {name: float(value) for name, value in stored.items()}

    def compact(self) -> None:
        """Do nothing, since Redis frees what is deleted by itself."""

    def probe(self) -> None:
        _, version = self.get("probe") or ("", 0)
        self.swap(Change("probe", version, "{}"))
        if not self._advised:
            self._advised = True
            self._advise_on_flushing()

    def _require_durable(self) -> None:
        """Raise if Redis could forget a write. It may come back from a restart set up otherwise."""
        if time.monotonic() < self._durable_until:
            return
        try:
            info = self._redis.info("persistence", "memory")
        except ResponseError as error:
            raise StorageRefusedError(
                f"Redis does not say whether it would lose data ({error}). Use Redis 7 or later, "
                "and grant its user `+info`."
            ) from error
        if not (info.get("aof_enabled") or self._allow_volatile):
            raise StorageRefusedError(
                "Redis has no append-only file, so a kill would lose data. Run `redis-server "
                "--appendonly yes --appendfsync always`, or set "
                "MODELSIEVE_ALLOW_VOLATILE_REDIS=true to accept that."
            )
        # The `volatile` policies evict only keys that expire, and ours never do.
        if info.get("maxmemory") and info["maxmemory_policy"].startswith("allkeys"):
            raise StorageRefusedError(
                "Redis evicts data when it is full. Set its `maxmemory-policy` to `noeviction`."
            )
        self._durable_until = time.monotonic() + _RECHECK_SECONDS

    def _advise_on_flushing(self) -> None:
        # Managed servers often withhold CONFIG.
        with reaching_redis(self._redis), suppress(ResponseError):
            if self._redis.config_get("appendfsync").get("appendfsync", "always") != "always":
                log.warning("A power cut can lose Redis's last writes. Set `appendfsync always`.")
