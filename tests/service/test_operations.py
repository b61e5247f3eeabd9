import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from modelsieve.settings import Settings
from testbed.jobs import QUICK, problem, store_of
from testbed.stack import eventually

ROOT = Path(__file__).parents[2]


def metrics(service):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_count_each_job_once(service):
    # A job that an earlier test left open would be counted too.
    eventually(lambda: not any(map(store_of(service).jobs.count, ("waiting", "leased"))))
    before = metrics(service)
    service.run(QUICK)
    service.run(QUICK, queued=True)
    after = metrics(service)
    for name in (
        ("modelsieve_jobs_total", "fit", "succeeded"),
        ("modelsieve_job_wait_seconds_count",),
        ("modelsieve_job_run_seconds_bucket", "+Inf"),
    ):
        assert after[name] - before.get(name, 0) == 2
    assert (after["modelsieve_queue_depth",], after["modelsieve_workers",]) == (0, 2)


def test_a_request_id_follows_its_job_into_the_workers_log(service):
    headers = {"X-Request-Id": "trace-me", "Prefer": "respond-async, wait=60"}
    response = service.http.post("/v1/jobs", json=QUICK, headers=headers)
    assert response.headers["x-request-id"] == "trace-me"

    def lines():
        found = [line for line in service.log.read_text().splitlines() if "trace-me" in line]
        return len(found) == 3 and [json.loads(line) for line in found]

    logged = {(line["message"], line["job_id"]) for line in eventually(lines)}
    assert logged == {(m, response.json()["id"]) for m in ("Task started", "Job ended", "Request")}


def test_readiness_fails_while_blobs_cannot_be_written(service):
    folder = service.folder / "data/blobs/partial"
    folder.rmdir()
    try:
        assert "cannot be written" in problem(service.http.get("/readyz"), 503)
    finally:
        folder.mkdir()
    assert service.http.get("/readyz").json() == {"status": "ok", "workers": 2}


def test_the_api_reference_loads_nothing_from_elsewhere(embedded):
    assets = re.findall(r'(?:src|href)="([^"]+)"', embedded.client.get("/docs").text)
    assert assets and all(a.startswith("/") and embedded.client.get(a).content for a in assets)


def test_unknown_routes_and_methods_are_problems_too(embedded):
    problem(embedded.http.get("/v1/nothing"), 404)
    problem(embedded.http.put("/v1/jobs"), 405)


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert not [name for name in Settings.model_fields if f"`{name.upper()}`" not in page]


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not installed")
def test_compose_is_private_and_durable_and_hides_no_kernels():
    command = ["docker-compose", "--env-file", "/dev/null", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=ROOT))["services"]
    ports = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert [(name, port["host_ip"]) for name in ports for port in ports[name]] == [
        ("api", "127.0.0.1")
    ]
    assert "--appendonly yes --appendfsync always" in " ".join(services["redis"]["command"])
    assert {v["target"] for service in services.values() for v in service["volumes"]} == {"/data"}
