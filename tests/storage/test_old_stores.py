"""What a released version stored opens, whole, in this one."""

import json
import shutil
from pathlib import Path

import pytest
import redis
from pytest import approx

from testbed.stack import MODES
from tests.support.threaded import ThreadedStack

STORES = (1, 2, 3, 4, 5)


class Restored(ThreadedStack):
    def __init__(self, mode, backup):
        super().__init__(mode)
        shutil.copytree(backup, self.folder, dirs_exist_ok=True)

    def start_redis(self):
        """Redis reads a dump only while its append-only file is off."""
        super().start_redis("--appendonly", "no")
        redis.Redis.from_url(self.redis_url).config_set("appendonly", "yes")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("number", STORES)
def test_a_frozen_store_gives_the_answers_it_gave(number, mode, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / f"fixtures/store-{number}.zip", tmp_path)
    then = json.loads((tmp_path / mode / "answers.json").read_text())
    with Restored(mode, tmp_path / mode) as service:
        if mode == "celery":
            service.start_worker()
        get = service.client.get
        assert get("/v1/datasets").json()["items"][0].items() >= then["dataset"].items()
        assert get(f"/v1/datasets/{then['dataset']['id']}/rows").json() == then["rows"]
        assert len(get("/v1/jobs").json()["items"]) == len(then["jobs"]) + 1
        for job in then["jobs"]:
            now = service.job(job)
            assert now["spec"].items() >= job["spec"].items()
            assert (now | {"spec": job["spec"]}).items() >= job.items()
            for name in job["tables"]:
                assert get(f"/v1/jobs/{job['id']}/tables/{name}.csv").content
            if job["result"]:
                assert get(f"/v1/jobs/{job['id']}/report").content
        for job_id, (asked, answer) in then["predictions"].items():
            now = service.client.request("POST", f"/v1/jobs/{job_id}/predict", json=asked).json()
            for field in ("predictions", "lower", "upper"):
                assert now[field] == approx(answer[field])
        assert service.client.wait(then["queued"])["status"] == "succeeded"
