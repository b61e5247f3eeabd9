"""What operators do to a live store: fail it over, back it up as the docs say, and restore it."""

import os
import re
import select
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest
import redis

from modelsieve.errors import StorageRefusedError, UnavailableError
from modelsieve.storage.redis_records import RedisRecords
from modelsieve.workers.celery_dispatch import QUEUE, CeleryDispatch
from testbed.jobs import QUICK
from testbed.stack import Stack, eventually
from tests.support.threaded import ThreadedStack

DOCS = (Path(__file__).parents[2] / "docs/deployment.md").read_text()


class Endpoint(socketserver.ThreadingTCPServer):
    """Leads new connections to `target`, and leaves open ones where they are, as a name does."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.url = target, f"redis://127.0.0.1:{self.server_address[1]}/0"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def finish_request(self, client, _):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            other = {client: server, server: client}
            while data := (source := select.select(other, [], [])[0][0]).recv(2**16):
                other[source].sendall(data)

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()


@pytest.fixture
def spare():
    """A Redis with no service."""
    stack = Stack("celery")
    try:
        stack.start_redis("--repl-diskless-sync-delay", 0)
        yield stack
    finally:
        stack.__exit__()


def fail_over(endpoint, primary, spare):
    """Returns a client of the new primary."""
    old, new = (redis.Redis.from_url(stack.redis_url) for stack in (primary, spare))
    old.config_set("repl-diskless-sync-delay", 0)
    new.replicaof("127.0.0.1", primary.redis_port)
    eventually(lambda: new.info("replication")["master_link_status"] == "up")
    new.replicaof("NO", "ONE")
    endpoint.target = spare.redis_port
    old.replicaof("127.0.0.1", spare.redis_port)
    return new


def test_after_a_failover_one_write_and_one_offer_fail(spare):
    with ThreadedStack("celery") as stack, Endpoint(stack.redis_port) as endpoint:
        records, dispatch = RedisRecords(endpoint.url), CeleryDispatch(endpoint.url)
        records.probe()
        dispatch.offer("job", 1)
        new = fail_over(endpoint, stack, spare)
        assert new.delete(QUEUE)
        with pytest.raises(UnavailableError, match="read-only"):
            records.probe()
        records.probe()
        for _ in range(2):
            dispatch.offer("job", 1)
        assert new.llen(QUEUE) == 1


def test_after_a_failover_that_closes_no_connection_jobs_run_again(spare):
    stack = ThreadedStack("celery")
    with Endpoint(stack.redis_port) as endpoint:
        stack.settings["redis_url"] = endpoint.url
        with stack:
            worker = stack.start_worker()
            before = stack.run(QUICK, queued=True)
            new = fail_over(endpoint, stack, spare)

            # The idle worker and the API's listener move over with nothing to write.
            eventually(lambda: CeleryDispatch(spare.redis_url).size() == 1)
            eventually(lambda: new.pubsub_numsub("modelsieve:0:ended")[0][1] == 1)
            assert stack.run(QUICK, queued=True)["result"] == stack.job(before)["result"]
            assert worker.poll() is None


def test_allowing_no_append_only_file_allows_no_eviction(spare):
    server = redis.Redis.from_url(spare.redis_url)
    # As ElastiCache is set up.
    server.config_set("appendonly", "no", "maxmemory", "1gb", "maxmemory-policy", "volatile-lru")
    RedisRecords(spare.redis_url, allow_volatile=True).probe()
    server.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(StorageRefusedError, match="noeviction"):
        RedisRecords(spare.redis_url, allow_volatile=True).probe()


def back_up(stack, heading, **variables):
    (commands,) = re.findall(rf"```sh\n# {heading}\n(.*?)```", DOCS, re.DOTALL)
    variables["MODELSIEVE_DATA_DIR"] = str(stack.folder / "data")
    subprocess.run(
        ["sh", "-ec", commands], cwd=stack.folder, env=os.environ | variables, check=True
    )
    return stack.folder / "backup"


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="sqlite3 is not installed")
def test_the_documented_backup_of_sqlite_can_be_restored():
    with ThreadedStack() as stack:
        job = stack.run(QUICK)
        with ThreadedStack(data_dir=back_up(stack, "Embedded")) as restored:
            assert restored.job(job) == job


class Confined(ThreadedStack):
    """On a Redis that has only the users of the docs."""

    def start_redis(self):
        super().start_redis("--repl-diskless-sync-delay", 0)
        admin = redis.Redis.from_url(self.redis_url, single_connection_client=True)
        for command in re.findall(r"`(ACL SETUSER .*?)`", DOCS):
            admin.execute_command(*command.split())
        admin.execute_command("ACL", "SETUSER", "default", "off")
        self.settings["redis_url"] = self.redis_url.replace("//", "//modelsieve:PASSWORD@")


class Restored(ThreadedStack):
    def start_redis(self):
        super().start_redis("--appendonly", "no", "--dir", self.settings["data_dir"])
        server = redis.Redis.from_url(self.redis_url)
        server.config_set("appendonly", "yes")


def test_the_documented_backup_of_redis_can_be_restored():
    with Confined("celery") as stack:
        job = stack.run(QUICK)
        place = {"HOST": "127.0.0.1", "PORT": str(stack.redis_port), "PASSWORD": "PASSWORD"}
        with Restored("celery", data_dir=back_up(stack, "On Redis", **place)) as restored:
            assert restored.job(job) == job
