"""Reading, changing and handing out tables."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Literal

import polars as pl

from modelsieve.errors import InputError, LimitError
from modelsieve.examples import EXAMPLES
from modelsieve.reports.exports import least_json_bytes, to_json
from modelsieve.reports.workbook import table_to_xlsx
from modelsieve.schemas.datasets import Rename, Upload, Values
from modelsieve.schemas.deriving import Derivation, Derive, Preview, PreviewedColumn
from modelsieve.schemas.filtering import Filter
from modelsieve.schemas.forms import option
from modelsieve.schemas.reading import ReadOptions
from modelsieve.schemas.reshaping import Join, Reshape
from modelsieve.service.handlers.context import Context
from modelsieve.service.handlers.documents import read_object
from modelsieve.service.handlers.results import table_file
from modelsieve.spool import Spool, contents
from modelsieve.storage.datasets import DatasetRecord
from modelsieve.tables.columns import column_type, find_column, unnamed
from modelsieve.tables.deriving import derive, still_true
from modelsieve.tables.filtering import filter_rows
from modelsieve.tables.joining import join
from modelsieve.tables.reading import Reading, read_table
from modelsieve.tables.reading.finishing import facts_in
from modelsieve.tables.reshaping import reshape

_MOST_SHEETS, _MOST_READINGS = 1000, 50
_PREVIEW_ROWS, _SHOWN_ROWS = 10_000, 10

DatasetFormat = Literal["csv", "parquet", "xlsx", "arrows"]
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
    name = how.name or f"{source.name[:190]} ({how.to})"
    return _store(context, new, name, reading, still_true(source.derived, reading.table), source)


def joined(context: Context, new: NewDataset, dataset_id: str, body: IO[bytes]) -> Made:
    how, datasets = Join.model_validate(read_object(body, context.settings)), context.store.datasets
    left, right = (datasets.readable(new.owner, id) for id in (dataset_id, how.dataset))
    reading = join(datasets.table(left.id), datasets.table(right.id), how, context.settings)
    name = how.name or f"{left.name} + {right.name}"[:200]
    derived = still_true([*left.derived, *right.derived], reading.table)
    return _store(context, new, name, reading, derived, right, left)


def filtered(context: Context, new: NewDataset, dataset_id: str, body: IO[bytes]) -> Made:
    datasets = context.store.datasets
    source = datasets.readable(new.owner, dataset_id)
    how = Filter.model_validate(read_object(body, context.settings))
    reading = filter_rows(datasets.table(source.id), how, datasets.written(source.id))
    name = how.name or f"{source.name[:189]} (filtered)"
    return _store(context, new, name, reading, source.derived, source)


def derived(context: Context, new: NewDataset, dataset_id: str, body: IO[bytes]) -> Made:
    datasets, limits = context.store.datasets, context.settings
    source = datasets.readable(new.owner, dataset_id)
    how = Derive.model_validate(read_object(body, limits))
    reading, made = derive(datasets.table(source.id), how.columns, source.levels, limits)
    reading = reading._replace(written=datasets.written(source.id))
    name = how.name or f"{source.name.removesuffix(' (derived)')[:190]} (derived)"
    return _store(context, new, name, reading, [*source.derived, *made], source)


def previewed(context: Context, owner: str, dataset_id: str, body: IO[bytes]) -> IO[bytes]:
    datasets, limits = context.store.datasets, context.settings
    source = datasets.readable(owner, dataset_id)
    how = Derive.model_validate(read_object(body, limits))
    reading, made = derive(datasets.table(source.id).head(_PREVIEW_ROWS), how.columns, {}, limits)
    table, names = reading.table, [own.name for own in made]
    inputs = dict.fromkeys(name for own in made for name in own.inputs if name not in names)
    first = pl.DataFrame([table.get_column(name).head(_SHOWN_ROWS) for name in [*inputs, *names]])
    columns = [
        PreviewedColumn(name=own.name, type=column_type(own), n_missing=own.null_count())
        for own in map(table.get_column, names)
    ]
    preview = Preview(
        n_rows=table.height, columns=columns, rows=first.to_dicts(), notes=reading.notes
    )
    return Spool(preview.model_dump_json().encode())


def renamed(context: Context, owner: str, dataset_id: str, body: IO[bytes]) -> bytes:
    datasets = context.store.datasets
    if datasets.readable(owner, dataset_id).id in EXAMPLES:
        raise InputError("name: an example keeps its name.")
    name = Rename.model_validate(read_object(body, context.settings)).name
    return datasets.rename(owner, dataset_id, name).public().model_dump_json().encode()


def download(context: Context, owner: str, dataset_id: str, format: DatasetFormat) -> IO[bytes]:
    record = context.store.datasets.readable(owner, dataset_id)
    table = context.store.datasets.table(record.id)
    if format == "xlsx":
        return table_to_xlsx(table)
    return table_file(table if format == "csv" else _with_orders(table, record.levels), format)


def _with_orders(table: pl.DataFrame, levels: Mapping[str, list[str]]) -> pl.DataFrame:
    """Return the table with each declared order of labels in its column's type."""

    def ordered(column: pl.Series) -> pl.Series:
        cells = unnamed(column)
        labels = pl.concat([pl.Series(levels[column.name]), cells.unique().drop_nulls().sort()])
        return cells.cast(pl.Enum(labels.unique(maintain_order=True))).alias(column.name)

    return pl.DataFrame([ordered(own) if own.name in levels else own for own in table])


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
    derived: Sequence[Derivation] = (),
    *sources: DatasetRecord,
    upload: Upload | None = None,
) -> Made:
    """Store a table. A column of one of the `sources` keeps its unit and its order of labels."""
    levels = {name: order for source in sources for name, order in source.levels.items()}
    units = {c.name: c.unit for source in sources for c in source.columns}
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
        derived,
        reading.written,
        units=units,
        upload=upload,
    )
    return record.id, record.public().model_dump_json().encode()
