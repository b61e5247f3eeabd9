"""One owner's work holds up no other's. Nothing here is timed: the first is held still."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import polars as pl
import pytest

from modelsieve.errors import QueueFullError
from modelsieve.service.processes.lanes import Lane
from modelsieve.settings import Settings
from modelsieve.storage import batches, datasets
from modelsieve.storage.collection import RECORDS_AT_ONCE
from modelsieve.storage.jobs import JobRecord, Member, Task
from modelsieve.storage.records import Change
from modelsieve.storage.store import Store
from modelsieve.workers.batching import BatchIntake
from modelsieve.workers.dispatch import NoDispatch
from modelsieve.workers.preparation import prepare_stored
from modelsieve.workers.queue import Queue
from modelsieve.workers.submission import Submission
from modelsieve.workers.sweeper import Sweeper
from testbed.jobs import QUICK
from testbed.stack import eventually
from tests.support.threaded import ThreadedStack

SIZE = 3 * RECORDS_AT_ONCE + 1


@pytest.fixture
def store(tmp_path):
    return Store(Settings(data_dir=tmp_path))


def test_many_deletions_leave_threads_for_another_owner(monkeypatch):
    real_delete, entered, go_on = batches.Batches.delete, [], threading.Event()

    def held_delete(self, *ids):
        entered.append(ids)
        go_on.wait(300)
        real_delete(self, *ids)

    monkeypatch.setattr(batches.Batches, "delete", held_delete)
    with ThreadedStack("celery", api_keys="ann,bob") as stack, ThreadPoolExecutor(48) as pool:
        made = [stack.http.post("/v1/batches", json={"jobs": [QUICK]}) for _ in range(48)]
        deletions = [pool.submit(stack.http.delete, one.headers["location"]) for one in made]
        try:
            eventually(lambda: len(stack._server.server_state.tasks) == 48 and entered)
            bob = {"Authorization": "Bearer bob"}
            for _ in range(5):
                assert httpx.get(f"{stack.url}/v1/jobs", headers=bob, timeout=60).is_success
            assert len(entered) <= 2
        finally:
            go_on.set()
        assert {deletion.result().status_code for deletion in deletions} == {204}


def test_owners_take_turns_in_a_lane():
    async def scenario():
        lane, order = Lane(1), []

        async def request(owner):
            async def work():
                order.append(owner)

            await lane.run(owner, work)

        await asyncio.gather(*map(request, ["ann"] * 20 + ["bob"]))
        return order

    assert asyncio.run(scenario()).index("bob") <= 2


def submit(store, body, owner="ann", **settings):
    return BatchIntake(store, Settings(**settings), Submission(owner, "key")).submit(body)


def test_each_table_is_grouped_once_however_many_batches_alternate(store, monkeypatch):
    real_grouped, grouped = datasets.grouped, []
    monkeypatch.setattr(datasets, "grouped", lambda c: grouped.append(c) or real_grouped(c))
    table, members = pl.DataFrame({"g": ["a", "b"] * 4, "x": range(8)}), []
    for owner in "abcde":
        store.datasets.create(owner, owner, "table", table, [])
        batch = submit(store, {"spec": {"kind": "describe", "dataset": owner}, "by": "g"}, owner)
        members.append(store.batches.members(batch))
    for jobs in zip(*members, strict=True):
        for job in jobs:
            prepare_stored(job, store, Settings())
    assert len(grouped) == 5


def before_swap(store, monkeypatch, number, event):
    """Calls `event` before that swap of jobs, and gives the list of their sizes."""
    real_swap, sizes = store.records.swap, []

    def swap(*changes):
        if changes[0].key.startswith("job/"):
            sizes.append(len(changes))
            if len(sizes) == number:
                event()
        return real_swap(*changes)

    monkeypatch.setattr(store.records, "swap", swap)
    return sizes


def killed():
    raise SystemExit


BODY = {"spec": QUICK, "each": {"confidence": [0.5 + at / 1000 for at in range(SIZE)]}}


@pytest.mark.parametrize("rival", ["none", "a retry after a kill", "a retry beside it"])
def test_a_large_batch_is_stored_in_short_writes_and_once(store, tmp_path, monkeypatch, rival):
    def retry():
        return submit(Store(Settings(data_dir=tmp_path)), BODY, max_queued_jobs=SIZE)

    event = {"none": int, "a retry after a kill": killed, "a retry beside it": retry}[rival]
    sizes = before_swap(store, monkeypatch, 3, event)
    try:
        batch = submit(store, BODY)
    except SystemExit:
        batch = retry()
    assert max(sizes) == RECORDS_AT_ONCE + 1 and not batch.unwritten
    asked = [job.spec["confidence"] for job in store.batches.members(batch)]
    assert asked == BODY["each"]["confidence"] and store.jobs.count("of:ann") == SIZE
    with pytest.raises(QueueFullError):
        BatchIntake(store, Settings(max_queued_jobs=SIZE), Submission("ann")).submit(BODY)


def test_a_batch_that_is_cut_short_never_ends_and_is_deleted(store, monkeypatch):
    before_swap(store, monkeypatch, 2, killed)
    with pytest.raises(SystemExit):
        submit(store, BODY)
    (batch,), _ = store.batches.page("ann", None, 10)
    queue = Queue(store, NoDispatch(), Settings())
    queue.cancel(*batch.job_ids_in_runs()[0])
    sweep = Sweeper(store, queue, Settings(), NoDispatch())._close_batches
    sweep()
    assert store.batches.find(batch.id).is_open
    monkeypatch.setattr(batches, "_ABANDONED_SECONDS", 0)
    sweep()
    store.batches.empty_trash(10)
    assert not (store.batches.find(batch.id) or store.jobs.count("of:ann"))


def new_job(at, dataset, batch):
    return JobRecord(
        id=str(at),
        owner="ann",
        created_at=at + 1,
        analysis="fit",
        spec={},
        dataset=dataset,
        dataset_notes=[],
        member=Member(batch=batch, labels={}) if batch else None,
        estimated_seconds=1,
        tasks=[Task()],
    )


@pytest.mark.parametrize("release", ["this", "earlier"])
def test_a_narrowed_list_reads_only_its_own_jobs(store, monkeypatch, release):
    jobs = [new_job(at, ["a", "b", None][at % 3], ["x", None][at % 2]) for at in range(30)]
    for job in jobs:
        (change,) = store.jobs.changes(job)
        listings = {k: v for k, v in change.listings.items() if release == "this" or "[" not in k}
        store.records.swap(Change(change.key, 0, change.body, listings))
    if release == "earlier":
        store.update_listings()
    real_get, read = store.records.get, []
    monkeypatch.setattr(store.records, "get", lambda key: read.append(key) or real_get(key))
    for filters, first, step in (
        (("a", None), 27, 3),
        ((None, "x"), 28, 2),
        (("b", "none"), 25, 6),
        (("none", None), 29, 3),
    ):
        found, cursor = [], "1e9"
        while cursor:
            page, cursor = store.jobs.page("ann", float(cursor), 2, filters)
            found += [int(job.id) for job in page]
        assert found == list(range(first, -1, -step)) and len(read) == len(found)
        read.clear()
    assert store.jobs.page("bob", None, 2, ("a", None)) == ([], None)
