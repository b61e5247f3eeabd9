"""Where along the curve a model finds what it uses."""

import numpy as np

from modelsieve.stats.functional.additive import FunctionalFit, ScoreSample
from modelsieve.stats.functional.components import Components
from modelsieve.stats.functional.curves import trapezoid_weights
from modelsieve.stats.functional.tabulated import evaluate
from modelsieve.stats.kernel import Floats


def sensitivity(sample: ScoreSample, fit: FunctionalFit) -> Floats:
    """Return the mean over the curves of gg′, where g is the model's gradient in the scores."""
    scores = sample.scores @ fit.directions.T
    rises = evaluate(fit.effects, scores + 0.25) - evaluate(fit.effects, scores - 0.25)
    gradients = 2 * rises @ fit.directions
    return np.asarray(gradients.T @ gradients / len(scores))


def importance(components: Components, sensitivity: Floats) -> Floats | None:
    """Return the mean square over the curves of Σ fₖ′(zₖ)·φₖ(t), scaled to integrate to 1.

    That sum is the model's gradient with respect to the whitened curve, so for straight effects
    these are the CAR scores of Zuber and Strimmer. The plain gradient would be all late components,
    and the covariance with the curve all early ones.
    """
    functions = components.functions[: len(sensitivity)]
    density = np.maximum(np.sum(functions * (sensitivity @ functions), axis=0), 0)
    total = density @ trapezoid_weights(components.grid)
    return np.asarray(density / total) if total > 0 else None


def main_stretches(grid: Floats, density: Floats) -> list[tuple[int, int, float]]:
    """Return the stretches that hold the densest half, as (first point, last point, share).

    The largest share comes first.
    """
    mass, order = density * trapezoid_weights(grid), np.argsort(-density)
    points = np.sort(order[: np.searchsorted(np.cumsum(mass[order]), 0.5) + 1])
    runs = np.split(points, np.flatnonzero(np.diff(points) > 1 + len(grid) // 40) + 1)
    found = [(int(run[0]), int(run[-1]), float(mass[run[0] : run[-1] + 1].sum())) for run in runs]
    return sorted(found, key=lambda stretch: -stretch[2])
