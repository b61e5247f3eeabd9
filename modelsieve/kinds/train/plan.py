"""What a `train` job will fit, and on which rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.fit.estimation import prior_weights
from modelsieve.kinds.select.study import splitter_of
from modelsieve.schemas.train import Method, TrainSpec
from modelsieve.stats.absorption import Factors
from modelsieve.stats.families.family import Family, family_of
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.penalised.tuning import Penalty
from modelsieve.stats.resampling import Split, Splitter
from modelsieve.stats.training import Training

INNER_FOLDS = 5
"""The most that tune a penalty within a fold of the validation."""
_ENOUGH_TESTED = 100_000
_POINTS_ALONE, _POINTS_IN_AUTO = 100, 34


@dataclass(frozen=True)
class Plan:
    """`skipped` says why `auto` leaves methods out."""

    spec: TrainSpec
    design: Design
    methods: tuple[Method, ...]
    skipped: dict[Method, str]

    @property
    def family(self) -> Family:
        return family_of(self.design.family, self.design.link)

    @property
    def folds(self) -> int:
        assert self.spec.folds is not None
        return self.spec.folds

    @property
    def n_splits(self) -> int:
        """A long table needs only some of its folds to tell the methods apart."""
        if not self.spec.validate_:
            return 0
        tested = self.design.n_rows / (1 if self.splitter.tests_every_row else 2)
        return min(self.folds, max(round(self.folds * _ENOUGH_TESTED / tested), 1))

    @cached_property
    def splits(self) -> list[Split]:
        return (
            self.splitter.folds(self.folds, self.spec.seed)[-self.n_splits :]
            if self.n_splits
            else []
        )

    @cached_property
    def splitter(self) -> Splitter:
        return splitter_of(self.design)

    @cached_property
    def weights(self) -> Floats:
        weights = prior_weights(self.design)
        return np.ones(self.design.n_rows) if weights is None else weights

    @cached_property
    def offset(self) -> Floats:
        return np.zeros(self.design.n_rows) if self.design.offset is None else self.design.offset

    def penalty(self, method: Method) -> Penalty | None:
        spec = self.spec
        alphas: dict[Method, float] = {"lasso": 1.0, "elastic_net": spec.alpha, "ridge": 0.0}
        if method not in alphas:
            return None
        points = _POINTS_IN_AUTO if spec.method == "auto" else _POINTS_ALONE
        lambdas = tuple(spec.lambdas) if spec.lambdas else None
        return Penalty(alphas[method], spec.relax and method == "lasso", points, lambdas)

    def training(self, design: Design, rows: Ints | None) -> Training:
        """Those rows of this design, which is the plan's own or one relearnt on them."""
        terms, absorbed = design.encoding.terms, design.absorbed
        training = Training(
            x=np.ascontiguousarray(design.x.T),
            starts=np.array(design.encoding.starts),
            factors=np.array([len(term) == 1 and term[0].skip == 1 for term in terms]),
            y=self.design.y,
            weights=self.weights,
            offset=self.offset,
            family=self.family,
            splitter=self.splitter,
            absorbed=absorbed and Factors(absorbed.codes, absorbed.sizes),
        )
        return training if rows is None else training.rows(rows)
