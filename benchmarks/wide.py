"""Every kind, search and method at three sizes, through each interface, with the cost estimate.

The baseline is one LAPACK call on the same numbers in memory: `lstsq` for a regression, and the
singular values for any other table. The peers that do the whole job are in the other benchmarks.
Name cases to run only those: `python -m benchmarks.wide select fam`.
"""

import json
import subprocess
import sys
import time
from datetime import datetime
from functools import cache

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks import forecast, screening
from benchmarks.harness import Stack, duration, peak_memory, seconds, show
from modelsieve.stats.functional.regression import METHODS
from tests.support.curves import model_1, wide_table

SCALES = (1, 10, 100)
SEARCHES = ("auto", "nested", "exhaustive", "forward", "backward", "stepwise", "lasso")


@cache
def survey(scale):
    """Skewed, correlated and binary columns, a factor, and some missing cells."""
    random, n = np.random.default_rng(2027), 1000 * scale
    x = random.normal(size=(n, 16)) + 0.7 * random.normal(size=(n, 1))
    x[:, :4], x[:, 4:7] = np.exp(x[:, :4] / 2), x[:, 4:7] > 0.3
    group = random.integers(5, size=n)
    y = x[:, ::3].sum(axis=1) * 0.3 + 0.2 * group + random.standard_t(6, n)
    x[random.random(n) < 0.02, 9] = np.nan
    columns = {"y": y, **{f"x{j}": x[:, j].round(4) for j in range(16)}}
    return pl.DataFrame(columns | {"group": np.array(list("abcde"))[group]}, nan_to_null=True)


@cache
def panel(scale):
    return forecast.generated(25 * scale, 14, 8)


@cache
def indicators(scale):
    return screening.generated(int(20 * scale**0.5), int(30 * scale**0.5))


@cache
def curves(scale):
    return wide_table(*model_1(points=80).draw(120 * scale, np.random.default_rng(2027)))


def cases(scale):
    """Each case's name, table and spec."""
    model = {"response": "y"}
    for kind in ("describe", "fit", "prune"):
        yield kind, survey, {"kind": kind} | ({} if kind == "describe" else model)
    for search in SEARCHES:
        yield f"select {search}", survey, {"kind": "select", "search": search, **model}
    listed = {"search": "listed", "models": [["x0"], ["x0", "x3"], ["x0", "x3", "group"]]}
    yield "select listed", survey, {"kind": "select", **listed, **model}
    for criterion in ("kfold", "mccv"):
        options = {"criteria": [criterion], "splits": 200}
        yield f"select by {criterion}", survey, {"kind": "select", **options, **model}
    for search, resample in (("nested", "split"), ("auto", "split"), ("stepwise", "bootstrap")):
        options = {"search": search, "resample": resample, "replicates": 100}
        yield f"stability {search} {resample}", survey, {"kind": "stability", **options, **model}
    for method in ("auto", "common_residual"):
        keys = {"unit": "unit", "period": "year", "method": method}
        yield f"forecast {method}", panel, {"kind": "forecast", **keys, **model}
    for method in ("cv_weights", "global_pca", "entropy"):
        yield f"index {method}", indicators, {"kind": "index", "method": method}
    for method in ("wmse", "grey"):
        options = {"references": ["column_0"], "method": method}
        yield f"screen {method}", indicators, {"kind": "screen", **options}
    source = {"curves": {"first": "x0", "last": "x79"}}
    yield "fpca", curves, {"kind": "fpca", **source}
    for method in METHODS:
        yield f"fam {method}", curves, {"kind": "fam", "method": method, **source, **model}
    design = {"type": "linear", "n": 60 * scale, "coefficients": [1, 0, 0.5, 0, 0, 0.2, 0, 0]}
    yield "simulate linear", None, {"kind": "simulate", "design": design, "replicates": 200}
    design = {"type": "functional", "model": 2, "n": 90 * scale}
    yield "simulate functional", None, {"kind": "simulate", "design": design, "replicates": 2}


def baseline(table):
    matrix = table.select(pl.selectors.numeric()).drop_nulls().to_numpy().astype(float)
    if "group" in table:
        return seconds(lambda: np.linalg.lstsq(matrix[:, 1:], matrix[:, 0]), 3, 1)
    return seconds(lambda: np.linalg.svdvals(matrix), 3, 1)


def on_the_command_line(service, spec, table, *options):
    """From the start of the process, with the upload."""
    (service.folder / "spec.json").write_text(json.dumps(spec))
    command = [sys.executable, "-m", "modelsieve", "run", "spec.json", "--out", "out", *options]
    if table is not None:
        table.write_csv(service.folder / "table.csv")
        command += ["--data", "table.csv"]
    started = time.perf_counter()
    subprocess.run(command, cwd=service.folder, check=True, capture_output=True)
    return time.perf_counter() - started


def measure(service, name, table, spec, alone):
    posted = spec | ({} if table is None else {"dataset": service.upload(table)})
    with peak_memory(service) as peak:
        response = service.http.post("/v1/jobs", json=posted)
        job = service.client.wait(response.json())
    assert job["status"] == "succeeded", job["error"]
    runs, inline = [], response.status_code == 200
    queued = seconds(lambda: runs.append(service.run(posted, queued=True)), 5, 1)
    moments = [[datetime.fromisoformat(r[f"{m}ed_at"]) for m in ("start", "finish")] for r in runs]
    ran = min((end - start).total_seconds() for start, end in moments)
    path = f"/v1/jobs/{job['id']}/predict"
    asked = {"dataset": posted.get("dataset")}
    predicts = job["kind"] in ("fit", "select", "prune", "fam")

    def predict():
        return service.client.request("POST", path, json=asked)

    return [
        name,
        f"n = {spec['design']['n']:,}" if table is None else "{:,} × {}".format(*table.shape),
        duration(seconds(lambda: service.run(posted), 5, 1)) if inline else "",
        duration(queued),
        duration(on_the_command_line(service, spec, table, "--url", service.url, "--no-report")),
        duration(on_the_command_line(service, spec, table)) if alone else "",
        duration(seconds(predict, 3, 1)) if predicts else "",
        f"{peak.bytes / 2**20:.0f}",
        "" if table is None else duration(baseline(table)),
        f"{job['estimated_seconds'] / ran:.2f}",
    ]


def main(*wanted):
    rows = {}
    # One worker, so that a job in parts takes the one core's time that its estimate speaks of.
    with Stack("embedded", workers=1) as service, threadpool_limits(1):
        for scale in SCALES:
            for name, make, spec in cases(scale):
                if not wanted or name.startswith(wanted):
                    alone = not any(other.split()[0] == name.split()[0] for other in rows)
                    row = measure(service, name, make and make(scale), spec, alone)
                    rows.setdefault(name, []).append(row)
    header = ["case", "table", "inline", "queued", "`run --url`", "`run` alone, with report"]
    header += ["predict all rows", "added MiB", "baseline", "estimate / run time"]
    show("Every kind", header, [row for case in rows.values() for row in case])


if __name__ == "__main__":
    main(*sys.argv[1:])
