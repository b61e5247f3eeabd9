import pytest

from modelsieve.stats.progress import stages, stalled


def watched():
    seen = []
    return seen, lambda done, total: seen.append(done / total)


def test_stages_fill_their_shares_also_when_nested():
    seen, watch = watched()
    first, second = stages(watch, [3, 1])
    first(1, 3)
    stages(second, 2)[1](1, 2)
    second(5, 5)
    assert seen == pytest.approx([0.25, 0.9375, 1])


def test_progress_never_falls():
    seen, watch = watched()
    first, second = stages(watch, 2)
    second(1, 2)
    second(0, 0)
    first(1, 2)
    assert seen == [0.75] * 3


def test_a_stalled_stage_reports_without_advancing():
    seen, watch = watched()
    stalled(stages(watch, 2)[1])(9, 10)
    assert seen == [0.5]
