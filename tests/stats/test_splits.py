import numpy as np
import pytest
from scipy import stats

from modelsieve.stats.resampling import fold_labels, random_rows


@pytest.mark.parametrize(("replace", "outcomes"), [(False, 60), (True, 125)])
def test_every_ordered_draw_is_equally_likely(replace, outcomes):
    rows = random_rows(5, 3, 0, range(30_000), replace=replace)
    counts = np.unique(rows, axis=0, return_counts=True)[1]
    assert len(counts) == outcomes and stats.chisquare(counts).pvalue > 0.001


def test_a_draw_depends_on_its_seed_family_and_index_alone():
    rows = random_rows(100, 70, 2**63 - 1, range(10))
    assert all(len(set(draw)) == 70 for draw in rows)
    assert np.array_equal(rows[6:], random_rows(100, 70, 2**63 - 1, range(6, 10)))
    others = random_rows(100, 70, 0, range(10)), random_rows(100, 70, 0, range(10), family=1)
    assert len(np.unique(np.vstack((rows, *others)), axis=0)) == 30


def test_folds_are_of_nearly_equal_size():
    assert sorted(np.bincount(fold_labels(23, 5, 0))) == [4, 4, 5, 5, 5]
