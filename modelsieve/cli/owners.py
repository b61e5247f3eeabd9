"""The commands that show whose the stored data is, and give it to another owner."""

from collections import Counter

from modelsieve.errors import InputError
from modelsieve.settings import Settings
from modelsieve.storage.owners import KEYLESS, named, owners_by_hash
from modelsieve.storage.store import Store
from modelsieve.words import counted


def list_owners(settings: Settings) -> str:
    reachable = _reachable(settings)
    lines = [
        f"{owner}: {_amounts(holding)}{'' if owner in reachable else ' (stranded)'}"
        for owner, holding in sorted(Store(settings).owners.holdings().items())
    ]
    return "\n".join(lines) or "The store is empty."


def give_stranded(settings: Settings, name: str, formers: list[str]) -> str:
    if not (isinstance(settings.api_keys, dict) and settings.api_keys.get(name)):
        raise InputError(
            f"{name!r} has no key, so could not reach the data. Set "
            f"""MODELSIEVE_API_KEYS='{{"{name}": ["KEY"]}}', with the service's other keys."""
        )
    owners = Store(settings).owners
    holdings = owners.holdings()
    if unknown := [former for former in formers if former not in holdings]:
        raise InputError(f"--from: {unknown[0]!r} has no data. `modelsieve owners` lists who has.")
    stranded = sorted(holdings.keys() - _reachable(settings))
    if not formers and len(stranded) > 1:
        # They may be different people, who must not see each other's data.
        raise InputError(f"Say whose data with --from. Stranded are: {', '.join(stranded)}.")
    lines = []
    for former in formers or stranded:
        owners.transfer(former, named(name))
        lines.append(f"Gave {_amounts(holdings[former])} of {former} to {name}.")
    return "\n".join(lines) or "No data is stranded."


def _reachable(settings: Settings) -> set[str]:
    """Return the owners whose data a key reaches, that key's own earlier data included."""
    owners = owners_by_hash(settings.api_keys)
    return {*owners, *owners.values()} or {KEYLESS}


def _amounts(holding: Counter[str]) -> str:
    return f"{counted(holding['dataset'], 'dataset')} and {counted(holding['job'], 'job')}"
