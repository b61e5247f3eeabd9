"""The default method: a posterior mean over components, their shapes and their directions.

The published methods take the sample's eigenfunctions for the true ones, and most of their error
comes from that. Here the true ones are an unknown rotation of the sample's, about which both the
curves and the response have something to say. Each component is out of the model, or in it with
an effect of one of four shapes, from straight to wiggly. How many are in, which shapes are common
and how large effects run are learned too, so that a few curved effects and many small straight
ones are both at home.

Several short chains predict better than one long one. With precise curves such as spectra the
posterior has many modes, and a chain keeps to the one that it finds. The chains also trust the
likelihood to different degrees, which matters only in small samples: there a few outlying
responses could otherwise be explained by an elaborate shape.
"""

import numpy as np
from scipy.special import ndtr

from modelsieve.stats.functional.additive import (
    AdditiveFit,
    Draw,
    Predictor,
    Sample,
    Settings,
    evaluate_at,
    score_grid,
)
from modelsieve.stats.functional.chain import POINTS, Chain, GaussianChain, LogisticChain
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.resampling import stream

BASIS_SIZE = 14
CHAINS = 8
SWEEPS = 200
SELECTION_THRESHOLD = 0.6
SHORT_CHAINS, SHORT_SWEEPS = 3, 90
_WIGGLY = 8.0
"""The mean square slope of effects over their variance: 1 for a line, and 4 for a sine wave."""
DOUBT = 40.0
"""The most doubtful chain takes the noise variance to be 1 + DOUBT/n times what it finds."""


def auto(sample: Sample, settings: Settings, progress: Progress) -> AdditiveFit:
    sweeps = settings.sweeps or SWEEPS
    kept = np.linspace(0.4 * sweeps, sweeps - 1, 25).astype(int)
    draws = _posterior(sample, settings.basis_size, settings.seed, CHAINS, kept, progress)
    direction = np.mean([draw.directions for draw in draws], axis=0)
    predictor = predictor_of(draws, sample)
    return AdditiveFit(
        predictor=predictor,
        selected=probabilities(draws) >= SELECTION_THRESHOLD,
        effects=evaluate_at(np.mean([draw.tables for draw in draws], axis=0), score_grid()),
        directions=direction / np.linalg.norm(direction, axis=1, keepdims=True),
        fixed_errors=predictor.fixed_coefficients.std(axis=0),
        draws=draws,
    )


def reference_draws(sample: Sample, seed: int, progress: Progress) -> list[Draw]:
    """Enough of the posterior to say how uncertain another method's estimates are.

    Short chains do, unless effects are so wiggly that they show only in just the right direction.
    """
    kept = np.linspace(0.55 * SHORT_SWEEPS, SHORT_SWEEPS - 1, 10).astype(int)
    draws = _posterior(sample, BASIS_SIZE, seed, SHORT_CHAINS, kept, progress)
    tables, grid = np.array([draw.tables for draw in draws]), score_grid(POINTS)
    slopes, levels = np.diff(tables) / np.diff(grid), tables[..., 1:]
    if np.sum((slopes**2 - _WIGGLY * levels**2) @ np.diff(ndtr(grid))) > 0:
        return auto(sample, Settings(BASIS_SIZE, seed=seed), progress).draws
    return draws


def probabilities(draws: list[Draw]) -> Floats:
    """That each component matters."""
    return np.asarray(np.mean([draw.matters for draw in draws], axis=0))


def predictor_of(draws: list[Draw], sample: Sample) -> Predictor:
    active = np.array([draw.active for draw in draws])
    return Predictor(
        draws=np.nonzero(active)[0].copy(),
        directions=np.array([draw.directions for draw in draws])[active],
        tables=np.array([draw.tables for draw in draws])[active],
        fixed_coefficients=np.array([draw.fixed_coefficients for draw in draws]),
        error_variance=float(np.mean([draw.noise for draw in draws])),
        logistic=sample.binary,
    )


def _posterior(
    sample: Sample, basis_size: int, seed: int, chains: int, kept: Ints, progress: Progress
) -> list[Draw]:
    """The draws of each chain after its `kept` sweeps."""
    sweeps, wanted, draws = int(kept[-1]) + 1, set(kept.tolist()), []
    for index in range(chains):
        rng, temperature = stream(seed, 2 + index), 1 + DOUBT / len(sample.y) * index / (chains - 1)
        chain: Chain = (
            LogisticChain(sample, basis_size, rng)
            if sample.binary
            else GaussianChain(sample, basis_size, rng, temperature)
        )
        for sweep in range(sweeps):
            progress(index * sweeps + sweep, chains * sweeps)
            chain.sweep()
            if sweep in wanted:
                draws.append(chain.draw())
    return draws
