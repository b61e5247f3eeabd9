"""The models that hold some fixed terms, weighed one by one or by sampling."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelsieve.stats.averaging.prior import (
    Prior,
    Shapes,
    g_grid,
    log_marginals,
    log_priors,
    size_prior,
)
from modelsieve.stats.averaging.sampler import Draws, sample
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear import sweep
from modelsieve.stats.search.fitter import FLOPS_PER_TICK, LeastSquares

_BURN_IN = 0.1
_RESAMPLED = 2_000


@dataclass(frozen=True)
class WeightedModels:
    """These are different `models` whose `weights` add up to 1, with each term's log odds.

    `rss` is a share of the fixed terms' own.
    """

    models: Bools
    weights: Floats
    rss: Floats
    log_odds: Floats
    least_log_odds: Floats


@dataclass(frozen=True)
class ModelSpace:
    """A ModelSpace holds the models that have the `fixed` terms, which must leave a residual.

    `variance` is the errors' own, if it is known.
    """

    fitter: LeastSquares
    fixed: Bools
    variance: float | None
    shapes: Shapes

    @cached_property
    def fixed_fit(self) -> tuple[Floats, float, int]:
        """The fixed terms' coefficients in the fitter's coordinates, their RSS and their rank."""
        fits = self.fitter.fit(self.fixed[None], coefficients=True)
        return fits.coefficients[0, 0], float(fits.deviance[0, 0]), int(fits.rank[0, 0])

    @cached_property
    def means(self) -> Floats:
        """The means of Z's columns on this sample."""
        factor = self.fitter.factors[0]
        return np.asarray(factor @ factor[0] / (factor[0] @ factor[0]))

    @cached_property
    def _standardised(self) -> tuple[Floats, Floats]:
        """X, and y less its fit on the fixed terms, lest digits be lost; and their lengths."""
        factor, coefficients = self.fitter.factors[0], self.fixed_fit[0]
        used, aliased = np.flatnonzero(coefficients), self.fitter.negligible
        return sweep.standardised(factor, aliased, -coefficients[used] @ factor[used])

    @property
    def lengths(self) -> Floats:
        return self._standardised[1]

    @cached_property
    def gram(self) -> sweep.Gram:
        return sweep.gram_of(self._standardised[0], self.fitter.candidates.starts - 1)

    @cached_property
    def swept(self) -> sweep.Swept:
        return sweep.unswept(self.gram, self.fitter.dimensions)

    @cached_property
    def prior(self) -> Prior:
        candidates, n, (_, rss, rank) = self.fitter.candidates, self.fitter.n, self.fixed_fit
        ranks, spare = self._ranks(), int(self.fitter.saturated_rank[0]) - rank - 2
        # Near saturation any response fits, so with too many columns a model takes half the rows.
        columns = int(ranks[~self.fixed].sum())
        room = spare if columns <= spare else min(spare, max(n // 2, 1))
        listed, needs = self.shapes.n_listed, candidates.needs
        free = int(np.count_nonzero(ranks[candidates.kept : listed]))
        by_size = np.full(len(candidates) + 2, -np.inf)
        by_size[candidates.kept :][: free + 1] = size_prior(free, max(1 - room / max(free, 1), 0))
        variance = (self.variance or 0.0) / max(rss, 1e-300)
        return Prior(
            self.fixed, ranks, max(room, 0), needs[needs[:, 0] < listed], by_size, *g_grid(n),
            float(max(n - rank, 1)), variance, self.shapes,
        )  # fmt: skip

    def columns_in(self, models: Bools) -> Ints:
        """Return each model's rank beyond that of the fixed terms."""
        return np.asarray(np.einsum("kt,t->k", models, self.prior.ranks * ~self.fixed))

    @property
    def n_free(self) -> int:
        return int(np.count_nonzero(self._free))

    def enumerated(self) -> WeightedModels:
        """Weigh every model exactly, and hand back a systematic sample of them."""
        prior, free = self.prior, np.flatnonzero(self._free)
        models = np.tile(self.fixed, (2 ** len(free), 1))
        models[:, free[::-1]] = np.arange(len(models))[:, None] >> np.arange(len(free)) & 1
        candidates = replace(self.fitter.candidates, most=len(self.fixed))
        models = models[candidates.allows(models) & (self.columns_in(models) <= prior.room)]
        rss = self.fitter.fit(models).deviance[0] / self.fixed_fit[1]
        log_weights = log_marginals(prior, rss, self.columns_in(models))[0]
        log_weights += log_priors(prior, models)
        weights = np.exp(log_weights - log_weights.max())
        log_odds = _log_odds(weights @ models, weights @ ~models)
        points = (np.arange(_RESAMPLED) + 0.5) / _RESAMPLED * weights.sum()
        drawn, counts = np.unique(np.searchsorted(weights.cumsum(), points), return_counts=True)
        return WeightedModels(models[drawn], counts / _RESAMPLED, rss[drawn], log_odds, log_odds)

    def sampled(self, starts: Bools, sweeps: int, random: np.random.Generator) -> WeightedModels:
        """Run a chain from each start. The chains share the sweeps."""
        p, length = len(self.fixed), max(sweeps // len(starts), 1)
        models, rss = np.empty((len(starts), length, p), np.bool_), np.empty((len(starts), length))
        sums = np.zeros(p), np.zeros(p), np.full(p, np.inf)
        for chain, start in enumerate(starts):
            burnt = int(_BURN_IN * length) + 1
            discarded = Draws(np.empty((burnt, p), np.bool_), np.empty(burnt), *np.zeros((3, p)))
            self._run(self._allowed(start), random, discarded)
            self._run(discarded.models[-1], random, Draws(models[chain], rss[chain], *sums))
        drawn = models.reshape(-1, p)
        packed = np.packbits(drawn, axis=1)
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        log_odds = _log_odds(sums[0] + self.fixed, sums[1])
        return WeightedModels(
            drawn[first], counts / len(drawn), rss.ravel()[first], log_odds, sums[2]
        )

    def _run(self, start: Bools, random: np.random.Generator, draws: Draws) -> None:
        done = 0
        while done < len(draws.models):
            self.fitter.tick()
            each = sweep_flops(self.fitter, int(start @ self.fitter.candidates.widths))
            some = slice(done, done + max(int(FLOPS_PER_TICK / 4 / each), 1))
            part = draws._replace(models=draws.models[some], rss=draws.rss[some])
            sample(self.gram, self.swept, self.prior, start, random, part)
            start, done = part.models[-1], some.stop

    @cached_property
    def _free(self) -> Bools:
        return np.asarray(~self.fixed & (self.prior.ranks > 0))

    def _allowed(self, model: Bools) -> Bools:
        """Return as much of the model as the prior allows."""
        candidates = self.fitter.candidates
        model = candidates.with_parents(model[None])[0] & self._free
        model &= np.cumsum(model * self.prior.ranks) <= self.prior.room
        model |= self.fixed
        children, parents = candidates.needs.T
        model[children[~model[parents]]] = False
        return np.asarray(model)

    def _ranks(self) -> Ints:
        gram, widths = self.gram, self.fitter.candidates.widths
        ranks = (gram.blocks[gram.block_starts[:-1]] > 0).astype(np.int64)
        for term in np.flatnonzero(widths > 1):
            block = gram.blocks[gram.block_starts[term] : gram.block_starts[term + 1]]
            square = block.reshape(widths[term], -1)
            ranks[term] = np.count_nonzero(np.linalg.eigvalsh(square) > sweep.ALIASED)
        hidden_rank = self.fitter.hidden_rank
        return ranks + hidden_rank(np.eye(len(ranks), dtype=np.bool_)) if hidden_rank else ranks


def _log_odds(chance_in: Floats, chance_out: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(chance_in) - np.log(chance_out))


def sweep_flops(fitter: LeastSquares, rank: int) -> float:
    """Return roughly the work of one sweep near a model of this rank: its odds and its moves."""
    widths = fitter.candidates.widths
    mean_width = fitter.width / (len(widths) + 2)
    rounds = 2 + rank / mean_width / 8
    odds = 500 * len(widths) + float(widths**2 @ widths) / 3
    # A wide table's rows of the Gram matrix are computed as they are needed.
    uncached = fitter.dimensions * (fitter.width > 2_000) / 2
    move = mean_width * fitter.width * (rank + uncached + 30)
    return rounds * (odds + 2 * move) + 1e4
