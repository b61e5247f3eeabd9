"""A generalised linear model to be fitted, the regressions that step toward it, and its fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from modelsieve.stats.families.compiled import Targets
from modelsieve.stats.families.coupling import decoupled
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Bools, Floats, Ints, Progress
from modelsieve.stats.linear.data import Data, with_response
from modelsieve.stats.linear.least_squares import Solution, Triangle, reduce, solve
from modelsieve.stats.linear.products import fitted_values

Sweep = Callable[[Data], Data]
"""Removes absorbed effects from X and y, under the data's weights."""


class Regression(NamedTuple):
    """One weighted regression of a working response, and the η that it proposes."""

    working: Data
    triangle: Triangle
    solution: Solution
    eta: Floats


@dataclass(frozen=True)
class GlmFit:
    """`solution` is the last weighted regression, of `working`, whose `triangle` has every column.

    So it has the coefficients, what is aliased, and (XᵀWX)⁻¹. `family` has the estimated θ.
    Under separation the fit is Firth's. `certain` is then −1 or +1 for the rows whose η maximum
    likelihood would drive to that infinity, and `runaway` marks the columns of X that it would use.
    """

    family: Family
    solution: Solution
    triangle: Triangle
    working: Data
    eta: Floats
    deviance: float
    iterations: int
    converged: bool
    certain: Ints | None = None
    runaway: Bools | None = None

    @property
    def separated(self) -> bool:
        return self.certain is not None


@dataclass(frozen=True)
class Glm:
    """A model of y on the X of `data`, whose weights are the prior weights."""

    family: Family
    data: Data
    y: Floats
    offset: Floats
    sweep: Sweep | None
    progress: Progress

    @cached_property
    def targets(self) -> Targets:
        return self.family.targets(self.y, self.data.weights)

    def regress(
        self, eta: Floats, errors: Floats, weights: Floats, coupled_at: Floats | None = None
    ) -> Regression:
        """Regress η + errors on X. Coupled rows are coupled as at η, or as at `coupled_at`."""
        target = eta + errors
        plain = working = replace(with_response(self.data, target - self.offset), weights=weights)
        if self.sweep is not None:
            plain = working = self.sweep(plain)
        if self.family.couples_rows:
            at = eta if coupled_at is None else coupled_at
            working, triangle = decoupled(
                plain, errors, self.family, self.targets, at, self.progress
            )
        else:
            triangle = reduce(working, self.progress)
        solution = solve(triangle)
        fitted, response = fitted_values(plain, solution)
        fitted += self.offset if self.sweep is None else target - response
        return Regression(working, triangle, solution, fitted)

    def score_from(self, eta: Floats) -> Regression:
        """Take one step of Fisher's scoring, whose regression has the expected information."""
        return self.regress(eta, *self.family.working(self.y, eta, self.data.weights))

    def deviance(self, eta: Floats) -> float:
        return max(self.family.evaluate(self.targets, eta).objective, 0.0)

    def with_family(self, family: Family) -> "Glm":
        return self if family == self.family else replace(self, family=family)

    def fit_of(self, last: Regression, iterations: int, converged: bool) -> GlmFit:
        return GlmFit(
            family=self.family,
            solution=last.solution,
            triangle=last.triangle,
            working=last.working,
            eta=last.eta,
            deviance=self.deviance(last.eta),
            iterations=iterations,
            converged=converged,
        )
