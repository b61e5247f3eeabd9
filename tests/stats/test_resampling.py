import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from modelsieve.stats.resampling import fold_labels, random_rows, splitter_for


@pytest.mark.parametrize(("replace", "outcomes"), [(False, 60), (True, 125)])
def test_every_ordered_draw_is_equally_likely(replace, outcomes):
    rows = random_rows(5, 3, 0, range(30_000), replace=replace)
    counts = np.unique(rows, axis=0, return_counts=True)[1]
    assert len(counts) == outcomes and stats.chisquare(counts).pvalue > 0.001


def test_a_draw_depends_on_its_seed_sequence_and_index_alone():
    rows = random_rows(100, 70, 2**63 - 1, range(10))
    assert all(len(set(draw)) == 70 for draw in rows)
    assert np.array_equal(rows[6:], random_rows(100, 70, 2**63 - 1, range(6, 10)))
    others = random_rows(100, 70, 0, range(10)), random_rows(100, 70, 0, range(10), sequence=1)
    assert len(np.unique(np.vstack((rows, *others)), axis=0)) == 30


def test_folds_are_of_nearly_equal_size():
    assert sorted(np.bincount(fold_labels(23, 5, 0))) == [4, 4, 5, 5, 5]


groups = st.lists(st.integers(0, 12), min_size=2, max_size=60).filter(lambda g: len(set(g)) > 1)


def every_split(splitter, seed):
    size = max(splitter.n_rows * 7 // 10, 1)
    drawn = splitter.holdouts(size, seed, range(4)) + splitter.bootstraps(seed, range(4))
    return splitter.folds(5, seed) + drawn


@given(groups, st.integers(0, 99))
def test_a_cluster_is_never_divided(codes, seed):
    codes = np.array(codes)
    splitter = splitter_for(len(codes), clusters=codes, times=np.arange(len(codes)))
    for split in every_split(splitter, seed):
        assert len(split.train) and not set(codes[split.train]) & set(codes[split.test])
        repeats = np.bincount(split.train, minlength=len(codes))
        assert all(np.ptp(repeats[codes == code]) == 0 for code in codes)
    tested = np.concatenate([split.test for split in splitter.folds(5, seed)])
    assert sorted(tested) == list(range(len(codes)))


@given(groups, st.integers(0, 99))
def test_in_time_order_every_split_tests_on_what_follows(codes, seed):
    codes = np.array(codes)
    for split in every_split(splitter_for(len(codes), times=codes), seed):
        assert codes[split.train].max() < codes[split.test].min()


@pytest.mark.parametrize("role", ["clusters", "times"])
def test_grouped_draws_do_not_depend_on_their_range(role):
    splitter = splitter_for(200, **{role: np.arange(200) // 4})
    for draw in (lambda r: splitter.holdouts(140, 3, r), lambda r: splitter.bootstraps(3, r)):
        whole, part = ([split.train.tolist() for split in draw(r)] for r in (range(6), range(4, 6)))
        assert whole[4:] == part and whole[0] != whole[1]
    assert {len(split.train) for split in splitter.holdouts(140, 3, range(9))} == {140}


def test_folds_share_out_rare_events_evenly():
    events = (np.arange(103) % 10 == 0).astype(np.int64)
    folds = splitter_for(103, strata=events).folds(5, 0)
    assert sorted(events[split.test].sum() for split in folds) == [2, 2, 2, 2, 3]
