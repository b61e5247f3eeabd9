"""Arrays travel by name: between folds, from workers, and into stored models."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def joined(parts: Sequence[Mapping[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """Join the arrays of some folds or replicates by name, along their first axis."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def under(folder: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Put the arrays' names in a folder."""
    return {f"{folder}/{name}": array for name, array in arrays.items()}


def within(folder: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Return the arrays that `under` put in this folder."""
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
