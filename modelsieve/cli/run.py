"""`modelsieve run`: one spec on one file, from upload to report."""

import json
from pathlib import Path

from modelsieve.cli import files, output
from modelsieve.cli.session import connected, ending_on_error, require_success
from modelsieve.errors import InputError


def run_spec(
    spec_file: Path,
    data: Path | None,
    read_options: list[str],
    derive: list[str],
    url: str | None,
    key: str | None,
    out: Path | None,
    as_json: bool,
    report: bool,
    model_file: Path | None,
) -> None:
    with connected(url, key, as_json) as client:
        spec = files.read_object(spec_file)
        if derive and not data:
            raise InputError("--derive needs --data, the table to add the columns to.")
        dataset = files.upload(client, data, read_options, derive) if data else None
        if dataset and not as_json:
            output.print_dataset(dataset)
        job = client.submit(spec, dataset, check=False)
        if as_json:
            print(json.dumps(job.json))
        require_success(job)
        if not as_json:
            output.print_summary(job)
            output.print_table(job, job.tables[0])
        folder = out or Path(f"modelsieve-{job.kind}-{job.id[:8]}")
        # With --json the job is already printed, and must stay the only object.
        with ending_on_error(), files.writing(folder):
            saved = output.save(job, folder, report)
        if model_file:
            with ending_on_error(), files.writing(model_file, "--save-model"):
                job.save_model(model_file)
            saved.append(model_file)
        if not as_json:
            output.console.print(f"Saved {' and '.join(map(str, saved))}", soft_wrap=True)
