"""The client in programs that fork, are interrupted or killed, or sit behind a proxy."""

import asyncio
import json
import os
import signal
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from modelsieve import AsyncClient, Client, UnreachableError
from modelsieve.client.errors import UnexpectedAnswerError
from modelsieve.client.links import AsyncLink, BlockingLink
from modelsieve.errors import UnauthorizedError
from modelsieve.schemas.problems import Problem
from testbed.jobs import QUICK, endless
from testbed.stack import eventually


def output_of(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_forked_children_get_their_own_answers_and_frames(embedded):
    output_of(
        """
import multiprocessing, sys
import numpy as np, pandas as pd, polars as pl, modelsieve

x = np.arange(20.0)
frame = pd.DataFrame({
    "x": x, "level": pd.Categorical(x % 3), "text": ["a", None] * 10, "flag": x > 5,
    "day": pd.date_range("2020-01-01", periods=20), "count": pd.array([1, None] * 10),
})
chunked = pl.concat([pl.DataFrame({"x": x[:10]}), pl.DataFrame({"x": x[10:]})])
assert chunked.lazy().sort("x").collect().write_csv()  # It starts threads, which children lack.
sieve = modelsieve.Client(sys.argv[1])
sieve.jobs(limit=1)

def slope(asked):
    y = asked * x + np.cos(x) / 1e6
    table = frame.assign(y=y) if asked % 2 else pl.DataFrame([chunked["x"], pl.Series("y", y)])
    job = sieve.fit(table, response="y", predictors=["x"])
    assert round(job.predict(table)["prediction"][2]) == 2 * asked
    return round(job.table("coefficients")["estimate"][1])

with multiprocessing.get_context("fork").Pool(4) as pool:
    assert pool.map_async(slope, range(1, 13), 1).get(120) == list(range(1, 13))
assert slope(13) == 13
""",
        embedded.url,
    )


def test_a_local_client_in_a_forked_child_works_or_refuses():
    said = output_of("""
import multiprocessing, polars, modelsieve

def describe(sieve):
    try:
        print(sieve.describe("example-wage", columns=["educ"]).status, flush=True)
    except modelsieve.ModelsieveError as error:
        print(error, flush=True)

def in_child(sieve):
    child = multiprocessing.get_context("fork").Process(target=describe, args=[sieve], daemon=True)
    child.start()
    child.join(300)

in_child(modelsieve.Client())
describe(own := modelsieve.Client())
in_child(own)
in_child(modelsieve.Client())
describe(own)
""")
    assert said[0] == said[1] == said[4] == "succeeded"
    assert "parent process" in said[2] and "spawn" in said[3]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_program_leaves_no_table_behind(tmp_path, how):
    code = "import modelsieve; (s := modelsieve.Client()).upload(b'x\\n1\\n'); print(); input()"
    with subprocess.Popen(
        [sys.executable, "-u", "-c", code],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        process_group=0,
    ) as program:
        program.stdout.readline()
        assert list(tmp_path.glob("modelsieve*/blobs/datasets/*"))
        os.killpg(program.pid, how)
        assert program.wait() == -how
    eventually(lambda: not list(tmp_path.glob("modelsieve*")))


@pytest.fixture(scope="module")
def long_work(embedded):
    """A spec that runs until it is stopped, and its table."""
    spec = endless(embedded)
    rows = embedded.client.get(f"/v1/datasets/{spec.pop('dataset')}/rows?limit=1000")
    return spec, rows.content


@pytest.mark.parametrize("things", ["jobs", "batches"])
@pytest.mark.parametrize("moment", ["unsent", "unanswered", "deleting the upload"])
def test_an_interrupted_submission_leaves_nothing_running(
    embedded, long_work, monkeypatch, things, moment
):
    real_send, interrupted, uploads = BlockingLink.send, [], []

    async def send(link, request):
        is_submission = (request.method, request.url.path) == ("POST", f"/v1/{things}")
        is_due = request.method == "DELETE" if moment == "deleting the upload" else is_submission
        if is_due and not interrupted:
            interrupted.append(moment == "unanswered" and await real_send(link, request))
            raise KeyboardInterrupt
        response = await real_send(link, request)
        if response.status_code == 201:
            uploads.append(response.json()["id"])
        return response

    monkeypatch.setattr(BlockingLink, "send", send)
    spec, table = long_work
    with Client(embedded.url) as sieve:
        with pytest.raises(KeyboardInterrupt):
            sieve.submit(spec, table, wait=False) if things == "jobs" else sieve.batch(
                [spec], table
            )
        assert [work.status for work in getattr(sieve, things)(uploads[0])] == ["cancelled"]
    assert embedded.http.get(f"/v1/datasets/{uploads[0]}").status_code == 404


@pytest.mark.parametrize("is_stored", [False, True])
def test_an_interrupted_upload_leaves_no_dataset_and_takes_no_other(sieve, monkeypatch, is_stored):
    real_send, kept = BlockingLink.send, sieve.upload(b"x\n1\n")

    async def send(link, request):
        if request.method != "POST":
            return await real_send(link, request)
        if is_stored:
            assert (await real_send(link, request)).status_code == 201
        raise KeyboardInterrupt

    monkeypatch.setattr(BlockingLink, "send", send)
    with pytest.raises(KeyboardInterrupt):
        sieve.describe(b"x\n2\n")
    assert sieve.datasets()[0] == kept


def test_cancelling_a_task_before_its_answer_cancels_the_job(embedded, monkeypatch):
    real_send, accepted = AsyncLink.send, []

    async def send(link, request):
        response = await real_send(link, request)
        if not accepted:
            accepted.append(response.json())
            asyncio.current_task().cancel()
            await asyncio.sleep(60)
        return response

    async def submit():
        async with AsyncClient(embedded.url) as sieve:
            await sieve.submit(endless(embedded))

    monkeypatch.setattr(AsyncLink, "send", send)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(submit())
    assert embedded.job(accepted[0])["status"] == "cancelled"


def test_jobs_and_batches_are_listed(sieve):
    dataset = sieve.upload(b"lwage,educ\n1,2\n2,5\n3,5\n4,9\n")
    job, batch = sieve.submit(QUICK, dataset), sieve.batch([QUICK] * 2, dataset)
    assert [listed.id for listed in sieve.jobs(dataset)] == [*batch.job_ids[::-1], job.id]
    assert [listed.id for listed in sieve.batches(dataset)] == [batch.id]


class Gateway(BaseHTTPRequestHandler):
    """Gives its server's `answer`, whether it is called directly, as a proxy, or through SOCKS."""

    def handle(self):
        if self.rfile.peek(1)[0] == 5:
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\x05\x00")
            self.server.socks_target = self.rfile.read(self.rfile.read(5)[4] + 2)[:-2]
            self.wfile.write(b"\x05\x00\x00\x01\x7f\x00\x00\x01\x00\x00")
        super().handle()

    def do_GET(self):
        status, headers, body = self.server.answer
        self.send_response_only(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


EMPTY_LIST = 200, {"Content-Type": "Application/JSON; charset=utf-8"}, {"items": [], "next": None}


@contextmanager
def gateway(answer=EMPTY_LIST, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as server:
        server.answer, server.address = answer, f"127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def environment(monkeypatch):
    """Sets variables, with no proxy or authority of the machine's own, and only loopback."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT"):
            monkeypatch.delenv(name)
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: resolve("127.0.0.1", *rest))
    return monkeypatch.setenv


PROBLEM = {"Content-Type": "application/problem+json; charset=utf-8"}


@pytest.mark.parametrize(
    ("answer", "raised", "said"),
    [
        (
            (401, PROBLEM, Problem.of(UnauthorizedError("Key.")).model_dump()),
            UnauthorizedError,
            "K",
        ),
        ((403, PROBLEM, {"title": "The gateway's own"}), UnexpectedAnswerError, "answered 403"),
        ((308, {"Location": "/sieve/v1/jobs"}, ""), UnexpectedAnswerError, r"to http.*/sieve/v1"),
    ],
)
def test_a_gateways_answers_are_understood(answer, raised, said):
    with gateway(answer) as server, pytest.raises(raised, match=said):
        Client(f"http://{server.address}").jobs()


def test_only_the_proxy_for_this_address_counts(environment):
    with gateway() as server:
        environment("ALL_PROXY", f"socks5://{server.address}")
        assert Client("http://sieve.test").jobs() == []
        assert server.socks_target == b"sieve.test"

        environment("ALL_PROXY", f"socks4://{server.address}")
        with pytest.raises(UnreachableError, match="ALL_PROXY"):
            Client("http://sieve.test")
        environment("NO_PROXY", "other.test,.direct.test")
        assert Client(f"http://sieve.direct.test:{server.server_port}").jobs() == []
        environment("HTTP_PROXY", server.address)
        assert Client("http://sieve.test").jobs() == []


def test_a_private_authority_is_trusted_on_loopback_too(tmp_path, environment):
    make = "openssl req -x509 -nodes -newkey ed25519 -keyout key -out certificate"
    names = "-subj /CN=test -addext subjectAltName=DNS:localhost"
    subprocess.run(f"{make} {names}".split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    with gateway(tls=tls) as server:
        url = f"https://localhost:{server.server_port}"
        with pytest.raises(UnreachableError, match="certificate verify failed"):
            Client(url, patience=0).jobs()
        environment("SSL_CERT_FILE", str(tmp_path / "certificate"))
        assert Client(url).jobs() == []
        environment("SSL_CERT_FILE", str(tmp_path / "none"))
        with pytest.raises(UnreachableError, match="SSL_CERT_FILE"):
            Client(url)
