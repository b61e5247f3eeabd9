"""Factors of very many levels, each stood in for by a few columns.

Beside d other columns, y among them, a term acts on every model's RSS only through its part in the
fit of those columns. That spans d dimensions at most, for each set of large terms that it may stand
in. So a few orthonormal columns can take the term's place in a search, however wide it is, and only
ranks and leverages need correcting.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from modelsieve.stats.fitters.gaussian.problem import Problem
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.least_squares import COLLINEAR, Triangle, row_squares
from modelsieve.stats.linear.sweep import ALIASED
from modelsieve.stats.search.candidates import Candidates

_FEWEST_COLUMNS, _MOST_TERMS = 60, 3


def large_terms(candidates: Candidates) -> Ints:
    """The widest few: as many as leave the fewest columns, if that saves a third of them."""
    widths, width = candidates.widths, int(candidates.starts[-1]) + 1
    widest = np.argsort(-widths, kind="stable")[:_MOST_TERMS]
    widest = widest[widths[widest] >= _FEWEST_COLUMNS]
    counts = np.arange(1, len(widest) + 1)
    left = (width - widths[widest].cumsum()) * (1 + counts * 2 ** (counts - 1))
    return widest[: np.argmin(np.append(2 * width / 3 + 0.1, left))]


def is_compressible(candidates: Candidates, n: int) -> bool:
    """Whether a few terms have most of the columns, and there are rows to spare."""
    return 2 * (candidates.starts[-1] + 1) <= n and len(large_terms(candidates)) > 0


def compressed_candidates(candidates: Candidates) -> Candidates:
    widths, large = candidates.widths.copy(), large_terms(candidates)
    widths[large] = (widths.sum() - widths[large].sum() + 1) * 2 ** (len(large) - 1)
    return replace(candidates, starts=np.cumsum([1, *widths]))


@dataclass(frozen=True)
class Span:
    """Of the ones and some terms, on a sample.

    Less their `means`, the `kept` columns have the Gram matrix rootᵀ·root. The rest are aliased.
    """

    kept: Ints
    aliased: Ints
    root: Floats
    means: Floats
    factor: Floats

    @classmethod
    def of(cls, factor: Floats, columns: Ints, noise: Floats) -> "Span":
        """The factor's first dimension holds the means."""
        centred = factor[columns, 1:]
        lengths = np.sqrt(row_squares(centred))
        lengths[lengths <= noise[columns]] = np.inf
        centred /= lengths[:, None]
        r, pivots, rank, _ = linalg.lapack.dpstrf((centred @ centred.T).T, tol=ALIASED)
        kept, aliased = np.split(pivots - 1, [rank])
        root = np.asfortranarray(r[:rank, :rank] * lengths[kept])
        return cls(columns[kept], columns[aliased], root, factor[:, 0] / factor[0, 0], factor)

    def effects(self, targets: Ints) -> Floats:
        """The coefficients of all Z's columns in the fit of each of these."""
        centred, effects = self.factor[:, 1:], np.zeros((len(self.factor), len(targets)))
        for _ in range(2 * bool(len(self.kept))):  # The second step wins back Cholesky's digits.
            products = (centred @ (centred[targets].T - centred.T @ effects))[self.kept]
            effects[self.kept] += linalg.cho_solve((self.root, False), products, check_finite=False)
        effects[0] = self.means[targets] - self.means @ effects
        return effects

    def orthonormal(self, effects: Floats) -> Floats:
        """Combinations of Z's columns that are centred and orthonormal, and span these effects."""
        axes = np.linalg.qr(np.triu(self.root) @ effects[self.kept]).Q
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
        """Times a row of Z on both sides, this is the row's leverage beyond that of the ones."""
        inverse = np.zeros((len(self.factor),) * 2)
        if len(self.kept):
            upper = np.triu(linalg.lapack.dpotri(self.root)[0])
            inverse[np.ix_(self.kept, self.kept)] = upper + np.triu(upper, 1).T
        inverse[0] = inverse[:, 0] = -inverse @ self.means
        inverse[0, 0] = -inverse[0, 1:] @ self.means[1:]
        return inverse


@dataclass(frozen=True)
class Compression:
    """On the sample that `factor` stands for. A set of large terms is numbered by its bits."""

    whole: Problem
    factor: Floats
    _inverses: dict[int, Floats] = field(default_factory=dict)

    @cached_property
    def terms(self) -> Ints:
        return large_terms(self.whole.candidates)

    def sets_in(self, models: Bools) -> Ints:
        """Each model's set of large terms."""
        return np.asarray(models[..., self.terms] @ 2 ** np.arange(len(self.terms)))

    @cached_property
    def spans(self) -> dict[int, Span]:
        """Of each set but the empty one."""
        whole, spans = self.whole, {}
        for number, model in enumerate(self._sets[1:], 1):
            whole.progress(number, len(self._sets))
            columns = whole.candidates.columns(model)
            spans[number] = Span.of(self.factor, columns, whole.columns.aliased)
        return spans

    @cached_property
    def mix(self) -> Floats:
        """Z times this is the compressed Z."""
        candidates, (others, places) = self._candidates, self.others
        mix = np.zeros((len(self.factor), candidates.starts[-1] + 1))
        mix[others, places] = 1.0
        effects = {number: span.effects(others[1:]) for number, span in self.spans.items()}
        for bit, term in enumerate(self.terms):
            own = np.hstack([effects[number] for number in effects if number >> bit & 1])
            if len((span := self.spans[1 << bit]).kept):
                own = span.orthonormal(own + span.free_directions @ -own[span.aliased])
                mix[:, candidates.starts[term] :][:, : own.shape[1]] = own
        return mix

    @cached_property
    def others(self) -> tuple[Ints, Ints]:
        """The columns that stay as they are: their places in Z, and in the compressed Z."""

        def places(terms: Candidates) -> Ints:
            return np.concatenate(([0], terms.columns(~self._sets[-1]), terms.starts[-1:]))

        return places(self.whole.candidates), places(self._candidates)

    @cached_property
    def problem(self) -> Problem:
        """With the stand-ins. Its `data` are still the whole problem's, and must not be read."""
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
        """What each model's large terms have beyond their stand-ins."""
        return np.asarray(self._hidden_ranks[self.sets_in(models)])

    def hidden_inverse(self, number: int) -> Floats:
        """The part of a set's (ZᵀZ)⁻¹ in the directions that have no stand-in."""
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
        """For each set, Z times this is an orthonormal basis of its stand-ins."""
        shown = {}
        for number in self.spans:
            columns = self._candidates.columns(self._sets[number])
            axes, lengths, _ = np.linalg.svd(self.problem.factor[columns], full_matrices=False)
            real = lengths > COLLINEAR
            shown[number] = self.mix[:, columns] @ (axes[:, real] / lengths[real])
        return shown

    @cached_property
    def _sets(self) -> Bools:
        count = len(self.terms)
        models = np.zeros((2**count, len(self._candidates)), np.bool_)
        models[:, self.terms] = np.arange(2**count)[:, None] >> np.arange(count) & 1
        return models

    @cached_property
    def _candidates(self) -> Candidates:
        return compressed_candidates(self.whole.candidates)
