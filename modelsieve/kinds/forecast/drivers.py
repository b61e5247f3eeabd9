"""The last origin's regression, told in full as `prune` tells one."""

import math
from collections.abc import Container

import numpy as np
import polars as pl

from modelsieve.design import build_design
from modelsieve.kinds.base import Outcome
from modelsieve.kinds.fit.influence import influence_table
from modelsieve.kinds.fit.rows import RowNames
from modelsieve.kinds.forecast.panel import Panel
from modelsieve.kinds.prune.outcome import prune_design
from modelsieve.kinds.select.findings import evidence_sentences
from modelsieve.schemas.forecast import Drivers
from modelsieve.schemas.prune import Pruning
from modelsieve.schemas.terms import Log, column_of, label
from modelsieve.stats.kernel import Progress
from modelsieve.stats.panel.regression import Equation
from modelsieve.words import listing


def drivers(panel: Panel, equation: Equation, progress: Progress) -> Outcome[Drivers]:
    """Prune the last origin's regression again, to report it in full.

    Rows are numbered as in the table, by the row of each unit's response.
    """
    spec, t = panel.spec, len(panel.rows) - 2
    terms, offered = spec.predictors or [], equation.offered.tolist()
    rows, earlier = panel.rows[t, equation.fitted], panel.rows[t - 1, equation.fitted]
    columns = {
        name: panel.table.get_column(name)[earlier]
        for name in panel.encoding.subset(offered).inputs
    }
    # The response may be its own lagged predictor.
    name = column_of(spec.response)
    target = _unused(name, columns)
    columns[target] = panel.table.get_column(name)[rows]
    across_units = pl.DataFrame(columns)
    labels = panel.table.get_column(spec.label)[rows] if spec.label else None
    pruned = prune_design(
        lambda response, terms, rows: build_design(across_units, response, terms, rows=rows),
        Log(log=target) if isinstance(spec.response, Log) else target,
        [terms[i] for i in offered],
        spec,
        names=RowNames(labels, rows + 1),
        progress=progress,
    )
    result = Drivers(
        **dict(pruned.result),
        period=panel.period(t),
        predictor_period=panel.period(t - 1),
        left_out=[label(term) for i, term in enumerate(terms) if i not in offered],
        residual_correlation=equation.correlation,
        residual_weights=equation.weights.tolist(),
        sentences=_sentences(pruned.result, name),
    )
    influence = influence_table(pruned.result.fit, pruned.tables)
    return Outcome(result, _warnings(result, influence), pruned.tables)


def _unused(name: str, taken: Container[str]) -> str:
    return _unused(f"{name} (next)", taken) if name in taken else name


def _sentences(pruning: Pruning, response: str) -> list[str]:
    """Word the regression. What can be relied on comes first, and only that is explained."""
    slopes = sorted(pruning.fit.coefficients[1:], key=lambda c: -abs(c.standardized or 0))
    if not pruning.terms and not pruning.steps:
        return ["There are no predictors to use, so the regression is only the units' average."]
    if not slopes:
        return [f"No predictor explains how {response} differs across units one period later."]
    evidence = []
    if pruning.averaging is not None:
        first, *rest = evidence_sentences(pruning.averaging, [])
        lead = f"Of the predictors of how {response} differs across units"
        evidence = [f"{lead}, {first[0].lower()}{first[1:]}", *rest]
        sure = pruning.averaging.established or []
        labels = [f"log({term})" if term in pruning.logged else term for term in sure]
        slopes = [coefficient for coefficient in slopes if coefficient.term in labels]
    return [
        *evidence,
        f"The regression keeps {listing(pruning.terms)}, and explains {pruning.fit.r2 or 0:.1%} of "
        f"how {pruning.fit.response} differs across units one period later.",
        *(coefficient.meaning for coefficient in slopes),
    ]


def _warnings(result: Drivers, influence: pl.DataFrame) -> list[str]:
    """Return the regression's warnings that bear on a forecast, in place of those of `prune`."""
    found = []
    if result.left_out:
        found.append(
            "The latest regression leaves out these predictors, which miss too many values in "
            f"the last three periods: {listing(result.left_out)}."
        )
    if result.vif_first:
        found.append(
            "There are too few units for all the predictors, so the regression dropped terms by "
            "VIF first. Other terms might have served as well."
        )
    if determined := [step.term for step in result.steps if math.isinf(step.value or 0)]:
        found.append(
            f"The regression cannot judge {listing(determined)}: each is the "
            "same in all units, or is determined by the other predictors."
        )
    scores = [*dict(result.fit.scores).values(), result.residual_correlation]
    if not np.isfinite(np.array(scores, float)).all() or influence["cook"].has_nulls():
        found.append(
            "Some measures of the regression are empty: it is perfect, has barely more units than "
            "terms, or passes through a unit whatever its response."
        )
    return found
