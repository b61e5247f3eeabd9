"""Calling R's packages on a table, which R holds in memory before its clock starts."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

PEERS = Path(__file__).with_name("regressions.R")


def r_has(package):
    command = ["Rscript", "-e", f"library({package})"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


def in_r(peer, table, **options):
    """Return what a function of `regressions.R` gives for this table, with its `seconds`."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.write_csv(file.name)
        command = ["Rscript", PEERS, peer, file.name, json.dumps(options)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
