"""Several APIs and workers that share only Redis and an S3 server."""

import shutil
from contextlib import suppress

import httpx
import pytest
from obstore.exceptions import BaseError
from obstore.store import S3Store

from modelsieve.cli.client import Client
from modelsieve.examples import EXAMPLES
from modelsieve.storage.jobs import JobRecord
from modelsieve.storage.redis_records import RedisRecords
from tests.support.jobs import IN_PARTS, QUICK, problem
from tests.support.stack import Stack, eventually, free_port

pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="seaweedfs is not installed")


class StackOnS3(Stack):
    def __init__(self):
        self.s3_port = free_port()
        credentials = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.s3_port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
        }
        environment = {**credentials, "AWS_ALLOW_HTTP": "true"}
        super().__init__("celery", 0, environment, blob_url="s3://bucket/ms", part_seconds=0.1)
        self.bucket = S3Store("bucket", config=credentials, client_options={"allow_http": True})

    def start_redis(self):
        super().start_redis()
        (self.folder / "s3").mkdir()
        names = [f"{s}.port{g}" for s in ("master", "volume", "filer", "s3") for g in ("", ".grpc")]
        ports = {name: free_port() for name in names} | {"s3.port": self.s3_port}
        options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        options += ["-s3.port.iceberg=0", *(f"-{name}={port}" for name, port in ports.items())]
        self.s3 = self.spawn(["weed", "server", "-s3", "-dir=s3", *options])

        def has_bucket():
            with suppress(httpx.TransportError, BaseError, FileNotFoundError):
                httpx.post(f"http://127.0.0.1:{ports['filer.port']}/buckets/bucket/")
                return self.bucket.put("first", b"1")

        eventually(has_bucket)

    def stored(self):
        return {entry["path"] for entry in self.bucket.list("ms").collect()}


def test_any_api_and_any_worker_serve_any_job(embedded):
    with StackOnS3() as stack:
        for _ in range(2):
            stack.start_worker()
        second_port = free_port()
        stack.start_api(second_port)
        stack.wait_for_workers(2)
        second = Client(f"http://127.0.0.1:{second_port}")

        dataset = stack.upload(EXAMPLES["example-wage"].path.read_bytes())
        job = stack.client.wait(second.submit({**IN_PARTS, "dataset": dataset}))
        assert job["result"] == embedded.run(IN_PARTS)["result"]
        assert second.get(f"/v1/jobs/{job['id']}/report").text
        assert not (stack.folder / "data").exists()
        body, _ = RedisRecords(stack.redis_url).get(f"job/{job['id']}")
        assert len({task.worker for task in JobRecord.model_validate_json(body).tasks}) == 2

        assert f"ms/datasets/{dataset}.arrow" in stack.stored()
        second.request("DELETE", f"/v1/datasets/{dataset}")
        second.request("DELETE", f"/v1/jobs/{job['id']}")
        assert stack.stored() == {"ms/probe"}

        stack.s3.kill()
        stack.s3.wait()
        assert "object store" in problem(stack.http.get("/readyz"), 503)
        problem(stack.http.post("/v1/jobs", json=QUICK), 503)
