"""The cross-validated error of a whole selection."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.fit.model.bounds import on_own_scale
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.shapes import shapes_in_repeat
from modelsieve.kinds.select.study import SearchData
from modelsieve.kinds.select.tally import aliased_in, spread
from modelsieve.schemas.select import Validation
from modelsieve.stats.averaging.evidence import average
from modelsieve.stats.families.discrimination import Ranking
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.resampling import Ordered, Split
from modelsieve.stats.search import repeats
from modelsieve.stats.search.plan import Plan, SearchResult
from modelsieve.stats.validation import OutOfFold, cross_validate

_OUTER_FOLDS = 2**32
"""The index of the outer folds' stream, apart from those of any `kfold`."""


@dataclass(frozen=True)
class ValidatedSearch:
    """A ValidatedSearch holds what came of repeating the whole search inside each fold.

    `held_out` has the η of each way of predicting, and `deviances` its total in each fold. `chosen`
    has each fold's terms under each criterion, and `aliased` counts the folds that lost rank.
    """

    held_out: OutOfFold
    deviances: dict[str, Floats]
    chosen: list[list[set[str]]]
    aliased: int

    @property
    def warnings(self) -> list[str]:
        where = f"In {self.aliased} of the {len(self.chosen)} folds of the validation"
        return [aliased_in(where)] if self.aliased else []


def plan_for_folds(plan: Plan) -> Plan:
    """Return the plan of a fold's search, whose work is bounded even where a proof was asked."""
    return replace(plan.for_repeats(), search="auto") if plan.is_exhaustive else plan.for_repeats()


def validate_search(
    procedure: Procedure,
    rows: SearchData,
    family: Family,
    with_average: bool,
    advance: Callable[[], None],
) -> ValidatedSearch:
    """Find shapes, choose and fit again on each fold's training rows, and predict its test rows.

    `procedure` and `rows` have the terms as they were listed, and so does the full model.
    """
    plan = plan_for_folds(procedure.plan)
    splits = rows.samples.splitter.folds(plan.folds, plan.seed, _OUTER_FOLDS)
    smallest = min(len(split.train) for split in splits) // rows.design.encoding.lines
    with_full = not procedure.is_wide_on(smallest)
    names = [*plan.criteria, *["average"] * with_average, "mean_only", *["full_model"] * with_full]
    y, weights = rows.design.y, rows.study.weights
    chosen, lost_ranks, deviances = [], [], []

    def predict(number: int, split: Split) -> dict[str, Floats]:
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
        chosen.append([set(compress(shaped.design.labels, model)) for model in models[0]])
        lost_ranks.append(lost_rank)

        def eta_of(at: Ints) -> Floats:
            return np.hstack((shaped.held_out_eta(estimates, at), listed.held_out_eta(plain, at)))

        deviances.append(family.held_out_deviance(y, weights, split.train, split.test, eta_of))
        advance()
        # With no intercept of its own, each fold's η needs an origin to be pooled by.
        origin = 0.0 if family.has_intercept else eta_of(split.train).mean(axis=0)
        return dict(zip(names, (eta_of(split.test) - origin).T, strict=True))

    held_out = cross_validate(splits, predict)
    # Among our own marks of missing values, a fold is expected to lose rank.
    aliased = 0 if rows.design.n_imputed else sum(lost_ranks)
    by_name = dict(zip(names, np.transpose(deviances), strict=True))
    return ValidatedSearch(held_out, by_name, chosen, aliased)


def describe_validation(
    procedure: Procedure,
    rows: SearchData,
    found: SearchResult,
    validated: ValidatedSearch,
) -> Validation:
    errors = _errors(rows.design, validated)
    for c, name in enumerate(procedure.plan.criteria):
        winner = found.winner(name)
        terms = None if winner is None else set(compress(procedure.searched.labels, winner))
        errors[name]["agreement"] = np.mean([own[c] == terms for own in validated.chosen])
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


def _errors(design: Design, validated: ValidatedSearch) -> dict[str, dict[str, Any]]:
    family, held_out, weights = design.family, validated.held_out, design.prior_weights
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
        return validated.deviances[name] / sizes * family.lines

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
