"""The `metrics` plugin: health, Prometheus metrics, and OpenTelemetry traces."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hubbub.kernel import App, Instance, Manifest, hookimpl
from hubbub.plugins.common.operating import Exposition
from hubbub.plugins.common.serving import serving
from hubbub.plugins.common.wire import Refusal, as_json, bears
from hubbub.plugins.operations.common.health import ALIVE, ours_or_free, troubles
from hubbub.plugins.operations.metrics.counting import Counters
from hubbub.plugins.operations.metrics.settings import Config
from hubbub.schemas import Bus, Finding, Probe


@dataclass(frozen=True)
class Endpoints:
    token: str
    app: App
    bus: Bus
    counters: Counters

    def routes(self) -> list[Route]:
        return [Route("/healthz", self._alive), Route("/readyz", self._ready), Route("/metrics", self._metrics)]

    async def _alive(self, _: Request) -> Response:
        return Response(ALIVE, media_type="application/json")

    async def _ready(self, request: Request) -> Response:
        """An orchestrator's probe has no token, and learns only whether."""
        found = await troubles(self.app, self.bus)
        why = {"troubles": found} if bears(request.headers, self.token) else {}
        return as_json({"ready": not found, **why}, 503 if found else 200)

    async def _metrics(self, request: Request) -> Response:
        if not bears(request.headers, self.token):
            return Refusal(
                401, "no_token", "Send the `token` as a bearer.", None, {"WWW-Authenticate": "Bearer"}
            ).response()
        body, media_type = self.counters.exposition(request.headers.get("accept", ""))
        return Response(body, headers={"Content-Type": media_type})


@asynccontextmanager
async def open_metrics(config: Config, instance: Instance, app: App, bus: Bus) -> AsyncIterator[Exposition]:
    counters = Counters(app)
    if not instance.serving:  # a worker's events reach the gateway, which counts them
        yield counters
        return
    site = (
        Starlette(routes=Endpoints(config.token.get_secret_value(), app, bus, counters).routes())
        if config.token
        else None
    )
    async with (
        counters.listening(bus),
        serving(site, config.listen, instance) if site and config.listen else nullcontext(),
    ):
        yield counters


@dataclass(frozen=True)
class Check(Probe):
    config: Config
    instance: Instance

    async def probe(self) -> Sequence[Finding]:
        found = [*await ours_or_free(self.config.listen, self.instance)] if self.config.listen else []
        return [*found, await self._collector()] if self.config.otlp_endpoint else found

    async def _collector(self) -> Finding:
        """A request with no spans is a valid one."""
        import httpx2

        headers = self.config.headers | {"Content-Type": "application/x-protobuf"}
        try:
            async with httpx2.AsyncClient() as client:
                status = (await client.post(self.config.traces_url, content=b"", headers=headers)).status_code
        except httpx2.HTTPError as error:
            return Finding(ok=False, text=f"cannot reach the collector: {error}. Check `otlp_endpoint`")
        advice = f"answered {status}. Check that `otlp_endpoint` is its HTTP port, and `otlp_headers`"
        return Finding(ok=status < 300, text=f"the collector {'takes traces' if status < 300 else advice}")


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, gateway=True, verify=Config.faults)


@hookimpl
def services(config: Config) -> list[object]:
    if not config.otlp_endpoint:
        return [open_metrics, Check]
    from hubbub.plugins.operations.metrics.tracing import open_spans

    return [open_metrics, Check, open_spans]


@hookimpl
def middleware(config: Config) -> list[object]:
    if not config.otlp_endpoint:
        return []
    from hubbub.plugins.operations.metrics.tracing import trace_model, trace_tool, trace_turn

    return [trace_turn, trace_model, trace_tool]
