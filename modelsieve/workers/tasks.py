"""Computing one task of a job, the same way inline and on a worker."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from modelsieve.errors import MissingBlobError
from modelsieve.kinds import registry
from modelsieve.kinds.base import (
    Arrays,
    CrossValidated,
    Finished,
    Model,
    Outcome,
    Prepared,
    Replicated,
)
from modelsieve.kinds.predicting import remembering
from modelsieve.schemas.base import Spec
from modelsieve.stats.kernel import Progress
from modelsieve.stats.named_arrays import joined
from modelsieve.storage import outcomes
from modelsieve.storage.blobs import Blobs
from modelsieve.storage.datasets import Datasets
from modelsieve.storage.jobs import JobRecord, Output, Task
from modelsieve.storage.store import Store
from modelsieve.workers.steps import Appraisal

MAX_PARTS = 128
_MOST_DRAWS = 3
_SAVING_SECONDS = 0.004


class LostPartsError(Exception):
    """Finished parts have no blob, as after restoring a backup, and must be drawn again."""

    def __init__(self, indices: list[int]) -> None:
        self.indices = indices


def appraise(prepared: Prepared[Any, Any], part_seconds: float) -> Appraisal:
    seconds = float(f"{prepared.cost.seconds + _SAVING_SECONDS:.3g}")
    return Appraisal(prepared.spec.model_dump(mode="json"), seconds, divide(prepared, part_seconds))


def divide(prepared: Prepared[Any, Any], part_seconds: float) -> list[Task]:
    """Return one task, or for a long job its ranges of replicates or folds, and then the rest."""
    if not isinstance(prepared.run, Replicated | CrossValidated):
        return [Task()]
    count = prepared.run.count
    parts = min(int(prepared.cost.seconds / part_seconds), count, MAX_PARTS)
    if parts < 2:
        return [Task(progress=(0, count))]
    ranges = [(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
    rest = Task(weight=2 * isinstance(prepared.run, CrossValidated))
    return [*(Task(replicates=replicates) for replicates in ranges), rest]


@dataclass(frozen=True)
class Computed:
    """A task's product: a range's draws, or the job's outcome."""

    job: JobRecord
    spec: Spec
    product: Arrays | Outcome[Any]

    def save(self, store: Store, key: str) -> Output | None:
        """Write the product's blob, and return the job's output unless this was only a part."""
        outcome, blobs = self.product, store.blobs
        if not isinstance(outcome, Outcome):
            with blobs.writer(key) as file:
                outcomes.write_draws(outcome, file)
            return None
        if outcome.model:
            outcome = replace(outcome, model=self._remembering(outcome.model, store.datasets))
        finished = Finished(self.spec, outcome.result, outcome.tables)
        report = registry.kind(self.job.analysis).report(finished)
        with blobs.writer(key) as file:
            result_bytes = outcomes.write_outcome(outcome, file)
        return Output(
            result_bytes=result_bytes,
            warnings=outcome.warnings,
            tables=list(report.tables),
            charts=list(report.charts),
            settled=dict(outcome.settled),
        )

    def _remembering(self, model: Model, datasets: Datasets) -> Model:
        """Add to a model what it needs to take raw rows, even after its dataset is gone."""
        if not (self.job.dataset and (dataset := datasets.stored(self.job.dataset))):
            return model
        text = [column.name for column in dataset.columns if column.type == "text"]
        labels = partial(datasets.fragile_labels, dataset.id)
        return remembering(model, self.spec, list(dataset.derived), text, labels)


def compute(
    job: JobRecord, task: Task, prepared: Prepared[Any, Any], blobs: Blobs, progress: Progress
) -> Computed:
    spec, run = prepared.spec, prepared.run
    if len(job.tasks) == 1 or not isinstance(run, Replicated | CrossValidated):
        return Computed(job, spec, run(progress))
    if task.replicates:
        return Computed(job, spec, run.draw(range(*task.replicates), progress))
    return Computed(job, spec, run.finish(_joined_draws(job, blobs), progress))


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
    return joined(parts)
