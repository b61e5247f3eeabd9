"""The rules of the test run itself."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("ci", "processes", "status"), [("true", "0", 1), ("true", "2", 1), ("", "0", 0)]
)
def test_a_skipped_test_fails_the_run_under_ci_alone(tmp_path, ci, processes, status):
    (tmp_path / "test_skips.py").write_text("import pytest\ndef test_it():\n    pytest.skip()\n")
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "-n", processes, tmp_path]
    environment = os.environ | {"CI": ci}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True)
    assert done.returncode == status and b"1 skipped" in done.stdout


@pytest.mark.parametrize("folder", ["tests", "benchmarks", "testbed", "modelsieve"])
def test_tests_and_benchmarks_share_code_only_through_the_testbed(folder):
    forbidden = {"tests", "benchmarks"} - {folder}
    if folder == "modelsieve":
        forbidden.add("testbed")
    imports = re.compile(rf"^\s*(from|import) ({'|'.join(forbidden)})\b", re.MULTILINE)
    files = list((ROOT / folder).rglob("*.py"))
    assert files and not [file for file in files if imports.search(file.read_text("utf-8"))]
