"""Computing one task of a job, the same way inline and on a worker."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from modelsieve.analyses import registry
from modelsieve.analyses.base import Analysis, Arrays, Cost, Outcome, Replicated
from modelsieve.errors import MissingBlobError
from modelsieve.reports.base import Finished
from modelsieve.reports.registry import plan
from modelsieve.schemas.base import Spec
from modelsieve.stats.kernel import Progress
from modelsieve.storage import outcomes
from modelsieve.storage.blobs import Blobs
from modelsieve.storage.jobs import JobRecord, Output, Task

MAX_PARTS = 128
_MOST_DRAWS = 3


class LostPartsError(Exception):
    """Finished parts have no blob, as after restoring a backup, and must be drawn again."""

    def __init__(self, indices: list[int]) -> None:
        self.indices = indices


def divide(analysis: Analysis[Any, Any], spec: Spec, cost: Cost, part_seconds: float) -> list[Task]:
    """One task, or for a long replicated job its ranges of replicates and then their summary."""
    if not isinstance(analysis.run, Replicated):
        return [Task()]
    count = analysis.run.count(spec)
    parts = min(int(cost.seconds / part_seconds), count, MAX_PARTS)
    if parts < 2:
        return [Task(progress=(0, count))]
    ranges = [(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
    return [*(Task(replicates=replicates) for replicates in ranges), Task()]


@dataclass(frozen=True)
class Computed:
    """A task's product: a range's draws, or the job's outcome."""

    job: JobRecord
    spec: Spec
    product: Arrays | Outcome[Any]

    def save(self, blobs: Blobs, key: str) -> Output | None:
        """Returns the job's output, unless this was only a part."""
        outcome = self.product
        if not isinstance(outcome, Outcome):
            with blobs.writer(key) as file:
                outcomes.write_draws(outcome, file)
            return None
        report = plan(self.job.analysis, Finished(self.spec, outcome.result, outcome.tables))
        with blobs.writer(key) as file:
            result_bytes = outcomes.write_outcome(outcome, file)
        return Output(
            result_bytes=result_bytes,
            warnings=outcome.warnings,
            tables=list(report.tables),
            charts=list(report.charts),
        )


def compute(
    job: JobRecord, task: Task, table: pl.DataFrame, blobs: Blobs, progress: Progress
) -> Computed:
    analysis = registry.analysis(job.analysis)
    spec, run = analysis.spec.model_validate(job.spec), analysis.run
    if len(job.tasks) == 1 or not isinstance(run, Replicated):
        return Computed(job, spec, run(spec, table, progress))
    if task.replicates:
        return Computed(job, spec, run.draw(spec, table, range(*task.replicates), progress))
    return Computed(job, spec, run.summarise(spec, table, _joined_draws(job, blobs)))


def _joined_draws(job: JobRecord, blobs: Blobs) -> Arrays:
    parts, lost = [], []
    for index, task in enumerate(job.tasks[:-1]):
        try:
            with blobs.reader(job.blob_key(task.attempts[-1])) as file:
                parts.append(outcomes.read_draws(file))
        except MissingBlobError:
            if len(task.attempts) > _MOST_DRAWS:
                raise
            lost.append(index)
    if lost:
        raise LostPartsError(lost)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
