"""The calls in the docs, run as they are printed against a real service."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def output_of(page, service, folder):
    text = (DOCS / page).read_text(encoding="utf-8")
    (code,) = re.findall(r"```sh\n(.*?)```", text, re.S)
    for tool in ("curl", "jq"):
        if f"{tool} " in code and not shutil.which(tool):
            pytest.skip(f"{tool} is not on PATH")
    done = subprocess.run(
        ["sh", "-e", "-c", code.replace("http://127.0.0.1:8000", service.url)],
        cwd=folder,
        env=os.environ | {"no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_first_five_minutes_find_what_they_say(embedded, tmp_path):
    job = json.loads(output_of("first-five-minutes.md", embedded, tmp_path))
    assert set(job["spec"]["predictors"]) - set(job["result"]["best"]["bic"]["terms"]) == {
        "KWW",
        "age",
    }
