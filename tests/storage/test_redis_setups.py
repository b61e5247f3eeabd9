"""Redis as operators run it: forgetful, behind TLS, with a confined user, or shared."""

import subprocess
from urllib.parse import quote

import pytest
import redis
from kombu.exceptions import OperationalError

from modelsieve.errors import InputError, StorageRefusedError
from modelsieve.settings import load_settings
from modelsieve.storage.records import Change
from modelsieve.storage.redis_records import RedisRecords
from modelsieve.workers.celery_dispatch import CeleryDispatch, celery_app
from testbed.jobs import QUICK, problem
from testbed.stack import Stack, eventually, free_port

PASSWORD = "p@ss/w:rd%41"


class Guarded(Stack):
    """Reached by TLS, as a user who has only our keys and channels, in database 3."""

    def __init__(self):
        super().__init__("celery", workers=1)
        self.tls_port, self.admin = free_port(), redis.Redis.from_url(self.redis_url)
        self.trust = f"ssl_ca_certs={self.folder / 'redis.crt'}"
        options = "socket_timeout=5&socket_keepalive=true&health_check_interval=10&client_name=ms"
        self.settings["redis_url"] = self.tls_url(f"{self.trust}&{options}")

    def tls_url(self, query="", user="sieve", host="127.0.0.1"):
        return f"rediss://{user}:{quote(PASSWORD, safe='')}@{host}:{self.tls_port}/3?{query}"

    def start_redis(self):
        make = "openssl req -x509 -nodes -newkey rsa:2048 -keyout redis.key -out redis.crt"
        names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(f"{make} {names}".split(), cwd=self.folder, check=True, capture_output=True)
        tls = "--tls-cert-file redis.crt --tls-key-file redis.key --tls-auth-clients no"
        super().start_redis("--tls-port", self.tls_port, *tls.split())
        for user, channels in (("sieve", "&modelsieve:*"), ("deaf", "resetchannels")):
            rules = ["on", f">{PASSWORD}", "~modelsieve:*", channels, "+@all", "-@dangerous"]
            self.admin.execute_command("ACL SETUSER", user, *rules, "+info")

    def refusal(self, command, **settings):
        """What a process says as it refuses to start."""
        known = len(self.log.read_text())
        options = ["--port", free_port()] if command == "serve" else []
        assert self.modelsieve(command, *options, **settings).wait(120) == 2
        lines = self.log.read_text()[known:].splitlines()
        (error,) = [line for line in lines if line.startswith("Error: ")]
        return error


@pytest.fixture(scope="module")
def stack():
    with Guarded() as stack:
        yield stack


def test_jobs_run_over_tls_with_url_options_as_a_confined_user(stack):
    assert stack.run(QUICK, queued=True)["result"]
    assert list(stack.admin.info("keyspace")) == ["db3"]
    assert not [entry for entry in stack.admin.acl_log() if entry["reason"] != "command"]


@pytest.mark.parametrize("fault", ["unknown authority", "another name"])
def test_no_password_goes_to_a_server_that_is_not_trusted(stack, fault):
    query, host = ("", "127.0.0.1") if fault == "unknown authority" else (stack.trust, "localhost")
    url = stack.tls_url(query, "nobody", host)
    with pytest.raises(OperationalError, match="certificate verify failed"):
        celery_app(url).connection_for_write().ensure_connection(max_retries=0)
    assert "certificate" in stack.refusal("worker", redis_url=url)
    assert "nobody" not in str(stack.admin.acl_log())


def test_a_wrong_user_or_one_without_channels_is_told_at_the_start(stack):
    assert "&modelsieve:*" in stack.refusal("serve", redis_url=stack.tls_url(stack.trust, "deaf"))
    assert "password" in stack.refusal("worker", redis_url=stack.tls_url(stack.trust, "unknown"))


def test_a_redis_that_would_forget_is_refused_unless_allowed(stack):
    stack.admin.config_set("appendonly", "no")
    try:
        for command in ("serve", "worker"):
            assert "--appendonly yes" in stack.refusal(command)
        eventually(lambda: stack.http.get("/readyz").status_code == 503)
        assert "append-only" in problem(stack.http.post("/v1/datasets", content=b"x\n1\n"), 500)
        stack.start_api(free_port(), allow_volatile_redis=True).terminate()
    finally:
        stack.admin.config_set("appendonly", "yes")
    assert stack.upload(b"x\n1\n")


def test_a_redis_that_evicts_is_refused(stack):
    stack.admin.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    try:
        with pytest.raises(StorageRefusedError, match="noeviction"):
            RedisRecords(stack.settings["redis_url"]).swap(Change("key", 0, "{}"))
    finally:
        stack.admin.config_set("maxmemory", 0)


def test_a_deployment_counts_no_workers_of_another_database(celery):
    assert CeleryDispatch(celery.redis_url).size() == 2
    assert CeleryDispatch(celery.redis_url.removesuffix("0") + "1").size() == 0


@pytest.mark.parametrize("query", ["sockt_timeout=1", "socket_timeout=soon", "ssl_ca_certs=a"])
def test_a_bad_option_is_named_without_the_password(query):
    with pytest.raises(InputError, match=query.partition("=")[0]) as refusal:
        load_settings(redis_url=f"redis://:secret@127.0.0.1:1/0?{query}")
    assert "secret" not in str(refusal.value)
