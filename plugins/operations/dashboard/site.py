"""The dashboard's routes, and its answers to what goes wrong."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.resources import files

import trio
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from hubbub.kernel import App, redact
from hubbub.plugins.common.operating import Exposition
from hubbub.plugins.common.wire import Refusal, as_json
from hubbub.plugins.operations.common.health import ALIVE, troubles
from hubbub.plugins.operations.dashboard.access import Access
from hubbub.plugins.operations.dashboard.browsing import Browsing
from hubbub.plugins.operations.dashboard.editor.routes import Configuring
from hubbub.schemas import Bus, Conflict, HubbubError, InputError

Endpoint = Callable[[Request], Awaitable[Response]]

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@dataclass(frozen=True)
class Site:
    app: App
    bus: Bus
    log: logging.Logger
    access: Access
    browsing: Browsing
    configuring: Configuring

    def routes(self) -> list[Route]:
        browsing, configuring = self.browsing, self.configuring
        table: list[tuple[str, str, Endpoint]] = [
            ("GET", "/", _static),
            ("GET", "/static/{name}", _static),
            ("GET", "/healthz", _alive),
            ("GET POST", "/sign-in", self.access.sign_in),
            ("GET", "/readyz", self._ready),
            ("GET", "/metrics", self._metrics),
            ("POST", "/api/sign-out", self.access.sign_out),
            ("GET", "/api/session", browsing.session),
            ("GET POST", "/api/pages/{name}", browsing.page),
            ("GET POST", "/api/playground", browsing.playground),
            ("GET", "/api/settings", configuring.settings),
            ("GET", "/api/settings/schema", configuring.schema),
            ("POST", "/api/settings/preview", configuring.preview),
            ("POST", "/api/settings/save", configuring.save),
            ("POST", "/api/settings/test/{instance}", configuring.test),
        ]
        return [Route(path, self._answering(endpoint), methods=methods.split()) for methods, path, endpoint in table]

    def asgi(self) -> ASGIApp:
        return self.access.around(Router(self.routes(), redirect_slashes=False))

    def _answering(self, endpoint: Endpoint) -> Endpoint:
        async def answer(request: Request) -> Response:
            try:
                return await endpoint(request)
            except Refusal as refusal:
                return refusal.response()
            except HubbubError as error:
                status, code = (400, "invalid") if isinstance(error, InputError) else (503, "unavailable")
                status, code = (409, "conflict") if isinstance(error, Conflict) else (status, code)
                return Refusal(status, code, redact(str(error))).response()
            except trio.TooSlowError:
                return Refusal(504, "too_slow", "That took too long.").response()
            except Exception as error:
                self.log.exception("a request failed", extra={"path": request.scope["path"]})
                return Refusal(500, "failed", f"That failed with {type(error).__name__}. The log has more.").response()

        return answer

    async def _ready(self, _: Request) -> Response:
        found = await troubles(self.app, self.bus)
        return as_json({"ready": not found, "troubles": found}, 503 if found else 200)

    async def _metrics(self, request: Request) -> Response:
        for found in self.app.every(Exposition):
            body, media_type = found.service.exposition(request.headers.get("accept", ""))
            return Response(body, headers={"Content-Type": media_type})
        raise Refusal(404, "no_metrics", "Enable the plugin `metrics`.")


async def _alive(_: Request) -> Response:
    return Response(ALIVE, media_type="application/json")


async def _static(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    for file in (files(__package__) / "static").iterdir():
        if file.name == name and (media_type := _TYPES.get(name.rpartition(".")[2])):
            return Response(file.read_bytes(), media_type=media_type)
    raise Refusal(404, "no_file", "There is no such file.")
