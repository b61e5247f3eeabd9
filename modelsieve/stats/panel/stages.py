"""The progress of work that comes in stages."""

from collections.abc import Iterator
from functools import partial

from modelsieve.stats.kernel import Progress


def stages(progress: Progress, count: int) -> Iterator[Progress]:
    """A reporter for each stage in turn. Together they fill `progress` once, and never go back."""
    furthest = 0

    def report(stage: int, done: int, total: int) -> None:
        nonlocal furthest
        furthest = max(furthest, 100 * stage + 100 * done // max(total, 1))
        progress(furthest, 100 * count)

    return (partial(report, stage) for stage in range(count))
