"""Time each case through inline HTTP, the queue, the client and the command line.

    python -m benchmarks.speed.wide                  # everything
    python -m benchmarks.speed.wide select "fit b"   # the cases whose names begin so

Inline and queued times are of a job on a stored table. The client's and the command line's include
the upload, and the command line's its own start. The last table lists what misses the goal:
twice the speed of a peer that takes 0.2 s or more, and within 50 ms of a quicker one.
"""

import json
import logging
import subprocess
import sys
import time
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from benchmarks.harness import Stack, duration, peak_memory, show, show_row
from benchmarks.speed.wide.cases import cases
from benchmarks.speed.wide.timing import fastest, timed
from modelsieve import Client

SCALES = (1, 10, 100)
LEAST_SPEED_UP = 2
# Nobody waits for a peer that takes less than this, so there it is enough to keep close.
BRIEF_SECONDS, MOST_SECONDS_BEHIND = 0.2, 0.05
HEADER = ["case", "table", "inline", "queued", "client", "command line", "predict its rows"]
HEADER += ["added MiB", "fastest peer", "its time", "speed-up"]


@dataclass
class Measured:
    """One case's measurements. Times are in seconds, or None where they do not apply."""

    name: str
    size: str
    inline: float | None
    queued: float
    client: float
    command: float
    predict: float | None
    added_bytes: int
    peer: float | None
    peer_name: str

    @property
    def ours(self):
        return self.inline or self.queued

    @property
    def speed_up(self):
        return self.peer / self.ours

    @property
    def is_slow(self):
        if self.peer is None:
            return False
        if self.peer < BRIEF_SECONDS:
            return self.ours > self.peer + MOST_SECONDS_BEHIND
        return self.speed_up < LEAST_SPEED_UP

    def row(self):
        times = (self.inline, self.queued, self.client, self.command, self.predict)
        return [
            self.name,
            self.size,
            *(duration(time) if time else "" for time in times),
            f"{self.added_bytes / 2**20:.0f}",
            self.peer_name,
            *((duration(self.peer), f"{self.speed_up:.1f}x") if self.peer else ("", "")),
        ]


def answers_inline(service, spec):
    response = service.http.post("/v1/jobs", json=spec)
    service.client.wait(response.json())
    return response.status_code == 200


def through_the_client(client, spec, table):
    dataset = None if table is None else client.upload(table)
    client.submit(spec, dataset)
    if dataset:
        client.delete_dataset(dataset)


def on_the_command_line(service, spec, table):
    (service.folder / "spec.json").write_text(json.dumps(spec))
    command = [sys.executable, "-m", "modelsieve", "run", "spec.json", "--url", service.url]
    if table is not None:
        table.write_csv(service.folder / "table.csv")
        command += ["--data", "table.csv"]
    started = time.perf_counter()
    subprocess.run([*command, "--no-report"], cwd=service.folder, check=True, capture_output=True)
    return time.perf_counter() - started


def measure(service, client, case, scale):
    spec, table = case.spec(scale), case.table and case.table(scale)
    stored = {} if table is None else {"dataset": client.upload(table).id}
    runs = []
    with peak_memory(service) as peak:
        queued = timed(lambda: runs.append(service.run(spec | stored, queued=True)))
    job = runs[-1]
    is_inline = job["estimated_seconds"] < 0.5 and answers_inline(service, spec | stored)
    predicts = job["kind"] in ("fit", "select", "prune", "train", "fam")
    prediction = {"kind": "predict", "job": job["id"], **stored}
    peer, peer_name = fastest(case.peers, case.table and case.table(SCALES[0]), table)
    return Measured(
        name=case.name,
        size=f"n = {spec['design']['n']:,}"
        if table is None
        else "{:,} × {:,}".format(*table.shape),
        inline=timed(lambda: service.run(spec | stored)) if is_inline else None,
        queued=queued,
        client=timed(lambda: through_the_client(client, spec, table)),
        command=on_the_command_line(service, spec, table),
        predict=timed(lambda: service.run(prediction)) if predicts else None,
        added_bytes=peak.bytes,
        peer=peer,
        peer_name=peer_name,
    )


def main(*beginnings):
    logging.getLogger("httpx").setLevel(logging.WARNING)  # Importing abess turns all logging on.
    results = []
    # One worker, so that a job in parts has one core, as its peers do.
    with (
        Stack("embedded", workers=1) as service,
        Client(service.url) as client,
        threadpool_limits(1),
    ):
        show("Every kind", HEADER, [])
        for case in cases(*beginnings):
            for scale in SCALES:
                results.append(measure(service, client, case, scale))
                show_row(results[-1].row())
    slow = [result.row() for result in results if result.is_slow]
    goal = (
        f"{LEAST_SPEED_UP}x where the peer takes {duration(BRIEF_SECONDS)} or more, "
        f"and below that within {duration(MOST_SECONDS_BEHIND)}"
    )
    show(f"Short of the goal: {goal}", HEADER, slow)


if __name__ == "__main__":
    main(*sys.argv[1:])
