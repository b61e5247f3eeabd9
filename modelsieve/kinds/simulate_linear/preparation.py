"""This module checks a linear `simulate` spec, and estimates what it will cost."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from modelsieve.design import check_terms, rows_left
from modelsieve.design.response import check_lacks, check_link
from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, Prepared, Replicated
from modelsieve.kinds.select.checks import check_replicates, check_search
from modelsieve.kinds.select.cost import job_cost, search_seconds
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.tally import QUEUED_FROM
from modelsieve.kinds.simulate_linear.outcome import draw, summarise, truth_of
from modelsieve.responses.registry import NAMES, response_of, response_type
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.simulate_linear import (
    LinearDesign,
    LinearSimulation,
    SimulateLinearSpec,
)
from modelsieve.stats.simulation import Normal, Truth
from modelsieve.words import listing

_DEFAULT_ROWS = 100
_USUAL_NOISE = {"censored": 0.3, "classes": 3}
"""Any other is 1 by default."""
_LARGEST_LOG_MEAN = 25


def prepare(
    spec: SimulateLinearSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[SimulateLinearSpec, LinearSimulation]:
    check_replicates(spec.replicates, limits)
    given = spec.design
    _check_source(given)
    table = _table(given, table)
    named = table.columns if given.predictors is None else given.predictors
    predictors, design = check_terms(table, named, limits, "design.predictors")
    intercept, coefficients = _coefficients(given, design.encoding.names)
    filled = _response(given) | {"intercept": float(intercept), "coefficients": coefficients}
    classes = range(1, (given.model_copy(update=filled).classes or 0) + 1)
    response = response_of(given.family, given.link, classes=classes)
    encoding = replace(design.encoding, classes=response.compared_classes)
    design = replace(design, response=response, encoding=encoding)
    if given.dataset is None:
        filled["n"] = n = given.n or _DEFAULT_ROWS
        rows = f"`design.n` is {n:,}"
    else:
        filled["predictors"], n, rows = predictors, design.n_rows, rows_left(design)
    spec = spec.model_copy(update={"design": given.model_copy(update=filled)})
    spec, procedure = check_search(spec, table, predictors, design, n, rows)
    if design.family.link == "log":
        _check_means(truth_of(spec.design, procedure))
    run = Replicated(
        spec.replicates, partial(draw, spec, procedure), partial(summarise, spec, procedure)
    )
    return Prepared(spec, _cost(spec, procedure), run)


def _cost(spec: SimulateLinearSpec, procedure: Procedure) -> Cost:
    plan = procedure.plan.for_repeats()
    drawing = 1e-3 + 1e-8 * procedure.n * procedure.width
    return job_cost(
        procedure,
        spec.replicates * (drawing + search_seconds(procedure, plan)),
        copies=4,
        held=spec.replicates * len(plan.criteria) * (200 + 10 * len(procedure.candidates)),
        queue=spec.replicates >= QUEUED_FROM,
    )


def _check_source(design: LinearDesign) -> None:
    if design.dataset is not None:
        if design.n is not None or design.correlation:
            field = "correlation" if design.n is None else "n"
            raise InputError(f"design.{field}: it describes a drawn X. Leave it or `dataset` out.")
    elif design.predictors is not None:
        raise InputError("design.predictors: they are a dataset's. Give `design.dataset` too.")
    elif isinstance(design.coefficients, dict):
        raise InputError("design.coefficients: a drawn X needs a list, with one value per column.")
    elif design.structure == "equal" and design.correlation < 0:
        raise InputError("design.correlation: with the `equal` structure it cannot be negative.")


def _response(design: LinearDesign) -> dict[str, object]:
    """Fill in the link, and the field that says how noisy the family is."""
    response = response_type(design.family)
    check_lacks(response, {}, "simulate")
    check_link(response, design.link, "design.link")
    for owner in NAMES:
        field = response_type(owner).noise_field
        if field is None or field == response.noise_field:
            continue
        if getattr(design, field) != LinearDesign.model_fields[field].default:
            raise InputError(
                f"design.{field}: it describes a `{owner}` response, and `design.family` is "
                f"`{design.family}`. Change one of them."
            )
    filled: dict[str, object] = {"link": design.link or response.family_type.links[0]}
    if response.noise_field is not None:
        given = getattr(design, response.noise_field)
        filled[response.noise_field] = (
            _USUAL_NOISE.get(response.noise_field, 1) if given is None else given
        )
    return filled


def _check_means(truth: Truth) -> None:
    x, beta = truth.x, truth.beta[None]
    if isinstance(x, Normal):
        eta = truth.intercept + np.array([-4.0, 4.0]) * np.sqrt(x.covariance(beta, beta))
    else:
        eta = truth.intercept + x @ truth.beta
    if abs(farthest := eta[np.abs(eta).argmax()]) > _LARGEST_LOG_MEAN:
        raise InputError(
            f"design.coefficients: they are on the log scale, where they give some rows a mean of "
            f"exp({farthest:.3g}). Keep intercept + Xβ within ±{_LARGEST_LOG_MEAN}."
        )


def _coefficients(design: LinearDesign, names: list[str]) -> tuple[float, list[float]]:
    """Return the intercept, and a coefficient for each column."""
    given = design.coefficients
    if isinstance(given, dict):
        if unknown := sorted(given.keys() - {"intercept", *names}):
            raise InputError(
                f"design.coefficients: X has no column {unknown[0]!r}. It has {listing(names)}."
            )
        return given.get("intercept", design.intercept), [given.get(name, 0.0) for name in names]
    if design.intercept is True and len(given) == len(names) + 1:
        return given[0], given[1:]
    if len(given) != len(names):
        raise InputError(
            f"design.coefficients: there are {len(given):,}, but X has {len(names):,} columns "
            f"({listing(names)}). Give one for each; the intercept is `design.intercept`."
        )
    return design.intercept, given


def _table(design: LinearDesign, table: pl.DataFrame) -> pl.DataFrame:
    """Return the dataset, or for a drawn X two rows that give its terms their names."""
    if design.dataset is not None:
        return table
    names = [f"x{j + 1}" for j in range(len(design.coefficients))]
    return pl.DataFrame(np.tile([[0.0], [1.0]], len(names)), schema=names, orient="row")
