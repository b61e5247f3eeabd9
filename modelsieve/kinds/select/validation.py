"""The cross-validated error of a whole selection."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from modelsieve.design import Design
from modelsieve.kinds.base import Arrays
from modelsieve.kinds.fit.model.bounds import on_own_scale
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.shapes import shapes_in_repeat
from modelsieve.kinds.select.study import SearchData, splitter_of
from modelsieve.kinds.select.tally import aliased_in, spread
from modelsieve.schemas.select import Validation
from modelsieve.stats.averaging.evidence import average
from modelsieve.stats.families.discrimination import Ranking
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Bools, Floats, Ints, Progress
from modelsieve.stats.named_arrays import joined, under, within
from modelsieve.stats.resampling import Ordered, Split
from modelsieve.stats.search import repeats
from modelsieve.stats.search.plan import Plan, SearchResult
from modelsieve.stats.validation import OutOfFold

_OUTER_FOLDS = 2**32
"""The index of the outer folds' stream, apart from those of any `kfold`."""


@dataclass(frozen=True)
class ValidatedSearch:
    """A ValidatedSearch holds what came of repeating the whole search inside each fold.

    `held_out` has the η of each way of predicting. Where rows are coupled, `deviances` has what
    each fold's test rows add under each way. `chosen` has each fold's terms under each criterion,
    as one text, and `aliased` counts the folds that lost rank.
    """

    held_out: OutOfFold
    deviances: dict[str, Floats]
    chosen: NDArray[np.str_]
    aliased: int

    @classmethod
    def of(cls, splits: Sequence[Split], draws: Arrays) -> Self:
        """Gather what `draw_folds` returned for all the splits."""
        held_out = OutOfFold.of(splits, within("eta", draws))
        return cls(held_out, within("added", draws), draws["chosen"], int(draws["aliased"].sum()))

    @property
    def warnings(self) -> list[str]:
        where = f"In {self.aliased} of the {len(self.chosen)} folds of the validation"
        return [aliased_in(where)] if self.aliased else []


def plan_for_folds(plan: Plan) -> Plan:
    """Return the plan of a fold's search, whose work is bounded even where a proof was asked."""
    return replace(plan.for_repeats(), search="auto") if plan.is_exhaustive else plan.for_repeats()


def outer_folds(procedure: Procedure) -> list[Split]:
    plan = procedure.plan
    return splitter_of(procedure.searched).folds(plan.folds, plan.seed, _OUTER_FOLDS)


def draw_folds(
    procedure: Procedure, with_average: bool, folds: range, progress: Progress
) -> Arrays:
    """Find shapes, choose and fit again on each fold's training rows, and predict its test rows.

    `procedure` has the terms as they were listed, and so does the full model.
    """
    draws: list[Arrays] = []
    rows = SearchData.of(
        procedure.searched, procedure.candidates, lambda: progress(len(draws), len(folds))
    )
    plan, family = plan_for_folds(procedure.plan), rows.design.family
    splits = outer_folds(procedure)
    smallest = min(len(split.train) for split in splits) // rows.design.encoding.lines
    with_full = not procedure.is_wide_on(smallest)
    names = [*plan.criteria, *["average"] * with_average, "mean_only", *["full_model"] * with_full]

    def draw(number: int, split: Split) -> Arrays:
        keys = range(number + 1, number + 2)  # Key 0 is that of all the rows.
        listed, study = rows.divided([split], keys)
        baselines = repeats.baselines(study.predictor, with_full=with_full)
        plain = study.predictor.estimates(study.predictor.fit(baselines, coefficients=True))[0]
        lost_rank = with_full and bool(study.predictor.loses_rank(listed.study.predictor)[0])
        shaped = shapes_in_repeat(listed, split, plan).search_data(listed)
        if shaped is not listed:
            study = shaped.study.divided([split], keys)
        models = repeats.choose(study.chooser, plan).models
        estimates = study.predictor.estimates(study.predictor.fit(models, coefficients=True))[0]
        if with_average:
            posterior = average(study, models[0], plan.seed)
            mean = posterior.estimates(shaped.design.n_columns)
            if lost_rank and study.chooser is not study.predictor:
                # Whitening leaves traces of an absent level in other rows, which estimate nothing.
                mean = study.linear.shortest(posterior.terms, mean)
            estimates = np.vstack((estimates, mean))

        def eta_of(at: Ints) -> Floats:
            return np.hstack((shaped.held_out_eta(estimates, at), listed.held_out_eta(plain, at)))

        # With no intercept of its own, each fold's η needs an origin to be pooled by.
        origin = 0.0 if family.has_intercept else eta_of(split.train).mean(axis=0)
        etas = (eta_of(split.test) - origin).T
        found = under("eta", dict(zip(names, etas, strict=True)))
        if family.couples_rows:
            y, weights = rows.design.y, rows.study.weights
            added = family.added_deviance(y, weights, split.train, split.test, eta_of)
            found |= under("added", dict(zip(names, added[:, None], strict=True)))
        return found | {
            "chosen": np.array([[_as_text(shaped.design, model) for model in models[0]]]),
            # Among our own marks of missing values, a fold is expected to lose rank.
            "aliased": np.array([lost_rank and not rows.design.n_imputed]),
        }

    for number in folds:
        draws.append(draw(number, splits[number]))
        rows.tick()
    return joined(draws)


def _as_text(design: Design, model: Bools) -> str:
    return json.dumps(sorted(compress(design.labels, model)))


def describe_validation(
    procedure: Procedure,
    rows: SearchData,
    found: SearchResult,
    validated: ValidatedSearch,
    family: Family,
) -> Validation:
    """Describe the held-out errors, whose deviances are those of the fitted `family`."""
    errors = _errors(rows.design, family, validated)
    for c, name in enumerate(procedure.plan.criteria):
        winner = found.winner(name)
        terms = "" if winner is None else _as_text(procedure.searched, winner)
        errors[name]["agreement"] = np.mean(validated.chosen[:, c] == terms)
    unit = "periods" if isinstance(rows.samples.splitter, Ordered) else "clusters"
    is_related = rows.design.clusters is not None or rows.design.times is not None
    return Validation.model_validate(
        {
            "folds": len(validated.chosen),
            "held_out": unit if is_related else "rows",
            "criteria": {name: errors[name] for name in procedure.plan.criteria},
            **{name: errors.get(name) for name in ("average", "full_model", "mean_only")},
        }
    )


def _errors(
    design: Design, family: Family, validated: ValidatedSearch
) -> dict[str, dict[str, Any]]:
    held_out, weights = validated.held_out, design.prior_weights
    folds = held_out.folds
    weights = np.ones(len(folds)) if weights is None else weights[held_out.rows]
    sizes = np.bincount(folds, weights)

    def by_fold(losses: Floats) -> Floats:
        return np.asarray(np.bincount(folds, weights * losses) / sizes)

    def overall(values: Floats) -> float:
        return float(sizes @ values / sizes.sum())

    means = {n: on_own_scale(design, held_out.rows, e) for n, e in held_out.predictions.items()}

    def losses(name: str) -> Floats:
        if family.is_least_squares:
            return by_fold(np.square(np.subtract(*means[name])))
        if family.couples_rows:
            return validated.deviances[name] / sizes * family.lines
        return by_fold(family.deviances(design.y[held_out.rows], held_out.predictions[name]))

    baseline, errors = losses("mean_only"), {}
    unit = overall(baseline) or np.nan
    for name, (y, mu) in means.items():
        deviances = losses(name)
        errors[name] = {
            "deviance": None if family.is_least_squares else overall(deviances),
            "auc": _auc(y, mu, weights, folds) if family.is_share else None,
            "gain": 1 - overall(deviances) / unit,
            "gain_se": spread((baseline - deviances) / unit).se,
        }
        errors[name] |= dict.fromkeys(("mse", "rmse", "se"))
        errors[name] |= design.response.accuracy(y, held_out.predictions[name], weights)
        if family.has_mean:
            squares = by_fold(np.square(y - mu))
            mse = overall(squares)
            errors[name] |= {"mse": mse, "rmse": mse**0.5, "se": spread(squares).se}
    return errors


def _auc(y: Floats, probability: Floats, weights: Floats, folds: Ints) -> float:
    """Return the AUC over pairs within folds, whose own base rates would disturb pooled ranks."""
    pairs = np.bincount(folds, weights * y) * np.bincount(folds, weights * (1 - y))
    if not pairs.any():
        folds, pairs = np.zeros_like(folds), np.array([(weights @ y) * (weights @ (1 - y))])
    usable = np.flatnonzero(pairs)
    areas = [Ranking(*(v[folds == k] for v in (y, probability, weights))).roc().auc for k in usable]
    return float(np.average(areas, weights=pairs[usable])) if len(usable) else np.nan
