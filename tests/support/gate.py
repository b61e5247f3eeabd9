"""A service that holds small jobs at a gate, so that a fault surely meets them half done."""

import os
from contextlib import contextmanager
from pathlib import Path

from testbed.jobs import WAGE
from testbed.stack import Stack

_HOOK = Path(__file__).with_name("gate_hook")

HELD_IN_PARTS = {"kind": "stability", **WAGE, "replicates": 80, "train_size": 500}
"""Eight parts, of which only the first passes a closed gate."""
HELD_WHOLE = HELD_IN_PARTS | {"replicates": 15}
"""One task, which runs for as long as the gate is closed."""


class GatedStack(Stack):
    """A GatedStack knows only `fit`, `select` and `stability`. See `gate_hook/`."""

    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, part_seconds=10, **settings)
        paths = filter(None, [str(_HOOK), os.environ.get("PYTHONPATH")])
        self.environment["PYTHONPATH"] = os.pathsep.join(paths)

    @contextmanager
    def gate_closed(self):
        (self.folder / "gate").touch()
        try:
            yield
        finally:
            self.open_gate()

    def open_gate(self):
        (self.folder / "gate").unlink(missing_ok=True)
