"""Each term's probability of mattering, and intervals that allow for the search.

The posterior takes errors to be normal, equal in variance and independent, or a likelihood to be
quadratic. Where that overstates a term's evidence by a factor, its log odds are scaled back toward
those of no evidence, and its interval widens to match.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from modelsieve.stats.averaging.posterior import (
    FOR_EVIDENCE,
    FOR_PREDICTION,
    Posterior,
    Precision,
    posterior,
)
from modelsieve.stats.averaging.prior import Shapes, no_shapes
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.resampling import stream
from modelsieve.stats.search.fitter import LeastSquares
from modelsieve.stats.search.study import Study

_STREAM = 2**34
_WORTH_A_REFIT = 0.2
_NEAR_COPY, _COPY = 0.6, 0.9999
_MOST_SHARED = 0.9
"""A term that is more probable than this shares its evidence with no copy."""
_LARGEST_SET = 12


class NearCopies(NamedTuple):
    """NearCopies are terms of which at least one matters, with this probability."""

    terms: Ints
    probability: float


@dataclass(frozen=True)
class Evidence:
    """Evidence holds each term's probability of mattering, and the posterior behind it.

    `inflation` multiplies a term's variances, and intervals are Student's on `df`, or a term's own
    `term_df` if that is less. Where a term is `trusted`, the posterior's weights need little
    correction. `likely` is one model that stands for them all. These cover the `shapes` too, each
    as a term.
    """

    fitter: LeastSquares
    posterior: Posterior
    probabilities: Floats
    inflation: Floats
    df: float
    trusted: Bools
    likely: Bools
    shapes: Shapes
    term_df: Floats
    tempering: float
    """How many times over a likelihood's quadratic promised impossible gains, or else 1."""

    @cached_property
    def in_any_shape(self) -> Floats:
        """Each listed term's probability of mattering, on its own or as a partner in a pair."""
        own, partners = self.posterior, self.shapes.partners
        chances = self.probabilities[: self.shapes.n_listed].copy()
        upheld = self._upheld.clip(max=1)
        for term in np.unique(partners[partners >= 0]):
            pairs = (partners == term).any(axis=1)
            paired = (own.models[:, pairs] * upheld[pairs]).max(axis=1)
            alone = own.models[:, term] * upheld[term]
            total = chances[term] + own.weights @ np.maximum(paired - alone, 0)
            chances[term] = min(max(total, self.probabilities[pairs].max()), 1)
        return chances

    @property
    def covariance(self) -> Floats:
        scale = np.sqrt(np.append(1.0, self.inflation[self._owners]))
        return np.asarray(self.posterior.covariance * np.outer(scale, scale))

    @property
    def conditional_means(self) -> Floats:
        """The mean of each of the posterior's columns, over the models that estimate it."""
        support = self.posterior.support
        return np.asarray(self.posterior.mean[1:] / np.where(support > 0, support, np.nan))

    def restated(self, matrix: Floats | None) -> "Evidence":
        """Return the evidence for the coefficients `matrix`·β, for a matrix over X's columns.

        A term must be in every model that has a term whose coefficients it takes on.
        """
        if matrix is None:
            return self
        own, at = self.posterior, self.posterior.columns - 1
        mix = np.eye(len(own.mean))
        mix[1:, 1:] = matrix[np.ix_(at, at)]
        moved = replace(
            own,
            centre=np.asarray(np.linalg.solve(mix[1:, 1:].T, own.centre), np.float64),
            mean=mix @ own.mean,
            covariance=mix @ own.covariance @ mix.T,
        )
        return replace(self, posterior=moved)

    def intervals(self, confidence: float, *, if_in: bool = False) -> Floats:
        """Return lower and upper ends, for the data's intercept and the posterior's columns.

        A coefficient is 0 if its term does not matter, and else is taken to be Student's. The
        interval `if_in` is that of the second case alone.
        """
        own, covariance, tail = self.posterior, self.covariance, (1 - confidence) / 2
        support = np.where(own.support > 0, own.support, np.inf)
        means = np.nan_to_num(self.conditional_means)
        squares = (own.covariance.diagonal()[1:] + own.mean[1:] ** 2) / support
        variances = np.maximum(squares - means**2, 0) * self.inflation[self._owners]
        variances = np.where(own.support > 1 - 1e-9, covariance.diagonal()[1:], variances)
        origin = np.append(1.0, -own.centre)
        means = np.r_[origin @ own.mean, means]
        variances = np.r_[origin @ covariance @ origin, variances]
        scales = np.sqrt(np.maximum(variances, 1e-200) * (1 - 2 / max(own.df, 3)))
        chances = np.maximum(np.append(1.0, self.probabilities[self._owners]), 1e-300)
        chances = np.ones(len(chances)) if if_in else chances
        df = np.append(self.df, np.minimum(self.term_df[self._owners], self.df))

        def lower_end(means: Floats) -> Floats:
            below = chances * special.stdtr(df, -means / scales)
            share = np.where(below >= tail, tail, tail - (1 - chances)) / chances
            ends = means + scales * special.stdtrit(df, share.clip(1e-300, 1 - 1e-16))
            return np.where((below >= tail) | (below + 1 - chances < tail), ends, 0.0)

        return np.array([lower_end(means), 0.0 - lower_end(-means)])

    def with_near_copies(self, shape: int) -> float:
        """Return the probability of a likely shape, or of a near-copy that takes turns with it."""
        own = self.posterior
        copies = _copies_of(self.fitter, own, shape, _NEAR_COPY) & ~self.likely
        copies[: self.shapes.n_listed], copies[shape] = False, True
        return _chance_of_any(own, copies) * min(float(self._upheld[shape]), 1)

    @cached_property
    def _upheld(self) -> Floats:
        """Each term's probability over what it was before the corrections."""
        return self.probabilities / np.maximum(special.expit(self.posterior.log_odds), 1e-300)

    def alternatives(self, sure: Bools, fdr: float) -> list[NearCopies]:
        """Return sets of correlated listed terms that can be relied on together, but none alone."""
        models, weights, found = self.posterior.models, self.posterior.weights, []
        chances, open_ = self.probabilities, ~self.fitter.candidates.smallest
        open_[: len(sure)] &= ~sure
        open_[len(sure) :] = False
        open_ &= self.posterior.terms & (chances > 0.01) & self.trusted
        for seed in np.argsort(-chances)[: np.count_nonzero(chances > 1 / _LARGEST_SET)]:
            if not open_[seed]:
                continue
            correlations = _correlations(self.fitter, self.posterior, seed)
            near = self._owners[(correlations >= _NEAR_COPY) & open_[self._owners]]
            if chances[near].sum() < 1 - fdr:
                continue
            members, missed = [int(seed)], weights * ~models[:, seed]
            while missed.sum() > fdr and len(members) < _LARGEST_SET:
                gains = missed @ models[:, near]
                if gains.max(initial=0) < 0.01:
                    break
                members.append(int(near[gains.argmax()]))
                missed = missed * ~models[:, members[-1]]
            if missed.sum() <= fdr and len(members) > 1:
                found.append(NearCopies(np.array(members), float(1 - missed.sum())))
                open_[members] = False
        return found

    @cached_property
    def _owners(self) -> Ints:
        return self.fitter.candidates.owners(self.posterior.columns)


def weigh_evidence(
    study: Study,
    starts: Bools,
    seed: int,
    shapes: Shapes | None = None,
    precision: Precision | None = None,
) -> Evidence:
    """Weigh all models on all the rows. A likelihood is made quadratic at `starts[0]`."""
    fitter, shapes = study.chooser.linearised(starts[0]), shapes or no_shapes(starts.shape[1])
    variance = _known_variance(study, fitter, starts[0])

    def weighed(variance: float | None) -> tuple[Posterior, Bools]:
        own = posterior(
            fitter, shapes, starts, variance, precision or FOR_EVIDENCE, stream(seed, _STREAM)
        )
        return own, fitter.candidates.with_parents(_likely_model(fitter, own)[None])[0]

    (own, likely), tempering = weighed(variance), 1.0
    if variance and (tempering := _overpromise(study, fitter, starts[0], likely)) > 1:
        own, likely = weighed(variance * tempering)
    # The mean of a yes or no fixes its variance, so among independent rows none is unequal.
    is_exact = study.dispersion == "one" and study.groups is None and study.row_counts is None
    inflation = np.ones(len(likely)) if is_exact else fitter.design_effects(likely, study.groups)
    if study.row_counts is not None:  # The weights' own unevenness is in the count of rows.
        inflation = np.maximum(inflation / study.unevenness, 1.0)
    overstated = inflation.copy()
    if study.chooser is not fitter:
        overstated *= _quadratic_over_true(study, fitter, starts[0], own, variance, tempering)
    # A term may be in only for the sake of a rung above it, whose doubts it then shares.
    children, parents = fitter.candidates.needs.T
    rungs = (children >= shapes.n_listed) & likely[children]
    np.maximum.at(overstated, parents[rungs], overstated[children[rungs]])
    finite = np.isfinite(own.log_odds)
    earned = np.where(finite, own.log_odds, 0.0) - own.no_evidence
    term_df = np.full(len(likely), np.inf) if study.term_df is None else study.term_df(likely)
    overstated *= _normal_over_student(2 * earned / overstated, term_df)
    scaled = own.no_evidence + earned / overstated + np.log(inflation) / 2
    scaled = np.where(overstated < 1, scaled, np.minimum(scaled, own.log_odds))
    probabilities = special.expit(np.where(finite & (overstated != 1), scaled, own.log_odds))
    trusted = inflation < 2
    shared = likely & (overstated > 1) & (special.expit(own.log_odds) < _MOST_SHARED)
    for term in np.flatnonzero(shared).tolist():
        if (copies := _copies_of(fitter, own, term, _COPY)).sum() > 1:
            # Each copy's odds are even, however strong the evidence. It is their sum that shrinks.
            earned = _statistic(fitter, likely, copies, variance) / 2 / overstated[term]
            together = special.expit(own.no_evidence[term] + earned + np.log(inflation[term]) / 2)
            kept = min(together / _chance_of_any(own, copies), 1.0)
            probabilities[copies] = kept * special.expit(own.log_odds[copies])
            trusted[copies] = kept > 0.99
    np.maximum.at(probabilities, parents, probabilities[children])
    df = own.df if study.groups is None else min(own.df, max(study.groups.max(), 2))
    return Evidence(
        fitter, own, probabilities, inflation, df, trusted, likely, shapes, term_df, tempering
    )


def average(study: Study, starts: Bools, seed: int) -> Posterior:
    """Return the posterior on one sample, only as precisely as predictions need."""
    fitter = study.chooser.linearised(starts[0])
    random = stream(seed, _STREAM + 1 + fitter.samples.keys[0])
    variance = _known_variance(study, fitter, starts[0])
    return posterior(
        fitter, no_shapes(starts.shape[1]), starts[:1], variance, FOR_PREDICTION, random
    )


def _known_variance(study: Study, fitter: LeastSquares, model: Bools) -> float | None:
    """Return the working response's variance, or None where it must be estimated.

    It is 1 where the likelihood fixes it, unless Pearson's statistic finds counts to vary more.
    """
    if study.dispersion == "free":
        return None
    fits = fitter.fit(model[None])
    n = fitter.n if study.row_counts is None else fitter.samples.n_rows * study.row_counts.mean()
    pearson = float(fits.deviance[0, 0] / max(n - fits.rank[0, 0], 1))
    return max(pearson, 1.0) if study.dispersion == "at_least_one" else 1.0


def _normal_over_student(squares: Floats, df: Floats) -> Floats:
    """Return each z² over the likelihood ratio that it earns as a t² on so few degrees."""
    ratios, few = np.ones(len(df)), np.isfinite(df) & (squares > 1)
    ratios[few] = squares[few] / (df[few] * np.log1p(squares[few] / df[few]))
    return ratios


def _overpromise(study: Study, fitter: LeastSquares, start: Bools, likely: Bools) -> float:
    """Return the quadratic's gain over the true one if it exceeds the whole deviance, and else 1.

    An outcome of chance p adds 1/p to Pearson's χ², but only 2 log(1/p) to the deviance. So one
    such row promises vast gains to all the terms that can bend toward it.
    """
    if study.chooser is fitter or np.array_equal(start, likely):
        return 1.0
    both = np.array([start, likely])
    quadratic, true = (own.fit(both).deviance[0] for own in (fitter, study.chooser))
    promised = quadratic[0] - quadratic[1]
    return float(promised / max(true[0] - true[1], 1.0)) if promised > true[0] + 1 else 1.0


def _quadratic_over_true(
    study: Study,
    fitter: LeastSquares,
    model: Bools,
    own: Posterior,
    variance: float | None,
    tempering: float,
) -> Floats:
    """Return each likely term's Wald or score statistic over its likelihood ratio.

    They part where events are few, and most of all for a term that separates the classes.
    """
    terms = np.flatnonzero((model | (special.expit(own.log_odds) > _WORTH_A_REFIT)) & own.terms)
    models, ratios = np.tile(model, (len(terms) + 1, 1)), np.ones(len(model))
    models[np.arange(1, len(models)), terms] ^= True
    quadratic, true = (f.fit(models).deviance[0] for f in (fitter, study.chooser))
    quadratic, true = np.abs(quadratic[1:] - quadratic[0]) / tempering, np.abs(true[1:] - true[0])
    unit = own.variance if variance is None else variance
    ratios[terms] = (quadratic + unit) / (true + unit)
    # Evidence is never raised for a term that shares it with a near-copy.
    earned = 2 * (own.log_odds - own.no_evidence)[terms]
    shared = terms[(earned + 2 < quadratic / max(unit, 1e-300) / 2) & (ratios[terms] < 1)]
    ratios[[term for term in shared if _copies_of(fitter, own, term, _NEAR_COPY).sum() > 1]] = 1.0
    return ratios


def _likely_model(fitter: LeastSquares, own: Posterior) -> Bools:
    """Return the terms more likely than not, and one of any near-copies that together are."""
    likely = own.log_odds > 0
    for term in np.flatnonzero(own.models[own.weights.argmax()] & own.terms & ~likely).tolist():
        copies = _copies_of(fitter, own, term, _NEAR_COPY)
        likely[term] = _chance_of_any(own, copies & ~likely) > 0.5 and copies.sum() > 1
    return likely


def _statistic(fitter: LeastSquares, model: Bools, terms: Bools, variance: float | None) -> float:
    """Return the likelihood ratio of the model against that without these terms."""
    less, more = fitter.fit(np.array([model & ~terms, model])).deviance[0]
    return float((less - more) / variance if variance else fitter.n * np.log(less / more))


def _chance_of_any(own: Posterior, terms: Bools) -> float:
    return max(float(own.weights @ own.models[:, terms].any(axis=1)), 1e-300)


def _copies_of(fitter: LeastSquares, own: Posterior, term: int, least: float) -> Bools:
    """Return the term, and those with a column correlated at `least` so much with its own."""
    copies = np.zeros(len(own.terms), np.bool_)
    copies[term] = True
    if own.terms[term]:
        close = own.columns[_correlations(fitter, own, term) >= least]
        copies[fitter.candidates.owners(close)] = True
    return copies


def _correlations(fitter: LeastSquares, own: Posterior, term: int) -> Floats:
    """Return each posterior column's largest absolute correlation with one of this term's."""
    centred = fitter.factors[0, own.columns, 1:]
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
    products = centred @ centred[fitter.candidates.owners(own.columns) == term].T
    return np.asarray(np.abs(products).max(axis=1))
