"""Every accepted job ends exactly once, with the result of an undisturbed run."""

import os
import resource
import signal
import sqlite3
import time

import psutil
import pytest
import redis

from modelsieve.examples import EXAMPLES
from modelsieve.workers.celery_dispatch import QUEUE, TASK, celery_app
from testbed.jobs import (
    QUICK,
    busy_processes,
    endless,
    is_gone,
    jobs_ended,
    problem,
    record,
    start,
)
from testbed.stack import MODES, eventually
from tests.support.gate import HELD_IN_PARTS, HELD_WHOLE, GatedStack
from tests.support.threaded import ThreadedStack

LEASE_SECONDS = 2


@pytest.fixture(scope="module")
def undisturbed(embedded):
    return embedded.run(HELD_IN_PARTS)["result"]


@pytest.fixture(scope="module")
def on_sqlite():
    with GatedStack("embedded", lease_seconds=LEASE_SECONDS) as stack:
        yield stack


@pytest.fixture(scope="module")
def on_redis():
    with GatedStack("celery", lease_seconds=LEASE_SECONDS) as stack:
        yield stack


@pytest.fixture(params=["on_sqlite", "on_redis"])
def stack(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def survive(undisturbed):
    """Runs `fault` while one part of a job is done and two are held, and checks how it ends."""

    def check(stack, fault, spec=HELD_IN_PARTS):
        stack.wait_for_workers(2)
        ended_before = jobs_ended(stack)
        with stack.gate_closed():
            job = start(stack, spec)
            eventually(lambda: tasks_in(stack, job, "done") and tasks_in(stack, job, "running")[1:])
            done_before = tasks_in(stack, job, "done")
            fault(job)
        job = stack.client.wait(job)
        assert job["status"] == "succeeded", job["error"]
        assert job["result"] == undisturbed
        assert jobs_ended(stack) == ended_before + 1
        stored = record(stack, job)
        assert all(task in stored.tasks for task in done_before)
        eventually(lambda: len(blobs_of(stack, job)) == 1)
        return stored

    return check


def tasks_in(stack, job, state):
    return [task for task in record(stack, job).tasks if task.state == state]


def blobs_of(stack, job):
    return list(stack.folder.glob(f"data/blobs/jobs/{job['id']}*"))


def deaths(stored):
    return sum(task.deaths for task in stored.tasks)


def freeze_mid_task(stack, job):
    """A stopped process that surely holds a task, and no lock of the database."""
    while True:
        process = busy_processes(stack, job)[0]
        process.suspend()
        if not sqlite_is_locked(stack) and holds_a_task(stack, job, process):
            return process
        process.resume()


def holds_a_task(stack, job, process):
    return any(task.worker.endswith(f":{process.pid}") for task in tasks_in(stack, job, "running"))


def sqlite_is_locked(stack):
    if stack.mode != "embedded":
        return False
    database = sqlite3.connect(stack.folder / "data/records.sqlite", timeout=0.2)
    try:
        database.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError:
        return True
    finally:
        database.close()
    return False


def test_a_job_in_parts_reports_progress_and_equals_the_job_run_whole(stack, undisturbed):
    seen = []

    def has_drawn(count):
        seen.append(stack.job(job)["progress"]["done"])
        return seen[-1] == count

    with stack.gate_closed():
        job = stack.client.submit(HELD_IN_PARTS)
        seen.append(job["progress"]["done"])
        eventually(lambda: has_drawn(10))
    eventually(lambda: has_drawn(80))
    assert seen == sorted(seen) and seen[0] == 0
    assert stack.client.wait(job)["result"] == undisturbed


def test_kill_a_worker_child(stack, survive):
    stored = survive(stack, lambda job: freeze_mid_task(stack, job).kill())
    assert deaths(stored) >= 1


def test_a_worker_stalls_past_its_lease_and_comes_back(stack, survive):
    def stall(job):
        process = freeze_mid_task(stack, job)
        # It comes back to an open gate, and finishes a task that is no longer its own.
        stack.open_gate()
        eventually(lambda: deaths(record(stack, job)))
        process.resume()

    assert deaths(survive(stack, stall)) >= 1


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_the_api_is_stopped_and_started(stack, survive, how):
    def restart(job):
        children = psutil.Process(stack.api.pid).children(recursive=True)
        stack.api.send_signal(how)
        stack.api.wait(30)
        eventually(lambda: all(map(is_gone, children)))
        stack.start_api()

    survive(stack, restart)


def test_the_dataset_is_deleted_under_the_job(stack, survive):
    dataset = stack.upload(EXAMPLES["example-wage"].path.read_bytes())

    def delete(job):
        assert stack.http.delete(f"/v1/datasets/{dataset}").status_code == 204
        problem(stack.http.get(f"/v1/datasets/{dataset}"), 404)
        # New workers have not cached the table.
        for process in stack.worker_processes():
            process.kill()

    survive(stack, delete, {**HELD_IN_PARTS, "dataset": dataset})
    eventually(lambda: not list(stack.folder.glob(f"data/blobs/datasets/{dataset}*")))


def test_parts_that_a_backup_lacks_are_drawn_again(stack, undisturbed):
    with stack.gate_closed():
        job = start(stack, HELD_IN_PARTS)
        eventually(lambda: blobs_of(stack, job))[0].unlink()
    assert stack.client.wait(job)["result"] == undisturbed


def test_a_missing_result_is_explained(stack):
    job = stack.run(QUICK)
    blobs_of(stack, job)[0].unlink()
    assert "blob store" in problem(stack.http.get(f"/v1/jobs/{job['id']}"), 410)
    assert stack.http.delete(f"/v1/jobs/{job['id']}").is_success


def test_pausing_the_whole_service_is_no_death(stack):
    def signal_all(how):
        for process in (*stack.workers[-1:], stack.api):
            os.killpg(process.pid, how)

    stack.wait_for_workers(2)
    with stack.gate_closed():
        job = start(stack, HELD_WHOLE)
        signal_all(signal.SIGSTOP)
        time.sleep(3.5)  # Longer than a lease, and than a sweeper's usual gap.
        signal_all(signal.SIGCONT)
        # Once there is a lease again, the old one can be counted against nobody.
        eventually(lambda: record(stack, job).tasks[0].lease_until > time.time())
        assert deaths(record(stack, job)) == 0
        stack.http.delete(f"/v1/jobs/{job['id']}")


def test_killing_the_whole_service_is_no_death(stack):
    """It is counted as an outage, and test_queue.py shows how many of those a job outlives."""
    stack.wait_for_workers(2)
    with stack.gate_closed():
        job = start(stack, HELD_WHOLE)
        stack.kill()
        stack.start()
        eventually(lambda: len(record(stack, job).tasks[0].attempts) == 2)
        (task,) = record(stack, job).tasks
        assert (stack.job(job)["status"], task.deaths, task.outages) == ("running", 0, 1)
        stack.http.delete(f"/v1/jobs/{job['id']}")


def test_a_local_worker_that_stays_stalled_is_replaced():
    with GatedStack(workers=1, lease_seconds=1) as stack:
        stack.worker_processes()[0].suspend()
        job = stack.client.submit(QUICK, "respond-async")
        eventually(lambda: stack.http.get("/readyz").status_code == 503)
        assert stack.client.wait(job)["status"] == "succeeded"


def test_a_full_redis_refuses_new_work_and_keeps_nothing_of_it(on_redis, survive):
    def fill(job):
        datasets = set(on_redis.folder.glob("data/blobs/datasets/*"))
        server = redis.Redis.from_url(on_redis.redis_url)
        celery_app(on_redis.redis_url).send_task(TASK, (job["id"],))
        server.config_set("maxmemory", 1)
        try:
            assert "Redis" in problem(on_redis.http.post("/v1/datasets", content=b"x\n1\n"), 507)
            problem(on_redis.http.post("/v1/jobs", json=QUICK), 507)
            assert "out of memory" in problem(on_redis.http.get("/readyz"), 503)
            on_redis.open_gate()
            on_redis.client.wait(job)
            time.sleep(1)
        finally:
            server.config_set("maxmemory", 0)
        assert set(on_redis.folder.glob("data/blobs/datasets/*")) <= datasets

    survive(on_redis, fill)
    assert on_redis.workers[-1].poll() is None


def test_a_worker_that_cannot_start_says_so_and_exits(on_redis):
    assert on_redis.modelsieve("worker", "--concurrency=1", blob_url="/dev/null/x").wait(120) == 1
    assert "The worker cannot start" in on_redis.log.read_text()


def test_kill_a_whole_worker(on_redis, survive):
    def replace(job):
        on_redis.workers[-1].kill()
        on_redis.start_worker(2)

    survive(on_redis, replace)


def test_a_rolling_restart_hands_long_jobs_over(on_redis):
    on_redis.wait_for_workers(2)
    with on_redis.gate_closed():
        job = start(on_redis, HELD_WHOLE)
        old = on_redis.workers[-1]
        on_redis.start_worker(2)
        old.terminate()
        assert old.wait(30) == 0
        busy_processes(on_redis, job)
        stored = record(on_redis, job)
    assert (len(stored.tasks[0].attempts), deaths(stored)) == (2, 0)
    on_redis.http.delete(f"/v1/jobs/{job['id']}")


def test_redis_is_away_for_longer_than_a_lease(on_redis, survive):
    def outage(job):
        on_redis.redis.kill()
        on_redis.redis.wait()
        on_redis.open_gate()
        for response in (
            on_redis.http.get(f"/v1/jobs/{job['id']}"),
            on_redis.http.post("/v1/jobs", json=QUICK),
            on_redis.http.get("/readyz"),
        ):
            assert "Redis" in problem(response, 503)
            assert response.headers["retry-after"]
        assert on_redis.http.get("/healthz").is_success
        assert "modelsieve_records_up 0" in on_redis.http.get("/metrics").text
        time.sleep(LEASE_SECONDS + 1)
        on_redis.start_redis()

    survive(on_redis, outage)
    assert on_redis.run(QUICK, queued=True)["result"]


def test_repeated_messages_change_nothing(on_redis, survive):
    def repeat(job):
        dispatch = celery_app(on_redis.redis_url)
        for _ in range(20):
            dispatch.send_task(TASK, (job["id"],))

    assert all(len(task.attempts) == 1 for task in survive(on_redis, repeat).tasks)


def test_with_no_worker_up_a_lost_message_is_made_good_and_a_cancelled_job_never_runs():
    with ThreadedStack("celery") as stack:
        cancelled, orphan = (stack.client.submit(QUICK, "respond-async") for _ in range(2))
        assert stack.http.post(f"/v1/jobs/{cancelled['id']}/cancel").json()["status"] == "cancelled"
        assert redis.Redis.from_url(stack.redis_url).delete(QUEUE) == 1
        stack.start_worker()
        assert stack.client.wait(orphan)["status"] == "succeeded"
        assert stack.job(cancelled)["started_at"] is None


def test_a_job_that_keeps_killing_its_worker_fails_and_harms_no_other(stack):
    with stack.gate_closed():
        job = start(stack, HELD_WHOLE)
        for attempt in (1, 2, 3):
            eventually(lambda n=attempt: len(record(stack, job).tasks[0].attempts) == n)
            busy_processes(stack, job)[0].kill()
    job = stack.client.wait(job)
    assert (job["status"], job["error"]["type"]) == ("failed", "urn:modelsieve:worker-lost")
    assert stack.run(QUICK, queued=True)["result"]


def test_a_job_longer_than_many_leases_runs_once_and_cancel_frees_its_worker(stack):
    stack.wait_for_workers(2)
    pids = {process.pid for process in stack.worker_processes()}
    with stack.gate_closed():
        # A real search, so that leases are renewed and the cancel is heard beside compiled code.
        jobs = [start(stack, spec) for spec in (endless(stack), HELD_WHOLE)]
        waiting = stack.client.submit(QUICK, "respond-async")
        time.sleep(2.5 * LEASE_SECONDS)
        assert stack.job(waiting)["status"] == "queued"
        assert [len(record(stack, job).tasks[0].attempts) for job in jobs] == [1, 1]
        # The search goes first, so only its worker can take the waiting job.
        for job in jobs:
            cancelled = stack.http.post(f"/v1/jobs/{job['id']}/cancel").json()
            assert cancelled["status"] == "cancelled"
            assert stack.client.wait(waiting)["status"] == "succeeded"
    assert {process.pid for process in stack.worker_processes()} == pids


def test_a_full_disk_gives_a_clear_error_and_no_partial_blob(stack):
    stack.wait_for_workers(2)
    big = b"x,y\n" + b"".join(b"%d,%d\n" % (i, i * i % 1009) for i in range(900_000))
    fit = {"kind": "fit", "dataset": stack.upload(big), "response": "y", "predictors": ["x"]}
    before = set(stack.folder.glob("data/blobs/*/*"))
    processes = stack.processes()
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (8 * 2**20, resource.RLIM_INFINITY))
    try:
        assert "disk is full" in problem(stack.http.post("/v1/datasets", content=big), 507)
        job = stack.client.wait(stack.client.submit(fit, "respond-async"))
        assert (job["status"], job["error"]["status"]) == ("failed", 507)
        assert set(stack.folder.glob("data/blobs/*/*")) == before
    finally:
        for process in stack.processes():
            process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert stack.run(fit, queued=True)["result"]["n_rows"] == 900_000


@pytest.mark.parametrize("mode", MODES)
def test_a_job_past_its_time_or_memory_limit_fails_clearly(mode):
    """The jobs are accepted under the usual limits, so that only the workers can stop them."""
    with ThreadedStack(mode) if mode == "celery" else GatedStack(mode, workers=1) as stack:
        dataset = stack.upload(b"x,y\n" + b"1,2\n2,5\n3,5\n4,9\n" * 1_250_000)
        tall = {"kind": "fit", "dataset": dataset, "response": "y", "predictors": ["x"]}
        slow = endless(stack)
        for process in stack.worker_processes():
            process.suspend()
        jobs = [stack.client.submit(spec, "respond-async") for spec in (slow, tall)]
        strict = {"max_job_seconds": 3, "max_job_bytes": 150 * 2**20}
        if mode == "celery":
            stack.start_worker(**strict)
        else:
            stack.kill()
            stack.start_api(**strict)
        slow, tall = (stack.client.wait(job) for job in jobs)
        assert "MODELSIEVE_MAX_JOB_SECONDS" in slow["error"]["detail"]
        assert "MODELSIEVE_MAX_JOB_BYTES" in tall["error"]["detail"]
        assert stack.run(QUICK, queued=True)["result"]
