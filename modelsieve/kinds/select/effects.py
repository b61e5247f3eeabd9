"""Each established term's effect at a range of its values, averaged over all models and shapes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.design import Variable
from modelsieve.design.matrix import row_products
from modelsieve.kinds.select.shapes import WeighedShapes
from modelsieve.stats.inference.student import critical_t
from modelsieve.stats.kernel import Floats

EFFECTS = "effects"
_POINTS, _MOST_LEVELS, _MOST_TERMS = 41, 24, 60
_SCHEMA = {
    "term": pl.String, "shape": pl.String, "partner": pl.String, "where": pl.String,
    "value": pl.Float64, "date": pl.String, "level": pl.String, "effect": pl.Float64,
    "lower": pl.Float64, "upper": pl.Float64,
}  # fmt: skip


def effects_table(weighed: WeighedShapes, terms: list[str], confidence: float) -> pl.DataFrame:
    """Return the effects of these listed terms, and of the likely pairs that they are in."""
    encoding, critical = weighed.shortlist.encoding, critical_t(confidence, weighed.evidence.df)
    places = [encoding.labels.index(term) for term in terms[:_MOST_TERMS]]
    lines = [
        point | {"class": name}
        for line, name in enumerate(encoding.classes or [None])
        for point in _Effects(weighed, critical, line).lines(places)
    ]
    schema = _SCHEMA | {"class": pl.String} if encoding.classes else _SCHEMA
    return pl.DataFrame(lines, schema, nan_to_null=True)


def _name(variable: Variable, point: float) -> str:
    if variable.levels:
        return variable.levels[int(point)]
    return words.day(point) if variable.date else words.number(point)


@dataclass(frozen=True)
class _Effects:
    """_Effects evaluates terms at *points*: a number's values, or the positions of levels.

    The effects are on one `line` of the response's linear predictors.
    """

    weighed: WeighedShapes
    critical: float
    line: int

    def lines(self, terms: list[int]) -> Iterator[dict[str, Any]]:
        shortlist, likely = self.weighed.shortlist, self.weighed.likely
        listed = shortlist.possible.listed.encoding
        forms = Counter(v.subject for term in listed.terms for v in term if not v.indicator)
        paired = self.weighed.evidence.shapes.partners[likely]
        for t in terms:
            variable = listed.terms[t][0]
            is_alone = len(listed.terms[t]) == forms[variable.subject] == 1
            points = self._points(t, variable) if is_alone and likely[t] else np.empty(0)
            if len(points):
                heading = {"term": listed.labels[t], "shape": self.weighed.shape_of(t)}
                own = list(self._line(heading, variable, points, self._own(t, points)))
                # A partner may have no effect of its own to show.
                if t not in paired or any(at["lower"] * at["upper"] > 0 for at in own):
                    yield from own
        for pair, term in zip(shortlist.pairs, shortlist.pair_terms, strict=True):
            if likely[term] and pair.terms[0] in terms and len(pair.variables) == 1:
                points = self._points(term, pair.variables[0])
                heading = {"term": pair.label, "shape": "calendar"}
                yield from self._line(heading, pair.variables[0], points, self._own(term, points))
            elif likely[term] and set(pair.terms) <= set(terms):
                yield from self._paired(term, pair.terms, pair.variables)

    def _paired(
        self, term: int, partners: tuple[int, int], variables: tuple[Variable, ...]
    ) -> Iterator[dict[str, Any]]:
        """Yield the effect of the partner with more values, at a few values of the other."""
        labels = self.weighed.shortlist.encoding.labels
        points = [self._points(t, v) for t, v in zip(partners, variables, strict=True)]
        along = int(len(points[1]) > len(points[0]))
        other, held = variables[1 - along], points[1 - along]
        if other.levels is None and len(held) > 3:
            held = self._quantiles(partners[1 - along], [0.1, 0.9])
        for point in held:
            at = [points[along], np.full(len(points[along]), point)][:: 1 - 2 * along]
            product = row_products([self._columns(*own) for own in zip(variables, at, strict=True)])
            heading = {
                "term": labels[partners[along]],
                "shape": "pair",
                "partner": labels[partners[1 - along]],
                "where": _name(other, point),
            }
            columns = self._own(partners[along], points[along]) | {term: product}
            yield from self._line(heading, variables[along], points[along], columns)

    def _line(
        self,
        heading: dict[str, str],
        variable: Variable,
        points: Floats,
        columns: Mapping[int, Floats],
    ) -> Iterator[dict[str, Any]]:
        """Yield the effect at each point, from the columns of some terms there."""
        evidence = self.weighed.evidence
        posterior, x = evidence.posterior, np.zeros((len(points), len(evidence.posterior.columns)))
        owners = evidence.fitter.candidates.owners(posterior.columns)
        encoding = self.weighed.shortlist.encoding
        for term, own in columns.items():
            if posterior.terms[term]:
                at = np.flatnonzero(owners == term)[self.line :: encoding.lines]
                origin = encoding.origin[encoding.plain.columns([term])] if encoding.classes else 0
                x[:, at] = own - origin - posterior.centre[at] * encoding.lines
        effect = x @ posterior.mean[1:]
        variances = np.einsum("ij,ij->i", x @ evidence.covariance[1:, 1:], x)
        margin = self.critical * np.sqrt(variances.clip(min=0))
        for point, *ends in zip(points, effect, effect - margin, effect + margin, strict=True):
            place = {"value": point, "date": words.day(point) if variable.date else None}
            if variable.levels:
                place = {"level": variable.levels[int(point)]}
            yield heading | place | dict(zip(("effect", "lower", "upper"), ends, strict=True))

    def _own(self, t: int, points: Floats) -> dict[int, Floats]:
        """Return the columns of a term and of its rungs."""
        shapes, terms = self.weighed.evidence.shapes, self.weighed.shortlist.encoding.terms
        rungs = range(shapes.first_rung[t], shapes.first_rung[t] + shapes.n_rungs[t])
        return {term: self._columns(terms[term][0], points) for term in (t, *rungs)}

    def _columns(self, variable: Variable, points: Floats) -> Floats:
        if variable.levels is None:
            return variable.curve.columns(points) if variable.curve else points[:, None]
        columns = np.eye(len(variable.levels))[points.astype(np.int64), variable.skip :]
        average = self.weighed.shortlist.encoding.average_level(variable)
        return np.asarray(columns - average * variable.centred)

    def _points(self, t: int, variable: Variable) -> Floats:
        """Return where to show a term's effect, which is nowhere if it has no one picture."""
        possible = self.weighed.shortlist.possible
        if variable.levels is not None:
            return np.arange(len(variable.levels) * (len(variable.levels) <= _MOST_LEVELS) * 1.0)
        if t not in possible.numbers:
            return np.empty(0)
        j = possible.numbers.searchsorted(t)
        if possible.scores.distinct[j] <= _POINTS:
            return np.unique(possible.values[j])
        return self._quantiles(t, np.linspace(0.005, 0.995, _POINTS).tolist())

    def _quantiles(self, t: int, shares: list[float]) -> Floats:
        possible = self.weighed.shortlist.possible
        values = possible.values[possible.numbers.searchsorted(t)]
        found = np.unique(np.quantile(values, shares, method="nearest"))
        return found if len(found) > 1 else np.array([values.min(), values.max()])
