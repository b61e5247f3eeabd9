"""The calls in the docs, run as they are printed against a real service."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from modelsieve.examples import EXAMPLES

DOCS = Path(__file__).parents[2] / "docs"
WAGE = EXAMPLES["example-wage"].path
COMMANDS = {"sh": ["sh", "-e", "-c"], "python": [sys.executable, "-c"]}


def output_of(page, language, service, folder):
    text = (DOCS / page).read_text(encoding="utf-8")
    (code,) = re.findall(rf"```{language}\n(.*?)```", text, re.S)
    for tool in ("curl", "jq"):
        if f"{tool} " in code and not shutil.which(tool):
            pytest.skip(f"{tool} is not on PATH")
    done = subprocess.run(
        [*COMMANDS[language], code.replace("http://127.0.0.1:8000", service.url)],
        cwd=folder,
        env=os.environ | {"no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("language", COMMANDS)
def test_a_client_gets_what_the_page_says(embedded, tmp_path, language):
    shutil.copy(WAGE, tmp_path)
    terms, prediction = output_of("clients.md", language, embedded, tmp_path).splitlines()

    fit = smf.ols("np.log(wage) ~ educ + exper + tenure + IQ", pd.read_csv(WAGE)).fit()
    assert re.findall(r"\w+", terms) == ["educ", "exper", "tenure", "IQ"]
    assert int(prediction) == round(np.exp(fit.params @ [1, 16, 10, 5, 110]))
    assert f"a wage of {int(prediction):,}." in (DOCS / "clients.md").read_text(encoding="utf-8")
    estimates = pd.read_csv(tmp_path / "coefficients.csv")["estimate"]
    assert estimates.to_list() == pytest.approx(list(fit.params))
    assert (tmp_path / "report.html").read_bytes().startswith(b"<!doctype html>")


def test_the_first_five_minutes_find_what_they_say(embedded, tmp_path):
    job = json.loads(output_of("first-five-minutes.md", "sh", embedded, tmp_path))
    assert set(job["spec"]["predictors"]) - set(job["result"]["best"]["bic"]["terms"]) == {
        "KWW",
        "age",
    }
