"""How a response, and a change in it, are put in words."""

import math
from dataclasses import dataclass

_LARGEST_RATIO = 30
"""Beyond e to this power a ratio says less than its logarithm does."""
_LARGEST_EXPONENT = 700


@dataclass(frozen=True)
class Wording:
    """`subject` is what the model predicts, and `scale` that on which its terms add up.

    `multiplied` is what a coefficient's exponential multiplies, if anything. That exponential is a
    `ratio` in a sentence, and stands under `ratio_heading` in a table.
    """

    subject: str
    scale: str
    multiplied: str | None = None
    ratio: str | None = None
    ratio_heading: str | None = None

    @classmethod
    def of_log_mean(
        cls, column: str, exposure: str | None, ratio: str, ratio_heading: str
    ) -> "Wording":
        """Word a response whose mean, or rate per unit of exposure, has the log link."""
        subject = f"expected {column}"
        if exposure is not None:
            subject = f"rate of {column} per unit of {exposure}"
        return cls(subject, f"the log of the {subject}", f"the {subject}", ratio, ratio_heading)

    def at_log_level(self, eta: float, subject: str | None = None) -> str:
        """Say what the subject is where its logarithm is η."""
        if abs(eta) > _LARGEST_EXPONENT:
            return f"The value of {self.scale} is {figure(eta)}"
        return f"The {subject or self.subject} is {figure(math.exp(eta))}"

    def direction(self, amount: float) -> str:
        """Word a change that has no finite estimate."""
        side = "lower" if amount < 0 else "higher"
        return f"{self.multiplied or self.scale} being {side}, by more than the data can measure"

    def change(self, amount: float, probability: float = math.nan) -> str:
        """Word a change in η, as "wage being 5.5% higher", and any average one in a probability."""
        direction = "lower" if amount < 0 else "higher"
        if self.multiplied is None or abs(amount) > _LARGEST_RATIO:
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

    def span(self, lower: float, upper: float) -> str:
        """Word the interval of a change in η, as ": 3.1% to 8% higher"."""
        if self.multiplied is None or max(-lower, upper) > _LARGEST_RATIO:
            return plain_span(lower, upper)
        if self.ratio is not None:
            return f" of the {self.ratio}: {_ratio(lower)} to {_ratio(upper)}"
        if upper > math.log(3):
            return f": {figure(math.exp(lower))} to {figure(math.exp(upper))} times as high"
        low, high = (f"{figure(abs(100 * math.expm1(end)))}%" for end in (lower, upper))
        if upper <= 0:
            return f": {high} to {low} lower"
        return f": {low}{' lower' if lower < 0 else ''} to {high} higher"


def plain_span(lower: float, upper: float) -> str:
    """Word an interval on η's own scale. Signs keep a fall from being read as a rise."""
    is_signed = lower < 0
    return f": {figure(lower, is_signed)} to {figure(upper, is_signed)}"


def event_phrase(column: str, event: object) -> str:
    """Word an event, as "default = yes". Counts of successes have no event of their own."""
    if event is None:
        return f"a success in {column}"
    value = str(event).lower() if isinstance(event, bool) else str(event).removesuffix(".0")
    return f"{column} = {value}"


def figure(value: float, sign: bool = False) -> str:
    form = ",.0f" if 999 < abs(value) < 1e15 else ".3g"
    return format(value, f"+{form}" if sign else form)


def _ratio(amount: float) -> str:
    """Write e to this power, with enough digits to differ from 1."""
    digits = min(max(3, 2 - math.floor(math.log10(abs(amount) or 1))), 8)
    return format(math.exp(amount), f".{digits}g")
