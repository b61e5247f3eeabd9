"""A real service for tests and benchmarks: its own processes, Redis and folder, on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from testbed.http import Client

MODES = ("embedded", "celery")

_reserved = []


def free_port():
    """Return a port on which nothing listens, and which no test beside this one will be given.

    Linux hands a bound port to nobody who asks for a free one, yet lets a server listen on it if
    both sockets allow reuse. So the port stays ours while a service starts or restarts.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform == "linux":
        _reserved.append(holder)
    else:
        holder.close()
    return port


def eventually(condition, seconds=120):
    """Wait until `condition` returns a true value, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


def first_key(keys):
    return next(iter(json.loads(keys).values()))[0] if keys.startswith("{") else keys.split(",")[0]


def children_running(parents, program):
    found = []
    for parent in parents:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(parent.pid).children():
                with suppress(psutil.NoSuchProcess):
                    if program in " ".join(child.cmdline()):
                        found.append(child)
    return found


class Stack:
    """A Stack runs a service. Keywords are its settings: `Stack("celery", api_keys="a,b")`."""

    def __init__(self, mode="embedded", workers=2, environment=(), **settings):
        self.mode, self.n_workers = mode, workers
        self.folder = Path(tempfile.mkdtemp(prefix="modelsieve-test-"))
        self.port, self.redis_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.redis_url = f"redis://127.0.0.1:{self.redis_port}/0"
        self.settings = {"data_dir": self.folder / "data", "workers": max(workers, 1), **settings}
        if mode == "celery":
            self.settings["redis_url"] = self.redis_url
        self.environment = dict(environment)
        self.log = self.folder / "service.log"
        self.log.touch()
        self.api = self.redis = None
        self.workers, self._started = [], []
        self.client = Client(self.url, first_key(settings.get("api_keys", "")))
        self.http = self.client.http

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        if self.mode == "celery":
            self.start_redis()
            if self.n_workers:
                self.start_worker(self.n_workers)
        self.start_api()
        self.wait_for_workers(self.n_workers)

    def kill(self):
        """Kill the whole service as `kill -9` does, Redis included."""
        for process in self._started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        while self._started:
            self._started.pop().wait()

    def spawn(self, command, **settings):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("MODELSIEVE_")}
        ours = {f"MODELSIEVE_{k.upper()}": str(v) for k, v in (self.settings | settings).items()}
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                [str(word) for word in command],
                env=inherited | self.environment | ours,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        self._started.append(process)
        return process

    def modelsieve(self, *arguments, **settings):
        return self.spawn([sys.executable, "-m", "modelsieve", *arguments], **settings)

    def start_redis(self, *options):
        """Start Redis as the compose file does. Later options override earlier ones."""
        usual = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        address = ["--bind", "127.0.0.1", "--port", self.redis_port, "--logfile", "redis.log"]
        self.redis = self.spawn(["redis-server", *address, *usual, *options])
        eventually(lambda: listens(self.redis_port))

    def start_worker(self, concurrency=1, **settings):
        self.workers.append(self.modelsieve("worker", "--concurrency", concurrency, **settings))
        return self.workers[-1]

    def start_api(self, port=None, **settings):
        process = self.modelsieve("serve", "--port", port or self.port, **settings)
        self.api = self.api if port else process
        with httpx.Client(base_url=f"http://127.0.0.1:{port or self.port}") as probe:

            def ready():
                assert process.poll() is None, self.log.read_text()
                with suppress(httpx.TransportError):
                    return probe.get("/readyz").is_success

            eventually(ready, 900)
        return process

    def wait_for_workers(self, count):
        eventually(lambda: self.http.get("/readyz").json().get("workers") == count, 900)

    def worker_processes(self):
        """Return the processes that run jobs."""
        parents = self.workers if self.mode == "celery" else [self.api]
        program = "spawn_main" if self.mode == "celery" else "local_worker"
        return children_running([parent for parent in parents if parent.poll() is None], program)

    def fork_server(self):
        return eventually(lambda: children_running([self.api], "fork_server"))[0]

    def request_processes(self):
        return children_running([self.fork_server()], "fork_server")

    def processes(self):
        """Return all the processes that run modelsieve's code, the API first."""
        serving = [psutil.Process(self.api.pid), self.fork_server(), *self.request_processes()]
        return serving + self.worker_processes()

    def upload(self, table, name="table.csv", **options):
        """Upload a file's bytes, or a polars or pandas frame, and return the dataset's id."""
        if not isinstance(table, bytes):
            is_polars = hasattr(table, "write_csv")
            table = (table.write_csv() if is_polars else table.to_csv(index=False)).encode()
        return self.client.upload(table, name, **options)["id"]

    def run(self, spec, queued=False):
        """Run a job, assert that it succeeds, and return it."""
        prefer = "respond-async, wait=600" if queued else "wait=600"
        job = self.client.wait(
            self.client.request("POST", "/v1/jobs", json=spec, headers={"Prefer": prefer}).json()
        )
        assert job["status"] == "succeeded", job["error"]
        return job

    def job(self, job):
        return self.client.get(f"/v1/jobs/{job['id']}").json()
