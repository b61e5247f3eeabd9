"""No request takes the API's memory, nor the places that other requests need."""

import asyncio
import gzip
import io
import re
import socket
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest

from modelsieve.service.processes import lanes
from testbed.jobs import QUICK, is_gone, problem
from testbed.stack import MODES, Stack, eventually

MIB = 2**20
SETTINGS = {
    "inline_threads": 2,
    "stall_seconds": 2,
    "max_upload_bytes": 40 * MIB,
    "max_unpacked_bytes": 300 * MIB,
    "max_request_bytes": 700 * MIB,
    "max_job_bytes": 400 * MIB,
}
# Loaded by the service's processes: a `fit` that misbehaves where a column's name asks for it.
MISBEHAVING = """
import dataclasses, os, sys, time

if any(word.endswith(("fork_server", "local_worker", "-fork")) for word in sys.orig_argv):
    import numpy as np
    from modelsieve.kinds import fit

    def swell(*_):
        held = np.ones(2**27)
        time.sleep(600)

    def prepare(spec, table, limits, honest=fit.KIND.prepare):
        if "swell_early" in table.columns:
            swell()
        prepared = honest(spec, table, limits)
        faults = {"swell": swell, "crash": lambda _: os._exit(1)}
        return dataclasses.replace(prepared, run=faults.get(table.columns[-1], prepared.run))

    def report(job, honest=fit.KIND.report):
        report = honest(job)
        if job.spec.response == "endless":
            return dataclasses.replace(report, answer=lambda: time.sleep(600))
        return report

    fit.KIND = dataclasses.replace(fit.KIND, prepare=prepare, report=report)
"""


class Misbehaving(Stack):
    def start(self):
        (self.folder / "sitecustomize.py").write_text(MISBEHAVING)
        self.environment["PYTHONPATH"] = f"{self.folder}:{Path(__file__).parents[2]}"
        super().start()


@pytest.fixture(scope="module", params=MODES)
def stack(request):
    with Misbehaving(request.param, workers=1, **SETTINGS) as stack:
        yield stack


@contextmanager
def flat_memory(stack):
    """The kernel keeps the peak, so that no spike is missed."""

    def kilobytes(name):
        return int(re.search(rf"{name}:\s*(\d+)", (process / "status").read_text())[1])

    process = Path(f"/proc/{stack.api.pid}")
    (process / "clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    yield
    assert kilobytes("VmHWM") - before < 40 * 1024


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def fit_of(stack, response="y", last="z"):
    dataset = stack.upload(f"x,{response},{last}\n1,2,0\n2,5,1\n3,5,0\n4,9.5,0\n".encode())
    return {"kind": "fit", "dataset": dataset, "response": response, "predictors": ["x"]}


def connect(stack, line, headers="", body=b""):
    connection = socket.create_connection(("127.0.0.1", stack.port), 120)
    connection.sendall(f"{line} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode() + body)
    return connection


def temporary_files(stack):
    found = []
    for link in Path(f"/proc/{stack.api.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found += [link] if str(link.readlink()).endswith("(deleted)") else []
    return found


def test_large_answers_pass_through_the_api(stack):
    rows = 1_000_000
    x = np.arange(rows) % 1000
    dataset = stack.upload(parquet(pl.DataFrame({"x": x})))
    job = stack.run(fit_of(stack))
    wide = stack.upload(parquet(pl.DataFrame({"n" * 200 + str(i): x[:5000] for i in range(100)})))
    with flat_memory(stack):
        asked = {"dataset": dataset}
        answer = stack.client.request("POST", f"/v1/jobs/{job['id']}/predict", json=asked)
        page = stack.client.get(f"/v1/datasets/{wide}/rows?limit=100000")
    predictions = answer.json()["predictions"]
    assert len(predictions) == rows and predictions[:1000] == predictions[-1000:]
    assert len(page.content) > 100e6
    assert [row["n" * 200 + "99"] for row in page.json()["rows"]] == x[:5000].tolist()


def test_a_long_result_is_streamed_whole(stack):
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(50, 400)))
    job = stack.run({"kind": "describe", "dataset": stack.upload(table)})
    answer = stack.client.get(f"/v1/jobs/{job['id']}")
    assert len(answer.content) > 2 * MIB and answer.json() == job
    assert len(job["result"]["columns"]) == 400


def test_small_requests_that_multiply_leave_the_api_as_it_was(stack):
    keys = stack.upload(b"key,x\n" + b"a,1\n" * 150_000)
    essay = stack.upload(b"key,essay\na," + b"w" * 10_000 + b"\n")
    digits = gzip.compress(b"a,b,c,d\n" + b"1,2,3,4\n" * 1_000_000 + b"1,2,.,4\n")
    with flat_memory(stack):
        joined = stack.http.post(
            f"/v1/datasets/{keys}/join", json={"dataset": essay, "on": ["key"]}
        )
        assert "text would take 1,500 MB" in problem(joined, 413)
        assert stack.client.upload(digits)["n_rows"] == 1_000_001
        problem(stack.http.post("/v1/jobs", content=b'{"a":[' + b"[]," * 2_000_000 + b"0]}"), 422)


def test_a_page_of_large_records_ends_early_and_skips_none(stack):
    ids = [stack.upload(b"n" * 3 * MIB + b",y\n1,2\n3,4\n") for _ in range(5)][::-1]
    first = stack.client.get("/v1/datasets").json()
    second = stack.client.get("/v1/datasets", params={"cursor": first["next"]}).json()
    assert len(first["items"]) < 5
    assert [item["id"] for item in first["items"] + second["items"]][:5] == ids


def test_a_misjudged_inline_job_moves_to_a_worker_and_fails_there(stack):
    spec = fit_of(stack, last="swell")
    with flat_memory(stack):
        answer = stack.http.post("/v1/jobs", json=spec)
    assert answer.status_code == 202
    assert "MAX_JOB_BYTES" in stack.client.wait(answer.json())["error"]["detail"]
    stack.wait_for_workers(1)


def test_preparing_a_job_is_held_to_the_memory_limit(stack):
    spec = fit_of(stack, last="swell_early")
    with flat_memory(stack):
        assert "MAX_REQUEST_BYTES" in problem(stack.http.post("/v1/jobs", json=spec), 422)


def test_long_renders_hold_up_nothing_and_end_with_their_connections(stack):
    job, quick = stack.run(fit_of(stack, "endless")), stack.run(QUICK)
    with ExitStack() as connections:
        for _ in range(6):
            connections.enter_context(connect(stack, f"GET /v1/jobs/{job['id']}/tables.xlsx"))
        eventually(lambda: len(stack.request_processes()) >= 4)
        assert stack.run(fit_of(stack))["result"]
        assert stack.client.get(f"/v1/jobs/{quick['id']}/summary").json()["sentences"]
        before = stack.request_processes()
    eventually(lambda: sum(map(is_gone, before)) >= 2)
    eventually(lambda: stack.log.read_text().count('"status": 499') == 6)


def test_a_closed_connection_ends_its_wait(stack):
    (worker,) = stack.worker_processes()
    worker.suspend()
    try:
        job = stack.client.submit(QUICK, "respond-async")
        headers = "Prefer: wait=600\r\nX-Request-Id: impatient\r\n"
        connect(stack, f"GET /v1/jobs/{job['id']}", headers).close()
        eventually(lambda: re.search('"impatient".*"status": 499', stack.log.read_text()))
    finally:
        worker.resume()


@pytest.mark.parametrize("trickle", [b"", b"1"])
def test_stalled_uploads_time_out_and_free_their_budget(stack, trickle):
    most, head = b"1" * (40 * MIB - 1000), f"Content-Length: {40 * MIB}\r\n"
    with ExitStack() as stalled:
        connections = [
            stalled.enter_context(connect(stack, "POST /v1/datasets", head, most)) for _ in range(2)
        ]

        def answer(connection):
            with suppress(OSError):
                connection.send(trickle)
            time.sleep(0.2)
            with suppress(BlockingIOError):
                return connection.recv(1000)

        for connection in connections:
            connection.setblocking(False)
            assert eventually(lambda c=connection: answer(c)).startswith(b"HTTP/1.1 408")
        assert stack.upload(b"x\n" + b"1\n" * 5000)
    eventually(lambda: not temporary_files(stack))


def test_a_stalled_download_gives_up_its_file(stack):
    dataset = stack.upload(b"n" * 1000 + b"\n" + b"1\n" * 50_000)
    with connect(stack, f"GET /v1/datasets/{dataset}/rows?limit=50000") as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
        eventually(lambda: not temporary_files(stack))


def test_requests_outlive_the_processes_that_serve_them(stack):
    for process in (*stack.request_processes(), stack.fork_server()):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert stack.run(fit_of(stack))["result"]
    crashing = stack.http.post("/v1/jobs", json=fit_of(stack, last="crash"))
    assert crashing.status_code == 202
    stack.http.delete(crashing.headers["location"])


def test_nothing_starts_polars_threads_before_the_fork(embedded):
    """In a forked process they would be missing, and its first computation would hang."""
    names = [
        path.read_text() for path in Path(f"/proc/{embedded.fork_server().pid}").glob("task/*/comm")
    ]
    assert [name.strip() for name in names[1:]] == ["polars-ooc-clea"]


def test_a_long_request_is_stopped_only_for_one_that_waits(monkeypatch):
    monkeypatch.setattr(lanes, "_QUICK_SECONDS", 0.01)

    async def scenario():
        lane, starts, over = lanes.Lane(1), [], asyncio.Event()

        def request(name):
            async def work():
                starts.append(name)
                return name if name == "quick" else await over.wait()

            return asyncio.create_task(lane.run("ann", work))

        long = [request("first"), request("second")]
        await asyncio.sleep(0.3)
        assert await request("quick") == "quick"
        over.set()
        assert await asyncio.gather(*long) == [True, True]
        return starts

    assert asyncio.run(scenario()) == ["first", "second", "quick", "second"]
