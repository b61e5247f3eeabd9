"""Fitting one model of a search by Newton's method, from wherever the last fit ended.

A search makes millions of small fits, so unlike `families.newton` this one is compiled.
The Hessian is kept for as long as the steps shrink fast. A separated model has no optimum, but its
deviance has a least value, which steps of doubling length soon reach.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import f8

from modelsieve.stats import tiled
from modelsieve.stats.families.compiled import Loss, call_coupling
from modelsieve.stats.fitters.gaussian.basis import ZERO, Basis, Columns, push
from modelsieve.stats.fitters.likelihood import levels
from modelsieve.stats.fitters.likelihood.levels import LEVELS, Levels, empty_levels
from modelsieve.stats.fitters.likelihood.observations import Observations, evaluate
from modelsieve.stats.kernel import Floats, Ints, lean, record

FAINT = 1e-7
"""The curvature, per observation, of a row that a fit takes to be certain."""

_MOST_STEPS, _MOST_HALVINGS, _MOST_DOUBLINGS = 200, 60, 40
_MOST_INFLATION = 1e5
_LEAST_CURVATURE = 1e-200
_FAR, _FLAT = 100.0, 1e-9
"""A move of η this far that gains so little for each unit would only fit the columns' rounding."""


class Work(NamedTuple):
    """A fit: `beta`, each row's `eta`, `score` and `curvature`, and the Hessian's inverse `root`.

    The rest is room. With a large factor, `levels.weights` are those of the Hessian.
    """

    beta: Floats
    eta: Floats
    score: Floats
    curvature: Floats
    root: Floats
    gradient: Floats
    step: Floats
    move: Floats
    trial: Floats
    levels: Levels


WORK = record(Work, **dict.fromkeys(Work._fields, f8[::1]) | {"root": f8[:, ::1], "levels": LEVELS})


class Span(NamedTuple):
    """A model's independent `columns` of `x`. If `rotated`, they are an orthogonal basis's."""

    x: Floats
    columns: Ints
    rotated: bool


def empty_work(rows: Observations, most_rank: int) -> Work:
    beta, gradient, step = np.empty((3, most_rank + 1))
    eta, score, curvature, move, trial = np.empty((5, len(rows.offset)))
    root = np.empty((most_rank + 2, most_rank + 4))
    return Work(beta, eta, score, curvature, root, gradient, step, move, trial, empty_levels(rows))


@lean()
def extend(sample: Columns, first: int, stop: int, basis: Basis, rank: int) -> int:
    """Add those of these columns that are not aliased, and return the new rank."""
    for j in range(first, stop):
        if rank < sample.factor.shape[1] and push(sample, j, basis, rank):
            rank += 1
    return rank


@lean(allocates=True)
def span_of(rows: Observations, sample: Columns, basis: Basis, rank: int) -> Span:
    """The Hessian squares the columns' condition, so nearly collinear ones are rotated first."""
    pivots, inflation = basis.pivots[:rank], 0.0
    for j in range(rank):
        squares = 0.0
        for i in range(sample.factor.shape[1]):
            squares += sample.factor[pivots[j], i] ** 2
        for k in range(j, rank):
            inflation += basis.inverse[k, j] ** 2 * squares
    if inflation < _MOST_INFLATION:
        return Span(rows.x, pivots, False)
    x = np.zeros((rank, len(rows.offset)))
    for k in range(rank):
        tiled.combine(rows.x, pivots[: k + 1], basis.inverse[k], ZERO, x[k])
    return Span(x, np.arange(rank), True)


@lean()
def amounts_of(span: Span, basis: Basis, beta: Floats, out: Floats) -> None:
    """Write the coefficients of the basis's own pivots."""
    for k in range(len(span.columns)):
        out[k] = 0.0 if span.rotated else beta[k]
        for j in range(k + 1 if span.rotated else 0):
            out[j] += beta[k] * basis.inverse[k, j]


@lean()
def refresh(rows: Observations, span: Span, work: Work) -> None:
    """Factor XᵀWX at the rows' present curvatures. That is the Hessian, but for any coupling."""
    _weigh(rows, span, work)
    tiled.inverse_root(work.root, len(span.columns))


@lean()
def _weigh(rows: Observations, span: Span, work: Work) -> None:
    for i in range(len(rows.codes)):
        work.levels.weights[i] = max(work.curvature[i], _LEAST_CURVATURE)
    weights = work.levels.weights if rows.n_levels else work.curvature
    levels.gram(rows, span.x, span.columns, weights, work.levels, work.root)


@lean(allocates=True)
def subtract_coupling(
    rows: Observations, x: Floats, columns: Ints, eta: Floats, gram: Floats
) -> None:
    """Turn XᵀWX into the Hessian, where the family couples its rows.

    An intercept that changes nothing is left its pivot, and so never moves.
    """
    if not rows.kernels.coupling:
        return
    coupled = np.empty((len(columns), len(eta)))
    count = call_coupling(rows.kernels.coupling, (rows.targets, eta, x, columns, coupled))
    ones = np.empty(count)
    for i in range(count):
        ones[i] = 1.0
    tiled.subtract_gram(coupled, ones, gram)


@lean()
def _solve(rows: Observations, span: Span, scores: Floats, work: Work, out: Floats) -> float:
    """Write Newton's step for these scores, and return what it promises."""
    room = work.levels
    gain = levels.correlate(rows, span.x, span.columns, room.weights, scores, room, work.gradient)
    return gain + tiled.solve(work.root, len(span.columns), work.gradient, out)


@lean()
def _predict(rows: Observations, span: Span, work: Work) -> None:
    room = work.levels
    levels.predict(rows, span.x, span.columns, work.beta, room.weights, room.step, room, work.eta)


@lean()
def start_afresh(rows: Observations, work: Work) -> Loss:
    """Move to nearly the model with no terms, and return the loss there."""
    for i in range(len(rows.offset)):
        work.eta[i] = rows.level + rows.offset[i]
    return evaluate(rows, 1.0, work.eta, work.score, work.curvature)


@lean()
def has_faint_rows(rows: Observations, work: Work) -> bool:
    """Say whether a fit may be separated, and so is no place to start another from."""
    count = 0
    for i in range(len(rows.offset)):
        count += 0 < work.curvature[i] < FAINT * rows.unit
    return count > 0


@lean()
def minimise(rows: Observations, span: Span, start: Loss, work: Work) -> Loss:
    """Fit the model. `work` holds the rows at `start`, whose η may be another model's."""
    x, columns, size, room = span.x, span.columns, len(span.columns), work.levels
    value, stale = _enter(rows, span, start, work)
    # The dearer a Hessian is beside a step, the more slowly steps may shrink before it is renewed.
    slow, last = min((size / 100) ** 2, 0.05), np.inf
    for _ in range(_MOST_STEPS):
        decrement = _solve(rows, span, work.score, work, work.step)
        negligible = tolerance(rows, value.deviance)
        if stale or decrement > max(slow * last, negligible):
            _weigh(rows, span, work)
            subtract_coupling(rows, x, columns, work.eta, work.root)
            tiled.inverse_root(work.root, size)
            if rows.n_levels:
                decrement = _solve(rows, span, work.score, work, work.step)
            else:
                decrement = tiled.solve(work.root, size, work.gradient, work.step)
        for i in range(len(work.move)):
            work.move[i] = 0.0
        levels.combine(rows, x, columns, work.step, room.weights, room.step, room, work.move)
        before, distance = value, _length(work.move)
        if _is_flat(rows, decrement + value.gain, distance):
            break
        length, value = _search_line(rows, before, decrement, distance, work)
        for j in range(size):
            work.beta[j] += length * work.step[j]
        if decrement + before.gain < negligible or not value.deviance < before.deviance:
            break
        stale, last = length != 1, decrement
    return value


@lean()
def tolerance(rows: Observations, deviance: float) -> float:
    """Return a change that matters to no score. With a dispersion a deviance has no set scale."""
    return 1e-12 * abs(deviance) + rows.unit * (1e-16 if rows.kernels.profile else 1e-10)


@lean()
def _enter(rows: Observations, span: Span, start: Loss, work: Work) -> tuple[Loss, bool]:
    """Regress the working response on the model. Also say whether the Hessian is of no more use."""
    x, columns = span.x, span.columns
    for i in range(len(rows.offset)):
        work.move[i] = work.curvature[i] * (work.eta[i] - rows.offset[i]) + work.score[i]
    refresh(rows, span, work)
    _solve(rows, span, work.move, work, work.beta)
    _predict(rows, span, work)
    value = evaluate(rows, start.next_theta, work.eta, work.score, work.curvature)
    if value.deviance <= 1.05 * start.deviance:
        return value, rows.kernels.coupling != 0
    null = start_afresh(rows, work)
    if value.deviance < null.deviance:
        _predict(rows, span, work)
        return evaluate(rows, value.theta, work.eta, work.score, work.curvature), True
    for j in range(len(columns)):
        work.beta[j] = 0.0
    work.beta[0] = rows.level / x[columns[0], 0]
    return null, True


@lean()
def _search_line(
    rows: Observations, start: Loss, decrement: float, distance: float, work: Work
) -> tuple[float, Loss]:
    """Move η and θ along the step to where the deviance is lower, and return the step's length."""
    length, allowed = 1.0, start.deviance + tolerance(rows, start.deviance)
    value = _try(rows, start, length, work)
    for halvings in range(1, _MOST_HALVINGS + 1):
        if value.deviance <= allowed:
            break
        length = length / 2 if halvings < _MOST_HALVINGS else 0.0
        value = _try(rows, start, length, work)
    # Under separation a step gains 1.26 times what it promised, and a longer one gains more.
    if length == 1 and allowed - value.deviance > 1.2 * (decrement + start.gain) > 0:
        for _ in range(_MOST_DOUBLINGS if decrement > allowed - start.deviance else 0):
            further = _try(rows, start, 2 * length, work)
            gain = value.deviance - further.deviance
            if not gain > allowed - start.deviance or _is_flat(rows, gain, length * distance):
                value = _try(rows, start, length, work)
                break
            length, value = 2 * length, further
    for i in range(len(work.eta) if length else 0):
        work.eta[i] = work.trial[i]
    return length, value


@lean()
def _length(values: Floats) -> float:
    squares = 0.0
    for i in range(len(values)):
        squares += values[i] ** 2
    return math.sqrt(squares)


@lean()
def _is_flat(rows: Observations, gain: float, distance: float) -> bool:
    return distance > _FAR and gain < _FLAT * rows.unit * distance


@lean()
def _try(rows: Observations, start: Loss, length: float, work: Work) -> Loss:
    for i in range(len(work.eta)):
        work.trial[i] = work.eta[i] + (length * work.move[i] if length else 0.0)
    theta = start.theta * (start.next_theta / start.theta) ** min(length, 1.0)
    return evaluate(rows, theta, work.trial, work.score, work.curvature)
