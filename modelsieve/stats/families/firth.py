"""Firth's (1993) estimates, which are finite even where the rows are separated.

They maximise the likelihood times Jeffreys' prior, and so minimise deviance − log det XᵀWX. Along a
separating direction the prior cancels most of the likelihood's curvature, so that scoring alone
would crawl. Its step is corrected by the last few, as in L-BFGS (Nocedal, 1980).
"""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelsieve.stats.families import newton
from modelsieve.stats.families.coupling import jeffreys_scores
from modelsieve.stats.families.glm import Glm, GlmFit, Regression
from modelsieve.stats.kernel import Floats
from modelsieve.stats.linear.basis import FitBasis

_SECANT_CELLS = 3_000_000
"""The secants are vectors of rows, so a tall table keeps fewer of them."""
_NO_GAIN, _HIDDEN_GAIN = 1e-13, 1e-6
"""What a step may still promise at the optimum, and where rounding lets no step gain."""
_SHIFT = 1e-5


class _Point(NamedTuple):
    """An η, with the regression that gave the objective its determinant."""

    eta: Floats
    objective: float
    regression: Regression


class _Secant(NamedTuple):
    """A move of η, and how the scores fell over it."""

    move: Floats
    fall: Floats


def fit_firth(glm: Glm, eta: Floats) -> GlmFit:
    """Fit by Firth's method, from an η that the model can give."""
    steps = _Steps(glm)
    found = newton.minimise(steps.assess(eta), steps.propose)
    eta = found.point.eta
    # Regressing η itself gives its coefficients, with the information that belongs to them.
    errors, weights = glm.family.working(glm.y, eta, glm.data.weights)
    exact, last = glm.regress(eta, 0 * errors, weights), found.point.regression
    solution = replace(exact.solution, rss=last.solution.rss, perfect=False)
    return glm.fit_of(last._replace(solution=solution, eta=eta), found.steps, found.converged)


class _Steps:
    """Proposes quasi-Newton steps, and remembers the last few."""

    def __init__(self, glm: Glm) -> None:
        self._glm = glm
        kept = int(np.clip(_SECANT_CELLS // len(glm.y), 3, 30))
        self._secants: deque[_Secant] = deque(maxlen=kept)
        self._before: tuple[_Point, Floats] | None = None

    def assess(self, eta: Floats) -> _Point:
        regression = self._glm.score_from(eta)
        pivots = regression.solution.r.diagonal()[not self._glm.family.has_intercept :]
        log_det = 2 * float(np.log(np.abs(pivots)).sum())
        return _Point(eta, self._glm.deviance(eta) - log_det, regression)

    def propose(self, here: _Point) -> newton.Step[_Point] | None:
        scores, curvature = self._derivatives(here)
        is_stuck = is_concave = False
        if self._before is not None:
            point, earlier = self._before
            secant = _Secant(here.eta - point.eta, earlier - scores)
            is_stuck = here.objective >= point.objective
            if point is here:
                self._secants.clear()
            elif secant.move @ secant.fall > 0:
                self._secants.append(secant)
            else:
                is_concave = True
        self._before = here, scores
        move = self._direction(here.eta, scores, curvature)
        if scores @ move < (_HIDDEN_GAIN if is_stuck else _NO_GAIN):
            return None
        ceiling = here.objective + 1e-12 * abs(here.objective)
        return newton.Step(
            lambda length: self.assess(here.eta + length * move), ceiling, is_concave
        )

    def _derivatives(self, here: _Point) -> tuple[Floats, Floats]:
        """Return the penalised likelihood's slope in each η, and roughly its curvature."""
        glm, eta, (working, _, solution, _) = self._glm, here.eta, here.regression
        errors, weights = glm.family.working(glm.y, eta, glm.data.weights)
        if glm.family.couples_rows:
            prior = jeffreys_scores(glm.data, solution, glm.family, glm.targets, eta)
            return errors * weights + prior, weights
        # The prior acts as h more rows, where h is the leverage, and adds h/2 · d(log w)/dη.
        leverage = FitBasis(working, solution).leverage(glm.progress)
        above = glm.family.working(glm.y, eta + _SHIFT)[1]
        below = glm.family.working(glm.y, eta - _SHIFT)[1]
        prior = leverage / 2 * np.log(above / below) / (2 * _SHIFT)
        return errors * weights + prior, weights + leverage * (above + below) / 2

    def _direction(self, eta: Floats, scores: Floats, curvature: Floats) -> Floats:
        """Run L-BFGS's two loops around a weighted regression."""
        glm, sizes = self._glm, []
        for move, fall in reversed(self._secants):
            sizes.append(move @ scores / (move @ fall))
            scores = scores - sizes[-1] * fall
        # The secants bring back old scores of rows that have since lost all their curvature.
        rows = glm.family.evaluate(glm.targets, eta)._replace(score=scores, curvature=curvature)
        errors, weights = glm.family.working_at(rows)
        direction = glm.regress(glm.offset, errors, weights, coupled_at=eta).eta - glm.offset
        for move, fall in self._secants:
            direction += (sizes.pop() - fall @ direction / (move @ fall)) * move
        return direction
