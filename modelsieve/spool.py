"""Bodies of any size, in memory while they are small and in a nameless temporary file after."""

import os
from collections.abc import Callable
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import IO, Any, cast

from modelsieve.errors import StorageFullError

MEMORY_BYTES = 2**20


class Spool(SpooledTemporaryFile[bytes]):
    def __init__(self, content: bytes = b"") -> None:
        super().__init__(MEMORY_BYTES)
        self.write(content)

    def write(self, content: Any) -> int:
        try:
            if len(content) > MEMORY_BYTES:
                self.rollover()  # Or it would first be copied in memory.
            super().write(content)
            self.flush()
        except OSError as error:
            raise no_room(error) from error
        return len(content)

    def __exit__(self, *_: object) -> None:
        # Closing flushes again what a full disk has just refused.
        with suppress(OSError):
            self.close()


def write_table(write: Callable[[IO[bytes]], object], file: IO[bytes]) -> None:
    sink = _Sink(file)
    try:
        write(cast(IO[bytes], sink))
    except Exception as error:
        raise sink.error or error from None


class _Sink:
    """Keeps a failed write's own error: polars drops the errno that tells of a full disk."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.error: Exception | None = None

    def write(self, content: bytes) -> int:
        try:
            return self._file.write(content)
        except (OSError, StorageFullError) as error:
            self.error = error
            raise

    def flush(self) -> None:
        """The file's owner flushes it."""


def no_room(error: OSError) -> StorageFullError:
    return StorageFullError(
        f"The temporary folder's disk is full or cannot be written ({error.strerror}). "
        "Free some space or set TMPDIR, then retry."
    )


def size_of(file: IO[bytes]) -> int:
    """Return a file's size, and leave the file at its start."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return size


def contents(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()
