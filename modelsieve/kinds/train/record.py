"""The stored model of a `train` job: a versioned record that later releases must still read."""

from dataclasses import dataclass
from typing import Self

from modelsieve.kinds.base import Model
from modelsieve.kinds.fit.model.record import LinearModel
from modelsieve.stats.additive.model import AdditiveModel
from modelsieve.stats.kernel import Floats
from modelsieve.stats.named_arrays import under, within

VERSION = 1


@dataclass(frozen=True)
class TrainedModel:
    """A TrainedModel holds all that predicts with the winner of a `train` job.

    `effects` gives a row's η, and `uncertainty` the variance of that. `response` has the encoding
    and all that turns η into a prediction with its interval. Its own coefficients are average
    slopes, which tell what an imputed cell costs. `excess` has values of η, and at each how far a
    new row's variance under least squares is above `response`'s. `ranges` are the least and
    greatest training values of each column that is in the model.
    """

    response: LinearModel
    effects: AdditiveModel
    uncertainty: AdditiveModel
    excess: Floats
    ranges: Floats

    def to_model(self) -> Model:
        response = self.response.to_model()
        arrays = under("response", response.arrays) | under("effects", self.effects.to_arrays())
        arrays |= under("uncertainty", self.uncertainty.to_arrays())
        arrays |= {"excess": self.excess, "ranges": self.ranges}
        return Model({"version": VERSION, "response": response.values}, arrays)

    @classmethod
    def from_model(cls, model: Model) -> Self:
        arrays = model.arrays
        return cls(
            LinearModel.from_model(Model(model.values["response"], within("response", arrays))),
            AdditiveModel.from_arrays(within("effects", arrays)),
            AdditiveModel.from_arrays(within("uncertainty", arrays)),
            arrays["excess"],
            arrays["ranges"],
        )
