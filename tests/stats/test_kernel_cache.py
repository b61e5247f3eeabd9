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
