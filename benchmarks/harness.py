"""What every benchmark shares: a real service, a stopwatch, peak memory and a table.

with Stack("celery") as service:        # or "embedded"
    spec = {"kind": "describe", "dataset": service.upload(frame)}
    ours = seconds(lambda: service.run(spec))
show("Title", ["case", "ours"], [["small", duration(ours)]])
"""

import os
import statistics
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil

from testbed.stack import Stack

__all__ = ["Stack", "duration", "peak_memory", "seconds", "show", "show_row"]


def seconds(work, repeats=7, budget=5, warm=True):
    """Return the median time of `work`, after an untimed call if `warm`.

    Slow work is repeated less.
    """
    times, started = [], time.perf_counter()
    if warm:
        work()
    while len(times) < repeats and (not times or time.perf_counter() - started < budget):
        before = time.perf_counter()
        work()
        times.append(time.perf_counter() - before)
    return statistics.median(times)


@contextmanager
def peak_memory(service):
    """Watch memory. Afterwards `.bytes` is the most that any of the service's processes grew."""
    start = {process: process.memory_info().rss for process in service.processes()}
    at_birth = start[service.fork_server()]
    peak, over = SimpleNamespace(bytes=0), threading.Event()

    def sample():
        for process in {*start, *service.request_processes()}:
            with suppress(psutil.Error):
                grown = process.memory_info().rss - start.get(process, at_birth)
                peak.bytes = max(peak.bytes, grown)

    def watch():
        while not over.wait(0.01):
            sample()

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield peak
    finally:
        over.set()
        thread.join()
        sample()


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def show(title, header, rows):
    """Print a Markdown table."""
    print(f"\n### {title} ({os.cpu_count()} cores)\n")
    for row in (header, ["---"] * len(header), *rows):
        show_row(row)


def show_row(cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
