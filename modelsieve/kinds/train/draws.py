"""The replicates of a `train` job: each fold of the validation, and last the fit to all rows.

A fold gives each model's η on its test rows. The last gives all that it learnt, as an archive.
"""

from dataclasses import replace

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.base import Arrays
from modelsieve.kinds.train.archive import packed
from modelsieve.kinds.train.learners import Learnt, learn, subset_rows
from modelsieve.kinds.train.plan import Plan
from modelsieve.stats.additive.fitting import AdditiveFit, fit_straight
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.resampling import Split
from modelsieve.stats.training import Training


def draw(plan: Plan, replicates: range, progress: Progress) -> Arrays:
    held_out, archive = [np.empty((0, 1 + len(plan.methods)))], np.empty(0, np.uint8)
    subset = subset_rows(plan, lambda *_: progress(0, len(replicates)))
    for done, replicate in enumerate(replicates):

        def heartbeat(_: int, __: int, done: int = done) -> None:
            progress(done, len(replicates))

        split = plan.splits[replicate] if replicate < plan.n_splits else None
        design = plan.design.relearnt(split.train) if split and plan.design.learns else plan.design
        training = plan.training(design, split.train if split else None)
        learnt = learn(plan, training, split, subset, heartbeat)
        if split:
            held_out.append(_held_out(plan, design, split, learnt))
        else:
            learnt.posterior = _with_bands(plan, training, learnt.posterior, heartbeat)
            archive = packed(learnt)
    return {"eta": np.concatenate(held_out), "learnt": archive}


def _held_out(plan: Plan, design: Design, split: Split, learnt: Learnt) -> Floats:
    """As in `select`, a test row is a new row of absorbed levels that all the others reveal."""
    every, models = plan.training(design, None), [learnt.models[m] for m in plan.models]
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
