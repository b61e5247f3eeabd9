"""Compiling the kernels on every core, when an install or an upgrade has left them uncompiled."""

import hashlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
from filelock import FileLock

from modelsieve.stats.kernel_cache import KernelCache

_STATS = Path(__file__).parent


def precompile(cores: int) -> None:
    """Only a head start: importing a kernel compiles it too, if it still must be."""
    sources = {file: file.read_bytes() for file in sorted(_STATS.rglob("*.py"))}
    state = hashlib.sha256(b"".join([numba.__version__.encode(), *sources.values()])).hexdigest()
    stamp = Path(KernelCache(precompile).cache_path) / "compiled"
    # The API and its workers start together, and all but one wait here.
    with FileLock(stamp.with_suffix(".lock")):
        if not stamp.exists() or stamp.read_text() != state:
            with ThreadPoolExecutor(cores) as pool:
                pool.map(_import, _kernel_modules(sources))
            stamp.write_text(state)


def _kernel_modules(sources: dict[Path, bytes]) -> list[list[str]]:
    """By folder, the fullest first. Folders share few kernels, so little is compiled twice."""
    folders: dict[str, list[str]] = {}
    for file, source in sources.items():
        if b"\n@kernel(" in source:
            parts = file.relative_to(_STATS).with_suffix("").parts
            folder = parts[0] if len(parts) > 1 else ""
            folders.setdefault(folder, []).append(".".join((__package__, *parts)))
    return sorted(folders.values(), key=len, reverse=True)


def _import(modules: list[str]) -> None:
    subprocess.run([sys.executable, "-P", "-c", f"import {', '.join(modules)}"], check=False)
