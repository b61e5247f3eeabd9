"""This module decides which standard errors a fit reports, and which it shows beside them."""

from dataclasses import dataclass

import numpy as np

from modelsieve import design as designs
from modelsieve.kinds.fit.estimating.checks import ALARM, is_overdispersed
from modelsieve.kinds.fit.estimating.covariance import (
    default_errors,
    errors_for,
    infer,
    known_dependence,
    named_dependence,
)
from modelsieve.kinds.fit.estimating.estimation import Estimate
from modelsieve.kinds.fit.reporting.wording import MANY_LEVELS
from modelsieve.options import StandardErrors
from modelsieve.schemas.fit import AskedErrors
from modelsieve.stats.inference.wald import Inference
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.linear import assumptions
from modelsieve.stats.linear.data import sample_rows
from modelsieve.stats.linear.diagnostics import Residuals

_A_FIFTH = 1.2
_MOST_CELLS, _LEAST_ROWS = 200_000, 4_000
"""A sample of this size shows any unevenness that changes an error by a fifth."""


@dataclass(frozen=True)
class Errors:
    """Errors are of one `kind`, which allows for this `dependence`."""

    kind: StandardErrors
    dependence: designs.Dependence | None
    inference: Inference


@dataclass(frozen=True)
class ChosenErrors:
    """ChosenErrors holds the errors `used`, with any `safer` ones that were not.

    `classical` ones are set where `auto` gave them up.
    """

    used: Errors
    safer: Errors | None = None
    classical: Errors | None = None

    @property
    def settled(self) -> dict[str, object]:
        """The fields of a spec that ask for these errors."""
        fields: dict[str, object] = {"standard_errors": self.used.kind}
        if (related := self.used.dependence) is not None:
            ways = [name for name in (related.cluster, related.second_cluster) if name]
            fields |= {"cluster": ways if len(ways) > 1 else ways[0]} if ways else {}
            fields |= {"time": related.time} if related.time else {}
        return fields


def choose_errors(
    fitted: Estimate,
    rows: Residuals,
    asked: AskedErrors,
    lags: int | None,
    progress: Progress,
) -> ChosenErrors:
    """Compute the errors asked for, and any that the data call for. `auto` may take those."""
    design = fitted.design

    def errors(kind: StandardErrors, dependence: designs.Dependence | None) -> Errors:
        return Errors(kind, dependence, infer(fitted, rows, kind, dependence, lags, progress))

    first = errors(default_errors(design) if asked == "auto" else asked, named_dependence(design))
    related, is_classical = known_dependence(design), first.kind == "classical"
    # Errors that the caller's own clusters or time order call for need no second opinion.
    is_allowed_for = first.kind in ("hac", "survey") and design.suspected is None
    safer = None
    if related is not None and first.kind != "cluster" and not is_allowed_for:
        safer = errors(errors_for(related), related)
    elif is_classical and _overdispersed(fitted, rows):
        safer = errors("hc3", None)
    if asked != "auto" or not fitted.converged:
        return ChosenErrors(first, safer)
    if safer is not None and not (_changes(fitted, first, safer) < _A_FIFTH).all():
        return ChosenErrors(safer, classical=first if is_classical else None)
    if is_classical and _vary_unequally(fitted, rows):
        robust = errors("hc3", first.dependence)
        if (_changes(fitted, first, robust) >= _A_FIFTH).any():
            return ChosenErrors(robust, classical=first)
    return ChosenErrors(first, safer)


def _overdispersed(fitted: Estimate, rows: Residuals) -> bool:
    design = fitted.design
    if fitted.family.fixes_variance(design.y):
        return False
    return is_overdispersed(design.response.diagnostics(fitted.by_row(rows)))


def _changes(fitted: Estimate, usual: Errors, other: Errors) -> Floats:
    """Return how many times larger or smaller each slope's other error is, or NaN if it has none.

    Among a large factor's levels some change by chance, so they count only if nothing else does.
    """
    encoding, first = fitted.design.encoding, int(fitted.solution.intercept)
    own, others = usual.inference.std_errors[first:], other.inference.std_errors[first:]
    is_small = (np.diff(encoding.plain.starts) <= MANY_LEVELS)[encoding.owners[fitted.kept]]
    judged = (own > 0) & (others != 0) & (is_small if is_small.any() else ~np.isnan(others))
    return np.asarray(np.maximum(others[judged] / own[judged], own[judged] / others[judged]))


def _vary_unequally(fitted: Estimate, rows: Residuals) -> bool:
    """Say whether a test finds the errors' variance to change with the columns."""
    design, family, data = fitted.design, fitted.family, fitted.data.uncoded
    if fitted.perfect or not family.has_mean or family.fixes_variance(design.y):
        return False
    if design.weight_type == "frequency" or not data.n_columns:
        return False
    if family.is_least_squares and (test := assumptions.breusch_pagan(rows)) and test.p < ALARM:
        return True
    some, x = sample_rows(data, max(_MOST_CELLS // data.n_columns, _LEAST_ROWS))
    weights = np.ones(len(some)) if data.weights is None else data.weights[some]
    x = (x - fitted.solution.intercept * np.average(x, 0, weights)) * np.sqrt(weights)[:, None]
    x /= np.maximum(np.linalg.norm(x, axis=0), 1e-300)
    errors = rows.weighted[some] / np.sqrt(np.maximum(1 - rows.leverage[some], 0.01))
    influence = x @ np.linalg.pinv(x.T @ x, 1e-12, hermitian=True)
    return assumptions.uneven_influence(influence, errors) < ALARM
