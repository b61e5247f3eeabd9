"""The application: routes, errors, the web page and the API reference."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.routing import Route
from starlette.types import Scope

from modelsieve.service import openapi, problems
from modelsieve.service.backend import Backend
from modelsieve.service.metrics import Metrics
from modelsieve.service.middleware import Envelope
from modelsieve.service.routes import batches, datasets, jobs, operations, results

_WEB = Path(__file__).with_name("web")
_PAGE_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"


class _PageFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        """Have browsers ask on every load, so that an upgrade never mixes old and new modules."""
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


def create_app(backend: Backend) -> FastAPI:
    app = FastAPIOffline(
        title="modelsieve",
        version=version("modelsieve"),
        redoc_url=None,
        root_path=backend.settings.root_path,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        lifespan=lambda app: backend.running(),
        exception_handlers=dict.fromkeys(problems.HANDLED, problems.handle),
    )
    app.state.backend, app.state.metrics = backend, Metrics(backend)
    app.add_middleware(Envelope, settings=backend.settings, metrics=app.state.metrics)
    if origins := backend.settings.cors_origins:
        # Outermost, so that a page can read refusals too.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST", "PATCH", "DELETE"],
            allow_headers=["*"],
            expose_headers=["Location", "Retry-After", "X-Request-Id"],
        )
    for routes in (datasets, jobs, results, batches, operations):
        app.include_router(routes.router)
    app.mount("/static", _PageFiles(directory=_WEB))

    async def reference(request: Request) -> JSONResponse:
        kinds = await backend.catalogue(request)
        app.openapi_schema = app.openapi_schema or openapi.document(app, kinds)
        servers = {"servers": [{"url": app.root_path}]} if app.root_path else {}
        return JSONResponse(app.openapi_schema | servers)

    # Before FastAPI's own route, which could not wait for a request process.
    app.router.routes.insert(0, Route("/openapi.json", reference, include_in_schema=False))

    @app.get("/", include_in_schema=False)
    def web_page() -> FileResponse:
        headers = {"Content-Security-Policy": _PAGE_POLICY, "Cache-Control": "no-cache"}
        return FileResponse(_WEB / "index.html", headers=headers)

    return app
