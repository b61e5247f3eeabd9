"""The replicates of a `train` job: each fold of the validation, and last the fit to all rows.

A fold gives each model's η on its test rows. The last gives all that it learnt, as an archive.
"""

import io
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelsieve.design import Design
from modelsieve.kinds.base import Arrays
from modelsieve.kinds.train.learners import Learnt, learn, subset_rows
from modelsieve.kinds.train.plan import Plan
from modelsieve.kinds.train.record import under, within
from modelsieve.schemas.train import Winner
from modelsieve.stats.additive.fitting import AdditiveFit, Band, fit_straight
from modelsieve.stats.additive.model import AdditiveModel
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.penalised.tuning import Tuned
from modelsieve.stats.resampling import Split
from modelsieve.stats.training import Training


def draw(plan: Plan, replicates: range, progress: Progress) -> Arrays:
    held_out, archive = [np.empty((0, 1 + len(plan.methods)))], io.BytesIO()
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
            np.savez(archive, allow_pickle=False, **_packed(learnt))
    return {"eta": np.concatenate(held_out), "learnt": np.frombuffer(archive.getvalue(), np.uint8)}


def model_names(plan: Plan) -> list[Winner]:
    return ["mean", *plan.methods]


def _held_out(plan: Plan, design: Design, split: Split, learnt: Learnt) -> Floats:
    """As in `select`, a test row is a new row of absorbed levels that all the others reveal."""
    every, models = plan.training(design, None), [learnt.models[m] for m in model_names(plan)]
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


def _packed(learnt: Learnt) -> dict[str, NDArray[Any]]:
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
    return arrays if learnt.chances is None else arrays | {"chances": learnt.chances}


def whole_fit(plan: Plan, draws: Arrays) -> Learnt:
    """What the last replicate learnt."""
    arrays = dict(np.load(io.BytesIO(draws["learnt"].tobytes())))
    models = {name: AdditiveModel.from_arrays(within(name, arrays)) for name in model_names(plan)}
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
