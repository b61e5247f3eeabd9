"""Each kind's spec and result. The registry knows them too, but only by loading the kernels."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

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

Method = TypeVar("Method", bound=Callable[..., Any])
AnySpec = Spec | Mapping[str, Any]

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


def on_dataset(spec: AnySpec, dataset_id: str | None) -> dict[str, Any]:
    """A copy of the spec that names the dataset. A simulation does so inside its design."""
    fields = spec.model_dump(mode="json", by_alias=True) if isinstance(spec, Spec) else dict(spec)
    if dataset_id is None:
        return fields
    if isinstance(design := fields.get("design"), Mapping):
        return fields | {"design": {**design, "dataset": dataset_id}}
    return fields | {"dataset": dataset_id}


def taking(model: type[BaseModel]) -> Callable[[Method], Method]:
    """Show a method's `**options` as the model's fields, to `help` and to a notebook's Tab key."""

    def document(method: Method) -> Method:
        signature = inspect.signature(method)
        *parameters, _ = signature.parameters.values()
        lines = [inspect.cleandoc(method.__doc__ or model.__doc__ or ""), ""]
        for attribute, field in model.model_fields.items():
            if (name := field.alias or attribute) in ("kind", "dataset"):
                continue
            keyword = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY)
            parameters.append(
                keyword if field.is_required() else keyword.replace(default=field.default)
            )
            lines.append(f"{name}: {' '.join((field.description or '').split())}")
        method.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        method.__doc__ = "\n".join(lines)
        return method

    return document
