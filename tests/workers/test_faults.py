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
from modelsieve.workers.queue import MAX_DEATHS
from testbed.jobs import (
    IN_PARTS,
    QUICK,
    busy_processes,
    endless,
    is_gone,
    jobs_ended,
    problem,
    record,
    start,
)
from testbed.stack import MODES, Stack, eventually


@pytest.fixture(scope="module")
def undisturbed(embedded):
    return embedded.run(IN_PARTS)["result"]


@pytest.fixture(scope="module", params=MODES)
def stack(request):
    with Stack(request.param, lease_seconds=2, part_seconds=0.1) as stack:
        yield stack


@pytest.fixture(scope="module")
def on_redis():
    with Stack("celery", lease_seconds=2, part_seconds=0.1) as stack:
        yield stack


@pytest.fixture
def survive(undisturbed):
    """Runs `fault` in the middle of a job, and checks how the job ends."""

    def check(stack, fault, spec=IN_PARTS):
        stack.wait_for_workers(2)
        ended_before = jobs_ended(stack)
        job = start(stack, spec)
        eventually(lambda: any(task.state == "done" for task in record(stack, job).tasks))
        done_before = [task for task in record(stack, job).tasks if task.state == "done"]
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
    tasks = record(stack, job).tasks
    return any(t.state == "running" and t.worker.endswith(f":{process.pid}") for t in tasks)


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


def test_kill_a_worker_child(stack, survive):
    stored = survive(stack, lambda job: freeze_mid_task(stack, job).kill())
    assert deaths(stored) >= 1


def test_a_worker_stalls_past_its_lease_and_comes_back(stack, survive):
    def stall(job):
        process = freeze_mid_task(stack, job)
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

    survive(stack, delete, {**IN_PARTS, "dataset": dataset})
    eventually(lambda: not list(stack.folder.glob(f"data/blobs/datasets/{dataset}*")))


def test_parts_that_a_backup_lacks_are_drawn_again(stack, undisturbed):
    job = start(stack, IN_PARTS)
    eventually(lambda: blobs_of(stack, job))[0].unlink()
    assert stack.client.wait(job)["result"] == undisturbed


def test_a_missing_result_is_explained(stack):
    job = stack.run(QUICK)
    blobs_of(stack, job)[0].unlink()
    assert "blob store" in problem(stack.http.get(f"/v1/jobs/{job['id']}"), 410)
    assert stack.http.delete(f"/v1/jobs/{job['id']}").is_success


def test_pausing_the_whole_service_is_no_death(stack):
    stack.wait_for_workers(2)
    job = start(stack, endless(stack))
    groups = [process.pid for process in (*stack.workers[-1:], stack.api)]
    for how in (signal.SIGSTOP, signal.SIGCONT):
        for group in groups:
            os.killpg(group, how)
        time.sleep(3.5)
    assert deaths(record(stack, job)) == 0
    stack.http.delete(f"/v1/jobs/{job['id']}")


def test_killing_the_whole_service_is_no_death(stack):
    stack.wait_for_workers(2)
    job = start(stack, endless(stack))
    for attempt in range(2, MAX_DEATHS + 2):
        stack.kill()
        stack.start()
        eventually(lambda n=attempt: len(record(stack, job).tasks[0].attempts) == n)
    assert (stack.job(job)["status"], deaths(record(stack, job))) == ("running", 0)
    stack.http.delete(f"/v1/jobs/{job['id']}")


def test_a_local_worker_that_stays_stalled_is_replaced():
    with Stack(workers=1, lease_seconds=1) as stack:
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
    job = start(on_redis, endless(on_redis))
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
        for response in (
            on_redis.http.get(f"/v1/jobs/{job['id']}"),
            on_redis.http.post("/v1/jobs", json=QUICK),
            on_redis.http.get("/readyz"),
        ):
            assert "Redis" in problem(response, 503)
            assert response.headers["retry-after"]
        assert on_redis.http.get("/healthz").is_success
        assert "modelsieve_records_up 0" in on_redis.http.get("/metrics").text
        time.sleep(3)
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
    with Stack("celery", workers=0) as stack:
        cancelled, orphan = (stack.client.submit(QUICK, "respond-async") for _ in range(2))
        assert stack.http.post(f"/v1/jobs/{cancelled['id']}/cancel").json()["status"] == "cancelled"
        assert redis.Redis.from_url(stack.redis_url).delete(QUEUE) == 1
        stack.start_worker()
        assert stack.client.wait(orphan)["status"] == "succeeded"
        assert stack.job(cancelled)["started_at"] is None


def test_a_job_that_keeps_killing_its_worker_fails_and_harms_no_other(stack):
    job = start(stack, endless(stack))
    for attempt in (1, 2, 3):
        eventually(lambda n=attempt: len(record(stack, job).tasks[0].attempts) == n)
        busy_processes(stack, job)[0].kill()
    job = stack.client.wait(job)
    assert (job["status"], job["error"]["type"]) == ("failed", "urn:modelsieve:worker-lost")
    assert stack.run(QUICK, queued=True)["result"]


def test_a_job_longer_than_many_leases_runs_once_and_cancel_frees_its_worker(stack):
    stack.wait_for_workers(2)
    spec, pids = endless(stack), {process.pid for process in stack.worker_processes()}
    jobs = [start(stack, spec) for _ in range(2)]
    waiting = stack.client.submit(QUICK, "respond-async")
    time.sleep(5)
    assert stack.job(waiting)["status"] == "queued"
    for job in jobs:
        assert len(record(stack, job).tasks[0].attempts) == 1
        assert stack.http.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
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
    with Stack(mode, workers=1) as stack:
        dataset = stack.upload(b"x,y\n" + b"1,2\n2,5\n3,5\n4,9\n" * 1_250_000)
        tall = {"kind": "fit", "dataset": dataset, "response": "y", "predictors": ["x"]}
        slow = endless(stack)
        (process,) = stack.worker_processes()
        process.suspend()
        jobs = [stack.client.submit(spec, "respond-async") for spec in (slow, tall)]
        strict = {"max_job_seconds": 3, "max_job_bytes": 150 * 2**20}
        process.kill()
        if mode == "celery":
            stack.workers[0].kill()
            stack.start_worker(**strict)
        else:
            stack.api.kill()
            stack.api.wait()
            stack.start_api(**strict)
        slow, tall = (stack.client.wait(job) for job in jobs)
        assert "MODELSIEVE_MAX_JOB_SECONDS" in slow["error"]["detail"]
        assert "MODELSIEVE_MAX_JOB_BYTES" in tall["error"]["detail"]
        assert stack.run(QUICK, queued=True)["result"]
