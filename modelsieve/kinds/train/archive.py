"""The fit to all rows as bytes, on its way from the worker that made it to the summary."""

import io
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelsieve.kinds.train.learners import Learnt
from modelsieve.kinds.train.plan import TrainingPlan
from modelsieve.kinds.train.record import under, within
from modelsieve.stats.additive.fitting import AdditiveFit, Band
from modelsieve.stats.additive.model import AdditiveModel
from modelsieve.stats.penalised.tuning import Tuned


def packed(learnt: Learnt) -> NDArray[np.uint8]:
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


def unpacked(plan: TrainingPlan, archive: NDArray[np.uint8]) -> Learnt:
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
