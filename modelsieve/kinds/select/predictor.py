"""Which of a selection's models predicts best, and which one `predict` uses unless told."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from modelsieve.kinds.select.record import AVERAGE
from modelsieve.options import Criterion
from modelsieve.schemas.select import HeldOutError, Validation

_ROUNDING = 1e-8
"""Two fits of the model with no terms may differ by this gain, and its error be smaller still."""
_CLEAR_SHARE, _LEAST_GAIN = 0.05, 0.005
_LARGE_SHARE = 0.2
"""Callers expect to predict from the reported model's columns, so it gives way only for this."""


@dataclass(frozen=True)
class Contenders:
    """Contenders are the models that can predict, with their held-out errors, by name.

    The first criterion's winner comes first.
    """

    errors: dict[str, HeldOutError]
    gains: dict[str, float]

    @classmethod
    def of(cls, validation: Validation, winners: Mapping[Criterion, Hashable]) -> "Contenders":
        """Gather the different winners and the average."""
        (lead, chosen), *others = winners.items()
        names = [lead, *(name for name, model in others if model != chosen)]
        errors: dict[str, HeldOutError] = {name: validation.criteria[name] for name in names}
        errors |= {AVERAGE: validation.average} if validation.average else {}
        return cls(errors, {name: _gain(error, validation) for name, error in errors.items()})

    @property
    def best(self) -> str:
        return max(self.gains, key=self.gains.__getitem__)

    @property
    def beats_the_mean(self) -> bool:
        return self.gains[self.best] > max(self.errors[self.best].gain_se or 0, _ROUNDING)

    def preferred(self, share: float = _CLEAR_SHARE) -> str:
        """Return the first criterion, unless another model takes this share off its error."""
        lead, gain = next(iter(self.gains.items()))
        is_clear = self.gains[self.best] - gain > max(share * (1 - gain), _LEAST_GAIN)
        return self.best if is_clear and self.beats_the_mean else lead


def default_predictor(
    validation: Validation | None, winners: Mapping[Criterion, Hashable], *, is_free: bool
) -> str:
    """Return the name of the model that predicts by default: the first criterion's winner.

    `eaicc` keeps only terms that stand out among very many, which may be too few to predict. So it
    gives way to a model that does clearly better. Where the job `is_free` to choose its search and
    shapes, so does the other default, BIC, to one that does far better.
    """
    lead = next(iter(winners))
    share = {"eaicc": _CLEAR_SHARE, "bic": _LARGE_SHARE if is_free else None}.get(lead)
    return Contenders.of(validation, winners).preferred(share) if validation and share else lead


def _gain(error: HeldOutError, validation: Validation) -> float:
    """Return the share of the mean's error that is taken off, which jobs of format 1 lack."""
    if error.gain is not None:
        return error.gain
    baseline = validation.mean_only.mse
    return 1 - error.mse / baseline if error.mse is not None and baseline else 0.0
