"""A record of an earlier format is brought up to date as it is read."""

from typing import Any

FORMAT = 3
_REGRESSIONS = ("fit", "prune", "select", "stability", "train")
_SHAPED = ("select", "stability")


def upgraded_job(job: dict[str, Any]) -> dict[str, Any]:
    if job.get("format", FORMAT) >= FORMAT:
        return job
    job = job | {"format": FORMAT, "spec": _implied(job) | job["spec"]}
    if job["status"] in ("queued", "running"):
        # The arrays of a finished part are no longer those that its summary expects.
        job |= {"tasks": [_to_draw_again(task) for task in job["tasks"]], "spent_seconds": 0}
    return job


def _implied(job: dict[str, Any]) -> dict[str, Any]:
    """Return the options that its spec lacks and whose defaults differ, as it meant them."""
    if job["analysis"] not in _REGRESSIONS:
        return {}
    implied: dict[str, Any] = {"wild": "keep", "copies": "keep"}
    if job["analysis"] in _SHAPED:
        implied["shapes"] = "straight"
    if job["format"] == 1:
        implied |= {"family": "gaussian", "missing": "drop", "cluster": False, "time": False}
    family = job["spec"].get("family", "gaussian")
    if job["spec"].get("weights") is not None and family != "auto":
        implied["weight_type"] = "precision" if family in ("gaussian", "gamma") else "frequency"
    return implied


def _to_draw_again(task: dict[str, Any]) -> dict[str, Any]:
    return task | {"state": "waiting", "progress": (0, 1)} if task["state"] == "done" else task
