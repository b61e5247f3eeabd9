"""Keyed jobs, uploads and deletions through random kills, of the whole service too."""

import argparse
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import httpx
import psutil

from benchmarks.harness import Stack, duration, show
from modelsieve.examples import EXAMPLES
from modelsieve.kinds import registry
from testbed.jobs import WAGE, jobs_ended, store_of
from testbed.stack import MODES

QUICK_KINDS = ("describe", "fit", "select", "prune", "forecast", "index", "screen", "fpca")
CLIENTS = 8
PATIENCE_SECONDS = 300


@dataclass
class Visit:
    """A Visit holds one caller's plan, and then what it was told."""

    key: str
    spec: dict
    expected: dict
    queued: bool
    uploads: bool
    deletes_dataset_after: float | None
    deletes_job: bool

    dataset: str | None = None
    accepted: frozenset = frozenset()
    ended: dict | None = None


def mixed_specs():
    quick = [dict(registry.kind(name).example) for name in QUICK_KINDS]
    splits = {"kind": "stability", **WAGE, "train_size": 500}
    replicated = [{**splits, "replicates": count, "seed": count} for count in (200, 1000, 5000)]
    return quick + replicated


def insist(service, method, path, **options):
    """Ask again until the service itself has answered, as a careful program would."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            response = service.http.request(method, path, **options)
            if response.status_code < 500:
                return response
        time.sleep(0.1)
    raise TimeoutError(f"{method} {path}")


def upload(service, spec):
    table = EXAMPLES[spec["dataset"]].path.read_bytes()
    return insist(service, "POST", "/v1/datasets", content=table).json()["id"]


def make(service, visit):
    """Submit twice at once under one key, perhaps beside the dataset's deletion, and wait."""
    visit.dataset = upload(service, visit.spec) if visit.uploads else None
    spec = {**visit.spec, "dataset": visit.dataset or visit.spec["dataset"]}
    headers = {"Idempotency-Key": visit.key, "Prefer": "respond-async" if visit.queued else ""}
    with ThreadPoolExecutor(2) as pool:
        arguments = insist, service, "POST", "/v1/jobs"
        futures = [pool.submit(*arguments, json=spec, headers=headers) for _ in range(2)]
        if visit.deletes_dataset_after is not None:
            time.sleep(visit.deletes_dataset_after)
            insist(service, "DELETE", f"/v1/datasets/{visit.dataset}")
    answers = [future.result() for future in futures]
    for refusal in (answer for answer in answers if not answer.is_success):
        assert visit.deletes_dataset_after is not None and visit.dataset in refusal.text, (
            refusal.text
        )
    visit.accepted = frozenset(answer.json()["id"] for answer in answers if answer.is_success)
    deadline = time.monotonic() + PATIENCE_SECONDS
    for id in visit.accepted:
        while visit.ended is None and time.monotonic() < deadline:
            look = insist(service, "GET", f"/v1/jobs/{id}", headers={"Prefer": "wait=30"})
            if not look.is_success:
                return
            visit.ended = look.json() if look.json()["finished_at"] else None
        if visit.deletes_job:
            insist(service, "DELETE", f"/v1/jobs/{id}")


def audit(service, visit):
    """Return the faults that a caller would find at the very end."""
    faults = Counter(doubled=len(visit.accepted) > 1)
    kept = {f"/v1/jobs/{id}": not visit.deletes_job for id in visit.accepted}
    if visit.dataset:
        kept[f"/v1/datasets/{visit.dataset}"] = visit.deletes_dataset_after is None
    for path, is_kept in kept.items():
        found = service.http.get(path).is_success
        faults.update({"lost": is_kept and not found, "undeleted": found and not is_kept})
    if visit.accepted and not visit.ended:
        faults["lost"] += 1
    elif visit.accepted:
        faults["different"] += visit.ended["result"] != visit.expected
    return faults


def kill(service, target, chance):
    if target == "everything":
        service.kill()
        service.start()
    elif target in ("child", "request process"):
        group = service.worker_processes() if target == "child" else service.request_processes()
        with suppress(psutil.NoSuchProcess, IndexError):
            chance.choice(group).kill()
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


def planned(specs, service, n_jobs, chance):
    """An uploaded copy may be read otherwise than the bundled table, so each has its own result."""
    results = {
        (index, uploads): service.run(
            spec | {"dataset": upload(service, spec)} if uploads else spec
        )
        for index, spec in enumerate(specs)
        for uploads in (False, True)
    }
    visits = []
    for number in range(n_jobs):
        index, uploads = chance.randrange(len(specs)), chance.random() < 0.4
        delay = chance.expovariate(30) if uploads and chance.random() < 0.7 else None
        queued, deletes_job = chance.random() < 0.8, chance.random() < 0.3
        expected = results[index, uploads]["result"]
        visits.append(
            Visit(str(number), specs[index], expected, queued, uploads, delay, deletes_job)
        )
    return visits


def soak(mode, n_jobs, n_kills, seed):
    chance = random.Random(seed)
    targets = ["everything", "child", "request process", "api"]
    targets += ["redis", "worker"] if mode == "celery" else []
    moments = chance.sample(range(CLIENTS, n_jobs), n_kills)
    kills = {moment: targets[turn % len(targets)] for turn, moment in enumerate(moments)}
    with Stack(mode, part_seconds=0.1) as service, ThreadPoolExecutor(CLIENTS) as clients:
        visits = planned(mixed_specs(), service, n_jobs, chance)
        ended_before, started = jobs_ended(service), time.monotonic()
        futures, free_clients, memory = [], threading.Semaphore(CLIENTS), []
        for number, visit in enumerate(visits):
            free_clients.acquire()
            futures.append(clients.submit(make, service, visit))
            futures[-1].add_done_callback(lambda _: free_clients.release())
            if number in kills:
                kill(service, kills[number], chance)
            if number + 1 in (n_jobs // 4, n_jobs // 2, n_jobs):
                memory.append(f"{psutil.Process(service.api.pid).memory_info().rss / 2**20:.0f}")
        for future in futures:
            future.result()
        elapsed = duration(time.monotonic() - started)
        accepted = sum(bool(visit.accepted) for visit in visits)
        faults = sum((audit(service, visit) for visit in visits), Counter())
        faults["doubled"] += max(int(jobs_ended(service) - ended_before) - accepted, 0)
        deaths = int(store_of(service).records.tallies().get("deaths", 0))
    killed = ", ".join(f"{n} {target}" for target, n in sorted(Counter(kills.values()).items()))
    counts = [int(faults[name]) for name in ("lost", "doubled", "different", "undeleted")]
    row = [mode, accepted, killed or "none", deaths, *counts, " / ".join(memory), elapsed]
    return row, any(counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    asked = parser.parse_args()
    runs = [soak(mode, asked.jobs, asked.kills, asked.seed) for mode in asked.modes]
    header = ["mode", "jobs accepted", "kill -9", "workers that died alone", "lost", "doubled"]
    header += ["different", "back after deletion", "API's MiB at ¼ / ½ / end", "time"]
    show("Soak", header, [row for row, _ in runs])
    raise SystemExit(any(failed for _, failed in runs))


if __name__ == "__main__":
    main()
