"""Settings, each read from the environment variable `MODELSIEVE_<NAME>`."""

import os
from pathlib import Path
from typing import Annotated

from platformdirs import user_data_path
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from modelsieve.schemas.limits import GIB, Limits


def _split(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


CommaSeparated = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="MODELSIEVE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(default_factory=lambda: user_data_path("modelsieve"))
    redis_url: str | None = Field(None, repr=False)
    blob_url: str | None = None

    api_keys: CommaSeparated = Field([], repr=False, exclude=True)
    allow_no_keys: bool = False
    allowed_hosts: CommaSeparated = []
    published_host: str | None = None

    workers: PositiveInt = min(os.cpu_count() or 1, 8)
    inline_seconds: NonNegativeFloat = 0.5
    inline_threads: PositiveInt = 4
    part_seconds: PositiveFloat = 0.5
    lease_seconds: PositiveFloat = 10
    table_cache_bytes: PositiveInt = GIB
    retention_days: PositiveFloat | None = None
    log_level: str = "INFO"
