"""Generated tables whose effects are known, and how well the additive model's bands hold them."""

import numpy as np

from modelsieve.stats.additive.fitting import fit_additive
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.linear.matrix import SplitMatrix
from testbed.training import response, training_of

SHAPES = {
    "line": lambda x, cut: 0.6 * x,
    "wave": lambda x, cut: np.sin(2 * x + cut),
    "kink": lambda x, cut: 1.2 * np.maximum(x - cut, 0),
    "one step": lambda x, cut: 1.5 * (x > cut),
    "two steps": lambda x, cut: 1.5 * (np.abs(x - cut / 2) < 0.7),
}


def trial(family, n, paired, seed, shapes=SHAPES):
    """Return each shape's coverage, the bands' mean half-width, η's error, and the pairs found."""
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
    error = np.sqrt(np.mean((fit.model.linear(SplitMatrix(x)) - eta) ** 2))
    return [*covered, bool(pairs - true), bool(pairs & true), np.nanmean(widths), error]
