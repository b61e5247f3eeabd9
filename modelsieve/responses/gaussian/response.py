"""A measurement, or its logarithm."""

import numpy as np

from modelsieve.responses.base import Response
from modelsieve.responses.gaussian.family import Gaussian
from modelsieve.responses.wording import Wording, figure
from modelsieve.stats.kernel import Floats
from modelsieve.tables.cells import Cells


class Measurement(Response):
    family_type = Gaussian
    title = "linear"
    takes = frozenset({"log"})
    noise_field = "sigma"

    def read(self, cells: Cells) -> Floats:
        return np.log(cells.numbers(self.column)) if self.log else super().read(cells)

    @property
    def wording(self) -> Wording:
        return Wording(f"average {self.label}", self.label, self.column if self.log else None)

    def at_level(self, eta: float) -> str:
        if self.log:
            return self.wording.at_log_level(eta, f"typical (geometric mean) {self.column}")
        return f"The {self.wording.subject} is {figure(eta)}"


RESPONSE = Measurement
