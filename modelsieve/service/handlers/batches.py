"""Accepting a batch, and stacking its jobs' tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import polars as pl
from pydantic_core import to_json

from modelsieve.errors import ConflictError, NotFoundError
from modelsieve.reports.base import Column
from modelsieve.reports.vocabulary import wording
from modelsieve.schemas.batches import Headings
from modelsieve.service.handlers.context import Context
from modelsieve.service.handlers.documents import read_object
from modelsieve.service.handlers.results import DownloadFormat, opened, table_file
from modelsieve.storage.batches import BatchRecord
from modelsieve.storage.jobs import JobRecord
from modelsieve.tables.stacking import stack
from modelsieve.words import capital
from modelsieve.workers.batching import BatchIntake
from modelsieve.workers.submission import Submission


def submit(context: Context, submission: Submission, body: IO[bytes]) -> BatchRecord:
    intake = BatchIntake(context.store, context.settings, submission)
    return intake.submit(read_object(body, context.settings))


def table(
    context: Context, owner: str, id: str, name: str, format: DownloadFormat, limit: int | None
) -> IO[bytes]:
    jobs, tables, n_rows = [], [], 0
    for job in _having(context, owner, id, name):
        with opened(context, job) as report:
            jobs.append(job)
            tables.append(report.tables[name].build())
        n_rows += tables[-1].height
        if limit and n_rows >= limit:
            break
    return table_file(stack(tables, _labels(jobs)).slice(0, limit), format)


def headings(context: Context, owner: str, id: str, name: str) -> Headings:
    """Return the headings of every job's columns, each after what the jobs share of its group."""
    worded: dict[str, list[Column]] = defaultdict(list)
    for job in _having(context, owner, id, name):
        for column, own in _wording(context, job, name).items():
            worded[column].append(own)
    found = {}
    for column, owns in worded.items():
        group = _shared_words({own.group for own in owns})
        found[column] = f"{capital(group)}: {owns[0].heading}" if group else owns[0].heading
    # A report tells two pairs of ends apart by their places, which a stacked table does not keep.
    uses = Counter(found.values())
    for column, heading in found.items():
        stem = column.removesuffix("lower").removesuffix("upper").removesuffix("_")
        if uses[heading] > 1 and stem:
            is_end = stem != column and stem in found
            found[column] = f"{found[stem]}, {heading}" if is_end else f"{heading} ({column})"
    return Headings(headings=found)


def _shared_words(texts: set[str]) -> str:
    """Return the words that all the texts have, as `interval` of a 90% and a 99% interval."""
    return " ".join(w for w in min(texts).split() if all(w in text.split() for text in texts))


def _wording(context: Context, job: JobRecord, name: str) -> dict[str, Column]:
    with opened(context, job) as report:
        own = report.tables[name]
        columns = {
            column: own.columns.get(column) if own.verbatim else wording(column, own.columns)
            for column in own.build().columns
        }
    return {column: worded for column, worded in columns.items() if worded}


def _having(context: Context, owner: str, id: str, table: str) -> Iterator[JobRecord]:
    """Return the batch's jobs that have this table, and raise if none has."""
    batch = context.store.batches.owned(owner, id)
    if batch.is_open:
        raise ConflictError(f"Batch {id} has not ended. Wait for it with `Prefer: wait=60`.")
    members = context.store.batches.members(batch)
    jobs = (job for job in members if job.output and table in job.output.tables)
    if (first := next(jobs, None)) is None:
        offered = ", ".join(batch.tables) or "none"
        raise NotFoundError(f"This batch has no table {table!r}. It has: {offered}.")
    return chain([first], jobs)


def _labels(jobs: list[JobRecord]) -> list[pl.Series]:
    values: dict[str, list[Any]] = defaultdict(list)
    for job in jobs:
        for name, value in job.member.labels.items() if job.member else ():
            values[name].append(value)
    ids = pl.Series("job", [job.id for job in jobs])
    return [ids, *(_column(name, cells) for name, cells in values.items())]


def _column(name: str, cells: list[Any]) -> pl.Series:
    """Make a column of labels. Unless all are numbers or all booleans, they become text."""
    types = {type(cell) for cell in cells if cell is not None}
    if not (types <= {int, float} or types == {bool}):
        cells = [c if c is None or isinstance(c, str) else to_json(c).decode() for c in cells]
    return pl.Series(name, cells, strict=False)
