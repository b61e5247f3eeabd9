"""What is deleted is gone, also after a kill or on a full disk, and nothing else is."""

import os
import secrets
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, nullcontext
from pathlib import Path

import polars as pl
import pytest

from modelsieve.settings import Settings
from modelsieve.storage import strays
from modelsieve.storage.records import Change
from modelsieve.storage.sqlite_records import SqliteRecords
from modelsieve.storage.store import Store
from modelsieve.workers import intake
from modelsieve.workers.submission import Submission
from testbed.stack import eventually
from tests.support.threaded import ThreadedStack

DESCRIBE = {"kind": "describe", "dataset": "example-wage", "columns": ["educ"]}


def run_inline(store):
    accepting = intake.Intake(store, Settings(inline_seconds=60), lambda *_: nullcontext())
    return accepting.submit(Submission("ann"), DESCRIBE)


def files(blobs):
    return {str(path.relative_to(blobs)) for path in blobs.glob("[djp]*/*")}


def leave(blobs, key, age=3600):
    (blobs / key).write_bytes(b"a user's rows")
    os.utime(blobs / key, (time.time() - age,) * 2)
    return key


def new_key():
    return f"jobs/{secrets.token_hex(12)}.{secrets.token_hex(6)}"


def sweep_now(store):
    if stored := store.records.get("strays"):
        body = stored[0].replace('"due": ', '"due": -')
        assert store.records.swap(Change("strays", stored[1], body))
    store.strays.sweep_if_due()


def test_only_old_blobs_that_no_record_names_are_swept(tmp_path, monkeypatch):
    store, blobs = Store(Settings(data_dir=tmp_path)), tmp_path / "blobs"
    job = run_inline(store)
    store.datasets.create(secrets.token_hex(12), "ann", "t", pl.DataFrame({"x": [1]}), [])
    kept = {leave(blobs, key) for key in (*files(blobs), "jobs/notes.txt")}
    kept |= {
        leave(blobs, new_key(), age=100),
        leave(blobs, f"partial/{Path(job.outcome_key).name}"),
    }

    # As when its client leaves: the process ends between a job's blob and its record.
    monkeypatch.setattr(store.jobs, "add", lambda job: sys.exit())
    with pytest.raises(SystemExit):
        run_inline(store)
    (unrecorded,) = files(blobs) - kept
    earlier_attempt, table = f"jobs/{job.id}.{'0' * 12}", f"datasets/{'0' * 24}.arrow"
    for key in (unrecorded, earlier_attempt, table, new_key().replace("jobs", "partial")):
        leave(blobs, key)
    store.strays.sweep_if_due()
    assert files(blobs) == kept

    late = leave(blobs, new_key())
    Store(Settings(data_dir=tmp_path)).strays.sweep_if_due()
    assert late in files(blobs), "another process has just swept"
    sweep_now(store)
    assert files(blobs) == kept


@pytest.mark.parametrize("is_marked", [True, False], ids=["this release's", "an earlier one's"])
def test_the_blobs_of_other_records_are_never_swept(tmp_path, caplog, is_marked):
    blobs = tmp_path / "blobs"
    first, second = (Store(Settings(data_dir=tmp_path / n, blob_url=str(blobs))) for n in "ab")
    if is_marked:
        first.strays.sweep_if_due()
    theirs = leave(blobs, run_inline(first).outcome_key)
    (mark,) = [f"stores/{path.name}" for path in blobs.glob("stores/*")] or ["stores/unknown"]
    sweep_now(second)
    ours = leave(blobs, run_inline(second).outcome_key)
    sweep_now(second)
    assert files(blobs) == {theirs, ours} and f"delete {mark} " in caplog.text
    (blobs / mark).unlink()
    sweep_now(second)
    assert files(blobs) == {ours}


def test_a_job_whose_blob_could_be_swept_before_its_record_goes_to_the_queue(tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "RECORDING_SECONDS", 0)
    assert run_inline(Store(Settings(data_dir=tmp_path))).status == "queued"


@pytest.mark.parametrize("mode", ["embedded", "celery"])
def test_a_running_service_sweeps(mode, monkeypatch):
    monkeypatch.setattr(strays, "_SWEEP_SECONDS", 1)
    monkeypatch.setattr(strays, "_MOST_SHARE_OF_TIME", 1)
    with ThreadedStack(mode) as stack:
        blobs = stack.folder / "data/blobs"
        table = f"datasets/{stack.upload(pl.DataFrame({'x': [1]}))}.arrow"
        leave(blobs, new_key(), age=2)
        eventually(lambda: files(blobs) == {table})


ON_A_SMALL_DISK = """
import sys
from contextlib import suppress
from pathlib import Path
from modelsieve.workers.local_pool import LocalPool
from testbed.jobs import QUICK
from tests.support.threaded import ThreadedStack

def fill_disk():
    with suppress(OSError), open(disk / "other", "ab", buffering=0) as file:
        while file.write(bytes(2**16)):
            pass

disk, LocalPool.offer = Path(sys.argv[1]), lambda *_: None
with ThreadedStack(data_dir=disk / "data") as stack:
    post = lambda size: stack.http.post("/v1/batches", json={"jobs": [QUICK] * size})
    first, second = (post(size).json()["id"] for size in (1000, 300))
    fill_disk()
    while (refused := post(100)).is_success:
        pass
    assert refused.status_code == 507, refused.text
    assert stack.http.post(f"/v1/batches/{first}/cancel").json()["counts"] == {"cancelled": 1000}
    for batch in (first, second):
        assert stack.http.delete(f"/v1/batches/{batch}").status_code == 204
    assert post(1).status_code == 507 and stack.http.get("/readyz").status_code == 503
    (disk / "other").unlink()
    assert post(1).is_success and stack.http.get("/readyz").is_success
"""

RESTARTING = """
import sys
from contextlib import suppress
from pathlib import Path
from modelsieve.storage.records import Change
from modelsieve.storage.sqlite_records import SqliteRecords

disk = Path(sys.argv[1])
records = SqliteRecords(disk / "records.sqlite")
assert records.swap(Change("key", 0, "{}"))
for connection in (records._reader, records._writer, records._prober):
    connection._db.close()
with suppress(OSError):
    (disk / "other").write_bytes(bytes(2**26))
records = SqliteRecords(disk / "records.sqlite")
assert records.swap(Change("key", records.get("key")[1], None))
"""


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
@pytest.mark.parametrize("script", [ON_A_SMALL_DISK, RESTARTING], ids=["running", "restarted"])
def test_on_a_full_disk_work_can_be_cancelled_and_deleted(tmp_path, script):
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", str(2**26), "--tmpfs", tmp_path]
    command = [*small_disk, sys.executable, "-c", script, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_sqlite_gives_space_back_also_in_an_earlier_releases_file(tmp_path):
    path = tmp_path / "records.sqlite"
    records = SqliteRecords(path)

    def megabytes_after(body, keys):
        for key in map(str, keys):
            assert records.swap(Change(key, (records.get(key) or ("", 0))[1], body))
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint")
        return path.stat().st_size // 2**20

    assert megabytes_after("x" * 2**20, range(6)) == megabytes_after(None, range(3)) == 6
    records.compact()
    assert path.stat().st_size // 2**20 == 3
    assert megabytes_after(None, range(3, 5)) == 1
