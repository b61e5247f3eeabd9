"""Data frames to Arrow and back. polars does the writing, so pandas needs no pyarrow.

Tables travel as Arrow streams, which polars reads and writes on the calling thread. Arrow files,
Parquet and expressions need its thread pool, and so would hang in a forked child.
"""

import io
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals as nw
import polars as pl

from modelsieve.client.origins import PREDICTED, Origin
from modelsieve.errors import InputError


def to_arrow(native: object, *, in_utc: bool = False) -> tuple[io.BytesIO, Origin]:
    table, origin = to_polars(native, in_utc=in_utc)
    table.write_ipc_stream(file := io.BytesIO())
    return file, origin


def to_polars(native: object, *, in_utc: bool = False) -> tuple[pl.DataFrame, Origin]:
    """Convert any frame. pandas' times lose their zone, and stay local unless `in_utc`."""
    if nw.dependencies.is_pandas_series(native):
        native = native.to_frame("value" if native.name is None else native.name)
    if nw.dependencies.is_pandas_dataframe(native):
        table, origin = _from_pandas(native, in_utc), Origin("pandas", native.index)
    else:
        frame: Any = nw.from_native(native, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            frame = frame.collect()
        if not isinstance(frame, nw.DataFrame):
            raise InputError(
                "data: give a data frame, a file's path or bytes, or a dataset, not a "
                f"{type(native).__name__}."
            )
        table, origin = frame.to_polars(), Origin(frame.implementation.value)
    if objects := [name for name, dtype in table.schema.items() if dtype == pl.Object]:
        raise InputError(f"Column {objects[0]!r} holds Python objects, not numbers or text.")
    # Column by column, since joining a whole frame's chunks takes the thread pool too.
    return pl.DataFrame([column.rechunk() for column in table]), origin


def from_arrow(content: bytes, origin: Origin) -> Any:
    return from_table(pl.read_ipc_stream(content), origin)


def predicted_columns(content: bytes, skipped: int, origin: Origin) -> Any:
    """Return the predictions, which follow the `skipped` columns of the input."""
    stored = pl.read_ipc_stream(content).get_columns()[skipped:]
    return from_table(pl.DataFrame(stored), origin)


def from_columns(columns: dict[str, list[Any]], origin: Origin) -> Any:
    """Return a frame of these columns. One of nothing but nulls is taken to be of numbers."""
    table = pl.DataFrame(columns, strict=False)
    return from_table(table.cast({pl.Null: pl.Float64}), origin)


def from_table(table: pl.DataFrame, origin: Origin) -> Any:
    if origin.library == "polars":
        return table
    if origin.library == "pyarrow":
        return table.to_arrow()
    columns = {column.name: column.to_numpy(writable=True) for column in table}
    frame = nw.from_dict(columns, backend=nw.Implementation(origin.library))  # type: ignore[arg-type]
    for name, dtype in table.schema.items():
        if isinstance(dtype, pl.Enum):
            frame = frame.with_columns(frame[name].cast(nw.Enum(dtype.categories.to_list())))
    native = frame.to_native()
    # Curves in long form have a prediction for each curve, not for each row.
    if origin.index is None or len(origin.index) != table.height:
        return native
    sent_with = [name for name in _index_levels(origin.index) if name not in PREDICTED]
    return native.drop(columns=sent_with, errors="ignore").set_axis(origin.index)


def _from_pandas(frame: Any, in_utc: bool) -> pl.DataFrame:
    names = [_name(label) for label in frame.columns]
    if len(set(names)) < len(names):
        repeated = next(name for name, count in Counter(names).items() if count > 1)
        raise InputError(f"The frame has more than one column named {repeated!r}.")
    levels = {
        name: frame.index.get_level_values(position).to_series()
        for name, position in _index_levels(frame.index).items()
        if name not in names
    }
    columns = levels | dict(zip(names, (column for _, column in frame.items()), strict=True))
    if in_utc:
        zoned = [name for name, own in columns.items() if getattr(own.dtype, "tz", None)]
        columns |= {name: columns[name].dt.tz_convert("UTC") for name in zoned}
    return pl.DataFrame([_series(column).alias(name) for name, column in columns.items()])


def _name(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return "_".join(filter(None, map(str, parts)))


def _index_levels(index: Any) -> dict[str, int]:
    """Return the positions of the index levels that are data, such as a panel's unit and year.

    Unnamed numbers only count the rows, and are left out.
    """
    if index.names == [None]:
        return {} if index.dtype.kind in "iuf" else {"index": 0}
    return {_name(name): at for at, name in enumerate(index.names) if name is not None}


def _series(column: Any) -> pl.Series:
    dtype = column.dtype
    if dtype.name == "category":
        labels = _series(dtype.categories.to_series())
        # Numbered categories are levels, not amounts. With two, the model is the same either way.
        if labels.dtype.is_numeric() and len(labels) > 2:
            labels = pl.Series([text.removesuffix(".0") for text in labels.cast(pl.String)])
        is_declared = dtype.ordered or not dtype.categories.is_monotonic_increasing
        if labels.dtype == pl.String and is_declared:
            labels = pl.Series(labels.to_list(), dtype=pl.Enum(labels.to_list()))
        codes = pl.Series(column.cat.codes.to_numpy())
        return labels.gather(codes.set(codes < 0, None))
    if dtype.kind == "M":
        return pl.Series(column.dt.tz_localize(None).to_numpy("datetime64[us]"))
    if dtype.kind == "m":
        return pl.Series(column.to_numpy("timedelta64[us]"))
    if dtype.kind == "f":
        return pl.Series(column.to_numpy("float64", na_value=float("nan")))
    if dtype.kind in "biu" and not column.hasnans:
        return pl.Series(column.to_numpy())
    return _from_objects(column)


def _from_objects(column: Any) -> pl.Series:
    """Convert a column of objects to their type, or to text for periods, mixtures and the like."""
    values = column.to_numpy(object, na_value=None)
    known = values[column.notna().to_numpy()]
    content = nw.dependencies.get_pandas().api.types.infer_dtype(known)
    if content in ("string", "bytes", "date", "empty"):
        return pl.Series(values.tolist())
    if content == "boolean":
        return _converted(values, bool, pl.Boolean)
    if content == "integer":
        with suppress(OverflowError, TypeError):
            return _converted(values, int, pl.Int64)
    elif all(isinstance(value, Real | Decimal) for value in known):
        return _converted(values, float, pl.Float64)
    elif content == "datetime":
        return pl.Series([value and value.replace(tzinfo=None) for value in values])
    return _converted(values, str, pl.String)


def _converted(values: Any, convert: type, dtype: type[pl.DataType]) -> pl.Series:
    return pl.Series([None if value is None else convert(value) for value in values], dtype=dtype)
