"""How many real and noise terms each criterion chooses on tables with more columns than rows.

Columns and noise are independent and standard normal. The error is the winner's expected squared
error on a new row, of which 1 is noise.
"""

import argparse

import numpy as np

from benchmarks.harness import show
from testbed.in_process import run

DESIGNS = [
    (50, 19_999, 0, 0.0),
    (50, 19_999, 3, 1.5),
    (60, 300, 5, 1.0),
    (100, 2000, 5, 0.7),
    (200, 1000, 10, 0.4),
    (100, 500, 30, 0.3),
]
"""Rows, columns, real terms and their coefficient."""
CRITERIA = ("eaicc", "ebic")


def replicate(n, p, real, effect, seed):
    """Yield for each criterion the number of real terms chosen, that of others, and the error."""
    random = np.random.default_rng([seed, n, p, real])
    x, beta = random.standard_normal((n, p)), effect * (np.arange(p) < real)
    y = x @ beta + random.standard_normal(n)
    spec = {"kind": "select", "response": "y", "validate": False, "evidence": False, "top": 1}
    table = {str(j): x[:, j] for j in range(p)} | {"y": y}
    best = run(spec | {"criteria": CRITERIA, "cluster": False, "time": False}, table).result.best
    for name in CRITERIA:
        chosen = np.array(best[name].terms, np.int64)
        fitted = np.linalg.lstsq(np.column_stack((np.ones(n), x[:, chosen])), y)[0]
        missed = beta.copy()
        missed[chosen] -= fitted[1:]
        yield (chosen < real).sum(), (chosen >= real).sum(), 1 + missed @ missed + fitted[0] ** 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=12)
    seeds, lines = range(100, 100 + parser.parse_args().replicates), []
    for n, p, real, effect in DESIGNS:
        means = np.mean([list(replicate(n, p, real, effect, seed)) for seed in seeds], axis=0)
        cells = [cell for a, b, error in means for cell in (f"{a:.1f}, {b:.1f}", f"{error:.2f}")]
        lines.append([f"{n} × {p:,}", f"{real} of {effect:g}" if real else "none", *cells])
    heads = [head for name in CRITERIA for head in (f"`{name}`: real, noise", "error")]
    show("More columns than rows", ["rows × columns", "real terms", *heads], lines)


if __name__ == "__main__":
    main()
