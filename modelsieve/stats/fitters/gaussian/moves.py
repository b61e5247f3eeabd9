"""What adding or dropping each term would do to a model's RSS, from one projection."""

import numpy as np
from scipy import linalg

from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.tolerances import COLLINEAR
from modelsieve.stats.search.candidates import Candidates

_LEAST_SPREAD = 1e-13


def after_moves(
    problem: ReducedProblem, factor: Floats, model: Bools, moves: Ints
) -> tuple[Floats, Ints]:
    """Return the RSS and rank after each move.

    The RSS is NaN where a term leaves a model that has aliased columns.
    """
    terms, aliased = problem.candidates, problem.columns.aliased
    inside = np.r_[0, terms.columns(model)]
    lengths = np.maximum(np.linalg.norm(factor[inside], axis=1), aliased[inside] / COLLINEAR)
    columns = factor[inside].T / np.where(lengths > 0, lengths, 1.0)
    basis, r, pivots = linalg.qr(columns, mode="economic", pivoting=True, check_finite=False)
    rank = np.count_nonzero(np.abs(r.diagonal()) > COLLINEAR)
    along = factor @ basis[:, :rank]
    left = factor - along @ basis[:, :rank].T
    leaves = model[moves]
    change, ranks = np.full(len(moves), np.nan), terms.widths[moves].copy()
    entering = moves[~leaves]
    change[~leaves], ranks[~leaves] = _explained(left, left[-1], terms, entering, aliased)
    if rank == len(inside):
        # Dropping a term costs what its rows of R⁻¹ explain of the fitted values.
        dual = np.zeros((len(factor), rank))
        dual[inside[pivots]] = linalg.lapack.dtrtri(r[:rank])[0]
        change[leaves] = _explained(dual, along[-1], terms, moves[leaves], np.zeros(len(dual)))[0]
    sign = np.where(leaves, -1, 1)
    return left[-1] @ left[-1] - sign * change, rank + sign * ranks


def _explained(
    rows: Floats, target: Floats, terms: Candidates, which: Ints, noise: Floats
) -> tuple[Floats, Ints]:
    """Return the squared length of the target's projection on each term's rows, and their rank."""
    lengths = np.sqrt(np.einsum("ji,ji->j", rows, rows))
    real = lengths > noise
    lengths[~real] = np.inf
    first = terms.starts[which]
    squares, ranks = ((rows @ target) / lengths)[first] ** 2, real[first].astype(np.int64)
    widths = terms.widths[which]
    for width in np.unique(widths[widths > 1]):
        same = widths == width
        columns = first[same, None] + np.arange(width)
        blocks = rows[columns] / lengths[columns, None]
        spread, axes = np.linalg.eigh(blocks @ blocks.mT)
        kept, along = spread > _LEAST_SPREAD, ((blocks @ target)[:, None] @ axes)[:, 0]
        squares[same] = (along**2 / np.where(kept, spread, np.inf)).sum(axis=1)
        ranks[same] = kept.sum(axis=1)
    return squares, ranks
