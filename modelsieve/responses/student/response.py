"""A measurement with some errors that are far larger than the rest."""

from typing import Any

import numpy as np

from modelsieve.responses.base import FittedRows, Response
from modelsieve.responses.student.family import LEAST_DF, Student
from modelsieve.responses.wording import Wording, figure
from modelsieve.schemas.fit import Fit
from modelsieve.stats.kernel import Floats

_NEARLY_NORMAL = 1_000
_LARGEST_HEAP = 0.2
"""Where more of the rows share one value, the likelihood would close in on that value."""


class HeavyTailed(Response):
    family_type = Student
    title = "Student's t"
    lacks = frozenset({"simulate"})

    @classmethod
    def suits(cls, y: Floats) -> bool:
        return bool(np.unique(y, return_counts=True)[1].max() <= _LARGEST_HEAP * len(y))

    @property
    def wording(self) -> Wording:
        return Wording(f"typical {self.label}", self.label)

    def at_level(self, eta: float) -> str:
        return f"The {self.wording.subject} is {figure(eta)}"

    def results(self, rows: FittedRows) -> dict[str, Any]:
        assert isinstance(rows.family, Student)
        return {"scale": rows.family.scale}

    def by_row(self, rows: FittedRows) -> dict[str, Floats]:
        assert isinstance(rows.family, Student)
        return {"robust_weight": rows.family.row_weights(rows.y, rows.eta)}

    def figures(self, fit: Fit) -> dict[str, float | None]:
        return {"Degrees of freedom of the errors": fit.theta, "Scale of the errors": fit.scale}

    def quality(self, fit: Fit) -> list[str]:
        if fit.theta is None or fit.theta >= _NEARLY_NORMAL:
            return []
        return [
            f"Its errors have {figure(fit.theta)} degrees of freedom, so rows far from the fit "
            "count for less."
        ]

    def cautions(self, fit: Fit, rows: FittedRows) -> list[str]:
        if rows.family.theta >= _NEARLY_NORMAL:
            return ['The errors have no heavy tails, so `"family": "gaussian"` fits as well.']
        if rows.family.theta <= LEAST_DF * (1 + 1e-9):
            return [
                f"The degrees of freedom are held at {LEAST_DF}, their least. The fit passes very "
                "near some rows and ignores the rest, so do not trust its errors."
            ]
        return []


RESPONSE = HeavyTailed
