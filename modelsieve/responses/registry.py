"""Finding a kind of response by its name. Each name in `FamilyName` is a folder here."""

from collections.abc import Sequence
from importlib import import_module
from typing import get_args

from modelsieve.options import FamilyName, Link
from modelsieve.responses.base import Response
from modelsieve.schemas.terms import Event
from modelsieve.stats.families.family import MAX_THETA, Family

NAMES: tuple[FamilyName, ...] = get_args(FamilyName)


def response_type(name: FamilyName) -> type[Response]:
    found: type[Response] = import_module(f"modelsieve.responses.{name}.response").RESPONSE
    return found


def family_of(
    name: FamilyName,
    link: Link | None = None,
    theta: float = MAX_THETA,
    classes: int = 0,
    quasi: bool = False,
) -> Family:
    """Return a family, by default with its usual link."""
    kind = response_type(name).family_type
    family = kind(link or kind.links[0], theta, classes)
    return family.quasi() if quasi else family


def response_of(
    name: FamilyName,
    link: Link | None = None,
    label: str = "",
    event: Event | None = None,
    classes: Sequence[Event] | None = None,
    quasi: bool = False,
) -> Response:
    """Return the response that a stored result or model speaks of."""
    family = family_of(name, link, classes=len(classes or ()), quasi=quasi)
    return response_type(name)(family, label, event=event, classes=tuple(classes or ()))
