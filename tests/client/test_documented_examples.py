"""The examples of the README, the worked study and docs/clients.md, run as they are printed."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

from modelsieve.examples import EXAMPLES

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/clients.md").read_text(encoding="utf-8")
ADDRESS = "http://127.0.0.1:8000"

# Each line must be refused, which it would not be if a result or a spec were `any`.
MISTAKES = """
// @ts-expect-error
if (job.kind === "fit") job.result?.best;
// @ts-expect-error
if (job.kind === "select") job.result?.n_rows.toUpperCase();
// @ts-expect-error
const misspelt: Schemas["Spec"] = { kind: "select", dataset: "d", response: "y", criteria: ["x"] };
// @ts-expect-error
const kindless: Schemas["Spec"] = { dataset: "d", response: "y" };
"""


def examples(section, language):
    text = PAGE.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", text, re.S))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def assert_as_commented(code, printed):
    promised = re.findall(r"print\(.*\)  # (.*)", code)
    assert len(promised) > 5
    assert [line for line in printed.splitlines() if line in promised] == promised


@pytest.fixture
def run(tmp_path):
    shutil.copy(EXAMPLES["example-wage"].path, tmp_path)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def output_of(*command):
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | {"no_proxy": "127.0.0.1", "PATH": path},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return output_of


@pytest.fixture
def fit(wages):
    return smf.ols("np.log(wage) ~ educ + exper + tenure + IQ", wages).fit()


@pytest.mark.parametrize("mode", ["local", "embedded", "celery"])
def test_python_prints_what_its_comments_say(mode, request, run, tmp_path, fit):
    code = examples("Python", "python")
    if mode != "local":
        code = code.replace("Client()", f"Client({request.getfixturevalue(mode).url!r})")
    (tmp_path / "script.py").write_text(code)
    printed = run(sys.executable, "script.py")

    assert_as_commented(code, printed)
    assert str(round(np.exp(fit.params @ [1, 16, 10, 5, 110]))) in printed.splitlines()
    assert (tmp_path / "report.html").read_bytes().startswith(b"<!doctype html>")


def test_the_estimators_print_what_their_comments_say(run):
    code = examples("scikit-learn", "python")
    assert run(sys.executable, "-c", code).splitlines() == re.findall(r"\)  # (.*)", code)


def test_the_worked_study_finds_what_it_says(run, tmp_path):
    code = "\n".join(blocks("docs/worked-study.md", "python"))
    (tmp_path / "script.py").write_text(code)
    assert_as_commented(code, run(sys.executable, "script.py"))
    pictures = re.findall(r"\(images/(.+?)\)", (ROOT / "docs/worked-study.md").read_text("utf-8"))
    assert sorted(pictures) == sorted(file.name for file in tmp_path.glob("*.png"))


def test_the_readme_selects_from_a_shell(embedded, run):
    (code,) = (block for block in blocks("README.md", "sh") if block.startswith("curl"))
    first_call = code.split("\n\n")[0].replace("127.0.0.1:8000", embedded.url)
    job = json.loads(run("sh", "-e", "-c", first_call))
    assert "educ" in job["result"]["averaging"]["established"]


def test_curl_gets_what_the_page_says(embedded, run, tmp_path, fit):
    code = examples("curl", "sh").replace(ADDRESS, embedded.url)
    terms, prediction = run("sh", "-e", "-c", code).splitlines()
    assert json.loads(terms) == ["educ", "exper", "tenure", "IQ"]
    assert int(prediction) == round(np.exp(fit.params @ [1, 16, 10, 5, 110]))
    assert f"a wage of {int(prediction):,}." in PAGE
    estimates = pd.read_csv(tmp_path / "coefficients.csv")["estimate"]
    assert estimates.to_list() == pytest.approx(list(fit.params))
    assert (tmp_path / "report.html").read_bytes().startswith(b"<!doctype html>")


def test_the_command_line_predicts_with_and_without_a_service(embedded, run, tmp_path, wages):
    run("sh", "-e", "-c", examples("The command line", "sh").replace(ADDRESS, embedded.url))
    expected = list(smf.ols("lwage ~ educ + IQ", wages).fit().fittedvalues)
    for table in (
        pl.read_csv(tmp_path / "predictions.csv"),
        pl.read_csv(tmp_path / "later.csv"),
        pl.read_parquet(tmp_path / "predictions.parquet"),
    ):
        assert table.columns == [*wages.columns, "prediction", "lower", "upper"]
        assert table["prediction"].to_list() == pytest.approx(expected)


def test_typescript_compiles_against_the_generated_types(embedded, run, tmp_path):
    for name in ("package.json", "package-lock.json"):
        shutil.copy(ROOT / "tests/typescript" / name, tmp_path)
    run("npm", "ci", "--prefer-offline", "--no-audit", "--ignore-scripts")
    run("sh", "-e", "-c", examples("TypeScript", "sh").replace(ADDRESS, embedded.url))
    caller = examples("TypeScript", "ts").replace(ADDRESS, embedded.url)
    (tmp_path / "caller.mts").write_text(caller)
    (tmp_path / "mistakes.mts").write_text(caller + MISTAKES)

    run("npx", "tsc", "--strict", "--module", "nodenext", "caller.mts", "mistakes.mts")
    assert run("node", "caller.mjs") == "educ exper tenure IQ\n"
