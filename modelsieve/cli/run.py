"""`modelsieve run`: one spec on one file, from upload to report."""

import json
from pathlib import Path

from pydantic_core import from_json

from modelsieve.cli import output
from modelsieve.cli.client import Client, Json
from modelsieve.cli.session import Exit, connected, leave, require_success, run_job


def run_spec(
    spec_file: Path,
    data: Path | None,
    read_options: list[str],
    url: str | None,
    key: str | None,
    out: Path | None,
    as_json: bool,
    report: bool,
) -> None:
    spec = _read_spec(spec_file, as_json)
    with connected(url, key, as_json) as client:
        if data:
            _attach(spec, _upload(client, data, read_options, as_json))
        job = run_job(client, spec)
        if as_json:
            print(json.dumps(job))
        require_success(job)
        if not as_json:
            output.print_summary(client, job)
        folder = out or Path(f"modelsieve-{job['kind']}-{job['id'][:8]}")
        try:
            saved = output.save(client, job, folder, report)
        except OSError as error:
            leave(Exit.BAD_INPUT, {"detail": f"--out: {folder} cannot be written: {error}"})
        if not as_json:
            output.console.print(f"\nSaved {' and '.join(map(str, saved))}", soft_wrap=True)


def _read_spec(path: Path, as_json: bool) -> Json:
    try:
        spec = from_json(path.read_text("utf-8-sig"), allow_inf_nan=False)
        json.dumps(spec, allow_nan=False)
    except ValueError as error:
        leave(Exit.BAD_INPUT, {"detail": f"{path} is not valid JSON: {error}."}, as_json)
    if not isinstance(spec, dict):
        leave(Exit.BAD_INPUT, {"detail": f"{path} must hold one JSON object."}, as_json)
    return spec


def _upload(client: Client, data: Path, read_options: list[str], as_json: bool) -> str:
    options = dict(option.partition("=")[::2] for option in read_options)
    dataset = client.upload(data.read_bytes(), **{"name": data.name[:200], **options})
    if not as_json:
        output.print_dataset(dataset)
    return str(dataset["id"])


def _attach(spec: Json, dataset_id: str) -> None:
    """A simulation names its dataset inside its design."""
    design = spec.get("design")
    (design if isinstance(design, dict) else spec)["dataset"] = dataset_id
