"""Which of a status's values marks the event."""

from modelsieve.errors import InputError
from modelsieve.schemas.terms import Event
from modelsieve.tables.cells import Groups
from modelsieve.words import listing, shown

_YES = {"1", "true", "yes", "y"}
_NO = {"0", "false", "no", "n"}
_EVENTS = {"dead", "died", "death", "deceased", "event", "failed", "failure", "relapse", "d"}
_CENSORED = {"alive", "living", "censored", "cens", "survived", "lost", "none", "a", "c"}
_OPPOSITE = ("censored", "censoring", "cnsr")


def are_codes(groups: Groups) -> bool:
    """Say whether a column's few values could be a status, as `married` and `single` could not."""
    levels = set(_folded(groups))
    return levels <= {"0", "1", "2", "3"} | _YES | _NO or bool(
        levels & (_EVENTS | _CENSORED) - set("acd")
    )


def usual_event(groups: Groups, name: str) -> Event:
    """Return the status that marks an event by R's codes or by its word. Refuse any doubt."""
    levels = _folded(groups)
    said = [k for k, level in enumerate(levels) if level in _EVENTS]
    others = [k for k, level in enumerate(levels) if level not in _CENSORED]
    is_opposite = any(word in name.casefold() for word in _OPPOSITE)
    found: list[int] = []
    if len(others) == 1 and (said or len(levels) > 1):
        found = others
    elif levels == ["1", "2"] and "cens" not in name.casefold():
        found = [1]
    elif set(levels) <= _YES | _NO and (is_opposite or "cens" not in name.casefold()):
        # Under a bare `cens` or `censor`, a 1 may say either, since both customs are common.
        found = [k for k, level in enumerate(levels) if level in (_NO if is_opposite else _YES)]
        if not found:
            raise InputError(
                f"response: column {name!r} holds {shown(groups.levels[0])} in every row that can "
                "be used, so there is no event to explain."
            )
    if len(found) != 1:
        raise InputError(
            f"event: the status {name!r} holds {listing(map(shown, groups.levels[:-1]))}. Say in "
            "`event` which of them marks the event, and any other then counts as censored. If this "
            "is no time to an event, name a `family`."
        )
    event: Event = groups.values[found[0]]
    return event


def _folded(groups: Groups) -> list[str]:
    """Return the levels in lower case, with no leading code such as that of `1:DECEASED`."""
    return [level.rpartition(":")[2].strip().casefold() for level in groups.levels[:-1]]
