"""Screening terms, blocks, pairs and steps against the residuals, each by its Bayes factor.

`scores` and `curvatures` are each row's first and second derivatives of the log-likelihood.
"""

from collections.abc import Iterator

import numpy as np

from modelsieve.stats.additive.axes import Axis
from modelsieve.stats.additive.blocks import Bases, Block, main_block
from modelsieve.stats.additive.evidence import log_factors
from modelsieve.stats.additive.rows import WorkingRows
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.matrix import SplitMatrix
from modelsieve.stats.training import Training

_SCALES = np.array([3.0, 15, 100, 1000])
"""A candidate's possible variances, in units of the least that the rows could reveal."""
_STEP_SCALES = _SCALES[:3]
_SCREENED_MODES = 4
"""Pairs are screened on this many functions of each term."""
_DOUBTFUL_TERMS = 10
"""Beyond the terms that clearly help, this many more get a trial in each round."""
_CELLS_AT_ONCE = 100_000
_MOST_MULTIPLIED, _MULTIPLIED_CELLS, _MOST_PARTNERS = 2000, 5_000_000, 20
"""These bound the work of screening all products: its columns, its cells, and the terms found."""
_CLEAR_PRODUCT = 1.0
"""How far z²/2 must pass the log of the products' number. In noise, one table in 15 has such."""


def terms(
    training: Training,
    rows: WorkingRows,
    scores: Floats,
    curvatures: Floats,
    waiting: Bools,
    *,
    bends: bool,
) -> list[int]:
    """Return the waiting terms whose columns, or with `bends` their squares, may help."""
    step, total, factors = 1 + _CELLS_AT_ONCE // len(rows), curvatures.sum(), []
    shares = curvatures / total
    for first in range(0, training.n_columns, step):
        x, evidence = rows.of(training.x.columns(slice(first, first + step))).whole().T, []
        # Each pass squares x. A square needs a log Bayes factor 3 higher than a line does.
        for handicap in (0, 3) if bends else (0,):
            x = x - (x @ shares)[:, None]
            pulls = x @ scores
            x *= x
            spread = np.sqrt(total * (x @ shares))
            z = np.divide(pulls, spread, out=np.zeros(len(x)), where=spread > 0)
            evidence.append(_averaged(log_factors(np.ones(1), z, _SCALES[:, None])) - handicap)
        factors.append(np.max(evidence, axis=0))
    best = np.maximum.reduceat(np.concatenate(factors), training.starts[:-1])
    order = np.flatnonzero(waiting)[np.argsort(-best[waiting], kind="stable")]
    clear = np.count_nonzero(best[order] > np.log(len(waiting)))
    return list(order[: min(clear + _DOUBTFUL_TERMS, 1 + len(rows) // 4)].tolist())


def partners(
    training: Training, rows: WorkingRows, scores: Floats, curvatures: Floats
) -> list[int]:
    """Return the terms of the pairs of columns whose product stands out among all products.

    Such terms may have no effect of their own, so no other screen would bring them forward.
    """
    columns = np.flatnonzero(~training.x.is_coded)
    if not 2 <= len(columns) <= _MOST_MULTIPLIED:
        return []
    some = slice(None, None, 1 + len(rows) * len(columns) // _MULTIPLIED_CELLS)
    x = SplitMatrix(training.x.dense).take(rows.positions[some]).dense
    scores, curvatures = scores[some], _robust(scores, curvatures)[some]
    for _ in range(2):  # A long tail would decide its column's products, so it is cut back.
        x = x - x.mean(axis=0)
        x = np.clip(x / np.maximum(x.std(axis=0), 1e-300), -2.5, 2.5)
    single = x.astype(np.float32)
    pulls = np.abs(np.triu((single.T * scores.astype(np.float32)) @ single, 1))
    # The products vary about equally, so only each column's strongest needs its own variance.
    mates = pulls.argmax(axis=1)
    squares = pulls.max(axis=1) ** 2 / np.maximum(curvatures @ (x * x[:, mates]) ** 2, 1e-300)
    n_clear = np.count_nonzero(squares / 2 > np.log(len(columns) ** 2 / 2) + _CLEAR_PRODUCT)
    best = np.argsort(-squares)[: min(n_clear, _MOST_PARTNERS // 2)]
    found = training.starts.searchsorted(columns[np.r_[best, mates[best]]], side="right") - 1
    return list(np.unique(found).tolist())


def main_effect(block: Block, axis: Axis, scores: Floats, curvatures: Floats) -> float:
    """Return the log Bayes factor for adding a block of one term."""
    information, pull = curvatures.sum(), block.tables[0] @ axis.totals(scores)
    each = log_factors(block.variances * information, pull, _SCALES[:, None] / information)
    return float(_averaged(each.sum(axis=1)))


def pairs(
    bases: Bases, axes: list[Axis], among: list[int], scores: Floats, curvatures: Floats
) -> Iterator[tuple[tuple[int, int], float]]:
    """Yield the pairs whose log Bayes factor is above 0, best first and each with that factor."""
    if len(among) < 2:
        return
    margins = [axes[a].at_rows(bases.margin(a, _SCREENED_MODES)) for a in among]
    values, starts = np.concatenate(margins, dtype=np.float32), np.cumsum([0, *map(len, margins)])
    total = curvatures.sum()
    pulls = (values * (scores / np.sqrt(total)).astype(np.float32)) @ values.T
    squares = values**2 * np.sqrt(_robust(scores, curvatures) / total).astype(np.float32)
    each = log_factors(squares @ squares.T, pulls, _SCALES[:, None, None])
    sums = np.add.reduceat(np.add.reduceat(each, starts[:-1], axis=1), starts[:-1], axis=2)
    first, second = np.triu_indices(len(among), 1)
    factors = _averaged(sums[:, first, second])
    for best in np.argsort(-factors)[: np.count_nonzero(factors > 0)]:
        a, b = sorted((among[first[best]], among[second[best]]), key=lambda k: axes[k].column)
        if axes[a].term != axes[b].term:
            yield (a, b), float(factors[best])


class StepScreen:
    """A StepScreen weighs a sharp rise at each gap of an axis, beyond what `own` functions can do.

    `own` are those that the axis has in the model, each times its prior sd.
    """

    def __init__(self, axis: Axis, own: Floats, scores: Floats, curvatures: Floats) -> None:
        pulls, mass = axis.totals(scores), axis.totals(_robust(scores, curvatures))
        rises, own = (table - (table @ mass / mass.sum())[:, None] for table in (axis.rises, own))
        system = (own * mass) @ own.T
        system += np.diag(1 + 1e-10 * system.diagonal())
        self._axis, self._rises, self._pulls = axis, rises, rises @ pulls
        self._beyond = rises - np.linalg.solve(system, (own * mass) @ rises.T).T @ own
        left = (self._beyond * rises) @ mass
        self._precision = np.maximum(left, 1e-6 * mass.sum() / len(scores))
        priors = _STEP_SCALES[:, None] / self._precision
        self._factors = log_factors(self._precision, self._pulls, priors)
        self.log_factor = float(_averaged(self._factors.ravel()))

    def block(self, position: int) -> Block:
        """Return a block of steps at the four likeliest gaps, each scaled by its evidence."""
        factors = _averaged(self._factors)
        best = np.argsort(-factors)[:4]
        scales = np.exp((factors[best] - factors.max()) / 4)
        return main_block("step", position, self._axis, self._rises[best] * scales[:, None])

    def doubt(self) -> Floats:
        """Return the mean square by which steps would move each node, if one is expected.

        Places compete for a step as far as they would move the curve alike.
        """
        shares = self._axis.shares
        moves = self._beyond - (self._beyond @ shares)[:, None]
        products = (moves * shares) @ moves.T
        sizes = np.maximum(products.diagonal(), 1e-12)
        alike = products**2 / np.outer(sizes, sizes)
        odds = np.exp(np.minimum(self._factors, 50)) / self._factors.size
        chances = odds / (1 + alike @ odds.sum(axis=0))
        variances = (_STEP_SCALES / (1 + _STEP_SCALES))[:, None] / self._precision
        squares = (variances * self._pulls) ** 2 + variances
        return np.asarray((chances * squares).sum(axis=0) @ moves**2)


def _averaged(log_factors: Floats) -> Floats:
    """Return the logarithm of the Bayes factors' mean along the first axis."""
    return np.asarray(np.logaddexp.reduce(log_factors, axis=0) - np.log(len(log_factors)))


def _robust(scores: Floats, curvatures: Floats) -> Floats:
    """Raise wild rows' curvatures, so that none counts as more than two standard deviations out."""
    return np.maximum(curvatures, scores**2 / 4)
