"""Progress through work that comes in stages."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise

from modelsieve.stats.kernel import Progress

_STEPS = 10_000


def stages(progress: Progress, sizes: int | Sequence[float]) -> list[Progress]:
    """Return a reporter for each stage of some work. Together they fill `progress` once.

    `sizes` are the stages' relative lengths, or the number of equal stages. What is reported never
    falls, so a stage may start its own count again, or be divided in turn.
    """
    bounds = list(accumulate([1.0] * sizes if isinstance(sizes, int) else sizes, initial=0.0))
    furthest = 0

    def report(start: float, end: float, done: int, total: int) -> None:
        nonlocal furthest
        reached = start + (end - start) * done / max(total, 1)
        furthest = max(furthest, int(_STEPS * reached / bounds[-1]))
        progress(furthest, _STEPS)

    return [partial(report, start, end) for start, end in pairwise(bounds)]


def stalled(progress: Progress) -> Progress:
    """Return a reporter that lets the job be cancelled, but keeps its stage at the start."""
    return lambda done, total: progress(0, 1)
