"""SQLite and Redis behave as one interface, here held against a plain dictionary."""

import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from modelsieve.storage.records import Change
from testbed.jobs import store_of


@pytest.fixture
def records(service):
    return store_of(service).records


changes = st.tuples(
    st.sampled_from("abc"),
    st.integers(0, 2),
    st.none() | st.text(min_size=1, max_size=5),
    st.dictionaries(st.sampled_from("xy"), st.floats(-2e9, 2e9, allow_subnormal=False)),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(changes, max_size=15))
def test_swaps_apply_whole_and_only_on_the_expected_version(records, steps):
    run, model, seen, applied = secrets.token_hex(4), {}, {}, 0
    for key, age, body, listings in steps:
        key, listings = run + key, {run + name: s for name, s in listings.items() if body}
        current = model.get(key, (None, 0))[1]
        version = [0, *seen.get(key, [])][-1 - age :][0]
        assert records.swap(Change(key, version, body, listings, {run: 1})) == (version == current)
        if version == current:
            applied += 1
            version = records.get(key)[1] if body else 0
            assert not body or version not in seen.get(key, []), "a stale writer would win"
            seen.setdefault(key, []).append(version)
            model[key] = (body, version, listings)
    for key, (body, version, _) in model.items():
        assert records.get(key) == ((body, version) if body else None)
    for listing in (run + "x", run + "y"):
        entries = sorted((at[listing], key) for key, (_, _, at) in model.items() if listing in at)
        assert records.scan(listing, 10) == [key for _, key in entries]
        assert records.count(listing) == len(entries)
        for score, _ in entries:
            assert records.scan(listing, 10, above=score) == [k for s, k in entries if s > score]
    assert records.tallies().get(run, 0) == applied


def test_of_racing_writers_exactly_one_wins(service):
    key = secrets.token_hex(4)
    writers = [store_of(service).records for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda records: records.swap(Change(key, 0, "{}")), writers)) == 1


def test_several_changes_are_written_all_or_none(records):
    first, second, taken = (secrets.token_hex(4) for _ in range(3))
    assert records.swap(Change(taken, 0, "{}"))
    new = [Change(key, 0, "{}", {taken: 0}, {taken: 1}) for key in (first, second)]
    assert not records.swap(*new, Change(taken, 0, "[]"))
    assert (records.get(first), records.count(taken)) == (None, 0)
    assert records.swap(*new)
    assert records.count(taken) == records.tallies()[taken] == 2
