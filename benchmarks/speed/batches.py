"""Batches against single requests, one prediction against metadata, and bulk predictions."""

import argparse
import io
import statistics
import threading
import time

import numpy as np
import polars as pl
import psutil

from benchmarks.harness import Stack, duration, show
from testbed.stack import MODES

WAIT = {"Prefer": "wait=600"}


def table(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    return pl.DataFrame(x).with_columns(y=x[:, 0] + random.normal(size=rows))


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def selections(service, count, **options):
    spec = {"kind": "select", "dataset": service.upload(table(100, 5)), "response": "y", **options}
    specs = [{**spec, "seed": seed} for seed in range(count)]

    def batch(specs):
        answer = service.client.request("POST", "/v1/batches", json={"jobs": specs}, headers=WAIT)
        assert answer.json()["counts"] == {"succeeded": len(specs)}

    batch(specs[:20])
    service.run(spec)
    _, singly = timed(lambda: [service.run(spec) for spec in specs])
    _, together = timed(lambda: batch(specs))
    return [duration(singly), duration(together), f"{singly / together:.1f}x"]


def one_row(service, fitted, count):
    path, body = f"/v1/jobs/{fitted['id']}/predict", {"rows": table(1, 3).to_dicts()}
    calls = (
        lambda: service.client.get(f"/v1/datasets/{fitted['spec']['dataset']}"),
        lambda: service.client.request("POST", path, json=body),
    )
    times = [[timed(call)[1] for call in calls] for _ in range(count)]
    metadata, predict = map(statistics.median, zip(*times, strict=True))
    return [duration(metadata), duration(predict), f"{predict / metadata:.1f}x"]


def bulk(service, fitted, rows):
    table(rows, 3, seed=1).drop("y").write_parquet(file := io.BytesIO(), compression="uncompressed")
    dataset = service.upload(file.getvalue(), "new.parquet")
    api, over = psutil.Process(service.api.pid), threading.Event()
    sizes = [api.memory_info().rss]

    def watch():
        while not over.wait(0.01):
            sizes.append(api.memory_info().rss)

    def download(job):
        with service.http.stream("GET", f"/v1/jobs/{job['id']}/tables/predictions.parquet") as got:
            return sum(map(len, got.raise_for_status().iter_raw()))

    threading.Thread(target=watch, daemon=True).start()
    spec = {"kind": "predict", "job": fitted["id"], "dataset": dataset}
    job, predicting = timed(lambda: service.run(spec))
    size, downloading = timed(lambda: download(job))
    over.set()
    assert job["result"]["n_predicted"] == rows
    grown = f"{(max(sizes) - sizes[0]) / 2**20:.0f} MiB"
    return [duration(predicting), f"{size / 2**20:.0f} MiB in {duration(downloading)}", grown]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--mode", choices=MODES, default="embedded")
    asked = parser.parse_args()
    with Stack(asked.mode) as service:
        bare = {"validate": False, "evidence": False, "criteria": ["bic"]}
        show(
            f"{asked.jobs:,} selections among 5 columns of 100 rows, on 2 workers",
            ["options", "one request each", "one batch", "faster"],
            [
                ["defaults", *selections(service, asked.jobs)],
                ["BIC alone, no validation or evidence", *selections(service, asked.jobs, **bare)],
            ],
        )
        spec = {"kind": "fit", "dataset": service.upload(table(1000, 3)), "response": "y"}
        fitted = service.run(spec)
        header = ["a dataset's metadata", "`predict`", "ratio"]
        show("One row", header, [one_row(service, fitted, asked.jobs // 2)])
        header = ["the job", "its Parquet", "the API grew by"]
        show(f"{asked.rows:,} predictions", header, [bulk(service, fitted, asked.rows)])


if __name__ == "__main__":
    main()
