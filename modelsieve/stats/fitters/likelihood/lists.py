"""The compiled passes over a list of models: to fit each from the one before, and to score them.

A separated model keeps its least deviance, but cannot predict from coefficients that are infinite.
Its predictions come from a fit in which each row has h/2 more events, and for a share as many
non-events, where h is its leverage. For the logit and the Poisson that is Firth's (1993) estimate.
"""

from typing import NamedTuple

import numpy as np
from numba import b1, f8, i8

from modelsieve.stats.families.compiled import Loss, Targets
from modelsieve.stats.fitters.gaussian.aliasing import error_without, shortest_solution
from modelsieve.stats.fitters.gaussian.basis import COLUMNS, ZERO, Basis, Columns, empty_basis
from modelsieve.stats.fitters.likelihood import levels, newton
from modelsieve.stats.fitters.likelihood.newton import WORK, Span, Work
from modelsieve.stats.fitters.likelihood.observations import OBSERVATIONS, Observations, evaluate
from modelsieve.stats.kernel import Bools, Floats, kernel, lean, record
from modelsieve.stats.linear.tolerances import FULL_LEVERAGE_BY_INVERSE

_FIRTH_ROUNDS, _FIRTH_TOLERANCE = 12, 0.03
"""These fits only predict, so their leverages need settle only to this share."""


class Results(NamedTuple):
    """Each model's results. `coefficients` end in θ. They and `loo` are written unless empty."""

    deviance: Floats
    loo: Floats
    coefficients: Floats


_RESULTS = record(Results, deviance=f8[::1], loo=f8[::1], coefficients=f8[:, ::1])


@lean(allocates=True)
def _is_separated(rows: Observations, span: Span, work: Work) -> bool:
    """Say whether some direction rests on faint rows alone: the others' leverages fall short."""
    if rows.kernels.profile or not newton.has_faint_rows(rows, work):
        return False
    if rows.kernels.coupling:  # A row that is certain of its class need not be faint.
        return True
    _write_variances(rows, span, work)
    total = 0.0
    for i in range(len(rows.offset)):
        if work.curvature[i] >= newton.FAINT * rows.unit:
            total += work.curvature[i] * work.move[i]
    return total < len(span.columns) + max(rows.n_levels - 1, 0) - 0.5


@lean(allocates=True)
def _write_variances(rows: Observations, span: Span, work: Work) -> None:
    """Write each fitted η's variance to `move`. Times the curvature, that is its leverage."""
    newton.refresh(rows, span, work)
    room = work.levels
    levels.variances(rows, span.x, span.columns, room.weights, work.root, room, work.move)


@lean(allocates=True)
def _fit_firth(rows: Observations, span: Span, theta: float, work: Work) -> None:
    """Leave in `work` the rows' own scores, with the curvatures of the enlarged rows."""
    n, seen = len(rows.offset), rows.targets
    y, prior, leverage = np.empty(n), np.empty(n), np.empty(n)
    table = np.empty((0, 0)) if rows.has_theta else seen.table  # Without it, θ is held.
    enlarged = Observations(
        rows.kernels, Targets(y, prior, seen.constants, seen.codes, table), rows.x, rows.offset,
        rows.deviances, rows.level, rows.unit, False, rows.is_share, rows.codes, rows.n_levels,
    )  # fmt: skip
    # Only the faint rows start afresh. Beside one separated level the leverages are then final.
    for i in range(n):
        leverage[i] = -1.0
        if work.curvature[i] < newton.FAINT * rows.unit:
            work.eta[i] = rows.level + rows.offset[i]
    evaluate(rows, theta, work.eta, work.score, work.curvature)
    for _ in range(_FIRTH_ROUNDS):
        _write_variances(rows, span, work)
        change = 0.0
        for i in range(n):
            h = work.curvature[i] * work.move[i]
            change, leverage[i] = max(change, abs(h - leverage[i]) / (h + 0.01)), h
        if change < _FIRTH_TOLERANCE:
            break
        for i in range(n):
            prior[i] = seen.prior[i] + leverage[i] * rows.unit * rows.is_share
            y[i] = (seen.prior[i] * seen.y[i] + leverage[i] * rows.unit / 2) / prior[i]
        start = evaluate(enlarged, theta, work.eta, work.score, work.curvature)
        newton.minimise(enlarged, span, start, work)
    evaluate(rows, theta, work.eta, work.score, work.trial)


@lean(allocates=True)
def _leave_one_out(
    rows: Observations, sample: Columns, table: Columns, model: Bools, basis: Basis, span: Span,
    theta: float, work: Work,
) -> float:  # fmt: skip
    """Return the leave-one-out deviance, by Rad and Maleki's (2020) approximation with θ held.

    One Newton step away from a row moves its η by −score·variance/(1 − leverage). A row of
    leverage 1 is predicted as least squares would: its level as an average one. That takes the
    model's columns, so if some are not here, the deviance is NaN and so are those rows' `trial`.
    """
    _write_variances(rows, span, work)
    alone = 0
    for i in range(len(rows.offset)):
        leverage = work.curvature[i] * work.move[i]
        work.trial[i] = work.eta[i] - work.score[i] * work.move[i] / (1 - leverage)
        alone += leverage >= FULL_LEVERAGE_BY_INVERSE
    if alone and (sample.starts[1:] == sample.starts[:-1]).any():
        for i in range(len(rows.offset)):
            if work.curvature[i] * work.move[i] >= FULL_LEVERAGE_BY_INVERSE:
                work.trial[i] = np.nan
        evaluate(rows, theta, work.eta, work.score, work.curvature)
        return np.nan
    if alone:
        b, rank = np.zeros(len(table.factor)), len(span.columns)
        aliased = _scatter(table, model, basis, span, work, b)
        free = shortest_solution(sample, table, model, basis, rank, aliased, b)
        for i in range(len(rows.offset)):
            if work.curvature[i] * work.move[i] >= FULL_LEVERAGE_BY_INVERSE:
                shift = error_without(rows.x[:, i], b, free, table, model, basis, rank)
                work.trial[i] = work.eta[i] - shift
    return evaluate(rows, theta, work.trial, work.score, work.curvature).deviance


@lean()
def _scatter(table: Columns, model: Bools, basis: Basis, span: Span, work: Work, b: Floats) -> int:
    """Write the coefficients in their columns' places, and return how many are aliased."""
    newton.amounts_of(span, basis, work.beta, work.step)
    aliased = 1 - len(span.columns)
    for k in range(len(span.columns)):
        b[basis.pivots[k]], basis.along[k] = work.step[k], 0.0
    for term in range(len(model)):
        aliased += (table.starts[term + 1] - table.starts[term]) * model[term]
    return aliased


@kernel((OBSERVATIONS, COLUMNS, COLUMNS, b1[:, ::1], WORK, _RESULTS, i8, f8))
def fit_list(
    rows: Observations, sample: Columns, table: Columns, models: Bools, work: Work, out: Results,
    begin: int, flops: float,
) -> int:  # fmt: skip
    """Fit the models from `begin` on. Return where to go on once about so many `flops` are spent.

    `work` keeps the last fit's η from one call to the next.
    """
    basis, starts = empty_basis(sample, len(work.beta)), sample.starts
    value = Loss(np.inf, 1.0, 1.0, 0.0)
    for k in range(begin, len(models)):
        model, rank = models[k], newton.extend(sample, ZERO, ZERO + 1, basis, ZERO)
        for term in range(len(model)):
            if model[term]:
                rank = newton.extend(sample, starts[term], starts[term + 1], basis, rank)
        span = newton.span_of(rows, sample, basis, rank)
        if k > 0:
            value = evaluate(rows, value.theta, work.eta, work.score, work.curvature)
        if k == 0 or newton.has_faint_rows(rows, work):
            value = newton.start_afresh(rows, work)
        value = newton.minimise(rows, span, value, work)
        out.deviance[k] = max(value.deviance, 0.0)

        if (out.loo.size or out.coefficients.size) and _is_separated(rows, span, work):
            _fit_firth(rows, span, value.theta, work)
        if out.coefficients.size:
            b = out.coefficients[k]
            aliased = _scatter(table, model, basis, span, work, b)
            shortest_solution(sample, table, model, basis, rank, aliased, b)
            b[-1] = value.theta
        if out.loo.size:
            out.loo[k] = _leave_one_out(rows, sample, table, model, basis, span, value.theta, work)
        flops -= len(rows.offset) * (rank + 10) ** 2
        if flops < 0:
            return k + 1
    return len(models)


@kernel((OBSERVATIONS, f8[:, ::1], f8[::1]))
def score_list(rows: Observations, etas: Floats, thetas: Floats) -> Floats:
    """Return each model's deviance on these rows, given its η with the offset, and its θ."""
    deviances, score, curvature = (
        np.empty(len(etas)),
        np.empty(len(rows.offset)),
        np.empty(len(rows.offset)),
    )
    for k in range(len(etas)):
        deviances[k] = max(evaluate(rows, thetas[k], etas[k], score, curvature).deviance, 0.0)
    return deviances
