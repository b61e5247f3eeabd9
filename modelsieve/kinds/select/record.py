"""A selection's stored models, and predictions from any of them."""

from collections.abc import Mapping

import polars as pl

from modelsieve.errors import InputError
from modelsieve.kinds.base import Model
from modelsieve.kinds.fit.model.prediction import predict_with
from modelsieve.kinds.fit.model.record import LinearModel
from modelsieve.schemas.base import Number, Predictions, PredictOptions
from modelsieve.words import listing

VERSION = 2
AVERAGE = "average"


def to_model(models: Mapping[str, LinearModel], default: str) -> Model:
    """Store each criterion's winner and the average by name, with the default first."""
    stored = {name: models[name].to_model() for name in dict.fromkeys([default, *models])}
    values = {"version": VERSION, "models": {name: own.values for name, own in stored.items()}}
    arrays = {f"{name}.{k}": v for name, own in stored.items() for k, v in own.arrays.items()}
    return Model(values, arrays)


def predict(model: Model, table: pl.DataFrame, options: PredictOptions) -> Predictions:
    # Format 1 held only the first criterion's winner, under no name.
    names = list(model.values.get("models", ()))
    if options.model is not None and options.model not in names:
        offered = f"It has {listing(names, 10)}." if names else "Leave `model` out."
        raise InputError(f"model: this job has no model {options.model!r}. {offered}")
    if not names:
        return predict_with(LinearModel.from_model(model), table, options)
    name = options.model or names[0]
    own = predict_with(_named(model, name), table, options)
    if options.interval != "mean" or name == AVERAGE or AVERAGE not in names or not any(own.upper):
        return own
    try:
        return _holding(own, predict_with(_named(model, AVERAGE), table, options))
    except InputError as error:
        reason = "An interval of the mean allows for the terms that the winner left out."
        raise InputError(f"{error} {reason}") from None


def _named(model: Model, name: str) -> LinearModel:
    prefix = f"{name}."
    arrays = model.arrays_under(prefix)
    return LinearModel.from_model(Model(model.values["models"][name], arrays))


def _holding(own: Predictions, average: Predictions) -> Predictions:
    """Widen a winner's intervals, which ignore the search, to hold the average's."""

    def ends(first: list[Number], second: list[Number], sign: int) -> list[Number]:
        pairs = zip(first, second, strict=True)
        return [
            None if a is None or b is None else sign * max(sign * a, sign * b) for a, b in pairs
        ]

    lower, upper = ends(own.lower, average.lower, -1), ends(own.upper, average.upper, 1)
    warnings = own.warnings
    if lower.count(None) > own.lower.count(None):
        warnings = [*warnings, "There is no interval where a row misses a candidate term's input."]
    return own.model_copy(update={"lower": lower, "upper": upper, "warnings": warnings})
