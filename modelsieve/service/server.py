"""Serving the application over HTTP."""

import socket

import uvicorn

from modelsieve.service.access import check_address
from modelsieve.service.app import create_app
from modelsieve.service.backend import Backend
from modelsieve.settings import Settings


class Server(uvicorn.Server):
    def __init__(self, settings: Settings, host: str, port: int) -> None:
        check_address(host, settings)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.listener = socket.create_server((host, port), family=family)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.listener.getsockname()[1]}"
        self._backend = Backend(settings)
        super().__init__(
            uvicorn.Config(
                create_app(self._backend),
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=20,
            )
        )

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._backend.waiters.close()
        await super().shutdown(sockets)
