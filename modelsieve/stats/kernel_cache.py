"""Where kernels' machine code is cached, and when it is out of date.

This is numba's cache, with three changes. numba looks only at a kernel's own file, though it
compiles in what the file imports, so after an upgrade it would run old code. It refuses a folder
that it cannot write to, as in a container with a read-only root. And processes that compile side
by side could overwrite each other's files.
"""

import hashlib
import logging
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba.core import caching

log = logging.getLogger(__name__)

_IMPORT = re.compile(r"^from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


class _GivenFolder(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """The folder in `NUMBA_CACHE_DIR`, which need not be writable once it is there."""

    def ensure_cache_path(self) -> None:
        if not Path(self.get_cache_path()).is_dir():
            super().ensure_cache_path()


class _LastResort(caching.InTreeCacheLocator):  # type: ignore[misc]
    """The folder beside the source, for reading what whoever installed it has compiled."""

    def ensure_cache_path(self) -> None:
        pass


class _Folders(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (
        _GivenFolder,
        caching.InTreeCacheLocator,
        caching.UserWideCacheLocator,
        _LastResort,
    )


class _Files(caching.IndexDataCacheFile):  # type: ignore[misc]
    """One kernel's index, and a file of machine code for each signature and processor."""

    def __init__(self, folder: str, name: str, stamp: bytes) -> None:
        super().__init__(folder, name, stamp)
        # Only the version is compared before the index is unpickled, which fails if a named tuple
        # in it has since moved.
        self._version: object = (self._version, stamp)

    def save(self, key: Any, data: Any) -> None:
        try:
            with FileLock(Path(self._cache_path) / "saving.lock"):
                index = self._load_index()
                # The code goes first, or a reader could find an older release's under its name.
                self._save_data(index.setdefault(key, self._data_name(len(index) + 1)), data)
                self._save_index(index)
        except OSError as error:
            _warn_once(error.strerror)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """A kernel's cache, stamped with all the source that it could be compiled from."""

    _impl_class = _Folders

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        stamp = _fingerprint(function.__module__)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, stamp)


@cache
def _warn_once(cause: str | None) -> None:
    log.warning(
        f"Compiled kernels cannot be kept ({cause}), so every process compiles them again. Set "
        "NUMBA_CACHE_DIR to a folder that can be written."
    )


@cache
def _fingerprint(module: str) -> bytes:
    """Return a hash of a module's source, and of what it imports from its own package in turn."""
    source = Path(sys.modules[module].__file__ or "").read_text("utf-8")
    imported = {
        name
        for parent, members in _IMPORT.findall(source)
        for name in (parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members)))
        if hasattr(sys.modules.get(name), "__file__") and _package(name) == _package(module)
    }
    stamps = [_fingerprint(name) for name in sorted(imported)]
    return hashlib.sha256(b"".join([source.encode(), *stamps])).digest()


def _package(module: str) -> str:
    return (sys.modules[module].__package__ or "").partition(".")[0]
