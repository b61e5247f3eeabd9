"""`modelsieve predict`: a file's rows, with a model's predictions beside them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from modelsieve.cli import files, output
from modelsieve.cli.session import connected, ending_on_error, require_success
from modelsieve.client.blocking import Core
from modelsieve.errors import InputError
from modelsieve.schemas.datasets import Dataset


def predict_file(
    source: str,
    data: Path,
    train: Path | None,
    read_options: list[str],
    derive: list[str],
    options: Mapping[str, Any],
    url: str | None,
    key: str | None,
    out: Path,
) -> None:
    with ending_on_error():
        inputs = (path for path in (data, train, Path(source)) if path and path.is_file())
        if out.exists() and any(map(out.samefile, inputs)):
            raise InputError(f"--out: {out} is one of the inputs, and would be overwritten.")
        if derive and not train:
            raise InputError("--derive needs --train. A finished job makes its columns itself.")
        if files.is_model(Path(source)):
            if train:
                raise InputError(f"--train: {source} is a model that is fitted already.")
            _predict_with_file(Path(source), data, read_options, options, out)
            return
    with connected(url, key) as client:
        model = _model_job(client, source, train, read_options, derive, url)
        with _uploaded(client, data, read_options) as dataset:
            spec = {**options, "kind": "predict", "job": model}
            job = require_success(client.submit(spec, dataset, check=False))
        output.print_summary(job)
        with files.writing(out):
            job.save_table("predictions", out)
        output.console.print(f"\nSaved {out}", soft_wrap=True)


def _predict_with_file(
    source: Path, data: Path, read_options: list[str], options: Mapping[str, Any], out: Path
) -> None:
    from modelsieve.client.models import load_model

    model = load_model(source)
    with files.writing(out):
        lines = model.save_predictions(data, out, files.named(read_options), options)
    for line in lines:
        output.say(line)
    output.console.print(f"\nSaved {out}", soft_wrap=True)


def _model_job(
    client: Core,
    source: str,
    train: Path | None,
    read_options: list[str],
    derive: list[str],
    url: str | None,
) -> str:
    """Return the id of the job to predict with, which is run first if need be."""
    given: dict[str, Any]
    given = files.read_object(Path(source)) if Path(source).is_file() else {"id": source}
    if "id" in given and not train:
        if url is None:
            raise InputError(
                f"{source} is not a spec. Give --url, the service that holds the job, or a spec or "
                "result.json with --train, the table to fit it to."
            )
        return str(given["id"])
    if "kind" not in given:
        raise InputError(f"--train needs a file with a spec or a result, which {source} is not.")
    spec = given.get("spec", given)
    if train is None:
        return require_success(client.submit(spec, check=False)).id
    with _uploaded(client, train, read_options, derive) as dataset:
        return require_success(client.submit(spec, dataset, check=False)).id


@contextmanager
def _uploaded(
    client: Core, path: Path, read_options: list[str], derive: Sequence[str] = ()
) -> Iterator[Dataset]:
    dataset = files.upload(client, path, read_options, derive)
    output.print_dataset(dataset)
    try:
        yield dataset
    finally:
        client.delete_dataset(dataset)
