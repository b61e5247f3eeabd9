"""When a kernel's cached machine code is out of date.

numba looks only at a kernel's own file, though it compiles in the kernels and constants that the
file imports. After an upgrade it would go on running their old versions.
"""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from numba.core.caching import FunctionCache, IndexDataCacheFile

_IMPORT = re.compile(r"^from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, stamped with all the source that a kernel could be compiled from."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        stamp = _fingerprint(function.__module__)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)
        # Only the version is compared before the index is unpickled, which fails if a named tuple
        # in it has since moved.
        self._cache_file._version = (self._cache_file._version, stamp)


@cache
def _fingerprint(module: str) -> bytes:
    """Of the module's source, and of what it imports from its own package in turn."""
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
