"""This module settles `family: auto` for a column of numbers, by comparing the candidates.

The comparison sees a bounded sample of the rows and columns. Its outcome goes into the filled spec
as `response_models`, so that preparing that spec again repeats nothing and changes nothing.
"""

import math
import re
from functools import cache
from typing import TypeVar

import numpy as np
from scipy import linalg

from modelsieve.design.building import implies_counts
from modelsieve.design.design import Design
from modelsieve.design.matrix import Matrix
from modelsieve.design.sampling import level_offsets, sample_size
from modelsieve.options import FamilyName
from modelsieve.responses.registry import family_of, response_type
from modelsieve.schemas.families import ResponseModel
from modelsieve.schemas.terms import Log, RegressionSpec, column_of
from modelsieve.stats.comparison import Candidate, compare
from modelsieve.stats.curves import mode_table, scores_of, steps_of
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.forward import clear_columns
from modelsieve.stats.pilot import takes_all_columns
from modelsieve.stats.resampling import splitter_for
from modelsieve.tables.cells import spread_over
from modelsieve.words import percent, shown

S = TypeVar("S", bound=RegressionSpec)

_COUNTS: tuple[FamilyName, ...] = ("poisson", "negative_binomial")
_OTHER_SCALES: tuple[tuple[FamilyName, bool], ...] = (
    ("gaussian", True),
    ("gamma", False),
    ("student", False),
)
"""These are the candidates beside least squares, in order of preference. True marks a log."""
_CLASSES: tuple[FamilyName, ...] = ("ordinal", "multinomial")
_MOST_CLASSES, _MOST_CLASS_CELLS = 11, 300_000
"""A rating from 0 to 10 has the most classes. A multinomial model is tried on so many cells."""
_NEAR_ZERO = 5
"""Whole numbers that never come this near to 0 are amounts, such as prices, and no counts."""
_EXPOSURE = re.compile(
    "exposure|holders|insured|population|pop(?![a-z])|at.?risk|(person|patient|policy|p).?"
    "(years|yrs|months|days|time)|follow.?up|^service$",
    re.IGNORECASE,
)
_PROPORTIONAL = 0.2
"""A column of another name may be an exposure if the count's elasticity in it is this near to 1."""
_LEAST_ROWS, _MOST_ROWS, _FOLDS = 15, 2_000, 5
_MOST_SHAPED, _MODES = 20, 4
"""So many columns are tried in pairs, and as curves of so many modes."""


def choose_family(spec: S, design: Design, *, searching: bool, by_default: bool) -> S:
    """Return the spec with the family, scale and exposure that win, and all that were compared.

    If the predictors are the ones `by_default`, an exposure that wins stops being one of them.
    """
    models = _candidates(spec, design, by_default or spec.chooses_scale)
    if len(models) > 1:
        models = _compared(models, spec, design, searching)
    chosen = next(model for model in models if model.chosen)
    name, predictors = column_of(spec.response), spec.predictors or []
    filled = {
        "family": chosen.family,
        "response": Log(log=name) if chosen.scale == "log" else name,
        "exposure": chosen.exposure,
        "predictors": [term for term in predictors if term != chosen.exposure or not by_default],
        "response_models": models if searching or len(models) > 1 else None,
    }
    return spec.model_copy(update=filled)


def standing_comparison(spec: RegressionSpec) -> list[ResponseModel] | None:
    """Return the spec's `response_models`, unless it no longer asks for the one that was chosen."""
    asked = spec.family, "log" if isinstance(spec.response, Log) else "identity", spec.exposure
    models = spec.response_models or []
    chosen = [(model.family, model.scale, model.exposure) for model in models if model.chosen]
    return models if chosen == [asked] else None


def family_reason(spec: RegressionSpec) -> str | None:
    """Say in a sentence why `auto` chose as it did, unless it had no choice to make."""
    name = column_of(spec.response)
    if spec.event is not None or spec.trials is not None:
        if spec.trials is not None:
            return f"{shown(name)} counts successes in {shown(spec.trials)} trials."
        return (
            f"{shown(name)} has two values, so its family is {spec.family}."
            if spec.family == "binomial"
            else None
        )
    if not spec.response_models or spec.response_models[0].loss is None:
        return None
    first, *others = spec.response_models
    plain, better = _named(first, name), [own for own in others if (own.gain or 0) > 0]
    if chosen := next((own for own in others if own.chosen), None):
        return (
            f"On held-out rows {_named(chosen, name)} scored {percent(chosen.gain)} better than "
            f"{plain}, in how near its predictions came to {name}."
        )
    best = max(better, key=lambda own: own.gain or 0, default=None)
    if best is None or best.usable or (best.gain or 0) <= 2 * (best.gain_se or 0):
        rivals = "scale or family" if spec.chooses_scale else "family"
        return f"On held-out rows no other {rivals} clearly beat {plain}."
    return (
        f"On held-out rows {_named(best, name)} gave better ranges than {plain}, but it was not "
        f"taken, since it missed the mean of {name} by more."
    )


def _named(model: ResponseModel, response: str) -> str:
    kind = response_type(model.family)
    if kind.family_type.is_least_squares:
        return f"a model of log({response})" if model.scale == "log" else "least squares"
    return f"a {kind.title} model" + f" per unit of {model.exposure}" * bool(model.exposure)


def _candidates(spec: RegressionSpec, design: Design, seeks_exposure: bool) -> list[ResponseModel]:
    """List the ways to model the response in order of preference, with the first as chosen."""
    y = design.y
    ways: list[tuple[FamilyName, bool, str | None]] = []
    if implies_counts(spec):
        ways = [(family, False, spec.exposure) for family in _COUNTS]
    else:
        ways = [("gaussian", False, None)]
        # Counts have no variance of their own for precisions to divide.
        if response_type(_COUNTS[0]).suits(y) and spec.weight_type != "precision":
            exposures = _exposures(design, seeks_exposure)
            ways += [(family, False, exposure) for exposure in exposures for family in _COUNTS]
        if _are_few(design):
            is_open = not spec.absorb and spec.weight_type != "precision"
            ways += [(family, False, None) for family in _CLASSES if is_open]
        elif spec.chooses_scale:
            ways += [
                (family, log, None)
                for family, log in _OTHER_SCALES
                if (y.min() > 0 if log else response_type(family).suits(y))
            ]
            if y.min() >= 0 and (y % 1).any() and (y.min() == 0 or y.max() <= 1):
                ways.append(("binomial" if y.max() <= 1 else "poisson", False, None))
    return [
        ResponseModel(family=family, scale="log" if log else "identity", exposure=own, chosen=not k)
        for k, (family, log, own) in enumerate(ways)
    ]


def _are_few(design: Design) -> bool:
    """Say whether y is a few whole numbers that each recur, as ratings and codes are."""
    y = design.y
    if (y[:_MOST_ROWS] % 1).any() or len(np.unique(y[:_MOST_ROWS])) > _MOST_CLASSES:
        return False
    values, counts = np.unique(y, return_counts=True)
    return 3 <= len(values) <= _MOST_CLASSES and counts.min() >= 2 and not (values % 1).any()


def _exposures(design: Design, seeks: bool) -> list[str | None]:
    """List the exposures that counts might have, with None for having none, the likelier first.

    An exposure is 0 only where the count is, and rates over it fit better than one common mean.
    """
    y, at = design.y, spread_over(design.n_rows, sample_size(design))
    plain: list[str | None] = [None] if y.min() <= _NEAR_ZERO else []
    terms, found = design.encoding.terms if seeks and y[at].any() else (), []
    for (variable, *rest), label in zip(terms, design.labels, strict=False):
        name = variable.column
        is_named = bool(_EXPOSURE.search(name))
        if (
            rest
            or label != name
            or not variable.numeric
            or variable.date
            or not (plain or is_named)
        ):
            continue
        sizes = design.cells.numbers(name, at)
        if not _can_expose(sizes, y[at]) or not (logs := np.log(sizes[sizes > 0])).std() > 0:
            continue
        counts, shares = y[at][sizes > 0], sizes[sizes > 0] / sizes.sum()
        gain = counts @ np.log(shares * len(shares))
        logs -= shares @ logs
        is_proportional = abs(counts @ logs) < _PROPORTIONAL * counts.sum() * (shares @ logs**2)
        if gain > 0 and (is_named or is_proportional):
            found.append((is_named, gain, name))
    is_named, _, name = max(found, default=(False, 0, ""))
    if not found or not _can_expose(design.cells.numbers(name), y):
        return plain
    return [name, *plain] if is_named else [*plain, name]


def _can_expose(sizes: Floats, counts: Floats) -> bool:
    return bool(((sizes > 0) | ((sizes == 0) & (counts == 0))).all())


def _compared(
    models: list[ResponseModel], spec: RegressionSpec, design: Design, searching: bool
) -> list[ResponseModel]:
    """Score the models on a sample of the rows, and mark the one that wins."""
    at = spread_over(design.n_rows, min(sample_size(design), _MOST_ROWS))
    for name in {model.exposure for model in models if model.exposure}:
        at = at[design.cells.numbers(name, at) > 0]
    y, are_few = design.y[at], _are_few(design)
    values, codes = np.unique(y, return_inverse=True)
    clusters, times = (None if own is None else own[at] for own in (design.clusters, design.times))
    splitter = splitter_for(len(at), clusters, times, codes if are_few else None)
    if len(at) < _LEAST_ROWS or splitter.most_folds < 2 or not np.ptp(y):
        return models
    design = design.absorbing(design.absorbable)
    x = Matrix(design.encoding, design.cells.take(at)).whole()
    owners = np.array(design.labels, object)[design.encoding.owners]
    is_shaped = spec.chooses_scale and getattr(spec, "shapes", "auto") == "auto"
    splits = splitter.folds(min(_FOLDS, splitter.most_folds), 0)

    @cache
    def columns(is_log: bool, exposure: str | None) -> tuple[list[Floats], Floats]:
        """Return each split's columns and the offset, which serve every family on one scale."""
        sizes = np.ones(design.n_rows) if exposure is None else design.cells.numbers(exposure)
        own, offset = x[:, owners != exposure], np.log(sizes[at])
        target = np.log(y + 0.5 * (y.min() == 0)) - offset if is_log else y
        if design.absorbed is not None:
            own = np.column_stack((own, _level_effects(design, sizes, is_log)[at]))
        shapes = _shapes(own, target) if is_shaped and own.size else own[:, :0]
        return [_pilot_columns(own, shapes, target, split.train) for split in splits], offset

    candidates = []
    for model in models:
        classes = max(len(values), 3) * (model.family in _CLASSES)
        family = family_of(model.family, classes=classes, quasi=bool((y % 1).any()))
        log = model.scale == "log"
        own, offset = columns(log or family.link == "log", model.exposure)
        if family.lines > 1:
            most = max(_MOST_CLASS_CELLS // (len(at) * family.lines**2), 1)
            own = [_for_classes(x, codes, split.train, most) for split in splits]
        candidates.append(Candidate(family, log, own, offset))
    weights = np.ones(len(at)) if design.weights is None else design.weights[at]
    units = at if design.clusters is None else design.clusters[at]
    verdicts, chosen = compare(
        candidates, y, weights / weights.mean(), splits, units, bounded=searching, are_few=are_few
    )
    return [
        model.model_copy(
            update={name: v if math.isfinite(v) else None for name, v in verdict._asdict().items()}
            | {"chosen": k == chosen}
        )
        for k, (model, verdict) in enumerate(zip(models, verdicts, strict=True))
    ]


def _for_classes(x: Floats, codes: Ints, train: Ints, most: int) -> Floats:
    """Return the columns whose means differ most between the training rows' classes."""
    centred = x[train] - x[train].mean(axis=0)
    sizes = np.maximum(np.bincount(codes[train]), 1)
    between = (1 / sizes) @ np.square(np.eye(len(sizes))[codes[train]].T @ centred)
    shares = between / np.maximum(np.square(centred).sum(axis=0), 1e-300)
    return x[:, np.argsort(-shares, kind="stable")[: min(most, len(train) // (5 * len(sizes)))]]


def _level_effects(design: Design, exposures: Floats, is_log: bool) -> Floats:
    """Return what the fixed effects alone give every row, as one column that stands for them."""
    assert design.absorbed is not None
    if is_log:
        sizes = np.where(exposures > 0, exposures, exposures.mean())
        return level_offsets(design.y, sizes, design.absorbed)[0] - np.log(sizes)
    return design.y - design.absorbed.sweep(design.y, None)


def _pilot_columns(x: Floats, shapes: Floats, target: Floats, train: Ints) -> Floats:
    """Return the columns, or the clearest of many, with any shapes that clearly add to them.

    Only the training rows have a say.
    """
    if not takes_all_columns(x[train], is_linear=False):
        x = x[:, clear_columns(x[train], target[train])]
    if not shapes.size:
        return x
    centred = x[train] - x[train].mean(axis=0)
    basis = linalg.orth(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))
    left = np.column_stack((shapes[train], target[train]))
    left -= basis @ (basis.T @ left)
    left[:, :-1] *= left[:, :-1].std(axis=0) > 1e-6  # What is left of an aliased shape is rounding.
    return np.column_stack((x, shapes[:, clear_columns(left[:, :-1], left[:, -1])]))


def _shapes(x: Floats, target: Floats) -> Floats:
    """Return the curves and pairs of the columns that go most with the target."""
    centred = x - x.mean(axis=0)
    strength = np.abs(target @ centred) / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    scores = scores_of(x.T[np.argsort(-strength, kind="stable")[:_MOST_SHAPED]])
    modes = mode_table()[:, :_MODES][steps_of(scores.values[scores.distinct > 2])]
    values = scores.values - scores.values.mean(axis=1, keepdims=True)
    first, second = np.triu_indices(len(values), 1)
    return np.column_stack((*modes, (values[first] * values[second]).T))
