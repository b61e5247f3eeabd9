"""The replicates of a `train` job: each fold of the validation, and last the fit to all rows.

A fold gives each model's η on its test rows. The last gives all that it learnt, as an archive.
"""

import io
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelsieve.kinds.base import Arrays, Outcome, Replicated
from modelsieve.kinds.select.study import SearchData
from modelsieve.kinds.train.learners import Learnt, learn, subset_rows
from modelsieve.kinds.train.outcome import summarise
from modelsieve.kinds.train.plan import TrainingPlan
from modelsieve.schemas.train import Trained
from modelsieve.stats.additive.fitting import AdditiveFit, Band, fit_straight
from modelsieve.stats.additive.model import AdditiveModel
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.named_arrays import under, within
from modelsieve.stats.penalised.tuning import Tuned
from modelsieve.stats.progress import stalled
from modelsieve.stats.resampling import Split
from modelsieve.stats.training import Training
from modelsieve.stats.validation import OutOfFold, cross_validate


def run_of(plan: TrainingPlan) -> Callable[[Progress], Outcome[Trained]]:
    """Return the job's run. With no folds there is nothing to share out, or to archive."""

    def joined(draws: Arrays) -> Outcome[Trained]:
        held_out = OutOfFold.of(plan.splits, {name: draws[name] for name in plan.models})
        return summarise(plan, held_out, _unpacked(plan, draws["learnt"]))

    def unvalidated(progress: Progress) -> Outcome[Trained]:
        heartbeat = stalled(progress)
        return summarise(plan, None, _learn_all(plan, subset_rows(plan, heartbeat), heartbeat))

    if not plan.n_splits:
        return unvalidated
    return Replicated(plan.n_splits + 1, partial(_draw, plan), joined)


def _draw(plan: TrainingPlan, replicates: range, progress: Progress) -> Arrays:
    splits = plan.splits[replicates.start : replicates.stop]
    heartbeats = [_staying_at(progress, k, len(replicates)) for k in range(len(replicates))]
    subset = subset_rows(plan, heartbeats[0])

    def predict(number: int, split: Split) -> dict[str, Floats]:
        every = plan.training
        if plan.design.learns:
            every = plan.training_of(plan.design.relearnt(split.train))
        learnt = learn(plan, every.rows(split.train), split, subset, heartbeats[number])
        return _held_out_eta(every, split, learnt)

    etas: Arrays = dict.fromkeys(plan.models, np.empty(0))
    archive = np.empty(0, np.uint8)
    if splits:
        etas = cross_validate(splits, predict).predictions
    if plan.n_splits in replicates:
        archive = _packed(_learn_all(plan, subset, heartbeats[-1]))
    return {**etas, "learnt": archive}


def _staying_at(progress: Progress, done: int, total: int) -> Progress:
    """Return a reporter that lets the job be cancelled, and keeps its count in whole replicates."""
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
        if every.family.has_intercept:
            return {name: model.linear(unseen.x) + unseen.offset for name, model in models}
        # With no intercept of its own, each fold's η needs an origin to be pooled by.
        seen = every.rows(split.train).sample.x
        return {name: model.linear(unseen.x) - model.linear(seen).mean() for name, model in models}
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


def _packed(learnt: Learnt) -> NDArray[np.uint8]:
    """Return the fit to all rows as bytes, for its way from a worker to the summary."""
    assert learnt.posterior is not None
    posterior = learnt.posterior
    arrays = {
        "probabilities": posterior.probabilities,
        "posterior": np.array([posterior.df, posterior.variance, posterior.family.theta]),
        "banded": np.array(list(posterior.bands), np.int64),
    }
    arrays |= under("posterior", posterior.model.to_arrays())
    for name, model in learnt.models.items():
        arrays |= under(name, model.to_arrays())
    for column, band in posterior.bands.items():
        lines = [band.mean, band.sd] if band.nodes is None else [band.mean, band.sd, band.nodes]
        arrays[f"band/{column}"] = np.array(lines)
    for method, tuned in learnt.tuned.items():
        arrays |= under(f"tuned/{method}", {f.name: getattr(tuned, f.name) for f in fields(tuned)})
    if learnt.chances is not None:
        arrays["chances"] = learnt.chances
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    return np.frombuffer(file.getvalue(), np.uint8)


def _unpacked(plan: TrainingPlan, archive: NDArray[np.uint8]) -> Learnt:
    arrays = dict(np.load(io.BytesIO(archive.tobytes())))
    models = {name: AdditiveModel.from_arrays(within(name, arrays)) for name in plan.models}
    tuned, bands = {}, {}
    for method in filter(plan.penalty, plan.methods):
        own: dict[str, Any] = {k: v[()] for k, v in within(f"tuned/{method}", arrays).items()}
        tuned[method] = Tuned(**own)
    for column in arrays["banded"].tolist():
        mean, sd, *nodes = arrays[f"band/{column}"]
        bands[column] = Band(nodes[0] if nodes else None, mean, sd)
    df, variance, theta = arrays["posterior"].tolist()
    model, family = AdditiveModel.from_arrays(within("posterior", arrays)), plan.family
    posterior = AdditiveFit(
        model, bands, arrays["probabilities"], df, variance, replace(family, theta=theta)
    )
    return Learnt(models, tuned, posterior, arrays.get("chances"))
