import json

import pytest

from modelsieve.kinds import registry
from modelsieve.settings import Settings
from modelsieve.storage.jobs import JobRecord
from modelsieve.storage.records import Change
from modelsieve.storage.store import Store
from modelsieve.workers import steps
from modelsieve.workers.dispatch import NoDispatch
from modelsieve.workers.queue import Queue

OLD_MEANING = {"family": "gaussian", "missing": "drop", "cluster": False, "time": False}


def format_1(kind, status="succeeded", tasks=({"state": "done", "attempts": ["a"]},)):
    spec = {"kind": kind, "dataset": "d", "response": "y"}
    job = {"format": 1, "id": "j", "owner": "o", "analysis": kind, "spec": spec, "status": status}
    return json.dumps(job | {"dataset_notes": [], "estimated_seconds": 1, "tasks": tasks})


@pytest.mark.parametrize("kind", ["fit", "prune", "select", "stability"])
def test_an_old_regression_keeps_its_meaning(kind):
    job = JobRecord.model_validate_json(format_1(kind))
    assert (job.format, job.tasks[0].state) == (3, "done")
    assert (
        registry.kind(kind).spec.model_validate(job.spec).model_dump().items()
        >= OLD_MEANING.items()
    )


def test_other_kinds_and_new_jobs_gain_nothing():
    assert "family" not in JobRecord.model_validate_json(format_1("describe")).spec
    new = json.loads(format_1("fit")) | {"format": 3}
    assert JobRecord.model_validate(new).spec == new["spec"]


def test_a_search_of_format_2_keeps_its_straight_lines_and_its_weights():
    old = json.loads(format_1("select")) | {"format": 2}
    old["spec"] |= {"family": "poisson", "weights": "w"}
    meant = {"shapes": "straight", "wild": "keep", "copies": "keep", "weight_type": "frequency"}
    assert JobRecord.model_validate(old).spec == old["spec"] | meant


def test_an_open_jobs_parts_are_drawn_again_once(tmp_path):
    store = Store(settings := Settings(data_dir=tmp_path))
    parts = [{"replicates": [i, i + 1], "state": "done", "attempts": ["old"]} for i in range(2)]
    body = format_1("stability", "running", [*parts, {"state": "waiting"}])
    store.records.swap(Change("job/j", 0, body, {"job/waiting": 0}))
    queue = Queue(store, NoDispatch(), settings)
    for index in (0, 1):
        lease = queue.claim("worker")[0]
        assert (lease.index, len(lease.task.attempts)) == (index, 2)
        queue.record(steps.finished(lease, 1, (1, 1), None))
    assert queue.claim("worker")[0].index == 2
