"""Blobs in S3 or a compatible server, set up by the usual `AWS_*` variables."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from io import BytesIO
from typing import BinaryIO

from obstore.exceptions import BaseError
from obstore.store import S3Store

from modelsieve.errors import MissingBlobError, UnavailableError

log = logging.getLogger(__name__)


class S3Blobs:
    def __init__(self, url: str) -> None:
        # The default retries for three minutes, which a waiting request cannot afford.
        self._store = S3Store.from_url(
            url, retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)}
        )

    @contextmanager
    def writer(self, key: str) -> Iterator[BinaryIO]:
        buffer = BytesIO()
        yield buffer
        with _reaching_s3(key):
            self._store.put(key, buffer.getvalue())

    def reader(self, key: str) -> BinaryIO:
        with _reaching_s3(key):
            return BytesIO(self._store.get(key).bytes().to_bytes())

    def head(self, key: str, length: int) -> bytes:
        with _reaching_s3(key):
            return self._store.get_range(key, start=0, length=length).to_bytes()

    def delete(self, key: str) -> None:
        with _reaching_s3(key), suppress(FileNotFoundError):
            self._store.delete(key)

    def probe(self) -> None:
        with self.writer("probe") as file:
            file.write(b"probe")


@contextmanager
def _reaching_s3(key: str) -> Iterator[None]:
    try:
        yield
    except (BaseError, FileNotFoundError) as error:
        if isinstance(error, FileNotFoundError) and "NoSuchBucket" not in str(error):
            raise MissingBlobError(key) from error
        log.warning(f"The object store failed: {str(error).splitlines()[0]}")
        raise UnavailableError("The object store cannot be used. Retry shortly.") from error
