"""What the residuals ask for, best first. Each candidate is judged alone, by its Bayes factor.

`scores` and `curvatures` are each row's first and second derivatives of the log-likelihood.
"""

from collections.abc import Iterator

import numpy as np

from modelsieve.stats.additive.axes import Axis
from modelsieve.stats.additive.blocks import Bases, Block, main_block
from modelsieve.stats.additive.evidence import log_factors
from modelsieve.stats.additive.rows import Rows
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.training import Training

_SCALES = np.array([3.0, 15, 100, 1000])
"""A candidate's possible variances, in units of the least that the rows could reveal."""
_SCREENED_MODES = 4
_DOUBTFUL_TERMS = 10
_LEAST_FOR_STEP = 3.5
_CELLS_AT_ONCE = 2_000_000


def terms(
    training: Training, rows: Rows, scores: Floats, curvatures: Floats, waiting: Bools
) -> list[int]:
    """The waiting terms whose columns or their squares clearly help, and a few that may."""
    step, total, factors = 1 + _CELLS_AT_ONCE // len(rows), curvatures.sum(), []
    shares = curvatures / total
    for first in range(0, len(training.x), step):
        x, evidence = training.x[first : first + step].take(rows.positions, axis=1), []
        for _ in range(2):
            x -= (x @ shares)[:, None]
            pulls, x = x @ scores, x * x
            spread = np.sqrt(total * (x @ shares))
            z = np.divide(pulls, spread, out=np.zeros(len(x)), where=spread > 0)
            evidence.append(_averaged(log_factors(np.ones(1), z, _SCALES[:, None])))
        factors.append(np.maximum(evidence[0], evidence[1] - 3))
    best = np.maximum.reduceat(np.concatenate(factors), training.starts[:-1])
    order = np.flatnonzero(waiting)[np.argsort(-best[waiting], kind="stable")]
    clear = np.count_nonzero(best[order] > np.log(len(waiting)))
    return list(order[: min(clear + _DOUBTFUL_TERMS, 1 + len(rows) // 4)].tolist())


def curves(
    blocks: list[Block], axes: list[Axis], scores: Floats, curvatures: Floats, count: int
) -> list[Block]:
    information = curvatures.sum()

    def log_factor(block: Block) -> float:
        pull = block.tables[0] @ axes[block.axes[0]].totals(scores)
        each = log_factors(block.variances * information, pull, _SCALES[:, None] / information)
        return float(_averaged(each.sum(axis=1)))

    return blocks if len(blocks) <= count else sorted(blocks, key=log_factor)[-count:]


def pairs(
    bases: Bases, axes: list[Axis], among: list[int], scores: Floats, curvatures: Floats
) -> Iterator[tuple[tuple[int, int], float]]:
    """Each with its log Bayes factor, if above 0. Two matrix products score them all."""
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


def steps(
    position: int, axis: Axis, own: Floats, scores: Floats, curvatures: Floats
) -> list[Block]:
    """The rise between two nodes that adds most to the functions `own`, if it clearly helps.

    Its rivals come with it, scaled by their evidence, since its place is uncertain.
    """
    pulls, mass = axis.totals(scores), axis.totals(_robust(scores, curvatures))
    rises = np.triu(np.ones((axis.size, axis.size)))[1:]
    rises, own = (table - (table @ mass / mass.sum())[:, None] for table in (rises, own))
    shared = (own * mass) @ rises.T
    system = (own * mass) @ own.T
    system += np.diag(1 + 1e-10 * system.diagonal())
    left = rises**2 @ mass - np.sum(shared * np.linalg.solve(system, shared), axis=0)
    precision = np.maximum(left, 1e-6 * mass.sum() / len(scores))
    factors = _averaged(log_factors(precision, rises @ pulls, _SCALES[:3, None] / precision))
    if _averaged(factors) < _LEAST_FOR_STEP:
        return []
    best = np.argsort(-factors)[:4]
    scales = np.exp((factors[best] - factors.max()) / 4)
    return [main_block("step", position, axis, rises[best] * scales[:, None])]


def _averaged(log_factors: Floats) -> Floats:
    """The logarithm of their mean along the first axis."""
    return np.asarray(np.logaddexp.reduce(log_factors, axis=0) - np.log(len(log_factors)))


def _robust(scores: Floats, curvatures: Floats) -> Floats:
    """A wild row then gives no more evidence than one that is two standard deviations out."""
    return np.maximum(curvatures, scores**2 / 4)
