"""How a model is to be chosen, and what a search hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from modelsieve.options import Criterion, Search
from modelsieve.stats.kernel import Bools, Floats, Ints

CROSS_VALIDATED: tuple[Criterion, ...] = ("loo", "kfold", "mccv")
"""The other criteria are closed forms of a model's deviance and size."""

AUTO_BUDGETS = 12
"""With the default budget, `auto` gives each criterion about two seconds' worth of work."""


@dataclass(frozen=True)
class Plan:
    """A Plan says how a model is to be chosen.

    `models` are the candidates of a `nested` or `listed` search. `mccv` fits on `construction` rows
    in each of its `splits`. If it `joins_shapes`, the shapes that are found are candidates too.

    `budget` is how many floating-point operations a criterion may spend on optional work, so that
    no choice rests on a clock. Only `time_limit`, in seconds for one search, does.
    """

    search: Search
    criteria: tuple[Criterion, ...]
    models: Bools | None = None
    top: int = 1
    gamma: float = 1.0
    folds: int = 10
    splits: int = 0
    construction: int = 0
    seed: int = 0
    budget: float = 1.2e9
    time_limit: float | None = None
    is_repeat: bool = False
    joins_shapes: bool = False

    @property
    def is_exhaustive(self) -> bool:
        """Whether it looks for the best of all models, at least where it can."""
        return self.search in ("exhaustive", "auto")

    @property
    def long_budget(self) -> float:
        """What `auto` spends on a criterion's tree or path before it settles for less."""
        return AUTO_BUDGETS * self.budget

    @property
    def proof_budget(self) -> float:
        """What a cross-validated criterion spends on its proof. `exhaustive` waits longer."""
        return self.budget * (10 if self.search == "exhaustive" else 1)

    @property
    def cross_validated(self) -> list[Criterion]:
        return [name for name in self.criteria if name in CROSS_VALIDATED]

    def promises_proof(self, name: Criterion) -> bool:
        """Return whether a winner that is not proven deserves a warning.

        `auto` seldom proves a cross-validated winner, and promises none.
        """
        return self.search == "exhaustive" or (self.is_exhaustive and name not in CROSS_VALIDATED)

    def for_repeats(self) -> "Plan":
        """Return the plan of a fold or replicate, which needs only the winners, and quickly."""
        return replace(self, top=1, budget=self.budget / 20, is_repeat=True)


@dataclass(frozen=True)
class Scored:
    """Scored holds some models with their fits, in arrays of samples by models as in `Fits`.

    `held_out` has the value of each cross-validated criterion that was asked for.
    """

    models: Bools
    deviance: Floats
    rank: Ints
    redundant: Bools
    held_out: Mapping[Criterion, Floats]

    @cached_property
    def sizes(self) -> Ints:
        """Each model's number of terms."""
        return np.asarray(self.models.sum(axis=1))


@dataclass(frozen=True)
class SearchResult:
    """A SearchResult is what the search of one sample found.

    For each criterion, `ranking` points into `scored`, best first. An `exact` winner is proven the
    best of all allowed models, or of all listed ones. A `gap` is how far its score may be from the
    best. `paths` point at the models that were passed through.
    """

    search: Search
    scored: Scored
    ranking: Mapping[Criterion, list[int]]
    exact: Mapping[Criterion, bool]
    gaps: Mapping[Criterion, float] = field(default_factory=dict)
    paths: Mapping[Criterion, list[int]] = field(default_factory=dict)

    def winner(self, name: Criterion) -> Bools | None:
        """Return the criterion's best model, or None if no model has a score under it."""
        return self.scored.models[self.ranking[name][0]] if self.ranking[name] else None
