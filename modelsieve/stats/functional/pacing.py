"""Progress through work that is nested in stages."""

from modelsieve.stats.kernel import Progress

_STEPS = 1000


def stage(progress: Progress, index: int, count: int, span: int = 1) -> Progress:
    """Progress within `span` of `count` equal parts of the work, from part `index` on."""
    return lambda done, total: progress(
        _STEPS * index + _STEPS * span * done // total, _STEPS * count
    )


def steady(progress: Progress) -> Progress:
    """Progress in thousandths that never falls back, whatever the stages report."""
    furthest = 0

    def report(done: int, total: int) -> None:
        nonlocal furthest
        furthest = max(furthest, _STEPS * done // total)
        progress(furthest, _STEPS)

    return report
