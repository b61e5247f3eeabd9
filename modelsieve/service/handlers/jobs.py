"""Checking a spec against its table, and running it if it is quick."""

from typing import IO

from modelsieve.schemas.jobs import Check
from modelsieve.service.handlers.context import Context
from modelsieve.service.handlers.documents import read_object
from modelsieve.storage.jobs import JobRecord
from modelsieve.storage.outcomes import result_piece
from modelsieve.workers.intake import Intake
from modelsieve.workers.submission import Submission


def submit(context: Context, submission: Submission, body: IO[bytes]) -> tuple[JobRecord, bytes]:
    """Accept a job, and return it with its result's first piece. The API wakes a worker."""
    intake = Intake(context.store, context.settings, context.limit)
    job = intake.submit(submission, read_object(body, context.settings))
    return job, result_piece(context.store.blobs, job)


def check(context: Context, owner: str, body: IO[bytes]) -> Check:
    intake = Intake(context.store, context.settings, context.limit)
    job = intake.check(owner, read_object(body, context.settings))
    return Check(spec=job.spec, estimated_seconds=job.estimated_seconds)
