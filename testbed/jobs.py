"""Specs of known length, and a view of the stored record behind a job."""

import numpy as np
import polars as pl
import psutil

from modelsieve.cli.demo import WAGE_STUDY
from modelsieve.settings import Settings
from modelsieve.storage.store import Store
from testbed.stack import eventually

WAGE = {"dataset": "example-wage", **WAGE_STUDY}
QUICK = {"kind": "fit", "dataset": "example-wage", "response": "lwage", "predictors": ["educ"]}


def endless(service, client=None):
    """Return a spec that runs until it is stopped: an exact search among 150 columns of noise."""
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(400, 151)))
    dataset = (client or service.client).upload(noise.write_csv().encode())
    return {
        "kind": "select",
        "dataset": dataset["id"],
        "response": noise.columns[0],
        "predictors": noise.columns[1:],
        "search": "exhaustive",
        "criteria": ["aic"],
        "time_limit": 600,
        "validate": False,
    }


def start(service, spec):
    """Queue a job and return once a worker is on it."""
    job = service.client.submit(spec, "respond-async")
    eventually(lambda: service.job(job)["status"] == "running")
    return job


def store_of(service):
    return Store(Settings(**service.settings))


def record(service, job):
    return store_of(service).jobs.find(job["id"])


def busy_processes(service, job):
    """Return the processes that hold a task of this job, once there is one."""

    def holders():
        running = [task for task in record(service, job).tasks if task.state == "running"]
        pids = [int(task.worker.rpartition(":")[2]) for task in running]
        return [process for process in service.worker_processes() if process.pid in pids]

    return eventually(holders)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def jobs_ended(service):
    """Return how many endings were ever recorded."""
    tallies = store_of(service).records.tallies()
    return sum(count for name, count in tallies.items() if name.startswith("ended/"))


def problem(response, status):
    """Assert that the answer is a problem of this status, and return its detail."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]
