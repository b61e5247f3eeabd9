"""The `prune` kind."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from modelsieve.design import Design, Variable, build_design, check_regression, rows_left
from modelsieve.design.encoding import level_names
from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, Kind, Outcome, Prepared
from modelsieve.kinds.fit import check_width, fit_cost, fit_design, predict
from modelsieve.kinds.prune.report import report
from modelsieve.schemas.fit import Fit
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.prune import PruneOptions, PruneSpec, Pruning, Removal, Standardized, Step
from modelsieve.schemas.terms import Log, Response, Term, column_of, label, parts
from modelsieve.stats.kernel import Progress
from modelsieve.stats.linear.diagnostics import influence
from modelsieve.stats.linear.least_squares import Triangle
from modelsieve.stats.linear.prune import MIN_ROWS, Pruned, Rules, needs_log, prune
from modelsieve.tables.columns import column_type, find_column, unnamed


def check(spec: PruneSpec, table: pl.DataFrame, limits: Limits) -> PruneSpec:
    names = None if spec.label is None else find_column(table, spec.label, "label").name
    spec, design = check_regression(spec, table, limits, reserved=[] if names is None else [names])
    check_width(design)
    if design.n_rows < MIN_ROWS:
        raise InputError(f"predictors: {rows_left(design)}, and at least {MIN_ROWS} are needed.")
    if spec.max_vif is None and design.n_rows <= design.n_columns + 1:
        raise InputError(
            f"max_vif: too few rows for {design.n_columns + 1:,} coefficients: "
            f"{rows_left(design)}. Set `max_vif`, so that terms are dropped first, or use fewer."
        )
    return spec.model_copy(update={"label": names})


def cost(spec: PruneSpec, table: pl.DataFrame) -> Cost:
    design = build_design(table, spec.response, spec.predictors, spec.weights)
    n, p = design.n_rows, design.n_columns
    one = fit_cost(n, min(n, p))
    return Cost(
        1.4 * one.seconds + p * (1e-4 + 2e-9 * p * min(n, p)),
        1.5 * one.bytes + 50.0 * p * min(n, p),
    )


def rules_of(options: PruneOptions) -> Rules:
    return Rules(options.max_cook, options.max_vif, options.min_t)


def run(spec: PruneSpec, table: pl.DataFrame, progress: Progress) -> Outcome[Pruning]:
    logged = _to_log(spec, table)
    response: Response = Log(log=logged[0]) if spec.response in logged else spec.response
    asked = spec.predictors or []
    terms: list[Term] = [Log(log=t) if isinstance(t, str) and t in logged else t for t in asked]
    design = build_design(table, response, terms, spec.weights)
    encoding = design.encoding
    pruned = prune(design.data, rules_of(spec), encoding.owners, encoding.parents, progress)

    kept = pruned.terms.tolist()
    triangle: Triangle | None = pruned.triangle.subset(encoding.columns(kept))
    final = design.subset(kept)
    if len(pruned.removed):
        # A removed row may have been the last of its level, so the levels are learnt again.
        rows = np.delete(design.rows, pruned.removed)
        again = build_design(table, response, terms, spec.weights, rows=rows)
        final, triangle = again.subset(kept), None
    last = len(terms)
    fitted = fit_design(final, triangle=triangle, progress=lambda _, __: progress(last, last + 1))

    names = None if spec.label is None else unnamed(table.get_column(spec.label))
    removals = _removals(design, pruned, names)
    result = Pruning(
        logged=logged,
        removed_rows=[r.row if r.label is None else r.label for r in removals],
        removals=removals,
        vif_first=pruned.vif_first,
        steps=[Step(rule=s.rule, term=label(asked[s.term]), value=s.value) for s in pruned.steps],
        terms=[label(asked[term]) for term in kept],
        equation=_equation(replace(final, rows=design.rows), final, fitted.result),
        fit=fitted.result,
    )
    tables = {**fitted.tables, **_screening(design, pruned)}
    if names is not None:
        tables = {name: _labelled(frame, names) for name, frame in tables.items()}
    warnings = _warnings(spec, pruned) + fitted.warnings
    if result.steps or removals:
        warnings.append(
            "The fit's p-values and intervals ignore the pruning that chose the model, so they "
            "overstate the evidence."
        )
    return Outcome(result, warnings, tables, fitted.model)


def _to_log(spec: PruneSpec, table: pl.DataFrame) -> list[str]:
    """Only a column that enters as itself, and in no other term, is the service's to transform."""
    if spec.log_ratio is None:
        return []
    design = build_design(table, spec.response, spec.predictors, spec.weights)
    terms = [spec.response, *(spec.predictors or [])]
    uses = Counter(column_of(part) for term in terms for part in parts(term))
    return [
        term
        for term in terms
        if isinstance(term, str)
        and uses[term] == 1
        and column_type(design.columns[term]) == "number"
        and needs_log(design.values(Variable(term)), spec.log_ratio)
    ]


def _removals(design: Design, pruned: Pruned, names: pl.Series | None) -> list[Removal]:
    rows = design.rows[pruned.removed]
    labels = [None] * len(rows) if names is None else level_names(names.gather(rows)).to_list()
    lines = zip(rows.tolist(), labels, pruned.cook[pruned.removed].tolist(), strict=True)
    return [Removal(row=row + 1, label=name, cook=cook) for row, name, cook in lines]


def _equation(every_row: Design, final: Design, fit: Fit) -> list[Standardized]:
    """Numeric terms are standardised; a factor's columns stay 0 or 1."""
    intercept, lines = fit.coefficients[0].estimate or 0.0, []
    terms = dict(zip(final.labels, final.encoding.terms, strict=True))
    for coefficient in fit.coefficients[1:]:
        term, estimate = terms[coefficient.term or ""], coefficient.estimate or 0.0
        mean, sd = 0.0, 1.0
        if not any(variable.levels for variable in term):
            values = math.prod(every_row.values(variable) for variable in term)
            mean = float(np.mean(values))
            centred = values - mean
            sd = math.sqrt(np.dot(centred, centred) / (every_row.n_rows - 1))
        intercept += estimate * mean
        lines.append(Standardized(name=coefficient.name, estimate=estimate * sd, mean=mean, sd=sd))
    return [Standardized(name="intercept", estimate=intercept, mean=0, sd=1), *lines]


def _screening(design: Design, pruned: Pruned) -> dict[str, pl.DataFrame]:
    if not len(pruned.cook):
        return {}
    measures = influence(pruned.errors, pruned.leverage, pruned.screened.rank, pruned.screened.rss)
    removed = np.zeros(design.n_rows, bool)
    removed[pruned.removed] = True
    shown = ("leverage", "cook", "potential", "residual_function", "hadi")
    columns = {"row": design.rows + 1, **{name: measures[name] for name in shown}}
    return {"screening": pl.DataFrame({**columns, "removed": removed}, nan_to_null=True)}


def _labelled(frame: pl.DataFrame, names: pl.Series) -> pl.DataFrame:
    labels = level_names(names.gather(frame.get_column("row") - 1))
    return frame.clone().insert_column(1, labels.alias("label"))


def _warnings(spec: PruneSpec, pruned: Pruned) -> list[str]:
    found = []
    if pruned.vif_first:
        found.append(
            "The full model had too few rows to fit, so terms were dropped by VIF before any row "
            "was judged. With so few rows, other terms might have served as well."
        )
    if any(math.isinf(step.value) for step in pruned.steps):
        found.append("A step's value is null where the other terms determine that term exactly.")
    if np.isnan(pruned.cook).any():
        found.append(
            "Cook's distance is null for a row of leverage 1, and in a perfect fit. Such rows stay."
        )
    if 5 * len(pruned.removed) > max(len(pruned.cook), 5):
        found.append(
            f"{len(pruned.removed):,} of {len(pruned.cook):,} rows were removed, so the fit may "
            "not speak for the data. Raise `max_cook`, or start from fewer terms."
        )
    if spec.max_cook and not len(pruned.removed) and (pruned.cook > spec.max_cook).any():
        found.append(f"No row was removed, since `max_cook` would leave fewer than {MIN_ROWS}.")
    return found


def prepare(spec: PruneSpec, table: pl.DataFrame, limits: Limits) -> Prepared[PruneSpec, Pruning]:
    spec = check(spec, table, limits)
    return Prepared(spec, cost(spec, table), partial(run, spec, table))


KIND = Kind(
    spec=PruneSpec,
    result=Pruning,
    example={
        "kind": "prune",
        "dataset": "example-wage",
        "response": "wage",
        "predictors": ["hours", "IQ", "KWW", "educ", "exper", "tenure", "age", "sibs", "urban"],
    },
    prepare=prepare,
    report=report,
    predict=predict,
)
