"""How a model is to be chosen, and what a search hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from modelsieve.stats.kernel import Bools, Floats

CROSS_VALIDATED = ("loo", "kfold", "mccv")
"""The other criteria are closed forms of a model's RSS and size."""


@dataclass(frozen=True)
class Plan:
    """`models` are the candidates of a `nested` or `listed` search.

    `mccv` fits on `construction` rows in each of its `splits`. `effort` is how many floating-point
    operations a criterion may spend on work that is optional, so that no choice rests on a clock.
    Only `time_limit`, in seconds for one search, does.
    """

    search: str
    criteria: tuple[str, ...]
    models: Bools | None = None
    top: int = 1
    gamma: float = 1.0
    folds: int = 10
    splits: int = 0
    construction: int = 0
    seed: int = 0
    effort: float = 1e9
    time_limit: float | None = None

    @property
    def is_exhaustive(self) -> bool:
        """Whether it looks for the best of all models, at least where it can."""
        return self.search in ("exhaustive", "auto")

    @property
    def cross_validated(self) -> list[str]:
        return [name for name in self.criteria if name in CROSS_VALIDATED]


@dataclass(frozen=True)
class Scored:
    """Models, and arrays of samples by models.

    `measures` has `rss`, `rank`, `redundant` and `lone_row` as in `Fits`, and the value of each
    cross-validated criterion that was asked for.
    """

    models: Bools
    measures: Mapping[str, Floats]

    def __getitem__(self, name: str) -> Floats:
        return self.measures[name]


@dataclass(frozen=True)
class Found:
    """A search of one sample. For each criterion, `ranking` points into `scored`, best first.

    An `exact` winner is proven the best of all allowed models, or of all listed ones. A `gap` is
    how far its score may be from the best. `paths` point at the models that were passed through.
    """

    search: str
    scored: Scored
    ranking: Mapping[str, list[int]]
    exact: Mapping[str, bool]
    gaps: Mapping[str, float] = field(default_factory=dict)
    paths: Mapping[str, list[int]] = field(default_factory=dict)
