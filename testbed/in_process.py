"""Running a job in this process, with no service around it."""

import polars as pl

from modelsieve.kinds import registry
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import no_progress


def prepare(spec, table):
    """Return the job that a spec asks for on this table, ready to run."""
    kind = registry.kind(registry.name_of(spec))
    checked = kind.spec.model_validate({"dataset": "generated", **spec})
    return kind.prepare(checked, pl.DataFrame(table), Limits())


def run(spec, table):
    """Return the job's outcome."""
    return prepare(spec, table).run(no_progress)
