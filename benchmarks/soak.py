"""2,000 mixed jobs, first undisturbed and then through 50 random kills, in both modes."""

import argparse
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil

from benchmarks.harness import Stack, duration, show
from modelsieve.kinds import registry
from tests.support.jobs import WAGE, jobs_ended, store_of
from tests.support.stack import MODES

QUICK_KINDS = ("describe", "fit", "select", "prune", "forecast", "index", "screen", "fpca")
TIME_LIMIT_SECONDS = 1200


def mixed_specs():
    quick = [dict(registry.kind(name).example) for name in QUICK_KINDS]
    splits = {"kind": "stability", **WAGE, "train_size": 500}
    replicated = [{**splits, "replicates": count, "seed": count} for count in (1000, 2000, 20_000)]
    return quick + replicated


def run_to_the_end(service, number, spec, queued, deadline):
    """As a careful program would: retry with the same key until the job is accepted, then wait."""
    headers = {"Idempotency-Key": str(number), "Prefer": "respond-async" if queued else ""}
    job = None
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if job is None:
                response = service.http.post("/v1/jobs", json=spec, headers=headers)
            else:
                response = service.http.get(f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=30"})
            if response.status_code == 404:
                return None
            if response.is_success:
                job = response.json()
                if job["finished_at"]:
                    return job
                continue
        time.sleep(0.1)
    return None


def kill_something(service, chance):
    targets = ["child", "child", "api"] + (["worker", "redis"] if service.mode == "celery" else [])
    target = chance.choice(targets)
    if target == "child":
        chance.choice(service.worker_processes()).kill()
    else:
        process, restart = {
            "api": (service.api, service.start_api),
            "redis": (service.redis, service.start_redis),
            "worker": (service.workers and service.workers[-1], lambda: service.start_worker(2)),
        }[target]
        process.kill()
        process.wait()
        restart()
    service.wait_for_workers(2)
    return target


def resident_mib(service):
    processes = [psutil.Process(service.api.pid), *service.worker_processes()]
    return sum(process.memory_info().rss for process in processes) / 2**20


def soak(mode, n_jobs, n_kills, seed):
    chance, specs = random.Random(seed), mixed_specs()
    plan = [(chance.randrange(len(specs)), chance.random() < 0.8) for _ in range(n_jobs)]
    kill_before = set(chance.sample(range(20, n_jobs), n_kills))
    with Stack(mode, part_seconds=0.1) as service, ThreadPoolExecutor(8) as clients:
        expected = [service.run(spec)["result"] for spec in specs]
        started, free_clients = time.monotonic(), threading.Semaphore(8)
        futures, kills, memory = [], Counter(), []
        for number, (choice, queued) in enumerate(plan):
            free_clients.acquire()
            arguments = (number, specs[choice], queued, started + TIME_LIMIT_SECONDS)
            futures.append(clients.submit(run_to_the_end, service, *arguments))
            futures[-1].add_done_callback(lambda _: free_clients.release())
            if number in kill_before:
                kills[kill_something(service, chance)] += 1
            if number + 1 in (n_jobs // 4, n_jobs // 2, n_jobs):
                memory.append(f"{resident_mib(service):.0f}")
        jobs = [future.result() for future in futures]
        ended = [(job, expected[c]) for job, (c, _) in zip(jobs, plan, strict=True) if job]
        faults = [
            n_jobs - len(ended),
            max(int(jobs_ended(service)) - len(specs) - n_jobs, 0),
            sum(job["result"] != result for job, result in ended),
        ]
        deaths = int(store_of(service).records.tallies().get("deaths", 0))
        killed = ", ".join(f"{count} {target}" for target, count in sorted(kills.items())) or "none"
        elapsed = duration(time.monotonic() - started)
    return [mode, n_jobs, killed, deaths, *faults, " / ".join(memory), elapsed], any(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    runs = [soak(m, asked.jobs, kills, asked.seed) for m in MODES for kills in (0, asked.kills)]
    header = ["mode", "jobs", "kill -9", "attempts that died", "lost", "ended twice", "different"]
    show("Soak", [*header, "MiB at ¼ / ½ / end", "time"], [row for row, _ in runs])
    raise SystemExit(any(failed for _, failed in runs))


if __name__ == "__main__":
    main()
