"""The files that commands are given."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from modelsieve.client.blocking import Core
from modelsieve.errors import InputError
from modelsieve.schemas.datasets import Dataset


def read_object(path: Path) -> dict[str, Any]:
    try:
        value = from_json(path.read_text("utf-8-sig"), allow_inf_nan=False)
        json.dumps(value, allow_nan=False)
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
    if not isinstance(value, dict):
        raise InputError(f"{path} must hold one JSON object.")
    return value


def upload(
    client: Core, path: Path, read_options: list[str], derive: Sequence[str] = ()
) -> Dataset:
    """Store a file, with the columns that `--derive` asks for."""
    columns = new_columns(derive)
    dataset = client.upload(path, **named(read_options))
    if not columns:
        return dataset
    try:
        derived = client.derive(dataset, columns, dataset.name)
    finally:
        client.delete_dataset(dataset)
    return derived.model_copy(update={"notes": dataset.notes + derived.notes})


def new_columns(derive: Sequence[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for option in derive:
        name, _, expression = map(str.strip, option.partition("="))
        if not (name and expression) or name in columns:
            raise InputError(f"--derive: {option!r} must be a new name, =, and an expression.")
        columns[name] = expression
    return columns


def named(read_options: list[str]) -> dict[str, Any]:
    return dict(option.partition("=")[::2] for option in read_options)


def is_model(path: Path) -> bool:
    """Say whether a file is a saved model, or is named as one and so may be a damaged one."""
    if path.suffix == ".model" or not path.is_file():
        return path.suffix == ".model"
    with path.open("rb") as file:
        return b'"modelsieve model"' in file.read(100)


@contextmanager
def writing(out: Path, option: str = "--out") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{option}: {out} cannot be written: {error}") from error
