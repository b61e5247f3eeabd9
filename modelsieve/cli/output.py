"""A finished job on the terminal and on disk."""

import json
import sys
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from modelsieve.client.blocking import Job
from modelsieve.schemas.datasets import Dataset

# Users' text must not be read as rich's markup or emoji codes.
console = Console(
    markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 100
)
_MOST_ROWS = 30


def say(line: str = "", style: str | None = None) -> None:
    """Print a line, wrapped at words on a terminal and unbroken in a pipe or a file."""
    console.print(_printable(line), style=style, soft_wrap=not console.is_terminal)


def print_dataset(dataset: Dataset) -> None:
    shape = f"{dataset.n_rows:,} rows, {len(dataset.columns):,} columns"
    for line in (f"Read {dataset.name}: {shape}.", *dataset.notes, ""):
        say(line, style="dim")


def print_summary(job: Job[Any, Any]) -> None:
    for sentence in job.summary().splitlines():
        say(sentence)
    for warning in job.warnings:
        say(f"Warning: {warning}", style="yellow")


def print_table(job: Job[Any, Any], name: str, columns: list[str] | None = None) -> None:
    """Print a table's first rows, in the columns named or else in as many as fit."""
    rows, room = job.rows(name, _MOST_ROWS + 1), console.width
    table, width = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), 0
    shown: list[list[Text]] = []
    for column in columns or next(iter(rows), {}):
        values = [row[column] for row in rows[:_MOST_ROWS]]
        heading, *cells = (Text(_printable(text)) for text in (column, *_cells(values)))
        if not any(cells):
            continue
        width += min(max(text.cell_len for text in (heading, *cells)), room // 2) + 3
        if width > room:
            break
        justify: JustifyMethod = "right" if {int, float} & set(map(type, values)) else "left"
        table.add_column(heading, justify=justify, max_width=room // 2)
        shown.append(cells)
    for row in zip(*shown, strict=True):
        table.add_row(*row)
    say()
    console.print(table)
    if len(rows) > _MOST_ROWS:
        say(f"These are the first {_MOST_ROWS} rows.", style="dim")
    say()


def save(job: Job[Any, Any], folder: Path, report: bool = True) -> list[Path]:
    files = {"result.json": json.dumps(job.json, ensure_ascii=False, indent=2).encode()}
    if report:
        files["report.html"] = job.report().encode()
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]


def _cells(values: list[Any]) -> list[str]:
    """Write a column's values so that fractions line up, with fewer decimals if large."""
    decimals = 1 if any(isinstance(value, float) and abs(value) >= 1e4 for value in values) else 4

    def written(value: Any) -> str:
        if not isinstance(value, float):
            return "" if value is None else str(value)
        is_plain = value == 0 or 10**-decimals <= abs(value) < 1e12
        return f"{value:.{decimals}f}" if is_plain else f"{value:.2e}"

    return [written(value) for value in values]


def _printable(text: str) -> str:
    """Replace control characters, so that no column's name can steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
