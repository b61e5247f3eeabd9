"""The stored linear model is a versioned record, which later releases must still read."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from modelsieve.design import Encoding
from modelsieve.design.absorption import StoredEffects
from modelsieve.kinds.base import Model
from modelsieve.kinds.fit.model.bounds import Bounds
from modelsieve.responses.base import Stored
from modelsieve.responses.registry import family_of
from modelsieve.stats.families.family import Family
from modelsieve.stats.inference.wald import square_root
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.least_squares import with_aliased

VERSION = 3
"""Version 2 held the triangle square, and always the covariance."""
_EFFECTS, _OF_RESPONSE = "absorbed.", "response."


class Domain(NamedTuple):
    """A Domain says where the fitted rows lay, in the columns of [1 X] less the model's centre.

    No row had |z·`r_inverse`|² above `reach` in the `kept` columns z, and in every row the other
    columns were z·`aliases`.
    """

    kept: Bools
    aliases: Floats
    r_inverse: Floats
    reach: float


@dataclass(frozen=True)
class LinearModel:
    """A LinearModel is one model or an average: η = `level` + (x − `centre`)·`coefficients`.

    x is a row of [1 X], or of X with no intercept. `covariance_root` times its transpose is the
    coefficients' covariance, on `df` degrees of freedom. `dispersion` scales the variance of a new
    row with no imputed cell, on `noise_df`. `typical_weight` is that of a row of average variance,
    and `smearing` is set after a log response. `calibration` holds rising sizes of held-out errors,
    in standard deviations. `of_response` is whatever else its kind of response stores. A model has
    `bounds` if `auto` chose its family, and then predicts the mean even after a log.
    """

    encoding: Encoding
    family: Family
    centre: Floats
    level: float
    coefficients: Floats
    covariance_root: Floats
    df: float
    dispersion: float
    noise_df: float
    confidence: float
    smearing: float | None = None
    weights: str | None = None
    typical_weight: float = 1.0
    exposure: str | None = None
    domain: Domain | None = None
    effects: StoredEffects | None = None
    calibration: Floats | None = None
    of_response: Stored = field(default_factory=dict)
    bounds: Bounds | None = None

    def averaged(
        self,
        encoding: Encoding,
        coefficients: Floats,
        covariance: Floats,
        dispersion: float | None = None,
        *,
        centre: Floats | None = None,
    ) -> Self:
        """Return a model of the same response with other coefficients, the intercept first.

        With a `centre` for X's columns, the intercept is η at that point.
        """
        origin = np.zeros(len(coefficients))
        if centre is not None:
            origin[int(encoding.intercept) :] = centre
        return replace(
            self,
            encoding=encoding,
            centre=origin,
            level=0.0,
            coefficients=coefficients,
            covariance_root=square_root(covariance),
            dispersion=self.dispersion if dispersion is None else dispersion,
            domain=None,
        )

    def to_model(self) -> Model:
        """Pack the model. Numbers that may be infinite or NaN are arrays, as JSON has neither.

        The triangle is packed, and a covariance that follows from it is left out.
        """
        values = {
            "version": VERSION,
            "encoding": self.encoding.to_json(),
            "family": self.family.name,
            "link": self.family.link,
            "theta": self.family.theta,
            "classes": self.family.classes,
            "quasi": self.family.is_quasi,
            "confidence": self.confidence,
            "weights": self.weights,
            "typical_weight": self.typical_weight,
            "exposure": self.exposure,
            "absorbed": None if self.effects is None else self.effects.record,
            "bounds": None if self.bounds is None else asdict(self.bounds),
        }
        arrays: dict[str, Any] = {
            "centre": self.centre,
            "level": self.level,
            "coefficients": self.coefficients,
            "df": self.df,
            "dispersion": self.dispersion,
            "noise_df": self.noise_df,
            "smearing": self.smearing,
            "calibration": self.calibration,
        }
        if self.domain is not None:
            kept, aliases, r_inverse, reach = self.domain
            arrays |= {"kept": kept, "aliases": aliases, "reach": reach}
            arrays["r_inverse"] = lapack.dtrttp(r_inverse)[0] if r_inverse.size else r_inverse
        if self.domain is None or not np.array_equal(
            self.covariance_root, _classical_root(self.domain, self.dispersion)
        ):
            arrays["covariance_root"] = self.covariance_root
        if self.effects is not None:
            arrays |= {_EFFECTS + name: array for name, array in self.effects.arrays.items()}
        arrays |= {_OF_RESPONSE + name: array for name, array in self.of_response.items()}
        return Model(values, {k: np.atleast_1d(v) for k, v in arrays.items() if v is not None})

    @classmethod
    def from_model(cls, model: Model) -> Self:
        values, arrays = model.values, model.arrays
        if "version" not in values:
            return cls._from_format_1(model)
        domain = effects = None
        root, dispersion = arrays.get("covariance_root"), float(arrays["dispersion"][0])
        if "kept" in arrays:
            kept, r_inverse = arrays["kept"], arrays["r_inverse"]
            if r_inverse.ndim == 1:
                r_inverse = lapack.dtpttr(np.count_nonzero(kept), r_inverse)[0]
            domain = Domain(kept, arrays["aliases"], r_inverse, float(arrays["reach"][0]))
            root = _classical_root(domain, dispersion) if root is None else root
        assert root is not None
        if values["absorbed"] is not None:
            effects = StoredEffects(values["absorbed"], model.arrays_under(_EFFECTS))
        return cls(
            encoding=Encoding.from_json(values["encoding"]),
            family=family_of(
                values["family"],
                values["link"],
                values["theta"],
                values.get("classes", 0),
                values.get("quasi", False),
            ),
            centre=arrays["centre"],
            level=float(arrays["level"][0]),
            coefficients=arrays["coefficients"],
            covariance_root=root,
            df=float(arrays["df"][0]),
            dispersion=dispersion,
            noise_df=float(arrays["noise_df"][0]),
            confidence=values["confidence"],
            smearing=float(arrays["smearing"][0]) if "smearing" in arrays else None,
            weights=values["weights"],
            typical_weight=values["typical_weight"],
            exposure=values["exposure"],
            domain=domain,
            effects=effects,
            calibration=arrays.get("calibration"),
            of_response=model.arrays_under(_OF_RESPONSE),
            bounds=Bounds(**values["bounds"]) if values.get("bounds") else None,
        )

    @classmethod
    def _from_format_1(cls, model: Model) -> Self:
        """Read a Gaussian model, with its covariance as R⁻¹ and either σ² or an HC3 meat."""
        values, arrays = model.values, model.arrays
        kept, r_inverse, variance = arrays["kept"], arrays["r_inverse"], arrays["variance"][0]
        root = r_inverse * math.sqrt(variance)
        if "meat" in arrays:
            root = r_inverse @ square_root(arrays["meat"])
        return cls(
            encoding=Encoding.from_json(values["encoding"]),
            family=family_of("gaussian"),
            centre=arrays["shift"][:-1],
            level=float(arrays["shift"][-1]),
            coefficients=with_aliased(arrays["shifted"], kept),
            covariance_root=with_aliased(root, kept),
            df=values["df"],
            dispersion=float(variance),
            noise_df=values["df"],
            confidence=values["confidence"],
            smearing=float(arrays["smearing"][0]) if values["log_response"] else None,
            weights=values["weights"],
            typical_weight=values["typical_weight"],
            domain=Domain(kept, arrays["aliases"], r_inverse, values["reach"]),
        )


def _classical_root(domain: Domain, dispersion: float) -> Floats:
    return with_aliased(domain.r_inverse * np.sqrt(dispersion), domain.kept)
