"""What the service itself costs: start-up, overheads, answers under load, and scaling out."""

import asyncio
import multiprocessing
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime

import httpx

from benchmarks.harness import Stack, duration, seconds, show
from testbed.jobs import QUICK, WAGE, busy_processes, endless, start
from testbed.stack import MODES

SELECT = {"kind": "select", **WAGE, "validate": False}
LONG_POLLS = 200


def restart(service):
    service.api.terminate()
    service.api.wait()
    started = time.perf_counter()
    service.start_api()
    return time.perf_counter() - started


def overheads(service):
    dataset = service.upload(b"x,y\n1,2\n2,3\n")
    bare = seconds(lambda: service.client.get(f"/v1/datasets/{dataset}"), 500)
    inline = seconds(lambda: service.run(SELECT), 500)
    queued = seconds(lambda: service.run(SELECT, queued=True), 500)
    return {
        "metadata request": duration(bare),
        "inline wage selection": f"{duration(inline)} ({inline / bare:.1f}x)",
        "added by the queue": duration(queued - inline),
    }


def hold_long_polls(url):
    async def hold():
        limits = httpx.Limits(max_connections=LONG_POLLS)
        async with httpx.AsyncClient(limits=limits, timeout=120) as client:
            polls = (client.get(url, headers={"Prefer": "wait=100"}) for _ in range(LONG_POLLS))
            await asyncio.gather(*polls)

    asyncio.run(hold())


@contextmanager
def under_load(service):
    spec = endless(service)
    jobs = [start(service, spec) for _ in range(service.n_workers)]
    url = f"{service.url}/v1/jobs/{jobs[0]['id']}"
    pollers = multiprocessing.get_context("spawn").Process(target=hold_long_polls, args=(url,))
    pollers.start()
    time.sleep(5)
    yield
    for job in jobs:
        service.http.post(f"/v1/jobs/{job['id']}/cancel")
    pollers.join()


def responsiveness(service):
    job = service.run(QUICK)
    calls = {"status read": lambda: service.job(job), "inline fit": lambda: service.run(QUICK)}
    idle = {name: seconds(call, 1000) for name, call in calls.items()}
    with under_load(service):
        busy = {name: seconds(call, 1000) for name, call in calls.items()}
    return {
        f"{name}: idle, then workers busy and {LONG_POLLS} long polls": (
            f"{duration(idle[name])}, {duration(busy[name])} ({busy[name] / idle[name]:.1f}x)"
        )
        for name in calls
    }


def recovery(service):
    spec = endless(service)
    jobs = [start(service, spec) for _ in range(service.n_workers)]
    victim, killed_at = busy_processes(service, jobs[0])[0], time.perf_counter()
    victim.kill()
    while victim in busy_processes(service, jobs[0]):
        time.sleep(0.01)
    resumed = time.perf_counter() - killed_at
    waiting = service.client.submit(QUICK, "respond-async")
    cancelled = service.http.post(f"/v1/jobs/{jobs[1]['id']}/cancel").json()["finished_at"]
    next_started = service.client.wait(waiting)["started_at"]
    freed = datetime.fromisoformat(next_started) - datetime.fromisoformat(cancelled)
    service.http.post(f"/v1/jobs/{jobs[0]['id']}/cancel")
    return {
        "kill -9 to the job running again": duration(resumed),
        "cancel to the worker's next job": duration(freed.total_seconds()),
    }


def scaling():
    design = {"type": "functional", "model": 1, "n": 300}
    spec = {"kind": "simulate", "design": design, "methods": ["ssefam"], "replicates": 300}
    times, results = [], []
    with Stack("celery", workers=0) as service:
        for count in (1, 2):
            service.start_worker(1)
            service.wait_for_workers(count)
            started = time.perf_counter()
            results.append(service.run(spec)["result"])
            times.append(time.perf_counter() - started)
    row = [*map(duration, times), f"{times[0] / times[1]:.2f}x", results[0] == results[1]]
    show("300 functional replicates", ["one worker", "two", "speed-up", "same result"], [row])


def main():
    help_command = [sys.executable, "-m", "modelsieve", "--help"]
    help_time = duration(seconds(lambda: subprocess.check_output(help_command)))
    columns = []
    for mode in MODES:
        with Stack(mode) as service:
            start_up = sorted(restart(service) for _ in range(3))[1]
            service.wait_for_workers(2)
            figures = {"`--help`": help_time, "second start, to ready": duration(start_up)}
            columns.append(
                figures | overheads(service) | responsiveness(service) | recovery(service)
            )
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    show("The service", ["", *MODES], rows)
    scaling()


if __name__ == "__main__":
    main()
