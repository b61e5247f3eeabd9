"""A service whose API runs on a thread of this process, and so starts in milliseconds."""

import socket
import threading

import uvicorn

from modelsieve.service.app import create_app
from modelsieve.service.backend import Backend
from modelsieve.settings import load_settings
from testbed.stack import Stack, eventually


class ThreadedStack(Stack):
    """For tests of routes and stored data that need settings of their own, and kill nothing.

    Handlers run on threads, as those of `Client()` do. The embedded mode starts a worker when a
    job is queued, and on Redis there is none before `start_worker`.
    """

    def __init__(self, mode="embedded", **settings):
        super().__init__(mode, workers=0, **settings)
        self._server = None

    def start_api(self):
        self._backend = Backend(load_settings(**self.settings), on_demand=True)
        config = uvicorn.Config(create_app(self._backend), ws="none", log_config=None)
        self._server = uvicorn.Server(config)
        listener = socket.create_server(("127.0.0.1", self.port))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def stop_api(self):
        if self._server:
            self._backend.waiters.close()
            self._server.should_exit = True
            self._thread.join()
            self._server = None

    def kill(self):
        self.stop_api()
        super().kill()
