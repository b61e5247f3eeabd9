"""Factors of very many levels, each stood in for by a few columns.

Beside d other columns, y among them, a term acts on every model's RSS only through its part in the
fit of those columns. That spans d dimensions at most, for each set of large terms that it may be
in. So a few orthonormal columns, its stand-ins, can take the term's place in a search, however wide
it is. The directions that have no stand-in are hidden: they change only ranks and leverages.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.least_squares import Triangle
from modelsieve.stats.linear.matrix import LARGE_FACTOR, row_squares
from modelsieve.stats.linear.roots import PivotedRoot
from modelsieve.stats.linear.sweep import ALIASED
from modelsieve.stats.linear.tolerances import COLLINEAR, FULL_LEVERAGE_BY_INVERSE
from modelsieve.stats.search.candidates import Candidates

_MOST_TERMS = 3
"""Each further large term doubles the sets of them, and so the stand-ins."""
_NO_EFFECT = 1e-10
"""A free direction of length 1 moves no term if its squared effects add up to less."""


def large_terms(candidates: Candidates) -> Ints:
    """Return the widest few terms: as many as leave the fewest columns, if that saves a third."""
    widths, width = candidates.widths, int(candidates.starts[-1]) + 1
    widest = np.argsort(-widths, kind="stable")[:_MOST_TERMS]
    widest = widest[widths[widest] >= LARGE_FACTOR]
    counts = np.arange(1, len(widest) + 1)
    left = (width - widths[widest].cumsum()) * (1 + counts * 2 ** (counts - 1))
    if not (3 * left <= 2 * width).any():
        return widest[:0]
    return widest[: left.argmin() + 1]


def is_compressible(candidates: Candidates, n: int) -> bool:
    """Say whether a few terms have most of the columns, and there are rows to spare."""
    return 2 * (candidates.starts[-1] + 1) <= n and len(large_terms(candidates)) > 0


def compressed_candidates(candidates: Candidates) -> Candidates:
    """Return the same terms, with each large one as wide as its stand-ins."""
    widths, large = candidates.widths.copy(), large_terms(candidates)
    widths[large] = (widths.sum() - widths[large].sum() + 1) * 2 ** (len(large) - 1)
    return replace(candidates, starts=np.cumsum([1, *widths]))


@dataclass(frozen=True)
class LargeSpan:
    """The span of the ones and some large terms, on the sample that `factor` stands for.

    Less their `means`, the `kept` columns have the Gram matrix rootᵀ·root. The rest are aliased.
    """

    kept: Ints
    aliased: Ints
    root: Floats
    means: Floats
    factor: Floats

    @classmethod
    def of(cls, factor: Floats, columns: Ints, noise: Floats) -> "LargeSpan":
        """Span these columns. One that varies by no more than its `noise` is constant."""
        centred = factor[columns, 1:]  # The factor's first dimension holds the means.
        centred[np.sqrt(row_squares(centred)) <= noise[columns]] = 0.0
        kept, aliased, root, _ = PivotedRoot.of(centred @ centred.T, ALIASED)
        return cls(columns[kept], columns[aliased], root, factor[:, 0] / factor[0, 0], factor)

    def effects(self, targets: Ints) -> Floats:
        """Return the coefficients of all Z's columns, in the span's fit of each of the targets."""
        centred, effects = self.factor[:, 1:], np.zeros((len(self.factor), len(targets)))
        for _ in range(2):  # The second step wins back the digits that Cholesky's method lost.
            products = (centred @ (centred[targets].T - centred.T @ effects))[self.kept]
            effects[self.kept] += linalg.cho_solve((self.root, False), products, check_finite=False)
        effects[0] = self.means[targets] - self.means @ effects
        return effects

    def orthonormal(self, effects: Floats) -> Floats:
        """Return centred and orthonormal combinations of Z's columns that span these effects."""
        axes = np.linalg.qr(self.root @ effects[self.kept]).Q
        basis = np.zeros((len(effects), axes.shape[1]))
        basis[self.kept] = linalg.solve_triangular(self.root, axes, check_finite=False)
        basis[0] = -self.means @ basis
        return basis

    @cached_property
    def free_directions(self) -> Floats:
        """The combinations of its columns that vanish on the sample."""
        directions = -self.effects(self.aliased)
        directions[self.aliased, np.arange(len(self.aliased))] = 1.0
        return directions

    def inverse(self) -> Floats:
        """Return M such that z·M·zᵀ is a row's leverage on the span, beyond that of the ones."""
        inverse = np.zeros((len(self.factor),) * 2)
        if len(self.kept):
            upper = linalg.lapack.dpotri(self.root)[0]
            inverse[np.ix_(self.kept, self.kept)] = upper + np.triu(upper, 1).T
        inverse[0] = inverse[:, 0] = -inverse @ self.means
        inverse[0, 0] = -inverse[0, 1:] @ self.means[1:]
        return inverse


@dataclass(frozen=True)
class Compression:
    """The stand-ins of a problem's large terms, on the sample that `factor` stands for.

    A set of large terms is known by a number, which has a bit for each of the `terms`.
    """

    whole: ReducedProblem
    factor: Floats
    _inverses: dict[int, Floats] = field(default_factory=dict)

    @cached_property
    def terms(self) -> Ints:
        return large_terms(self.whole.candidates)

    def sets_in(self, models: Bools) -> Ints:
        """Return the number of each model's set of large terms."""
        return np.asarray(models[..., self.terms] @ 2 ** np.arange(len(self.terms)))

    @cached_property
    def spans(self) -> dict[int, LargeSpan]:
        """The span of each set but the empty one."""
        whole, spans = self.whole, {}
        for number, model in enumerate(self._sets[1:], 1):
            whole.progress(number, len(self._sets))
            columns = whole.candidates.columns(model)
            spans[number] = LargeSpan.of(self.factor, columns, whole.columns.aliased)
        return spans

    @cached_property
    def mix(self) -> Floats:
        """The matrix by which Z is multiplied to give the compressed Z."""
        candidates, (others, places) = self._candidates, self.others
        mix = np.zeros((len(self.factor), candidates.starts[-1] + 1))
        mix[others, places] = 1.0
        effects = {number: span.effects(others[1:]) for number, span in self.spans.items()}
        for bit, term in enumerate(self.terms):
            span = self.spans[1 << bit]
            if not len(span.kept):
                continue
            # Take its part in the fit of each set that holds it, and move that to its kept columns.
            parts = np.hstack([effects[number] for number in effects if number >> bit & 1])
            stand_ins = span.orthonormal(parts - span.free_directions @ parts[span.aliased])
            first = candidates.starts[term]
            mix[:, first : first + stand_ins.shape[1]] = stand_ins
        return mix

    @cached_property
    def others(self) -> tuple[Ints, Ints]:
        """The columns that stay as they are: their places in Z, and in the compressed Z."""

        def places(terms: Candidates) -> Ints:
            return np.concatenate(([0], terms.columns(~self._sets[-1]), terms.starts[-1:]))

        return places(self.whole.candidates), places(self._candidates)

    @cached_property
    def problem(self) -> ReducedProblem:
        """The problem with the stand-ins. Its `data` are the whole one's, and must not be read."""
        whole, (others, places), width = self.whole, self.others, self.mix.shape[1]
        shift, aliased, rounding = np.zeros(width), np.full(width, COLLINEAR), np.zeros(width)
        shift[places] = whole.triangle.shift[others]
        aliased[places] = whole.columns.aliased[others]
        rounding[places] = whole.columns.rounding[others]
        r = np.linalg.qr(self.factor.T @ self.mix, "r")
        triangle = Triangle(np.pad(r, ((0, width - len(r)), (0, 0))), shift, whole.n_rows, True)
        return replace(
            whole, candidates=self._candidates, triangle=triangle, noise=(aliased, rounding)
        )

    def hidden_rank(self, models: Bools) -> Ints:
        """Return the rank that each model's large terms have beyond their stand-ins."""
        return np.asarray(self._hidden_ranks[self.sets_in(models)])

    def hidden_inverse(self, number: int) -> Floats:
        """Return the part of a set's (ZᵀZ)⁻¹ in the directions that have no stand-in."""
        if number not in self._inverses:
            shown = self._shown[number]
            self._inverses[number] = self.spans[number].inverse() - shown @ shown.T
        return self._inverses[number]

    @cached_property
    def _hidden_ranks(self) -> Ints:
        ranks = (len(span.kept) - self._shown[k].shape[1] for k, span in self.spans.items())
        return np.array([0, *ranks])

    @cached_property
    def _shown(self) -> dict[int, Floats]:
        """For each set, the matrix that turns Z into an orthonormal basis of its stand-ins."""
        shown = {}
        for number in self.spans:
            columns = self._candidates.columns(self._sets[number])
            axes, lengths, _ = np.linalg.svd(self.problem.factor[columns], full_matrices=False)
            real = lengths > COLLINEAR
            shown[number] = self.mix[:, columns] @ (axes[:, real] / lengths[real])
        return shown

    @cached_property
    def _sets(self) -> Bools:
        """Each set as a model."""
        count = len(self.terms)
        models = np.zeros((2**count, len(self._candidates)), np.bool_)
        models[:, self.terms] = np.arange(2**count)[:, None] >> np.arange(count) & 1
        return models

    @cached_property
    def _candidates(self) -> Candidates:
        return compressed_candidates(self.whole.candidates)


@dataclass(frozen=True)
class Expansion:
    """A model's fit on stand-ins, carried back to all its columns by the rule of `aliasing`.

    Its coefficients and directions have an entry for each column of Z.
    """

    compression: Compression
    model: Bools

    @cached_property
    def root(self) -> Floats:
        """The matrix that turns the compressed Z into an orthonormal basis of the model."""
        return self._axes[0]

    @cached_property
    def coefficients(self) -> Floats:
        factor = self.compression.problem.factor
        on_stand_ins = self.root @ (factor @ factor[-1] @ self.root)
        return self.shortest(self.compression.mix @ on_stand_ins)

    def shortest(self, b: Floats) -> Floats:
        """Return the coefficients that fit the sample as these do, with the least effects."""
        directions, images = self._free
        return np.asarray(b - directions @ (images.T @ b))

    def left_out(self, z: Floats, hidden: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Return these rows' leverages, and how far one of leverage 1 moves when it is left out.

        `hidden` is zᵀ through the model's `hidden_inverse`. See `aliasing.error_without`.
        """
        basis = self.compression.mix @ self.root
        directions = hidden + basis @ (z @ basis).T
        leverages, moves = np.einsum("ij,ji->i", z, directions), np.zeros(len(z))
        alone = leverages >= FULL_LEVERAGE_BY_INVERSE
        directions = self.shortest(directions[:, alone])
        images = self.compression.whole.effects_gram @ directions
        with np.errstate(divide="ignore", invalid="ignore"):
            moves[alone] = b @ images / np.einsum("ji,ji->i", directions, images)
        return leverages, moves

    @cached_property
    def _axes(self) -> tuple[Floats, Floats]:
        """The combinations of the model's compressed columns that have length 1, and length 0."""
        small = self.compression.problem
        columns = np.append(0, small.candidates.columns(self.model))
        own, least = small.factor[columns], small.columns.aliased[columns] / COLLINEAR
        lengths = np.maximum(np.linalg.norm(own, axis=1), least)
        lengths[lengths == 0] = 1.0
        axes, sizes, _ = np.linalg.svd(own / lengths[:, None], full_matrices=False)
        every, real = np.zeros((len(small.factor), len(columns))), sizes > COLLINEAR
        every[columns] = axes / lengths[:, None]
        return every[:, real] / sizes[real], every[:, ~real]

    @cached_property
    def _free(self) -> tuple[Floats, Floats]:
        """The directions ν that change no fitted value, and their images Mν, as in `aliasing`."""
        compression = self.compression
        directions = compression.mix @ self._axes[1]
        number = int(compression.sets_in(self.model))
        if number:
            directions = np.hstack((directions, compression.spans[number].free_directions))
        if not directions.shape[1]:
            return directions, directions
        whole = compression.whole
        sizes = np.linalg.norm(directions * whole.triangle.spread[:, None], axis=0)
        directions = directions[:, sizes > COLLINEAR] / sizes[sizes > COLLINEAR]
        images = whole.effects_gram @ directions
        squares, axes = np.linalg.eigh(directions.T @ images)
        axes = axes[:, squares > _NO_EFFECT] / np.sqrt(squares[squares > _NO_EFFECT])
        return directions @ axes, images @ axes
