"""The report of a pruning. A forecast's drivers use its answer, tables and charts too."""

from collections.abc import Mapping

import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.fit.figures import fit_charts, influence_charts
from modelsieve.kinds.fit.report import fit_answer, fit_opening, fit_tables
from modelsieve.kinds.fit.tables import INFLUENCE_HEADINGS
from modelsieve.kinds.select.findings import evidence_sentences
from modelsieve.kinds.select.term_evidence import evidence_chart, evidence_table
from modelsieve.reports import frames
from modelsieve.reports.base import Chart, Report, Table
from modelsieve.schemas.prune import PruneOptions, PruneSpec, Pruning, Removal, Standardized, Step

_REASONS = {
    "aliased": "as determined by earlier terms",
    "vif": "for a high VIF",
    "t": "for a small |t|",
}


def report(job: Finished[PruneSpec, Pruning]) -> Report:
    result = job.result
    return Report(
        title=f"Pruned model of {result.fit.response}",
        answer=lambda: prune_answer(result),
        tables=prune_tables(result, job.tables),
        charts=prune_charts(result, job.tables, job.spec),
    )


def prune_answer(result: Pruning) -> list[str]:
    asked = words.counted(len(result.terms) + len(result.steps), "term")
    sentences = fit_opening(result.fit, len(result.removals))
    if result.averaging is not None:
        sentences += evidence_sentences(result.averaging, [])
    sentences.append(f"Of {asked}, pruning keeps {words.listing(result.terms, 12)}.")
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
    sure = None
    if result.averaging is not None:
        sure = [
            f"log({t})" if t in result.logged else t for t in result.averaging.established or []
        ]
    chosen = bool(result.steps or result.removals or result.averaging)
    return sentences + fit_answer(result.fit, chosen=chosen, lead_with=sure)


def prune_tables(result: Pruning, tables: Mapping[str, pl.DataFrame]) -> dict[str, Table]:
    offered = (
        {} if result.averaging is None else {"term_weights": evidence_table(result.averaging, [])}
    )
    offered |= {
        "steps": Table(
            "Dropped terms",
            lambda: frames.records(result.steps, Step.model_fields),
            "In order, each with its VIF or |t| at that step.",
            headings={"rule": "Reason", "term": "Term", "value": "VIF or |t|"},
        ),
        "removed_rows": Table(
            "Removed rows",
            lambda: frames.records(result.removals, Removal.model_fields),
            headings=INFLUENCE_HEADINGS,
        ),
        "equation": Table(
            "The equation in standardised predictors",
            lambda: frames.records(result.equation, Standardized.model_fields),
            "Each estimate multiplies (value − mean) / sd.",
            headings={"name": "Coefficient", "estimate": "Estimate", "mean": "Mean"},
        ),
        **fit_tables(result.fit, tables, len(result.removals)),
    }
    if "screening" in tables:
        offered["screening"] = Table(
            "Influence before pruning",
            lambda: tables["screening"],
            "From the fit that the rows were judged by.",
            headings={**INFLUENCE_HEADINGS, "removed": "Removed"},
        )
    return offered


def prune_charts(
    result: Pruning, tables: Mapping[str, pl.DataFrame], options: PruneOptions
) -> dict[str, Chart]:
    """The Cook and P-R plots show the rows as they were judged, the removed ones included."""
    offered = fit_charts(result.fit, tables)
    if result.averaging is not None:
        offered = {"term_weights": evidence_chart(result.averaging, []), **offered}
    if "screening" in tables and options.max_cook is not None:
        hadi, when = result.fit.family == "gaussian", ", before pruning"
        offered |= influence_charts(lambda: tables["screening"], options.max_cook, when, hadi=hadi)
    return offered
