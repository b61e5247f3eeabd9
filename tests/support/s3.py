"""A service on Redis and a real S3 server, with a proxy between them that can be made to fail."""

import http.client
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from obstore.exceptions import BaseError
from obstore.store import S3Store

from testbed.stack import eventually, free_port
from tests.support.gate import GatedStack

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}


class Proxy(ThreadingHTTPServer):
    """A Proxy answers methods in `refused` with 403, and spreads bodies over `slow_seconds`."""

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target_port, self.refused, self.slow_seconds = target_port, set(), 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """Either side may hang up."""


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path.endswith("?delete"):
            return self.answer(501, [], b"<Error><Code>NotImplemented</Code></Error>")
        if self.command in self.server.refused:
            return self.answer(403, [], b"<Error><Code>AccessDenied</Code></Error>")
        target = http.client.HTTPConnection("127.0.0.1", self.server.target_port)
        target.request(self.command, self.path, sent, dict(self.headers))
        with target.getresponse() as answer:
            return self.answer(answer.status, answer.getheaders(), answer.read())

    do_GET = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        step = len(body) // 20 + 1
        for start in range(0, len(body), step):
            time.sleep(self.server.slow_seconds / 20)
            self.wfile.write(body[start : start + step])

    def log_message(self, *_):
        pass


class StackOnS3(GatedStack):
    """Every client is given its credentials and endpoint, so that none looks for them elsewhere."""

    def __init__(self, **settings):
        self.s3_port = free_port()
        self.proxy = Proxy(self.s3_port)
        environment = CREDENTIALS | {
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.proxy.server_port}",
            "AWS_ALLOW_HTTP": "true",
            # Stands for the library's own 30 s, which a test cannot wait for.
            "AWS_TIMEOUT": "2s",
        }
        super().__init__("celery", 0, environment, blob_url="s3://bucket/ms", **settings)
        direct = CREDENTIALS | {"AWS_ENDPOINT": f"http://127.0.0.1:{self.s3_port}"}
        self.bucket = S3Store("bucket", config=direct, client_options={"allow_http": True})

    def __exit__(self, *_):
        self.proxy.shutdown()
        super().__exit__()

    def start(self):
        (self.folder / "s3").mkdir()
        names = [f"{s}.port{g}" for s in ("master", "volume", "filer", "s3") for g in ("", ".grpc")]
        ports = {name: free_port() for name in names} | {"s3.port": self.s3_port}
        options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        options += ["-s3.port.iceberg=0", *(f"-{name}={port}" for name, port in ports.items())]
        self.s3 = self.spawn(["weed", "server", "-s3", "-dir=s3", *options])

        def has_bucket():
            with suppress(httpx.TransportError, BaseError, FileNotFoundError):
                httpx.post(f"http://127.0.0.1:{ports['filer.port']}/buckets/bucket/")
                return self.bucket.put("first", b"1")

        eventually(has_bucket)
        super().start()

    def stored(self, id):
        """Return the blobs of a dataset or a job."""
        return [entry["path"] for entry in self.bucket.list("ms").collect() if id in entry["path"]]
