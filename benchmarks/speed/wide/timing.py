"""Timing a job or its peers. A peer's tables are already in its memory, and its imports made."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd

from benchmarks.harness import seconds
from benchmarks.peers import SCRIPTS


def timed(work):
    """Time `work` once if that takes a second, and else return the median of a few more runs."""
    started = time.perf_counter()
    work()
    first = time.perf_counter() - started
    return first if first > 1 else seconds(work, repeats=5, budget=0.5, warm=False)


def in_python(function, *arguments):
    """Return the package of a function of `peers/everyday.py`, and a function that times it.

    That one takes a small table to warm up on, and then the table to time.
    """

    def measure(*tables):
        small, frame = (pd.DataFrame({c.name: c.to_numpy() for c in table}) for table in tables)
        with warnings.catch_warnings(record=True):
            function(small, *arguments)
            return timed(lambda: function(frame, *arguments))

    return function.__name__.partition("_")[0], measure


def in_r(function, *arguments):
    """Do as `in_python` does, for a function of `peers/everyday.R`."""

    def measure(small, table):
        with tempfile.TemporaryDirectory() as folder:
            small.write_csv(Path(folder, "small.csv"))
            table.write_csv(Path(folder, "table.csv"))
            script = SCRIPTS / "everyday.R"
            command = ["Rscript", script, "small.csv", "table.csv", function, *map(str, arguments)]
            one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
            done = subprocess.run(
                command, cwd=folder, env=one_thread, capture_output=True, check=True
            )
        return float(done.stdout)

    return f"R's {function.partition('_')[0]}", measure


def fastest(peers, small, table):
    """Return the seconds and the package of the fastest peer that runs."""
    times = []
    for package, measure in peers:
        try:
            times.append((measure(small, table), package))
        except (ImportError, FileNotFoundError, subprocess.CalledProcessError) as error:
            cause = getattr(error, "stderr", error)
            print(f"{package} did not run, so it is skipped: {cause}", file=sys.stderr)
    return min(times, default=(None, ""))
