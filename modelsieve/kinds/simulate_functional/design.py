"""A checked spec as the simulation takes it."""

import numpy as np

from modelsieve.schemas.simulate_functional import (
    FunctionalDesign,
    SimulateFunctionalSpec,
    TrueEffect,
)
from modelsieve.stats.functional import simulation
from modelsieve.stats.functional.additive import MethodSettings
from modelsieve.stats.functional.regression import METHODS
from modelsieve.stats.functional.simulation import Shape, Truth, signal_variance


def truth_of(design: FunctionalDesign) -> Truth:
    """Of a checked design."""
    effects = effects_of(design)
    sigma = np.sqrt(signal_variance(effects) / design.snr) if design.snr else design.sigma
    eigenvalues = np.array(design.eigenvalues)
    return Truth(
        effects, sigma or 0.0, eigenvalues, design.noise_variance, design.points, design.scores
    )


def effects_of(design: FunctionalDesign) -> dict[int, Shape]:
    def shape(effect: TrueEffect) -> Shape:
        form = (
            simulation.SHAPES[effect.shape]
            if effect.shape
            else simulation.spline(effect.coefficients or [])
        )
        return lambda zeta: effect.scale * form(zeta)

    if design.model is not None:
        return dict(simulation.MODELS[design.model])
    shapes = {effect.component: shape(effect) for effect in design.components or ()}
    return {k: form for k, form in shapes.items() if signal_variance({k: form}) > 1e-24}


def training_size(design: FunctionalDesign) -> int:
    return 2 * design.n // 3


def settings_of(spec: SimulateFunctionalSpec, seed: int) -> dict[str, MethodSettings]:
    return {
        method: MethodSettings(spec.basis_size or METHODS[method].basis_size, spec.folds, seed)
        for method in spec.methods
    }
