"""What the service assumes of the machine that it is installed on."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from modelsieve.settings import Settings

ROOT = Path(__file__).parents[1]

# Stand-ins for an interpreter that is too old, and for Debian's without python3-venv.
TOO_OLD = "exit 1"
NO_PIP = '[ "$1" = -c ] || { mkdir -p .venv/bin; cp "$0" .venv/bin/python; exit 1; }'


@pytest.mark.parametrize(("python", "advice"), [(TOO_OLD, "3.11"), (NO_PIP, "python3-venv")])
def test_an_unfit_python_is_named_and_leaves_no_environment(tmp_path, python, advice):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "python").write_text(f"#!/bin/sh\n{python}\n")
    (tmp_path / "python").chmod(0o755)
    environment = os.environ | {"PYTHON": str(tmp_path / "python")}
    run = subprocess.run(tmp_path / "scripts/install", env=environment, capture_output=True)
    assert run.returncode == 1 and advice in run.stderr.decode()
    assert not (tmp_path / ".venv").exists()


def test_the_default_number_of_workers_is_what_this_process_may_use():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert Settings().workers == 1
    finally:
        os.sched_setaffinity(0, allowed)
