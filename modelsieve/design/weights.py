"""This module checks a spec's weights, and settles what they mean."""

import re
from typing import TypeVar

import numpy as np
import polars as pl

from modelsieve.design.building import response_in
from modelsieve.design.encoding import LARGEST
from modelsieve.errors import InputError
from modelsieve.options import WeightType
from modelsieve.responses.base import refuse
from modelsieve.schemas.terms import RegressionSpec
from modelsieve.tables.columns import find_column, numbers, require_numeric

S = TypeVar("S", bound=RegressionSpec)

_COUNTS = re.compile(r"freq|^(n|num|number|counts?|cases|trials|total|fw|fweight)$", re.IGNORECASE)
_SURVEY = re.compile(r"samp|survey|svy|^(pw|pweight|perwt|hhwt)$", re.IGNORECASE)
_MATTERS = 1.2**2
"""Counts of this mean make every error smaller by a fifth than sampling weights do."""


def check_weights(table: pl.DataFrame, name: str) -> str:
    """Return the column as the table spells it, if all its values can be weights."""
    column = require_numeric(find_column(table, name, "weights"), "weights")
    weights = numbers(column, "weights")
    wrong = (weights != 0) & ((weights < 1 / LARGEST) | (weights > LARGEST))
    if wrong.any():
        at = int(np.argmax(wrong))
        rule = "negative" if weights[at] < 0 else f"outside {1 / LARGEST:g} to {LARGEST:g}"
        refuse("weights", column.name, weights[at], at, f"but a weight cannot be {rule}.")
    return column.name


def settle_weights(spec: S, table: pl.DataFrame) -> S:
    """Fill in the `weight_type`. While the family is `auto`, its stand-in decides."""
    if spec.strata is not None and spec.weight_type not in ("auto", "sampling"):
        raise InputError(f"strata: they need sampling weights, not `{spec.weight_type}` ones.")
    if spec.strata is not None:
        return spec.model_copy(update={"weight_type": "sampling"})
    if spec.weights is None:
        return spec
    weights, response = numbers(table.get_column(spec.weights), "weights"), response_in(spec)
    if spec.weight_type == "frequency" and (fractions := weights % 1 > 0).any():
        at, problem = int(fractions.argmax()), "which counts no rows. Are they `sampling` weights?"
        refuse("weights", spec.weights, weights[at], at, problem)
    if spec.weight_type == "precision" and not response.family.has_dispersion:
        raise InputError(
            f"weight_type: the mean of a {response.model_name} fixes its variance, so it has no "
            "`precision` weights. Choose `sampling` or `frequency`."
        )
    if spec.weight_type != "auto":
        return spec
    if response.family.is_least_squares:
        return spec.model_copy(update={"weight_type": "precision"})
    return spec.model_copy(update={"weight_type": _meaning(spec.weights, weights[weights > 0])})


def _meaning(name: str, weights: np.ndarray) -> WeightType:
    if (weights % 1).any() or _SURVEY.search(name):
        return "sampling"
    if _COUNTS.search(name) or weights.sum() <= _MATTERS * len(weights):
        return "frequency"
    raise InputError.offering(
        f"weight_type: the weights in {name!r} are whole numbers. If they count identical rows, "
        f"there are {weights.sum():,.0f}: choose `frequency`. If they come from a survey, there "
        f"are {len(weights):,}: choose `sampling`.",
        "",
        {"weight_type": "frequency"},
        {"weight_type": "sampling"},
    )
