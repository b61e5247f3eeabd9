"""The first start answers at once, and compiles on every core. Only toy kernels are compiled."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from modelsieve.stats import precompile as module
from modelsieve.stats.kernel_cache import _Files
from modelsieve.stats.precompile import PACKAGE, Sources, compile_progress, precompile
from testbed.stack import eventually


def output_of(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_the_api_and_the_client_wait_for_no_kernel():
    loaded = output_of(
        "import sys, modelsieve.service.server, modelsieve.service.processes.fork_server\n"
        "import modelsieve.client.public, modelsieve.workers.local_worker; print(*sys.modules)"
    )
    assert not Sources(PACKAGE).kernel_modules.keys() & set(loaded)


def test_every_module_that_compiles_on_import_is_found():
    compiling = output_of("""
import sys, numba
from modelsieve.workers.warmup import registry

def note(dispatcher, allowed=True):
    frame = sys._getframe()
    while frame.f_code.co_name != "<module>":
        frame = frame.f_back
    print(frame.f_globals["__name__"])

numba.core.dispatcher.Dispatcher.disable_compile = note
for name in registry.NAMES:
    registry.kind(name)
""")
    assert len(set(compiling)) > 10 and set(compiling) <= Sources(PACKAGE).kernel_modules.keys()


# It stands in for a module of kernels. Its import notes its start, and ends when it is let go.
TOY = """{imports}
import os, pathlib, time
kernel = lambda types: lambda function: function

@kernel("(f8,)")
def toy(x): ...

here = pathlib.Path(__file__)
if not here.with_suffix(".started").exists():
    here.with_suffix(".started").write_text(str(os.getpid()))
    while not here.with_suffix(".go").exists():
        time.sleep(0.01)
"""


@pytest.fixture
def toy(tmp_path):
    """A package whose one folder has a chain of two modules, and two modules beside it."""
    folder = tmp_path / "toy/any"
    folder.mkdir(parents=True)
    for package in (folder, folder.parent):
        (package / "__init__.py").touch()
    (folder / "plain.py").write_text("from toy.any import (\n    base,\n)")
    for name, imports in (("a", ""), ("b", ""), ("base", ""), ("top", "from toy.any import plain")):
        (folder / f"{name}.py").write_text(TOY.format(imports=imports))
    return folder


def test_modules_compile_side_by_side_each_after_its_imports(toy, tmp_path):
    def started():
        return {path.stem for path in toy.glob("*.started")}

    def let_go(*names):
        for name in names:
            (toy / f"{name}.go").touch()

    stamp = tmp_path / "stamp"
    compiling = threading.Thread(target=precompile, args=[2, toy.parent, stamp])
    compiling.start()
    try:
        eventually(lambda: started() == {"base", "a"})
        assert compile_progress(stamp) == "0 of 4"
        let_go("a")
        eventually(lambda: started() == {"base", "a", "b"})
        let_go("base")
        eventually(lambda: "top" in started())
        assert compile_progress(stamp) == "2 of 4"
    finally:
        let_go("a", "b", "base", "top")
        compiling.join()
    assert compile_progress(stamp) is None
    assert len({path.read_text() for path in toy.glob("*.started")}) == 2


def test_writers_side_by_side_keep_each_signatures_own_code(tmp_path):
    def files():
        return _Files(str(tmp_path), "toy", b"stamp")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda signature: files().save(signature, -signature), range(40)))
    assert [files().load(signature) for signature in range(40)] == list(range(0, -40, -1))


def test_another_processor_or_an_edit_to_an_import_compiles_again(toy, tmp_path, monkeypatch):
    runs = []
    monkeypatch.setattr(module, "_compile", lambda *_: runs.append(1) or [])

    def compiles():
        runs.clear()
        precompile(1, toy.parent, tmp_path / "stamp")
        return bool(runs)

    assert compiles() and not compiles()
    (toy / "unrelated.py").write_text("x = 1")
    assert not compiles()
    (toy / "plain.py").write_text("from toy.any import base")
    assert compiles()
    monkeypatch.setattr(module.numba.config, "CPU_NAME", "another")
    assert compiles() and not compiles()
