"""Pointwise bands for the true effects, whichever method estimated them.

A method's own standard errors take its selection, its smoothing and the sample's eigenfunctions
for granted, and most of its error comes from those. So the bands come from `auto`'s posterior.
Each draw fixes the directions and the other effects, and given those a component's effect is a
Gaussian regression. Its variance within the draws and between them is then joined by what that
posterior itself leaves out:

- Shrinkage. The regression is done again with the component always in, and under the roughest
  prior that the data do not reject. An effect too weak to select still lies in its band.
- Noisy scores. They blur an effect, however many curves there are. So the basis is blurred in
  the same way, and the band is for the function behind it.
- The mean and the spread of the scores, and the effect's own mean, which are the sample's.

Last, a band is widened to hold the estimate that is reported.
"""

import math
from dataclasses import dataclass

import numpy as np

from modelsieve.stats.functional.additive import ChainDraws, ScoreSample
from modelsieve.stats.functional.auto import DOUBT
from modelsieve.stats.functional.chain import POINTS, chain_for, dictionary
from modelsieve.stats.functional.effect_step import partial_equations
from modelsieve.stats.functional.tabulated import (
    add_terms,
    evaluate,
    evaluate_at,
    masses,
    score_grid,
)
from modelsieve.stats.kernel import Floats, Progress

_BASIS_SIZE = 20
_MOST_DRAWS = 40
_DECAYS = np.array([1.0, 2.0, 3.0])
"""How fast the spline's modes may die away."""
_PLAUSIBLE = 1.5
"""A prior is not rejected while its log evidence is within this of the best."""
_MOST_BLUR = 0.5
"""Of a score that is mostly noise, nothing could be said."""


@dataclass(frozen=True)
class Uncertainty:
    """The true effects' means and variances at `points`, as [draw, component, point]."""

    points: Floats
    means: Floats
    variances: Floats

    def band(self, effects: Floats, critical: float) -> tuple[Floats, Floats]:
        """Return the lower and upper edges, for estimates tabulated as `FunctionalFit.effects` are.

        A band reaches no further than some draw's own, which matters where the draws are skewed.
        """
        centre, own = self.means.mean(axis=0), critical * np.sqrt(self.variances)
        margin = critical * np.sqrt(self.variances.mean(axis=0) + self.means.var(axis=0, ddof=1))
        lower = np.maximum(centre - margin, (self.means - own).min(axis=0))
        upper = np.minimum(centre + margin, (self.means + own).max(axis=0))
        estimates = evaluate_at(effects, self.points)
        return np.minimum(lower, estimates), np.maximum(upper, estimates)


def uncertainty(
    sample: ScoreSample, draws: ChainDraws, points: Floats, progress: Progress
) -> Uncertainty:
    """Return what some draws each say of the true effects at the standardised scores `points`."""
    basis = dictionary(_BASIS_SIZE)[0]
    blurred = _blurred(basis, sample)
    step = math.ceil(len(draws.noise) / _MOST_DRAWS)
    draws = ChainDraws._make(part[::step] for part in draws)
    grams, crosses, scale = _equations(sample, draws, blurred, progress)
    priors = _roughest_priors(grams.mean(axis=0), crosses.mean(axis=0), scale, len(sample.y))

    outer = priors[:, :, None] * priors[:, None, :]
    covariances = outer * np.linalg.inv(grams * outer + np.eye(_BASIS_SIZE))
    betas = np.matvec(covariances, crosses)

    scores = sample.scores @ draws.directions.mean(axis=0).T
    centred = evaluate_at(basis, points).T - np.matvec(blurred, masses(scores, POINTS))[:, None]
    variances = np.vecdot(centred @ covariances, centred)
    beta, means = betas.mean(axis=0), np.matvec(centred, betas)
    standardising = _standardising(beta @ basis, np.vecmat(beta, blurred), scores, points)
    # That variance goes with the square of an effect, so each draw gets its own share.
    sizes = np.vecdot(means, means)[..., None] + 1e-300
    variances += standardising * sizes / sizes.mean(axis=0)
    return Uncertainty(points, means, np.maximum(variances, 0))


def _blurred(basis: Floats, sample: ScoreSample) -> Floats:
    """Return each function's mean over the true scores behind an observed one.

    The result is [component, function, observed score].
    """
    grid, errors = score_grid(POINTS), np.clip(sample.score_errors, 1e-6, _MOST_BLUR)
    slopes = np.sqrt((1 - errors) / np.maximum(sample.scores.var(axis=0), 1 - errors))
    squares = (grid[:, None] - slopes[:, None, None] * grid) ** 2
    kernels = np.exp((squares.min(axis=1, keepdims=True) - squares) / (2 * errors[:, None, None]))
    return np.asarray(basis @ (kernels / kernels.sum(axis=1, keepdims=True)))


def _equations(
    sample: ScoreSample, draws: ChainDraws, blurred: Floats, progress: Progress
) -> tuple[Floats, Floats, float]:
    """Return the normal equations of each effect's coefficients, per draw and component.

    The last result is the standard deviation of the effects and the noise together.
    """
    (n, count), size, total = sample.scores.shape, blurred.shape[1], len(draws.noise)
    grams, crosses = np.zeros((total, count, size, size)), np.empty((total, count, size))
    # A small sample can be explained too well, which the chains' own doubt allows for too.
    doubted = (1 + DOUBT / n) * float(draws.noise.mean())
    approximate, noise = chain_for(sample.binary).approximation(sample, doubted)
    by_component, signal = sample.scores.T.copy(), 0.0
    for draw in range(total):
        progress(draw, total)
        scores, inside = draws.directions[draw] @ by_component, np.flatnonzero(draws.active[draw])
        targets = np.zeros((count, n))
        add_terms(inside, draws.tables[draw, inside], scores[inside], targets)
        effects = targets[inside].sum(axis=0)
        signal += effects.var() / total
        response, weights, fixed = approximate(
            sample.fixed @ draws.fixed_coefficients[draw] + effects
        )
        targets += response - effects
        partial_equations(scores, targets, weights, blurred, fixed, grams[draw], crosses[draw])
    return grams, crosses, float(np.sqrt(signal + noise))


def _roughest_priors(grams: Floats, crosses: Floats, scale: float, n: int) -> Floats:
    """Return each component's prior sd for each coefficient. The straight line's is all but flat.

    Of the plausible sizes and decays, the one with the most degrees of freedom is taken.
    """
    line = grams[:, 1:, 0] / (grams[:, :1, 0] + scale**-2)
    grams = grams[:, 1:, 1:] - line[:, :, None] * grams[:, None, 0, 1:]
    crosses = crosses[:, 1:] - line * crosses[:, :1]
    shapes = np.maximum(np.arange(1, _BASIS_SIZE) / 2, 1) ** -_DECAYS[:, None]
    sizes = scale * np.geomspace(0.1 / n, 3, 40)

    values, vectors = np.linalg.eigh(shapes[:, :, None] * grams[:, None] * shapes[:, None, :])
    pulls = np.vecmat(shapes * crosses[:, None], vectors)[:, :, None] * sizes[:, None]
    ratios = np.maximum(values, 0)[:, :, None] * sizes[:, None] ** 2
    evidence = np.sum(pulls**2 / (1 + ratios) - np.log1p(ratios), axis=3) / 2
    plausible = evidence >= evidence.max(axis=(1, 2), keepdims=True) - _PLAUSIBLE
    freedom = np.where(plausible, np.sum(ratios / (1 + ratios), axis=3), -1)
    decay, size = np.divmod(freedom.reshape(len(grams), -1).argmax(axis=1), len(sizes))
    return np.column_stack([np.full(len(grams), scale), shapes[decay] * sizes[size, None]])


def _standardising(effects: Floats, blurred: Floats, scores: Floats, points: Floats) -> Floats:
    """Return the variance that comes of centring and scaling by the sample, by the delta method.

    A row with the score u moves f(z) by f′(z)·(u + z(u² − 1)/2) − f(u), over n.
    """
    slopes = (evaluate_at(effects, points + 0.1) - evaluate_at(effects, points - 0.1)) / 0.2
    u = scores / np.maximum(scores.std(axis=0), 1e-12)
    moments = np.stack([u.T, u.T**2 / 2, evaluate(blurred, scores).T], axis=1)
    moments -= moments.mean(axis=2, keepdims=True)
    loads = np.stack([slopes, slopes * points, -np.ones_like(slopes)], axis=2)
    return np.asarray(np.vecdot(loads @ (moments @ moments.mT), loads) / len(scores) ** 2)
