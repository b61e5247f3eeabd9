"""Data outlives the key that stored it."""

import json

import pytest

from modelsieve.errors import InputError
from modelsieve.settings import load_settings
from modelsieve.storage.owners import key_hash
from testbed.http import Client
from testbed.jobs import QUICK, problem
from testbed.stack import MODES
from tests.support.threaded import ThreadedStack


def store_something(client):
    dataset = client.upload(b"x\n1\n")["id"]
    return dataset, client.http.post(
        "/v1/jobs", json=QUICK, headers={"Idempotency-Key": "1"}
    ).json()["id"]


def seen_by(client):
    return {
        item["id"]
        for path in ("datasets", "jobs")
        for item in client.get(f"/v1/{path}").json()["items"]
    }


def restart(stack, keys):
    stack.stop_api()
    stack.settings["api_keys"] = keys if isinstance(keys, str) else json.dumps(keys)
    stack.start_api()


def command(stack, *arguments, status=0):
    known = len(stack.log.read_text())
    assert stack.modelsieve(*arguments).wait(120) == status
    return stack.log.read_text()[known:]


@pytest.mark.parametrize("mode", MODES)
def test_keys_are_replaced_and_stranded_data_is_adopted(mode):
    with ThreadedStack(mode) as stack:
        leaked, lost, new, bobs = (Client(stack.url, key) for key in ("leaked", "lost", "new", "b"))
        keyless = store_something(stack.client)
        restart(stack, "leaked,lost")
        of_leaked, of_lost = store_something(leaked), store_something(lost)

        restart(stack, {"ann": ["new", "leaked"], "bob": ["b"]})
        assert seen_by(new) == seen_by(leaked) == set(of_leaked)
        assert not seen_by(bobs)
        listed = command(stack, "owners")
        assert "named:ann: 1 dataset and 1 job\n" in listed and listed.count("(stranded)") == 2
        assert "--from" in command(stack, "adopt", "bob", status=2)
        assert "no key" in command(stack, "adopt", "bbo", status=2)
        command(stack, "adopt", "bob", "--from", key_hash(b"lost"))
        assert seen_by(bobs) == set(of_lost)
        command(stack, "adopt", "ann")

        restart(stack, {"ann": ["new"], "bob": ["b"]})
        problem(leaked.http.get("/v1/jobs"), 401)
        assert seen_by(new) == {*of_leaked, *keyless}
        assert store_something(bobs)[1] == of_lost[1], "an idempotency key moves with its job"

        restart(stack, "")
        assert not seen_by(stack.client)
        assert store_something(stack.client)[1] != keyless[1], "it is another owner's job now"


@pytest.mark.parametrize(
    "keys",
    [
        "{}",
        '{"ann": []}',
        '{"ann": [""]}',
        '{"ann": [7]}',
        '{"ann": ["secret"], "bob": ["secret"]}',
        '{"ann": ["secret"], "ann": ["other"]}',
        '{"ann": ["secret"]',
        "{ann: [secret]}",
    ],
)
def test_owners_that_would_open_or_mix_data_are_refused(keys):
    with pytest.raises(InputError, match="MODELSIEVE_API_KEYS") as refusal:
        load_settings(api_keys=keys)
    assert "secret" not in str(refusal.value)
