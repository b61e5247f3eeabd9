"""What a band must allow for the shapes that an effect was not given.

A curve that has learnt to be rough enough hides a step from any test of the residuals, and a line
says nothing of the bend that was dropped. So the fitted shape competes afresh for the term's
partial residuals: with a staircase, a broken line, and itself plus a random walk. The band takes
in each by its probability.
"""

from typing import NamedTuple

import numpy as np

from modelsieve.stats.additive.axes import Axis
from modelsieve.stats.additive.blocks import first_block
from modelsieve.stats.additive.evidence import CrossProducts, log_factors, posterior_of
from modelsieve.stats.kernel import Floats

_BREAKS = 2.0
"""How many breaks a staircase is expected to have."""
_WALK = 0.25
"""The random walk's share of the effect's variance."""
_ODDS = 4.0
"""A rival's prior odds. They are above 1 since the fitted shape's prior saw these rows."""


class _Evidence(NamedTuple):
    """This holds the precision of each node's partial residuals, and their mean times that.

    `spread` is the prior variance of a rival's effect.
    """

    precision: Floats
    pull: Floats
    spread: float


class _Posterior(NamedTuple):
    """This holds a shape's log Bayes factor against no effect, and its moments at each node."""

    log_factor: float
    mean: Floats
    square: Floats


def widened(
    axis: Axis,
    own: Floats,
    effect: Floats,
    variances: Floats,
    residuals: tuple[Floats, Floats],
) -> Floats:
    """Return the `variances` of the centred `effect` at the nodes, with the rivals allowed for.

    `own` are the effect's functions, each times its prior sd.
    """
    nearest = axis.below + (axis.beyond > 0.5)
    pull, precision = (np.bincount(nearest, each, axis.size).astype(float) for each in residuals)
    spread = float(effect**2 @ axis.shares + 4 / precision.sum())
    evidence = _Evidence(precision, pull + precision * effect, spread)
    rises = axis.rises
    walk = rises * np.sqrt(_WALK * spread / np.sum(rises**2 @ axis.shares))
    line = first_block(0, axis).tables[0][0]
    rivals = (
        _staircase(evidence),
        _broken_line(evidence, line, rises),
        _smooth(evidence, np.vstack([own, walk])),
    )
    logs = np.log(_ODDS) + np.array([rival.log_factor for rival in rivals])
    chances = np.exp(logs - np.logaddexp.reduce([_smooth(evidence, own).log_factor, *logs]))
    squares = np.array([r.square - 2 * effect * r.mean + effect**2 for r in rivals])
    return np.asarray(variances + chances @ np.maximum(squares - variances, 0))


def _smooth(evidence: _Evidence, functions: Floats) -> _Posterior:
    """Return the posterior of a constant plus these functions, under standard normal priors."""
    precision, pull, spread = evidence
    table = np.vstack([functions, np.full(len(pull), np.sqrt(spread))])
    moments = CrossProducts(table * precision @ table.T, table @ pull, 0, 0)
    found = posterior_of(moments, np.ones(len(table)), 1)
    log_factor = moments.cross @ found.mean / 2 + np.log(found.root.diagonal()).sum()
    mean = found.mean @ table
    return _Posterior(log_factor, mean, mean**2 + np.sum((found.root @ table) ** 2, axis=0))


def _broken_line(evidence: _Evidence, line: Floats, rises: Floats) -> _Posterior:
    """Return the posterior of a constant plus a line plus any one of the `rises`.

    The line and the rise may cancel, so their priors are wide.
    """
    precision, pull, spread = evidence
    tables = np.stack(np.broadcast_arrays(1.0, 2 * line, 4 * rises), axis=1) * np.sqrt(spread)
    systems, cross = tables * precision @ tables.mT + np.eye(3), tables @ pull
    solved = np.linalg.inv(systems) @ tables
    means = np.einsum("kj,kjn->kn", cross, solved)
    each = (means @ pull - np.linalg.slogdet(systems)[1]) / 2
    chances = np.exp(each - (total := np.logaddexp.reduce(each)))
    squares = means**2 + np.sum(tables * solved, axis=1)
    return _Posterior(total - np.log(len(rises)), chances @ means, chances @ squares)


def _staircase(evidence: _Evidence) -> _Posterior:
    """Return the posterior of a staircase: each gap may be a break, and each stretch is level.

    Entry (a, b) of a matrix is the stretch from node a to before node b.
    """
    size, spread = len(evidence.pull), evidence.spread
    totals = (np.append(0, np.cumsum(each)) for each in evidence[:2])
    precision, pull = (np.triu(each - each[:, None]) for each in totals)
    chance = min(_BREAKS / size, 0.5)
    log_odds = np.log(chance / (1 - chance))
    chances, total = _stretches(log_factors(precision, pull, np.array(spread)) + log_odds)
    variances = 1 / (precision + 1 / spread)
    levels = variances * pull
    mean, square = (
        np.cumsum(each.sum(axis=1) - each.sum(axis=0))[:-1]
        for each in (chances * levels, chances * (levels**2 + variances))
    )
    return _Posterior(total - log_odds + (size - 1) * np.log1p(-chance), mean, square)


def _stretches(log_weights: Floats) -> tuple[Floats, float]:
    """Return each stretch's probability, and the logarithm of all partitions' total weight.

    A partition weighs the product of its stretches' weights. `before` and `after` sum over the
    partitions of the nodes on either side of a break.
    """
    size = len(log_weights)
    before, after = np.zeros(size), np.zeros(size)
    for end in range(1, size):
        before[end] = np.logaddexp.reduce(before[:end] + log_weights[:end, end])
    for start in reversed(range(size - 1)):
        after[start] = np.logaddexp.reduce(log_weights[start, start + 1 :] + after[start + 1 :])
    logs = before[:, None] + log_weights + after - before[-1]
    return np.exp(np.where(np.tri(size, dtype=bool), -np.inf, logs)), float(before[-1])
