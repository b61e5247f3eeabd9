"""Good models, found early. The exhaustive search prunes about ten times more for having them."""

import math

import numpy as np

from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.resampling import stream
from modelsieve.stats.search.nodes import FREE, IN, OUT
from modelsieve.stats.search.samples import Samples
from modelsieve.stats.search.tree import Loss, Tree

_FREED = 12
_MOST_FLOPS = 1.5e6
_OVERHEAD = 4e5


class Incumbents:
    """The best models so far, improved by solving small random neighbourhoods of them exactly."""

    def __init__(self, samples: Samples, objective: Loss, count: int) -> None:
        self._samples, self._objective, self._count = samples, objective, count
        self._tree, self._random = Tree(samples.problem, count), stream(0, 0)
        self._losses: dict[bytes, float] = {}

    @property
    def models(self) -> Bools:
        cells = np.frombuffer(b"".join(self._losses), np.bool_)
        return cells.reshape(-1, len(self._samples.problem.terms))

    @property
    def ceiling(self) -> float:
        """No model with a larger loss is among the best."""
        return max(self._losses.values()) if len(self._losses) == self._count else math.inf

    def offer(self, models: Bools, losses: Floats) -> bool:
        """Whether any of these is new, and good enough to keep."""
        known = self._losses
        pool = dict(zip(map(bytes, models), losses.tolist(), strict=True)) | known
        self._losses = dict(sorted(pool.items(), key=lambda item: item[1])[: self._count])
        return self._losses.keys() != known.keys()

    def improve(self, flops: float) -> bool:
        """Free some of a good model's terms and some of the others, until the work is spent."""
        terms, tree, improved = self._samples.problem.terms, self._tree, False
        while flops > 0 and self._losses:
            models = self.models
            model = models[self._random.integers(len(models))]
            chances = np.where(model, _FREED / max(model.sum(), 1), _FREED / max((~model).sum(), 1))
            freed = (self._random.random(len(model)) < chances) & ~terms.smallest
            status = np.where(freed, FREE, np.where(model, IN, OUT))
            tree.start(self._samples.factors[0], self._objective, status=status)
            flops -= tree.run(_MOST_FLOPS, self.ceiling) + _OVERHEAD
            improved |= self.offer(tree.models, tree.losses)
        return improved
