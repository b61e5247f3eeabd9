"""Datasets: a record of the columns, and the table as an Arrow IPC blob."""

import json
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from typing import Literal, TypeVar

import polars as pl
from cachetools import LRUCache

from modelsieve.errors import InputError, LimitError, StorageError, UnavailableError
from modelsieve.examples import EXAMPLES
from modelsieve.schemas.datasets import Column, Dataset, Upload
from modelsieve.schemas.deriving import Derivation
from modelsieve.spool import write_table
from modelsieve.storage.blobs import Blobs
from modelsieve.storage.collection import Collection, Record
from modelsieve.storage.jobs import Jobs
from modelsieve.storage.records import Change, Records
from modelsieve.tables.columns import column_type
from modelsieve.tables.groups import Groups, grouped
from modelsieve.tables.reading.cleaning import fragile_labels
from modelsieve.tables.reading.written import Written, as_table, from_table

V = TypeVar("V")

_WRITING_SECONDS = 3600
_HOLD_SECONDS = 60
_MOST_NAME_BYTES = 2**23


class DatasetRecord(Record):
    noun = "dataset"

    format: Literal[1] = 1
    name: str
    n_rows: int
    columns: list[Column]
    notes: list[str]
    idempotency_key: str | None = None
    upload: Upload | None = None
    derived: tuple[Derivation, ...] = ()
    has_written: bool = False
    """Whether a second blob has the cells that reading changed, as they were written."""

    def listings(self) -> dict[str, float]:
        keyed = [_keyed(self.owner, self.idempotency_key)] if self.idempotency_key else []
        return dict.fromkeys(["aging", *keyed], self.created_at)

    def blob_keys(self) -> list[str]:
        return [_blob_key(self.id), *([_written_key(self.id)] if self.has_written else [])]

    @property
    def levels(self) -> dict[str, list[str]]:
        """Return the orders of labels that its file declared."""
        return {column.name: column.levels for column in self.columns if column.levels}

    def public(self) -> Dataset:
        return Dataset(
            id=self.id,
            name=self.name,
            n_rows=self.n_rows,
            columns=self.columns,
            notes=self.notes,
            derived=list(self.derived),
            created_at=datetime.fromtimestamp(self.created_at, UTC),
            upload=self.upload,
        )


class Datasets(Collection[DatasetRecord]):
    def __init__(self, records: Records, blobs: Blobs, jobs: Jobs, cache_bytes: int) -> None:
        super().__init__(DatasetRecord, records, blobs)
        self._jobs = jobs
        # A table larger than the cache counts as filling it, so that the latest always stays.
        self._cache: LRUCache[str, pl.DataFrame] = LRUCache(
            cache_bytes, lambda table: min(table.estimated_size() + 2**16, cache_bytes)
        )
        self._groups: LRUCache[tuple[str, str], Groups] = LRUCache(
            cache_bytes, lambda groups: min(_groups_bytes(groups) + 2**16, cache_bytes)
        )
        self._labels: LRUCache[tuple[str, str], list[str]] = LRUCache(1000)
        self._cache_lock = threading.Lock()

    def create(
        self,
        id: str,
        owner: str,
        name: str,
        table: pl.DataFrame,
        notes: list[str],
        idempotency_key: str | None = None,
        levels: Mapping[str, list[str]] | None = None,
        derived: Sequence[Derivation] = (),
        written: Written | None = None,
        *,
        units: Mapping[str, str | None] | None = None,
        upload: Upload | None = None,
    ) -> DatasetRecord:
        """Store a table as a new dataset.

        It is recorded first as trash, so that whatever cuts this short leaves no blob behind. A
        second call with the same id then makes no second dataset. Nor does one with the same
        `idempotency_key`, after the first has ended.
        """
        if idempotency_key and (earlier := self._earlier(owner, idempotency_key, table)):
            return earlier
        if sum(map(len, table.columns)) > _MOST_NAME_BYTES:
            raise LimitError(
                f"The columns' names are over {_MOST_NAME_BYTES:,} characters in all. "
                "Is the first row really a header?"
            )
        record = _describe(id, owner, name, table, notes, levels or {}, units or {})
        deadline = time.time() + _WRITING_SECONDS
        record.idempotency_key, record.upload = idempotency_key, upload
        record.derived, record.has_written = tuple(derived), bool(written)
        trash = {"deleted": True, "purge_after": deadline + _HOLD_SECONDS}
        if not (stored := self.add(record.model_copy(update=trash))).deleted:
            return stored
        with self._blobs.writer(_blob_key(id)) as file:
            write_table(table.write_ipc, file)
        if written:
            with self._blobs.writer(_written_key(id)) as file:
                write_table(as_table(written).write_ipc, file)

        def publish(stored: DatasetRecord) -> bool:
            stored.deleted, stored.purge_after = False, 0
            return True

        if time.time() > deadline or not self.update(id, publish):
            for key in record.blob_keys():
                self._blobs.delete(key)
            raise UnavailableError("Storing the table took too long, so it was not kept. Retry.")
        self._remember(id, table)
        return record

    def readable(self, owner: str, id: str) -> DatasetRecord:
        """Return one of the owner's datasets, or a bundled example."""
        return _example(id)[0] if id in EXAMPLES else self.owned(owner, id)

    def levels(self, id: str) -> dict[str, list[str]]:
        """Return the orders of labels that a dataset's file declared."""
        record = self.stored(id)
        return record.levels if record else {}

    def stored(self, id: str) -> DatasetRecord | None:
        """Return the record of a dataset that a job uses, even if its owner has deleted it."""
        return _example(id)[0] if id in EXAMPLES else self.find(id)

    def written(self, id: str) -> Written:
        """Return the cells that reading changed, as they were written."""
        if not ((record := self.stored(id)) and record.has_written):
            return {}
        with self._blobs.reader(_written_key(id)) as file:
            return from_table(pl.read_ipc(file))

    def fragile_labels(self, id: str, column: str) -> list[str]:
        """Return a column's `fragile_labels`, which every job of a batch asks for."""
        return self._of_column(self._labels, fragile_labels, id, column)

    def rename(self, owner: str, id: str, name: str) -> DatasetRecord:
        self.update(self.owned(owner, id).id, lambda record: setattr(record, "name", name))
        return self.owned(owner, id)

    def made_with(self, owner: str, idempotency_key: str) -> DatasetRecord | None:
        return next(self.listed(_keyed(owner, idempotency_key), 1), None)

    @contextmanager
    def held(self, owner: str, id: str | None) -> Iterator[None]:
        """Keep a dataset's table while jobs are queued on it, which then keep it themselves.

        The hold is written before the dataset is looked at, and a deletion is written before
        holds are. So either this sees the deletion and raises, or the deletion waits.
        """
        if id is None or id in EXAMPLES:
            yield
            return
        hold = f"hold/{secrets.token_hex(12)}"
        self._records.swap(Change(hold, 0, "{}", {f"holds:{id}": time.time() + _HOLD_SECONDS}))
        try:
            self.owned(owner, id)
            yield
        finally:
            with suppress(StorageError):
                self._release(hold)

    def table(self, id: str) -> pl.DataFrame:
        if id in EXAMPLES:
            return _example(id)[1]
        with self._cache_lock:
            table = self._cache.get(id)
        if table is None:
            with self._blobs.reader(_blob_key(id)) as file:
                table = pl.read_ipc(file)
            self._remember(id, table)
        return table

    def groups(self, id: str, column: str) -> Groups:
        """Return a table's rows by the values of a column, as each job of a `by` batch needs."""
        return self._of_column(self._groups, grouped, id, column)

    def _of_column(
        self,
        cache: LRUCache[tuple[str, str], V],
        compute: Callable[[pl.Series], V],
        id: str,
        column: str,
    ) -> V:
        """Return what is cached for a column, or compute it outside the lock."""
        with self._cache_lock:
            found = cache.get((id, column))
        if found is None:
            found = compute(self.table(id).get_column(column))
            with self._cache_lock:
                cache[id, column] = found
        return found

    @property
    def cached_bytes(self) -> float:
        with self._cache_lock:
            tables = sum(table.estimated_size() for table in self._cache.values())
            return tables + sum(map(_groups_bytes, self._groups.values()))

    def _drop_blobs(self, record: DatasetRecord) -> bool:
        """Keep a deleted dataset's table until the jobs that were accepted on it have ended."""
        # In this order: a hold is given up only after its job is listed.
        if self._is_held(record.id) or self._jobs.count(f"using:{record.id}"):
            return False
        with self._cache_lock:
            self._cache.pop(record.id, None)
        return super()._drop_blobs(record)

    def _earlier(self, owner: str, key: str, table: pl.DataFrame) -> DatasetRecord | None:
        earlier = self.made_with(owner, key)
        if earlier and not self.table(earlier.id).equals(table):
            raise InputError(
                f"Idempotency-Key: this key was used for dataset {earlier.id}, which is another "
                "table. Use a new key for a new dataset."
            )
        return earlier

    def _is_held(self, id: str) -> bool:
        for abandoned in self._records.scan(f"holds:{id}", 100, below=time.time()):
            self._release(abandoned)
        return self._records.count(f"holds:{id}") > 0

    def _release(self, hold: str) -> None:
        if stored := self._records.get(hold):
            self._records.swap(Change(hold, stored[1], None))

    def _remember(self, id: str, table: pl.DataFrame) -> None:
        with self._cache_lock:
            self._cache[id] = table


def _groups_bytes(groups: Groups) -> float:
    return groups.values.estimated_size() + groups.rows.estimated_size()


def _keyed(owner: str, idempotency_key: str) -> str:
    return f"keyed:{json.dumps([owner, idempotency_key])}"


def _blob_key(id: str) -> str:
    return f"datasets/{id}.arrow"


def _written_key(id: str) -> str:
    return f"datasets/{id}.written"


def _describe(
    id: str,
    owner: str,
    name: str,
    table: pl.DataFrame,
    notes: list[str],
    levels: Mapping[str, list[str]],
    units: Mapping[str, str | None],
) -> DatasetRecord:
    columns = [
        Column(
            name=column.name,
            type=column_type(column),
            n_missing=column.null_count(),
            levels=levels.get(column.name) if column.dtype == pl.String else None,
            unit=units.get(column.name) if column.dtype.is_numeric() else None,
        )
        for column in table
    ]
    return DatasetRecord(
        id=id, owner=owner, name=name, n_rows=table.height, columns=columns, notes=notes
    )


@cache
def _example(id: str) -> tuple[DatasetRecord, pl.DataFrame]:
    example = EXAMPLES[id]
    table = pl.read_csv(example.path.read_bytes(), infer_schema_length=None).rechunk()
    notes = [f"Source: {example.credit}"]
    return _describe(id, "", example.path.name, table, notes, {}, {}), table
