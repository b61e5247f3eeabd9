"""How often the additive model's bands hold the true effects, and how often a false pair enters.

    python -m benchmarks.train_bands [TABLES]

Each table has eight correlated columns. Five have an effect, one of each shape in a set.
Coverage is over the rows, and over the tables in which the term has a band.
"""

import sys

import numpy as np

from benchmarks.harness import show
from modelsieve.stats.additive.fitting import fit_additive
from modelsieve.stats.kernel import no_progress
from tests.support.training import response, training_of

SHAPES = {
    "line": lambda x, cut: 0.6 * x,
    "wave": lambda x, cut: np.sin(2 * x + cut),
    "kink": lambda x, cut: 1.2 * np.maximum(x - cut, 0),
    "one step": lambda x, cut: 1.5 * (x > cut),
    "two steps": lambda x, cut: 1.5 * (np.abs(x - cut / 2) < 0.7),
}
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


def trial(family, n, paired, seed, shapes=SHAPES):
    """Each shape's coverage, the bands' mean half-width, η's error, and the pairs found."""
    rng = np.random.default_rng([n, seed])
    x = rng.uniform(-1.5, 1.5, (n, 8)) + rng.uniform(-0.7, 0.7, (n, 1))
    effects = [shape(x[:, j], rng.uniform(-0.7, 0.7)) for j, shape in enumerate(shapes.values())]
    effects = [(effect - effect.mean()) / (2 if family == "poisson" else 1) for effect in effects]
    eta = sum(effects) + paired * 0.4 * x[:, 0] * x[:, 5]
    fit = fit_additive(training_of(x, response(family, eta, rng), family), 30, no_progress)
    covered, widths = np.full((2, len(shapes)), np.nan)
    for j, effect in enumerate(effects):
        if band := fit.bands.get(j):
            mean, sd = (np.interp(x[:, j], band.nodes, line) for line in (band.mean, band.sd))
            covered[j], widths[j] = np.mean(np.abs(mean - effect) <= 1.96 * sd), 1.96 * sd.mean()
    pairs = {tuple(c for c, _ in s.columns) for s in fit.model.shapes if len(s.columns) == 2}
    true = {(0, 5)} if paired else set()
    error = np.sqrt(np.mean((fit.model.linear(x.T) - eta) ** 2))
    return [*covered, bool(pairs - true), bool(pairs & true), np.nanmean(widths), error]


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
