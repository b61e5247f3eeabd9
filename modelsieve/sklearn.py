"""`select` and `train` as scikit-learn's estimators, which run in the caller's own process.

make_pipeline(SieveSelector(), Ridge()).fit(X, y)
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils import check_array, check_consistent_length, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "modelsieve.sklearn needs scikit-learn. Install `modelsieve[sklearn]`.", name="sklearn"
    ) from error

from modelsieve.client.arguments import checked
from modelsieve.client.errors import warn
from modelsieve.client.frames import to_polars
from modelsieve.client.local import ONE_BLAS_THREAD, require_live_polars
from modelsieve.client.models import LoadedModel
from modelsieve.design.building import role_columns
from modelsieve.errors import InputError
from modelsieve.kinds import registry
from modelsieve.kinds.base import Prepared
from modelsieve.kinds.model_file import ModelFile
from modelsieve.kinds.select.chosen_formula import chosen_terms
from modelsieve.schemas.base import Predictions
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.terms import column_of, label, parts
from modelsieve.stats.kernel import Bools, Floats, no_progress
from modelsieve.tables.reading.finishing import Reading, finished

__all__ = ["SieveClassifier", "SieveRegressor", "SieveSelector"]

Options = Mapping[str, Any] | None
RandomState = int | np.random.RandomState | None


class SieveInputError(InputError, ValueError):
    """scikit-learn and its users expect bad input to raise a `ValueError`."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise SieveInputError(*error.args) from None


class _Sieve(BaseEstimator):  # type: ignore[misc]
    """What the estimators share: X and y as one table, and a job that runs on it."""

    _kind: ClassVar[str]
    options: Options
    random_state: RandomState

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    def _table(self, x: Any, *, reset: bool) -> pl.DataFrame:
        """Return X under its own names, or x0, x1 and so on. A frame may hold text and dates."""
        require_live_polars(type(self).__name__)
        if nw.dependencies.is_into_dataframe(x) and all(isinstance(n, str) for n in x.columns):
            validate_data(self, x, reset=reset, skip_check_array=True)
            with _as_value_errors():
                columns = to_polars(x)[0][list(x.columns)].get_columns()
        else:
            cells = validate_data(self, x, reset=reset, dtype=float, ensure_all_finite="allow-nan")
            columns = [pl.Series(column) for column in cells.T]
        named = [column.alias(name) for column, name in zip(columns, self._names, strict=True)]
        with _as_value_errors():
            return finished(Reading(pl.DataFrame(named), [])).table

    @property
    def _names(self) -> list[str]:
        numbered = (f"x{j}" for j in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _target(self, y: Any, table: pl.DataFrame, dtype: type | None = None) -> NDArray[Any]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        values = column_or_1d(
            check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True
        )
        check_consistent_length(np.empty(table.height), values)
        if table.height < 2:
            raise ValueError("There is 1 sample, which is too few to learn from.")
        return np.asarray(values)

    def _prepare(self, table: pl.DataFrame, y: pl.Series, **fields: Any) -> Prepared[Any, Any]:
        """Prepare the job, in which every column of X is a predictor unless it has another role."""
        response = "y"
        while response in {name.casefold() for name in table.columns}:
            response += "_"
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        usual = {"response": response, "missing": "impute", "seed": int(seed), **fields}
        given = {**usual, **(self.options or {}), "kind": self._kind, "dataset": ""}
        kind = registry.kind(self._kind)
        whole = finished(Reading(table.hstack([y.alias(response)]), [])).table
        with _as_value_errors(), ONE_BLAS_THREAD.held():
            spec = checked(kind.spec, given)
            if spec.predictors is None:
                taken = {*role_columns(spec), *spec.exclude}
                free = [name for name in table.columns if name not in taken]
                spec = spec.model_copy(update={"predictors": free})
            return kind.prepare(spec, whole, Limits())

    def _run(self, job: Prepared[Any, Any]) -> None:
        with _as_value_errors(), ONE_BLAS_THREAD.held():
            outcome = job.run(no_progress)
        assert outcome.model
        self.spec_ = job.spec.model_copy(update=outcome.settled)
        self.result_, self.warnings_ = outcome.result, outcome.warnings
        spec = self.spec_.model_dump(mode="json")
        self.model_ = LoadedModel(ModelFile(self._kind, spec, outcome.model))

    def _answer(self, x: Any, **options: Any) -> Predictions:
        check_is_fitted(self, "model_")
        table = self._table(x, reset=False)
        with _as_value_errors():
            answer = self.model_.answer(table, options)
        warn(answer.warnings)
        return answer


class SieveSelector(SelectorMixin, _Sieve):  # type: ignore[misc]
    """Keep the columns that `select` finds to matter, as a line, a curve, levels or in a pair.

    `rule` is `best`, for the columns of the best model, or `established`, for those that can be
    relied on at the false discovery rate `fdr`. Where those are fewer than `min_features`, the
    likeliest others join them, so that a later step has something to fit. `options` are any other
    fields of the spec. After `fit`, `scores_` has each column's probability of mattering.
    """

    _kind = "select"

    def __init__(
        self,
        rule: Literal["best", "established"] = "best",
        *,
        criterion: str | None = None,
        fdr: float = 0.05,
        min_features: int = 1,
        family: str = "auto",
        options: Options = None,
        random_state: RandomState = 0,
    ) -> None:
        self.rule, self.criterion, self.fdr, self.min_features = rule, criterion, fdr, min_features
        self.family, self.options, self.random_state = family, options, random_state

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        if self.rule not in ("best", "established"):
            raise ValueError(f"rule: this must be 'best' or 'established', not {self.rule!r}.")
        if not isinstance(self.min_features, Integral) or self.min_features < 0:
            raise ValueError("min_features: this must be a whole number, at least 0.")
        table = self._table(X, reset=True)
        target = self._target(y, table)
        response = pl.Series(target.tolist() if target.dtype.kind == "O" else target)
        criteria = self.criterion and [self.criterion]
        fields = {"criteria": criteria, "fdr": self.fdr, "family": self.family, "validate": False}
        self._run(self._prepare(table, response, **fields))

        averaging = self.result_.averaging
        weights = averaging.term_weights if averaging else {}
        self.scores_ = np.array([weights.get(name, 0.0) for name in self._names])
        self.support_ = np.isin(self._names, self._chosen())
        lacking = max(self.min_features - self.support_.sum(), 0)
        likeliest = np.argsort(-self.scores_, kind="stable")
        self.support_[likeliest[~self.support_[likeliest]][:lacking]] = True
        return self

    def _chosen(self) -> list[str]:
        terms = chosen_terms(self.spec_, self.result_)
        if self.rule == "established":
            sure = (self.result_.averaging and self.result_.averaging.established) or []
            terms = [*self.spec_.keep, *(t for t in self.spec_.predictors if label(t) in sure)]
        return [column_of(part) for term in terms for part in parts(term)]

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self, "support_")
        return self.support_


class SieveRegressor(RegressorMixin, _Sieve):  # type: ignore[misc]
    """Predict the mean of a number with the readable model that `train` finds best.

    `method` and `family` are those of the spec, and `options` any of its other fields.
    """

    _kind = "train"

    def __init__(
        self,
        method: str = "auto",
        *,
        family: str = "auto",
        options: Options = None,
        random_state: RandomState = 0,
    ) -> None:
        self.method, self.family = method, family
        self.options, self.random_state = options, random_state

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        table = self._table(X, reset=True)
        response = pl.Series(self._target(y, table, float))
        job = self._prepare(table, response, method=self.method, family=self.family)
        # The chance of a class is not on the scale of y.
        if job.spec.family == "multinomial" or job.spec.event is not None:
            if self.family != "auto":
                raise ValueError(f"family: for `{self.family}` classes, use SieveClassifier.")
            job = self._prepare(table, response, method=self.method, family="gaussian")
        self._run(job)
        return self

    def predict(self, X: Any) -> Floats:  # noqa: N803
        answer = self._answer(X)
        return np.array(answer.mean or answer.predictions, float)

    def predict_interval(self, X: Any, confidence: float = 0.95) -> Floats:  # noqa: N803
        """Return the lower and upper end of each row's prediction interval, as two columns."""
        answer = self._answer(X, confidence=confidence)
        return np.array([answer.lower, answer.upper], float).T


class SieveClassifier(ClassifierMixin, _Sieve):  # type: ignore[misc]
    """Predict one of two or more classes with the readable model that `train` finds best.

    `method` is that of the spec, and `options` any of its other fields.
    """

    _kind = "train"

    def __init__(
        self, method: str = "auto", *, options: Options = None, random_state: RandomState = 0
    ) -> None:
        self.method, self.options, self.random_state = method, options, random_state

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        table = self._table(X, reset=True)
        target = self._target(y, table)
        check_classification_targets(target)
        self.classes_, codes = np.unique(target, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, so there is nothing to tell apart.")
        labels = self._labels
        fields = {"family": "binomial", "event": labels[1]}
        if len(labels) > 2:
            fields = {"family": "multinomial"}
        response = pl.Series(labels).gather(codes)
        self._run(self._prepare(table, response, method=self.method, **fields))
        return self

    @property
    def _labels(self) -> list[str]:
        return [str(own) for own in self.classes_]

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        answer = self._answer(X)
        if answer.probabilities is None:
            chances = np.array(answer.predictions, float)
            return np.column_stack((1 - chances, chances))
        return np.array([answer.probabilities[own] for own in self._labels], float).T

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])
