"""A rating, whose terms each multiply the odds of being above any one threshold."""

import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from modelsieve.errors import InputError
from modelsieve.responses.base import Answer, FittedRows, NewRows, Stored
from modelsieve.responses.classes import OneOfSeveral
from modelsieve.responses.ordinal.family import Ordinal
from modelsieve.responses.ordinal.proportionality import proportional_odds
from modelsieve.responses.proportionality import failing
from modelsieve.responses.wording import Wording
from modelsieve.schemas.base import PredictOptions
from modelsieve.schemas.fit import Fit, Threshold
from modelsieve.stats.families.family import share_below
from modelsieve.stats.kernel import Floats
from modelsieve.tables.cells import Cells
from modelsieve.words import listing, quoted

_NUMBERED = re.compile(r"\s*([-+]?\d+(\.\d+)?)")


class Rating(OneOfSeveral):
    family_type = Ordinal
    title = "proportional odds"
    most_classes = 101

    def on(self, cells: Cells, order: Sequence[str] | None) -> Self:
        """Text has an order only if all of it is declared, or each label starts with a number."""
        values = cells.groups(self.column).values
        if values.dtype != pl.String or set(values) <= set(order or ()):
            return super().on(cells, order)
        numbers = {float(found[1]): own for own in values if (found := _NUMBERED.match(own))}
        if len(numbers) < len(values):
            raise InputError.offering(
                f"levels: `ordinal` needs the order of {quoted(values, 12)}.",
                f'List them from the lowest up, as in "levels": {{"{self.column}": [...]}}.',
            )
        return super().on(cells, [numbers[number] for number in sorted(numbers)])

    @property
    def wording(self) -> Wording:
        odds = f"odds of a higher {self.column}"
        return Wording(odds, f"the log {odds}", f"the {odds}", "odds ratio", "Odds ratio")

    @property
    def modelled(self) -> str:
        return f"{self.column}, which rises from {self.names[0]} to {self.names[-1]}"

    def results(self, rows: FittedRows) -> dict[str, Any]:
        cuts = zip(self.names, self.names[1:], rows.own, strict=False)
        return {"thresholds": [Threshold(name=f"{a}|{b}", **dict(own)) for a, b, own in cuts]}

    def diagnostics(self, rows: FittedRows) -> dict[str, Any]:
        return {"proportionality": proportional_odds(rows)} if rows.independent else {}

    def accuracy(self, y: Floats, eta: Floats, weights: Floats | None) -> dict[str, float]:
        below = self.chances(y, eta, weights)(eta).cumsum(axis=1)[:, :-1]
        errors = np.square(below - (y[:, None] <= np.arange(below.shape[1]))).mean(axis=1)
        score = float(np.average(errors, weights=weights))
        return super().accuracy(y, eta, weights) | {"ranked_probability_score": score}

    def quality(self, fit: Fit) -> list[str]:
        if not (terms := failing(fit)):
            return []
        return [
            f"The odds are not proportional for {listing(terms)}: its effect differs from one "
            'threshold to another, and its odds ratio is their average. `"family": "multinomial"` '
            "gives each class its own."
        ]

    def predict(self, rows: NewRows, stored: Stored, options: PredictOptions, z: float) -> Answer:
        """Numbers also get their mean, and an interval for a new row or for that mean."""
        answer, classes = self._likeliest(rows.eta, stored), stored["classes"]
        if classes.dtype.kind not in "if" or (np.diff(classes) < 0).any():
            return answer
        chances = self.likelihood.chances(stored["own"], rows.eta)
        if options.interval == "mean":
            margin = z * np.sqrt(rows.variance(stored["centre"]) + stored["variance"])
            moved = (self.likelihood.chances(stored["own"], rows.eta + s * margin) for s in (-1, 1))
            lower, upper = (own @ classes for own in moved)
        else:
            below = chances.cumsum(axis=1)[:, :-1]
            lower, upper = (classes[(below < share_below(s * z)).sum(axis=1)] for s in (-1, 1))
        ends = {"mean": chances @ classes, "lower": lower, "upper": upper}
        return answer._replace(columns={**answer.columns, **ends})

    def stored(self, y: Floats, eta: Floats, weights: Floats | None, x: Any) -> Stored:
        """η is surest at the `centre`, where only the thresholds' common `variance` is left."""
        information = self.family.working(y, eta, weights)[1]
        total = information.sum()
        doubt = {"centre": information @ x() / total, "variance": np.array([1 / total])}
        return {**super().stored(y, eta, weights, x), **doubt}


RESPONSE = Rating
