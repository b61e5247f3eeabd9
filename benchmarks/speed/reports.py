"""How long reports, charts and exports take through HTTP: `python -m benchmarks.speed.reports`."""

from time import perf_counter

import numpy as np
import polars as pl

from benchmarks.harness import Stack, duration, show
from modelsieve.kinds import registry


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


def main():
    with Stack("embedded") as service:
        specs = {name: dict(registry.kind(name).example) for name in registry.NAMES}
        specs.update(large_specs(service))
        show(
            "Reports and exports",
            ["job", "charts", "report", "its size", "slowest PNG", "slowest CSV", "workbook"],
            [[name, *timings(service, service.run(spec))] for name, spec in specs.items()],
        )


if __name__ == "__main__":
    main()
