"""A method's settings and its cost, for `fam` and for simulations alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.base import Cost
from modelsieve.schemas.fam import FamSpec
from modelsieve.stats.functional.additive import MethodSettings
from modelsieve.stats.functional.auto import BASIS_SIZE, plan
from modelsieve.stats.functional.regression import METHODS

MAX_COEFFICIENTS = 1_000
_OPTIONS = ("lambdas", "smoothing", "bounds", "bandwidths", "sweeps")


def filled_options(spec: FamSpec) -> dict[str, Any]:
    """Return the method's basis size and grids: the spec's own, sorted, or else the defaults."""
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


def fits_cost(n: int, count: int, terms: int, methods: Mapping[str, MethodSettings]) -> Cost:
    """Price one fit by each method, on n rows of `count` scores and so many fixed `terms`.

    The chains are always run, since the bands come from them.
    """
    work = plan(n, terms, methods.get("auto", MethodSettings(BASIS_SIZE)))
    seconds = work.chains * work.passes * (n + 200) * (count + 6 * terms) * 1e-8
    memory = n * (100.0 * count + 40.0 * terms)
    for method, settings in methods.items():
        if method != "auto":
            width = count * settings.basis_size + terms
            seconds += width**2 * (3e-7 * settings.folds + 1e-10 * n)
            memory += 50.0 * (settings.folds + 2) * width**2
    return Cost(seconds, 5e7 + memory)
