"""The storage that the settings ask for."""

from pathlib import Path

from modelsieve.settings import Settings
from modelsieve.storage.batches import Batches
from modelsieve.storage.blobs import Blobs, FolderBlobs, make_folder
from modelsieve.storage.callbacks import Callbacks
from modelsieve.storage.datasets import Datasets
from modelsieve.storage.jobs import JobRecord, Jobs
from modelsieve.storage.models import Models
from modelsieve.storage.owners import Owners
from modelsieve.storage.records import Change, Records
from modelsieve.storage.sqlite_records import SqliteRecords
from modelsieve.storage.strays import Strays

_LISTED_BY_FILTERS = "upgrade/listed-by-filters"


class Store:
    def __init__(self, settings: Settings) -> None:
        self.records = _records(settings)
        self.blobs = _blobs(settings)
        self.jobs = Jobs(JobRecord, self.records, self.blobs)
        self.datasets = Datasets(self.records, self.blobs, self.jobs, settings.table_cache_bytes)
        self.batches = Batches(self.records, self.blobs, self.jobs)
        self.models, self.callbacks = Models(self.blobs), Callbacks(self.records)
        self.owners = Owners(self.records, (self.datasets, self.jobs, self.batches))
        self.strays = Strays(self.records, self.blobs, self.datasets, self.jobs)

    def update_listings(self) -> None:
        """Enter what an earlier release stored in the listings that it lacked, once."""
        if not self.records.get(_LISTED_BY_FILTERS):
            self.jobs.list_again()
            self.batches.list_again()
            self.records.swap(Change(_LISTED_BY_FILTERS, 0, "{}"))


def _records(settings: Settings) -> Records:
    if settings.redis_url:
        from modelsieve.storage.redis_records import RedisRecords

        return RedisRecords(settings.redis_url, settings.allow_volatile_redis)
    make_folder(settings.data_dir)
    return SqliteRecords(settings.data_dir / "records.sqlite")


def _blobs(settings: Settings) -> Blobs:
    if settings.blob_url and settings.blob_url.startswith("s3://"):
        from modelsieve.storage.s3_blobs import S3Blobs

        return S3Blobs(settings.blob_url, settings.stall_seconds)
    return FolderBlobs(Path(settings.blob_url or settings.data_dir / "blobs"))
