"""This module samples a bounded number of a design's rows, for the pilot fits at submission."""

import numpy as np

from modelsieve.design.absorption import Absorbed
from modelsieve.design.design import Design
from modelsieve.design.matrix import Matrix
from modelsieve.responses.registry import family_of
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.pilot import PilotRows

_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 5_000, 200, 2_000_000
"""These bound the work at submission: a wide design gets fewer rows, down to the least."""


def sample_size(design: Design) -> int:
    return int(np.clip(_MOST_CELLS // (design.n_columns + 1), _LEAST_ROWS, _MOST_ROWS))


def sample_of(design: Design, at: Ints, family: Family) -> PilotRows:
    """Take these rows. Absorbed effects become an offset for counts, and else are swept out."""
    cells = design.cells.take(at)
    x = design.x if cells is design.cells else Matrix(design.encoding, cells).whole()
    y = design.y[at]
    weights = np.ones(len(at)) if design.prior_weights is None else design.prior_weights[at]
    offsets = np.zeros(design.n_rows) if design.offset is None else design.offset
    sample = PilotRows(x, y, weights / weights.mean(), offsets[at], family, np.zeros(len(at)))
    if design.absorbed is None:
        return sample
    if family.link == "log" and family.may_separate:
        offsets, leverage = level_offsets(design.y, np.exp(offsets), design.absorbed)
        return sample._replace(offset=offsets[at], leverage=leverage[at])
    factors = Absorbed.of(cells, design.absorbed.columns)
    swept = factors.sweep(np.column_stack([x, y]), weights)
    return sample._replace(x=swept[:, :-1], y=swept[:, -1], family=family_of("gaussian"))


def level_offsets(y: Floats, exposures: Floats, absorbed: Absorbed) -> tuple[Floats, Floats]:
    """Return the log means that the factors alone give, and the leverage that this costs.

    The means come from two rounds of proportional fitting.
    """
    mean, least = exposures, 1e-3 * y[y > 0].min()  # That keeps the logarithm finite.
    for codes in [*absorbed.codes] * 2:
        observed = np.maximum(np.bincount(codes, y), least)
        mean = mean * (observed / np.bincount(codes, mean))[codes]
    leverage = sum(mean / np.bincount(codes, mean)[codes] for codes in absorbed.codes)
    return np.log(mean), np.asarray(leverage)
