"""Serving the application over HTTP."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from modelsieve.service.access import check_address
from modelsieve.service.app import create_app
from modelsieve.service.backend import Backend
from modelsieve.settings import Settings


class Server(uvicorn.Server):
    def __init__(self, settings: Settings, host: str, port: int, on_demand: bool = False) -> None:
        check_address(host, settings)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.listener = socket.create_server((host, port), family=family)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.listener.getsockname()[1]}"
        self._backend = Backend(settings, on_demand)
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


@contextmanager
def private_server(settings: Settings) -> Iterator[str]:
    """A server on a free loopback port, in a thread of this process. Gives its address."""
    server = Server(settings, "127.0.0.1", 0, on_demand=True)
    thread = threading.Thread(target=server.run, args=([server.listener],), daemon=True)
    thread.start()
    try:
        yield server.url
    finally:
        server.should_exit = True
        thread.join()
