"""Scoring models under every criterion, and putting them in order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from modelsieve.options import Criterion
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.search.criteria import PERFECT, Penalty, rank_penalties, size_penalties
from modelsieve.stats.search.fitter import Fitter
from modelsieve.stats.search.plan import CROSS_VALIDATED, Plan, Scored
from modelsieve.stats.search.tree import TIE

_KEPT_CELLS, _COEFFICIENT_CELLS = 2**24, 2**19
"""These bound the memory of the training parts that are kept, and of one call's coefficients."""


@dataclass(frozen=True)
class Scorer:
    """A Scorer ranks a fitter's models. Every score is on AIC's scale, and the smaller wins."""

    fitter: Fitter
    plan: Plan
    _parts: dict[Criterion, list[Fitter]] = field(default_factory=dict)

    def measure(self, models: Bools, names: Iterable[Criterion]) -> Scored:
        """Fit the models, and cross-validate them if these criteria ask for it."""
        wanted, count = set(names), len(self.fitter.samples)
        fits = self.fitter.fit(models, loo="loo" in wanted)
        held_out: dict[Criterion, Floats] = {"loo": fits.loo}
        for name in wanted & {"kfold", "mccv"}:
            held_out[name] = np.array([self._held_out(name, s, models) for s in range(count)])
        return Scored(models, fits.deviance, fits.rank, fits.redundant, held_out)

    def scores(self, scored: Scored, name: Criterion) -> Floats:
        """Return the scores as samples by models, with infinity where a model has none."""
        fitter, rank = self.fitter, scored.rank
        if name in CROSS_VALIDATED:
            rows = fitter.samples.n_rows if name == "mccv" else 1  # Its value is a mean.
            scores = fitter.misfit(scored.held_out[name] * rows)
        else:
            scores = self.closed_scores(name, scored.deviance, rank, scored.sizes)
        has_score = (scores < np.inf) & (rank < fitter.saturated_rank[:, None])
        scores = np.where(scored.deviance <= fitter.perfect_deviance, PERFECT + rank, scores)
        return np.where(has_score, scores, np.inf)

    def closed_scores(self, name: Criterion, deviance: Floats, rank: Ints, sizes: Ints) -> Floats:
        """Return −2 log-likelihood plus the penalty, which is a proxy for cross-validation."""
        by_rank, by_terms = self._penalties(name)
        if name == "cp":
            misfit = deviance / self._variance[:, None] - self.fitter.n
        else:
            misfit = self.fitter.misfit(deviance)
        return np.asarray(misfit + by_rank[rank] + by_terms[sizes])

    def penalty(self, name: Criterion, s: int = 0) -> Penalty:
        """Return what the exhaustive search of sample s minimises."""
        fitter, (by_rank, by_terms) = self.fitter, self._penalties(name)
        variance = float(self._variance[s]) if name == "cp" else None
        allowed = by_rank[: fitter.saturated_rank[s]], by_terms[: fitter.candidates.most + 1]
        return Penalty(*allowed, variance)

    def reported(self, scored: Scored, name: Criterion) -> Floats:
        """Return the criterion's own values on the first sample, with NaN where there is none."""
        fitter, rank, sizes = self.fitter, scored.rank[0], scored.sizes
        perfect = scored.deviance[0] <= fitter.perfect_deviance
        deviance = np.where(perfect, 0.0, scored.deviance[0])
        if name in CROSS_VALIDATED:
            values = scored.held_out[name][0] * ~perfect
        elif name == "adj_r2":
            total = fitter.fit(np.zeros_like(scored.models[:1])).deviance[0, 0]
            spare = np.maximum(fitter.n - rank, 1)
            varies = total > fitter.perfect_deviance
            values = 1 - deviance / spare * (fitter.n - 1) / (total if varies else np.nan)
        else:
            values = self.closed_scores(name, deviance[None], rank, sizes)[0]
            noiseless = self._variance[0] <= self._least_variance[0] if name == "cp" else perfect
            values = np.where(noiseless | np.isinf(values), np.nan, values)
        return np.where(rank < fitter.saturated_rank[0], values, np.nan)

    def in_order(self, scores: Floats, scored: Scored) -> Ints:
        """Return each sample's models, best first. Ties go to the smaller, then the earlier."""
        sample, rising = np.arange(len(scores))[:, None], scores.argsort(axis=1, kind="stable")
        ordered = scores[sample, rising]
        apart = ordered[:, 1:] > ordered[:, :-1] + TIE * self.fitter.n
        if apart.all():
            return rising
        place = np.zeros(scores.shape, np.int64)
        place[sample, rising[:, 1:]] = apart.cumsum(axis=1)
        sizes = np.broadcast_to(scored.sizes, scores.shape)
        return np.lexsort((sizes, scored.rank, place), axis=1)

    def best(self, scored: Scored, name: Criterion, among: Bools | None = None) -> list[int]:
        """Return the first sample's `top` models that have a score.

        They come from `among`, or by default from the models that are not redundant.
        """
        among = ~scored.redundant[0] if among is None else among
        scores = np.where(among, self.scores(scored, name)[:1], np.inf)
        best = self.in_order(scores, scored)[0, : self.plan.top]
        return list(best[scores[0, best] < np.inf].tolist())

    def parts_losing_rank(self, name: Criterion) -> int:
        """Count the first sample's training parts, of `kfold` or `mccv`, that alias a column."""
        batches = self._training_parts(name, 0)
        return sum(int(parts.loses_rank(self.fitter).sum()) for parts in batches)

    def flops(self, name: Criterion) -> float:
        """Return roughly the work of scoring one more model under this criterion."""
        if name in ("kfold", "mccv"):
            return self._n_parts(name) * self.fitter.flops(coefficients=True)
        return self.fitter.flops(loo=name == "loo")

    def _n_parts(self, name: Criterion) -> int:
        return self.plan.folds if name == "kfold" else self.plan.splits

    def _penalties(self, name: Criterion) -> tuple[Floats, Floats]:
        fitter, plan, n = self.fitter, self.plan, self.fitter.n
        training_share = 1.0
        if name == "kfold":
            training_share = 1 - 1 / plan.folds
        elif name == "mccv":
            training_share = plan.construction / fitter.samples.n_rows
        fitted, most = n * training_share, fitter.largest_rank + 1
        return (
            rank_penalties(name, n, fitter.extra_parameters, most, fitted),
            size_penalties(name, n, len(fitter.candidates), plan.gamma),
        )

    @cached_property
    def _full(self) -> Scored:
        return self.measure(np.ones((1, len(self.fitter.candidates)), np.bool_), ())

    @cached_property
    def _least_variance(self) -> Floats:
        spare = np.maximum(self.fitter.n - self._full.rank[:, 0], 1)
        return np.asarray(self.fitter.perfect_deviance / spare)

    @cached_property
    def _variance(self) -> Floats:
        """The full model's estimate of σ² on each sample, never below rounding noise."""
        spare = np.maximum(self.fitter.n - self._full.rank[:, 0], 1)
        return np.maximum(self._full.deviance[:, 0] / spare, self._least_variance)

    def _held_out(self, name: Criterion, s: int, models: Bools) -> Floats:
        """Return the summed deviance of the folds, or the mean deviance of the splits."""
        total, tested = np.zeros(len(models)), 0
        size = self.fitter.samples.distinct[s]
        if size < 2:  # A tiny table's resample may be one row many times.
            return total + np.nan
        for parts in self._training_parts(name, s):
            samples = parts.samples
            step = max(_COEFFICIENT_CELLS // (len(samples) * self.fitter.width), 1)
            for start in range(0, len(models), step):
                fits = parts.fit(models[start : start + step], coefficients=True)
                total[start : start + step] += parts.test(fits).deviance.sum(axis=0)
            if samples.tests_the_rest:
                tested += int((size - samples.distinct).sum())
            else:
                tested += sum(len(split.test) for split in samples.splits)
        return total / tested if name == "mccv" else total

    def _training_parts(self, name: Criterion, s: int) -> Iterable[Fitter]:
        """Return the fitters of the folds or splits, which are kept if they are small enough."""
        if name not in self._parts:
            parts, width = _training_parts(self.fitter[s], name, self.plan), self.fitter.width
            cells = self._n_parts(name) * width * min(width, self.fitter.distinct_rows)
            if len(self.fitter.samples) > 1 or cells > _KEPT_CELLS:
                return parts
            self._parts[name] = [part.lightened() for part in parts]
        return self._parts[name]


def _training_parts(fitter: Fitter, name: Criterion, plan: Plan) -> Iterator[Fitter]:
    splitter, key = fitter.samples.splitter, fitter.samples.keys[0]
    if name == "kfold":
        folds = splitter.folds(plan.folds, plan.seed, key)
        for some in fitter.batches(range(len(folds)), splitter.n_rows):
            yield fitter.divided(folds[some.start : some.stop], some)
    else:
        size = min(plan.construction, splitter.n_rows - 1)
        for some in fitter.batches(range(plan.splits), size):
            yield fitter.divided(splitter.holdouts(size, plan.seed, some, key + 1), some)


def penalised_scores(fitter: Fitter, penalty: Penalty, models: Bools) -> Floats:
    """Score models on the first sample as a tree would, so that a redundant one has none."""
    by_rank, by_terms = np.append(penalty.by_rank, np.inf), np.append(penalty.by_terms, np.inf)
    fits = fitter.fit(models)
    deviance, rank = fits.deviance[0], fits.rank[0]
    charge = by_rank.take(rank, mode="clip") + by_terms.take(models.sum(axis=1), mode="clip")
    misfit = deviance / penalty.variance - fitter.n if penalty.variance else fitter.misfit(deviance)
    scores = np.where(deviance <= fitter.perfect_deviance, PERFECT + rank, misfit + charge)
    return np.where(fits.redundant[0] | (charge == np.inf), np.inf, scores)


def distinct(*lists: Bools) -> Bools:
    """Return each model once, those with earlier terms first, so that fits share the most work."""
    models = np.concatenate(lists)
    position = {model.tobytes(): k for k, model in enumerate(models)}
    return models[[position[key] for key in sorted(position, reverse=True)]]
