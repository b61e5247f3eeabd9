"""Python loads this into every process of a `GatedStack`, where it amends the registry of kinds.

A `stability` job is said to take a second for each replicate, and any task that goes past the
tenth replicate waits while the file `gate` exists. Only three kinds are loaded, since these tests
start many processes.
"""

import sys
import time
from dataclasses import replace
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path

FREE_REPLICATES = 10


def draw_after_the_gate(draw, replicates, progress):
    while replicates.stop > FREE_REPLICATES and Path("gate").exists():
        progress(0, len(replicates))
        time.sleep(0.02)
    return draw(replicates, progress)


def prepare_gated(prepare, *arguments):
    job = prepare(*arguments)
    run = replace(job.run, draw=partial(draw_after_the_gate, job.run.draw))
    return replace(job, run=run, cost=replace(job.cost, seconds=run.count))


def amend(registry):
    def kind(name, plain=registry.kind):
        found = plain(name)
        if name == "stability":
            return replace(found, prepare=partial(prepare_gated, found.prepare))
        return found

    registry.kind, registry.NAMES = kind, ("fit", "select", "stability")


class AmendOnImport:
    """Leaves the order of imports alone, and adds none to a process that needs no kinds."""

    @staticmethod
    def find_spec(name, path, target=None):
        if name != "modelsieve.kinds.registry":
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_amend(module):
            execute(module)
            amend(module)

        spec.loader.exec_module = execute_and_amend
        return spec


sys.meta_path.insert(0, AmendOnImport)
