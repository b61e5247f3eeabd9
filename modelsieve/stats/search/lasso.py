"""The active sets along the lasso's path, by least angle regression (Efron and others, 2004).

A term of several columns is orthonormalised and enters whole, when its mean squared correlation
with the residual catches up (group LARS; Yuan and Lin, 2006). Kept terms are not penalised.
"""

import math

import numpy as np
from scipy import linalg

from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.tolerances import COLLINEAR
from modelsieve.stats.search.fitter import PYTHON_CALL, LeastSquares

_STEPS_PER_TERM = 8


def lasso_path(fitter: LeastSquares, budget: float = math.inf) -> Bools:
    """Return the model on each stretch of the path, with the parents that its interactions need.

    The path stops early once `budget` flops are spent.
    """
    terms, perfect_rss = fitter.candidates, fitter.perfect_deviance
    x, residual = _standardised(fitter)
    first, single = terms.starts[:-1] - 1, terms.widths == 1
    model, coefficients = terms.smallest.copy(), np.zeros(len(x))
    path, rank = [model.copy()], 0
    if terms.most == terms.kept:
        return np.array(path)

    def by_term(values: Floats) -> Floats:
        return np.add.reduceat(values, first)

    waiting = ~model & (by_term(np.einsum("ji,ji->j", x, x)) > 1e-16)
    pull = by_term((x @ residual) ** 2) * waiting
    level, term = pull.max(), int(np.argmax(pull >= pull.max() * (1 - 1e-12)))
    for _ in range(_STEPS_PER_TERM * terms.most):
        fitter.tick()
        budget -= PYTHON_CALL + 8 * x.size + 2 * len(residual) * rank**2
        if level <= perfect_rss or budget < 0:
            break
        model[term] = not model[term]
        waiting[term] = not model[term]
        active = terms.columns(model & ~terms.smallest) - 1
        direction, _, new_rank, _ = linalg.lstsq(
            x[active].T, residual, cond=COLLINEAR, check_finite=False, lapack_driver="gelsy"
        )
        if model[term] and new_rank == rank:
            # The term adds no rank, so it stays out for good.
            model[term] = False
            active = terms.columns(model & ~terms.smallest) - 1
            direction = linalg.lstsq(x[active].T, residual)[0]
        elif model.sum() > terms.most:
            break
        else:
            path.append(model.copy())
        rank, move = new_rank, direction @ x[active]

        # A step α scales the active correlations by 1 − α. Find where each other term meets them.
        now, change = x @ residual, x @ move
        a, b, c = (by_term(u * v) - level for u, v in ((change, change), (now, change), (now, now)))
        root = np.sqrt(np.maximum(b * b - a * c, 0.0))
        slopes = np.zeros(len(x))
        slopes[active] = direction
        with np.errstate(divide="ignore", invalid="ignore"):
            meets = np.maximum(np.where(b > 0, (b + root) / a, c / (b - root)), 0.0)
            vanishes = -coefficients[first] / slopes[first]
        steps = np.where(waiting & (meets >= 0), meets, np.inf)
        steps = np.where(model & single & (vanishes > 1e-12), vanishes, steps)
        term = int(np.argmax(steps <= steps.min() * (1 + 1e-9)))
        if steps[term] >= 1 - 1e-9:
            break
        coefficients += steps[term] * slopes
        coefficients[first[term]] = 0.0
        residual = residual - steps[term] * move
        level *= (1 - steps[term]) ** 2
    models = terms.with_parents(np.array(path))
    return models[terms.allows(models)]


def _standardised(fitter: LeastSquares) -> tuple[Floats, Floats]:
    """Return X and y, centred and clear of the kept terms. Each term has a length of 1."""
    terms, factor = fitter.candidates, fitter.factors[0]
    ones = factor[0] / np.linalg.norm(factor[0])
    z = factor[1:] - np.outer(factor[1:] @ ones, ones)
    lengths = np.linalg.norm(z[:-1], axis=1)
    z[:-1] /= np.where(lengths > fitter.negligible[1:-1], lengths, np.inf)[:, None]
    for term in np.flatnonzero(terms.widths > 1):
        own = z[terms.starts[term] - 1 : terms.starts[term + 1] - 1]
        basis = linalg.orth(own.T, COLLINEAR).T
        own[:] = 0.0
        own[: len(basis)] = basis / np.sqrt(max(len(basis), 1))
    if terms.kept:
        basis = linalg.orth(z[: terms.starts[terms.kept] - 1].T, COLLINEAR)
        z -= (z @ basis) @ basis.T
    return z[:-1], z[-1]
