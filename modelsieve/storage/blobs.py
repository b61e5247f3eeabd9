"""Bytes too large for a record. A blob is written once, and is there whole or not at all."""

import errno
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

from modelsieve.errors import MissingBlobError, StorageFullError, UnavailableError

_ABANDONED_SECONDS = 3600
_RESERVED_BYTES = 2**24


class Blobs(Protocol):
    """Reading a blob that is not there raises `MissingBlobError`."""

    def writer(self, key: str) -> AbstractContextManager[BinaryIO]:
        """Once the block has ended, the blob survives a power cut."""

    def reader(self, key: str) -> BinaryIO: ...

    def read(self, key: str, start: int, length: int) -> bytes: ...

    def delete(self, key: str) -> None: ...

    def probe(self) -> None:
        """Raise unless a blob could be written now."""


class FolderBlobs:
    def __init__(self, root: Path) -> None:
        self._root = root
        for folder in ("datasets", "jobs", "partial"):
            make_folder(root / folder)
        for partial in (root / "partial").iterdir():
            with suppress(FileNotFoundError):
                if partial.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    partial.unlink()

    @contextmanager
    def writer(self, key: str) -> Iterator[BinaryIO]:
        path = self._root / key
        with self._writing(key) as partial:
            with partial.open("wb") as file:
                yield file
                file.flush()
                self._leave_room()
                os.fsync(file.fileno())
            partial.replace(path)
            _flush_folder(path.parent)

    def reader(self, key: str) -> BinaryIO:
        try:
            return (self._root / key).open("rb")
        except FileNotFoundError as error:
            raise MissingBlobError(key) from error

    def read(self, key: str, start: int, length: int) -> bytes:
        with self.reader(key) as file:
            file.seek(start)
            return file.read(length)

    def delete(self, key: str) -> None:
        """Also what a killed writer left of it."""
        with _reaching_folder():
            self._partial(key).unlink(missing_ok=True)
            (self._root / key).unlink(missing_ok=True)

    def probe(self) -> None:
        with self._writing(secrets.token_hex(12)) as partial:
            partial.write_bytes(b"probe")
            self._leave_room()

    def _leave_room(self) -> None:
        """Records may share this disk, and must still be able to say that it is full."""
        disk = shutil.disk_usage(self._root)
        if disk.free < min(_RESERVED_BYTES, disk.total / 10):
            raise OSError(errno.ENOSPC, "No space left")

    def _partial(self, key: str) -> Path:
        return self._root / "partial" / Path(key).name

    @contextmanager
    def _writing(self, key: str) -> Iterator[Path]:
        with _reaching_folder():
            try:
                yield self._partial(key)
            finally:
                self._partial(key).unlink(missing_ok=True)


def make_folder(path: Path) -> None:
    """A private folder that a power cut cannot take away, with all that is put in it."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        _flush_folder(path.parent)


def _flush_folder(path: Path) -> None:
    """A file's name is on the disk only once its folder is. Windows cannot open a folder."""
    if sys.platform != "win32":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _reaching_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise StorageFullError(
                "The disk is full, so nothing was stored. Free some space, then retry."
            ) from error
        raise UnavailableError(f"The data folder cannot be written: {error.strerror}.") from error
