"""How long reports, charts and exports take through HTTP: `python -m benchmarks.reports`.

The workbook's writer is then set beside whichever of its peers are installed, by CPU time.
"""

import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import polars as pl

from benchmarks.harness import Stack, duration, show
from modelsieve.kinds import registry
from modelsieve.reports.xlsx import new_book

WRITERS = {
    "jetxl": lambda peer, frame, path: peer.write_sheet_arrow(frame, path),
    "rustpy_xlsxwriter": lambda peer, frame, path: peer.FastExcel(path).sheet("t", frame).save(),
    "xlsxturbo": lambda peer, frame, path: peer.df_to_xlsx(frame, path),
}


def large_specs(service):
    rng = np.random.default_rng(0)
    for label, shape in {"100 columns": (2_000, 100), "1,000,000 rows": (1_000_000, 5)}.items():
        x = rng.normal(size=shape)
        table = pl.DataFrame(x).with_columns(y=x[:, :3].sum(axis=1) + rng.normal(size=len(x)))
        dataset = service.upload(table)
        yield f"describe, {label}", {"kind": "describe", "dataset": dataset}
        yield f"fit, {label}", {"kind": "fit", "dataset": dataset, "response": "y"}


def timings(service, job):
    def fetch(path):
        started = perf_counter()
        response = service.client.get(f"/v1/jobs/{job['id']}/{path}").raise_for_status()
        return perf_counter() - started, len(response.content)

    report, size = min(fetch("report"), fetch("report"))
    return [
        len(job["charts"]),
        duration(report),
        f"{size / 1000:,.0f} kB",
        duration(max(fetch(f"charts/{name}.png")[0] for name in job["charts"])),
        duration(max(fetch(f"tables/{name}.csv")[0] for name in job["tables"])),
        duration(fetch("tables.xlsx")[0]),
    ]


def write_own(frame, path):
    with Path(path).open("wb") as file, new_book(file, "t") as book:
        book.write_table("t", frame, [10] * frame.width)


def writers(n=1_000_000):
    rng = np.random.default_rng(0)
    names = pl.Series(rng.integers(0, 5_000, n)).cast(pl.String) + " firm"
    frame = pl.DataFrame(rng.normal(size=(n, 8))).with_columns(row=np.arange(n), name=names)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "book.xlsx"

        def measure(write, *peer):
            started = process_time()
            write(*peer, frame, str(path))
            return process_time() - started, path.stat().st_size

        found = {"modelsieve": measure(write_own)}
        for name in filter(find_spec, WRITERS):
            found[name] = measure(WRITERS[name], import_module(name))
    own = found["modelsieve"][0]
    return [
        [name, duration(cpu), f"{cpu / own:.1f}x", f"{size / 1e6:.0f} MB"]
        for name, (cpu, size) in found.items()
    ]


def main():
    with Stack("embedded") as service:
        specs = {name: dict(registry.kind(name).example) for name in registry.NAMES}
        specs.update(large_specs(service))
        show(
            "Reports and exports",
            ["job", "charts", "report", "its size", "slowest PNG", "slowest CSV", "workbook"],
            [[name, *timings(service, service.run(spec))] for name, spec in specs.items()],
        )
    show("A workbook of 1,000,000 x 10", ["writer", "CPU", "against ours", "size"], writers())


if __name__ == "__main__":
    main()
