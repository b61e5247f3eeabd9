"""The rules of the test run itself."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(("ci", "status"), [("true", 1), ("", 0)])
def test_a_skipped_test_fails_the_run_under_ci_alone(tmp_path, ci, status):
    (tmp_path / "test_skips.py").write_text("import pytest\ndef test_it():\n    pytest.skip()\n")
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", str(tmp_path)]
    environment = os.environ | {"CI": ci}
    done = subprocess.run(
        command, cwd=Path(__file__).parents[1], env=environment, capture_output=True
    )
    assert done.returncode == status and b"1 skipped" in done.stdout
