"""Settings, each read from the environment variable `MODELSIEVE_<NAME>`."""

import json
import re
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, urlsplit

from loky import cpu_count
from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from modelsieve.errors import InputError
from modelsieve.schemas.limits import GIB, Limits

# Those of redis-py's options that Celery's connections can be given too.
REDIS_TRANSPORT_OPTIONS = (
    "socket_timeout",
    "socket_connect_timeout",
    "socket_keepalive",
    "retry_on_timeout",
    "health_check_interval",
    "max_connections",
    "client_name",
)
_REDIS_OPTIONS = ("db", "username", "password", "protocol", *REDIS_TRANSPORT_OPTIONS)
_REDIS_TLS_OPTIONS = (
    "ssl_ca_certs",
    "ssl_ca_path",
    "ssl_certfile",
    "ssl_keyfile",
    "ssl_password",
    "ssl_cert_reqs",
    "ssl_check_hostname",
    "ssl_min_version",
    "ssl_ciphers",
)

_BASE64 = re.compile(r"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2,3}=*)?")
# As Standard Webhooks asks.
_LEAST_SECRET_BYTES = 24

ApiKeys = list[str] | dict[str, list[str]]


def _split(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


def _keys(value: object) -> object:
    """Read keys or secrets: `key,key`, or in JSON `{"owner": ["key", "older key"]}`."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(value, object_pairs_hook=_distinct_owners)
        except json.JSONDecodeError as error:
            raise ValueError(f"it starts as JSON, but is not: {error}") from None
    if not isinstance(value, dict):
        return _split(value)
    owners = {name: [keys] if isinstance(keys, str) else keys for name, keys in value.items()}
    if not all(name and isinstance(keys, list) for name, keys in owners.items()):
        raise ValueError('each owner needs a name and a list of keys, as in {"ann": ["key"]}')
    every = [key for keys in owners.values() for key in keys]
    if not (every and all(isinstance(key, str) and key and key == key.strip() for key in every)):
        raise ValueError("it needs a key, and each must be text with no space around it")
    if len(set(every)) < len(every):
        raise ValueError("a key is listed twice")
    return owners


def _distinct_owners(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("an owner is listed twice")
    return dict(pairs)


def _redis_address(url: str | None) -> str | None:
    if url and not url.startswith(("redis://", "rediss://")):
        raise ValueError("it must start with redis:// or rediss://")
    if url:
        from redis.connection import parse_url

        parse_url(url)  # type: ignore[no-untyped-call]
        known = _REDIS_OPTIONS + (_REDIS_TLS_OPTIONS if url.startswith("rediss") else ())
        if unknown := [name for name in parse_qs(urlsplit(url).query) if name not in known]:
            raise ValueError(f"it takes no option {unknown[0]!r}, only {', '.join(known)}")
    return url


def _folder_or_s3(url: str | None) -> str | None:
    if url and "://" in url and not url.startswith("s3://"):
        raise ValueError("it must be a folder's path, or start with s3://")
    return url


def _origins(origins: list[str]) -> list[str]:
    """Return the origins as browsers send them."""
    for origin in origins:
        if not re.fullmatch(r"https?://[^/?#@*\s]+/?", origin, re.IGNORECASE):
            raise ValueError(f"{origin!r} is no origin, as https://app.example.com is")
    usual_port = r"^(http://.*):80$|^(https://.*):443$"
    return [re.sub(usual_port, r"\1\2", origin.lower().rstrip("/")) for origin in origins]


def _root_path(path: str) -> str:
    if not re.fullmatch(r"(/[\w.~-]+)*/?", path, re.ASCII):
        raise ValueError("it must be a path, such as /modelsieve")
    return path.rstrip("/")


def _callback_secrets(secrets: ApiKeys, info: ValidationInfo) -> ApiKeys:
    """Require long secrets, and that no two owners share one: each could sign as the service."""
    for secret in secrets if isinstance(secrets, list) else chain(*secrets.values()):
        digits = secret.removeprefix("whsec_")
        if not _BASE64.fullmatch(digits) or len(digits.rstrip("=")) * 3 // 4 < _LEAST_SECRET_BYTES:
            raise ValueError(
                f"each must be base64 of {_LEAST_SECRET_BYTES} bytes or more. Make one with "
                "`openssl rand -base64 32`"
            )
    if isinstance(secrets, list) and secrets and len(info.data.get("api_keys", [])) > 1:
        raise ValueError(
            "owners may not share a secret. Name them in MODELSIEVE_API_KEYS, and give each its "
            'own, as in {"ann": ["secret"], "bob": ["another"]}'
        )
    return secrets


def _callback_urls(urls: list[str], info: ValidationInfo) -> list[str]:
    for url in urls:
        if not re.fullmatch(r"https?://[^/?#@*\s]+[^?#\s]*", url) or urlsplit(url).port == 0:
            raise ValueError("each must start with http:// or https://, with no user or query")
    if urls and not info.data.get("callback_secret", True):
        raise ValueError("callbacks are signed, so set MODELSIEVE_CALLBACK_SECRET too")
    return urls


LogLevel = Literal["DEBUG", "INFO", "WARNING", "ERROR"]
CommaSeparated = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="MODELSIEVE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(default_factory=lambda: user_data_path("modelsieve"))
    redis_url: Annotated[str | None, AfterValidator(_redis_address)] = Field(None, repr=False)
    blob_url: Annotated[str | None, AfterValidator(_folder_or_s3)] = None
    allow_volatile_redis: bool = False

    api_keys: Annotated[ApiKeys, NoDecode, BeforeValidator(_keys)] = Field(
        [], repr=False, exclude=True
    )
    allow_no_keys: bool = False
    allowed_hosts: CommaSeparated = []
    published_host: str | None = None
    cors_origins: Annotated[CommaSeparated, AfterValidator(_origins)] = []
    root_path: Annotated[str, AfterValidator(_root_path)] = ""
    callback_secret: Annotated[
        ApiKeys, NoDecode, BeforeValidator(_keys), AfterValidator(_callback_secrets)
    ] = Field([], repr=False, exclude=True)
    callback_urls: Annotated[CommaSeparated, AfterValidator(_callback_urls)] = Field(
        [], exclude=True
    )

    workers: PositiveInt = Field(default_factory=lambda: min(cpu_count(), 8))
    inline_seconds: NonNegativeFloat = 0.5
    inline_threads: PositiveInt = 4
    part_seconds: PositiveFloat = 0.5
    lease_seconds: PositiveFloat = 10
    stall_seconds: PositiveFloat = 30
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
