"""Messages between the API and its own children. A large file crosses as its descriptor."""

import io
import os
import pickle
import socket
from contextlib import suppress
from typing import IO, Any, cast

from modelsieve.spool import MEMORY_BYTES, contents, size_of

_HEADER_BYTES = 8
_MOST_FILES = 8


class Channel:
    """One end of a socket. Calls raise `EOFError` or `OSError` once the other end is gone."""

    def __init__(self, end: socket.socket) -> None:
        self._end = end

    def __del__(self) -> None:
        self._end.close()

    def send(self, message: object) -> None:
        pickler = _Pickler(body := io.BytesIO())
        pickler.dump(message)
        header = body.tell().to_bytes(_HEADER_BYTES)
        if pickler.descriptors:
            socket.send_fds(self._end, [header], pickler.descriptors)
            header = b""
        self._end.sendall(header + body.getvalue())

    def receive(self) -> Any:
        header, descriptors, _, _ = socket.recv_fds(self._end, _HEADER_BYTES, _MOST_FILES)
        files = [os.fdopen(descriptor, "rb") for descriptor in descriptors]
        header += self._read(_HEADER_BYTES - len(header))
        return _Unpickler(self._read(int.from_bytes(header)), files).load()

    def is_closed(self) -> bool:
        try:
            return not self._end.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return not isinstance(error, BlockingIOError)

    def hang_up(self) -> None:
        """End the connection. Unlike closing, this safely wakes a thread that is in `receive`."""
        with suppress(OSError):
            self._end.shutdown(socket.SHUT_RDWR)

    def _read(self, size: int) -> bytes:
        pieces = []
        while size:
            pieces.append(self._end.recv(size, socket.MSG_WAITALL))
            if not pieces[-1]:
                raise EOFError
            size -= len(pieces[-1])
        return b"".join(pieces)


class _Pickler(pickle.Pickler):
    def __init__(self, body: IO[bytes]) -> None:
        super().__init__(body, pickle.HIGHEST_PROTOCOL)
        self.descriptors: list[int] = []

    def persistent_id(self, value: object) -> bytes | int | None:
        if not isinstance(value, io.IOBase):
            return None
        file = cast(IO[bytes], value)
        if size_of(file) <= MEMORY_BYTES:
            return contents(file)
        self.descriptors.append(file.fileno())
        return len(self.descriptors) - 1


class _Unpickler(pickle.Unpickler):
    def __init__(self, body: bytes, files: list[io.BufferedReader]) -> None:
        super().__init__(io.BytesIO(body))
        self._files = files

    def persistent_load(self, file: bytes | int) -> IO[bytes]:
        return io.BytesIO(file) if isinstance(file, bytes) else self._files[file]
