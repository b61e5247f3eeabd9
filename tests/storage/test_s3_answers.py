"""Each of S3's answers is told as what it is, since only an outage is waited out."""

import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from modelsieve.errors import (
    MissingBlobError,
    StorageFullError,
    StorageRefusedError,
    UnavailableError,
)
from modelsieve.storage.s3_blobs import S3Blobs
from tests.support.s3 import CREDENTIALS


class Refusing(BaseHTTPRequestHandler):
    def refuse(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        status, code = self.server.answer
        body = f"<Error><Code>{code}</Code></Error>".encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_POST = do_DELETE = refuse  # noqa: N815


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        place = {"AWS_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "AWS_ALLOW_HTTP": "true"}
        for variable in (CREDENTIALS | place | {"NO_PROXY": "127.0.0.1"}).items():
            monkeypatch.setenv(*variable)
        yield server
        server.shutdown()


def write(blobs, size):
    with blobs.writer("jobs/a") as file:
        file.write(bytes(size))


CALLS = {
    "write": lambda blobs: write(blobs, 1),
    "write in parts": lambda blobs: write(blobs, 2**23),
    "read": lambda blobs: blobs.reader("jobs/a"),
    "read a range": lambda blobs: blobs.read("jobs/a", 0, 1),
    "delete": lambda blobs: blobs.delete("jobs/a"),
    "list": lambda blobs: list(blobs.listed("jobs")),
}


@pytest.mark.parametrize(
    ("status", "code", "raised", "said"),
    [
        (400, "ExpiredToken", StorageRefusedError, "ExpiredToken.*expired"),
        (400, "AuthorizationHeaderMalformed", StorageRefusedError, "AWS_REGION"),
        (301, "PermanentRedirect", StorageRefusedError, "AWS_REGION"),
        (403, "AccessDenied", StorageRefusedError, "need s3:"),
        (404, "NoSuchBucket", StorageRefusedError, "MODELSIEVE_BLOB_URL"),
        (400, "RequestTimeout", UnavailableError, "Retry"),
    ],
)
def test_every_call_tells_a_refusal_from_an_outage(server, status, code, raised, said):
    server.answer = status, code
    for call in CALLS.values():
        with pytest.raises(raised, match=said):
            call(S3Blobs("s3://bucket/prefix", 30))


@pytest.mark.parametrize(
    ("status", "code", "call", "raised"),
    [
        (507, "XMinioStorageFull", "write", StorageFullError),
        (503, "SlowDown", "write", UnavailableError),
        (409, "OperationAborted", "write", UnavailableError),
        (404, "NoSuchKey", "read", MissingBlobError),
    ],
)
def test_a_full_or_busy_store_and_a_missing_blob_are_no_refusals(
    server, status, code, call, raised
):
    server.answer = status, code
    with pytest.raises(raised):
        CALLS[call](S3Blobs("s3://bucket/prefix", 30))
