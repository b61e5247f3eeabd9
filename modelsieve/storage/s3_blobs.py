"""Blobs in S3 or a compatible server, set up by the usual `AWS_*` variables."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from io import BytesIO
from typing import Any, BinaryIO

from obstore.exceptions import BaseError
from obstore.store import S3Store

from modelsieve.errors import (
    MissingBlobError,
    ModelsieveError,
    StorageFullError,
    StorageRefusedError,
    UnavailableError,
)

log = logging.getLogger(__name__)

# obstore reports most answers only in words.
_STATUS = re.compile(r"status code: (\d{3})")
_ERROR_CODE = re.compile(r"<Code>(\w+)</Code>")
_REDIRECT = "redirect without LOCATION"
# The answers below 500 that S3 asks its callers to retry.
_PASSING_STATUSES = (408, 409, 429)
_PASSING_CODES = ("RequestTimeout", "IncompleteBody", "NoSuchUpload")
# Each of the parts under way must arrive within the read timeout, and they share the link.
_PARTS_AT_ONCE = 4
# Once it is given any client option, obstore no longer takes these from the environment.
_CLIENT_OPTIONS = (
    "allow_http",
    "allow_invalid_certificates",
    "connect_timeout",
    "http1_only",
    "http2_only",
    "pool_idle_timeout",
    "pool_max_idle_per_host",
    "proxy_ca_certificate",
    "proxy_excludes",
    "proxy_url",
    "user_agent",
)


class S3Blobs:
    def __init__(self, url: str, stall_seconds: float) -> None:
        given = {name: os.environ.get(f"AWS_{name.upper()}") for name in _CLIENT_OPTIONS}
        options: Any = {name: value for name, value in given.items() if value} | {
            # This covers a whole body, so it would refuse any large blob on a slow link.
            "timeout": timedelta(days=1),
            "read_timeout": timedelta(seconds=stall_seconds),
        }
        self._store = S3Store.from_url(
            url,
            client_options=options,
            # Not every compatible server has the bulk call, and we delete one blob at a time.
            disable_bulk_delete=True,
            # The default retries for three minutes, which a waiting request cannot afford.
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
        )

    @contextmanager
    def writer(self, key: str) -> Iterator[BinaryIO]:
        buffer = BytesIO()
        yield buffer
        with _reaching_s3(key, "s3:PutObject"):
            self._store.put(key, buffer.getvalue(), max_concurrency=_PARTS_AT_ONCE)

    def reader(self, key: str) -> BinaryIO:
        buffer = BytesIO()
        with _reaching_s3(key, "s3:GetObject and s3:ListBucket"):
            buffer.writelines(self._store.get(key).stream(2**20))
        buffer.seek(0)
        return buffer

    def read(self, key: str, start: int, length: int) -> bytes:
        with _reaching_s3(key, "s3:GetObject and s3:ListBucket"):
            return self._store.get_range(key, start=start, length=length).to_bytes()

    def delete(self, key: str) -> None:
        with suppress(MissingBlobError), _reaching_s3(key, "s3:DeleteObject"):
            self._store.delete(key)

    def listed(self, folder: str) -> Iterator[tuple[str, float]]:
        with _reaching_s3(folder, "s3:ListBucket"):
            for page in self._store.list(f"{folder}/", chunk_size=1000):
                yield from ((blob["path"], blob["last_modified"].timestamp()) for blob in page)

    def probe(self) -> None:
        with self.writer("probe") as file:
            file.write(b"probe")


@contextmanager
def _reaching_s3(key: str, permission: str) -> Iterator[None]:
    try:
        yield
    except (BaseError, FileNotFoundError) as error:
        failure = _meaning(error, key, permission)
        if not isinstance(failure, MissingBlobError):
            log.warning(f"The object store failed: {str(error).splitlines()[0]}")
        raise failure from error


def _meaning(error: Exception, key: str, permission: str) -> ModelsieveError:
    """Tell a missing blob, a full store and a refusal from an outage, which waiting mends."""
    said = str(error)
    status = int(found[1]) if (found := _STATUS.search(said)) else 301 if _REDIRECT in said else 0
    code = found[1] if (found := _ERROR_CODE.search(said)) else ""
    is_passing = status in _PASSING_STATUSES or code in _PASSING_CODES
    if isinstance(error, FileNotFoundError) and code != "NoSuchBucket" and not is_passing:
        return MissingBlobError(key)
    if status == 507:
        return StorageFullError("The object store is full. Free some space, then retry.")
    if is_passing or not (300 <= status < 500 or status == 501):
        return UnavailableError("The object store cannot be used. Retry shortly.")
    if status in (401, 403):
        advice = f"the AWS credentials, which need {permission}"
    elif code == "NoSuchBucket":
        advice = "the bucket's name in MODELSIEVE_BLOB_URL"
    else:
        advice = "AWS_REGION and AWS_ENDPOINT, and that the AWS credentials have not expired"
    answer = f"{status} {code}".strip()
    return StorageRefusedError(f"The object store refused access ({answer}). Check {advice}.")
