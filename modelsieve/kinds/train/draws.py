"""The replicates of a `train` job: each fold of the validation, and last the fit to all rows.

A fold gives each model's η on its test rows. The last gives all that it learnt, as an archive.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from modelsieve.kinds.base import Arrays, Outcome, Replicated
from modelsieve.kinds.train.archive import packed, unpacked
from modelsieve.kinds.train.learners import Learnt, learn, subset_rows
from modelsieve.kinds.train.outcome import summarise
from modelsieve.kinds.train.plan import Plan
from modelsieve.schemas.train import Trained
from modelsieve.stats.additive.fitting import AdditiveFit, fit_straight
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.resampling import Split
from modelsieve.stats.training import Training


def run_of(plan: Plan) -> Callable[[Progress], Outcome[Trained]]:
    """With no folds there is nothing to share out, and so nothing to archive."""

    def joined(draws: Arrays) -> Outcome[Trained]:
        return summarise(plan, draws["eta"], unpacked(plan, draws["learnt"]))

    def whole(progress: Progress) -> Outcome[Trained]:
        held_out, learnt = _learn(plan, range(1), progress)
        assert learnt is not None
        return summarise(plan, held_out, learnt)

    return Replicated(plan.n_splits + 1, partial(_draw, plan), joined) if plan.n_splits else whole


def _draw(plan: Plan, replicates: range, progress: Progress) -> Arrays:
    held_out, learnt = _learn(plan, replicates, progress)
    return {"eta": held_out, "learnt": packed(learnt) if learnt else np.empty(0, np.uint8)}


def _learn(plan: Plan, replicates: range, progress: Progress) -> tuple[Floats, Learnt | None]:
    held_out, whole = [np.empty((0, 1 + len(plan.methods)))], None
    subset = subset_rows(plan, lambda *_: progress(0, len(replicates)))
    for done, replicate in enumerate(replicates):

        def heartbeat(_: int, __: int, done: int = done) -> None:
            progress(done, len(replicates))

        if replicate < plan.n_splits:
            split = plan.splits[replicate]
            every = plan.training
            if plan.design.learns:
                every = plan.training_of(plan.design.relearnt(split.train))
            learnt = learn(plan, every.rows(split.train), split, subset, heartbeat)
            held_out.append(_held_out(plan, every, split, learnt))
        else:
            whole = learn(plan, plan.training, None, subset, heartbeat)
            whole.posterior = _with_bands(plan, plan.training, whole.posterior, heartbeat)
    return np.concatenate(held_out), whole


def _held_out(plan: Plan, every: Training, split: Split, learnt: Learnt) -> Floats:
    """As in `select`, a test row is a new row of absorbed levels that all the others reveal."""
    models = [learnt.models[m] for m in plan.models]
    if every.absorbed is None:
        test = every.rows(split.test)
        return np.column_stack([model.linear(test.x) + test.offset for model in models])
    every = replace(every, family=learnt.posterior.family) if learnt.posterior else every
    return np.column_stack([every.left_out(model.linear(every.x)) for model in models])[split.test]


def _with_bands(
    plan: Plan, training: Training, posterior: AdditiveFit | None, progress: Progress
) -> AdditiveFit:
    """A linear method may use terms that the additive model dropped. They get a line's band."""
    if posterior is None:
        return fit_straight(training, progress)
    if plan.spec.method != "auto":
        return posterior
    return replace(posterior, bands=fit_straight(training, progress).bands | posterior.bands)
