"""What the reports of `select`, `stability` and the linear `simulate` share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.options import Criterion
from modelsieve.reports import charts, frames, vocabulary
from modelsieve.reports.base import Column, Table, View
from modelsieve.reports.vocabulary import CRITERIA
from modelsieve.schemas.base import Spread
from modelsieve.schemas.search import ModelShare

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FULL_MODEL = "the full model"


def in_words(terms: Sequence[str], has_intercept: bool = True) -> str:
    return words.listing(terms, 12, empty="the intercept alone" if has_intercept else "no terms")


def baseline_name(has_mean: bool) -> str:
    """Name the model with no terms, against which held-out errors are judged."""
    return "the mean alone" if has_mean else "no terms at all"


def formula(terms: Sequence[str], has_intercept: bool = True) -> str:
    return " + ".join(terms) or ("(intercept only)" if has_intercept else "(no terms)")


def model_shares(shares: Mapping[Criterion, list[ModelShare]], has_intercept: bool = True) -> Table:
    def build() -> pl.DataFrame:
        return frames.records(
            {
                "criterion": name,
                "frequency": model.frequency,
                "n_terms": len(model.terms),
                "terms": formula(model.terms, has_intercept),
            }
            for name, models in shares.items()
            for model in models
        )

    def view(frame: pl.DataFrame) -> View:
        return View(frame.sort("frequency", descending=True, maintain_order=True))

    return Table("How often each model was chosen", build, "The commonest first.", view=view)


def by_term(
    title: str, columns: Mapping[Criterion, Mapping[str, Any]], wording: Column, caption: str = ""
) -> Table:
    """Return a table with a line for each term, and a column for each criterion."""

    def build() -> pl.DataFrame:
        terms = next(iter(columns.values()))
        lines = ({"term": term} | {c: own[term] for c, own in columns.items()} for term in terms)
        return frames.records(lines, ["term", *columns])

    def view(frame: pl.DataFrame) -> View:
        return View(frame.sort(list(columns), descending=True, maintain_order=True))

    return Table(title, build, caption, vocabulary.per_criterion(wording), view=view)


def draw_term_shares(
    figure: "Figure", shares: Mapping[Criterion, Mapping[str, float]], marked: Sequence[str] = ()
) -> None:
    """Draw the shares as bars while they are few, and else as a grid.

    `marked` terms come first, and are starred.
    """
    terms = list(next(iter(shares.values())))
    if not terms:
        charts.message(figure, "There are no terms to choose.")
        return
    grid = np.array([[own[term] for own in shares.values()] for term in terms])
    starred = np.isin(terms, marked)
    order = np.lexsort((-grid.mean(axis=1), ~starred))[:40]
    labels = [terms[t] + " *" * int(starred[t]) for t in order]
    names = [CRITERIA[name] for name in shares]
    if len(order) * len(names) <= 45:
        groups = dict(zip(names, grid[order].T, strict=True))
        xlabel = "Share of replicates"
        charts.bars(figure, labels, groups, percent=True, ranked=False, limit=40, xlabel=xlabel)
    else:
        charts.heatmap(figure, grid[order], labels, names, limits=(0, 1), percent=True)
    if len(order) < len(terms):
        charts.footnote(figure, f"{len(order)} of {len(terms):,} terms. The table has them all.")


def draw_means(figure: "Figure", spreads: Mapping[str, Spread], xlabel: str) -> None:
    """Draw each mean, with two standard errors either side."""
    means, errors = np.array([(s.mean, s.se or 0) for s in spreads.values()], np.float64).T
    charts.intervals(
        figure, list(spreads), means, means - 2 * errors, means + 2 * errors, xlabel=xlabel
    )
