"""What an editor and a type checker see."""

import subprocess
import sys
from pathlib import Path

from scripts import client_options

# In strict mode an ignore that is not needed is an error, so each marks a mistake that is caught.
CALLER = """
from typing import assert_type

import polars as pl

import modelsieve
from modelsieve.schemas.fit import Fit
from modelsieve.schemas.select import Selection

sieve, frame, names = modelsieve.Client(), pl.DataFrame(), ["a", "b"]
job = sieve.select(frame, response={"log": "y"}, predictors=names, criteria=["bic"], validate=False)
assert_type(job.wait().result, Selection)
assert_type(job.spec.top, int)
assert_type(job.summary(), str)
sieve.select(frame, response="y", criteria=["best"])  # type: ignore[list-item]
sieve.select(frame, response="y", predictor=names)  # type: ignore[call-arg]
sieve.fam(frame)  # type: ignore[call-arg]
job.predict(frame, interval="wide")  # type: ignore[arg-type]
modelsieve.Clint  # type: ignore[attr-defined]


async def main(sieve: modelsieve.AsyncClient) -> None:
    job = await sieve.fit("wage.csv", response="y", predictors=[{"interact": ["a", {"log": "b"}]}])
    assert_type(job.result, Fit)
"""


def test_the_keywords_are_those_of_the_schemas():
    stale = "Run `python -m scripts.client_options`."
    assert client_options.TARGET.read_text() == client_options.source(), stale


def test_a_type_checker_knows_options_and_results(tmp_path):
    """With the project's own options, since any other would discard mypy's cache."""
    (tmp_path / "caller.py").write_text(CALLER)
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "caller.py"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert checked.returncode == 0, checked.stdout + checked.stderr
