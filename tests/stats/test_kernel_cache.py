import os
import subprocess
import sys

HEADER = "from modelsieve.stats.kernel import kernel\n"
CALLER = "from callee import step\n@kernel('(f8,)')\ndef outer(x):\n    return step(x)\n"


def test_an_edit_to_a_callee_in_another_file_reaches_its_caller(tmp_path):
    def run(step):
        (tmp_path / "callee.py").write_text(f"{HEADER}@kernel()\ndef step(x):\n    return {step}\n")
        code = "from caller import outer; print(outer(1.0), len(outer.stats.cache_hits))"
        return subprocess.check_output(
            [sys.executable, "-c", code], cwd=tmp_path, text=True
        ).split()

    (tmp_path / "caller.py").write_text(HEADER + CALLER)
    assert run("x + 1") == ["2.0", "0"]
    assert run("x + 1") == ["2.0", "1"]
    assert run("x + 100") == ["101.0", "0"]


def test_a_named_tuple_may_move_to_another_module(tmp_path):
    for module in ("first", "second"):
        point = "from collections import namedtuple\nPoint = namedtuple('Point', 'x')\n"
        (tmp_path / f"{module}.py").write_text(point)
        (tmp_path / "caller.py").write_text(
            f"{HEADER}from {module} import Point\n@kernel()\ndef across(p):\n    return p.x\n"
        )
        command = [sys.executable, "-c", "from caller import *; print(across(Point(2)))"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True) == "2\n"
        (tmp_path / f"{module}.py").unlink()


def test_a_users_own_cached_function_still_works_in_ipython(tmp_path):
    cell = (
        "import numba\n"
        "from numba.core import config\n"
        "before = {name: value for name, value in vars(config).items() if name.isupper()}\n"
        "import modelsieve.stats.resampling\n"
        "@numba.njit(cache=True)\n"
        "def double(x):\n"
        "    return 2 * x\n"
        "print(double(21), all(vars(config)[name] == before[name] for name in before))"
    )
    environment = os.environ | {"IPYTHONDIR": str(tmp_path)}
    command = [sys.executable, "-m", "IPython", "--quick", "-c", cell]
    assert subprocess.check_output(command, env=environment, text=True).endswith("42 True\n")
