"""Calling R's packages on a table, which R holds in memory before its clock starts."""

import json
import subprocess
import tempfile
from pathlib import Path

PEERS = Path(__file__).with_name("regression_peers.R")


def in_r(peer, table, **options):
    """Return what a function of `regression_peers.R` gives for this table, with its `seconds`."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.write_csv(file.name)
        command = ["Rscript", PEERS, peer, file.name, json.dumps(options)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
