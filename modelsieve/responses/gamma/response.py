"""A positive amount."""

from modelsieve.responses.base import Response, refuse_any
from modelsieve.responses.gamma.family import Gamma
from modelsieve.responses.wording import Wording
from modelsieve.schemas.fit import Fit
from modelsieve.stats.kernel import Floats
from modelsieve.tables.cells import Cells


class Amount(Response):
    family_type = Gamma
    title = "gamma"
    noise_field = "shape"

    @classmethod
    def suits(cls, y: Floats) -> bool:
        return bool(y.min() > 0)

    def check(self, cells: Cells) -> None:
        wrong = cells.numbers(self.column) <= 0
        refuse_any(cells, "response", self.column, wrong, "but `gamma` needs positive values.")

    @property
    def wording(self) -> Wording:
        return Wording.of_log_mean(self.column, self.exposure, "ratio", "Ratio of means")

    def figures(self, fit: Fit) -> dict[str, float | None]:
        return {"Dispersion": fit.dispersion}


RESPONSE = Amount
