"""How much of each block the data support.

A block's coefficients are normal, with a scale and a roughness that are unknown, or else all zero.
Blocks of one kind draw these from one distribution on a grid, which is learnt from them all. So
where most columns are noise a weak one is dropped, and where most matter a little it is kept.

Given the other blocks, the data say of each coefficient what one normal observation would. That
gives the block's posterior over the grid, and the coefficient then gets the prior variance which
reproduces its mean under that posterior. All are updated at once, as in expectation propagation.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg import lapack

from modelsieve.stats.additive.blocks import Block, BlockKind
from modelsieve.stats.kernel import Floats, Ints

_SCALES = 14
"""The points of the grid of a block's prior variance."""
_POWERS = np.linspace(0, 1, _SCALES)
_TILTS = np.array([-0.3, 0.1, 0.9])
"""Powers of a function's variance that multiply its prior's: rougher, as built, and smoother."""
_PRIOR_BLOCKS = 4.0
"""The weight of the starting distribution, in blocks."""
_DAMPING, _MOST_FALL = 0.7, 10.0
"""All variances move at once, so each goes only this share of its way, and falls only so far."""
_FLAT = 1e8
"""The constant's prior variance, in units of the response's."""
_VISIBLE = 0.5
"""A block counts as zero if its variance is below this many of the least that rows reveal."""
_NULL, _NULL_PAIR = 0.25, 0.95
"""The starting distribution's share of zeros. Many tables have no pair at all."""
_PASSED_PAIR = 0.3
"""A pair that was passed over counts for this much: its screening was too rough for more."""
_NEAR = np.exp(-(np.subtract.outer(np.arange(_SCALES), np.arange(_SCALES)) ** 2) / 2)
_BLUR = np.kron((np.eye(len(_TILTS)) + 1 / len(_TILTS)) / 2, _NEAR / _NEAR.sum(axis=1)[:, None])
"""Spreads each point of the grid over its neighbours, so that the learnt distribution is smooth."""


@dataclass(frozen=True)
class CrossProducts:
    """This holds Φ′WΦ, Φ′Wz and z′Wz of a regression whose first function is the constant."""

    gram: Floats
    cross: Floats
    square: float
    n_rows: float

    def only(self, kept: Ints) -> "CrossProducts":
        return CrossProducts(
            self.gram.take(kept, 0).take(kept, 1), self.cross[kept], self.square, self.n_rows
        )


@dataclass(frozen=True)
class NormalPosterior:
    """This holds the coefficients' `mean`, and a `root` R of their covariance R′R."""

    mean: Floats
    root: Floats

    @cached_property
    def variances(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", self.root, self.root))


def posterior_of(moments: CrossProducts, prior: Floats, dispersion: float) -> NormalPosterior:
    """Return the posterior under independent normal priors of mean 0 and these variances."""
    system = moments.gram * (1 / dispersion)
    # The margin keeps it definite where functions are dependent and their priors vast.
    system.flat[:: len(prior) + 1] = system.diagonal() * (1 + 1e-12) + 1 / prior
    lower = lapack.dpotrf(system.T, lower=True, overwrite_a=True)[0]
    root = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
    return NormalPosterior(root.T @ (root @ moments.cross) / dispersion, root)


def _scale_grid(information: float, spread: float) -> Floats:
    """Return variances from the least that the rows could reveal to far above `spread`."""
    return np.asarray(max(30 * spread * information, 100) ** _POWERS / information)


def log_factors(precision: Floats, pull: Floats, prior: Floats) -> Floats:
    """Return the log Bayes factor of a prior variance against zero, given pull/precision."""
    gain = prior * precision
    return np.asarray((pull**2 * prior / (1 + gain) - np.log1p(gain)) / 2)


@cache
def _shares_with(null: float) -> Floats:
    """Return a distribution with this share at zero, and the rest spread evenly over the grid."""
    return np.append(null, np.full(len(_BLUR), (1 - null) / len(_BLUR)))


class BlockPriors:
    """This learns the prior variances of the constant and of each block's coefficients.

    `spread` is the variance of the response, on the scale of η.
    """

    def __init__(self, spread: float) -> None:
        self.blocks: list[Block] = []
        self.variances = np.array([_FLAT * spread])
        self.probabilities = np.empty(0)
        """The probability that each block is large enough for the rows to show."""
        self.inflation = np.ones(1)
        """By how much doubt about its prior multiplies each coefficient's posterior variance."""
        self.passed_over: dict[BlockKind, int] = {}
        """How many candidates of each kind are out. They count as zero, to pay for the search."""
        self.spread = spread
        self._shares: dict[BlockKind, Floats] = {}

    @property
    def starts(self) -> Ints:
        """Block k has the coefficients `starts[k]:starts[k + 1]`."""
        return np.cumsum([1, *(block.width for block in self.blocks)])

    def placed(self) -> Iterator[tuple[Block, slice]]:
        """Yield each block, with the place of its coefficients."""
        start = 1
        for block in self.blocks:
            yield block, slice(start, start + block.width)
            start += block.width

    def add(self, blocks: list[Block], variance: float) -> None:
        self.blocks = [*self.blocks, *blocks]
        self.variances = np.r_[self.variances, np.full(sum(b.width for b in blocks), variance)]
        self.probabilities = np.r_[self.probabilities, np.ones(len(blocks))]
        self.inflation = np.ones(len(self.variances))

    def needless(self, posterior: NormalPosterior, least: Mapping[BlockKind, float]) -> Ints:
        """Return the blocks that are less probable than `least`.

        Of weak blocks that stand in for each other, one stays: it is needed once the rest are gone.
        """
        bars = [least.get(block.kind, 0) for block in self.blocks]
        weak, starts = np.flatnonzero(self.probabilities < bars), self.starts
        if len(weak) < 2:
            return weak
        weak = weak[np.argsort(self.probabilities[weak])]
        own = np.concatenate([np.arange(starts[k], starts[k + 1]) for k in weak])
        root, mean = posterior.root[:, own], posterior.mean[own]
        lower = lapack.dpotrf(root.T @ root, lower=True)[0]
        # Each coefficient's χ² once all weaker ones are dropped, and with them all still in.
        in_turn = lapack.dtrtrs(lower, mean, lower=True)[0] ** 2
        alone = mean**2 / posterior.variances[own]
        firsts = np.cumsum(np.r_[0, np.diff(starts)[weak[:-1]]])
        return np.asarray(weak[np.add.reduceat(in_turn - alone, firsts) < 1])

    def drop(self, unwanted: Ints) -> Ints:
        """Drop these blocks, and return the positions of the coefficients that stay."""
        stays = np.isin(np.arange(len(self.blocks)), unwanted, invert=True)
        kept = np.flatnonzero(np.r_[True, np.repeat(stays, np.diff(self.starts))])
        for block in (self.blocks[k] for k in unwanted):
            self.passed_over[block.kind] = self.passed_over.get(block.kind, 0) + 1
        self.blocks = [block for block, stay in zip(self.blocks, stays, strict=True) if stay]
        self.variances, self.probabilities = self.variances[kept], self.probabilities[stays]
        self.inflation = self.inflation[kept]
        return kept

    def update(self, posterior: NormalPosterior, information: float, alone: Floats) -> None:
        """Move every prior variance one step toward what the posterior calls for.

        `alone` is the precision that the rows would give each coefficient with no others.
        """
        if not self.blocks:
            return
        starts, old, variances = self.starts - 1, self.variances[1:], posterior.variances[1:]
        widths = np.diff(starts)
        # What the data say of each coefficient: its posterior with its own prior divided out.
        precision = np.maximum(1 / variances - 1 / old, 1e-9 / old)[:, None]
        pull = (posterior.mean[1:] / variances)[:, None]
        own = np.concatenate([block.variances for block in self.blocks])[:, None]
        shapes = own**_TILTS
        shapes /= np.repeat(np.add.reduceat(shapes * own, starts[:-1]), widths, axis=0)
        scales = _scale_grid(information, self.spread)
        grid = (shapes[:, :, None] * scales).reshape(len(own), -1)
        factors = np.add.reduceat(log_factors(precision, pull, grid), starts[:-1])
        weights = self._weigh(np.column_stack([np.zeros(len(factors)), factors]))
        visible = np.add.reduceat(alone[1:, None] * grid, starts[:-1]) > _VISIBLE
        self.probabilities = np.vecdot(weights[:, 1:], visible)

        # The one prior variance that gives each coefficient its posterior mean over the grid.
        each, left = np.repeat(weights, widths, axis=0), 1 / (1 + grid * precision)
        left_variance = np.vecdot(each[:, 1:], grid * left)
        new = left_variance / (each[:, 0] + np.vecdot(each[:, 1:], left))
        new = np.maximum(new, 1e-3 * scales[0])
        deviations = (grid * left - left_variance[:, None]) ** 2
        between = np.vecdot(each[:, 1:], deviations) + each[:, 0] * left_variance**2
        self.inflation[1:] = 1 + pull[:, 0] ** 2 * between / np.maximum(left_variance, 1e-300)
        self.variances[1:] = old * np.clip((new / old) ** _DAMPING, 1 / _MOST_FALL, None)

    def _weigh(self, log_factors: Floats) -> Floats:
        """Return each block's posterior over zero and the grid, after EM on its kind's shares."""
        weights = np.exp(log_factors - log_factors.max(axis=1, keepdims=True))
        kinds = np.array([block.kind for block in self.blocks])
        for kind in dict.fromkeys(block.kind for block in self.blocks):
            start = _shares_with(_NULL_PAIR if kind == "pair" else _NULL)
            own, shares = weights[kinds == kind], self._shares.setdefault(kind, _shares_with(_NULL))
            for _ in range(3):
                counts = shares * (1 / (own @ shares) @ own)
                counts[0] += self.passed_over.get(kind, 0) * (_PASSED_PAIR if kind == "pair" else 1)
                counts[1:] = counts[1:] @ _BLUR
                shares = counts + _PRIOR_BLOCKS * start
                shares /= shares.sum()
            self._shares[kind] = shares
            weights[kinds == kind] = own * shares / (own @ shares)[:, None]
        return np.asarray(weights)
