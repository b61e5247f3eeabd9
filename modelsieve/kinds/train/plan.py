"""What a `train` job will fit, and on which rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.select.study import splitter_of
from modelsieve.schemas.train import Method, TrainSpec, Winner
from modelsieve.stats.absorption import Factors
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.matrix import LARGE_FACTOR, Csr, SplitMatrix, dummies
from modelsieve.stats.penalised.tuning import ElasticNet
from modelsieve.stats.resampling import Split, Splitter
from modelsieve.stats.training import Training

INNER_FOLDS = 5
"""The most folds that tune a penalty within a fold of the validation."""
_ENOUGH_TESTED = 100_000
"""So many held-out rows tell the methods apart, so a long table runs only some of its folds."""
_POINTS_ALONE, _POINTS_IN_AUTO = 100, 34
"""A method alone takes glmnet's values of λ, and within `auto` every third."""


@dataclass(frozen=True)
class TrainingPlan:
    """A TrainingPlan holds the methods and folds. `skipped` says why `auto` leaves some out."""

    spec: TrainSpec
    design: Design
    methods: tuple[Method, ...]
    skipped: dict[Method, str]

    @property
    def family(self) -> Family:
        return self.design.family

    @property
    def models(self) -> list[Winner]:
        return ["mean", *self.methods]

    @property
    def folds(self) -> int:
        assert self.spec.folds is not None
        return self.spec.folds

    @property
    def n_splits(self) -> int:
        """The number of folds that the validation runs."""
        if not self.spec.validate_:
            return 0
        tested = self.design.n_rows / (1 if self.splitter.tests_every_row else 2)
        return min(self.folds, max(round(self.folds * _ENOUGH_TESTED / tested), 1))

    @cached_property
    def splits(self) -> list[Split]:
        if not self.n_splits:
            return []
        return self.splitter.folds(self.folds, self.spec.seed)[-self.n_splits :]

    @cached_property
    def splitter(self) -> Splitter:
        return splitter_of(self.design)

    @cached_property
    def weights(self) -> Floats:
        weights = self.design.prior_weights
        return np.ones(self.design.n_lines) if weights is None else weights

    @cached_property
    def offset(self) -> Floats:
        return np.zeros(self.design.n_lines) if self.design.offset is None else self.design.offset

    @cached_property
    def factors(self) -> Bools:
        encoding = self.design.encoding
        return np.array([len(t) == t[0].skip == encoding.lines == 1 for t in encoding.terms])

    @cached_property
    def coded(self) -> Bools:
        """The large factors, which are held as one entry a row unless sweeping would fill them."""
        large = self.factors & (np.diff(self.design.encoding.starts) >= LARGE_FACTOR)
        return large & (self.design.absorbed is None)

    def penalty(self, method: Method) -> ElasticNet | None:
        spec = self.spec
        alphas: dict[Method, float] = {"lasso": 1.0, "elastic_net": spec.alpha, "ridge": 0.0}
        if method not in alphas:
            return None
        points = _POINTS_IN_AUTO if spec.method == "auto" else _POINTS_ALONE
        lambdas = tuple(spec.lambdas) if spec.lambdas else None
        return ElasticNet(alphas[method], spec.relax and method == "lasso", points, lambdas)

    @cached_property
    def training(self) -> Training:
        return self.training_of(self.design)

    def training_of(self, design: Design) -> Training:
        """Return all the rows of the plan's own design, or of one relearnt on some of them."""
        absorbed = design.absorbed
        return Training(
            x=self._columns(design),
            starts=np.array(design.encoding.starts),
            factors=self.factors,
            y=self.design.y,
            weights=self.weights,
            offset=self.offset,
            family=self.family,
            splitter=self.splitter,
            absorbed=absorbed and Factors(absorbed.codes, absorbed.sizes),
        )

    def _columns(self, design: Design) -> SplitMatrix:
        if not self.coded.any():
            return SplitMatrix(np.asfortranarray(design.x))
        parts: list[Floats | Csr] = []
        for t, (variable, *_) in enumerate(design.encoding.terms):
            if self.coded[t] and variable.levels:
                codes = design.cells.codes(variable.subject, variable.levels)
                parts.append(dummies(codes, len(variable.levels))[:, 1:])
            else:
                parts.append(design.subset([t]).x)
        return SplitMatrix.beside(parts)
