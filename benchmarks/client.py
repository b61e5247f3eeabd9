"""From a pandas frame to its best model, by the client and by a CSV file over plain HTTP."""

import argparse
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import Stack, duration, seconds, show
from modelsieve import Client

OPTIONS = {"response": "y", "criteria": ["bic"], "validate": False}
COLUMNS = 30


def make_frame(rows):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, COLUMNS))).add_prefix("x")
    return frame.assign(y=frame.iloc[:, :8].sum(axis=1) + 3 * random.normal(size=rows))


def main(rows):
    frame, chosen = make_frame(rows), set()
    with Stack("embedded") as service, Client(service.url) as remote, Client() as local:

        def by_csv(write):
            job = service.run({"kind": "select", "dataset": service.upload(write()), **OPTIONS})
            chosen.add(tuple(job["result"]["best"]["bic"]["terms"]))

        def by_client(client):
            chosen.add(tuple(client.select(frame, **OPTIONS).result.best["bic"].terms))

        def polars_csv():
            return pl.DataFrame({name: frame[name].to_numpy() for name in frame}).write_csv()

        routes = {
            "CSV from pandas": lambda: by_csv(lambda: frame.to_csv(index=False).encode()),
            "CSV from polars": lambda: by_csv(lambda: polars_csv().encode()),
            "`Client(url)`": lambda: by_client(remote),
            "`Client()`": lambda: by_client(local),
        }
        times = {name: seconds(route, repeats=5) for name, route in routes.items()}
    assert len(chosen) == 1, chosen

    baseline = times["CSV from pandas"]
    show(
        f"{rows:,} x {COLUMNS} from pandas to its best model",
        ["route", "time", "times faster than CSV from pandas"],
        [[name, duration(time), f"{baseline / time:.1f}"] for name, time in times.items()],
    )
    starts = ["pass", "import modelsieve", "from modelsieve import Client"]
    show("A new Python", ["runs", "time"], [[f"`{code}`", start_time(code)] for code in starts])


def start_time(code):
    return duration(seconds(lambda: subprocess.check_call([sys.executable, "-c", code])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000)
    main(parser.parse_args().rows)
