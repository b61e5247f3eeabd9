"""Reaching Redis, and telling an outage from a refusal."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, NoPermissionError, OutOfMemoryError
from redis.retry import Retry

from modelsieve.errors import StorageFullError, StorageRefusedError, UnavailableError

log = logging.getLogger(__name__)

PREFIX = "modelsieve:"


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
