import json
import socket

import httpx
import pytest

from testbed.http import Client
from testbed.jobs import QUICK, WAGE, endless, problem, start
from testbed.stack import MODES, Stack, eventually, free_port
from tests.support.threaded import ThreadedStack

KEYS = ("first-key-4f1c", "second-key-9b7e")
LIMITS = {
    "max_upload_bytes": 2**21,
    "max_spec_bytes": 2**16,
    "max_queued_jobs": 4,
    "max_job_bytes": 2**28,
    "max_rows": 5000,
}


@pytest.fixture(scope="module", params=MODES)
def guarded(request):
    with Stack(request.param, workers=1, api_keys=",".join(KEYS), **LIMITS) as stack:
        yield stack


def data_routes(stack, dataset="d", job="j"):
    for path, operations in stack.http.get("/openapi.json").json()["paths"].items():
        if path.startswith("/v1"):
            format = "svg" if "charts" in path else "csv"
            ids = {"dataset_id": dataset, "job_id": job, "batch_id": "b", "key": "k"}
            filled = path.format(name="coefficients", format=format, **ids)
            yield from ((method, filled) for method in operations)


@pytest.mark.parametrize("authorization", [b"", b"Bearer wrong", b"Basic Zmlyc3Q=", b"Bearer \xff"])
def test_every_data_route_needs_a_key(guarded, authorization):
    routes = list(data_routes(guarded))
    assert len(routes) > 15
    with httpx.Client(base_url=guarded.url, headers={"Authorization": authorization}) as stranger:
        for method, path in routes:
            response = stranger.request(method, path)
            problem(response, 401)
            assert response.headers["www-authenticate"] == "Bearer"


def test_a_key_sees_only_its_own(guarded):
    dataset = guarded.upload(b"x,y\n1,2\n2,5\n3,5\n4,9\n")
    spec = {"kind": "fit", "dataset": dataset, "response": "y", "predictors": ["x"]}
    job, other = guarded.run(spec), Client(guarded.url, KEYS[1])
    for method, path in data_routes(guarded, dataset, job["id"]):
        if dataset in path or job["id"] in path:
            body = {"dataset": "example-wage"} if path.endswith(("join", "predict")) else {}
            query = {"column": "x"} if path.endswith("values") else {}
            problem(other.http.request(method, path, json=body, params=query), 404)
    assert dataset not in other.get("/v1/datasets").text + other.get("/v1/jobs").text
    problem(other.http.post("/v1/jobs", json=spec), 422)
    theirs = other.submit(QUICK)
    for path in (f"/v1/jobs/{theirs['id']}/predict", "/v1/datasets/example-wage/join"):
        problem(other.http.post(path, json={"dataset": dataset}), 404)

    same_key = {"Idempotency-Key": "shared"}
    first, second = (
        client.http.post("/v1/jobs", json=QUICK, headers=same_key).json()["id"]
        for client in (guarded.client, other)
    )
    assert first != second
    assert guarded.job(job) == job


def test_no_key_is_logged_or_stored(guarded):
    guarded.run(QUICK, queued=True)
    for file in guarded.folder.rglob("*"):
        assert not (file.is_file() and KEYS[0].encode() in file.read_bytes()), file


def test_a_full_queue_refuses_only_its_own_key_whose_backlog_then_waits(guarded):
    spec, other = endless(guarded), Client(guarded.url, KEYS[1])
    backlog = [start(guarded, spec), *(guarded.client.submit(spec) for _ in range(3))]
    refusal = guarded.http.post("/v1/jobs", json=spec)
    assert "MODELSIEVE_MAX_QUEUED_JOBS" in problem(refusal, 429)
    assert refusal.headers["retry-after"]

    short = other.submit(QUICK, "respond-async")
    guarded.http.post(f"/v1/jobs/{backlog[0]['id']}/cancel")
    assert other.wait(short)["status"] == "succeeded"
    for job in backlog:
        guarded.http.delete(f"/v1/jobs/{job['id']}")


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("Content-Length: 6000000000", b""),
        ("Transfer-Encoding: chunked", b"%x\r\n%b\r\n" % (2**21 + 1, b"1" * (2**21 + 1))),
    ],
    ids=["declared", "streamed"],
)
def test_a_large_body_is_refused_before_it_ends(guarded, header, body):
    head = f"POST /v1/datasets HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEYS[0]}\r\n{header}"
    with socket.create_connection(("127.0.0.1", guarded.port), 30) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode() + body)
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")


def test_each_limit_is_named(guarded):
    def refusal(path, status, content):
        return problem(guarded.http.post(path, content=content), status)

    assert "MAX_SPEC_BYTES" in refusal("/v1/jobs", 413, b" " * (2**16 + 1))
    assert "MAX_JSON_DEPTH" in refusal("/v1/jobs", 422, b'{"a":' * 40 + b"1" + b"}" * 40)
    assert "recursion" in refusal("/v1/jobs", 422, b"[" * 50_000)
    rows = guarded.http.post("/v1/datasets", content=b"x,y\n" + b"1,2\n" * 5001)
    assert rows.status_code in (413, 422) and "5,000" in rows.json()["detail"]
    huge = {"kind": "simulate", "design": {"type": "functional", "model": 1, "n": 5000}}
    assert "MAX_JOB_SECONDS" in refusal("/v1/jobs", 422, json.dumps({**huge, "replicates": 10**6}))
    wide = {"kind": "stability", **WAGE, "replicates": 10**6}
    assert "MAX_JOB_BYTES" in refusal("/v1/jobs", 422, json.dumps(wide))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_without_keys_other_sites_are_kept_out(embedded, headers, status):
    assert embedded.http.get("/v1/datasets", headers=headers).status_code == status


@pytest.mark.parametrize(
    ("host", "settings"), [("0.0.0.0", {}), ("127.0.0.1", {"published_host": "0.0.0.0"})]
)
def test_without_keys_it_will_not_start_on_the_network(embedded, host, settings):
    process = embedded.modelsieve("serve", "--host", host, "--port", free_port(), **settings)
    assert process.wait(120) == 2
    assert "Set MODELSIEVE_API_KEYS" in embedded.log.read_text()


def test_only_a_retention_time_deletes_and_never_an_open_job():
    with ThreadedStack(retention_days=2 / 86400) as stack:
        finished, spec = stack.run(QUICK), endless(stack)
        running = start(stack, spec)
        for path in (f"/v1/jobs/{finished['id']}", f"/v1/datasets/{spec['dataset']}"):
            eventually(lambda path=path: stack.http.get(path).status_code == 404)
        assert stack.job(running)["status"] == "running"
