"""The stored functional model. Every version that was ever written must still be read.

Version 1 has no `version`. It lacks the degrees of freedom and the held-out errors, and holds only
the `width` of the job's own intervals. It is never logistic, and has no `posterior`.
Versions 1 and 2 have no `gaps`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from modelsieve.design import Encoding
from modelsieve.kinds.base import Model
from modelsieve.schemas.curves import CurveSource
from modelsieve.stats.functional.additive import Predictor
from modelsieve.stats.functional.components import Components
from modelsieve.stats.functional.curves import Curves
from modelsieve.stats.functional.regression import Scaling
from modelsieve.stats.inference.student import critical_t
from modelsieve.stats.kernel import Bools, Floats

VERSION = 3
_MOST_WIDENING = 3.0


@dataclass(frozen=True)
class IntervalWidth:
    """An IntervalWidth says how many standard deviations an interval reaches.

    `surprises` are the sizes of held-out errors, in the standard deviations claimed for them.
    """

    confidence: float
    freedom: int
    surprises: Floats

    def critical(self, confidence: float | None) -> float:
        return critical_t(confidence or self.confidence, self.freedom)

    def width(self, confidence: float | None) -> float:
        """Return a prediction interval's reach: Student's, or more if unseen curves needed it."""
        least = self.critical(confidence)
        if not len(self.surprises):
            return least
        needed = np.quantile(self.surprises, confidence or self.confidence)
        return float(np.clip(needed, least, _MOST_WIDENING * least))


@dataclass(frozen=True)
class FixedWidth:
    """Version 1's width. It did not keep its confidence, so other ones are scaled from 95%."""

    own: float
    confidence: float = 0.95

    def critical(self, confidence: float | None) -> float:
        return float(ndtri((1 + (confidence or self.confidence)) / 2))

    def width(self, confidence: float | None) -> float:
        if confidence is None:
            return self.own
        widening = np.clip(self.own / self.critical(None), 1, _MOST_WIDENING)
        return self.critical(confidence) * float(widening)


@dataclass(frozen=True)
class Gaps:
    """The variance that a curve adds to its prediction by being read less fully than most.

    `usual` is the training curves' own doubt, which the model's errors already hold. With no
    readings at all, no more can be missed than the effects' whole variance, `most`.
    """

    sensitivity: Floats
    usual: float
    most: float

    def variances(self, components: Components, curves: Curves) -> Floats:
        if components.reads_whole(curves):
            return np.zeros(len(curves))
        return np.clip(components.doubt(curves, self.sensitivity) - self.usual, 0, self.most)


@dataclass(frozen=True)
class FunctionalModel:
    """A FunctionalModel holds all that predicting from new curves takes.

    `kept` marks the covariates' columns that are not aliased, and `bands` are a log hazard's.
    `posterior` says how uncertain the mean is, where the `predictor` is a published method's and so
    a single fit. `smearing` is a log response's.
    """

    source: CurveSource
    bands: Floats
    encoding: Encoding
    kept: Bools
    scaling: Scaling
    score_range: Floats
    predictor: Predictor
    posterior: Predictor | None
    calibration: IntervalWidth | FixedWidth
    smearing: float | None
    gaps: Gaps | None

    def to_model(self) -> Model:
        assert isinstance(self.calibration, IntervalWidth) and self.gaps
        scaling, components = self.scaling, self.scaling.components
        values = {
            "version": VERSION,
            "source": self.source.model_dump(mode="json", exclude={"label"}),
            "encoding": self.encoding.to_json(),
            "estimator": components.estimator,
            "total_variance": components.total_variance,
            "noise_variance": components.noise_variance,
            "count": scaling.count,
            "y_mean": scaling.y_mean,
            "y_scale": scaling.y_scale,
            "logistic": self.predictor.logistic,
            "error_variance": self.predictor.error_variance,
            "confidence": self.calibration.confidence,
            "freedom": self.calibration.freedom,
            "smearing": self.smearing,
            "usual_doubt": self.gaps.usual,
            "most_doubt": self.gaps.most,
        }
        arrays = {
            "bands": self.bands,
            "kept": self.kept,
            "grid": components.grid,
            "mean": components.mean,
            "eigenvalues": components.eigenvalues,
            "functions": components.functions,
            "covariate_means": scaling.covariate_means,
            "covariate_scales": scaling.covariate_scales,
            "score_range": self.score_range,
            "surprises": self.calibration.surprises,
            "sensitivity": self.gaps.sensitivity,
            **_predictor_arrays(self.predictor, ""),
            **(_predictor_arrays(self.posterior, "posterior_") if self.posterior else {}),
        }
        return Model(values, arrays)

    @classmethod
    def from_model(cls, model: Model) -> "FunctionalModel":
        # Stored arrays may be read-only, which the kernels do not take.
        values, arrays = model.values, {name: np.array(a) for name, a in model.arrays.items()}

        def predictor(prefix: str) -> Predictor:
            return Predictor(
                draws=arrays[f"{prefix}draws"],
                directions=arrays[f"{prefix}directions"],
                tables=arrays[f"{prefix}tables"],
                fixed_coefficients=arrays[f"{prefix}fixed_coefficients"],
                error_variance=values["error_variance"],
                logistic=values.get("logistic", False),
            )

        components = Components(
            estimator=values["estimator"],
            grid=arrays["grid"],
            mean=arrays["mean"],
            eigenvalues=arrays["eigenvalues"],
            functions=arrays["functions"],
            total_variance=values["total_variance"],
            noise_variance=values["noise_variance"],
        )
        scaling = Scaling(
            components=components,
            count=values["count"],
            covariate_means=arrays["covariate_means"],
            covariate_scales=arrays["covariate_scales"],
            y_mean=values["y_mean"],
            y_scale=values["y_scale"],
        )
        return cls(
            source=CurveSource.model_validate(values["source"]),
            bands=arrays["bands"],
            encoding=Encoding.from_json(values["encoding"]),
            kept=arrays["kept"],
            scaling=scaling,
            score_range=arrays["score_range"],
            predictor=predictor(""),
            posterior=predictor("posterior_") if "posterior_draws" in arrays else None,
            calibration=(
                IntervalWidth(values["confidence"], values["freedom"], arrays["surprises"])
                if values.get("version", 1) > 1
                else FixedWidth(values["width"])
            ),
            smearing=values["smearing"],
            gaps=(
                Gaps(arrays["sensitivity"], values["usual_doubt"], values["most_doubt"])
                if "sensitivity" in arrays
                else None
            ),
        )


def _predictor_arrays(predictor: Predictor, prefix: str) -> dict[str, Any]:
    return {
        f"{prefix}draws": predictor.draws,
        f"{prefix}directions": predictor.directions,
        f"{prefix}tables": predictor.tables,
        f"{prefix}fixed_coefficients": predictor.fixed_coefficients,
    }
