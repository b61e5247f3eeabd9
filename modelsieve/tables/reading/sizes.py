"""The limits on a table, checked before it is built wherever its size is known ahead."""

import polars as pl

from modelsieve.errors import LimitError, TooLargeError
from modelsieve.schemas.limits import Limits

CELL_BYTES = 8
_FREE_CELLS = 2_000_000
_FREE_TEXT_BYTES = 100_000_000
_TEXT_BYTES_A_ROW = 200


def check_shape(rows: int, columns: int, limits: Limits) -> None:
    if columns > limits.max_columns:
        raise LimitError(
            f"The table has more than {limits.max_columns:,} columns (MODELSIEVE_MAX_COLUMNS)."
        )
    if rows > limits.max_rows:
        raise LimitError(f"The table has more than {limits.max_rows:,} rows (MODELSIEVE_MAX_ROWS).")


def check_unpacked(size: int, limits: Limits) -> None:
    if size > limits.max_unpacked_bytes:
        raise TooLargeError(
            f"Unpacked, the table takes more than {limits.max_unpacked_bytes:,} bytes "
            "(MODELSIEVE_MAX_UNPACKED_BYTES)."
        )


def check_declared(rows: int, columns: int, limits: Limits) -> None:
    """Refuse a table of too many rows, columns or bytes, from its shape alone.

    This is for a table that a small source can declare to be of any size.
    """
    check_shape(rows, columns, limits)
    check_unpacked(rows * columns * CELL_BYTES, limits)


def check_padding(rows: int, columns: int, given: int) -> None:
    """Refuse a few cells that would be padded out to a vast empty rectangle."""
    if rows * columns > _FREE_CELLS + 4 * given:
        raise TooLargeError(
            f"The rows would be padded to {rows:,} rows by {columns:,} columns, nearly all "
            "empty. Give every row the same columns."
        )


def check_repeated(size: int, rows: int) -> None:
    """Refuse to copy long texts into many rows, as a join or a reshape may."""
    if size > _FREE_TEXT_BYTES + _TEXT_BYTES_A_ROW * rows:
        raise TooLargeError(
            f"Repeated in {rows:,} rows, the text would take {size / 1e6:,.0f} MB. The limit is "
            f"{_FREE_TEXT_BYTES / 1e6:.0f} MB and {_TEXT_BYTES_A_ROW} bytes a row. Leave out the "
            "columns of long text."
        )


def text_bytes(column: pl.Series) -> int:
    """Return the bytes of text in all of a column's cells, though they may share one copy."""
    if column.dtype not in (pl.String, pl.Binary, pl.Categorical, pl.Enum):
        return 0
    column = column.alias("")
    sizes = (
        column.bin.size() if column.dtype == pl.Binary else column.cast(pl.String).str.len_bytes()
    )
    return int(sizes.cast(pl.Int64).sum())
