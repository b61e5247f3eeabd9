"""Uploads over HTTP, each format beside the library call that only reads it.

python -m benchmarks.speed.upload [megabytes of the large CSV files]
"""

import gzip
import io
import json
import statistics
import sys
import time
from functools import partial
from urllib.request import urlopen

import numpy as np
import pandas as pd
import polars as pl
import scipy.io

from benchmarks.harness import Stack, duration, peak_memory, seconds, show
from benchmarks.speed.subsets import generate
from testbed import formats

ROWS_A_MEGABYTE = 9_900


def table_of(rows, regions=("north", "south", "east", "west")):
    """Generate an id, a label, a count and nine measurements: about 100 bytes a row as CSV."""
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "region": pl.Series(regions).gather(random.integers(0, len(regions), rows)),
            "count": random.integers(0, 500, rows),
        }
        | {f"x{number}": random.normal(size=rows).round(6) for number in range(1, 10)}
    )


def as_exported(table):
    """Return the table with four columns as a database writes them."""
    return table.with_columns(
        x1=pl.from_epoch(1_600_000_000 + 97 * pl.col("id")).dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        x2=pl.col("count").cast(pl.String).str.zfill(5),
        x3=pl.col("x3").round(2).cast(pl.String) + "%",
        x4=pl.col("x4") > 0,
    )


def cases(megabytes):
    """Yield the name, shape and bytes of each file, and its peer as a function of a stream."""
    large = table_of(megabytes * ROWS_A_MEGABYTE)
    yield "clean CSV", large.shape, large.write_csv().encode(), pd.read_csv
    yield (
        "CSV, semicolons and decimal commas",
        large.shape,
        large.write_csv(separator=";", decimal_comma=True).encode(),
        lambda file: pd.read_csv(file, sep=";", decimal=","),
    )
    chinese = table_of(large.height, ("北京", "上海", "广东", "四川")).write_csv()
    yield (
        "CSV, GBK with a title and a footnote",
        large.shape,
        f"分省数据\n{chinese}数据来源：国家统计局\n".encode("gbk"),
        lambda file: pd.read_csv(file, encoding="gbk", skiprows=1, nrows=large.height),
    )
    export = as_exported(large)
    yield "CSV, with times, codes and percentages", export.shape, export.write_csv().encode(), typed
    wide = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 10_000)).round(4))
    yield "CSV, wide", wide.shape, wide.write_csv().encode(), pd.read_csv
    yield "Parquet", large.shape, formats.parquet(large), pd.read_parquet
    yield "Arrow IPC", large.shape, large.write_ipc(None).getvalue(), pd.read_feather

    medium = table_of(100_000)
    yield (
        "gzip",
        medium.shape,
        gzip.compress(medium.write_csv().encode(), 6),
        lambda file: pd.read_csv(file, compression="gzip"),
    )
    digits = pl.DataFrame(np.random.default_rng(0).integers(1, 6, size=(400_000, 50)))
    survey = digits.write_csv() + ".," * 49 + "1\n"
    yield "CSV, survey digits with a late `.`", (400_001, 50), survey.encode(), with_dots
    yield "JSON rows", medium.shape, medium.write_json().encode(), pd.read_json
    yield "Stata", medium.shape, formats.dta(medium), pd.read_stata
    yield "SPSS", medium.shape, formats.sav(medium), pd.read_spss
    matrix = medium.drop("region").to_numpy()
    yield (
        "MATLAB (peer: scipy)",
        matrix.shape,
        formats.mat(x=matrix),
        lambda file: pd.DataFrame(scipy.io.loadmat(file)["x"]),
    )

    small = table_of(10_000)
    rows = [small.columns, *small.rows()]
    yield "xlsx", small.shape, formats.xlsx(Data=rows), partial(pd.read_excel, engine="openpyxl")
    yield "xlsx (peer: calamine engine)", small.shape, formats.xlsx(Data=rows), with_calamine
    yield "ods (peer: calamine engine)", small.shape, formats.ods(rows), with_calamine


def typed(file):
    frame = pd.read_csv(file, parse_dates=["x1"], dtype={"x2": str})
    return frame.assign(x3=frame["x3"].str.removesuffix("%").astype(float))


def with_dots(file):
    return pd.read_csv(file, na_values=".")


def with_calamine(file):
    return pd.read_excel(file, engine="calamine")


def upload(service, content):
    with urlopen(f"{service.url}/v1/datasets", content) as answer:
        return json.load(answer)


def upload_seconds(service, content, then):
    """Time an upload. Each dataset is deleted, untimed, so memory is reused as the peer's is."""
    times = []
    for _ in range(6):
        started = time.perf_counter()
        dataset = upload(service, content)
        then(dataset)
        times.append(time.perf_counter() - started)
        service.http.delete(f"/v1/datasets/{dataset['id']}")
    return statistics.median(times[1:])


def measure(service, name, shape, content, peer):
    def check(dataset):
        assert (dataset["n_rows"], len(dataset["columns"])) == shape, dataset["notes"]

    with peak_memory(service) as peak:
        ours = upload_seconds(service, content, check)
    row = [name, f"{shape[0]:,} x {shape[1]:,}", f"{len(content) / 1e6:.3g}", duration(ours)]
    memory = f"{peak.bytes / 1e6:.0f}"
    try:
        theirs = seconds(lambda: peer(io.BytesIO(content)), repeats=5, budget=3)
    except ImportError:
        print(f"{name}: pandas is skipped, as its engine for this format is not installed.")
        return [*row, "-", "-", memory]
    return [*row, duration(theirs), f"{theirs / ours:.2f}x", memory]


def upload_and_search(service):
    content = generate(300_000, 30, 0.5, 2.0, 0).write_csv(float_precision=6).encode()
    spec = {"kind": "select", "response": "y", "search": "exhaustive"}
    spec |= {"validate": False, "evidence": False}

    def peer():
        table = pd.read_csv(io.BytesIO(content)).to_numpy()
        np.linalg.lstsq(table[:, :-1], table[:, -1])

    ours = upload_seconds(service, content, lambda d: service.run(spec | {"dataset": d["id"]}))
    theirs = seconds(peer)
    row = [f"{len(content) / 1e6:.0f}", duration(ours), duration(theirs), f"{theirs / ours:.2f}x"]
    header = ["MB", "upload and exhaustive search", "`read_csv` and one `lstsq`", "speed-up"]
    show("300,000 × 30, from CSV to the best model", header, [row])


def main(megabytes=100):
    with Stack("embedded") as service:
        rows = [measure(service, *case) for case in cases(megabytes)]
        upload_and_search(service)
    header = ["file", "table", "MB", "upload and store", "pandas reads", "speed-up", "memory, MB"]
    show("Uploads", header, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
