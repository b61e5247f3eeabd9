"""The lease rules and the order of turns, with no process at work."""

import secrets
from unittest.mock import Mock

import pytest

from modelsieve.errors import InputError, MissingBlobError
from modelsieve.settings import Settings
from modelsieve.storage.batches import BatchRecord
from modelsieve.storage.jobs import UNAPPRAISED_SECONDS, JobRecord, Member, Output, Task
from modelsieve.storage.store import Store
from modelsieve.workers import steps
from modelsieve.workers.queue import MAX_OUTAGES, Queue

OUTPUT = Output(result_bytes=2, warnings=[], tables=[], charts=[])


@pytest.fixture
def store(tmp_path):
    return Store(Settings(data_dir=tmp_path))


@pytest.fixture
def queue(store):
    return Queue(store, Mock(), Settings())


def new_job(owner="a", seconds=1.0, parts=0):
    return JobRecord(
        id=secrets.token_hex(4),
        owner=owner,
        analysis="fit",
        spec={"kind": "fit"},
        dataset_notes=[],
        estimated_seconds=seconds,
        tasks=[*(Task(replicates=(i, i + 1)) for i in range(parts)), Task()],
    )


def test_an_older_attempt_can_write_nothing(store, queue):
    job = queue.add(new_job())
    old = queue.claim("one")[0]
    queue.reclaim(job.id, lambda task: True)
    new = queue.claim("two")[0]
    with store.blobs.writer(old.blob_key) as file:
        file.write(b"{}")

    assert not queue.renew(old, (1, 2))
    queue.record(steps.failed(old, InputError("late")))
    queue.record(steps.finished(old, 1, (1, 1), OUTPUT))
    assert store.jobs.find(job.id).status == "running"
    with pytest.raises(MissingBlobError):
        store.blobs.reader(old.blob_key)

    queue.record(steps.finished(new, 1, (1, 1), OUTPUT))
    assert store.jobs.find(job.id).outcome_key == new.blob_key


def test_finishing_again_after_a_lost_reply_keeps_the_result(store, queue):
    queue.add(new_job())
    lease = queue.claim("one")[0]
    with store.blobs.writer(lease.blob_key) as file:
        file.write(b"{}")
    for _ in range(2):
        queue.record(steps.finished(lease, 1, (1, 1), OUTPUT))
    assert store.blobs.read(lease.blob_key, 0, 2) == b"{}"
    assert store.records.tallies()["ended/fit/succeeded"] == 1


def test_a_shutdown_is_no_death(store, queue):
    job = queue.add(new_job())
    for _ in range(5):
        queue.record(steps.released(queue.claim("one")[0]))
    assert store.jobs.find(job.id).is_open


def test_the_summary_waits_for_every_part(queue):
    queue.add(new_job(parts=2))
    first, second = queue.claim("one")[0], queue.claim("two")[0]
    queue.record(steps.finished(first, 1, (1, 1), None))
    assert not queue.claim("one")
    queue.record(steps.finished(second, 1, (1, 1), None))
    assert queue.claim("one")[0].index == 2


def test_a_thousand_long_jobs_do_not_stand_before_another_owners(queue):
    backlog = [queue.add(new_job("a", 60)).id for _ in range(1000)]
    assert [queue.claim("w")[0].job.id for _ in range(3)] == backlog[:3]
    short, long = queue.add(new_job("b", 0.1)), queue.add(new_job("c", 60))
    assert queue.claim("w")[0].job.id == short.id
    assert long.id in [queue.claim("w")[0].job.id for _ in range(2)]


def test_a_long_jobs_parts_let_its_owners_short_job_through(queue):
    queue.add(new_job(seconds=1000, parts=100))
    queue.claim("w")[0]
    short = queue.add(new_job(seconds=0.1))
    assert queue.claim("w")[0].job.id == short.id


def test_outages_are_no_deaths_unless_they_never_end(store, queue):
    job = queue.add(new_job())
    for _ in range(MAX_OUTAGES):
        assert queue.claim("one")[0].task.deaths == 0
        queue.reclaim(job.id, lambda task: True, died_alone=lambda task: False)
    assert "whole service" in store.jobs.find(job.id).error.detail


def add_batch(queue, size):
    batch = BatchRecord(id="b", owner="a", stem="stem", size=size)
    jobs = [new_job(seconds=UNAPPRAISED_SECONDS) for _ in range(size)]
    for job, id in zip(jobs, batch.job_ids(), strict=True):
        job.id, job.appraised, job.member = id, False, Member(batch="b", labels={})
    return queue.add_batch(batch, jobs)


def test_a_batch_goes_in_bundles_that_let_another_owner_through(queue):
    add_batch(queue, 1000)
    assert len(queue.claim("w")) > 10
    other = queue.add(new_job("b", 1))
    assert len(queue.claim("w")) <= 1 / UNAPPRAISED_SECONDS
    assert [lease.job.id for lease in queue.claim("w")] == [other.id]


def test_a_batchs_long_jobs_take_turns_by_their_true_length(queue):
    add_batch(queue, 100)
    while not (leases := queue.claim("w"))[0].job.appraised:
        long = steps.Appraisal({"kind": "fit"}, 60, [Task()])
        queue.record(*(steps.rescheduled(lease, long) for lease in leases))
    other = queue.add(new_job("b", 60))
    assert other.id in [queue.claim("w")[0].job.id for _ in range(2)]


def test_a_job_that_kills_its_worker_fails_alone(store, queue):
    deadly = add_batch(queue, 100).job_ids()[1]
    while leases := queue.claim("w"):
        if deadly in (ids := [lease.job.id for lease in leases]):
            for id in ids:
                queue.reclaim(id, lambda task: True)
        else:
            queue.record(*(steps.finished(lease, 1, (1, 1), OUTPUT) for lease in leases))
    batch = store.batches.public(store.batches.find("b"))
    assert (batch.counts, batch.failures[0].job) == ({"succeeded": 99, "failed": 1}, deadly)
