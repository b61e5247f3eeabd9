"""Checks a functional simulation, and prices it."""

from functools import partial
from itertools import pairwise

import polars as pl

from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.base import Cost, Prepared, Replicated
from modelsieve.kinds.fam.planning import check_size, fits_cost
from modelsieve.kinds.fpca.curves import dense_cost
from modelsieve.kinds.simulate_functional.outcome import (
    draw,
    effects_of,
    settings_of,
    summarise,
    training_size,
)
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.simulate_functional import (
    FunctionalDesign,
    FunctionalSimulation,
    SimulateFunctionalSpec,
)
from modelsieve.stats.functional import simulation

_NOISE = {1: {"sigma": 0.48}, 2: {"sigma": 0.85}, 3: {"snr": 14.0}, None: {"sigma": 1.0}}


def prepare(
    spec: SimulateFunctionalSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[SimulateFunctionalSpec, FunctionalSimulation]:
    spec = _filled(spec, limits)
    run = Replicated(spec.replicates, partial(draw, spec), partial(summarise, spec))
    return Prepared(spec, _cost(spec), run)


def _filled(spec: SimulateFunctionalSpec, limits: Limits) -> SimulateFunctionalSpec:
    design = spec.design
    if spec.replicates > limits.max_replicates:
        raise LimitError(f"replicates: the limit is {limits.max_replicates:,}. Ask for fewer.")
    if design.model is not None and design.components is not None:
        raise InputError("design.components: give your own components or a `model`, not both.")
    if design.sigma is not None and design.snr is not None:
        raise InputError("design.snr: give `snr` or `sigma`, not both.")
    model = (design.model or 1) if design.components is None else None
    eigenvalues = design.eigenvalues or simulation.EIGENVALUES.tolist()
    noise = _NOISE[model] if design.sigma is None and design.snr is None else {}
    design = design.model_copy(update={"model": model, "eigenvalues": eigenvalues, **noise})
    _check_design(design, eigenvalues)
    if training_size(design) < spec.folds:
        raise InputError(
            f"folds: there are only {training_size(design)} training curves. Use fewer."
        )
    spec = spec.model_copy(update={"design": design, "methods": list(dict.fromkeys(spec.methods))})
    for settings in settings_of(spec, 0).values():
        check_size(spec.components, settings.basis_size)
    return spec


def _check_design(design: FunctionalDesign, eigenvalues: list[float]) -> None:
    if any(later > earlier for earlier, later in pairwise(eigenvalues)):
        raise InputError("design.eigenvalues: list them from the largest down.")
    if design.points < len(eigenvalues) + 3:
        raise InputError(
            f"design.points: {len(eigenvalues)} eigenfunctions need at least "
            f"{len(eigenvalues) + 3} points."
        )
    numbers = [effect.component for effect in design.components or ()]
    if repeated := [k for k in numbers if numbers.count(k) > 1]:
        raise InputError(f"design.components: component {repeated[0]} is there twice.")
    effects = effects_of(design)
    if max(effects, default=0) > len(eigenvalues):
        raise InputError(
            f"design.eigenvalues: component {max(effects)} has an effect, but only "
            f"{len(eigenvalues)} eigenvalues are given."
        )
    if not effects and not design.sigma:
        raise InputError("design.sigma: with no effects, give a positive `sigma`.")


def _cost(spec: SimulateFunctionalSpec) -> Cost:
    components = dense_cost(spec.design.n, spec.design.points)
    fits = fits_cost(training_size(spec.design), spec.components, 1, settings_of(spec, 0))
    kept = 64.0 * spec.replicates * len(spec.methods) * (spec.components + 10)
    seconds = spec.replicates * (components.seconds + fits.seconds)
    return Cost(seconds, components.bytes + fits.bytes + kept, queue=True)
