"""Callbacks follow Standard Webhooks' rules for secrets and answers, and owners' keep apart."""

import base64
import json
import socket
import time
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from modelsieve.errors import InputError
from modelsieve.service import callbacks
from modelsieve.settings import load_settings
from modelsieve.storage.callbacks import Callback
from testbed.jobs import QUICK, problem, store_of
from testbed.stack import eventually
from tests.support.receiver import Receiver
from tests.support.threaded import ThreadedStack

NEW, OLD, BOBS = (base64.b64encode(bytes([number]) * 24).decode() for number in range(3))


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def silent_url():
    """Of a receiver that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0), backlog=300) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def stack(receiver, silent_url):
    settings = {
        "api_keys": json.dumps({name: [name] for name in ("ann", "bob", "cy")}),
        "callback_secret": json.dumps({"ann": [f"whsec_{NEW}", OLD], "bob": [BOBS]}),
        "callback_urls": f"{receiver.url},{silent_url}",
    }
    with ThreadedStack("celery", **settings) as stack:
        yield stack


def submit(stack, owner, url):
    headers = {"Authorization": f"Bearer {owner}", "Callback-Url": url}
    return stack.http.post("/v1/jobs", json=QUICK, headers=headers)


def owe(stack, url, owner="named:ann"):
    callback = Callback(owner=owner, url=url, body="{}")
    store_of(stack).records.swap(callback.change())
    return callback


def accepted_by(call):
    found = []
    for secret in (NEW, OLD, BOBS):
        try:
            Webhook(secret).verify(call.body, call.headers)
            found.append(secret)
        except WebhookVerificationError:
            pass
    return found


def test_each_owner_has_its_own_secrets_and_all_of_them_sign(stack, receiver):
    for owner, secrets in (("ann", [NEW, OLD]), ("bob", [BOBS])):
        submit(stack, owner, f"{receiver.url}/{owner}")
        (call,) = receiver.wait(f"/{owner}")
        assert accepted_by(call) == secrets
        assert call.headers["user-agent"].startswith("modelsieve/")
    assert "no secret" in problem(submit(stack, "cy", receiver.url), 422)
    owe(stack, f"{receiver.url}/earlier-release", owner=None)
    assert BOBS in accepted_by(receiver.wait("/earlier-release")[0])


@pytest.mark.parametrize(
    ("keys", "secret", "said"),
    [
        ("", base64.b64encode(bytes(23)).decode(), "24 bytes"),
        ("", f"{NEW},whsec_", "24 bytes"),
        ("one,two", NEW, "share"),
        ('{"ann": "one", "bob": "two"}', json.dumps({"ann": NEW, "bob": NEW}), "twice"),
    ],
)
def test_a_short_or_shared_secret_is_refused(keys, secret, said):
    with pytest.raises(InputError, match=f"CALLBACK_SECRET.*{said}") as refusal:
        load_settings(api_keys=keys, callback_secret=secret)
    assert NEW not in str(refusal.value)


def test_a_lone_owner_may_list_its_secrets_plainly():
    settings = load_settings(api_keys='{"ann": ["one", "two"]}', callback_secret=f"{NEW}, {OLD}")
    assert settings.callback_secret == [NEW, OLD]


def test_410_ends_the_attempts_and_retry_after_puts_them_off(stack, receiver):
    records, now = store_of(stack).records, time.time()
    receiver.statuses["/gone"] = [410]
    gone = owe(stack, f"{receiver.url}/gone")
    eventually(lambda: not records.get(gone.key))
    assert len(receiver.calls["/gone"]) == 1

    def due(callback):
        return json.loads(records.get(callback.key)[0])["due"]

    for path, asked in (("/seconds", "5000"), ("/date", formatdate(now + 5000, usegmt=True))):
        receiver.statuses[path], receiver.headers[path] = [429], {"Retry-After": asked}
        busy = owe(stack, receiver.url + path)
        eventually(lambda busy=busy: now + 4990 < due(busy) < time.time() + 5001)
    receiver.statuses["/odd"], receiver.headers["/odd"] = [503], {"Retry-After": "soon"}
    owe(stack, f"{receiver.url}/odd")
    receiver.wait("/odd", 2)


def test_a_silent_receiver_holds_up_no_other_owner(stack, receiver, silent_url, monkeypatch):
    monkeypatch.setattr(callbacks, "_ANSWER_SECONDS", 3600)
    backlog = [Callback(owner="named:ann", url=silent_url, body="{}") for _ in range(200)]
    assert store_of(stack).records.swap(*(callback.change() for callback in backlog))
    owe(stack, f"{receiver.url}/behind", "named:bob")
    receiver.wait("/behind")
