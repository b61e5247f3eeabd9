"""Newton's method, for any objective whose caller can propose a step.

The caller knows its own coordinates, its curvature and when it has converged. What is common is
here: a step is halved until it is no worse, and steps go on until none is proposed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from modelsieve.stats.kernel import lean

MOST_STEPS = 200
_MOST_HALVINGS = 40
_MOST_DOUBLINGS = 5


class Point(Protocol):
    @property
    def objective(self) -> float: ...


P = TypeVar("P", bound=Point)


@dataclass(frozen=True)
class Step(Generic[P]):
    """`to(1)` is the point at the end of the step, and `to(0.5)` is halfway there.

    A point will do if its objective is at most the `ceiling`. Where the curvature is known to
    overstate, a step may `extend`: it then doubles for as long as that gains.
    """

    to: Callable[[float], P]
    ceiling: float
    extend: bool = False


@dataclass(frozen=True)
class Minimum(Generic[P]):
    """The last point, and how many times a step was asked for."""

    point: P
    steps: int
    converged: bool


def minimise(
    start: P, propose: Callable[[P], Step[P] | None], most_steps: int | None = None
) -> Minimum[P]:
    """Take the steps that `propose` gives, until it gives None to say that it has converged.

    If no part of a step will do, `propose` gets the same point once more, and may try another way.
    """
    here, failed, steps = start, False, 0
    for steps in range(1, (most_steps or MOST_STEPS) + 1):
        step = propose(here)
        if step is None:
            return Minimum(here, steps, converged=True)
        lower = search_line(step)
        if lower is None and failed:
            break
        failed = lower is None
        if lower is not None:
            here = lower
    return Minimum(here, steps, converged=False)


def search_line(step: Step[P]) -> P | None:
    """Return the first of the whole step, its half, its quarter and so on that will do."""
    for halvings in range(_MOST_HALVINGS):
        found = step.to(0.5**halvings)
        if found.objective <= step.ceiling:
            return _extended(step, found) if step.extend and not halvings else found
    return None


def _extended(step: Step[P], found: P) -> P:
    for doublings in range(1, _MOST_DOUBLINGS + 1):
        further = step.to(2.0**doublings)
        if not further.objective < found.objective:
            break
        found = further
    return found


@lean()
def has_settled(gain: float, last_gain: float, total_weight: float) -> bool:
    """Say whether a kernel's own steps promise nothing, or only rounding, as under separation."""
    return gain < 1e-20 * total_weight or last_gain / 2 < gain < 1e-12 * total_weight
