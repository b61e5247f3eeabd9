"""What a handler works with, made once for each request process."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

from pydantic import ValidationError

from modelsieve.errors import InputError
from modelsieve.faults import explain
from modelsieve.settings import Settings
from modelsieve.storage.store import Store
from modelsieve.workers.intake import Limit

P = ParamSpec("P")
V = TypeVar("V")


class Context:
    def __init__(self, settings: Settings, limit: Limit = lambda *_: nullcontext()) -> None:
        self.settings, self.limit = settings, limit

    @cached_property
    def store(self) -> Store:
        return Store(self.settings)

    @property
    def cached_bytes(self) -> float:
        return self.store.datasets.cached_bytes if "store" in vars(self) else 0

    def run(self, handler: "Handler[..., V]", *arguments: Any) -> V:
        try:
            return handler(self, *arguments)
        except ValidationError as error:
            raise InputError(explain(error.errors())) from error


Handler: TypeAlias = Callable[Concatenate[Context, P], V]
