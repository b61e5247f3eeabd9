"""A finished job on the terminal and on disk."""

import json
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from modelsieve.client import Job
from modelsieve.schemas.datasets import Dataset

# Users' text must not be read as rich's markup or emoji codes.
console = Console(markup=False, emoji=False, highlight=False)


def print_dataset(dataset: Dataset) -> None:
    shape = f"{dataset.n_rows:,} rows, {len(dataset.columns):,} columns"
    for line in (f"Read {dataset.name}: {shape}.", *dataset.notes, ""):
        console.print(_printable(line), style="dim")


def print_summary(job: Job[Any, Any]) -> None:
    for sentence in job.summary().splitlines():
        console.print(_printable(sentence))
    for warning in job.warnings:
        console.print(f"Warning: {_printable(warning)}", style="yellow")


def print_table(job: Job[Any, Any], name: str, columns: list[str]) -> None:
    rows = job.table(name).to_dicts()
    headers = [
        Column(Text(column), justify="left" if isinstance(rows[0][column], str) else "right")
        for column in columns
    ]
    table = Table(*headers, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(Text(_cell(row[column])) for column in columns))
    console.print(table)


def save(job: Job[Any, Any], folder: Path, report: bool = True) -> list[Path]:
    files = {"result.json": json.dumps(job.json, ensure_ascii=False, indent=2).encode()}
    if report:
        files["report.html"] = job.report().encode()
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or 1e-4 <= abs(value) < 1e6 else f"{value:.2e}"
    return "" if value is None else _printable(str(value))


def _printable(text: str) -> str:
    """A column's name could otherwise carry terminal escape codes."""
    return "".join(character if character.isprintable() else " " for character in text)
