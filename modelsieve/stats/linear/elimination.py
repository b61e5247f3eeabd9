"""Dropping a fit's terms one at a time, by VIF or by |t|, with no return to the rows.

With β = A·c and (ZᵀZ)⁻¹ = A·Aᵀ, the model without a term has A and c with that term's rows of A
projected out.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress
from modelsieve.stats.linear.diagnostics import loss_without, variance_inflation
from modelsieve.stats.linear.least_squares import Solution, Triangle, solve
from modelsieve.stats.linear.matrix import row_squares
from modelsieve.stats.linear.tolerances import COLLINEAR


class DroppedTerm(NamedTuple):
    """A dropped term. `value` is infinite for one that the others determine exactly."""

    rule: Literal["aliased", "vif", "t"]
    term: int
    value: float


class Elimination:
    """The terms still in, and their fit. No VIF or |t| drops those that are `spared`.

    A `centring` restates the slopes, so that no product is blamed for its columns' far origins.
    """

    def __init__(
        self,
        triangle: Triangle,
        owners: Ints,
        parents: Sequence[Sequence[int]],
        progress: Progress,
        centring: Floats | None = None,
    ) -> None:
        self.progress = progress
        self.alive = np.ones(owners.max(initial=-1) + 1, bool)
        self.parents = {term: list(own) for term, own in enumerate(parents) if own}
        self.steps: list[DroppedTerm] = []
        self.spared: Sequence[int] = ()
        self.use(triangle, owners, centring)

    def use(self, triangle: Triangle, owners: Ints, centring: Floats | None) -> None:
        self.triangle, self.owners, self.centring = triangle, owners, centring
        self._solution: Solution | None = None

    @property
    def columns(self) -> Ints:
        return np.flatnonzero(self.alive[self.owners])

    def solved(self) -> Solution:
        if self._solution is None:
            self._solution = solve(self.triangle.subset(self.columns))
        return self._solution

    def report(self) -> None:
        self.progress(len(self.steps), len(self.alive) + 1)

    def drop_inflated(self, max_vif: float | None) -> None:
        """Drop terms until the model can be fitted, none is aliased and no VIF is too large."""
        if self.solved().df < 1:
            self._drop_surplus()
        fit = self._fit()
        while len(fit.owners):
            vif = np.where(self._free(sparing=fit.df >= 1), fit.vif(), 0.0)
            largest = vif.max()
            if fit.df >= 1 and largest <= (max_vif or np.inf) * (1 + 1e-12):
                break
            # Two terms alone always tie. The weaker goes, so that their order does not matter.
            tied = vif >= largest * (1 - 1e-9)
            term = vif.argmax() if tied.sum() == 1 else _last_least(np.where(tied, fit.t(), np.nan))
            fit = self._without(fit, DroppedTerm("vif", int(term), float(largest)))

    def drop_weak(self, min_t: float, refitted_t: Callable[[Ints], Floats] | None = None) -> None:
        """Drop the weakest term until every |t| is above `min_t`.

        `refitted_t` gives the |t| of some terms in their own fit, in place of least squares'.
        """
        fit = self._fit()
        while len(fit.owners):
            t = fit.t()
            if refitted_t is not None:
                terms = np.flatnonzero(self.alive)
                own = refitted_t(terms)
                t[terms] = np.where(np.isnan(own), t[terms], own)
            if not (free := self._free(sparing=True)).any():
                break
            t = np.where(free, t, np.nan)
            term = _last_least(t)
            if t[term] > min_t:
                break
            fit = self._without(fit, DroppedTerm("t", term, float(t[term])))

    def _free(self, sparing: bool = False) -> Bools:
        """Mark the terms that may go: those that no other needs, and if `sparing` not spared."""
        free = self.alive.copy()
        free[list(self.spared) if sparing else []] = False
        for term, parents in self.parents.items():
            if self.alive[term]:
                free[parents] = False
        return free

    def _drop(self, step: DroppedTerm) -> None:
        self.steps.append(step)
        self.alive[step.term] = False
        self._solution = None
        self.report()

    def _without(self, fit: "_Fit", step: DroppedTerm) -> "_Fit":
        self._drop(step)
        # An aliased level of a factor may count again once another term has left.
        return fit.without(step.term) if fit.full_rank else self._fit()

    def _fit(self) -> "_Fit":
        solution = self.solved()
        if self.centring is not None:
            solution = solution.restated(self.centring[np.ix_(self.columns, self.columns)])
        owners = self.owners[self.columns[solution.kept[1:]]]
        sizes = np.bincount(owners, minlength=len(self.alive))
        for term in np.flatnonzero(self.alive & (sizes == 0))[::-1]:
            self._drop(DroppedTerm("aliased", int(term), math.inf))
        return _Fit(
            owners=owners,
            n_terms=len(self.alive),
            r=solution.r[1:, 1:],
            a=solution.r_inverse[1:, 1:],
            c=solution.r[1:, 1:] @ solution.shifted[1:],
            rss=solution.rss,
            noise=max(COLLINEAR**2 * solution.tss, self.triangle.rounding[-1] ** 2),
            df=solution.df,
            full_rank=len(owners) == len(self.columns),
        )

    def _drop_surplus(self) -> None:
        """Drop terms until there are fewer columns than rows.

        Every VIF is then infinite, yet they can be ranked. Under a vanishing ridge λ, VIFⱼ is about
        (1 − ℓⱼ)/λ, with ℓⱼ the leverage of column j in the row space of the standardised X. So the
        term of least leverage goes first.
        """
        spread, columns = self.triangle.spread[1:-1], self.columns
        columns = columns[spread[columns] > self.triangle.rounding[1:-1][columns]]
        owners, x = self.owners[columns], self.triangle.r[1:, columns + 1] / spread[columns]
        sizes = np.bincount(owners, minlength=len(self.alive))
        for term in np.flatnonzero(sizes > 1).tolist():
            u, singular, _ = np.linalg.svd(x[:, owners == term], full_matrices=False)
            x[:, owners == term] = 0.0
            x[:, np.flatnonzero(owners == term)[: len(singular)]] = u * (singular > COLLINEAR)
        _, singular, axes = np.linalg.svd(x, full_matrices=False)
        basis = axes[singular > COLLINEAR].T
        while np.count_nonzero(self.alive[owners]) >= self.triangle.n_rows:
            leverage = np.bincount(owners, row_squares(basis), len(sizes))
            eligible = self._free() & (sizes > 0)
            if not eligible.any():
                break
            term = _last_least(leverage / np.where(eligible, sizes, np.nan))
            self._drop(DroppedTerm("vif", term, math.inf))
            for j in np.flatnonzero(owners == term):
                row = basis[j].copy()
                basis[j] = 0.0
                if (rest := 1 - row @ row) > 1e-12:
                    basis += np.outer(basis @ row, row / (rest + math.sqrt(rest)))


class _Fit(NamedTuple):
    """A fit with slopes `a`·`c`. Each has a row of `a`, a column of `r` and one of `owners`."""

    owners: Ints
    n_terms: int
    r: Floats
    a: Floats
    c: Floats
    rss: float
    noise: float
    df: int
    full_rank: bool

    def vif(self) -> Floats:
        """Return each term's generalised VIF, to the power of one over its columns."""
        sizes = np.bincount(self.owners, minlength=self.n_terms)
        gvif = variance_inflation(self.r, self.a, self.owners, self.n_terms)
        return gvif ** (1 / np.maximum(sizes, 1))

    def t(self) -> Floats:
        """Return each term's √F, which for one column is |t|. A perfect fit has 0 or infinity."""
        sizes = np.bincount(self.owners, minlength=self.n_terms)
        loss = np.zeros(self.n_terms)
        loss[self.owners] = (self.a @ self.c) ** 2 / row_squares(self.a)
        for term in np.flatnonzero(sizes > 1):
            loss[term] = loss_without(self.r, self.a, self.c, self.owners == term)
        if self.rss <= self.noise:
            return np.where(loss > self.noise, np.inf, 0.0)
        return np.sqrt(loss / np.maximum(sizes, 1) * (self.df / self.rss))

    def without(self, term: int) -> "_Fit":
        basis, stay = self._basis(term), self.owners != term
        a, lost = self.a[stay], self.c @ basis
        a -= (a @ basis) @ basis.T
        return self._replace(
            owners=self.owners[stay],
            r=self.r[:, stay],
            a=a,
            c=self.c - basis @ lost,
            rss=self.rss + float(lost @ lost),
            df=self.df + len(lost),
        )

    def _basis(self, term: int | np.intp) -> Floats:
        rows = self.a[self.owners == term].T
        return rows / math.sqrt(np.vdot(rows, rows)) if rows.shape[1] == 1 else np.linalg.qr(rows).Q


def _last_least(values: Floats) -> int:
    """Return the position of the least value that is not NaN, or the last of several that tie."""
    return int(np.flatnonzero(values <= np.fmin.reduce(values) * (1 + 1e-9))[-1])
