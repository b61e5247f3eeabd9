"""Each kind's spec and result. The registry knows them too, but only by loading the kernels."""

from collections.abc import Mapping
from typing import Any

from modelsieve.schemas.base import Result, Spec
from modelsieve.schemas.describe import DescribeSpec, Description
from modelsieve.schemas.fam import Fam, FamSpec
from modelsieve.schemas.fit import Fit, FitSpec
from modelsieve.schemas.forecast import ForecastResult, ForecastSpec
from modelsieve.schemas.fpca import Fpca, FpcaSpec
from modelsieve.schemas.index import IndexResult, IndexSpec
from modelsieve.schemas.predict import Predicted, PredictSpec
from modelsieve.schemas.prune import PruneSpec, Pruning
from modelsieve.schemas.screen import ScreenResult, ScreenSpec
from modelsieve.schemas.select import Selection, SelectSpec
from modelsieve.schemas.simulate_functional import FunctionalSimulation, SimulateFunctionalSpec
from modelsieve.schemas.simulate_linear import LinearSimulation, SimulateLinearSpec
from modelsieve.schemas.stability import Stability, StabilitySpec
from modelsieve.schemas.train import Trained, TrainSpec

MODELS: dict[str, tuple[type[Spec], type[Result]]] = {
    "describe": (DescribeSpec, Description),
    "fit": (FitSpec, Fit),
    "select": (SelectSpec, Selection),
    "stability": (StabilitySpec, Stability),
    "prune": (PruneSpec, Pruning),
    "train": (TrainSpec, Trained),
    "predict": (PredictSpec, Predicted),
    "forecast": (ForecastSpec, ForecastResult),
    "index": (IndexSpec, IndexResult),
    "screen": (ScreenSpec, ScreenResult),
    "fpca": (FpcaSpec, Fpca),
    "fam": (FamSpec, Fam),
    "simulate_linear": (SimulateLinearSpec, LinearSimulation),
    "simulate_functional": (SimulateFunctionalSpec, FunctionalSimulation),
}


def models_of(spec: Mapping[str, Any]) -> tuple[type[Spec], type[Result]]:
    kind = spec["kind"]
    return MODELS[f"{kind}_{spec['design']['type']}" if kind == "simulate" else kind]
