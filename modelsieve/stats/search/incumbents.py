"""Good models, found early. The exhaustive search prunes about ten times more for having them."""

import math

import numpy as np

from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.resampling import stream
from modelsieve.stats.search.criteria import Penalty
from modelsieve.stats.search.fitter import Fitter
from modelsieve.stats.search.scoring import penalised_scores
from modelsieve.stats.search.tree import FREE, IN, OUT

_FREED = 12
_MOST_FLOPS = 1.5e6
_OVERHEAD = 4e5


class Incumbents:
    """The best models so far, improved by solving small random neighbourhoods of them exactly."""

    def __init__(self, fitter: Fitter, penalty: Penalty, count: int) -> None:
        self._candidates, self._penalty, self._count = fitter.candidates, penalty, count
        self._tree, self._random = fitter.tree(count), stream(0, 0)
        self._most_flops = max(_MOST_FLOPS, 10 * fitter.workload.fit)
        self._scores: dict[bytes, float] = {}
        self._unspent = 0.0
        seeds = fitter.local_optimum(penalty, count)
        scores = penalised_scores(fitter, penalty, seeds)
        self.offer(seeds[scores < np.inf], scores[scores < np.inf])

    @property
    def models(self) -> Bools:
        cells = np.frombuffer(b"".join(self._scores), np.bool_)
        return cells.reshape(-1, len(self._candidates))

    @property
    def ceiling(self) -> float:
        """No model with a larger score is among the best."""
        return max(self._scores.values()) if len(self._scores) == self._count else math.inf

    @property
    def best_score(self) -> float:
        return min(self._scores.values(), default=math.inf)

    def offer(self, models: Bools, scores: Floats) -> bool:
        """Whether any of these is new, and good enough to keep."""
        known = self._scores
        pool = dict(zip(map(bytes, models), scores.tolist(), strict=True)) | known
        self._scores = dict(sorted(pool.items(), key=lambda item: item[1])[: self._count])
        return self._scores.keys() != known.keys()

    def improve(self, flops: float) -> bool:
        """Free some of a good model's terms and some of the others, until the work is spent.

        On a tall table one neighbourhood costs many turns, so what is overspent is carried forward.
        """
        candidates, tree, improved = self._candidates, self._tree, False
        self._unspent += flops
        while self._unspent > 0 and self._scores:
            models = self.models
            model = models[self._random.integers(len(models))]
            chances = np.where(model, _FREED / max(model.sum(), 1), _FREED / max((~model).sum(), 1))
            freed = (self._random.random(len(model)) < chances) & ~candidates.smallest
            status = np.where(freed, FREE, np.where(model, IN, OUT))
            tree.start(self._penalty, status=status)
            self._unspent -= tree.run(self._most_flops, self.ceiling) + _OVERHEAD
            improved |= self.offer(tree.models, tree.scores)
        return improved
