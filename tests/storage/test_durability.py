"""What was acknowledged is on the disk, and stays."""

import re
import resource
import sqlite3
import subprocess
import threading
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, nullcontext

import polars as pl
import psutil
import pytest

from modelsieve.errors import InputError
from modelsieve.settings import Settings
from modelsieve.storage.store import Store
from modelsieve.workers.intake import Intake
from modelsieve.workers.submission import Submission
from testbed.jobs import QUICK, problem
from testbed.stack import eventually

TABLE = b"x,y\n1,2\n2,5\n3,5\n4,9\n"
FIT = {"kind": "fit", "response": "y", "predictors": ["x"]}


@contextmanager
def system_calls(service):
    """Gives a function that returns the calls so far, by all of the service's processes."""
    processes = service.processes() + ([service.redis] if service.redis else [])
    log = service.folder / "strace.log"
    calls = "trace=fsync,fdatasync,rename,renameat,renameat2,write,writev,sendto,sendmsg,pwrite64"
    command = ["strace", "-f", "-y", "-s", "16", "-e", calls, "-o", log]
    command += [f"--attach={process.pid}" for process in processes]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as tracer:
        try:
            for _ in processes:
                assert b"attach" in tracer.stderr.readline()
            yield log.read_text
        finally:
            tracer.terminate()


def test_blob_folder_and_record_are_flushed_in_order_before_the_answer(service):
    """No test can cut the power, so this watches what the kernel is asked to do."""
    records = r"(records\.sqlite-wal|\.aof)>"
    service.run(QUICK)
    with system_calls(service) as calls:
        dataset = service.upload(TABLE)
        job = service.run({**FIT, "dataset": dataset})
        service.http.delete(f"/v1/jobs/{job['id']}")
        eventually(lambda: "HTTP/1.1 204" in calls())
        upload, fit, deletion, *_ = re.split(r"HTTP/1\.1 20\d", calls())
    for before_answer, folder, id in ((upload, "datasets", dataset), (fit, "jobs", job["id"])):
        steps = [rf"fsync\(\d+<\S*/partial/{id}", rf"rename.*{id}", rf"fsync\(\d+<\S*/{folder}>"]
        steps += [rf"write(64)?\(\d+<\S*{records}", rf"sync\(\d+<\S*{records}"]
        assert re.search(r"[\s\S]*".join(steps), before_answer), before_answer
    assert re.search(rf"sync\(\d+<\S*{records}", deletion)


def test_keyed_retries_beside_a_deletion_lose_no_accepted_job(service):
    def submit(dataset, together):
        together.wait()
        headers = {"Idempotency-Key": dataset, "Prefer": "respond-async"}
        return service.http.post("/v1/jobs", json={**FIT, "dataset": dataset}, headers=headers)

    accepted, datasets = [], [service.upload(TABLE) for _ in range(30)]
    with ThreadPoolExecutor(2) as pool:
        for turn, dataset in enumerate(datasets):
            together = threading.Barrier(3)
            answers = [pool.submit(submit, dataset, together) for _ in range(2)]
            together.wait()
            # From at once to surely after an answer.
            wait(answers, turn / 2000 if turn < 28 else None, FIRST_COMPLETED)
            service.client.request("DELETE", f"/v1/datasets/{dataset}")
            for answer in (future.result() for future in answers):
                if answer.is_success:
                    accepted.append(answer.json())
                else:
                    assert dataset in problem(answer, 422)
    assert {service.client.wait(job)["status"] for job in accepted} == {"succeeded"}
    assert all(service.job(job)["result"] for job in accepted)
    blobs = service.folder / "data/blobs/datasets"
    eventually(lambda: not any((blobs / f"{id}.arrow").exists() for id in datasets))


@pytest.mark.parametrize("with_retry", [False, True])
@pytest.mark.parametrize("moment", range(9))
def test_a_deletion_can_come_between_any_two_steps_of_a_submission(tmp_path, moment, with_retry):
    settings = Settings(data_dir=tmp_path)
    first, second = Store(settings), Store(settings)
    second.datasets.create("d", "ann", "table", pl.read_csv(TABLE), [])
    accepted, steps = [], iter(range(100))

    def submit(store):
        intake = Intake(store, settings, lambda *_: nullcontext())
        try:
            accepted.append(intake.submit(Submission("ann", "key", True), {**FIT, "dataset": "d"}))
        except InputError as refusal:
            assert "no dataset" in str(refusal)

    def interrupted(step):
        def after_a_rival(*arguments):
            if next(steps) == moment:
                if with_retry:
                    submit(second)
                second.datasets.delete("d")
            return step(*arguments)

        return after_a_rival

    first.records.get, first.records.swap = map(
        interrupted, (first.records.get, first.records.swap)
    )
    submit(first)
    second.datasets.empty_trash(10)
    assert [second.jobs.owned("ann", job.id).is_open for job in accepted] == [True] * len(accepted)
    assert (tmp_path / "blobs/datasets/d.arrow").exists() == bool(accepted)


def test_readiness_fails_while_sqlite_cannot_write(embedded):
    with closing(sqlite3.connect(embedded.folder / "data/records.sqlite")) as database:
        database.execute("BEGIN IMMEDIATE")
        assert "locked" in problem(embedded.http.get("/readyz"), 503)
    api = psutil.Process(embedded.api.pid)
    api.rlimit(resource.RLIMIT_FSIZE, (1024, resource.RLIM_INFINITY))
    try:
        assert "database" in problem(embedded.http.get("/readyz"), 503)
    finally:
        api.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert embedded.http.get("/readyz").is_success
