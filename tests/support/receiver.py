"""A receiver of callbacks, on loopback."""

import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from testbed.stack import eventually


class Receiver(ThreadingHTTPServer):
    """Answers a path with its `statuses` in turn, and then with 204, and with its `headers`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls, self.statuses = defaultdict(list), defaultdict(list)
        self.headers = defaultdict(dict)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def wait(self, path, count=1):
        eventually(lambda: len(self.calls[path]) >= count)
        return self.calls[path]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        statuses = self.server.statuses[self.path]
        status = statuses.pop(0) if statuses else 204
        call = SimpleNamespace(body=body, headers=dict(self.headers), at=time.time(), status=status)
        self.server.calls[self.path].append(call)
        self.send_response(status)
        self.send_header("Location", f"{self.server.url}/hooks/redirected")
        for header in self.server.headers[self.path].items():
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *_):
        pass
