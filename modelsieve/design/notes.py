"""What a caller should be told about a design."""

from collections.abc import Mapping

from modelsieve.words import listing, quoted, shown


def unseen_levels(unseen: Mapping[str, list[str]]) -> list[str]:
    return [
        f"Column {shown(name)} has the level{'s' * (len(levels) > 1)} {quoted(levels)}, which the "
        "fit never saw. Those rows are predicted as at an average level."
        for name, levels in unseen.items()
    ]


def emptiest(gaps: Mapping[str, int]) -> str:
    """As "'age' misses 810, 'sex' misses 3", for the worst few."""
    worst = sorted((name for name in gaps if gaps[name]), key=lambda name: -gaps[name])
    return ", ".join(f"{name!r} misses {gaps[name]:,}" for name in worst[:3])


def columns_left_out(reasons: Mapping[str, str]) -> list[str]:
    """One sentence that names the columns, with those of one reason together."""
    grouped: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        grouped.setdefault(reason, []).append(shown(name))
    clauses = [f"{listing(names)} ({reason})" for reason, names in grouped.items()]
    return [f"Left out of the default predictors: {'; '.join(clauses)}."] if clauses else []
