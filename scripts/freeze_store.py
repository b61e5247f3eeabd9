"""Write a small store of today's format, with what it answers, for later versions to open.

Run `python -m scripts.freeze_store NUMBER`, with the next number, once for each new format of a
record or a model. Never rewrite an old store.
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import redis

from modelsieve.kinds import registry
from testbed.jobs import QUICK
from testbed.stack import MODES, Stack
from tests.support.analysis import example

TABLE = b"name,day,x,y,ok\nAnn,2024-01-31,1,2.5,true\nBo,2024-02-29,2,,false\n"
SMALLER = {
    "stability": {"replicates": 3},
    "simulate": {"replicates": 3},
    "fam": {"components": 3, "basis_size": 5, "sweeps": 50},
}


def fill(service, names):
    dataset = service.client.upload(TABLE, "people.csv")
    rows = service.client.get(f"/v1/datasets/{dataset['id']}/rows").json()
    jobs, predictions = [], {}
    for name in names:
        spec = dict(registry.kind(name).example)
        jobs.append(service.run(spec | SMALLER.get(spec["kind"], {})))
        if registry.kind(name).predict:
            asked = {"rows": example(spec["dataset"].removeprefix("example-")).head(2).to_dicts()}
            answer = service.client.request(
                "POST", f"/v1/jobs/{jobs[-1]['id']}/predict", json=asked
            )
            predictions[jobs[-1]["id"]] = [asked, answer.json()]
    cancelled = service.client.submit({**QUICK, "kind": "stability", "replicates": 100_000})
    jobs.append(service.http.post(f"/v1/jobs/{cancelled['id']}/cancel").json())
    for process in service.worker_processes():
        process.suspend()
    queued = service.client.submit(QUICK, "respond-async")
    return {
        "dataset": dataset,
        "rows": rows,
        "jobs": jobs,
        "predictions": predictions,
        "queued": queued,
    }


def freeze(mode, folder):
    with Stack(mode, workers=1) as service:
        # Both modes store the same blobs, so one of them holds every kind.
        answers = fill(service, registry.NAMES if mode == "embedded" else ["fit"])
        shutil.copytree(service.folder / "data/blobs", folder / "data/blobs")
        (folder / "answers.json").write_text(json.dumps(answers))
        if mode == "celery":
            redis.Redis.from_url(service.redis_url).save()
            shutil.copy(service.folder / "dump.rdb", folder)
        else:
            with closing(sqlite3.connect(service.folder / "data/records.sqlite")) as live:
                live.execute("VACUUM INTO ?", (str(folder / "data/records.sqlite"),))


def main(number):
    with tempfile.TemporaryDirectory() as folder:
        for mode in MODES:
            freeze(mode, Path(folder, mode))
        shutil.make_archive(f"tests/fixtures/store-{number}", "zip", folder)


if __name__ == "__main__":
    main(sys.argv[1])
