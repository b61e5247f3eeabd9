"""A method's settings and its cost, for `fam` and for simulations alike."""

from typing import Any, NamedTuple

import numpy as np

from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.base import Cost
from modelsieve.schemas.fam import FamSpec
from modelsieve.stats.functional.additive import MethodSettings
from modelsieve.stats.functional.auto import BASIS_SIZE, plan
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


def settings_of(spec: FamSpec) -> MethodSettings:
    options = {name: getattr(spec, name) for name in _OPTIONS}
    options = {k: tuple(v) if isinstance(v, list) else v for k, v in options.items()}
    return MethodSettings(
        spec.basis_size or METHODS[spec.method].basis_size, spec.folds, spec.seed, **options
    )


class Extent(NamedTuple):
    """`rarer` counts the curves of the rarer class, for a yes-or-no response."""

    n: int
    components: int
    covariates: int = 0
    rarer: int | None = None


def fit_cost(method: str, settings: MethodSettings, extent: Extent) -> Cost:
    """Of one tuned fit, given the scores."""
    n, count, covariates, _ = extent
    size, rows = count * settings.basis_size, 8.0 * n * (6 * count + 4 * covariates)
    if method == "auto":
        return Cost(_sampling_seconds(settings, extent), 2e7 + rows)
    if method == "fam":
        bandwidths = len(settings.bandwidths or range(15))
        return Cost(4e-4 * (bandwidths + count) + 1e-7 * n * count, 2e7 + rows)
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


def bands_cost(method: str, extent: Extent) -> Cost:
    """A published method first needs the chains that `auto` has run already."""
    n, count, covariates, _ = extent
    seconds = count * (1e-3 + n * (3e-7 + 6e-8 * covariates))
    if method != "auto":
        seconds += _sampling_seconds(MethodSettings(BASIS_SIZE), extent)
    return Cost(seconds, 2e7 + 8.0 * n * (12 * count + 4 * covariates))


def _sampling_seconds(settings: MethodSettings, extent: Extent) -> float:
    n, count, covariates, rarer = extent
    work = plan(rarer or n, 1 + covariates, settings)
    sweeps = work.drawing + sum(sweeps for _, sweeps in work.stages)
    per_sweep = (4 + count / 4) * 4e-8 * settings.basis_size**2
    per_row = 4e-8 + 5e-9 * count + 3e-8 * covariates
    if rarer:
        per_row += 1.4e-7 + 4e-10 * covariates**2
    per_draw = 4e-5 + 2e-8 * n
    return work.chains * (sweeps * per_sweep + work.passes * n * per_row + work.draws * per_draw)
