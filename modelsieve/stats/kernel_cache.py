"""When numba's cached machine code is out of date.

numba looks only at a kernel's own file, though it compiles in the kernels and constants that the
file imports. After an upgrade it would go on running their old versions.
"""

import hashlib
from functools import cache
from pathlib import Path

from numba.core import caching, config

_STATS = Path(__file__).parent


@cache
def _fingerprint(folder: Path) -> bytes:
    """A kernel imports from its own folder, from `linear` and from this one."""
    files = [file for at in (folder, _STATS / "linear", _STATS) for file in sorted(at.glob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


class _Stamped:
    _py_file: str

    def get_source_stamp(self) -> bytes:
        return _fingerprint(Path(self._py_file).parent)


class Given(_Stamped, caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """In NUMBA_CACHE_DIR."""


class InTree(_Stamped, caching.InTreeCacheLocator):  # type: ignore[misc]
    """Beside the source."""


class UserWide(_Stamped, caching.UserWideCacheLocator):  # type: ignore[misc]
    """In the user's cache, for a read-only install."""


def install() -> None:
    locators = (Given, InTree, UserWide)
    config.CACHE_LOCATOR_CLASSES = ",".join(f"{__name__}.{own.__name__}" for own in locators)
