"""How a response, and a change in it, are put in words under each family."""

import math
from dataclasses import dataclass
from typing import Self

from modelsieve.design import Design
from modelsieve.stats.families.family import Family

SCALES = {
    "identity": "{}",
    "logit": "the log odds of {}",
    "probit": "the probit of {}",
    "cloglog": "the log hazard of {}",
    "log": "the log of the expected {}",
}
"""What a response's terms add up to, by link."""

PER_DAY, RESTS_ON = "per day", "which has only"
"""How a meaning says that its column is a date, and that a level is too rare to rest much on."""

MANY_LEVELS = 8
"""A factor with more is told of last."""

_LARGEST_LOG = 30


@dataclass(frozen=True)
class Wording:
    """`subject` is what the model predicts, and `scale` that on which its terms add up.

    `multiplied` is what a coefficient's exponential multiplies, if anything.
    """

    family: Family
    subject: str
    scale: str
    multiplied: str | None = None
    ratio: str | None = None

    @classmethod
    def of(cls, design: Design, family: Family) -> Self:
        assert design.response is not None
        column, name = design.response.column, design.response.names[0]
        if family.name == "gaussian":
            return cls(family, f"average {name}", name, column if design.response.log else None)
        if family.name == "binomial":
            event = event_phrase(column, design.event)
            subject = f"probability of {event}"
            if family.link == "probit":
                return cls(family, subject, f"the probit of {event}")
            measure = "odds" if family.link == "logit" else "hazard"
            scale, multiplied = f"the log {measure} of {event}", f"the {measure} of {event}"
            return cls(family, subject, scale, multiplied, f"{measure} ratio")
        subject, ratio = f"expected {column}", "rate ratio" if family.is_count else "ratio"
        if design.exposure_column is not None:
            subject = f"rate of {column} per unit of {design.exposure_column}"
        return cls(family, subject, f"the log of the {subject}", f"the {subject}", ratio)

    def level(self, eta: float) -> str:
        """As "The average wage is 958"."""
        if self.family.name == "binomial":
            return f"The {self.subject} is {figure(100 * float(self.family.mean(eta)))}%"
        if self.multiplied is None:
            return f"The {self.subject} is {figure(eta)}"
        if abs(eta) > 700:
            return f"The value of {self.scale} is {figure(eta)}"
        if self.family.name == "gaussian":
            return f"The typical (geometric mean) {self.multiplied} is {figure(math.exp(eta))}"
        return f"The {self.subject} is {figure(math.exp(eta))}"

    def direction(self, amount: float) -> str:
        """Of a change that has no finite estimate."""
        side = "lower" if amount < 0 else "higher"
        return f"{self.multiplied or self.scale} being {side}, by more than the data can measure"

    def change(self, amount: float, probability: float = math.nan) -> str:
        """As "wage being 5.5% higher". `probability` is the average change in a binomial's."""
        direction = "lower" if amount < 0 else "higher"
        if self.multiplied is None or abs(amount) > _LARGEST_LOG:
            phrase = f"{self.scale} being {direction} by {figure(abs(amount))}"
        elif amount > math.log(3):
            phrase = f"{self.multiplied} being {figure(math.exp(amount))} times as high"
        else:
            size = figure(abs(100 * math.expm1(amount)))
            phrase = f"{self.multiplied} being {size}% {direction}"
            if self.ratio is not None and size != "0":
                phrase += f" ({self.ratio} {_ratio(amount)})"
        if abs(probability) < 1:
            points = f"{figure(abs(100 * probability))} percentage points {direction}"
            phrase += f" and its probability {points} on average"
        return phrase


def event_phrase(column: str, event: object) -> str:
    """As "default = yes". Counts of successes have no event of their own."""
    if event is None:
        return f"a success in {column}"
    value = str(event).lower() if isinstance(event, bool) else str(event).removesuffix(".0")
    return f"{column} = {value}"


def figure(value: float, sign: bool = False) -> str:
    form = ",.0f" if 999 < abs(value) < 1e15 else ".3g"
    return format(value, "+" * sign + form)


def _ratio(amount: float) -> str:
    """With enough digits to differ from 1."""
    digits = min(max(3, 2 - math.floor(math.log10(abs(amount)))), 8)
    return format(math.exp(amount), f".{digits}g")
