"""A batch's way in: one record for each job, stored a run at a time.

Only the specs' form is checked here. A worker holds each against its table, so that submitting
takes little time whatever the tables' size, and what is wrong with one job fails no other.
"""

import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from math import prod
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json, to_jsonable_python

from modelsieve import logs
from modelsieve.errors import InputError, LimitError
from modelsieve.faults import explain
from modelsieve.kinds import registry
from modelsieve.schemas.batches import BatchRequest
from modelsieve.settings import Settings
from modelsieve.storage.batches import BatchRecord
from modelsieve.storage.datasets import DatasetRecord
from modelsieve.storage.jobs import UNAPPRAISED_SECONDS, JobRecord, Member, Task
from modelsieve.storage.store import Store
from modelsieve.tables.columns import find_column
from modelsieve.words import shown
from modelsieve.workers.dispatch import NoDispatch
from modelsieve.workers.preparation import source_of
from modelsieve.workers.queue import Queue
from modelsieve.workers.submission import Submission

# Written out, a batch's jobs may be this many times as long as one request's body.
_SPECS_A_BATCH = 4


@dataclass(frozen=True)
class _Entry:
    """One job as it was asked for. `field` says where, for an error."""

    field: str
    spec: dict[str, Any]
    labels: dict[str, Any]
    group: tuple[str, int] | None = None


class BatchIntake:
    def __init__(self, store: Store, settings: Settings, submission: Submission) -> None:
        self._store, self._settings, self._submission = store, settings, submission
        self._dataset: Callable[[str], DatasetRecord] = cache(
            partial(store.datasets.readable, submission.owner)
        )

    def submit(self, given: Mapping[str, Any]) -> BatchRecord:
        def accept(id: str, fingerprint: str) -> BatchRecord:
            return self._accept(BatchRequest.model_validate(given), id, fingerprint)

        return self._submission.once(given, self._store.batches, self._store.owners, accept)

    def _accept(self, request: BatchRequest, id: str, fingerprint: str) -> BatchRecord:
        owner, entries = self._submission.owner, list(self._entries(request))
        batch = BatchRecord(
            id=id,
            owner=owner,
            stem=secrets.token_hex(9),
            size=len(entries),
            request=None if request.jobs else request.model_dump(exclude_none=True),
            fingerprint=fingerprint,
            callback_url=self._submission.callback_url,
        )
        jobs, room = [], _SPECS_A_BATCH * self._settings.max_spec_bytes
        for entry in entries:
            jobs.append(job := self._job(batch, entry))
            if (room := room - len(to_json([job.spec, job.member, job.dataset_notes]))) < 0:
                raise LimitError(
                    f"Written out, the jobs take over {_SPECS_A_BATCH} times "
                    "MODELSIEVE_MAX_SPEC_BYTES. Send them as several batches."
                )
        datasets = {job.dataset for job in jobs}
        if len(datasets) == 1:
            batch.dataset, batch.dataset_name = jobs[0].dataset, jobs[0].dataset_name
        with ExitStack() as holds:
            for dataset in datasets:
                holds.enter_context(self._store.datasets.held(owner, dataset))
            return Queue(self._store, NoDispatch(), self._settings).add_batch(batch, jobs)

    def _entries(self, request: BatchRequest) -> Iterator[_Entry]:
        if request.jobs:
            self._refuse_past_limit("jobs", len(request.jobs))
            yield from (_Entry(f"jobs[{i}]", spec, {}) for i, spec in enumerate(request.jobs))
            return
        each, count = request.each or {}, 0
        self._refuse_past_limit("each", prod(map(len, each.values())))
        for values in product(*each.values()):
            varied = dict(zip(each, values, strict=True))
            entry = _Entry("spec", {**(request.spec or {}), **varied}, varied)
            entries = [entry] if request.by is None else self._by_group(entry, request.by)
            self._refuse_past_limit("by", count := count + len(entries))
            yield from entries

    def _by_group(self, entry: _Entry, by: str) -> list[_Entry]:
        if not isinstance(id := entry.spec.get("dataset"), str):
            raise InputError("by: the spec needs a `dataset`, whose rows are to be grouped.")
        column = find_column(self._store.datasets.table(self._dataset(id).id), by, "by").name
        if column in entry.labels:
            raise InputError(f"by: {shown(column)} is a field of `each` too. Rename the column.")
        values = self._store.datasets.groups(id, column).values
        self._refuse_past_limit("by", len(values))
        return [
            _Entry(entry.field, entry.spec, {column: value, **entry.labels}, (column, group))
            for group, value in enumerate(to_jsonable_python(values.to_list()))
        ]

    def _job(self, batch: BatchRecord, entry: _Entry) -> JobRecord:
        try:
            name = registry.name_of(entry.spec)
            spec = registry.kind(name).spec.model_validate(entry.spec)
            source = source_of(spec, batch.owner, self._store)
        except ValidationError as error:
            faults = [{**fault, "loc": (entry.field, *fault["loc"])} for fault in error.errors()]
            raise InputError(explain(faults)) from error
        except InputError as error:
            raise InputError(f"{entry.field}.{error}") from error
        dataset = None if spec.dataset_id is None else self._dataset(spec.dataset_id)
        notes = dataset.notes if dataset else []
        if entry.group:
            column = entry.group[0]
            value = "missing" if entry.labels[column] is None else shown(entry.labels[column])
            notes = [f"Only the rows in which {shown(column)} is {value}, numbered anew.", *notes]
        return JobRecord(
            id="",  # The batch numbers its jobs as it stores them.
            owner=batch.owner,
            analysis=name,
            spec=entry.spec,
            request_id=logs.request_id.get(),
            dataset=spec.dataset_id,
            dataset_name=dataset.name if dataset else None,
            dataset_notes=notes,
            source=source,
            member=Member(batch=batch.id, labels=entry.labels, group=entry.group),
            appraised=False,
            estimated_seconds=UNAPPRAISED_SECONDS,
            tasks=[Task()],
        )

    def _refuse_past_limit(self, field: str, count: int) -> None:
        limit, setting = min(
            (self._settings.max_batch_jobs, "BATCH"), (self._settings.max_queued_jobs, "QUEUED")
        )
        if count > limit:
            raise LimitError(
                f"{field}: this makes at least {count:,} jobs, and a batch holds {limit:,} "
                f"(MODELSIEVE_MAX_{setting}_JOBS). Send them as several batches."
            )
