"""The kinds of job. Each name is a module in `schemas` and a folder here."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from modelsieve.errors import InputError
from modelsieve.kinds.base import Kind

NAMES = (
    "describe",
    "fit",
    "select",
    "stability",
    "prune",
    "train",
    "forecast",
    "index",
    "screen",
    "fpca",
    "fam",
    "simulate_linear",
    "simulate_functional",
    "predict",
)


def name_of(spec: Mapping[str, Any]) -> str:
    """The folder that a spec asks for: its kind, and for a simulation its design's type too."""
    kind, design = spec.get("kind"), spec.get("design")
    kinds = dict.fromkeys(name.partition("_")[0] for name in NAMES)
    if not isinstance(kind, str) or kind not in kinds:
        raise InputError(f"kind: must be one of {', '.join(kinds)}, not {kind!r}.")
    if kind in NAMES:
        return kind
    types = [name.removeprefix(f"{kind}_") for name in NAMES if name.startswith(f"{kind}_")]
    if not isinstance(design, dict) or design.get("type") not in types:
        raise InputError(f"design.type: must be one of {', '.join(types)}.")
    return f"{kind}_{design['type']}"


def kind(name: str) -> Kind[Any, Any]:
    found: Kind[Any, Any] = import_module(f"modelsieve.kinds.{name}").KIND
    return found
