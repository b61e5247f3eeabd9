"""A request's JSON. Parsed, it can take thirty times its size."""

from typing import IO, Any

from pydantic_core import from_json

from modelsieve.errors import InputError, LimitError
from modelsieve.schemas.limits import Limits
from modelsieve.spool import contents


def read_object(body: IO[bytes], limits: Limits) -> dict[str, Any]:
    try:
        value = from_json(contents(body).removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        raise InputError(
            f"The body is not valid JSON, which has no NaN or Infinity either: {error}."
        ) from error
    if not isinstance(value, dict):
        raise InputError("The body must be a JSON object.")
    _refuse_deep(value, limits.max_json_depth)
    return value


def _refuse_deep(value: object, limit: int) -> None:
    level: list[Any] = [value]
    for _ in range(limit):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise LimitError(f"The JSON is nested over {limit} deep (MODELSIEVE_MAX_JSON_DEPTH).")
