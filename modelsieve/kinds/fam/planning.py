"""A method's settings and its cost, for `fam` and for simulations alike."""

from typing import Any

import numpy as np

from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.base import Cost
from modelsieve.schemas.fam import FamSpec
from modelsieve.stats.functional.additive import Settings
from modelsieve.stats.functional.auto import BASIS_SIZE, CHAINS, SHORT_CHAINS, SHORT_SWEEPS, SWEEPS
from modelsieve.stats.functional.regression import METHODS

MAX_COEFFICIENTS = 1_000
_OPTIONS = ("lambdas", "smoothing", "bounds", "bandwidths", "sweeps")

# The seconds of a default fit with 5 folds, 20 components and few rows.
_SECONDS = {"csefam": 0.09, "cssfam": 0.012, "ssefam": 0.025, "ada_ssefam": 0.04, "gbefam": 0.07}


def filled_options(spec: FamSpec) -> dict[str, Any]:
    """The method's basis and grids: sorted if the spec gives them, and otherwise the defaults."""
    method = METHODS[spec.method]
    filled: dict[str, Any] = {"basis_size": spec.basis_size or method.basis_size}
    check_size(spec.components, filled["basis_size"])
    for name in _OPTIONS:
        given = getattr(spec, name)
        if name in method.options:
            value = np.asarray(method.options[name]).tolist() if given is None else given
            falling = name == "lambdas"
            filled[name] = sorted(set(value), reverse=falling) if isinstance(value, list) else value
        elif given is not None:
            takers = ", ".join(key for key, other in METHODS.items() if name in other.options)
            raise InputError(
                f"{name}: method {spec.method} has no such option. It belongs to {takers}."
            )
    return filled


def check_size(components: int, basis_size: int) -> None:
    if components * basis_size > MAX_COEFFICIENTS:
        raise LimitError(
            f"basis_size: {components} components of {basis_size} functions make more than "
            f"{MAX_COEFFICIENTS:,} coefficients. Lower one of them."
        )


def settings_of(spec: FamSpec) -> Settings:
    options = {name: getattr(spec, name) for name in _OPTIONS}
    options = {k: tuple(v) if isinstance(v, list) else v for k, v in options.items()}
    return Settings(
        spec.basis_size or METHODS[spec.method].basis_size, spec.folds, spec.seed, **options
    )


def fit_cost(method: str, settings: Settings, n: int, count: int, covariates: int = 0) -> Cost:
    """Of one tuned fit, given the scores."""
    size, rows = count * settings.basis_size, 8.0 * n * (6 * count + 4 * covariates)
    if method == "auto":
        sweep = _sweep_seconds(n, count, settings.basis_size, covariates)
        predicting = 2e-7 * n * count * 5
        return Cost(CHAINS * (settings.sweeps or SWEEPS) * sweep + predicting, 5e7 + rows)
    if method == "fam":
        bandwidths = len(settings.bandwidths or range(15))
        return Cost(1.5e-3 * (bandwidths + count) + 1e-7 * n * count, 2e7 + rows)
    usual = METHODS[method]
    seconds = _SECONDS[method] * settings.folds / 5 * (0.1 + (size / 20 / usual.basis_size) ** 2)
    for name, default in usual.options.items():
        if grid := getattr(settings, name):
            seconds *= 0.2 + 0.8 * len(grid) / (200 if default is None else np.size(default))
    width = size + covariates
    seconds += n * width * (2e-8 + 2e-11 * width)
    return Cost(
        seconds, 5e7 + rows + 48.0 * (settings.folds + 2) * width**2 + 8e3 * settings.folds * size
    )


def bands_cost(method: str, n: int, count: int, covariates: int = 0) -> Cost:
    """A published method first needs short chains, which `auto` has run already."""
    sweeps = 100 + (method != "auto") * SHORT_CHAINS * SHORT_SWEEPS
    seconds = sweeps * _sweep_seconds(n, count, BASIS_SIZE, covariates)
    return Cost(seconds, 5e7 + 8.0 * n * (12 * count + 4 * covariates))


def _sweep_seconds(n: int, count: int, basis_size: int, covariates: int) -> float:
    per_row = count * (8e-9 + 1.5e-9 * covariates + 1.5e-10 * count)
    return 5e-5 + 3e-7 * count * basis_size + n * per_row
