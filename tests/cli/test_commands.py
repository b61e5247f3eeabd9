import json
import re
import subprocess
import sys

import pandas as pd
import pytest
import statsmodels.formula.api as smf

from modelsieve.cli import main
from modelsieve.examples import EXAMPLES
from testbed.stack import free_port
from tests.support.threaded import ThreadedStack

WAGE_FILE = EXAMPLES["example-wage"].path
FIT = {"kind": "fit", "response": "lwage", "predictors": ["educ", "IQ"]}


@pytest.fixture
def modelsieve(tmp_path):
    def call(*arguments, spec=FIT):
        (tmp_path / "spec.json").write_text(json.dumps(spec))
        command = [sys.executable, "-m", "modelsieve", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return call


def test_the_demo_prints_the_wage_study(modelsieve, tmp_path):
    done = modelsieve("demo")
    assert (done.returncode, done.stderr) == (0, "")
    assert all(figure in done.stdout for figure in ("759.270", "822.1972", "123.2714"))
    assert len(list(tmp_path.glob("modelsieve-demo/*/report.html"))) == 2


def test_columns_are_derived_for_a_table_and_for_a_model(modelsieve, tmp_path):
    wages, rate = pd.read_csv(WAGE_FILE), ["--derive", "rate = IQ / educ"]
    where = json.dumps({"column": "educ", "not_in": [12]})
    done = modelsieve("table", WAGE_FILE, *rate, "--where", where, "--out", "new.parquet")
    assert done.returncode == 0, done.stderr
    expected = (wages.IQ / wages.educ)[wages.educ != 12]
    assert pd.read_parquet(tmp_path / "new.parquet").rate.tolist() == expected.tolist()

    files = ["--train", WAGE_FILE, "--data", WAGE_FILE]
    spec = FIT | {"predictors": ["rate"], "family": "gaussian"}
    done = modelsieve("predict", "spec.json", *files, *rate, spec=spec)
    assert done.returncode == 0, done.stderr
    fitted = smf.ols("lwage ~ I(IQ / educ)", wages).fit().fittedvalues.tolist()
    assert pd.read_csv(tmp_path / "predictions.csv").prediction.tolist() == pytest.approx(fitted)


def test_run_needs_no_server(modelsieve, tmp_path):
    done = modelsieve("run", "spec.json", "--data", WAGE_FILE, "--out", "out")
    assert done.returncode == 0, done.stderr
    assert "935 rows" in done.stdout
    slope = smf.ols("lwage ~ educ + IQ", pd.read_csv(WAGE_FILE)).fit().params["educ"]
    assert re.search(rf"^educ +{slope:.4f} ", done.stdout, re.M) and "…" not in done.stdout
    assert re.search(r"^.{101,}\.$", done.stdout, re.M), "a pipe gets each sentence on one line"
    assert json.loads((tmp_path / "out/result.json").read_text())["result"]["n_rows"] == 935
    assert "educ" in (tmp_path / "out/report.html").read_text()


def test_run_with_a_key_prints_only_json(modelsieve):
    with ThreadedStack(api_keys="a-long-key") as stack:
        command = ["run", "spec.json", "--data", WAGE_FILE, "--url", stack.url, "--json"]
        job = json.loads(modelsieve(*command, "--key", "a-long-key").stdout)
        assert job == stack.job(job)
        refused = modelsieve(*command)
        assert (refused.returncode, json.loads(refused.stdout)["error"]["status"]) == (3, 401)


def test_exit_codes_tell_bad_input_from_no_service(modelsieve, embedded):
    command = ["run", "spec.json", "--data", WAGE_FILE, "--url"]
    bad = modelsieve(*command, embedded.url, spec={**FIT, "response": "lwag"})
    assert bad.returncode == 2 and "'lwage'" in bad.stderr
    away = modelsieve(*command, f"http://127.0.0.1:{free_port()}")
    assert away.returncode == 3 and "cannot be reached" in away.stderr


def test_help_imports_nothing_heavy():
    code = "import sys, modelsieve.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "httpx", "fastapi"} & set(loaded)


def test_run_prints_a_head_without_frames_or_schemas(embedded, tmp_path, monkeypatch, modelsieve):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    spec = {"kind": "describe", "dataset": "example-meats"}
    done = modelsieve("run", "spec.json", "--url", embedded.url, "--no-report", spec=spec)
    assert re.findall(r"^x_(\d+) ", done.stdout, re.M) == [f"{n:03}" for n in range(1, 31)]
    assert "These are the first 30 rows." in done.stdout
    loaded = set(done.stderr.split())
    assert "httpx" in loaded
    assert not {"numpy", "polars", "modelsieve.schemas.describe"} & loaded


def test_a_port_in_use_is_refused(embedded):
    port = embedded.url.rpartition(":")[2]
    assert embedded.modelsieve("serve", "--port", port).wait(120) == 2
    assert re.search(rf"Error: .*in use.*{port}", embedded.log.read_text())


def test_a_fault_of_a_running_worker_is_no_refusal(monkeypatch):
    def fail(*_):
        raise OSError("Too many open files")

    monkeypatch.setenv("MODELSIEVE_REDIS_URL", f"redis://127.0.0.1:{free_port()}")
    monkeypatch.setattr("modelsieve.logs.configure", lambda level: None)
    monkeypatch.setattr("modelsieve.workers.celery_worker.run_worker", fail)
    with pytest.raises(OSError, match="open files"):
        main.worker()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("blob_url", "gs://bucket"),
        ("redis_url", "localhost"),
        ("log_level", "loud"),
        ("workers", 0),
    ],
)
def test_a_bad_setting_is_named(embedded, name, value):
    assert embedded.modelsieve("serve", **{name: value}).wait(120) == 2
    assert f"Error: MODELSIEVE_{name.upper()}: " in embedded.log.read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["0123abcd"], "Give --url"),
        (["0123abcd", "--train", "new.csv"], "needs a file with a spec"),
        (["spec.json", "--out", "new.csv"], "would be overwritten"),
    ],
)
def test_predict_says_what_it_lacks(modelsieve, tmp_path, arguments, cause):
    (tmp_path / "new.csv").write_text("educ,IQ\n12,100\n")
    done = modelsieve("predict", "--data", "new.csv", *arguments)
    assert done.returncode == 2 and cause in done.stderr
