"""How often the 95% bands of `fam` hold the true effects, and how wide they are.

    python -m benchmarks.functional_bands [--replicates 30] [--only text] [--seed 0]

In process, since `simulate` draws neither sparse curves nor classes. A cell is the share of the
true effects' points inside their bands. `reported` counts only the effects that a method selected
under their true number, and is the lowest over the methods. `width` is the mean half-width of
`auto`'s bands over the root mean squared error of its estimates: about 2 if nothing is wasted.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from benchmarks.harness import show
from modelsieve.stats.functional.additive import Settings
from modelsieve.stats.functional.auto import reference_draws
from modelsieve.stats.functional.bands import uncertainty
from modelsieve.stats.functional.curves import Curves, interpolate
from modelsieve.stats.functional.regression import METHODS, Subjects, to_sample
from modelsieve.stats.functional.simulation import (
    EIGENVALUES,
    MODELS,
    SHAPES,
    ZETA,
    Truth,
    signal_variance,
)
from modelsieve.stats.functional.tabulated import evaluate_at
from modelsieve.stats.inference.student import critical_t
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.resampling import stream


@dataclass(frozen=True)
class Design:
    truth: Truth
    n: int = 200
    read: float = 1.0
    binary: bool = False


def truth(effects, snr=8, eigenvalues=EIGENVALUES, **more):
    return Truth(effects, (signal_variance(effects) / snr) ** 0.5, eigenvalues, **more)


def shapes(scale=1, **names):
    return {int(k[1:]): lambda z, name=name: scale * SHAPES[name](z) for k, name in names.items()}


MODEL_1, MIXED = Truth(MODELS[1], 0.48, EIGENVALUES), shapes(k1="vee", k3="sine", k6="linear")
DESIGNS = {
    "model 1, 100 curves": Design(MODEL_1, 100),
    "model 1": Design(MODEL_1),
    "model 1, 1,000 curves": Design(MODEL_1, 1000),
    "model 2": Design(Truth(MODELS[2], 0.85, EIGENVALUES)),
    "model 3": Design(truth(MODELS[3], 14)),
    "a step, a bump and a vee": Design(truth(shapes(k1="step", k3="bump", k5="vee"))),
    "weak signal": Design(truth(MIXED, 0.3)),
    "40 curves": Design(truth(MIXED), 40),
    "slowly falling eigenvalues": Design(truth(MIXED, eigenvalues=10 / np.arange(1, 31))),
    "skewed scores": Design(truth(MIXED, scores="skewed")),
    "25 noisy readings a curve": Design(truth(MIXED, points=25, noise_variance=1)),
    "sparse: 12 readings a curve": Design(
        truth(shapes(k1="a", k3="b"), eigenvalues=16 * 0.4 ** np.arange(5)), read=0.06
    ),
    "two classes": Design(MODEL_1, 300, binary=True),
    "two classes, nearly separated": Design(truth(shapes(6, k1="a", k3="b")), 150, binary=True),
}


def sample_of(design, rng):
    curves, y = design.truth.draw_signal(design.n, rng)
    y = rng.binomial(1, expit(y)) * 1.0 if design.binary else rng.normal(y, design.truth.sigma)
    curves[rng.random(curves.shape) >= design.read] = np.nan
    curves = Curves.from_matrix(design.truth.grid, curves)
    return to_sample(Subjects(curves, np.empty((len(y), 0)), y, design.binary), 20, no_progress)


def replicate(design, seed, rng):
    """By method: the coverage, and of each effect reported its coverage, width and error."""
    (scaling, sample), truth, found, shared = sample_of(design, rng), design.truth, {}, None
    functions = interpolate(truth.grid, truth.functions.T, scaling.components.grid).T
    for name in ["auto"] if design.binary else METHODS:
        settings = Settings(METHODS[name].basis_size, seed=seed)
        fit = METHODS[name].fit(sample, settings, no_progress)
        if fit.draws or shared is None:
            draws = fit.draws or reference_draws(sample, seed, no_progress)
            spread = uncertainty(sample, draws, ndtri(ZETA), no_progress)
            shared = None if fit.draws else spread
        lower, upper = spread.band(fit.effects, critical_t(0.95, design.n - 1))
        estimates, reported = evaluate_at(fit.effects, ndtri(ZETA)), []
        for k in (k - 1 for k in truth.effects if fit.selected[k - 1 : k].any()):
            same_way = scaling.components.functions[k] @ functions[k] > 0
            true = truth.effects[k + 1](ZETA if same_way else 1 - ZETA) - truth.effect_means[k + 1]
            true /= scaling.y_scale
            inside, half = (lower[k] <= true) & (true <= upper[k]), (upper[k] - lower[k]) / 2
            reported.append([inside.mean(), half.mean(), np.mean((estimates[k] - true) ** 2)])
        found[name] = truth.coverage(scaling, lower, upper), reported
    return found


def row(design, replicates, seed):
    runs = [replicate(design, i, stream(seed, i)) for i in range(replicates)]
    cells = {name: f"{np.mean([run[name][0] for run in runs]):.3f}" for name in runs[0]}
    lines = {name: [line for run in runs for line in run[name][1]] for name in runs[0]}
    reported = {name: np.mean(own or [[np.nan] * 3], axis=0) for name, own in lines.items()}
    lowest, (_, half, error) = np.nanmin([own[0] for own in reported.values()]), reported["auto"]
    return [*(cells.get(name, "") for name in METHODS), f"{lowest:.3f}", f"{half / error**0.5:.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=8)
    parser.add_argument("--only", nargs="*", default=[""])
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    rows = [
        [name, *row(design, asked.replicates, asked.seed)]
        for name, design in DESIGNS.items()
        if any(text in name for text in asked.only)
    ]
    header = ["design", *METHODS, "reported", "width"]
    show(f"Coverage of 95% bands over {asked.replicates} replicates", header, rows)


if __name__ == "__main__":
    main()
