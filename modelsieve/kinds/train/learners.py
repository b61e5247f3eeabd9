"""Fitting each method to some of the rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from modelsieve.kinds.select.evidence import average_on, rows_of
from modelsieve.kinds.select.study import SearchData
from modelsieve.kinds.train.plan import INNER_FOLDS, TrainingPlan
from modelsieve.schemas.train import Method, Winner
from modelsieve.stats.additive.fitting import AdditiveFit, fit_additive, fit_straight
from modelsieve.stats.additive.model import AdditiveModel
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.penalised.tuning import Tuned, tune
from modelsieve.stats.resampling import Split
from modelsieve.stats.training import Training

_REACH = 0.5
"""The share of its range by which a line goes on. Unbounded, one wild cell wrecks a prediction."""


@dataclass
class Learnt:
    """A Learnt holds the models of the mean and of each method, and what else fitting found.

    `posterior` is the additive fit, or without that method one of straight lines. `chances` are the
    terms' probabilities under `subset`.
    """

    models: dict[Winner, AdditiveModel] = field(default_factory=dict)
    tuned: dict[Method, Tuned] = field(default_factory=dict)
    posterior: AdditiveFit | None = None
    chances: Floats | None = None


def subset_rows(plan: TrainingPlan, progress: Progress) -> SearchData | None:
    """Return what `subset` shares between folds, if it is one of the methods."""
    return rows_of(plan.design, lambda: progress(0, 1)) if "subset" in plan.methods else None


def learn(
    plan: TrainingPlan,
    training: Training,
    split: Split | None,
    subset: SearchData | None,
    progress: Progress,
) -> Learnt:
    """Fit every method to `training`: the split's training rows, or with no split all the rows."""
    spec, family, learnt = plan.spec, training.family, Learnt()
    learnt.models["mean"] = AdditiveModel(training.null_intercept, np.zeros(training.n_columns))
    if "additive" in plan.methods:
        learnt.posterior = fit_additive(training, spec.interactions, progress, bands=split is None)
    elif family.has_theta or (training.absorbed and not family.is_least_squares):
        # The penalised methods take θ from this fit, and linearise absorbed effects around it.
        learnt.posterior = fit_straight(training, progress)
    if learnt.posterior:
        training = replace(training, family=learnt.posterior.family)
    learnt.tuned = _tuned(plan, training, learnt, split is None, progress)
    for method in plan.methods:
        if tuned := learnt.tuned.get(method):
            learnt.models[method] = AdditiveModel(tuned.intercept, tuned.coefficients)
        elif method == "subset" and subset:
            estimates, learnt.chances = average_on(subset, split, spec.seed)
            learnt.models[method] = AdditiveModel(float(estimates[0]), estimates[1:])
        elif learnt.posterior:
            learnt.models[method] = learnt.posterior.model
    if spec.method in ("auto", "additive"):
        low, high = training.ranges
        reach = np.array([low - _REACH * (high - low), high + _REACH * (high - low)])
        learnt.models = {name: replace(m, reach=reach) for name, m in learnt.models.items()}
    return learnt


def _tuned(
    plan: TrainingPlan, training: Training, learnt: Learnt, is_whole: bool, progress: Progress
) -> dict[Method, Tuned]:
    """Tune each penalised method, all on the same folds."""
    penalties = {method: penalty for method in plan.methods if (penalty := plan.penalty(method))}
    if not penalties:
        return {}
    folds = plan.folds if is_whole else min(plan.folds, INNER_FOLDS)
    splits = training.splitter.folds(folds, plan.spec.seed, 1)
    if training.absorbed:
        pilot = learnt.posterior.model if learnt.posterior else learnt.models["mean"]
        training = training.profiled(pilot.linear(training.x))
    return {method: tune(training, each, splits, progress) for method, each in penalties.items()}
