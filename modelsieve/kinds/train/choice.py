"""The methods' held-out losses, and which model they choose."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from modelsieve.kinds.train.learners import Learnt
from modelsieve.kinds.train.plan import TrainingPlan
from modelsieve.schemas.train import Loss, Winner
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.penalised.tuning import RELAXATIONS
from modelsieve.stats.resampling import Clustered
from modelsieve.stats.validation import Losses, OutOfFold

_ADDITIVE_SHARES = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class Choice:
    """A Choice holds the winner, as the `shares` of its models, and every method's loss.

    `expected` is the loss to expect of the winner, and `eta` its held-out η on the `tested` rows.
    """

    shares: dict[Winner, float]
    methods: dict[Winner, Loss]
    expected: Loss
    tested: Ints
    eta: Floats

    @property
    def winner(self) -> Winner:
        return "blend" if len(self.shares) > 1 else next(iter(self.shares))


def choose(plan: TrainingPlan, held_out: OutOfFold) -> Choice:
    """Compare the methods and some blends of them by their held-out η, and choose one."""
    names, tested, candidates = plan.models, held_out.rows, _candidates(plan)
    etas = np.column_stack([held_out.predictions[name] for name in names])
    mixes = np.array([[shares.get(name, 0.0) for name in names] for shares in candidates])
    y, weights = plan.design.y[tested], plan.weights[tested]
    family = _scoring_family(plan.family, y, etas, weights)
    each = [family.row_losses(y, etas @ mix) for mix in mixes]
    losses = Losses.of(each, weights, _units(plan, tested), held_out.folds, len(names))
    best = losses.choice() if plan.spec.method == "auto" else 1

    def loss(k: int) -> Loss:
        (mean, error), (behind, paired) = losses.mean(losses.totals[k]), losses.gain(best, k)
        return Loss(loss=mean, se=error, behind=behind, behind_se=paired)

    methods = {name: loss(k) for k, name in enumerate(names)}
    if best >= len(names):
        methods["blend"] = loss(best)
    expected = loss(best)
    if plan.spec.method == "auto":
        mean, error = max(losses.mean(losses.of_choosing()), losses.mean(losses.totals[best]))
        expected = Loss(loss=mean, se=error)
    return Choice(candidates[best], methods, expected, tested, etas @ mixes[best])


def unvalidated(plan: TrainingPlan, learnt: Learnt) -> Choice:
    """Choose the one method that was asked for, with the losses of its tuning if it has any."""
    (method,), methods = plan.methods, dict[Winner, Loss]()
    if tuned := learnt.tuned.get(method):
        at = RELAXATIONS.index(tuned.relaxation), tuned.best
        methods["mean"] = Loss(loss=tuned.null_loss, se=tuned.null_error)
        methods[method] = Loss(loss=tuned.losses[at], se=tuned.errors[at])
    expected = methods.get(method, Loss(loss=None, se=None))
    return Choice({method: 1.0}, methods, expected, np.empty(0, np.int64), np.empty(0))


def _candidates(plan: TrainingPlan) -> list[dict[Winner, float]]:
    """Return each model alone, then a few blends of models that err differently."""
    candidates: list[dict[Winner, float]] = [{name: 1.0} for name in plan.models]
    if plan.spec.method != "auto":
        return candidates
    linear = [method for method in plan.methods if method != "additive"]
    candidates += [{"additive": s, other: 1 - s} for other, s in product(linear, _ADDITIVE_SHARES)]
    if "ridge" in linear:
        candidates += [{sparse: 0.5, "ridge": 0.5} for sparse in linear if sparse != "ridge"]
    return candidates


def _scoring_family(family: Family, y: Floats, etas: Floats, weights: Floats) -> Family:
    """Return the family with the θ of the best held-out means, since deviances need a common θ."""
    if not family.has_theta:
        return family
    pilot = replace(family, theta=1.0)
    return family.with_theta(
        y, min(etas.T, key=lambda eta: pilot.deviance(y, eta, weights)), weights
    )


def _units(plan: TrainingPlan, tested: Ints) -> Ints:
    """Return each tested row's independent unit: itself, its cluster or a stretch of time."""
    design, splitter = plan.design, plan.splitter
    asked = plan.spec.standard_errors in ("cluster", "survey") or design.clusters is None
    if isinstance(splitter, Clustered) and asked:
        return splitter.codes[tested]
    if plan.spec.standard_errors == "hac" and design.times is not None:
        times = design.times[tested] - design.times[tested].min()
        return np.asarray(times // round((times.max() + 1) ** (1 / 3)))
    return tested // plan.family.lines
