"""`modelsieve table`: a file or a dataset, with more columns or fewer rows, saved or named."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from modelsieve.cli import files, output
from modelsieve.cli.session import connected
from modelsieve.errors import InputError
from modelsieve.schemas.datasets import Dataset


def make_table(
    source: str,
    read_options: list[str],
    derive: list[str],
    where: list[str],
    name: str | None,
    url: str | None,
    key: str | None,
    out: Path | None,
) -> None:
    with connected(url, key) as client, ExitStack() as tidy:
        path, columns, conditions = Path(source), files.new_columns(derive), _conditions(where)
        if name and not url:
            raise InputError("--name needs --url, the service that is to keep the table.")
        if out and out.exists() and path.is_file() and out.samefile(path):
            raise InputError(f"--out: {out} is the input, and would be overwritten.")
        if not (path.is_file() or url or source.startswith("example-")):
            raise InputError(f"{source} is not a file. For a dataset's id, give --url.")
        made: list[Dataset] = []
        tidy.callback(lambda: list(map(client.delete_dataset, made)))
        if path.is_file():
            made.append(dataset := files.upload(client, path, read_options))
        else:
            dataset = client.dataset(source)
        output.print_dataset(dataset)
        if columns:
            made.append(dataset := client.derive(dataset, columns))
            output.say(" ".join(dataset.notes))
        if conditions:
            made.append(dataset := client.filter(dataset, conditions))
            output.say(" ".join(dataset.notes))
        if out:
            with files.writing(out):
                client.save_table(dataset, out)
            output.say(f"Saved {out}")
        if name:
            client.rename(dataset, name)
            del made[-1:]
            output.say(f"Dataset {dataset.id} is named {name}")


def _conditions(where: list[str]) -> list[Any]:
    try:
        return [json.loads(condition) for condition in where]
    except ValueError as error:
        example = '{"column": "year", "lower": 2010}'
        raise InputError(f"--where: write JSON, such as {example} ({error}).") from error
