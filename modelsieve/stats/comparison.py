"""Comparing ways to model one response, by how they predict rows that they have not seen.

Each is scored by the continuous ranked probability score (Gneiting and Raftery, 2007) of its whole
predicted distribution. That score is proper, is in the response's own unit, and treats counts and
measurements alike. Unlike the log score, it is not decided by a single far row.

A few whole numbers have no far row, and may be codes with no unit. They get the log score.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from modelsieve.stats.families.family import Classes, Family, stacked
from modelsieve.stats.families.irls import fit_glm
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.least_squares import with_aliased
from modelsieve.stats.resampling import Split
from modelsieve.stats.validation import Losses, OutOfFold

_LEVELS = (np.arange(20) + 0.5) / 20
"""The score is twice the mean pinball loss of the quantiles at these levels."""
_MEANS = np.linspace(0, 1, 40)
"""Quantiles are slow, so where only the mean varies they are found at so many means."""
_CLEAR_GAIN = 0.02
"""Least squares is the easiest to read, so it gives way only for this share of its score."""
_TIE = 0.005
"""Scores this near tie, however steady the difference, as of counts with a θ that is nearly ∞."""
_EXACT = 1e-9
"""Errors this small beside the response's spread are rounding, which no family models."""
_MOST_RMSE = 1.05
"""No score makes up for means that are this much further off than the first candidate's."""
_MOST_BIAS = 3.0
"""Nor for predictions whose average is so many standard errors further from the response's."""


class Candidate(NamedTuple):
    """A Candidate is a family for the response or its `log`, with its columns in each split."""

    family: Family
    log: bool
    columns: Sequence[Floats]
    offset: Floats


class Verdict(NamedTuple):
    """A Verdict holds a candidate's mean score, and the RMSE of its means.

    `gain` is the share that it takes off the first one's score. One that is not `usable` predicts
    the mean too badly to be chosen.
    """

    loss: float
    se: float
    rmse: float
    gain: float
    gain_se: float
    usable: bool


def compare(
    candidates: Sequence[Candidate],
    y: Floats,
    weights: Floats,
    splits: Sequence[Split],
    units: Ints,
    *,
    bounded: bool,
    are_few: bool = False,
) -> tuple[list[Verdict], int]:
    """Score the candidates, which come in order of preference, and return which one is chosen.

    Rows of one of the `units` are not independent. If `bounded`, predictions are held as a chosen
    model's are: level beyond the data under a log, and not negative if no response is.
    """
    tested = OutOfFold.of(splits, {})
    seen, at = y[tested.rows], (weights[tested.rows], units[tested.rows], tested.folds, 0)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        forecasts = [
            _as_classes(own, y, weights, splits)
            if own.family.classes
            else _held_out(own, y, weights, splits, bounded, are_few)
            for own in candidates
        ]
        scores = Losses.of([losses for _, losses in forecasts], *at)
        errors = Losses.of([seen - mean for mean, _ in forecasts], *at)
        rmses = [np.average((seen - mean) ** 2, weights=at[0]) ** 0.5 for mean, _ in forecasts]
        first_bias, doubt = errors.mean(errors.totals[0])
        verdicts = []
        for k, rmse in enumerate(rmses):
            bias = abs(errors.mean(errors.totals[k])[0]) - abs(first_bias)
            usable = not k or (rmse <= _MOST_RMSE * rmses[0] and bias <= _MOST_BIAS * doubt)
            loss, se = scores.mean(scores.totals[k])
            verdicts.append(Verdict(loss, se, float(rmse), *_gain(scores, k, 0), bool(usable)))
        if rmses[0] <= _EXACT * seen.std():
            return verdicts, 0
        return verdicts, _choice(verdicts, scores, candidates[0].family.is_least_squares)


def _choice(verdicts: list[Verdict], scores: Losses, defends_first: bool) -> int:
    """Return the first candidate that ties with the best.

    Least squares is defended: it stands unless it clearly loses.
    """
    left = [k for k, own in enumerate(verdicts) if own.usable and np.isfinite(own.loss)]
    if defends_first:
        left = [k for k in left if verdicts[k].gain > max(2 * verdicts[k].gain_se, _CLEAR_GAIN)]
    best = min(left, key=lambda k: verdicts[k].loss, default=0)
    for k in left:
        gain, se = _gain(scores, best, k)
        if gain <= max(se, _TIE):
            return k
    return best


def _gain(scores: Losses, model: int, over: int) -> tuple[float, float]:
    """Return the share that one model takes off another's score, and its standard error.

    It is the error of a ratio. That of a difference would be large just where a few rows show the
    other model to be very bad.
    """
    own, other = scores.totals[model], scores.totals[over]
    ratio = own.sum() / other.sum()
    spread = scores.mean(own - ratio * other)[1] * scores.sizes.sum()
    return float(1 - ratio), float(spread / other.sum())


def mean_factor(y: Floats, medians: Floats, weights: Floats | None) -> float:
    """Return what turns a log model's medians into means, so that they add up as y does.

    Unlike the mean of the ratios, this heeds the large responses, which decide the squared error.
    """
    return float(np.average(y, weights=weights) / np.average(medians, weights=weights))


def _held_out(
    candidate: Candidate,
    y: Floats,
    weights: Floats,
    splits: Sequence[Split],
    bounded: bool,
    are_few: bool,
) -> tuple[Floats, Floats]:
    """Return the means of all the test rows in turn, and their scores."""
    family, log, columns, offset = candidate
    target = np.log(y) if log else y
    locations, factors, families, dispersions = [], [], [], []
    for split, x in zip(splits, columns, strict=True):
        train, test = split.train, split.test
        data = Data.of(x[train], target[train], weights[train])
        fit = fit_glm(data, target[train], family, offset=offset[train], firth=False, roughly=True)
        family, solution = fit.family, fit.solution
        intercept, *slopes = with_aliased(solution.coefficients, solution.kept)
        if bounded and (log or family.link == "log"):
            eta = intercept + np.clip(x[test], x[train].min(axis=0), x[train].max(axis=0)) @ slopes
            eta = np.minimum(eta, np.max(np.log(y[train]) - offset[train]))
        else:
            eta = intercept + x[test] @ slopes
        locations.append(family.mean(eta + offset[test]))
        factor = mean_factor(y[train], np.exp(fit.eta), weights[train]) if log else 1.0
        factors.append(np.full(len(test), factor))
        families.append(family)
        dispersions.append(solution.rss / max(solution.df, 1) if family.has_dispersion else 1.0)

    mu, family = (
        np.concatenate(locations),
        sorted(families, key=lambda f: f.theta)[len(splits) // 2],
    )
    tested = OutOfFold.of(splits, {}).rows
    seen, dispersion = y[tested], np.median(dispersions) / weights[tested]
    if are_few and family.is_least_squares:  # A whole number stands for all that round to it.
        low, high = (special.ndtr((seen + half - mu) / np.sqrt(dispersion)) for half in (-0.5, 0.5))
        return mu, _log_score(high - low)
    if are_few:
        return mu, _log_score(family.tails(seen, mu, dispersion, None).at)
    quantiles = _quantiles(family, mu, dispersion)
    if log:
        return np.exp(mu) * np.concatenate(factors), _score(seen, np.exp(quantiles))
    floor = 0.0 if bounded and y.min() >= 0 else -np.inf
    return np.maximum(mu, floor), _score(seen, np.maximum(quantiles, floor))


def _as_classes(
    candidate: Candidate, y: Floats, weights: Floats, splits: Sequence[Split]
) -> tuple[Floats, Floats]:
    """Return what `_held_out` does, for a family that takes each value of y as a class."""
    family, (values, codes), found = candidate.family, np.unique(y, return_inverse=True), []
    assert isinstance(family, Classes)
    for split, x in zip(splits, candidate.columns, strict=True):
        train, test = (
            stacked(x[at] - x.mean(axis=0), family.lines) for at in (split.train, split.test)
        )
        target, prior = family.encode(codes[split.train]), weights[split.train].repeat(family.lines)
        data = Data.of(train, target, prior)
        solution = fit_glm(data, target, family, firth=False, roughly=True).solution
        slopes = with_aliased(solution.coefficients, solution.kept)[1:]
        found.append(
            family.chances(family.own_values(target, train @ slopes, prior), test @ slopes)
        )
    chances, seen = np.vstack(found), codes[OutOfFold.of(splits, {}).rows]
    return chances @ values, _log_score(chances[np.arange(len(seen)), seen])


def _log_score(chances: Floats) -> Floats:
    """No value counts as rarer than these rows could show, so that one row decides nothing."""
    return np.asarray(-np.log(np.maximum(chances, 0.1 / len(chances))))


def _quantiles(family: Family, mu: Floats, dispersion: Floats) -> Floats:
    zs = special.ndtri(_LEVELS)
    if family.has_dispersion and np.ptp(dispersion):
        return np.array([family.quantiles(z, mu, dispersion) for z in zs])
    grid = np.unique(np.quantile(mu, _MEANS))
    return np.array([np.interp(mu, grid, family.quantiles(z, grid, dispersion[0])) for z in zs])


def _score(y: Floats, quantiles: Floats) -> Floats:
    errors = y - quantiles
    return np.asarray(2 * np.mean(errors * (_LEVELS[:, None] - (errors < 0)), axis=0))
