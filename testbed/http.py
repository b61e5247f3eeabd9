"""Plain HTTP calls, for tests and benchmarks of the routes themselves."""

import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any

import httpx

Json = dict[str, Any]

_PATIENCE_SECONDS = 60
_PIECE_BYTES = 2**18


class ApiError(Exception):
    """The service refused a request."""

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        is_problem = response.headers.get("content-type") == "application/problem+json"
        self.problem: Json = (
            response.json()
            if is_problem
            else {"status": self.status, "detail": f"{response.url} answered {self.status}."}
        )
        super().__init__(self.problem["detail"])


class Client:
    def __init__(self, url: str, key: str | None = None) -> None:
        self.http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(900, connect=10),
            # A proxy set for the internet cannot reach this machine's own service.
            trust_env=httpx.URL(url).host not in ("127.0.0.1", "localhost", "::1"),
        )

    def upload(self, content: bytes, name: str = "", **options: object) -> Json:
        # In one piece, httpx would copy what is left of the body after every write.
        pieces = [content[at : at + _PIECE_BYTES] for at in range(0, len(content), _PIECE_BYTES)]
        response = self.request(
            "POST",
            "/v1/datasets",
            params={"name": name, **options},
            headers={"Content-Length": str(len(content))},
            content=pieces,
        )
        return dict(response.json())

    def submit(self, spec: Mapping[str, Any], prefer: str = "") -> Json:
        headers = {"Idempotency-Key": secrets.token_hex(12), "Prefer": prefer}
        return dict(self.request("POST", "/v1/jobs", json=spec, headers=headers).json())

    def wait(self, job: Json, on_progress: Callable[[Json], object] = lambda job: None) -> Json:
        while job["status"] in ("queued", "running"):
            on_progress(job)
            job = self.get(f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=0.5"}).json()
        return job

    def get(self, path: str, **options: Any) -> httpx.Response:
        return self.request("GET", path, **options)

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Send a request, and sit out an outage of storage. A read also sits out a restart."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            patient = time.monotonic() < deadline
            try:
                response = self.http.request(method, path, **options)
            except httpx.TransportError:
                if not (patient and method == "GET"):
                    raise
            else:
                if response.is_success:
                    return response
                if not (patient and response.status_code == 503):
                    raise ApiError(response)
            time.sleep(0.5)
