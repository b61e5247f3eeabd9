"""The time to a given Monte Carlo error in the terms' probabilities, beside R's BAS.

Ours is a whole `select` through HTTP, with a forward search and no validation. The error is the
root mean square, over the terms, of a probability's standard deviation between seeds. BAS's time is
scaled to our error by the law that variance falls as one over the iterations.
"""

import subprocess
import tempfile

import numpy as np

from benchmarks.harness import Stack, duration, seconds, show
from benchmarks.peers import SCRIPTS
from benchmarks.peers.r import r_has
from testbed.evidence import INDEPENDENT

SEEDS, ITERATIONS = 8, 100_000
CASES = "five strong", "strong to weak", "all matter", "near-copies", "few rows"


def error(probabilities):
    return float(np.sqrt(np.var(probabilities, axis=0, ddof=1).mean()))


def ours(service, table):
    spec = {"kind": "select", "dataset": service.upload(table), "response": "y", "validate": False}
    spec |= {"search": "forward", "criteria": ["bic"]}
    runs = [service.run(spec | {"seed": seed})["result"]["averaging"] for seed in range(SEEDS)]
    return seconds(lambda: service.run(spec)), error([[*r["term_weights"].values()] for r in runs])


def by_bas(table):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.write_csv(file.name)
        command = ["Rscript", SCRIPTS / "bas.R", file.name, ITERATIONS, SEEDS]
        runs = np.loadtxt(subprocess.check_output(list(map(str, command)), text=True).splitlines())
    return np.median(runs[:, 0]), error(runs[:, 1:])


def main():
    if not r_has("BAS"):
        print("Skipped: R's BAS is not installed.")
        return
    lines = []
    with Stack("embedded") as service:
        for name in CASES:
            table = INDEPENDENT[name].draw(0)[0]
            (time, own_error), (their_time, their_error) = ours(service, table), by_bas(table)
            needed = their_time * (their_error / own_error) ** 2
            line = [name, f"{table.height} × {table.width - 1}", duration(time), f"{own_error:.4f}"]
            lines.append(
                [*line, duration(their_time), f"{their_error:.4f}", f"{needed / time:.1f}x"]
            )
    header = ["design", "size", "ours", "our error", "BAS", "its error", "speed-up at equal error"]
    show("Inclusion probabilities", header, lines)


if __name__ == "__main__":
    main()
