"""Bytes too large for a record. A blob is written once, and is there whole or not at all."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

from modelsieve.errors import MissingBlobError, StorageFullError, UnavailableError

_ABANDONED_SECONDS = 3600
_RESERVED_BYTES = 2**24
# Waiting for the disk would double a quick job's time. A blob this small is flushed straight
# after, which is sooner than SQLite or Redis flush the record that points to it.
_SMALL_BYTES = 2**20


class Blobs(Protocol):
    """Reading a blob that is not there raises `MissingBlobError`."""

    def writer(self, key: str) -> AbstractContextManager[BinaryIO]: ...

    def reader(self, key: str) -> BinaryIO: ...

    def head(self, key: str, length: int) -> bytes:
        """The blob's first `length` bytes."""

    def delete(self, key: str) -> None: ...

    def probe(self) -> None:
        """Raise unless a blob could be written now."""


class FolderBlobs:
    def __init__(self, root: Path) -> None:
        self._root, self._flusher = root, ThreadPoolExecutor(1)
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in ("datasets", "jobs", "partial"):
            (root / folder).mkdir(exist_ok=True)
        for partial in (root / "partial").iterdir():
            with suppress(FileNotFoundError):
                if partial.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    partial.unlink()

    @contextmanager
    def writer(self, key: str) -> Iterator[BinaryIO]:
        with self._partial() as partial:
            with partial.open("wb") as file:
                yield file
                file.flush()
                self._leave_room()
                small = file.tell() <= _SMALL_BYTES
                if not small:
                    os.fsync(file.fileno())
            partial.replace(self._root / key)
        if small:
            self._flusher.submit(_flush, self._root / key)

    def reader(self, key: str) -> BinaryIO:
        try:
            return (self._root / key).open("rb")
        except FileNotFoundError as error:
            raise MissingBlobError(key) from error

    def head(self, key: str, length: int) -> bytes:
        with self.reader(key) as file:
            return file.read(length)

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def probe(self) -> None:
        with self._partial() as partial:
            partial.write_bytes(b"probe")
            self._leave_room()

    def _leave_room(self) -> None:
        """Records may share this disk, and must still be able to say that it is full."""
        disk = shutil.disk_usage(self._root)
        if disk.free < min(_RESERVED_BYTES, disk.total / 10):
            raise OSError(errno.ENOSPC, "No space left")

    @contextmanager
    def _partial(self) -> Iterator[Path]:
        path = self._root / "partial" / secrets.token_hex(12)
        try:
            yield path
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise StorageFullError(
                    "The disk is full, so nothing was stored. Free some space, then retry."
                ) from error
            raise UnavailableError(
                f"The data folder cannot be written: {error.strerror}."
            ) from error
        finally:
            path.unlink(missing_ok=True)


def _flush(path: Path) -> None:
    with suppress(FileNotFoundError), path.open("rb") as file:
        os.fsync(file.fileno())
