"""Several APIs and workers that share only Redis and an S3 server."""

import shutil

import numpy as np
import polars as pl
import pytest

from modelsieve.examples import EXAMPLES
from modelsieve.settings import Settings
from modelsieve.storage import strays
from modelsieve.storage.store import Store
from testbed.http import Client
from testbed.jobs import QUICK, busy_processes, endless, problem, record, start
from testbed.stack import eventually, free_port
from tests.support.gate import HELD_IN_PARTS, HELD_WHOLE
from tests.support.s3 import StackOnS3

pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="seaweedfs is not installed")

KEYS = ("first-key-4f1c", "second-key-9b7e")


@pytest.fixture(scope="module")
def running():
    with StackOnS3(api_keys=",".join(KEYS), lease_seconds=2) as stack:
        for _ in range(2):
            stack.start_worker()
        port = free_port()
        stack.start_api(port)
        stack.second = Client(f"http://127.0.0.1:{port}", KEYS[0])
        yield stack


@pytest.fixture
def stack(running):
    running.wait_for_workers(2)
    yield running
    running.proxy.refused, running.proxy.slow_seconds = set(), 0


def several_parts():
    """A table that is uploaded to S3 in several parts."""
    return pl.DataFrame(np.random.default_rng(0).integers(1000, size=(400_000, 4)))


def test_any_api_and_any_worker_serve_any_job(stack, embedded):
    dataset = stack.upload(EXAMPLES["example-wage"].path.read_bytes())
    with stack.gate_closed():
        job = stack.second.submit({**HELD_IN_PARTS, "dataset": dataset})
        eventually(lambda: len(busy_processes(stack, job)) == 2)
    job = stack.client.wait(job)
    assert job["result"] == embedded.run(HELD_IN_PARTS)["result"]
    assert stack.second.get(f"/v1/jobs/{job['id']}/report").text
    assert not (stack.folder / "data").exists()
    assert len({task.worker for task in record(stack, job).tasks}) == 2

    assert stack.stored(dataset) == [f"ms/datasets/{dataset}.arrow"]
    stack.second.request("DELETE", f"/v1/datasets/{dataset}")
    stack.second.request("DELETE", f"/v1/jobs/{job['id']}")
    assert not stack.stored(dataset) + stack.stored(job["id"])


def test_a_job_is_cancelled_at_another_api_and_by_no_other_key(stack):
    spec, other = endless(stack), Client(stack.url, KEYS[1])
    job = start(stack, spec)
    paths = f"/v1/datasets/{spec['dataset']}", f"/v1/jobs/{job['id']}"
    for path in paths:
        problem(other.http.get(path), 404)
        problem(other.http.delete(path), 404)
    problem(other.http.get(f"{paths[0]}/rows"), 404)
    problem(other.http.post(f"{paths[1]}/cancel"), 404)
    problem(other.http.post("/v1/jobs", json=spec), 422)

    stack.second.request("DELETE", paths[0])
    assert stack.stored(spec["dataset"]) and stack.job(job)["status"] == "running"
    assert stack.second.request("POST", f"{paths[1]}/cancel").json()["status"] == "cancelled"
    eventually(lambda: not stack.stored(spec["dataset"]))


def test_refused_deletes_stop_no_recovery_and_are_made_good(stack):
    with stack.gate_closed():
        dataset, job = stack.upload(b"x\n1\n"), start(stack, HELD_WHOLE)
        stack.proxy.refused = {"DELETE"}
        assert stack.http.delete(f"/v1/datasets/{dataset}").status_code == 204
        problem(stack.http.get(f"/v1/datasets/{dataset}"), 404)
        busy_processes(stack, job)[0].kill()
        eventually(lambda: len(record(stack, job).tasks[0].attempts) == 2)
        assert stack.http.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    assert stack.stored(dataset) and "s3:DeleteObject" in stack.log.read_text()
    stack.proxy.refused = set()
    eventually(lambda: not stack.stored(dataset))


def test_a_refusal_is_no_outage(stack):
    stack.proxy.refused = {"PUT", "POST"}
    for table in (b"x\n1\n", several_parts().write_csv()):
        assert "s3:PutObject" in problem(stack.http.post("/v1/datasets", content=table), 500)
    assert "refused" in problem(stack.http.get("/readyz"), 503)
    job = stack.client.wait(stack.client.submit(QUICK, "respond-async"))
    assert job["error"]["type"] == "urn:modelsieve:storage-refused"


def test_a_blob_is_read_however_long_it_takes_while_bytes_arrive(stack):
    table = several_parts()
    dataset = stack.upload(table)
    stack.proxy.slow_seconds = 4
    last = stack.second.http.get(f"/v1/datasets/{dataset}/rows?offset={table.height - 1}")
    assert last.json() == {"rows": table.tail(1).to_dicts()}


def test_stray_blobs_are_swept_from_their_own_prefix_alone(stack, tmp_path, monkeypatch):
    for variable in stack.environment.items():
        monkeypatch.setenv(*variable)
    monkeypatch.setattr(strays, "_SWEEP_SECONDS", -1)
    store = Store(Settings(data_dir=tmp_path, blob_url="s3://bucket/own"))
    store.datasets.create("a" * 24, "ann", "table", pl.DataFrame({"x": [1]}), [])
    stray = f"jobs/{'b' * 24}.{'c' * 12}"
    for prefix in ("own", "own-too"):
        stack.bucket.put(f"{prefix}/{stray}", b"rows")
    store.strays.sweep_if_due()
    left = {entry["path"] for entry in stack.bucket.list().collect()}
    assert {f"own/datasets/{'a' * 24}.arrow", f"own-too/{stray}"} <= left
    assert f"own/{stray}" not in left


def test_an_outage_is_told_as_one(stack):
    stack.s3.kill()
    stack.s3.wait()
    assert "object store" in problem(stack.http.get("/readyz"), 503)
    problem(stack.http.post("/v1/jobs", json=QUICK), 503)
