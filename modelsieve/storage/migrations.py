"""A record of an earlier format is brought up to date as it is read."""

from typing import Any

_REGRESSION = {"family": "gaussian", "missing": "drop", "cluster": False, "time": False}

# By analysis: the options that a spec of format 1 lacks, and whose defaults now mean something
# else, with the values that say what it meant.
_IMPLIED_IN_FORMAT_1: dict[str, dict[str, Any]] = {
    "fit": _REGRESSION,
    "prune": _REGRESSION,
    "select": _REGRESSION,
    "stability": _REGRESSION,
}


def upgraded_job(job: dict[str, Any]) -> dict[str, Any]:
    return _job_from_format_1(job) if job.get("format") == 1 else job


def _job_from_format_1(job: dict[str, Any]) -> dict[str, Any]:
    job = job | {"format": 2, "spec": _IMPLIED_IN_FORMAT_1.get(job["analysis"], {}) | job["spec"]}
    if job["status"] in ("queued", "running"):
        # The arrays of a finished part are no longer those that its summary expects.
        job |= {"tasks": [_to_draw_again(task) for task in job["tasks"]], "spent_seconds": 0}
    return job


def _to_draw_again(task: dict[str, Any]) -> dict[str, Any]:
    return task | {"state": "waiting", "progress": (0, 1)} if task["state"] == "done" else task
