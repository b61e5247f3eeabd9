"""One of several classes, each of which is compared with the first."""

from modelsieve.responses.base import Answer, FittedRows, NewRows, Stored
from modelsieve.responses.classes import OneOfSeveral
from modelsieve.responses.multinomial.family import Multinomial
from modelsieve.responses.wording import Wording
from modelsieve.schemas.base import PredictOptions
from modelsieve.schemas.fit import Coefficient


class Unordered(OneOfSeveral):
    family_type = Multinomial
    title = "multinomial"
    most_classes = 30

    @property
    def compared_classes(self) -> tuple[str, ...]:
        return self.names[1:]

    @property
    def wording(self) -> Wording:
        return self._odds_of("a class", self.names[0] if self.classes else "the first")

    def wording_of(self, line: int) -> Wording:
        return self._odds_of(f"{self.column} = {self.names[line + 1]}", self.names[0])

    def _odds_of(self, one: str, other: str) -> Wording:
        odds = f"odds of {one} rather than {other}"
        return Wording(odds, f"the log {odds}", f"the {odds}", "odds ratio", "Odds ratio")

    @property
    def modelled(self) -> str:
        return f"{self.column}, whose classes are each compared with {self.names[0]}"

    def intercepts(self, rows: FittedRows) -> list[Coefficient]:
        return [
            Coefficient.model_validate(
                dict(own)
                | dict.fromkeys(("term", "standardized", "vif"))
                | {"name": "intercept", "class": name, "t": own.t}
                | {"meaning": self._at_origin(line, own.estimate or 0.0)}
            )
            for line, (name, own) in enumerate(zip(self.compared_classes, rows.own, strict=True))
        ]

    def _at_origin(self, line: int, eta: float) -> str:
        level = self.wording_of(line).at_log_level(eta).replace(" is ", " are ", 1)
        return f"{level} where every term is 0 and each factor is at its first level."

    def predict(self, rows: NewRows, stored: Stored, options: PredictOptions, z: float) -> Answer:
        return self._likeliest(rows.eta, stored)


RESPONSE = Unordered
