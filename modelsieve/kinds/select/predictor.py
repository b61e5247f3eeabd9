"""Which of a selection's models predicts best, and which one `predict` uses unless told."""

from collections.abc import Sequence

from modelsieve.kinds.select.record import AVERAGE
from modelsieve.options import Criterion
from modelsieve.schemas.select import HeldOutError, Validation

_CLEAR_SHARE, _LEAST_GAIN = 0.05, 0.005


def held_out_errors(
    validation: Validation, criteria: Sequence[Criterion]
) -> dict[str, HeldOutError]:
    """Of the winners of these criteria, and of the average."""
    errors: dict[str, HeldOutError] = {name: validation.criteria[name] for name in criteria}
    return errors | ({AVERAGE: validation.average} if validation.average else {})


def gain_of(error: HeldOutError, validation: Validation) -> float:
    """The share of the mean's error that is taken off. Jobs of format 1 did not store it."""
    if error.gain is not None:
        return error.gain
    baseline = validation.mean_only.mse
    return 1 - error.mse / baseline if error.mse is not None and baseline else 0.0


def best_predictor(validation: Validation, criteria: Sequence[Criterion]) -> str:
    """The first criterion, unless another model has clearly less held-out error than its winner."""
    errors, lead = held_out_errors(validation, criteria), criteria[0]
    gains = {name: gain_of(error, validation) for name, error in errors.items()}
    best = max(gains, key=gains.__getitem__)
    is_clear = gains[best] - gains[lead] > max(_CLEAR_SHARE * (1 - gains[lead]), _LEAST_GAIN)
    beats_the_mean = gains[best] > (errors[best].gain_se or 0)
    return best if is_clear and beats_the_mean else lead


def default_predictor(validation: Validation | None, criteria: Sequence[Criterion]) -> str:
    """`eaicc` keeps only terms that stand out among very many, which may be too few to predict."""
    if validation and criteria[0] == "eaicc":
        return best_predictor(validation, criteria)
    return criteria[0]
