"""What other programs lean on: callbacks, CORS, a root path, and true HTTP errors."""

import base64
import gzip
import hmac
import json

import httpx
import pytest

from modelsieve.errors import InputError
from modelsieve.service.callbacks import is_listed
from modelsieve.settings import load_settings
from testbed.jobs import QUICK, endless, problem, store_of
from testbed.stack import MODES, Stack, eventually
from tests.support.receiver import Receiver

SECRET = b"thirty-two bytes of test secret!"
PAGE = "https://app.example"


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module", params=MODES)
def stack(request, receiver):
    settings = {
        "api_keys": json.dumps({"ann": ["ann"], "bob": ["bob"]}),
        "callback_urls": f"{receiver.url}/hooks",
        "callback_secret": json.dumps({"ann": "whsec_" + base64.b64encode(SECRET).decode()}),
        "cors_origins": PAGE,
        "root_path": "/sieve",
    }
    with Stack(request.param, workers=1, **settings) as stack:
        yield stack


def submit(stack, receiver, path, body=QUICK, route="jobs"):
    return stack.http.post(f"/v1/{route}", json=body, headers={"Callback-Url": receiver.url + path})


def verified(call):
    """Checked as the Standard Webhooks specification says, with no use of its library."""
    signed = f"{call.headers['webhook-id']}.{call.headers['webhook-timestamp']}.".encode()
    signature = base64.b64encode(hmac.digest(SECRET, signed + call.body, "sha256")).decode()
    assert call.headers["webhook-signature"] == f"v1,{signature}"
    event = json.loads(call.body)
    assert event.keys() == {"type", "timestamp", "data"}
    return event["type"], event["data"]


def test_each_ending_is_told_once_and_signed(stack, receiver):
    base = f"/hooks/{stack.mode}"
    job = submit(stack, receiver, f"{base}/job?token=1").json()
    batch = submit(stack, receiver, f"{base}/batch", {"jobs": [QUICK] * 3}, "batches").json()
    deleted = submit(stack, receiver, f"{base}/deleted", endless(stack)).json()
    stack.http.delete(f"/v1/jobs/{deleted['id']}")
    for path, noun, ended, status in (
        ("job?token=1", "job", job, "succeeded"),
        ("batch", "batch", batch, "succeeded"),
        ("deleted", "job", deleted, "cancelled"),
    ):
        (call,) = receiver.wait(f"{base}/{path}")
        assert verified(call) == (f"{noun}.{status}", {"id": ended["id"], "status": status})
    eventually(lambda: not store_of(stack).records.count("callback/due"))


def test_callbacks_and_batches_survive_killing_everything(stack, receiver):
    path = f"/hooks/{stack.mode}/stubborn"
    receiver.statuses[path] = [307, *[500] * 100]
    submit(stack, receiver, path)
    first, second = receiver.wait(path, 2)[:2]
    assert second.at - first.at >= 1
    batch = submit(stack, receiver, f"{path}/batch", {"jobs": [QUICK] * 100}, "batches").json()
    stack.kill()
    receiver.statuses[path].clear()
    stack.start()
    eventually(lambda: receiver.calls[path][-1].status == 204)
    assert len({(call.headers["webhook-id"], call.body) for call in receiver.calls[path]}) == 1
    assert not receiver.calls["/hooks/redirected"]
    assert verified(receiver.wait(f"{path}/batch")[0])[0] == "batch.succeeded"
    assert stack.client.get(f"/v1/batches/{batch['id']}").json()["counts"] == {"succeeded": 100}


def test_an_unlisted_address_is_refused(stack, embedded, receiver):
    assert "none of" in problem(submit(stack, receiver, "/hooks-other"), 422)
    assert "are off" in problem(submit(embedded, receiver, "/hooks"), 422)
    assert not receiver.calls["/hooks-other"] and not receiver.calls["/hooks"]


def test_addresses_match_by_origin_and_whole_segments(receiver):
    url, listed = receiver.url, [f"{receiver.url}/hooks/"]
    assert all(is_listed(url + path, listed) for path in ("/hooks", "/hooks/a/b?c=../", "/hooks?a"))
    paths = ("", "/hooksx", "/hooks/../x", "/hooks/%2e%2e/x", "/hooks/..%2fx", "/hooks/..;/x")
    others = [url + path for path in (*paths, "/hooks/%252e%252e/x", "/hooks/..\\x", "?/hooks")]
    others += [
        f"{url.replace('http', 'https')}/hooks",
        f"{url.replace('//', '//u@')}/hooks",
        "/hooks",
    ]
    with Receiver() as another:
        others += [f"{another.url}/hooks", f"{url}@{another.url.removeprefix('http://')}/hooks"]
        assert not [other for other in others if is_listed(other, listed)]


def test_settings_that_cannot_work_are_refused(receiver):
    for name, value in (
        ("callback_urls", receiver.url),
        ("callback_secret", "not base64!"),
        ("cors_origins", "*"),
        ("root_path", "sieve"),
    ):
        with pytest.raises(InputError, match=name.upper()):
            load_settings(**{name: value})


def test_another_owner_sees_no_batch_and_no_model(stack):
    batch = stack.http.post(
        "/v1/batches", json={"jobs": [QUICK]}, headers={"Prefer": "wait=99"}
    ).json()
    spec = {"kind": "predict", "job": batch["jobs"][0], "dataset": "example-wage"}
    path = f"/v1/batches/{batch['id']}"
    with httpx.Client(base_url=stack.url, headers={"Authorization": "Bearer bob"}) as bob:
        for method, tail in (
            ("GET", ""),
            ("DELETE", ""),
            ("POST", "/cancel"),
            ("GET", "/tables/coefficients.csv"),
        ):
            problem(bob.request(method, path + tail), 404)
        assert "no job" in problem(bob.post("/v1/jobs", json=spec), 422)
        assert "no job" in problem(bob.post("/v1/batches", json={"jobs": [spec]}), 422)
    assert stack.run(spec)["result"]["n_predicted"] == 935


def test_only_listed_pages_may_read_answers(stack):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,prefer",
    }
    for origin, allowed in ((PAGE, PAGE), (f"{PAGE}.other.example", None)):
        preflight = httpx.options(f"{stack.url}/v1/jobs", headers={"Origin": origin} | asking)
        refusal = httpx.get(f"{stack.url}/v1/jobs", headers={"Origin": origin})
        assert (preflight.is_success, refusal.status_code) == (bool(allowed), 401)
        for answer in (preflight, refusal):
            assert answer.headers.get("access-control-allow-origin") == allowed


@pytest.mark.parametrize("prefix", ["", "/sieve"], ids=["stripped", "passed on"])
def test_links_carry_the_root_path(stack, prefix):
    answer = stack.http.post(f"{prefix}/v1/jobs", json=QUICK)
    assert answer.headers["location"] == f"/sieve/v1/jobs/{answer.json()['id']}"
    assert stack.client.get(f"{prefix}/openapi.json").json()["servers"] == [{"url": "/sieve"}]
    assert "/sieve/openapi.json" in stack.client.get(f"{prefix}/docs").text
    for path in ("/", "/static/app.js", "/static-offline-docs/swagger-ui.css"):
        assert stack.http.get(prefix + path).status_code == 200


@pytest.mark.parametrize(
    ("path", "allowed"),
    [("/v1/jobs", "GET, POST"), ("/v1/batches/b", "DELETE, GET"), ("/static/app.js", "GET, HEAD")],
)
def test_405_names_every_method_of_the_path(embedded, path, allowed):
    problem(answer := embedded.http.put(path), 405)
    assert answer.headers["allow"] == allowed


def test_only_an_upload_may_be_gzip(embedded):
    def post(route, encoding):
        content, headers = gzip.compress(b"x,y\n1,2\n"), {"Content-Encoding": encoding}
        return embedded.http.post(f"/v1/{route}", content=content, headers=headers)

    assert post("datasets", "gzip").json()["n_rows"] == 1
    for route, encoding in (("datasets", "br"), ("jobs", "gzip"), ("batches", "zstd")):
        assert encoding in problem(post(route, encoding), 415)
