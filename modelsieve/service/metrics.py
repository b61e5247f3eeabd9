"""Prometheus metrics. Those of jobs come from the records, so any API process tells them all."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.utils import floatToGoString

from modelsieve.errors import StorageError
from modelsieve.service.backend import Backend
from modelsieve.storage.jobs import SECONDS_BUCKETS


class Metrics:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._requests = Histogram(
            "modelsieve_request_seconds",
            "Time to answer an HTTP request, in this process.",
            ["route", "status"],
            registry=self._registry,
        )

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> list[Metric]:
        stored: list[Metric] = []
        with suppress(StorageError):
            stored = list(self._stored())
        up = GaugeMetricFamily("modelsieve_records_up", "1 if records can be read.", bool(stored))
        return [up, *stored]

    def _stored(self) -> Iterator[Metric]:
        jobs, tallies = self._backend.store.jobs, self._backend.store.records.tallies()
        for name, meaning, count in (
            ("queue_depth", "Jobs with a task that waits for a worker.", jobs.count("waiting")),
            ("jobs_running", "Jobs with a task on a worker.", jobs.count("leased")),
            ("workers", "Worker processes that are ready.", self._backend.workforce.size()),
        ):
            yield GaugeMetricFamily(f"modelsieve_{name}", meaning, count)
        yield CounterMetricFamily(
            "modelsieve_worker_deaths", "Attempts whose worker died.", tallies.get("deaths", 0)
        )
        ended = CounterMetricFamily(
            "modelsieve_jobs", "Jobs that have ended.", labels=["kind", "status"]
        )
        failures = 0.0
        for name, value in tallies.items():
            if name.startswith("ended/"):
                ended.add_metric(name.split("/")[1:], value)
                failures += value if name.endswith("/failed") else 0
        yield ended
        yield CounterMetricFamily("modelsieve_job_failures", "Jobs that failed.", failures)
        for name, meaning in (("wait", "Submission to start."), ("run", "Start to end.")):
            counts = (tallies.get(f"{name}/{i}", 0) for i in range(len(SECONDS_BUCKETS)))
            yield HistogramMetricFamily(
                f"modelsieve_job_{name}_seconds",
                meaning,
                buckets=list(
                    zip(map(floatToGoString, SECONDS_BUCKETS), accumulate(counts), strict=True)
                ),
                sum_value=tallies.get(f"{name}/sum", 0),
            )
