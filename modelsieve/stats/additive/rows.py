"""The training rows as a working regression on the blocks, read a stretch at a time.

Rows of one cluster are taken as equally correlated, and rows in time order as autoregressive. The
regression is whitened for that, so that the evidence does not count them as independent.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from modelsieve.stats.additive.axes import Axis
from modelsieve.stats.additive.binned import across_tables, among_tables
from modelsieve.stats.additive.blocks import Block
from modelsieve.stats.additive.evidence import Moments
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.linear.matrix import Csr, SplitMatrix, dummies
from modelsieve.stats.resampling import Clustered, Ordered
from modelsieve.stats.training import Training

_AT_ONCE = 8192
BINNED_ROWS = 2000
_MOST_CORRELATION = 0.98


def _in_order(training: Training) -> tuple[Ints, Ints | None]:
    """The rows with each cluster or period together, and then each row's cluster or period."""
    if not isinstance(training.splitter, Clustered | Ordered):
        return np.arange(len(training.y)), None
    order = np.argsort(training.splitter.codes, kind="stable")
    return order, training.splitter.codes[order]


class Rows:
    """At most about `most` of the rows, in evenly spaced stretches. `eta` includes the `offset`.

    That holds any absorbed effects as they are learnt, unless least squares can do without them.
    """

    def __init__(self, training: Training, axes: list[Axis], most: int, progress: Progress) -> None:
        order, groups = _in_order(training)
        most = len(order) if training.absorbed else most
        taken = np.arange(len(order)) // 64 % -(-len(order) // most) == 0
        self.positions = order = order[taken]
        self.groups = None if groups is None else groups[taken]
        self.y, self.offset = training.y[order], training.offset[order]
        self.weights = training.weights[order]
        self.axes: list[Axis] = []
        self._as_given = groups is None and bool(taken.all())
        self.extend(axes)
        if training.absorbed and training.family.link != "identity":
            self.offset = training.with_effects(0 * training.y)[order] - training.null_intercept
        self.eta = self.offset + training.null_intercept
        self.correlation = 0.0
        self._training, self._progress = training, progress
        self._in_time = isinstance(training.splitter, Ordered)
        self._step = len(order) if training.absorbed else _AT_ONCE
        self._kept: dict[int, tuple[Block, Floats]] = {}

    def __len__(self) -> int:
        return len(self.y)

    def extend(self, axes: list[Axis]) -> None:
        self.axes += axes if self._as_given else [axis.rows(self.positions) for axis in axes]

    def of(self, x: SplitMatrix) -> SplitMatrix:
        """These rows of some of the training's columns."""
        return x if self._as_given else x.take(self.positions)

    def within(self, values: Floats, weights: Floats) -> Floats:
        """Without any absorbed effects."""
        return self._swept(values[None], weights)[0] if self._training.absorbed else values

    def moments(self, blocks: list[Block], target: Floats, weights: Floats) -> Moments:
        """Large factors, or else curves of many rows, are set apart and never written out."""
        apart = [k for k, block in enumerate(blocks) if self._is_coded(block)]
        tables = {} if apart else self._binned(blocks)
        axes = [self.axes[a] for a in tables]
        apart += [k for a in tables for k, block in enumerate(blocks) if block.axes == (a,)]
        rest = [k for k in range(len(blocks)) if k not in apart]
        starts = np.cumsum([1, *(block.width for block in blocks)])
        many = sum(blocks[k].width for k in apart)
        few = starts[-1] + 1 - many
        products, across = np.zeros((few, few)), np.zeros((many, few))
        among = (
            among_tables(axes, [*tables.values()], weights) if tables else np.zeros((many, many))
        )
        for rows, values in self._stretches([blocks[k] for k in rest]):
            matrix = np.concatenate([np.ones((1, len(target[rows]))), *values, target[None, rows]])
            matrix = self._whitened(matrix, weights[rows], rows)
            products += matrix @ matrix.T
            if tables:
                matrix *= np.sqrt(weights[rows])
                across += across_tables([a.rows(rows) for a in axes], [*tables.values()], matrix)
            elif apart:
                levels = self._whitened_levels([blocks[k] for k in apart], weights[rows], rows)
                across += np.asarray(levels @ matrix.T)
                entries = sparse.coo_array(levels @ levels.T)
                among[entries.coords] += entries.data
        if apart:
            own = [np.arange(starts[k], starts[k + 1]) for k in range(len(blocks))]
            order = np.r_[0, *(own[k] for k in rest), starts[-1], *(own[k] for k in apart)]
            places = np.argsort(order)
            products = np.block([[products, across.T], [across, among]])[places][:, places]
        n_rows = len(self) - (self._training.absorbed.df if self._training.absorbed else 0)
        return Moments(products[:-1, :-1], products[-1, :-1], products[-1, -1], n_rows)

    def linear(self, blocks: list[Block], coefficients: Floats) -> Floats:
        eta, start = self.offset + coefficients[0], 1
        for block in blocks:
            own, start = coefficients[start : start + block.width], start + block.width
            if id(block) in self._kept:
                eta += own @ self._kept[id(block)][1]
            else:
                self._progress(0, 1)
                eta += block.effect_at_rows(own, self.axes)
        return np.asarray(eta)

    def _is_coded(self, block: Block) -> bool:
        """Whether its functions are dummies that stay sparse. Sweeping would fill them."""
        return self.axes[block.axes[0]].is_large_factor and not self._training.absorbed

    def _binned(self, blocks: list[Block]) -> dict[int, Floats]:
        """All the functions of each axis that has a curve, if rows are many and independent."""
        if len(self) < BINNED_ROWS or self.groups is not None or self._training.absorbed:
            return {}
        curved = [block.axes for block in blocks if block.kind == "curve"]
        return {a[0]: np.vstack([b.tables[0] for b in blocks if b.axes == a]) for a in curved}

    def _whitened(self, matrix: Floats, weights: Floats, rows: slice) -> Floats:
        """Each row of `matrix` as least squares should see it. The argument is overwritten."""
        if self._training.absorbed:
            matrix = self._swept(matrix, weights)
        roots, rho = np.sqrt(weights), self.correlation
        matrix *= roots
        if self.groups is None or not rho:
            return matrix
        if self._in_time:
            matrix[:, 1:] = (matrix[:, 1:] - rho * matrix[:, :-1]) / np.sqrt(1 - rho**2)
            return matrix
        firsts, sizes = np.unique(self.groups[rows], return_index=True, return_counts=True)[1:]
        totals = np.add.reduceat(matrix, firsts, axis=1)
        matrix -= np.repeat(totals * self._pulls(sizes), sizes, axis=1)
        return np.asarray(matrix / np.sqrt(1 - rho))

    def _whitened_levels(self, blocks: list[Block], weights: Floats, rows: slice) -> Csr:
        """The same for the dummies of large factors."""
        axes, rho = [self.axes[block.axes[0]] for block in blocks], self.correlation
        each = [dummies(axis.below[rows], axis.size)[:, axis.shares > 0].T for axis in axes]
        matrix: Csr = sparse.vstack(each, "csr") @ sparse.diags_array(np.sqrt(weights))
        if self.groups is None or not rho:
            return matrix
        if self._in_time:
            scales = np.r_[1, np.full(len(weights) - 1, 1 / np.sqrt(1 - rho**2))]
            steps = sparse.diags_array([scales, -rho * scales[1:]], offsets=[0, 1])
            return sparse.csr_array(matrix @ steps)
        codes, sizes = np.unique(self.groups[rows], return_inverse=True, return_counts=True)[1:]
        members = dummies(codes, len(sizes)).T
        shared = matrix @ members.T @ sparse.diags_array(self._pulls(sizes)) @ members
        return sparse.csr_array((matrix - shared) / np.sqrt(1 - rho))

    def _pulls(self, sizes: Ints) -> Floats:
        """The share of its cluster's total that whitening takes from a row."""
        rho = self.correlation
        return np.asarray((1 - np.sqrt((1 - rho) / (1 - rho + rho * sizes))) / sizes)

    def learn_correlation(self, residuals: Floats, weights: Floats) -> None:
        if self.groups is None:
            return
        errors = self.within(residuals, weights) * np.sqrt(weights)
        if self._in_time:
            shared = float(np.mean(errors[1:] * errors[:-1]))
        else:
            totals, sizes = np.bincount(self.groups, errors), np.bincount(self.groups)
            shared = (totals @ totals - errors @ errors) / max(sizes @ (sizes - 1), 1)
        self.correlation = min(max(shared / (np.mean(errors**2) or 1), 0), _MOST_CORRELATION)

    def _swept(self, matrix: Floats, weights: Floats) -> Floats:
        """Absorbed effects need every row, in the training's own order."""
        back = np.argsort(self.positions)
        return self._training.swept(matrix[:, back], weights[back])[:, self.positions]

    def _stretches(self, blocks: list[Block]) -> Iterator[tuple[slice, list[Floats]]]:
        """A single stretch's values are kept for the next reading."""
        self._progress(0, 1)
        if len(self) <= self._step:
            self._kept = {id(b): self._kept.get(id(b)) or (b, b.at_rows(self.axes)) for b in blocks}
            yield slice(None), [self._kept[id(block)][1] for block in blocks]
            return
        for first in range(0, len(self), self._step // 4):
            self._progress(0, 1)
            rows = slice(first, first + self._step // 4)
            axes = [axis.rows(rows) for axis in self.axes]
            yield rows, [block.at_rows(axes) for block in blocks]
