"""Scoring models under every criterion, and putting them in order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear import criteria
from modelsieve.stats.resampling import fold_labels, random_rows
from modelsieve.stats.search.nodes import PERFECT
from modelsieve.stats.search.plan import CROSS_VALIDATED, Plan, Scored
from modelsieve.stats.search.samples import Samples
from modelsieve.stats.search.tree import TIE, Loss

_KEPT_CELLS = 2**24
_COEFFICIENT_CELLS = 2**19
_INFORMATION = {
    "aic": criteria.aic,
    "aicc": criteria.aicc,
    "bic": criteria.bic,
    "ebic": criteria.bic,
}


@dataclass(frozen=True)
class Scorer:
    """Models are ranked by loss: a positive number that orders them as their criterion does."""

    samples: Samples
    plan: Plan
    _parts: dict[tuple[str, int], list[Samples]] = field(default_factory=dict)

    def score(self, models: Bools, names: Iterable[str]) -> Scored:
        wanted = set(names)
        fits = self.samples.fit(models, loo="loo" in wanted)
        measures = {"rss": fits.rss, "rank": fits.rank, "redundant": fits.redundant}
        measures |= {"lone_row": fits.lone_row, "loo": fits.press}
        for name in wanted & {"kfold", "mccv"}:
            errors = [self._held_out(name, s, models) for s in range(len(self.samples))]
            measures[name] = np.array(errors)
        return Scored(models, measures)  # type: ignore[arg-type]

    def objective(self, name: str, s: int = 0) -> Loss:
        """The loss that the exhaustive search minimises; for cross-validation, a close proxy."""
        terms = self.samples.problem.terms
        by_rank, by_terms = self._tables(name)
        charge = 2 * float(self.samples.variance[s]) if name == "cp" else 0.0
        return Loss(by_rank[: self.samples.distinct[s]], by_terms[: terms.most + 1], charge)

    def closed_loss(self, name: str, rss: Floats, rank: Ints, terms: Ints) -> Floats:
        by_rank, by_terms = self._tables(name)
        loss = rss * by_rank[rank] * by_terms[terms]
        return loss + 2 * self.samples.variance[:, None] * rank if name == "cp" else loss

    def losses(self, scored: Scored, name: str) -> Floats:
        """Infinite where a model has no score."""
        rss, rank = scored["rss"], scored["rank"].astype(np.int64, copy=False)
        if name in CROSS_VALIDATED:
            loss = scored[name]
        else:
            floored = np.maximum(rss, PERFECT)
            loss = self.closed_loss(name, floored, rank, scored.models.sum(axis=1))
        has_score = (loss < np.inf) & (rank < self.samples.distinct[:, None])
        loss = np.where(rss <= self.samples.problem.perfect_rss, PERFECT * rank, loss)
        return np.where(has_score, loss, np.inf)

    def values(self, scored: Scored, name: str) -> Floats:
        """The criterion as it is reported, on the first sample; NaN where there is none."""
        problem, n, rank = self.samples.problem, self.samples.n, scored["rank"][0]
        perfect = scored["rss"][0] <= problem.perfect_rss
        rss = np.where(perfect, 0.0, scored["rss"][0])
        if name in CROSS_VALIDATED:
            values = scored[name][0] * ~perfect
        elif name == "cp":
            noiseless = self.samples.full.rss[0, 0] <= problem.perfect_rss
            values = criteria.cp(rss, n, rank, 0.0 if noiseless else self.samples.variance[0])
        elif name == "adj_r2":
            values = criteria.adj_r2(rss, n, rank, problem.tss)
        else:
            values = _INFORMATION[name](rss, n, rank, problem.log_weights)
        if name == "ebic":
            sizes = scored.models.sum(axis=1)
            values = values + criteria.ebic_surcharge(sizes, len(problem.terms), self.plan.gamma)
        return np.where(rank < n, values, np.nan)

    def distance(self, name: str, loss: Floats, best: float) -> Floats:
        """How much worse than `best`, on the scale of a difference in AIC."""
        if name == "cp":
            return np.asarray((loss - best) / self.samples.variance[0])
        return np.asarray(self.samples.n * (np.log(loss) - np.log(best)))

    def parts_losing_rank(self, name: str) -> int:
        """How many training parts of `kfold` or `mccv` alias a column, on the first sample."""
        batches = self._training_parts(name, 0)
        return sum(int(parts.lose_rank(self.samples).sum()) for parts in batches)

    def _tables(self, name: str) -> tuple[Floats, Floats]:
        problem, n, plan = self.samples.problem, self.samples.n, self.plan
        fitted = {"kfold": n - n / plan.folds, "mccv": plan.construction}.get(name, n)
        return _tables(name, n, len(problem.factor), len(problem.terms), plan.gamma, fitted)

    def _held_out(self, name: str, s: int, models: Bools) -> Floats:
        sample, total = self.samples[s], np.zeros(len(models))
        if sample.distinct[0] < 2:  # A tiny table's resample may be one row many times.
            return total + np.nan
        for parts in self._training_parts(name, s):
            step = max(_COEFFICIENT_CELLS // (len(parts) * sample.factors.shape[1]), 1)
            for start in range(0, len(models), step):
                fits = parts.fit(models[start : start + step], coefficients=True)
                total[start : start + step] += fits.error_outside(sample.factors[0]).sum(axis=0)
        if name == "mccv":
            total /= self.plan.splits * max(sample.distinct[0] - self.plan.construction, 1)
        return np.maximum(total, PERFECT)

    def _training_parts(self, name: str, s: int) -> Iterable[Samples]:
        """The same parts serve every model, and are kept if they are small enough."""
        if (name, s) not in self._parts:
            parts = _training_parts(self.samples[s], name, self.plan)
            count = self.plan.folds if name == "kfold" else self.plan.splits
            if len(self.samples) > 1 or count * self.samples.factors[0].size > _KEPT_CELLS:
                return parts
            self._parts[name, s] = [part.reduced() for part in parts]
        return self._parts[name, s]


def in_order(losses: Floats, scored: Scored) -> Ints:
    """Each sample's models from best to worst. Ties go to the smaller, and then to the earlier."""
    count = losses.shape[1]
    sample, rising = np.arange(len(losses))[:, None], losses.argsort(axis=1, kind="stable")
    ordered = losses[sample, rising]
    apart = ordered[:, 1:] > ordered[:, :-1] * (1 + TIE)
    if apart.all():
        return rising
    place = np.zeros((len(losses), count), np.int64)
    place[sample, rising[:, 1:]] = apart.cumsum(axis=1)
    terms = np.broadcast_to(scored.models.sum(axis=1), losses.shape)
    return np.lexsort((terms, scored["rank"], place), axis=1)


def best_of(scorer: Scorer, scored: Scored, name: str, among: Bools | None = None) -> list[int]:
    """The first sample's `top` models that have a score; by default, none that is redundant."""
    among = scored["redundant"][0] == 0 if among is None else among
    losses = np.where(among, scorer.losses(scored, name)[:1], np.inf)
    best = in_order(losses, scored)[0, : scorer.plan.top]
    return list(best[losses[0, best] < np.inf].tolist())


def distinct(*lists: Bools) -> Bools:
    """Each model once, those with earlier terms first. That order also shares the most work."""
    models = np.concatenate(lists)
    position = {model.tobytes(): k for k, model in enumerate(models)}
    return models[[position[key] for key in sorted(position, reverse=True)]]


def _training_parts(sample: Samples, name: str, plan: Plan) -> Iterator[Samples]:
    size, key = int(sample.distinct[0]), sample.keys[0]
    rows, repeats = np.arange(size), np.ones(size)
    if sample.rows is not None and sample.repeats is not None:
        rows, repeats = sample.rows[sample.repeats > 0], sample.repeats[sample.repeats > 0]
    if name == "kfold":
        labels = fold_labels(size, plan.folds, plan.seed, key)
        for folds in sample.batches(range(min(plan.folds, size)), size):
            inside = labels != np.array(folds)[:, None]
            yield sample.take(np.tile(rows, (len(folds), 1)), repeats * inside, folds)
        return
    fitted = min(plan.construction, size - 1)
    for splits in sample.batches(range(plan.splits), fitted):
        inside = random_rows(size, fitted, plan.seed, splits, sequence=key + 1)
        yield sample.take(rows[inside], repeats[inside], splits)


@lru_cache(maxsize=256)
def _tables(
    name: str, n: int, width: int, p: int, gamma: float, fitted: float
) -> tuple[Floats, Floats]:
    """The factors that turn an RSS into a loss, by rank and by number of terms."""
    ranks, by_terms = np.arange(width + 1), np.zeros(p + 1)
    if name in _INFORMATION:
        by_rank = _INFORMATION[name](1.0, n, ranks) - criteria.aic(1.0, n, 0)
    elif name == "adj_r2":
        by_rank = n * np.log(1 - criteria.adj_r2(1.0, n, ranks, 1.0))
    elif name in CROSS_VALIDATED:
        # Cross-validation that fits on n_c rows acts as a penalty of 1 + n/n_c (Shao, 1997).
        by_rank = (1 + n / max(fitted, 1)) * ranks
    else:
        by_rank = np.zeros(width + 1)
    if name == "ebic":
        by_terms = criteria.ebic_surcharge(np.arange(p + 1), p, gamma)
    penalties = np.where(np.isnan(by_rank), np.inf, np.minimum(by_rank / n, 100))
    return np.exp(penalties), np.exp(np.minimum(by_terms / n, 100))
