"""The last origin's regression, told in full by the `prune` job."""

import math
from collections.abc import Container

import numpy as np
import polars as pl

from modelsieve.kinds import prune
from modelsieve.kinds.base import Outcome
from modelsieve.kinds.fit.influence import influence_table
from modelsieve.kinds.forecast.panel import Panel
from modelsieve.schemas.forecast import Drivers
from modelsieve.schemas.prune import PruneOptions, PruneSpec, Pruning
from modelsieve.schemas.terms import Log, column_of, label
from modelsieve.stats.kernel import Progress
from modelsieve.stats.panel.regression import Equation
from modelsieve.tables.keys import as_labels
from modelsieve.words import listing


def drivers(panel: Panel, equation: Equation, progress: Progress) -> Outcome[Drivers]:
    """Rows are numbered as in the table, by the row of each unit's response."""
    spec, t = panel.spec, len(panel.rows) - 2
    terms, offered = spec.predictors or [], equation.offered.tolist()
    rows, earlier = panel.rows[t, equation.fitted], panel.rows[t - 1, equation.fitted]
    columns = {
        name: panel.table.get_column(name)[earlier]
        for name in panel.encoding.subset(offered).inputs
    }
    # The response may be its own lagged predictor, and a predictor may be called "unit".
    name = column_of(spec.response)
    target = _unused(name, columns)
    columns[target] = panel.table.get_column(name)[rows]
    unit = _unused("unit", columns)
    columns[unit] = as_labels(panel.table.get_column(spec.label or spec.unit)[rows])
    across_units = PruneSpec.model_construct(
        dataset=spec.dataset,
        response=Log(log=target) if isinstance(spec.response, Log) else target,
        predictors=[terms[i] for i in offered],
        label=unit,
        **{option: getattr(spec, option) for option in PruneOptions.model_fields},
    )
    pruned = prune.run(across_units, pl.DataFrame(columns), progress)

    fields = dict(pruned.result)
    fields["removals"] = [
        removal.model_copy(update={"row": int(rows[removal.row - 1]) + 1})
        for removal in pruned.result.removals
    ]
    fit = pruned.result.fit
    if outlier := fit.diagnostics.outlier:
        outlier = outlier.model_copy(update={"row": int(rows[outlier.row - 1]) + 1})
        diagnostics = fit.diagnostics.model_copy(update={"outlier": outlier})
        fields["fit"] = fit.model_copy(update={"diagnostics": diagnostics})
    result = Drivers(
        **fields,
        period=panel.period(t),
        predictor_period=panel.period(t - 1),
        left_out=[label(term) for i, term in enumerate(terms) if i not in offered],
        residual_correlation=equation.correlation,
        residual_weights=equation.weights.tolist(),
        sentences=_sentences(pruned.result, name),
    )
    tables = {
        key: frame.with_columns(row=rows[frame.get_column("row").to_numpy() - 1] + 1)
        for key, frame in pruned.tables.items()
    }
    return Outcome(
        result, _warnings(result, influence_table(pruned.result.fit, pruned.tables)), tables
    )


def _unused(name: str, taken: Container[str]) -> str:
    return _unused(f"{name} (next)", taken) if name in taken else name


def _sentences(pruning: Pruning, response: str) -> list[str]:
    slopes = sorted(pruning.fit.coefficients[1:], key=lambda c: -abs(c.standardized or 0))
    if not pruning.terms and not pruning.steps:
        return ["There are no predictors to use, so the regression is only the units' average."]
    if not slopes:
        return [f"No predictor explains how {response} differs across units one period later."]
    return [
        f"The drivers, which explain {pruning.fit.r2 or 0:.1%} of how {pruning.fit.response} "
        f"differs across units one period later: {listing(pruning.terms)}.",
        *(coefficient.meaning for coefficient in slopes),
    ]


def _warnings(result: Drivers, influence: pl.DataFrame) -> list[str]:
    """Those of `prune` number rows within one period, so what matters here is said afresh."""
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
    if any(math.isinf(step.value or 0) for step in result.steps):
        found.append("In `drivers`, a step's value is null where other terms determine that term.")
    scores = [*dict(result.fit.scores).values(), result.residual_correlation]
    if not np.isfinite(np.array(scores, float)).all() or influence["cook"].has_nulls():
        found.append(
            "In `drivers`, some measures are null: the fit is perfect, has barely more units than "
            "terms, or passes through a unit whatever its response."
        )
    return found
