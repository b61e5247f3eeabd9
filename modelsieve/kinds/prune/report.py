"""This module reports a pruning. A forecast's drivers use its answer, tables and charts too."""

from collections.abc import Mapping

import polars as pl

from modelsieve import words
from modelsieve.design.formulas.writing import formula_of
from modelsieve.kinds.base import Finished
from modelsieve.kinds.fit.reporting.figures import fit_charts, influence_charts
from modelsieve.kinds.fit.reporting.findings import fit_answer, fit_opening
from modelsieve.kinds.fit.reporting.tables import fit_tables, influence_of_rows
from modelsieve.kinds.fit.reporting.wording import response_in_fit
from modelsieve.kinds.select.findings import evidence_sentences
from modelsieve.kinds.select.term_evidence import evidence_chart, evidence_table
from modelsieve.reports import frames
from modelsieve.reports.base import Chart, Column, Headline, Report, Table, folded
from modelsieve.schemas.prune import PruneOptions, PruneSpec, Pruning, Removal, Standardized, Step
from modelsieve.schemas.terms import Log, label

_REASONS = {
    "aliased": "as determined by earlier terms",
    "vif": "for overlapping with other terms (a high VIF)",
    "t": "for a weak effect (a small |t|)",
}


def report(job: Finished[PruneSpec, Pruning]) -> Report:
    result, fit, removed = job.result, job.result.fit, len(job.result.removals)
    return Report(
        title=f"Pruned model of {fit.response}",
        answer=lambda: prune_answer(result),
        tables=prune_tables(result, job.tables),
        charts=prune_charts(result, job.tables, job.spec),
        rows=words.rows_used(fit.n_rows, fit.n_dropped + removed, fit.n_imputed),
        formula=lambda: _formula(job.spec, result),
    )


def _formula(spec: PruneSpec, result: Pruning) -> str:
    logs = {name: Log(log=name) for name in result.logged}
    kept = [logs.get(label(t), t) for t in spec.predictors or [] if label(t) in result.terms]
    return formula_of(spec, kept, logs.get(label(spec.response)))


def prune_answer(result: Pruning) -> list[str]:
    asked = words.counted(len(result.terms) + len(result.steps), "term")
    sentences = fit_opening(result.fit, len(result.removals))
    kept = words.listing(as_fitted(result, result.terms), 12)
    sentences.append(Headline(f"Of {asked}, pruning keeps {kept}."))
    if result.averaging is not None:
        sentences += evidence_sentences(result.averaging, [])
    if result.n_screened and result.fit.n_rows + len(result.removals) > result.n_screened:
        sentences.append(
            f"The steps were taken on the {result.n_screened:,} rows that have every term, and the "
            f"final model is fitted on all {result.fit.n_rows:,} that have its own."
        )
    if result.logged:
        sentences.append(f"Logs were taken of {words.listing(result.logged)}.")
    if result.removals:
        rows = [removal.label or f"row {removal.row}" for removal in result.removals]
        sentences.append(f"Removed as too influential: {words.listing(rows)}.")
    for rule, reason in _REASONS.items():
        if dropped := [step.term for step in result.steps if step.rule == rule]:
            sentences.append(f"Dropped {reason}: {words.listing(dropped)}.")
    if result.spared:
        sentences.append(
            f"Kept in spite of the rules, since the evidence establishes "
            f"{'it' if len(result.spared) == 1 else 'them'}: {words.listing(result.spared)}."
        )
    sure = as_fitted(result, result.averaging.established or []) if result.averaging else None
    chosen = bool(result.steps or result.removals or result.averaging)
    return sentences + fit_answer(result.fit, chosen=chosen, lead_with=sure)


def as_fitted(result: Pruning, terms: list[str]) -> list[str]:
    return [f"log({term})" if term in result.logged else term for term in terms]


def prune_tables(result: Pruning, tables: Mapping[str, pl.DataFrame]) -> dict[str, Table]:
    """Offer a pruning's tables, with the coefficients of the final model first."""
    of_fit = fit_tables(result.fit, tables, len(result.removals))
    offered = {"coefficients": of_fit["coefficients"]}
    if result.averaging is not None:
        offered["term_weights"] = evidence_table(result.averaging, [])
    offered |= {
        "steps": Table(
            "Dropped terms",
            lambda: frames.records(result.steps, Step.model_fields),
            "In the order in which they were dropped.",
            {
                "rule": Column("Dropped", names=_REASONS),
                "value": Column("VIF or |t|", "The figure that it was dropped for, at that step."),
            },
            ["term", "rule", "value"],
        ),
        "removed_rows": Table(
            "Removed rows", lambda: frames.records(result.removals, Removal.model_fields)
        ),
        "equation": Table(
            "The equation in standardised predictors",
            lambda: frames.records(result.equation, Standardized.model_fields),
            columns={"estimate": Column("Estimate", "It multiplies (value − mean) / deviation.")},
            detail=True,
        ),
        **folded(of_fit, but=["coefficients", "fit_summary"]),
    }
    if "screening" in tables:
        offered["screening"] = influence_of_rows(
            "Influence of each row before pruning", lambda: tables["screening"]
        )
    return offered


def prune_charts(
    result: Pruning, tables: Mapping[str, pl.DataFrame], options: PruneOptions
) -> dict[str, Chart]:
    """Offer a pruning's charts. Those of influence show the rows before any was removed."""
    offered = fit_charts(result.fit, tables)
    if result.averaging is not None:
        offered = {"term_weights": evidence_chart(result.averaging, []), **offered}
    if "screening" in tables and options.max_cook is not None:
        hadi, when = response_in_fit(result.fit).family.is_least_squares, ", before pruning"
        offered |= influence_charts(lambda: tables["screening"], options.max_cook, when, hadi=hadi)
    return offered
