"""From a design to the fitters that choose and predict, on all its rows or on some."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from modelsieve.design import Design
from modelsieve.design.dependence import cluster_codes, shares_periods
from modelsieve.kinds.fit.estimating.estimation import Estimate, estimate, swept, unswept
from modelsieve.kinds.select.few_groups import degrees_of_freedom, few_groupings
from modelsieve.stats.fitters.gaussian.compressed import CompressedFitter, least_squares_fitter
from modelsieve.stats.fitters.gaussian.compression import is_compressible
from modelsieve.stats.fitters.gaussian.fitter import GaussianFitter
from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.fitters.likelihood.factor import FactorFitter
from modelsieve.stats.fitters.likelihood.fitter import LikelihoodFitter
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.data import Data, with_response
from modelsieve.stats.linear.whitening import (
    Occasions,
    SharedState,
    estimate_in_turn,
    whiten_in_turn,
)
from modelsieve.stats.resampling import Split, Splitter, splitter_for
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.fitter import Fitter, Tick
from modelsieve.stats.search.plan import Plan
from modelsieve.stats.search.samples import Samples
from modelsieve.stats.search.scoring import Scorer
from modelsieve.stats.search.stepwise import descend
from modelsieve.stats.search.study import Dispersion, Study

_LEVELS_TO_HOLD_OUT = 20


def is_dependent(design: Design) -> bool:
    """Say whether rows are whitened for being related. Coupled rows cannot be, and are not."""
    is_related = design.clusters is not None or design.times is not None
    return is_related and not design.family.couples_rows


def searches_the_likelihood(design: Design) -> bool:
    """Return whether models are compared by their own likelihood, not by least squares.

    Clusters, time order and fixed effects need least squares, on a working response if need be.
    So does a likelihood that is not convex, whose fits could prove nothing.
    """
    needs_least_squares = is_dependent(design) or design.absorbed or not design.family.is_convex
    return not (design.family.is_least_squares or needs_least_squares)


def _has_large_factor(design: Design, candidates: Candidates) -> bool:
    """Return whether the widest term is a factor that a likelihood should eliminate."""
    if design.family.couples_rows or not is_compressible(candidates, design.n_rows):
        return False
    widths, terms = np.diff(design.encoding.starts), design.encoding.terms
    return all(v.levels for t in np.flatnonzero(widths == widths.max()) for v in terms[t])


def chooser_class(design: Design, candidates: Candidates) -> type[Fitter]:
    """Return the class of the fitter that will search this design."""
    if searches_the_likelihood(design):
        return FactorFitter if _has_large_factor(design, candidates) else LikelihoodFitter
    return CompressedFitter if is_compressible(candidates, design.n_rows) else GaussianFitter


def splitter_of(design: Design) -> Splitter:
    """Return how the design's rows are split.

    The swept rows of one absorbed level mirror each other, so small levels are held out whole.
    """
    clusters, absorbed = design.clusters, design.absorbed
    if absorbed and not is_dependent(design) and max(absorbed.sizes) >= _LEVELS_TO_HOLD_OUT:
        clusters = absorbed.codes[np.argmax(absorbed.sizes)]
    if design.encoding.classes and clusters is None and design.times is None:
        clusters = design.by_line(np.arange(design.n_rows))  # A row's lines stay together.
    strata = None if design.trials is not None else design.family.strata(design.y)
    return splitter_for(design.n_lines, clusters, design.times, strata)


def _occasions(design: Design) -> tuple[Occasions, ...]:
    """Return the rows that share errors: each unit's, then a second cluster's or a period's."""
    n, times = design.n_rows, design.times
    units = cluster_codes(design.cells, design.series) if design.series else design.clusters
    own = replace(Occasions.of(n, units, times), levels_fitted=design.series is not None)
    if (others := design.dependence.second_clusters) is not None:
        return own, Occasions.of(n, others, None)
    if units is None or times is None or design.dependence.time in design.fixed_effects:
        return (own,)
    return (own, Occasions.of(n, None, times)) if shares_periods(times) else (own,)


def _panel_terms(design: Design) -> Bools:
    """Return which terms are a panel's units or time.

    The pilot must hold them, or their effects would pass for correlated errors.
    """
    is_panel = design.series is not None or design.clusters is not None
    keys = (design.series, design.dependence.time) if is_panel else ()
    terms = design.encoding.terms
    return np.array(
        [len(term) == 1 and term[0].subject in keys and not term[0].curve for term in terms],
        np.bool_,
    )


@dataclass(frozen=True)
class Pilot:
    """A Pilot is a sparse first fit, which gives the working response and the correlation."""

    fitted: Estimate
    correlations: tuple[SharedState, ...]


@dataclass(frozen=True)
class SearchData:
    """A SearchData holds a design, in the search's order of terms, and fits it on any rows."""

    design: Design
    candidates: Candidates
    samples: Samples
    tick: Tick
    occasions: tuple[Occasions, ...] = ()
    pilot: Pilot | None = None

    @classmethod
    def of(cls, design: Design, candidates: Candidates, tick: Tick) -> Self:
        rows = cls(design, candidates, Samples(splitter_of(design)), tick)
        if is_dependent(design):
            rows = replace(rows, occasions=_occasions(design))
        elif design.family.is_least_squares or searches_the_likelihood(design):
            return rows
        # Unwhitened, noise would pass for signal. So start from the kept terms, and then improve.
        rows = rows.piloted_by(candidates.smallest)
        return rows.piloted_by(sparse_model(rows.study.chooser))

    def divided(
        self, splits: Sequence[Split], keys: range, *, with_replacement: bool = False
    ) -> tuple[Self, Study]:
        """Return the study of these training rows, one split at a time if the design learns."""
        rows = self
        if self.design.learns:
            (split,) = splits
            rows = replace(self, design=self.design.relearnt(split.train))
        return rows, rows.study.divided(splits, keys, with_replacement=with_replacement)

    @property
    def takes_batches(self) -> bool:
        design = self.design
        return self.samples.splitter.keeps_sizes and not design.learns and design.absorbed is None

    @cached_property
    def study(self) -> Study:
        design, weights = self.design, self.design.prior_weights
        predictor: Fitter
        if design.family.is_least_squares or design.absorbed is not None:
            predictor = self.least_squares(self.working)
        else:
            kind = FactorFitter if _has_large_factor(design, self.candidates) else LikelihoodFitter
            family = self.pilot.fitted.family if self.pilot else design.family
            predictor = kind.of(
                design.data, design.y, family, self.candidates,
                self.samples, self.tick, offset=design.offset, trials=design.trials,
            )  # fmt: skip
        chooser = predictor
        if self.occasions and self.pilot:
            chooser = self.least_squares(*self.whitened(self.working))
        elif self.pilot and design.absorbed is None:
            chooser = self.least_squares(self.working)
        weights = np.ones(design.n_lines) if weights is None else weights
        term_df = partial(degrees_of_freedom, design.plain) if few_groupings(design.plain) else None
        return Study(
            chooser, predictor, weights, self._dispersion, self._groups, design.row_counts, term_df
        )

    @cached_property
    def working(self) -> Data:
        """The least-squares problem of all the columns, clear of any absorbed effects."""
        design = self.design
        if not design.family.is_least_squares:
            return swept(design, self.unswept_working)
        if design.learns and not (design.large_terms or design.absorbed):
            return Data.of(design.x, design.y, design.weights)  # Imputed once, for every pass.
        return design.data

    @cached_property
    def unswept_working(self) -> Data:
        design = self.design
        if self.pilot is None or self.pilot.fitted.glm is None:
            return unswept(design)
        family, eta = self.pilot.fitted.family, self.pilot.fitted.glm.eta
        errors, weights = family.working(design.y, eta, design.prior_weights)
        target = eta + errors - (0.0 if design.offset is None else design.offset)
        return replace(with_response(unswept(design), target), weights=weights)

    def held_out_eta(self, estimates: Floats, test: Ints) -> Floats:
        """Return the linear predictors, as test rows by models.

        A row has no say in the absorbed effects of its own levels.
        """
        design = self.design
        if design.absorbed is None:
            rising = np.argsort(test, kind="stable")
            eta = np.empty((len(test), len(estimates)))
            eta[rising] = estimates[:, 0] + design.times_columns(estimates[:, 1:].T, test[rising])
        else:
            x, swept_y, y, leverage = self._swept_values
            eta = estimates[:, 0] + x[test] @ estimates[:, 1:].T
            eta = y[test, None] - (swept_y[test, None] - eta) / (1 - leverage[test, None])
        return np.asarray(eta if design.offset is None else eta + design.offset[test, None])

    @cached_property
    def _swept_values(self) -> tuple[Floats, Floats, Floats, Floats]:
        design = self.design
        assert design.absorbed is not None
        values, y = whole(self.working), whole(self.unswept_working)[:, -1]
        leverage = design.absorbed.held_out_leverage(self.working.weights)
        return values[:, :-1], values[:, -1], y, leverage

    def piloted_by(self, model: Bools) -> Self:
        """Return the same rows with this model as their pilot, beside a panel's own terms."""
        design = self.design.subset(np.flatnonzero(model | _panel_terms(self.design)).tolist())
        fitted = estimate(design, progress=lambda *_: self.tick())
        correlations = estimate_in_turn(
            fitted.data, fitted.triangle, fitted.solution, self.occasions
        )
        return replace(self, pilot=Pilot(fitted, correlations))

    def whitened(self, data: Data) -> tuple[Data, float]:
        """Whiten these rows by the pilot's correlations, and return their log determinant too."""
        assert self.pilot is not None
        steps = zip(self.occasions, self.pilot.correlations, strict=True)
        coded = is_compressible(self.candidates, self.design.n_rows)
        return whiten_in_turn(data, steps, keep_codes=coded)

    def least_squares(self, data: Data, log_weights: float | None = None) -> GaussianFitter:
        """Return the fitter of the candidates, whose columns the data hold."""
        absorbed_df = self.design.absorbed.df if self.design.absorbed else 0
        if self.design.row_counts is not None:
            absorbed_df += self.design.n_rows - round(self.design.counted_rows)
            log_weights = log_weights or 0.0
        tick = self.tick  # A closure over these rows would keep each fold's copy alive.
        problem = ReducedProblem.of(
            data, self.candidates, lambda *_: tick(), log_weights=log_weights,
            absorbed_df=absorbed_df,
        )  # fmt: skip
        return least_squares_fitter(problem, self.samples, self.tick)

    @property
    def _dispersion(self) -> Dispersion:
        design = self.design
        if not searches_the_likelihood(design) or design.family.has_dispersion:
            return "free"
        is_fixed = design.trials is None and design.family.fixes_variance(design.y)
        return "one" if is_fixed else "at_least_one"

    @property
    def _groups(self) -> Ints | None:
        """Clusters, or stretches of time that are long enough to be nearly independent."""
        clusters, times = self.design.clusters, self.design.times
        if clusters is not None or times is None:
            return clusters
        return np.asarray(times // round((times.max() + 1) ** (1 / 3)))


def sparse_model(fitter: Fitter) -> Bools:
    """Make a quick and cautious choice: forward by the extended BIC."""
    return np.asarray(
        descend(Scorer(fitter, Plan("forward", ("ebic",))), "ebic", "forward").path[-1]
    )


def whole(data: Data) -> Floats:
    """Return [X y] as one matrix."""
    values = np.empty((data.n_rows, data.n_columns + 1), order="F")
    data.fill(values, slice(0, data.n_rows))
    return values
