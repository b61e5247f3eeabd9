"""How often the 95% bands of `fam` hold the true effects, and how wide they are.

    python -m benchmarks.accuracy.functional_bands [--replicates 8] [--only text] [--seed 0]

In process, since `simulate` draws neither sparse curves nor classes. A cell is a share of the true
effects' points that lie inside their bands.

| column | holds each true effect against the band of |
|---|---|
| auto, published | the component whose eigenfunction is nearest to its own; the lowest of the six |
| selected | the component of its number, if `auto` selected that |
| by number | the component of its number, selected or not |

`swapped` is the share of true effects whose nearest component has another number. `width` is the
mean half-width of `auto`'s selected bands over the root mean squared error of its estimates: about
2 if nothing is wasted.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from benchmarks.harness import show
from modelsieve.stats.functional.additive import MethodSettings
from modelsieve.stats.functional.auto import auto
from modelsieve.stats.functional.bands import uncertainty
from modelsieve.stats.functional.curves import Curves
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
    """Return each method's coverage, and a line for each true effect under `auto`."""
    (scaling, sample), truth = sample_of(design, rng), design.truth
    fit = auto(sample, MethodSettings(METHODS["auto"].basis_size, seed=seed), no_progress)
    spread = uncertainty(sample, fit.draws, ndtri(ZETA), no_progress)
    critical, coverage = critical_t(0.95, design.n - 1), []
    for name, method in METHODS.items():
        if name == "auto" or not design.binary:
            settings = MethodSettings(method.basis_size, seed=seed)
            own = fit if name == "auto" else method.fit(sample, settings, no_progress)
            coverage.append(truth.coverage(scaling, *spread.band(own.effects, critical)))

    (lower, upper), overlaps, lines = (
        spread.band(fit.effects, critical),
        truth.overlaps(scaling),
        [],
    )
    estimates = evaluate_at(fit.effects, ndtri(ZETA))
    for k in (k - 1 for k in truth.effects if k <= scaling.count):
        true = truth.seen(k + 1, overlaps[k, k]) / scaling.y_scale
        inside, half = (lower[k] <= true) & (true <= upper[k]), (upper[k] - lower[k]) / 2
        error, swapped = np.mean((estimates[k] - true) ** 2), np.abs(overlaps[:, k]).argmax() != k
        lines.append([fit.selected[k], swapped, inside.mean(), half.mean(), error])
    return coverage, lines


def row(design, replicates, seed):
    runs = [replicate(design, i, stream(seed, i)) for i in range(replicates)]
    own, *published = np.mean([coverage for coverage, _ in runs], axis=0)
    lines = np.concatenate([lines for _, lines in runs])
    swapped, by_number = lines[:, 1:3].mean(axis=0)
    selected, half, error = lines[lines[:, 0] > 0, 2:].mean(axis=0)
    shares = own, min(published, default=None), selected, by_number
    cells = ["" if share is None else f"{share:.3f}" for share in shares]
    return [*cells, f"{swapped:.2f}", f"{half / error**0.5:.1f}"]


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
    header = ["design", "auto", "published", "selected", "by number", "swapped", "width"]
    show(f"Coverage of 95% bands over {asked.replicates} replicates", header, rows)


if __name__ == "__main__":
    main()
