"""The replicates of a `train` job: each fold of the validation, and last the fit to all rows.

A fold gives each model's η on its test rows. The last gives all that it learnt, as an archive.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from modelsieve.kinds.base import Arrays, Outcome, Replicated
from modelsieve.kinds.select.study import SearchData
from modelsieve.kinds.train.archive import packed, unpacked
from modelsieve.kinds.train.learners import Learnt, learn, subset_rows
from modelsieve.kinds.train.outcome import summarise
from modelsieve.kinds.train.plan import TrainingPlan
from modelsieve.schemas.train import Trained
from modelsieve.stats.additive.fitting import AdditiveFit, fit_straight
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.resampling import Split
from modelsieve.stats.training import Training
from modelsieve.stats.validation import OutOfFold, cross_validate


def run_of(plan: TrainingPlan) -> Callable[[Progress], Outcome[Trained]]:
    """Return the job's run. With no folds there is nothing to share out, or to archive."""

    def joined(draws: Arrays) -> Outcome[Trained]:
        held_out = OutOfFold.of(plan.splits, {name: draws[name] for name in plan.models})
        return summarise(plan, held_out, unpacked(plan, draws["learnt"]))

    def unvalidated(progress: Progress) -> Outcome[Trained]:
        heartbeat = _staying_at(progress, 0, 1)
        return summarise(plan, None, _learn_all(plan, subset_rows(plan, heartbeat), heartbeat))

    if not plan.n_splits:
        return unvalidated
    return Replicated(plan.n_splits + 1, partial(_draw, plan), joined)


def _draw(plan: TrainingPlan, replicates: range, progress: Progress) -> Arrays:
    splits, count = plan.splits[replicates.start : replicates.stop], len(replicates)
    subset = subset_rows(plan, _staying_at(progress, 0, count))

    def predict(number: int, split: Split) -> dict[str, Floats]:
        every = plan.training
        if plan.design.learns:
            every = plan.training_of(plan.design.relearnt(split.train))
        heartbeat = _staying_at(progress, number, count)
        learnt = learn(plan, every.rows(split.train), split, subset, heartbeat)
        return _held_out_eta(every, split, learnt)

    etas: Arrays = dict.fromkeys(plan.models, np.empty(0))
    archive = np.empty(0, np.uint8)
    if splits:
        etas = cross_validate(splits, predict).predictions
    if plan.n_splits in replicates:
        archive = packed(_learn_all(plan, subset, _staying_at(progress, len(splits), count)))
    return {**etas, "learnt": archive}


def _staying_at(progress: Progress, done: int, total: int) -> Progress:
    """Return a progress function that lets the job be cancelled, but reports no advance."""
    return lambda *_: progress(done, total)


def _learn_all(plan: TrainingPlan, subset: SearchData | None, progress: Progress) -> Learnt:
    learnt = learn(plan, plan.training, None, subset, progress)
    learnt.posterior = _with_bands(plan, plan.training, learnt.posterior, progress)
    return learnt


def _held_out_eta(every: Training, split: Split, learnt: Learnt) -> dict[str, Floats]:
    """Return each model's η on the split's test rows, where `every` has all the rows.

    As in `select`, a test row is a new row of absorbed levels that all the others reveal.
    """
    models, test = learnt.models.items(), split.test
    if every.absorbed is None:
        unseen = every.rows(test)
        return {name: model.linear(unseen.x) + unseen.offset for name, model in models}
    if learnt.posterior:
        every = replace(every, family=learnt.posterior.family)
    return {name: every.left_out(model.linear(every.x))[test] for name, model in models}


def _with_bands(
    plan: TrainingPlan, training: Training, posterior: AdditiveFit | None, progress: Progress
) -> AdditiveFit:
    """Return a fit with bands for the model's terms, whichever method wins.

    A linear method may use terms that the additive model dropped. Those get a line's band.
    """
    if posterior is None:
        return fit_straight(training, progress)
    if plan.spec.method != "auto":
        return posterior
    return replace(posterior, bands=fit_straight(training, progress).bands | posterior.bands)
