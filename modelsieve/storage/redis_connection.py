"""Reaching Redis, and telling an outage from a refusal."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, NoPermissionError, OutOfMemoryError, ReadOnlyError
from redis.retry import Retry

from modelsieve.errors import StorageFullError, StorageRefusedError, UnavailableError

log = logging.getLogger(__name__)

PREFIX = "modelsieve:"


@cache
def connect(url: str) -> Any:
    """Return this process's one client, so that all its connections follow a failover together.

    It reconnects once and then gives up, so that an outage is told at once.
    """
    return redis.Redis.from_url(
        url,
        decode_responses=True,
        socket_timeout=3,
        socket_connect_timeout=1,
        retry=Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,)),
    )


@contextmanager
def reaching_redis(client: Any) -> Iterator[None]:
    """Raise the `StorageError` that each of Redis's errors means."""
    try:
        yield
    except ReadOnlyError as error:
        # After a failover, open connections still lead to the old primary, and new ones do not.
        client.connection_pool.update_active_connections_for_reconnect()
        client.connection_pool.disconnect(inuse_connections=False)
        log.warning("Redis is a replica, so every connection to it is made anew")
        raise UnavailableError("Redis is read-only, as in a failover. Retry shortly.") from error
    except OutOfMemoryError as error:
        raise StorageFullError("Redis is out of memory. Delete old jobs, then retry.") from error
    except AuthenticationError as error:
        raise StorageRefusedError(
            "Redis refused the user name or password of MODELSIEVE_REDIS_URL."
        ) from error
    except NoPermissionError as error:
        raise StorageRefusedError(
            f"Redis refused a command ({error}). Grant its user `~{PREFIX}* &{PREFIX}* +@all`."
        ) from error
    except redis.RedisError as error:
        if isinstance(error.__context__, ssl.SSLCertVerificationError):
            raise StorageRefusedError(
                f"Redis's certificate is not trusted ({error.__context__.verify_message}). Add "
                "`?ssl_ca_certs=FILE` to MODELSIEVE_REDIS_URL if it has a private authority."
            ) from error
        log.warning(f"Redis failed: {error}")
        raise UnavailableError("Redis cannot be used. Retry shortly.") from error
