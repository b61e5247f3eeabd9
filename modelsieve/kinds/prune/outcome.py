"""This module prunes a model, from its terms to the fit that is left."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from modelsieve.design import Design
from modelsieve.design.centring import centring
from modelsieve.design.encoding import LARGEST
from modelsieve.kinds.base import Outcome
from modelsieve.kinds.fit.estimating.covariance import default_errors
from modelsieve.kinds.fit.estimating.errors import choose_errors
from modelsieve.kinds.fit.estimating.estimation import Estimate, estimate, swept, unswept
from modelsieve.kinds.fit.estimating.held_out import Method, method_of, splitter_by_outcome
from modelsieve.kinds.fit.influence import measures
from modelsieve.kinds.fit.outcome import fit_design
from modelsieve.kinds.fit.rows import BY_NUMBER, RowNames
from modelsieve.kinds.prune.evidence import weighed
from modelsieve.kinds.prune.refits import Refitter, absorbed_df, needs_refits
from modelsieve.options import StandardErrors
from modelsieve.schemas.fit import ErrorOptions, Fit
from modelsieve.schemas.prune import (
    EvidenceOptions,
    PruneOptions,
    Pruning,
    Removal,
    Standardized,
    Step,
)
from modelsieve.schemas.terms import Log, Missing, ResponseTerm, Term, column_of, label, parts
from modelsieve.stats.kernel import Floats, Ints, Progress, no_progress
from modelsieve.stats.linear.prune import Pruned, Rules, needs_log, prune
from modelsieve.tables.columns import column_type, numbers
from modelsieve.words import listing

Build = Callable[[ResponseTerm, Sequence[Term], Ints | None], Design]
"""The design of a response and terms, on the rows that have them among these of the table."""

_FOLDS = 5
_DEFAULT_ERRORS = ErrorOptions()
_DEFAULT_EVIDENCE = EvidenceOptions()


def rules_of(options: PruneOptions) -> Rules:
    return Rules(options.max_cook, options.max_vif, options.min_t)


def prune_design(
    build: Build,
    response: ResponseTerm,
    terms: Sequence[Term],
    options: PruneOptions,
    *,
    errors: ErrorOptions = _DEFAULT_ERRORS,
    evidence: EvidenceOptions = _DEFAULT_EVIDENCE,
    build_imputed: Build | None = None,
    names: RowNames = BY_NUMBER,
    progress: Progress = no_progress,
) -> Outcome[Pruning]:
    """Take logs, remove rows and drop terms, and fit the rest on all the rows that it has.

    Where rows return for that, `build_imputed` lets the evidence for every term use them too. If
    the evidence establishes a term that was dropped, `keep_established` takes the steps again.
    """
    labels, design = [label(term) for term in terms], build(response, terms, None)
    if logged := to_log(design, response, terms, options.log_ratio):
        response = Log(log=logged[0]) if response in logged else response
        terms = [Log(log=t) if isinstance(t, str) and t in logged else t for t in terms]
        design = build(response, terms, None)
    design, kind, settled = _with_errors(design, errors, progress)

    def nearly_done(_done: int, _total: int) -> None:
        progress(len(terms), len(terms) + 1)

    def on_rows(rows: Ints) -> Design:
        return _related_as(design, build(response, terms, rows))

    def steps(design: Design, spared: Sequence[int]) -> Pruned:
        refits = Refitter(design, on_rows, kind, errors.lags, lambda _, __: progress(0, 1))
        return prune(
            design.data if design.family.is_least_squares else swept(design, unswept(design)),
            rules_of(options),
            design.encoding.owners,
            design.encoding.parents,
            progress,
            refits=refits if needs_refits(design, kind) else None,
            absorbed_df=absorbed_df(design),
            spared=spared,
            centring=centring(design),
        )

    def holding_out(fitted: Estimate, *_: object) -> tuple[Method, Floats]:
        """Take the steps again in each fold."""
        splitter, eta = splitter_by_outcome(design), np.full(design.n_rows, np.nan)
        for split in splitter.folds(min(_FOLDS, splitter.most_folds), seed=0):
            rows = (design.relearnt(split.train) if design.learns else design).take(split.train)
            if np.ptp(rows.y):
                fold = estimate(rows.subset(steps(rows, ()).terms.tolist()), progress=nearly_done)
                tested = replace(design, encoding=fold.design.encoding)
                eta[split.test] = _eta(fold, tested, split.test)
        by_row = np.full(max(design.rows[-1], fitted.design.rows[-1]) + 1, np.nan)
        by_row[design.rows] = eta
        return method_of(splitter), by_row[fitted.design.rows]

    def final_fit(pruned: Pruned) -> tuple[Outcome[Fit], Design]:
        """Fit the kept terms. Also return the design that the evidence is weighed on."""
        kept, removed = pruned.terms.tolist(), design.rows[design.by_row(pruned.removed)]
        # A removed row may have been the last of its level, so the levels are learnt again.
        candidates = on_rows(np.setdiff1d(design.rows, removed)) if len(removed) else design
        final = candidates.subset(kept)
        if design.n_dropped and not design.imputes and len(kept) < len(terms):
            widest = _on_all_rows(build, response, [terms[t] for t in kept], removed)
            final = _related_as(design, widest)
        triangle = None
        if design.family.is_least_squares and not len(removed) and not design.n_dropped:
            whole = replace(pruned.triangle, n_rows=design.n_rows)
            triangle = whole.subset(design.encoding.columns(kept))
        fitted = fit_design(
            final,
            triangle=triangle,
            standard_errors=kind,
            lags=errors.lags,
            confidence=errors.confidence,
            candidates=candidates,
            names=names,
            holding_out=None if design.absorbed else holding_out,
            progress=nearly_done,
        )
        if final.n_rows > candidates.n_rows and build_imputed and _takes_every_row(design):
            candidates = build_imputed(response, terms, final.rows)
        return fitted, candidates

    sure: set[str] = set()
    spared: set[str] = set()
    while True:
        pruned = steps(design, [t for t, name in enumerate(labels) if name in sure])
        (fitted, candidates), kept = final_fit(pruned), pruned.terms.tolist()
        averaging, fit = weighed(candidates, kept, fitted.result, labels, evidence, nearly_done)
        established = set(averaging.established or []) if averaging else set()
        lost = established - sure - {labels[term] for term in kept}
        if not lost or not evidence.keep_established:
            break
        sure, spared = sure | established, spared | lost

    removals = _removals(pruned, design.by_line(design.rows)[pruned.removed], names)
    result = Pruning(
        logged=logged,
        removed_rows=[r.row if r.label is None else r.label for r in removals],
        removals=removals,
        vif_first=pruned.vif_first,
        steps=[Step(rule=s.rule, term=labels[s.term], value=s.value) for s in pruned.steps],
        terms=[labels[term] for term in kept],
        spared=[labels[term] for term in kept if labels[term] in spared],
        equation=equation(design, fit),
        fit=fit,
        averaging=averaging,
        n_screened=design.n_rows,
    )
    tables = {**fitted.tables, **_screening(design, pruned, names)}
    warnings = _lost([name for name in labels if name in lost]) + _warnings(options, pruned)
    return Outcome(result, warnings + fitted.warnings, tables, fitted.model, settled)


def _with_errors(
    design: Design, errors: ErrorOptions, progress: Progress
) -> tuple[Design, StandardErrors, Mapping[str, object]]:
    """Settle `auto` on the full model, so that every step has the same errors.

    The design then names any dependence that they allow for. Last come the spec's settled fields.
    """
    if errors.standard_errors != "auto":
        return design, errors.standard_errors, {}
    if design.n_lines - absorbed_df(design) <= design.n_columns + 1:
        return design, (kind := default_errors(design)), {"standard_errors": kind}
    fitted = estimate(design, progress=lambda *_: progress(0, 1))
    rows = fitted.residuals()
    chosen = choose_errors(fitted, rows, "auto", errors.lags, lambda *_: progress(0, 1))
    if design.suspected is not None and chosen.used.dependence is design.suspected:
        design = replace(design, dependence=design.suspected, suspected=None)
    return design, chosen.used.kind, chosen.settled


def _related_as(settled: Design, other: Design) -> Design:
    """Return a design of other rows, which names its dependence if the settled one does."""
    if settled.suspected is not None or other.suspected is None:
        return other
    return replace(other, dependence=other.suspected, suspected=None)


def _eta(fitted: Estimate, design: Design, at: Ints) -> Floats:
    eta = fitted.solution.coefficients[0] + design.times_columns(fitted.slopes, at)
    return np.asarray(eta if design.offset is None else eta + design.offset[at])


def to_log(
    design: Design, response: ResponseTerm, terms: Sequence[Term], log_ratio: float | None
) -> list[str]:
    """Return the columns to take logs of, among those that enter as themselves and only once.

    A column must be positive in the rows that are dropped for now too, since they may return.
    """
    if log_ratio is None:
        return []
    if isinstance(response, str) and "log" in design.response.takes:
        terms = [response, *terms]
    uses = Counter(
        column_of(p) for term in terms for p in parts(term) if not isinstance(p, Missing)
    )
    return [
        term
        for term in terms
        if isinstance(term, str)
        and uses[term] == 1
        and column_type(design.columns[term]) == "number"
        and _spans_orders(design, term, log_ratio)
    ]


def _spans_orders(design: Design, name: str, log_ratio: float) -> bool:
    values = design.cells.numbers(name)
    known = values[~np.isnan(values)] if design.imputes else values
    return bool(needs_log(known, log_ratio)) and not (design.columns[name] <= 0).any()


def _on_all_rows(build: Build, response: ResponseTerm, terms: list[Term], removed: Ints) -> Design:
    """Return the kept terms' design, with the usable rows that missed only a dropped term."""
    widest = build(response, terms, None)
    usable = ~np.isin(widest.rows, removed)
    with np.errstate(all="ignore"):
        usable &= np.abs(widest.y_column[:: widest.encoding.lines]) <= LARGEST
        for variable in widest.encoding.variables:
            if variable.numeric:
                usable &= np.abs(widest.values(variable)) <= LARGEST
    return widest if usable.all() else build(response, terms, widest.rows[usable])


def _takes_every_row(design: Design) -> bool:
    """Say whether the dropped rows, which were never checked, hold only usable values."""
    for variable in design.encoding.variables:
        if variable.numeric and not variable.date:
            values = numbers(design.columns[variable.column], "predictors")
            if (np.abs(values) > LARGEST ** (1 / variable.degree)).any():
                return False
            if variable.log and (values <= 0).any():
                return False
    return True


def _removals(pruned: Pruned, rows: Ints, names: RowNames) -> list[Removal]:
    if pruned.screening is None or not len(rows):
        return []
    lines = zip(names.each(rows), pruned.screening.cook[pruned.removed].tolist(), strict=True)
    return list(
        {row: Removal(row=row, label=name, cook=cook) for (row, name), cook in lines}.values()
    )


def _screening(design: Design, pruned: Pruned, names: RowNames) -> dict[str, pl.DataFrame]:
    if pruned.screening is None:
        return {}
    leverage, errors, df, dispersion = pruned.screening
    is_linear = design.family.is_least_squares
    found = measures(errors, leverage, df, dispersion, is_linear)
    shown = ("leverage", "cook", "potential", "residual_function", "hadi") if is_linear else found
    removed = np.zeros(design.n_lines, bool)
    removed[pruned.removed] = True
    columns = {
        **names.columns(design.by_line(design.rows)),
        **{name: found[name] for name in shown},
    }
    return {"screening": pl.DataFrame({**columns, "removed": removed}, nan_to_null=True)}


def _lost(terms: list[str]) -> list[str]:
    if not terms:
        return []
    them = "it" if len(terms) == 1 else "them"
    return [
        f"The rules dropped {listing(terms)}, though the evidence establishes {them}, so this fit "
        f'may mislead. `"keep_established": true` keeps {them}, and `select` goes by evidence.'
    ]


def _warnings(options: PruneOptions, pruned: Pruned) -> list[str]:
    found = []
    cook = np.empty(0) if pruned.screening is None else pruned.screening.cook
    if pruned.vif_first:
        found.append(
            "The full model had too few rows to fit, so terms were dropped by VIF before any row "
            "was judged. With so few rows, other terms might have served as well."
        )
    if any(math.isinf(step.value) for step in pruned.steps):
        found.append("A step has no value where the other terms determine that term exactly.")
    if np.isnan(cook).any():
        found.append(
            "A row of leverage 1 has no Cook's distance, nor has a perfect fit. Such rows stay."
        )
    if 5 * len(pruned.removed) > max(len(cook), 5):
        found.append(
            f"{len(pruned.removed):,} of {len(cook):,} rows were removed, so the fit may not speak "
            "for the data. Raise `max_cook`, or start from fewer terms."
        )
    if options.max_cook and not len(pruned.removed) and (cook > options.max_cook).any():
        found.append("No row was removed, since `max_cook` would leave too little to fit.")
    return found


def equation(screened: Design, fit: Fit) -> list[Standardized]:
    """Return the fit with its numbers standardised over the `screened` rows. Levels stay."""
    terms = dict(zip(screened.labels, screened.encoding.terms, strict=True))
    lines, at_means = [], 0.0
    for coefficient in fit.coefficients:
        if coefficient.term is None:
            continue
        term, estimate = terms[coefficient.term], coefficient.estimate or 0.0
        mean, sd = 0.0, 1.0
        if all(variable.numeric and not variable.knots for variable in term):
            values = math.prod(screened.values(variable) for variable in term)
            mean = float(np.mean(values))
            centred = values - mean
            sd = math.sqrt(np.dot(centred, centred) / (screened.n_rows - 1))
        at_means += estimate * mean
        lines.append(
            Standardized(name=coefficient.full_name, estimate=estimate * sd, mean=mean, sd=sd)
        )
    if not screened.reports_intercept:
        return lines
    intercept = (fit.coefficients[0].estimate or 0.0) + at_means
    return [Standardized(name="intercept", estimate=intercept, mean=0, sd=1), *lines]
