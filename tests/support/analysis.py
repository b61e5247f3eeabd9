"""Run an analysis the way a worker does, with no server around it."""

import json

import polars as pl

from modelsieve.examples import EXAMPLES
from modelsieve.kinds import registry
from modelsieve.kinds.base import Model
from modelsieve.kinds.fit.influence import influence_table
from modelsieve.schemas.base import PredictOptions
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import no_progress


def example(name):
    return pl.read_csv(EXAMPLES[f"example-{name}"].path, infer_schema_length=None)


def checked(spec, table=None):
    """Return the analysis, its spec as stored after `prepare`, and the table."""
    table = pl.DataFrame() if table is None else pl.DataFrame(table)
    analysis = registry.kind(registry.name_of(spec))
    if "dataset" in analysis.spec.model_fields:
        spec = {"dataset": "test", **spec}
    filled = analysis.prepare(analysis.spec.model_validate(spec), table, Limits()).spec
    return analysis, analysis.spec.model_validate_json(filled.model_dump_json()), table


def prepared(spec, table=None):
    """Return the job as a worker prepares it, from the stored spec."""
    analysis, filled, table = checked(spec, table)
    job = analysis.prepare(filled, table, Limits())
    assert job.spec.model_dump() == filled.model_dump() and job.cost.seconds >= 0
    return job


def run(spec, table=None):
    return prepared(spec, table).run(no_progress)


def result(spec, table=None):
    """Return the result as a caller reads it."""
    return json.loads(run(spec, table).result.model_dump_json())


def predict(spec, table, rows, **options):
    model = run(spec, table).model
    stored = Model(json.loads(json.dumps(model.values, allow_nan=False)), model.arrays)
    answer = registry.kind(registry.name_of(spec)).predict(
        stored, pl.DataFrame(rows), PredictOptions(**options)
    )
    return json.loads(answer.model_dump_json())


def influence_of(outcome):
    return influence_table(getattr(outcome.result, "fit", outcome.result), outcome.tables)
