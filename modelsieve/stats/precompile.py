"""Compiling the kernels on every core, when an install or an upgrade has left them uncompiled.

Importing a module compiles its kernels, after those of the modules that it imports. So a few
processes import one module at a time, each taking the next whose imports are all done. They share
their work through numba's cache.
"""

import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import numba
from filelock import FileLock
from numba.core.registry import cpu_target

from modelsieve.stats.kernel_cache import KernelCache

PACKAGE = Path(__file__).parents[1]

# More would only wait for the largest module, and each takes its own memory.
_MOST_PROCESSES = 8
_IMPORT = re.compile(rb"^from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
# A kernel that states its types is compiled on import. Any other is compiled by its callers.
_TYPED_KERNEL = re.compile(rb"(?<!def)[@ ]kernel\((?!\)|exact=)")
_IMPORTER = """
import gc, importlib, os, sys
sys.path.append(sys.argv[1])
gc.set_threshold(50_000)
answers = os.dup(1)
os.dup2(2, 1)
for line in sys.stdin:
    try:
        importlib.import_module(line.strip())
    except Exception:
        pass  # The process that needs this module will say what is wrong with it.
    os.write(answers, b"\\n")
os._exit(0)
"""


def precompile(cores: int, package: Path = PACKAGE, stamp: Path | None = None) -> None:
    """Compile a package's kernels, unless the `stamp` file says that this has been done.

    It is only a head start: importing a kernel compiles it too, if it still must be.
    """
    stamp, sources = stamp or _stamp(), Sources(package)
    state = sources.digest()
    if _contents(stamp) == state or not os.access(stamp.parent, os.W_OK):
        return
    # The API and its workers start together, and all but one wait here.
    with FileLock(stamp.with_suffix(".lock")):
        if _contents(stamp) != state:
            total = len(sources.kernel_modules)
            stamp.write_text(f"0 of {total}")
            for done, _ in enumerate(_compile(sources, min(cores, _MOST_PROCESSES)), 1):
                stamp.write_text(f"{done} of {total}")
            stamp.write_text(state)


def compile_progress(stamp: Path | None = None) -> str | None:
    """Return how many modules are compiled, as in "12 of 40", while any process is at it."""
    said = _contents(stamp or _stamp())
    return said if " of " in said else None


class Sources:
    """A package's modules, read as text so that finding its kernels compiles none."""

    def __init__(self, package: Path) -> None:
        self.package, self._texts = package, {}
        for file in sorted(package.rglob("*.py")):
            name = ".".join(file.relative_to(package.parent).with_suffix("").parts)
            self._texts[name.removesuffix(".__init__")] = file.read_bytes()
        self._imports = cache(self._direct_imports)
        self.kernel_modules = {
            name: self._loaded_with(name)
            for name, text in self._texts.items()
            if b"kernel(" in text and _TYPED_KERNEL.search(text)
        }
        """Each module that compiles on import, with all that importing it loads."""

    def digest(self) -> str:
        """Return a hash of all that the machine code depends on, the kind of processor included."""
        target = sys.version, numba.__version__, cpu_target.target_context.codegen().magic_tuple()
        texts = [self._texts[name] for name in sorted(set().union(*self.kernel_modules.values()))]
        return hashlib.sha256(b"".join([repr(target).encode(), *texts])).hexdigest()

    def weight(self, name: str) -> int:
        """Return the size of the source that a module and its helpers compile, a guess at time."""
        helpers = self.kernel_modules[name] - self.kernel_modules.keys()
        texts = [self._texts[module] for module in (name, *helpers)]
        return sum(len(text) for text in texts if re.search(rb"@(kernel|lean)\(", text))

    def _loaded_with(self, name: str) -> set[str]:
        found, unread = {name}, [name]
        while unread:
            new = self._imports(unread.pop()) - found
            found |= new
            unread += new
        return found

    def _direct_imports(self, name: str) -> set[str]:
        named = {name.rpartition(".")[0]}
        for parent, members in _IMPORT.findall(self._texts[name]):
            module = parent.decode()
            named |= {
                module,
                *(f"{module}.{word}" for word in re.findall(r"\w+", members.decode())),
            }
        return named & self._texts.keys()


def _compile(sources: Sources, processes: int) -> Iterator[str]:
    """Import every module that has kernels, and yield each one's name when it is done."""
    loaded = sources.kernel_modules
    # Modules that import each other, as through their package, need not wait for each other.
    needs = {
        name: {other for other in loaded[name] & loaded.keys() if name not in loaded[other]}
        for name in loaded
    }
    waiting, done = _longest_chains_first(sources, needs), set[str]()
    running: dict[Future[None], tuple[str, _Importer]] = {}
    with ExitStack() as stack:
        idle = [stack.enter_context(_Importer(sources.package)) for _ in range(processes)]
        threads = stack.enter_context(ThreadPoolExecutor(processes))
        while waiting or running:
            for name in [name for name in waiting if needs[name] <= done][: len(idle)]:
                waiting.remove(name)
                importer = idle.pop()
                running[threads.submit(importer.load, name)] = name, importer
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name, importer = running.pop(future)
                done.add(name)
                idle.append(importer)
                yield name


def _longest_chains_first(sources: Sources, needs: Mapping[str, set[str]]) -> list[str]:
    """Order modules by the work that must follow each, so that no long chain starts late."""

    @cache
    def chain(name: str) -> int:
        followers = (chain(other) for other in needs if name in needs[other])
        return sources.weight(name) + max(followers, default=0)

    return sorted(needs, key=chain, reverse=True)


class _Importer(subprocess.Popen[bytes]):
    """A process that imports the modules that it is told, and ends when its input does."""

    def __init__(self, package: Path) -> None:
        super().__init__(
            [sys.executable, "-P", "-c", _IMPORTER, package.parent],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def load(self, module: str) -> None:
        assert self.stdin and self.stdout
        with suppress(OSError):
            self.stdin.write(f"{module}\n".encode())
            self.stdout.readline()


@cache
def _stamp() -> Path:
    """Return the file, beside the machine code, that holds its digest or how far compiling is."""
    return Path(KernelCache(precompile).cache_path) / "compiled"


def _contents(file: Path) -> str:
    with suppress(OSError):
        return file.read_text()
    return ""
