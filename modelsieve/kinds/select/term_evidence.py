"""The table and the chart of each term's probability of mattering."""

from typing import TYPE_CHECKING

import polars as pl

from modelsieve.reports import charts, frames
from modelsieve.reports.base import Chart, Column, Table, View
from modelsieve.schemas.evidence import TermEvidence

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNCERTAIN_FROM = 0.25
_MOST_BARS = 30


def verdicts(evidence: TermEvidence, kept: list[str]) -> dict[str, str]:
    """Return what can be said of each term, the likeliest first."""
    weights, sure = evidence.term_weights, evidence.established or []
    named = {term: "one of a set matters" for own in evidence.alternatives for term in own.terms}
    named |= dict.fromkeys(sure, "matters") | dict.fromkeys(kept, "kept")
    order = dict.fromkeys(
        [*sure, *sorted(weights, key=lambda term: (term in kept, -weights[term]))]
    )
    return {
        term: named.get(term, "uncertain" if weights[term] >= UNCERTAIN_FROM else "little sign")
        for term in order
    }


def evidence_table(evidence: TermEvidence, kept: list[str]) -> Table:
    if evidence.established is None:
        return Table(
            "Term weights",
            lambda: frames.keyed(evidence.term_weights, "term", "weight"),
            columns={"weight": Column("Weight", "Of the best models that hold it.", "percent")},
        )

    def build() -> pl.DataFrame:
        lines = (
            {"term": term, "weight": evidence.term_weights[term], "verdict": verdict}
            for term, verdict in verdicts(evidence, kept).items()
        )
        return frames.records(lines, ["term", "weight", "verdict"])

    caption = (
        f"Over all models. Of the terms that matter, at most {100 * (evidence.fdr or 0):g}% are "
        "expected to be false. Little sign of an effect is no proof that there is none."
    )
    columns = {
        "weight": Column("Probability of mattering", form="percent"),
        "verdict": Column("Verdict", names={"kept": "kept in every model, so not tested"}),
    }

    def view(frame: pl.DataFrame) -> View:
        return View(frame.with_columns(pl.when(pl.col("verdict") != "kept").then("weight")))

    return Table("Which terms matter", build, caption, columns, view=view)


def evidence_chart(evidence: TermEvidence, kept: list[str]) -> Chart:
    def draw(figure: "Figure") -> None:
        terms = [term for term in verdicts(evidence, kept) if term not in kept]
        sure = evidence.established or []
        charts.bars(
            figure,
            terms,
            [evidence.term_weights[term] for term in terms],
            colors=[charts.PRIMARY if term in sure else charts.MUTED for term in terms],
            percent=True,
            ranked=False,
            limit=_MOST_BARS,
            xlabel="Probability of mattering",
        )

    return Chart("Each term's probability of mattering", draw, "Terms in colour can be relied on.")
