"""Settings, each read from the environment variable `MODELSIEVE_<NAME>`."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from modelsieve.errors import InputError
from modelsieve.schemas.limits import GIB, Limits


def _split(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


def _redis_address(url: str | None) -> str | None:
    if url and not url.startswith(("redis://", "rediss://")):
        raise ValueError("it must start with redis:// or rediss://")
    return url


def _folder_or_s3(url: str | None) -> str | None:
    if url and "://" in url and not url.startswith("s3://"):
        raise ValueError("it must be a folder's path, or start with s3://")
    return url


LogLevel = Literal["DEBUG", "INFO", "WARNING", "ERROR"]
CommaSeparated = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="MODELSIEVE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(default_factory=lambda: user_data_path("modelsieve"))
    redis_url: Annotated[str | None, AfterValidator(_redis_address)] = Field(None, repr=False)
    blob_url: Annotated[str | None, AfterValidator(_folder_or_s3)] = None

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
    log_level: Annotated[LogLevel, BeforeValidator(str.upper)] = "INFO"


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        faults = (
            f"MODELSIEVE_{fault['loc'][0]}: ".upper() + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        )
        raise InputError(". ".join(faults) + ".") from error
