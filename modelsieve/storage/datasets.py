"""Datasets: a record of the columns, and the table as an Arrow IPC blob."""

import secrets
import threading
import time
from datetime import UTC, datetime
from functools import cache

import polars as pl
from cachetools import LRUCache

from modelsieve.examples import EXAMPLES
from modelsieve.schemas.datasets import Column, Dataset
from modelsieve.storage.blobs import Blobs
from modelsieve.storage.collection import Collection, Record
from modelsieve.storage.jobs import Jobs
from modelsieve.storage.outcomes import write_table
from modelsieve.storage.records import Records
from modelsieve.tables.columns import column_type


class DatasetRecord(Record):
    noun = "dataset"

    name: str
    n_rows: int
    columns: list[Column]
    notes: list[str]

    def listings(self) -> dict[str, float]:
        return {"aging": self.created_at}

    def blob_keys(self) -> list[str]:
        return [_blob_key(self.id)]

    def public(self) -> Dataset:
        return Dataset(
            id=self.id,
            name=self.name,
            n_rows=self.n_rows,
            columns=self.columns,
            notes=self.notes,
            created_at=datetime.fromtimestamp(self.created_at, UTC),
        )


class Datasets(Collection[DatasetRecord]):
    def __init__(self, records: Records, blobs: Blobs, jobs: Jobs, cache_bytes: int) -> None:
        super().__init__(DatasetRecord, records, blobs)
        self._jobs = jobs
        # A table larger than the cache counts as filling it, so that the latest always stays.
        self._cache: LRUCache[str, pl.DataFrame] = LRUCache(
            cache_bytes, lambda table: min(table.estimated_size() + 2**16, cache_bytes)
        )
        self._cache_lock = threading.Lock()

    def create(self, owner: str, name: str, table: pl.DataFrame, notes: list[str]) -> DatasetRecord:
        """Recorded first as trash, so that whatever cuts this short leaves no blob behind."""
        record = _describe(secrets.token_hex(12), owner, name, table, notes)
        self.add(record.model_copy(update={"deleted": True, "purge_after": time.time() + 3600}))
        with self._blobs.writer(_blob_key(record.id)) as file:
            write_table(table.write_ipc, file)

        def publish(stored: DatasetRecord) -> None:
            stored.deleted, stored.purge_after = False, 0

        self.update(record.id, publish)
        self._remember(record.id, table)
        return record

    def readable(self, owner: str, id: str) -> DatasetRecord:
        """One of the owner's datasets, or a bundled example."""
        return _example(id)[0] if id in EXAMPLES else self.owned(owner, id)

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

    def _drop_blobs(self, record: DatasetRecord) -> bool:
        """A deleted dataset's table stays until the jobs that were accepted on it have ended."""
        if self._jobs.count(f"using:{record.id}"):
            return False
        with self._cache_lock:
            self._cache.pop(record.id, None)
        return super()._drop_blobs(record)

    def _remember(self, id: str, table: pl.DataFrame) -> None:
        with self._cache_lock:
            self._cache[id] = table


def _blob_key(id: str) -> str:
    return f"datasets/{id}.arrow"


def _describe(
    id: str, owner: str, name: str, table: pl.DataFrame, notes: list[str]
) -> DatasetRecord:
    columns = [
        Column(name=column.name, type=column_type(column), n_missing=column.null_count())
        for column in table
    ]
    return DatasetRecord(
        id=id, owner=owner, name=name, n_rows=table.height, columns=columns, notes=notes
    )


@cache
def _example(id: str) -> tuple[DatasetRecord, pl.DataFrame]:
    example = EXAMPLES[id]
    table = pl.read_csv(example.path.read_bytes(), infer_schema_length=None).rechunk()
    return _describe(id, "", example.path.name, table, [f"Source: {example.credit}"]), table
