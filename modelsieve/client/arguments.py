"""Specs and options as the client's methods take them."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from modelsieve.errors import InputError
from modelsieve.faults import explain
from modelsieve.schemas.base import Spec

Method = TypeVar("Method", bound=Callable[..., Any])
M = TypeVar("M", bound=BaseModel)
AnySpec = Spec | Mapping[str, Any]


def on_dataset(spec: AnySpec, dataset_id: str | None) -> dict[str, Any]:
    """Return a copy of the spec that names the dataset, for a simulation in its design."""
    fields = spec.model_dump(mode="json", by_alias=True) if isinstance(spec, Spec) else dict(spec)
    if dataset_id is None:
        return fields
    if isinstance(design := fields.get("design"), Mapping):
        return fields | {"design": {**design, "dataset": dataset_id}}
    return fields | {"dataset": dataset_id}


def checked(model: type[M], fields: Mapping[str, Any]) -> M:
    """Validate options that no service will see, and word their faults as it would."""
    try:
        return model.model_validate(dict(fields))
    except ValidationError as error:
        raise InputError(explain(error.errors())) from None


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
