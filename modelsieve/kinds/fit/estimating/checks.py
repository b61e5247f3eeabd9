"""This module tests a fit's assumptions, and whether its effects are straight."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from modelsieve.design import Design, Variable
from modelsieve.kinds.fit.estimating.covariance import known_dependence
from modelsieve.kinds.fit.estimating.estimation import Estimate
from modelsieve.kinds.fit.rows import RowNames
from modelsieve.schemas.fit import Curvature, Diagnostics, HeldOut, Outlier, Test
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear import assumptions
from modelsieve.stats.linear.assumptions import Verdict
from modelsieve.stats.linear.curvature import bends
from modelsieve.stats.linear.data import sample_rows
from modelsieve.stats.linear.diagnostics import Residuals

ALARM = 0.01
"""A test of an assumption earns a sentence below this p-value."""
_MOST_TRIED, _MOST_COLUMNS = 100, 300
_MOST_CELLS, _ROWS = 80_000, (2_000, 20_000)
"""These four bound the search for curves, so that it stays a small part of a fit."""
_STRETCHES_OF_TIME = 40
"""A series is cut into this many groups: enough for a clustered test, and each of them long."""


def normal_scores(fitted: Estimate, mu: Floats) -> Floats:
    """Return the quantile residuals of a fit that is not by least squares."""
    design = fitted.design
    if fitted.perfect or not fitted.df:
        return np.full(design.n_rows, np.nan)
    dispersion = fitted.dispersion / (1.0 if design.precisions is None else design.precisions)
    return fitted.family.quantile_residuals(
        design.y, mu, dispersion=dispersion, trials=design.trials
    )


def diagnose(
    fitted: Estimate,
    rows: Residuals,
    scores: Floats | None,
    *,
    condition_number: float,
    curvature: list[Curvature],
    held_out: HeldOut | None,
    names: RowNames,
) -> Diagnostics:
    """Run the checks that every response shares.

    `scores` should be standard normal: the studentised residuals of least squares, and else the
    quantile residuals, if the family has any.
    """
    design, errors, is_linear = fitted.design, rows.weighted, fitted.family.is_least_squares
    if is_linear and design.row_counts is not None:  # A row that stands for many errs no less.
        errors = rows.raw
        scores = errors / math.sqrt(fitted.dispersion or math.nan)
    outlier, normal, df = None, np.empty(0), fitted.df - 1 if is_linear else None
    if scores is not None and (found := assumptions.largest_outlier(scores, df)):
        ((row, label),) = names.each(design.rows[[found[0]]])
        outlier = Outlier(row=row, label=label, **found[1]._asdict())
    if scores is not None and design.response.has_shape:
        normal = errors if is_linear else scores[np.isfinite(scores)]
    in_order = errors if design.times is None else errors[_time_order(design)]
    steps = in_order[1:] - in_order[:-1]
    return Diagnostics(
        condition_number=condition_number,
        shapiro_wilk=_test(assumptions.shapiro_wilk(normal)),
        jarque_bera=_test(assumptions.jarque_bera(normal)) if len(normal) else None,
        breusch_pagan=_test(assumptions.breusch_pagan(rows))
        if is_linear and design.row_counts is None
        else None,
        outlier=outlier,
        durbin_watson=steps @ steps / (errors @ errors or math.nan),
        curvature=curvature,
        held_out=held_out,
    )


def is_overdispersed(diagnostics: Diagnostics | Mapping[str, Any]) -> bool:
    """Say whether counts vary more than their family allows: clearly, and by enough to matter."""
    found = dict(diagnostics)
    test, ratio = found.get("overdispersion"), found.get("pearson_dispersion")
    return test is not None and test.p is not None and test.p < ALARM and (ratio or 0) > 1.1


def curvature(fitted: Estimate, rows: Residuals, candidates: Design | None) -> list[Curvature]:
    """Test for a curve in each number that enters only straight, or as a candidate not at all.

    The residuals are clear of coded and absorbed factors and the bends are not, which errs toward
    silence.
    """
    design, plain = fitted.design, fitted.plain.uncoded
    if design.n_rows < 3 * design.n_columns + 20 or plain.n_columns > _MOST_COLUMNS:
        return []
    if design.encoding.classes:
        return []
    if fitted.solution.perfect or (fitted.glm is not None and fitted.glm.separated):
        return []
    straight, unused = {v: j for v, j in _straight(design).items() if fitted.kept[j]}, []
    if candidates is not None and np.array_equal(candidates.rows, design.rows):
        used = set(design.encoding.inputs)
        unused = [variable for variable in _straight(candidates) if variable.column not in used]
    tried = [*straight, *unused][:_MOST_TRIED]
    if not tried:
        return []
    size = np.clip(_MOST_CELLS // max(len(tried), plain.n_columns // 3), *_ROWS)
    some, x = sample_rows(plain, int(size))
    source = candidates or design
    own = dict(zip(fitted.plain.uncoded_columns.tolist(), x.T, strict=True))
    columns = np.array(
        [own[straight[v]] if v in straight else source.values(v, some) for v in tried]
    )
    weights = np.ones(len(some)) if fitted.data.weights is None else fitted.data.weights[some]
    return [
        Curvature(column=tried[bend.column].column, p=bend.p, gain=bend.gain)
        for bend in bends(x, columns, rows.raw[some], weights, _groupings(design, some))
    ]


def _straight(design: Design) -> dict[Variable, int]:
    """Return the numbers that have a term of their own and no other form, with their columns."""
    encoding = design.encoding
    forms = Counter(v.column for v in encoding.variables if not v.indicator)
    return {
        variable: start
        for (variable, *rest), start in zip(encoding.terms, encoding.starts, strict=False)
        if not rest and variable.numeric and not variable.has_basis and forms[variable.column] == 1
    }


def _groupings(design: Design, some: Ints) -> list[Ints]:
    """Return ways to divide the rows into groups that are nearly independent of each other."""
    related = known_dependence(design)
    if related is None:
        return []
    if related.times is None or related.groupings:
        return [clusters[some] for clusters in related.groupings]
    return [related.times[some] * _STRETCHES_OF_TIME // int(related.times.max() + 1)]


def _time_order(design: Design) -> Ints:
    assert design.times is not None
    keys = [design.times] if design.clusters is None else [design.times, design.clusters]
    return np.lexsort(keys)


def _test(verdict: Verdict | None) -> Test | None:
    return None if verdict is None else Test(**verdict._asdict())
