"""The training rows as a working regression on the blocks, read a stretch at a time.

Rows of one cluster are taken as equally correlated, and rows in time order as autoregressive. The
regression is whitened for that, so that the evidence does not count them as independent.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from modelsieve.stats.additive.axes import Axis
from modelsieve.stats.additive.binned import across_tables, among_tables
from modelsieve.stats.additive.blocks import Block
from modelsieve.stats.additive.evidence import CrossProducts
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.linear.matrix import Csr, SplitMatrix, dummies, summing
from modelsieve.stats.resampling import Clustered, Ordered
from modelsieve.stats.training import Training

_AT_ONCE = 8192
BINNED_ROWS = 2000
"""From this many rows on, curves are multiplied sooner by way of their nodes."""
_MOST_CORRELATION = 0.98
_RUN = 64
"""A sample takes rows in runs of this many, so that neighbours can show their correlation."""


def _in_order(training: Training) -> tuple[Ints, Ints | None]:
    """Return the rows with each cluster or period together, and each one's cluster or period."""
    if not isinstance(training.splitter, Clustered | Ordered):
        return np.arange(len(training.y)), None
    n_rows = len(training.y) // training.family.lines
    if isinstance(training.splitter, Clustered) and training.splitter.codes.max() + 1 == n_rows:
        return np.arange(len(training.y)), None  # Each cluster is only one row's lines.
    order = np.argsort(training.splitter.codes, kind="stable")
    return order, training.splitter.codes[order]


class WorkingRows:
    """A WorkingRows holds up to about `most` of the rows, with their present `eta`.

    `eta` includes the `offset`. That holds any absorbed effects as they are learnt, unless least
    squares can do without them.
    """

    def __init__(self, training: Training, axes: list[Axis], most: int, progress: Progress) -> None:
        order, groups = _in_order(training)
        most = len(order) if training.absorbed else most
        run = _RUN * training.family.lines
        taken = np.arange(len(order)) // run % math.ceil(len(order) / most) == 0
        self.positions = order = order[taken]
        self.groups = None if groups is None else groups[taken]
        self.y, self.offset = training.y[order], training.offset[order]
        self.weights = training.weights[order]
        self.axes: list[Axis] = []
        self._as_given = groups is None and bool(taken.all())
        self.extend(axes)
        if training.absorbed and not training.family.is_least_squares:
            self.offset = training.with_effects(0 * training.y)[order] - training.null_intercept
        self.eta = self.offset + training.null_intercept
        self.correlation = self._least_correlation = 0.0
        self._training, self._progress = training, progress
        self._in_time = isinstance(training.splitter, Ordered)
        self._step = len(order) if training.absorbed else _AT_ONCE
        self._kept: dict[int, tuple[Block, Floats | Csr]] = {}

    def __len__(self) -> int:
        return len(self.y)

    def extend(self, axes: list[Axis]) -> None:
        self.axes += axes if self._as_given else [axis.rows(self.positions) for axis in axes]

    def of(self, x: SplitMatrix) -> SplitMatrix:
        """Return these rows of some of the training's columns."""
        return x if self._as_given else x.take(self.positions)

    def within(self, values: Floats, weights: Floats) -> Floats:
        """Return the values without any absorbed effects."""
        return self._swept(values[None], weights)[0] if self._training.absorbed else values

    def moments(self, blocks: list[Block], target: Floats, weights: Floats) -> CrossProducts:
        """Return the whitened cross products of the ones, the blocks' functions and the target.

        Curves of many rows are never written out, but multiplied by way of their nodes.
        """
        tables = {} if any(map(self._is_coded, blocks)) else self._binned(blocks)
        binned = [k for a in tables for k, block in enumerate(blocks) if block.axes == (a,)]
        rest = [k for k in range(len(blocks)) if k not in binned]
        width = 2 + sum(blocks[k].width for k in rest)
        products = np.zeros((width, width))
        across = np.zeros((sum(blocks[k].width for k in binned), width))
        for rows, values in self._stretches([blocks[k] for k in rest]):
            roots = np.sqrt(weights[rows])
            z = SplitMatrix.beside([np.ones((len(roots), 1)), *values, target[rows, None]])
            if self._training.absorbed:
                z = SplitMatrix(self._swept(z.dense.T, weights).T)
            z = z.scaled(roots)
            if tables:
                axes = [self.axes[a].rows(rows) for a in tables]
                across += across_tables(axes, [*tables.values()], z.dense.T * roots)
            self._add_whitened(z, rows, products)
        if tables:
            among = among_tables([self.axes[a] for a in tables], [*tables.values()], weights)
            starts = np.cumsum([1, *(block.width for block in blocks)])
            own = [np.arange(starts[k], starts[k + 1]) for k in range(len(blocks))]
            order = np.r_[0, *(own[k] for k in rest), starts[-1], *(own[k] for k in binned)]
            places = np.argsort(order)
            products = np.block([[products, across.T], [across, among]])[places][:, places]
        n_rows = len(self) - (self._training.absorbed.df if self._training.absorbed else 0)
        return CrossProducts(products[:-1, :-1], products[-1, :-1], products[-1, -1], n_rows)

    def linear(self, blocks: list[Block], coefficients: Floats) -> Floats:
        """Return η at these coefficients."""
        eta, start = self.offset + coefficients[0], 1
        for block in blocks:
            own, start = coefficients[start : start + block.width], start + block.width
            if id(block) in self._kept:
                eta += self._kept[id(block)][1] @ own
            else:
                self._progress(0, 1)
                eta += block.effect_at_rows(own, self.axes)
        return np.asarray(eta)

    def _is_coded(self, block: Block) -> bool:
        """Say whether its functions are dummies that stay sparse. Sweeping would fill them."""
        return self.axes[block.axes[0]].is_large_factor and not self._training.absorbed

    def _binned(self, blocks: list[Block]) -> dict[int, Floats]:
        """Return all the functions of each axis with a curve, if rows are many and independent."""
        if len(self) < BINNED_ROWS or self.groups is not None or self._training.absorbed:
            return {}
        curved = [block.axes for block in blocks if block.kind == "curve"]
        return {a[0]: np.vstack([b.tables[0] for b in blocks if b.axes == a]) for a in curved}

    def _add_whitened(self, z: SplitMatrix, rows: slice, products: Floats) -> None:
        """Add ZᵀC⁻¹Z to `products`, where C is the correlation of these rows' errors."""
        rho, n = self.correlation, z.shape[0]
        if self.groups is None or not rho:
            z.add_gram(products)
        elif self._in_time:  # Prais and Winsten's differences.
            scales = np.append(1.0, np.full(n - 1, 1 / np.sqrt(1 - rho**2)))
            steps = sparse.diags_array([scales, -rho * scales[1:]], offsets=[0, -1], shape=(n, n))
            z.combined(steps.tocsr()).add_gram(products)
        else:  # In a cluster of m rows, (1 − ρ)·C⁻¹ = I − 11ᵀ·ρ/(1 − ρ + ρm).
            codes, sizes = np.unique(self.groups[rows], return_inverse=True, return_counts=True)[1:]
            z = z.scaled(np.full(n, 1 / np.sqrt(1 - rho)))
            z.add_gram(products)
            pulls = np.sqrt(rho / (1 - rho + rho * sizes))
            z.combined(summing(codes, pulls[codes], len(sizes))).add_gram(products, sign=-1.0)

    def learn_correlation(self, residuals: Floats, weights: Floats) -> None:
        """Estimate the correlation of successive rows, or of rows within a cluster."""
        if self.groups is None:
            return
        errors = self.within(residuals, weights) * np.sqrt(weights)
        if self._in_time:
            shared = float(np.mean(errors[1:] * errors[:-1]))
        else:
            totals, sizes = np.bincount(self.groups, errors), np.bincount(self.groups)
            shared = (totals @ totals - errors @ errors) / max(sizes @ (sizes - 1), 1)
        found = shared / (np.mean(errors**2) or 1)
        self.correlation = min(max(found, self._least_correlation), _MOST_CORRELATION)

    def hold_correlation(self) -> None:
        """Let the correlation within clusters fall no further.

        A flexible effect of a column that is constant in each cluster can fit the clusters' own
        noise. The correlation would then fall, the evidence for that effect rise, and so on.
        """
        if not self._in_time:
            self._least_correlation = self.correlation

    def _swept(self, matrix: Floats, weights: Floats) -> Floats:
        """Take out the absorbed effects, which need every row in the training's own order."""
        back = np.argsort(self.positions)
        return self._training.swept(matrix[:, back], weights[back])[:, self.positions]

    def _stretches(self, blocks: list[Block]) -> Iterator[tuple[slice, list["Floats | Csr"]]]:
        """Yield stretches of rows with each block's values. A lone stretch's values are kept."""
        self._progress(0, 1)
        if len(self) <= self._step:
            self._kept = {
                id(b): self._kept.get(id(b)) or (b, self._values(b, self.axes)) for b in blocks
            }
            yield slice(None), [self._kept[id(block)][1] for block in blocks]
            return
        for first in range(0, len(self), self._step // 4):
            self._progress(0, 1)
            rows = slice(first, first + self._step // 4)
            axes = [axis.rows(rows) for axis in self.axes]
            yield rows, [self._values(block, axes) for block in blocks]

    def _values(self, block: Block, axes: list[Axis]) -> "Floats | Csr":
        """Return a block as rows by functions, which for a large factor are its levels' dummies."""
        if not self._is_coded(block):
            return block.at_rows(axes).T
        axis = axes[block.axes[0]]
        return dummies(axis.below, axis.size)[:, axis.shares > 0]
