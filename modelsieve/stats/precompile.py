"""Compiling the kernels on every core, when an install or an upgrade has left them uncompiled."""

import hashlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba

from modelsieve.stats.kernel_cache import KernelCache

_STATS = Path(__file__).parent


def precompile(cores: int) -> None:
    """Only a head start: importing a kernel compiles it too, if it still must be."""
    sources = {file: file.read_bytes() for file in sorted(_STATS.rglob("*.py"))}
    state = hashlib.sha256(b"".join([numba.__version__.encode(), *sources.values()])).hexdigest()
    stamp = Path(KernelCache(precompile).cache_path) / "compiled"
    if stamp.exists() and stamp.read_text() == state:
        return
    print("Compiling the numeric kernels, once. This takes about a minute.", file=sys.stderr)
    folders: dict[str, list[str]] = {}
    for file, source in sources.items():
        if b"\n@kernel(" in source:
            parts = file.relative_to(_STATS).with_suffix("").parts
            folder = parts[0] if len(parts) > 1 else ""
            folders.setdefault(folder, []).append(".".join((__package__, *parts)))
    with ThreadPoolExecutor(cores) as pool:
        pool.map(_import, sorted(folders.values(), key=len, reverse=True))
    stamp.write_text(state)


def _import(modules: list[str]) -> None:
    subprocess.run([sys.executable, "-P", "-c", f"import {', '.join(modules)}"], check=False)
