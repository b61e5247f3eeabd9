"""A count or an amount, and tests of what the Poisson claims: its variance, and its zeros."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from modelsieve.responses.base import FittedRows, Response, refuse_any
from modelsieve.responses.counts import check_counts, one_sided, pearson_dispersion
from modelsieve.responses.negative_binomial.family import NegativeBinomial
from modelsieve.responses.poisson.family import Poisson
from modelsieve.responses.wording import Wording
from modelsieve.schemas.fit import ExcessZeros, Test
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Floats
from modelsieve.tables.cells import Cells


class Count(Response):
    family_type = Poisson
    title = "Poisson"

    @classmethod
    def suits(cls, y: Floats) -> bool:
        return bool(y.min() >= 0 and not (y % 1).any())

    def on(self, cells: Cells, order: Sequence[str] | None) -> Self:
        are_amounts = not self.family.has_theta and (cells.numbers(self.column) % 1).any()
        return replace(self, family=self.family.quasi()) if are_amounts else self

    def check(self, cells: Cells) -> None:
        if not self.family.is_quasi:
            check_counts(cells, self.column)
        negative = cells.numbers(self.column) < 0
        refuse_any(cells, "response", self.column, negative, "but an amount cannot be negative.")

    @property
    def model_name(self) -> str:
        return "quasi-" * self.family.is_quasi + super().model_name

    @property
    def wording(self) -> Wording:
        ratio = "ratio of means" if self.family.is_quasi else "rate ratio"
        return Wording.of_log_mean(self.column, self.exposure, ratio, ratio.capitalize())

    @property
    def may_be_saturated(self) -> bool:
        return not (self.family.has_theta or self.family.is_quasi)

    def diagnostics(self, rows: FittedRows) -> dict[str, Any]:
        if not rows.df or rows.family.is_quasi:
            return {}
        family, mu = rows.family, rows.family.mean(rows.eta)
        assert isinstance(family, Poisson)
        spread = None if family.has_theta else overdispersion(rows.y, mu, rows.leverage)
        return {
            "pearson_dispersion": pearson_dispersion(rows),
            "overdispersion": spread,
            "excess_zeros": _excess_zeros(family, rows.y, mu),
        }

    def overdispersed(self, rows: FittedRows) -> Family:
        """The counts keep their means, and get intervals that hold them."""
        return NegativeBinomial("log").with_theta(rows.y, rows.eta, rows.weights)

    @property
    def overdispersion_remedy(self) -> str:
        return 'To allow for that, fit again with `"family": "negative_binomial"`.'


def overdispersion(y: Floats, mu: Floats, leverage: Floats) -> Test | None:
    """Return Dean's (1992) score test against a mean that varies from row to row.

    The leverage makes up for what fitting takes from the squared residuals.
    """
    excess = (y - mu) ** 2 - y + leverage * mu
    return one_sided(float(excess.sum()), float(2 * mu @ mu))


def _excess_zeros(family: Poisson, y: Floats, mu: Floats) -> ExcessZeros | None:
    """Test that there are no more zeros than expected.

    The variance allows for the fitted mean level, but not for θ, which errs toward silence.
    """
    chance = family.zero_probability(mu)
    observed, expected = int(np.count_nonzero(y == 0)), float(chance.sum())
    information = mu / (1 + mu / family.theta)
    variance = chance @ (1 - chance) - (chance @ information) ** 2 / information.sum()
    test = one_sided(observed - 0.5 - expected, float(variance))
    return None if test is None else ExcessZeros(observed=observed, expected=expected, **dict(test))


RESPONSE = Count
