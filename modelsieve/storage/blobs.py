"""Bytes too large for a record. A blob is written once, and is there whole or not at all."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

from modelsieve.errors import MissingBlobError, StorageFullError, UnavailableError

STORE_MARKS = "stores"
"""The folder in which each set of records that uses these blobs leaves its name."""

_RESERVED_BYTES = 2**24


class Blobs(Protocol):
    """A store of blobs. Reading one that is not there raises `MissingBlobError`."""

    def writer(self, key: str) -> AbstractContextManager[BinaryIO]:
        """Give a file to write to. Once the block has ended, the blob survives a power cut."""

    def reader(self, key: str) -> BinaryIO: ...

    def read(self, key: str, start: int, length: int) -> bytes: ...

    def delete(self, key: str) -> None: ...

    def listed(self, folder: str) -> Iterator[tuple[str, float]]:
        """Yield each key in a folder, with the time of its writing by the store's own clock."""

    def probe(self) -> None:
        """Raise unless a blob could be written now."""


class FolderBlobs:
    """Blobs as files, each written in `partial/` and then moved to its place."""

    def __init__(self, root: Path) -> None:
        self._root = root
        for folder in ("datasets", "jobs", "partial", STORE_MARKS):
            make_folder(root / folder)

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
        """Delete a blob, and what a killed writer left of it."""
        with _reaching_folder():
            self._partial(key).unlink(missing_ok=True)
            (self._root / key).unlink(missing_ok=True)

    def listed(self, folder: str) -> Iterator[tuple[str, float]]:
        with _reaching_folder(), os.scandir(self._root / folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    yield f"{folder}/{entry.name}", entry.stat().st_mtime

    def probe(self) -> None:
        with self._writing(secrets.token_hex(12)) as partial:
            partial.write_bytes(b"probe")
            self._leave_room()

    def _leave_room(self) -> None:
        """Refuse the disk's last bytes, which the records may need to say that it is full."""
        if shutil.disk_usage(self._root).free < reserved_bytes(self._root):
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


def reserved_bytes(folder: Path) -> int:
    """Return how much of this folder's disk is kept for ending and deleting what is stored."""
    return min(_RESERVED_BYTES, shutil.disk_usage(folder).total // 10)


def make_folder(path: Path) -> None:
    """Make a private folder that a power cut cannot take away, with all that is put in it."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        _flush_folder(path.parent)


def _flush_folder(path: Path) -> None:
    """Put the names of a folder's files on the disk. Windows cannot open a folder."""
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
