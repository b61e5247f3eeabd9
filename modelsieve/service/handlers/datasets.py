"""Reading, reshaping, joining and filtering tables."""

import secrets
from dataclasses import dataclass, field
from typing import IO

from modelsieve.errors import LimitError
from modelsieve.reports.exports import least_json_bytes, to_json
from modelsieve.schemas.datasets import Upload, Values
from modelsieve.schemas.filtering import Filter
from modelsieve.schemas.forms import option
from modelsieve.schemas.reading import ReadOptions
from modelsieve.schemas.reshaping import Join, Reshape
from modelsieve.service.handlers.context import Context
from modelsieve.service.handlers.documents import read_object
from modelsieve.spool import contents
from modelsieve.storage.datasets import DatasetRecord
from modelsieve.tables.columns import find_column
from modelsieve.tables.filtering import filter_rows
from modelsieve.tables.joining import join
from modelsieve.tables.reading import Reading, read_table
from modelsieve.tables.reading.finishing import facts_in
from modelsieve.tables.reshaping import reshape

_MOST_SHEETS, _MOST_READINGS = 1000, 50

Made = tuple[str, bytes]
"""A new dataset's id, and its JSON."""


@dataclass(frozen=True)
class NewDataset:
    owner: str
    idempotency_key: str | None
    id: str = field(default_factory=lambda: secrets.token_hex(12))


class UploadOptions(ReadOptions):
    name: str = option("Name", "", max_length=200)
    """What to call the dataset, usually its file name."""
    rereads: str | None = option("Earlier reading", None, max_length=100, id_of="dataset")
    """A dataset that was read from this file before. The new one takes its name, and lists it in
    `upload.earlier`, so that their jobs can be shown together. It is not deleted."""


def warm_up(context: Context) -> None:
    """Open the store and read a tiny table, so that the first request need load nothing."""
    context.store.datasets.table("example-wage")
    read_table(b"x,y\n1,2\n", "", ReadOptions(), context.settings)


def upload(
    context: Context, new: NewDataset, file: IO[bytes], name: str, options: UploadOptions
) -> Made:
    before = context.store.datasets.owned(new.owner, options.rereads) if options.rereads else None
    reading = read_table(contents(file), name, options, context.settings)
    earlier = [before.id, *(before.upload.earlier if before.upload else [])] if before else []
    how = Upload(
        name=name,
        options=options.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True),
        sheets=next(iter(facts_in(reading.notes, "sheets")), [])[:_MOST_SHEETS],
        earlier=earlier[:_MOST_READINGS],
    )
    return _store(context, new, before.name if before else name, reading, upload=how)


def reshaped(context: Context, new: NewDataset, dataset_id: str, body: IO[bytes]) -> Made:
    datasets = context.store.datasets
    how = Reshape.model_validate(read_object(body, context.settings))
    source = datasets.readable(new.owner, dataset_id)
    reading = reshape(datasets.table(source.id), how, context.settings)
    return _store(context, new, how.name or f"{source.name[:190]} ({how.to})", reading, source)


def joined(context: Context, new: NewDataset, dataset_id: str, body: IO[bytes]) -> Made:
    how, datasets = Join.model_validate(read_object(body, context.settings)), context.store.datasets
    left, right = (datasets.readable(new.owner, id) for id in (dataset_id, how.dataset))
    reading = join(datasets.table(left.id), datasets.table(right.id), how, context.settings)
    return _store(
        context, new, how.name or f"{left.name} + {right.name}"[:200], reading, right, left
    )


def filtered(context: Context, new: NewDataset, dataset_id: str, body: IO[bytes]) -> Made:
    datasets = context.store.datasets
    source = datasets.readable(new.owner, dataset_id)
    how = Filter.model_validate(read_object(body, context.settings))
    reading = filter_rows(datasets.table(source.id), how)
    return _store(context, new, how.name or f"{source.name[:189]} (filtered)", reading, source)


def rows(context: Context, owner: str, dataset_id: str, offset: int, limit: int) -> IO[bytes]:
    datasets, most = context.store.datasets, context.settings.max_unpacked_bytes
    page = datasets.table(datasets.readable(owner, dataset_id).id).slice(offset, limit)
    # A page that was cut short would lose rows for a caller that steps `offset` by `limit`.
    if (size := least_json_bytes(page)) > most:
        raise LimitError(
            f"limit: these rows would take over {most:,} bytes (MODELSIEVE_MAX_UNPACKED_BYTES). "
            f"Ask for about {max(page.height * most // size // 2, 1):,} at a time."
        )
    return to_json(page)


def values(context: Context, owner: str, dataset_id: str, column: str, limit: int) -> Values:
    datasets = context.store.datasets
    table = datasets.table(datasets.readable(owner, dataset_id).id)
    counts = find_column(table, column, "column").alias("value").drop_nulls().value_counts()
    commonest = counts.top_k(limit, by=["count", "value"], reverse=[False, True])
    return Values(values=commonest["value"].sort().to_list(), n_distinct=counts.height)


def _store(
    context: Context,
    new: NewDataset,
    name: str,
    reading: Reading,
    *sources: DatasetRecord,
    upload: Upload | None = None,
) -> Made:
    """Store a table. A column of one of the `sources` keeps its unit and its order of labels."""
    levels = {c.name: c.levels for source in sources for c in source.columns if c.levels}
    units = {c.name: c.unit for source in sources for c in source.columns if c.unit}
    for found in facts_in(reading.notes, "units"):
        units |= found
    record = context.store.datasets.create(
        new.id,
        new.owner,
        name,
        reading.table,
        reading.notes,
        new.idempotency_key,
        levels | dict(reading.levels),
        units=units,
        upload=upload,
    )
    return record.id, record.public().model_dump_json().encode()
