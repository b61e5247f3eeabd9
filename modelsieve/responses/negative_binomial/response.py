"""A count whose mean itself varies from row to row."""

from modelsieve.responses.base import FittedRows
from modelsieve.responses.negative_binomial.family import NegativeBinomial
from modelsieve.responses.poisson.response import Count
from modelsieve.schemas.fit import Fit
from modelsieve.stats.families.family import MAX_THETA


class SpreadCount(Count):
    family_type = NegativeBinomial
    title = "negative binomial"
    noise_field = "theta"

    def figures(self, fit: Fit) -> dict[str, float | None]:
        return {"Negative binomial θ": fit.theta}

    def cautions(self, fit: Fit, rows: FittedRows) -> list[str]:
        if rows.family.theta < MAX_THETA:
            return []
        return [
            "The counts vary no more than Poisson counts do, so θ has no finite estimate and the "
            'fit is a Poisson one. `"family": "poisson"` gives it with one parameter fewer.'
        ]


RESPONSE = SpreadCount
