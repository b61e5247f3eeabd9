"""How often the additive model's bands hold the true effects, and how often a false pair enters.

    python -m benchmarks.accuracy.train_bands [TABLES]

Each table has eight correlated columns. Five have an effect, one of each shape in a set.
Coverage is over the rows, and over the tables in which the term has a band.
"""

import sys

import numpy as np

from benchmarks.harness import show
from testbed.bands import SHAPES, trial

HARDER = {
    "slight bowl": lambda x, cut: 0.25 * (x - cut) ** 2,
    "slight step": lambda x, cut: 0.7 * (x > 2 * cut),
    "spike": lambda x, cut: 2.0 * (np.abs(x - cut) < 0.25),
    "broken line": lambda x, cut: 0.8 * x - 1.5 * (x > cut),
    "three stairs": lambda x, cut: 1.0 * np.digitize(x, [-0.9, cut / 2, 0.9]),
}
DESIGNS = [
    ("gaussian", 200, False),
    ("gaussian", 1000, False),
    ("gaussian", 500, True),
    ("binomial", 1000, False),
    ("poisson", 400, False),
]
"""The family, the rows, and whether two terms truly act together."""


def main(tables, shapes):
    rows = []
    for family, n, paired in DESIGNS:
        trials = [trial(family, n, paired, seed, shapes) for seed in range(tables)]
        *shares, found, width, error = np.nanmean(trials, axis=0)
        name = f"{family}, {n:,} rows" + (", a true pair" if paired else "")
        cells = [f"{share:.1%}" for share in shares]
        rows.append(
            [name, *cells, f"{found:.0%}" if paired else "", f"{width:.3f}", f"{error:.3f}"]
        )
    header = ["table", *shapes, "a false pair", "the true pair", "half-width", "error"]
    show(f"95% bands of the additive model, over {tables} tables each", header, rows)


if __name__ == "__main__":
    for each in (SHAPES, HARDER):
        main(int(sys.argv[1]) if sys.argv[1:] else 100, each)
