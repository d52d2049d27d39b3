"""The dispatcher's and the registry's routes."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hubbub.plugins.common.wire import Refusal, as_json, bears, read_body, read_query, unless_hung_up
from hubbub.schemas import Conflict, Dispatcher, InputError, Registry, StoreError, Submission

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=600)]


class _Wait(msgspec.Struct, forbid_unknown_fields=True):
    wait: _Seconds = 0


class _Gather(_Wait, kw_only=True):
    task_ids: Annotated[list[str], msgspec.Meta(max_length=1000)]


class _Page(msgspec.Struct, forbid_unknown_fields=True):
    limit: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 20
    dead: bool = False


@dataclass(frozen=True)
class Api:
    token: str
    max_body_bytes: int
    dispatcher: Dispatcher
    registry: Registry

    def app(self) -> Starlette:
        routes = {
            "GET /v1/agents": self._agents,
            "GET /v1/agents/{name}": self._agent,
            "POST /v1/tasks": self._submit,
            "GET /v1/tasks": self._list,
            "POST /v1/tasks/gather": self._gather,
            "POST /v1/tasks/{task_id:path}/cancel": self._cancel,
            "POST /v1/tasks/{task_id:path}/retry": self._retry,
            "GET /v1/tasks/{task_id:path}": self._get,
        }

        async def no_route(request: Request, error: Exception) -> Response:
            status = getattr(error, "status_code", 404)
            return Refusal(
                status, "unknown_url", f"These are served: {', '.join(routes)}.".replace(":path", "")
            ).response()

        served = [
            Route(key.split()[1], partial(self._serve, run), methods=key.split()[:1]) for key, run in routes.items()
        ]
        return Starlette(routes=served, exception_handlers={HTTPException: no_route})

    async def _serve(self, handler: Callable[[Request], Awaitable[object]], request: Request) -> Response:
        if not bears(request.headers, self.token):
            problem = "Send `Authorization: Bearer TOKEN`, with the token from the server's settings."
            return Refusal(401, "invalid_api_key", problem, headers={"WWW-Authenticate": "Bearer"}).response()
        try:
            return as_json(await handler(request))
        except* (Refusal, InputError, Conflict, StoreError) as group:
            error = group.exceptions[0]
        if isinstance(error, StoreError):
            error = Refusal(503, "store_unavailable", "The store cannot be reached. Try again.")
        elif not isinstance(error, Refusal):
            error = Refusal(*((409, "id_taken") if isinstance(error, Conflict) else (400, "invalid_value")), str(error))
        return error.response()

    async def _agents(self, request: Request) -> object:
        return {"agents": await self.registry.agents(request.query_params.get("capability"))}

    async def _agent(self, request: Request) -> object:
        if not (card := await self.registry.agent(request.path_params["name"])):
            raise Refusal(404, "agent_not_found", "There is no such agent.")
        return card

    async def _submit(self, request: Request) -> object:
        wait = read_query(request, _Wait).wait
        report = await self.dispatcher.submit(await read_body(request, Submission, self.max_body_bytes))
        return await self._after(request, report.task_id, wait)

    async def _list(self, request: Request) -> object:
        page = read_query(request, _Page)
        return {"tasks": await self.dispatcher.recent(page.limit, dead=page.dead)}

    async def _gather(self, request: Request) -> object:
        asked = await read_body(request, _Gather, self.max_body_bytes)
        return {
            "tasks": await unless_hung_up(request.receive, partial(self.dispatcher.gather, asked.task_ids, asked.wait))
        }

    async def _get(self, request: Request) -> object:
        return await self._after(request, await self._named(request), read_query(request, _Wait).wait)

    async def _cancel(self, request: Request) -> object:
        return await self.dispatcher.cancel(await self._named(request))

    async def _retry(self, request: Request) -> object:
        return await self.dispatcher.retry(await self._named(request))

    async def _named(self, request: Request) -> str:
        if not (report := await self.dispatcher.get(request.path_params["task_id"])):
            raise Refusal(404, "task_not_found", "There is no such task.")
        return report.task_id

    async def _after(self, request: Request, task_id: str, wait: float) -> object:
        reports = await unless_hung_up(request.receive, partial(self.dispatcher.gather, [task_id], wait))
        return reports and reports[0]
