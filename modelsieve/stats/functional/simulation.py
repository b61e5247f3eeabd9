"""Curves and responses with a known truth, and how near each method comes to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from modelsieve.stats.functional.additive import FunctionalFit, MethodSettings
from modelsieve.stats.functional.auto import auto, reference
from modelsieve.stats.functional.bands import Uncertainty, uncertainty
from modelsieve.stats.functional.curves import Curves, interpolate, trapezoid_weights
from modelsieve.stats.functional.regression import METHODS, Scaling, Subjects, to_sample
from modelsieve.stats.functional.tabulated import evaluate
from modelsieve.stats.inference.student import critical_t
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.splines import bsplines

Shape = Callable[[Floats], Floats]

SHAPES: Mapping[str, Shape] = {
    "a": lambda z: z * np.exp(z) - 1,
    "b": lambda z: np.cos(2 * np.pi * z),
    "c": lambda z: 3 * (z - 0.25) ** 2 - 7 / 16,
    "d": lambda z: 4 * np.sin(2 * np.pi * z) / (2 - np.sin(2 * np.pi * z)),
    "linear": lambda z: z - 0.5,
    "score": lambda z: ndtri(np.clip(z, 1e-15, 1 - 1e-15)),
    "sine": lambda z: np.sin(2 * np.pi * z),
    "bump": lambda z: np.exp(-50 * (z - 0.5) ** 2),
    "vee": lambda z: np.abs(2 * z - 1),
    "step": lambda z: np.where(z > 0.5, 0.5, -0.5),
}

SCORES: Mapping[str, Callable[[np.random.Generator, tuple[int, int]], Floats]] = {
    "normal": lambda rng, size: rng.standard_normal(size),
    "uniform": lambda rng, size: rng.uniform(-(3**0.5), 3**0.5, size),
    "heavy": lambda rng, size: rng.standard_t(5, size) * 0.6**0.5,
    "skewed": lambda rng, size: (rng.gamma(4, size=size) - 4) / 2,
}

EIGENVALUES = 31.5 * 0.6 ** np.arange(1, 21)
ZETA = (np.arange(100) + 0.5) / 100
"""Where effects are compared."""
CONFIDENCE = 0.95


def spline(coefficients: Sequence[float]) -> Shape:
    return lambda z: bsplines(z, len(coefficients)) @ np.array(coefficients, float)


MODELS: Mapping[int, Mapping[int, Shape]] = {
    1: {2: SHAPES["a"], 4: SHAPES["b"], 7: SHAPES["c"], 9: SHAPES["d"]},
    2: {
        1: SHAPES["a"],
        2: lambda z: 3 * z - 1.5,
        4: SHAPES["b"],
        5: SHAPES["c"],
        7: lambda z: 2 - z,
        8: SHAPES["d"],
        9: lambda z: 1 - (z + 0.5) ** 2,
    },
    # Our own coefficients, in the spirit of the paper's: wiggly, and zero on part of [0, 1].
    3: {
        2: spline([0] * 10 + [1, 2, 2, 0, -2, -2, 0, 2, 2, 1]),
        4: spline([2, 2, 1, -1, -2, -2, 0, 2, 2, 1] + [0] * 10),
        7: spline([0] * 5 + [1, 2, 2, 1, -1, -2, -2, -1, 1, 1] + [0] * 5),
        9: spline([-2, -2, -1, 1, 2, 1] + [0] * 8 + [-1, -2, -1, 1, 2, 2]),
    },
}
"""Each published design's effects, by component number."""


def signal_variance(effects: Mapping[int, Shape]) -> float:
    """Return the variance of Σ fₖ(ζₖ), for normal scores."""
    zeta = (np.arange(2000) + 0.5) / 2000
    return float(sum(shape(zeta).var() for shape in effects.values()))


@dataclass(frozen=True)
class Truth:
    """A Truth generates curves X(t) = t + sin t + Σ ξₖφₖ(t) + noise, and y = Σ fₖ(ζₖ) + ε.

    t runs over [0, 10], and the φₖ are Fourier's.
    """

    effects: Mapping[int, Shape]
    sigma: float
    eigenvalues: Floats
    noise_variance: float = 0.2
    points: int = 200
    scores: str = "normal"

    @cached_property
    def grid(self) -> Floats:
        return np.linspace(0, 10, self.points)

    @cached_property
    def functions(self) -> Floats:
        order = np.arange(len(self.eigenvalues))[:, None]
        phases = 2 * np.pi * (order // 2 + 1) * self.grid / 10
        return np.asarray(np.where(order % 2, np.sin(phases), np.cos(phases)) / np.sqrt(5))

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return a matrix of curves, and their responses."""
        curves, signal = self.draw_signal(n, rng)
        return curves, signal + rng.normal(0, self.sigma, n)

    def draw_signal(self, n: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        scores = SCORES[self.scores](rng, (n, len(self.eigenvalues)))
        curves = rng.normal(0, np.sqrt(self.noise_variance), (n, self.points))
        curves += (
            self.grid + np.sin(self.grid) + scores * np.sqrt(self.eigenvalues) @ self.functions
        )
        return curves, self.signal(scores)

    def signal(self, scores: Floats) -> Floats:
        parts = (shape(ndtr(scores[:, k - 1])) for k, shape in self.effects.items())
        return sum(parts, np.zeros(len(scores)))

    def oracle(self, curves: Floats) -> Floats:
        """Predict from the noisy curves, with the true effects and eigenfunctions."""
        weighted = self.functions * trapezoid_weights(self.grid)
        scores = (curves - self.grid - np.sin(self.grid)) @ weighted.T
        return self.signal(scores / np.sqrt(self.eigenvalues))

    def centred_effects(self, count: int) -> Floats:
        """Return the centred effects on `ZETA`, a row per component."""
        table = np.zeros((count, len(ZETA)))
        for k, shape in self.effects.items():
            table[k - 1] = shape(ZETA) - shape(ZETA).mean()
        return table

    @cached_property
    def effect_means(self) -> Mapping[int, float]:
        """Each effect's mean over the scores' own distribution, where ζ need not be uniform."""
        scores = np.sort(SCORES[self.scores](np.random.default_rng(0), (200_000, 1))[:, 0])
        zeta = ndtr(scores[50::100]) if self.scores != "normal" else (np.arange(2000) + 0.5) / 2000
        return {k: float(shape(zeta).mean()) for k, shape in self.effects.items()}

    def overlaps(self, scaling: Scaling) -> Floats:
        """Return the inner product of each estimated eigenfunction (a row) with each true one."""
        components = scaling.components
        weighted = components.functions * trapezoid_weights(components.grid)
        return np.asarray(weighted @ interpolate(self.grid, self.functions.T, components.grid))

    def seen(self, k: int, overlap: float) -> Floats:
        """Return effect k on `ZETA`, centred, and mirrored if its estimated eigenfunction is."""
        return self.effects[k](ZETA if overlap > 0 else 1 - ZETA) - self.effect_means[k]

    def coverage(self, scaling: Scaling, lower: Floats, upper: Floats) -> float:
        """Return the share of the true effects' points on `ZETA` that lie within the bands.

        Close eigenvalues often change places in a sample, so each effect is held against the
        component whose eigenfunction is nearest to its own. One that is not offered is missed.
        """
        overlaps, inside = self.overlaps(scaling), []
        for k in self.effects:
            nearest = int(np.abs(overlaps[:, k - 1]).argmax())
            true = self.seen(k, overlaps[nearest, k - 1]) / scaling.y_scale
            offered = nearest < scaling.count
            inside.append(offered and np.mean((lower[nearest] <= true) & (true <= upper[nearest])))
        return float(np.mean(inside)) if inside else np.nan


def compare(
    truth: Truth,
    n_train: int,
    n_test: int,
    count: int,
    methods: Mapping[str, MethodSettings],
    rng: np.random.Generator,
    progress: Progress,
) -> dict[str, Floats]:
    """Draw one replicate, and return how near each method comes to the truth.

    Arrays run over methods, then over components up to the last true one. `progress` is called only
    so that it can stop the work.
    """
    curves, y = truth.draw(n_train + n_test, rng)
    train, test = (Curves.from_matrix(truth.grid, part) for part in np.split(curves, [n_train]))
    none = np.empty((len(y), 0))
    scaling, sample = to_sample(Subjects(train, none[:n_train], y[:n_train]), count, progress)
    scores = np.vstack([sample.scores, scaling.scores(test, progress)])
    width, shared = max([count, *truth.effects]), min(scaling.count, len(truth.eigenvalues))
    signs = np.ones(scaling.count)
    signs[:shared] = np.sign(truth.overlaps(scaling).diagonal()[:shared])

    errors, effects = np.empty((len(methods), len(y))), np.zeros((len(methods), width, len(ZETA)))
    selected = np.zeros((len(methods), width))
    coverage, band_width = np.empty((2, len(methods)))
    grid, critical = ndtri(ZETA), critical_t(CONFIDENCE, n_train - 1)
    true = [k - 1 for k in truth.effects if k <= scaling.count]

    @cache  # One posterior serves every method.
    def bayesian(settings: MethodSettings) -> tuple[FunctionalFit, Uncertainty]:
        fit = auto(sample, settings, progress)
        assert fit.draws
        return fit, uncertainty(sample, fit.draws, grid, progress)

    for i, (name, settings) in enumerate(methods.items()):
        fit, spread = bayesian(reference(name, settings))
        if name != "auto":
            fit = METHODS[name].fit(sample, settings, progress)
        predictions = fit.predictor(scores, scaling.fixed(none)).mean
        errors[i] = y - scaling.y_mean - scaling.y_scale * predictions
        selected[i, : scaling.count] = fit.selected
        effects[i, : scaling.count] = scaling.y_scale * _aligned(fit, signs)
        lower, upper = spread.band(fit.effects, critical)
        coverage[i] = truth.coverage(scaling, lower, upper)
        band_width[i] = scaling.y_scale * (upper - lower)[true].mean() if true else np.nan
    floor = y[n_train:] - truth.oracle(curves[n_train:])
    return {
        "rmse": np.sqrt(np.mean(errors[:, :n_train] ** 2, axis=1)),
        "rmspe": np.sqrt(np.mean(errors[:, n_train:] ** 2, axis=1)),
        "selected": selected,
        "ise": np.mean((effects - truth.centred_effects(width)) ** 2, axis=2),
        "band_coverage": coverage,
        "band_width": band_width,
        "floor": np.sqrt(np.mean(floor**2)),
    }


def _aligned(fit: FunctionalFit, signs: Floats) -> Floats:
    """Return the centred effects on `ZETA`, mirrored where an eigenfunction has the other sign."""
    values = evaluate(fit.effects, ndtri(ZETA)[:, None] * signs)
    return np.asarray((values - values.mean(axis=0)).T)
