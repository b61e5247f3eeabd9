"""Which of a column's values is the event."""

from modelsieve.errors import InputError
from modelsieve.schemas.terms import Event
from modelsieve.tables.cells import Groups, level_name
from modelsieve.words import listing, shown

_YES = ("1", "true", "yes", "y")
_SAME = {"1": "true", "true": "1", "0": "false", "false": "0"}


def named_event(groups: Groups, name: str, asked: Event) -> Event:
    """Return the value that a spec's `event` means, as the column spells it."""
    levels, wanted = groups.levels[: len(groups.values)], level_name(asked)
    loose = _folded(wanted)
    matches = [code for code, level in enumerate(levels) if level == wanted]
    matches += [c for c, level in enumerate(levels) if _folded(level) in (loose, _SAME.get(loose))]
    if not matches:
        raise InputError(
            f"event: column {name!r} holds {listing(map(shown, levels))}, but not "
            f"{shown(wanted)}. Choose one of them."
        )
    event: Event = groups.values[matches[0]]
    return event


def affirmative(groups: Groups) -> Event | None:
    """Return the value that says yes, such as 1 or true, if exactly one does."""
    yes = [code for code, level in enumerate(groups.levels) if _folded(level) in _YES]
    return groups.values[yes[0]] if len(yes) == 1 else None


def _folded(level: str) -> str:
    return level.strip().casefold()
