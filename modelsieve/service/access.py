"""Who may call: API keys, or with none set, only programs on this machine."""

from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers

from modelsieve.errors import ForbiddenError, InputError, UnauthorizedError
from modelsieve.settings import Settings
from modelsieve.storage.owners import KEYLESS, key_hash


class _Owner(HTTPBearer):
    """A dependency that checks the caller's key, and gives its owner's name in storage."""

    async def __call__(self, request: Request) -> str:  # type: ignore[override]
        owners: dict[str, str] = request.app.state.backend.owners
        owner = KEYLESS
        if owners:
            credentials = await super().__call__(request)
            # Hashes are compared, so the time that it takes tells nothing of a key.
            offered = key_hash(credentials.credentials.encode("latin-1") if credentials else b"")
            if offered not in owners:
                raise UnauthorizedError("Send a valid API key as `Authorization: Bearer KEY`.")
            owner = owners[offered]
        request.state.owner = owner
        return owner


Owner = Annotated[
    str,
    Depends(
        _Owner(
            scheme_name="ApiKey",
            description="One of MODELSIEVE_API_KEYS. Not needed where none is set.",
            auto_error=False,
        )
    ),
]


def check_address(host: str, settings: Settings) -> None:
    """Refuse to open a service without keys to the network by accident."""
    reachable_at = settings.published_host or host
    if not (settings.api_keys or settings.allow_no_keys or _is_loopback(reachable_at)):
        raise InputError(
            f"Anyone who can reach {reachable_at} could read and delete all data. Set "
            "MODELSIEVE_API_KEYS, or MODELSIEVE_ALLOW_NO_KEYS=true if that is what you want."
        )


def check_origin(headers: Headers, settings: Settings) -> None:
    """Without keys, keep other sites' pages out, also where their name points at this machine."""
    if settings.api_keys:
        return
    host = headers.get("host", "")
    name = _hostname(host)
    by_address = settings.allow_no_keys and _address(name) is not None
    if not (_is_loopback(name) or name in settings.allowed_hosts or by_address):
        raise ForbiddenError(
            f"Host: {host!r} is not this machine. Set MODELSIEVE_API_KEYS, or add the name to "
            "MODELSIEVE_ALLOWED_HOSTS."
        )
    origin = headers.get("origin")
    if origin and origin.partition("://")[2] != host and origin not in settings.cors_origins:
        raise ForbiddenError(
            f"Origin: pages from {origin!r} may not call a service without keys, unless it is "
            "in MODELSIEVE_CORS_ORIGINS."
        )


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return name == "localhost" or (address is not None and address.is_loopback)
