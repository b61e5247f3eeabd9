"""This module holds what the sentences, tables and charts of a fit share."""

from modelsieve.responses.base import Response
from modelsieve.responses.registry import response_of
from modelsieve.schemas.fit import Fit

PER_DAY, RESTS_ON = "per day", "which has only"
"""How a meaning says that its column is a date, and that a level is too rare to rest much on."""

MANY_LEVELS = 8
"""A factor with more is told of last."""


def response_in_fit(fit: Fit) -> Response:
    return response_of(fit.family, fit.link, fit.response, fit.event)
