"""The files that commands are given."""

import json
from collections.abc import Iterator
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


def upload(client: Core, path: Path, read_options: list[str]) -> Dataset:
    options: dict[str, Any] = dict(option.partition("=")[::2] for option in read_options)
    return client.upload(path, **options)


@contextmanager
def writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"--out: {out} cannot be written: {error}") from error
