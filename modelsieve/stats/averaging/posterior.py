"""The posterior over all models of a least-squares problem, and over their coefficients."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from modelsieve.stats.averaging.prior import Shapes, log_marginals
from modelsieve.stats.averaging.space import ModelSpace, WeightedModels, sweep_flops
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.sweep import Moments, add_moments
from modelsieve.stats.search.fitter import Compressed, LeastSquares

_OVERWHELMING = 50.0
"""Log odds that leave no doubt: an effect of about ten standard errors, which nothing replaces."""

_SHORT_RUN = 100
_MOST_ROUNDS = 4
_MOST_COLUMNS = 2_100
_LEAST_WEIGHT = 0.002


class Precision(NamedTuple):
    """A Precision says how hard to work: up to `enumerated` terms are weighed exactly.

    More are sampled, for as many sweeps as `flops` pay for.
    """

    enumerated: int
    fewest_sweeps: int
    most_sweeps: int
    flops: float

    def sweeps(self, fitter: LeastSquares, rank: int) -> int:
        affordable = self.flops / sweep_flops(fitter, rank)
        return int(min(max(affordable, self.fewest_sweeps), self.most_sweeps))


FOR_EVIDENCE = Precision(enumerated=14, fewest_sweeps=400, most_sweeps=1_500, flops=2e9)
FOR_PREDICTION = Precision(enumerated=7, fewest_sweeps=30, most_sweeps=_SHORT_RUN, flops=5e7)


@dataclass(frozen=True)
class Posterior:
    """A Posterior holds weighted models, and the moments of their coefficients.

    `log_odds` are by term, and `no_evidence` is what they would be if the term fitted nothing.

    The moments cover the `terms` that have any weight to speak of: the intercept, at X = `centre`,
    and then those terms' `columns` of [1 X]. `support` is the weight of the models that estimate a
    column, and `variance` the errors' own.
    """

    models: Bools
    weights: Floats
    log_odds: Floats
    no_evidence: Floats
    terms: Bools
    columns: Ints
    centre: Floats
    mean: Floats
    covariance: Floats
    support: Floats
    variance: float
    df: float

    def estimates(self, n_columns: int) -> Floats:
        """Return the mean coefficients of all of [1 X], on the data's own scale."""
        every = np.zeros(n_columns + 1)
        every[self.columns], every[0] = self.mean[1:], self.mean[0] - self.centre @ self.mean[1:]
        return every


def posterior(
    fitter: LeastSquares,
    shapes: Shapes,
    starts: Bools,
    variance: float | None,
    precision: Precision,
    random: np.random.Generator,
) -> Posterior:
    """Weigh all the models, given good ones to start at, and the errors' `variance` if known.

    One g serves all the coefficients, so a huge effect would make every modest one look like
    nothing (the conditional Lindley paradox; Som, Hans and MacEachern, 2016). Terms that a short
    run finds overwhelming are therefore fixed, as kept terms are.
    """
    if compressed := fitter.compressed:
        small = posterior(compressed.fitter, shapes, starts, variance, precision, random)
        return _expanded(
            small, fitter, compressed, for_intervals=precision.most_sweeps > _SHORT_RUN
        )
    candidates, fits = fitter.candidates, fitter.fit(starts)
    space = ModelSpace(fitter, candidates.smallest, variance, shapes)
    perfect = fits.deviance[0] <= fitter.perfect_deviance
    perfect &= fits.rank[0] < fitter.saturated_rank[0]
    if variance is None and perfect.any():
        return _certain(replace(space, fixed=starts[perfect][fits.rank[0, perfect].argmin()]))
    sweeps = precision.sweeps(fitter, min(int(fits.rank[0, 0]), fitter.width))
    log_odds = np.full(len(candidates), np.inf)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        if space.fixed_fit[1] <= fitter.perfect_deviance or not space.n_free:
            return _certain(space)
        few = space.n_free <= precision.enumerated
        short = min(sweeps, _SHORT_RUN)
        weighed = space.enumerated() if few else space.sampled(starts[:1], short, random)
        sure = (weighed.least_log_odds > _OVERWHELMING) & ~space.fixed
        if not sure.any() or not rounds_left:
            break
        log_odds[sure] = weighed.least_log_odds[sure]
        space = replace(space, fixed=candidates.with_parents((space.fixed | sure)[None])[0])
    if not few and sweeps > _SHORT_RUN:
        weighed = space.sampled(starts, sweeps, random)
    return _summarise(space, weighed, np.where(space.fixed, log_odds, weighed.log_odds), starts[0])


def _expanded(
    small: Posterior, fitter: LeastSquares, compressed: Compressed, *, for_intervals: bool
) -> Posterior:
    """Carry the posterior of a compressed problem over to the fitter's own columns."""
    factor = fitter.factors[0]
    columns = fitter.candidates.columns(small.terms)
    mix = np.zeros((len(columns) + 1, len(small.columns) + 1))
    mix[0, 0], mix[1:, 1:] = 1.0, compressed.mix[np.ix_(columns, small.columns)]
    support = ((mix[1:, 1:] != 0) * small.support).max(axis=1, initial=0)
    covariance = mix @ small.covariance @ mix.T
    if for_intervals:
        omitted = compressed.omitted_inverse(small.models, small.weights)
        covariance[1:, 1:] += small.variance * omitted[columns][:, columns]
    means = factor[columns] @ factor[0] / (factor[0] @ factor[0])
    centre = fitter.shift[columns] + means
    # A level that the sample lacks is predicted as an average one. The baseline's effect is 0.
    mean, owners = mix @ small.mean, fitter.candidates.owners(columns)
    for own in owners == compressed.terms[:, None]:
        absent = own & (support == 0) & np.isclose(centre, 0)
        mean[1:][absent] = mean[1:][own].sum() / (np.count_nonzero(own & ~absent) + 1)
    return replace(
        small, columns=columns, centre=centre, mean=mean, covariance=covariance,
        support=support,
    )  # fmt: skip


def _certain(space: ModelSpace) -> Posterior:
    """Return the posterior where only the fixed terms' model is left, or it fits perfectly."""
    model = space.fixed
    log_odds = np.where(model, np.inf, -np.inf)
    weighed = WeightedModels(model[None], np.ones(1), np.ones(1), log_odds, log_odds)
    return _summarise(space, weighed, log_odds, model)


def _summarise(
    space: ModelSpace, weighed: WeightedModels, log_odds: Floats, reported: Bools
) -> Posterior:
    """Return the posterior of these weighted models. Its moments cover the `reported` terms."""
    fitter, prior, (fixed_coefficients, _, _) = space.fitter, space.prior, space.fixed_fit
    candidates, models, weights = fitter.candidates, weighed.models, weighed.weights
    shares = np.einsum("k,kt->t", weights, models) + reported
    order = np.argsort(-shares, kind="stable")
    terms = shares >= _LEAST_WEIGHT
    terms[order] &= candidates.widths[order].cumsum() <= _MOST_COLUMNS
    columns = candidates.columns(terms)
    place_of = np.full(len(space.lengths), -1)
    place_of[columns - 1] = np.arange(len(columns))

    unshrunk = log_marginals(prior, weighed.rss, space.columns_in(models))[1]
    variances = (weighed.rss + (1 - weighed.rss) * unshrunk) / max(prior.df - 2, 1)
    if prior.variance:
        variances[:] = prior.variance
    sums = _moments(space, models, weights, 1 - unshrunk, variances * (1 - unshrunk), place_of)
    # The g-prior shrinks only what lies beyond the fixed terms, whose variance gets the rest back.
    rest = np.array([weights @ (variances * unshrunk)])
    sums.second[:] += _moments(
        space, space.fixed[None], np.ones(1), np.zeros(1), rest, place_of
    ).second

    scale, shift = space.lengths[-1] / space.lengths[columns - 1], fitter.shift
    variance, ones = float(weights @ variances) * space.lengths[-1] ** 2, fitter.factors[0, 0]
    covariance = np.zeros((len(columns) + 1, len(columns) + 1))
    covariance[0, 0] = variance / (ones @ ones)
    covariance[1:, 1:] = (sums.second - np.outer(sums.first, sums.first)) * np.outer(scale, scale)
    shapes = prior.shapes
    sizes = models[:, : shapes.n_listed].sum(axis=1) - candidates.kept
    size, free = weights @ sizes, np.count_nonzero(prior.by_size > -np.inf) - 1
    prior_odds = np.full(len(candidates), min(np.log((size + 0.5) / (free - size + 0.5)), 0))
    pairs = shapes.partners[:, 0] >= 0
    prior_odds[pairs] = shapes.log_steps[pairs] + np.diff(shapes.by_pairs[:2])
    return Posterior(
        models=models,
        weights=weights,
        log_odds=log_odds,
        no_evidence=prior_odds + prior.ranks / 2 * (weights @ np.log(unshrunk)),
        terms=terms,
        columns=columns,
        centre=(shift + space.means)[columns],
        mean=np.append(
            shift[-1] + space.means[-1], fixed_coefficients[columns] + sums.first * scale
        ),
        covariance=covariance,
        support=sums.support,
        variance=variance,
        df=np.inf if prior.variance else prior.df,
    )


def _moments(
    space: ModelSpace,
    models: Bools,
    weights: Floats,
    shrinkage: Floats,
    variances: Floats,
    place_of: Ints,
) -> Moments:
    count = np.count_nonzero(place_of >= 0)
    sums = Moments(np.zeros(count), np.zeros(count), np.zeros((count, count)))
    for some in np.array_split(np.arange(len(models)), 1 + len(models) * count // 10_000):
        space.fitter.tick()
        own = models[some], weights[some], shrinkage[some], variances[some]
        add_moments(space.gram, space.swept, *own, place_of, sums)
    return sums
