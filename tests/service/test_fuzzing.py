"""Generated requests for every route in the OpenAPI document: none may give a 5xx or hang."""

import subprocess
import sys
from pathlib import Path

from testbed.jobs import QUICK
from testbed.stack import Stack

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)


def test_schemathesis_finds_nothing():
    with Stack(workers=1, max_job_seconds=5) as stack:
        # With real ids, requests get past the 404.
        job_id = stack.run(QUICK)["id"]
        (stack.folder / "schemathesis.toml").write_text(
            "[[operations]]\n"
            'exclude-method = "DELETE"\n'
            f'parameters = {{ job_id = "{job_id}", dataset_id = "example-states" }}\n'
            # This phase gives every spec a Callback-Url, which is refused before the spec is read.
            # The same specs do reach /v1/jobs/check, and the same headers /v1/batches.
            "[[operations]]\n"
            'include-name = "POST /v1/jobs"\n'
            "phases.coverage.enabled = false\n"
        )
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{stack.url}/openapi.json",
        ]
        options = ["--checks", CHECKS, "--seed=1", "--max-examples=20", "--request-timeout=120"]
        run = subprocess.run(
            [
                *command,
                *options,
                "--phases=examples,coverage,fuzzing",
                "--suppress-health-check=all",
            ],
            cwd=stack.folder,
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout[-6000:] + run.stderr[-2000:]
        assert "unexpected error" not in stack.log.read_text()
