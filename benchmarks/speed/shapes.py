"""The evidence over all shapes through HTTP, beside mgcv's `bam(select = TRUE)` and Boruta."""

import numpy as np
import polars as pl

from benchmarks.harness import Stack, duration, seconds, show, show_row
from benchmarks.peers.r import in_r


def curved(n, p):
    random = np.random.default_rng(0)
    x = random.normal(size=(p, n))
    y = x[0] + x[1] ** 2 + x[2] * x[3] + np.sin(2 * x[4]) + random.normal(size=n)
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(x)} | {"y": y})


def main():
    show("Shapes", ["table", "the evidence", "mgcv", "the whole job", "Boruta"], [])
    with Stack("embedded") as service:
        for n, p in ((500, 20), (2_000, 30), (2_000, 1_000), (1_000_000, 20)):
            table, found, cells = curved(n, p), {}, [f"{n:,} × {p:,}"]
            spec = {"kind": "select", "dataset": service.upload(table), "response": "y"}
            for options, peer in (
                ({"validate": False, "criteria": ["bic"]}, "bam"),
                ({}, "boruta"),
            ):
                job, is_small = spec | options, n * p < 1e5
                ours = seconds(
                    lambda job=job, found=found: found.update(service.run(job)), 3, 2, is_small
                )
                assert {*found["result"]["averaging"]["established"]} >= {f"x{j}" for j in range(5)}
                cells += [
                    duration(ours),
                    duration(in_r(peer, table)["seconds"]) if is_small else "",
                ]
            show_row(cells)


if __name__ == "__main__":
    main()
