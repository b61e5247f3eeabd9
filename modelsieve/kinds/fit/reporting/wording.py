"""This module holds what the sentences, tables and charts of a fit share."""

import math
import re

from modelsieve.responses.base import Response
from modelsieve.responses.registry import response_of
from modelsieve.responses.wording import Wording, plain_span
from modelsieve.schemas.base import Number
from modelsieve.schemas.fit import Fit

PER_DAY, RESTS_ON, SLOPE = "per day", "which has only", "the slope of"
"""How a meaning says that its column is a date, that a level is too rare to rest much on, and
that it speaks of a slope on the link's own scale."""

MANY_LEVELS = 8
"""A factor with more is told of last."""

_INTERVAL = re.compile(r"( \([\d.]+% interval[^()]*\))?\.$")


def response_in_fit(fit: Fit) -> Response:
    return response_of(fit.family, fit.link, fit.response, fit.event, fit.classes, fit.quasi)


def with_interval(
    meaning: str, step: Number, ends: tuple[Number, Number], wording: Wording, confidence: float
) -> str:
    """End a sentence with the interval of the change that it words, in place of any other.

    That change is `step` times a coefficient whose interval has these `ends`.
    """
    bare, (lower, upper) = _INTERVAL.sub("", meaning), ends
    if step is None or lower is None or upper is None or not math.isfinite(step * (upper - lower)):
        return f"{bare}."
    span = (plain_span if SLOPE in bare else wording.span)(lower * step, upper * step)
    return f"{bare} ({100 * confidence:g}% interval{span})."


def with_remark(meaning: str, remark: str) -> str:
    """Add a remark, such as a p-value, inside a sentence's closing brackets or in new ones."""
    found = _INTERVAL.search(meaning)
    return f"{meaning[:-2]}; {remark})." if found and found[1] else f"{meaning[:-1]} ({remark})."
