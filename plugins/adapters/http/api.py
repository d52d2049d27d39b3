"""The routes, each behind a token that says who asks."""

from collections import Counter
from collections.abc import Awaitable, Callable
from functools import cache, partial
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from hubbub.kernel import Agent
from hubbub.plugins.adapters.http.answering import Answering
from hubbub.plugins.adapters.http.completions import Completing
from hubbub.plugins.adapters.http.config import Config
from hubbub.plugins.adapters.http.desk import Desk
from hubbub.plugins.adapters.http.dialogue import read_dialogue
from hubbub.plugins.adapters.http.mailbox import Mailbox
from hubbub.plugins.adapters.http.messages import FileQuery, Messages, NewMessage, Poll, Posted, Replies
from hubbub.plugins.adapters.http.openapi import Operation, document
from hubbub.plugins.adapters.http.shapes import Completion, CompletionChunk, CompletionRequest, Model, ModelList
from hubbub.plugins.common.wire import Refusal, as_json, bearer, read_body, read_query, unless_hung_up
from hubbub.schemas import AttachmentError

JSON = "application/json"
OPERATIONS = [
    Operation(
        name="complete",
        method="POST",
        path="/v1/chat/completions",
        summary="Ask an agent, as one asks an OpenAI model.",
        body=CompletionRequest,
        answers={JSON: Completion, "text/event-stream": CompletionChunk},
    ),
    Operation(name="models", method="GET", path="/v1/models", summary="List the agents.", answers={JSON: ModelList}),
    Operation(name="model", method="GET", path="/v1/models/{model}", summary="Get an agent.", answers={JSON: Model}),
    Operation(
        name="post",
        method="POST",
        path="/v1/messages",
        summary="Say something in a conversation.",
        body=NewMessage,
        answers={JSON: Posted},
    ),
    Operation(
        name="poll",
        method="GET",
        path="/v1/messages",
        summary="Collect up to 100 of a conversation's replies, oldest first.",
        query=Poll,
        answers={JSON: Replies},
    ),
    Operation(
        name="file",
        method="GET",
        path="/v1/messages/file",
        summary="Download a reply's file.",
        query=FileQuery,
        answers={"application/octet-stream": bytes},
    ),
]

Handler = Callable[[Request, str], Awaitable[ASGIApp]]


class Api:
    def __init__(self, config: Config, desk: Desk, mailbox: Mailbox) -> None:
        self._config, self._desk, self._mailbox = config, desk, mailbox
        self._messages = Messages(config, desk, mailbox)
        self._started = int(desk.clock.now())
        self._busy = Counter[str]()

    def app(self) -> Starlette:
        async def endpoint(handler: Handler, _: Request) -> ASGIApp:
            return partial(self._serve, handler)

        async def describe(_: Request) -> Response:
            return as_json(described())

        described = cache(partial(document, OPERATIONS))  # anyone may ask for it
        routes = [Route(o.path, partial(endpoint, getattr(self, o.name)), methods=[o.method]) for o in OPERATIONS]
        handlers = {HTTPException: _no_route, Exception: _crashed}
        return Starlette(routes=[*routes, Route("/openapi.json", describe)], exception_handlers=handlers)

    async def _serve(self, handler: Handler, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            user = self._admit(request)
            self._busy[user] += 1
            try:
                await (await handler(request, user))(scope, receive, send)
            finally:
                self._busy[user] -= 1
        except* (Refusal, AttachmentError) as group:
            error = group.exceptions[0]
            if not isinstance(error, Refusal):
                error = Refusal(400, "attachment_refused", f"An attachment was refused: {error}")
            await error.response()(scope, receive, send)

    def _admit(self, request: Request) -> str:
        if (token := bearer(request.headers)) is None or not (user := self._config.user_of(token)):
            problem = "Send `Authorization: Bearer TOKEN`, with a token from the server's settings."
            raise Refusal(401, "invalid_api_key", problem, headers={"WWW-Authenticate": "Bearer"})
        if self._busy[user] >= (most := self._config.max_requests):
            problem = f"This token has {most} requests in progress, which is `max_requests`."
            raise Refusal(429, "rate_limit_exceeded", problem, headers={"Retry-After": "1"})
        return user

    def _agent(self, name: str, param: str) -> Agent:
        if not (agent := self._desk.agents.get(name)):
            problem = f"There is no agent {name[:100]!r}. There are: {', '.join(self._desk.agents) or 'none'}."
            raise Refusal(404, "model_not_found", problem, param)
        return agent

    async def complete(self, request: Request, user: str) -> ASGIApp:
        asked = await read_body(request, CompletionRequest, self._config.max_body_bytes)
        if asked.tool_choice not in (None, "none", "auto"):
            raise Refusal(400, "unsupported_value", "An agent calls its own tools, and no client's.", "tool_choice")
        agent, dialogue = self._agent(asked.model, "model"), read_dialogue(asked.messages)
        completing = Completing(self._config, self._desk, self._mailbox, asked, dialogue, agent)
        return Answering(completing, asked, await completing.prepare(user), int(self._desk.clock.now()))

    async def models(self, request: Request, user: str) -> ASGIApp:
        return as_json(ModelList(data=[Model(id=name, created=self._started) for name in self._desk.agents]))

    async def model(self, request: Request, user: str) -> ASGIApp:
        return as_json(Model(id=self._agent(request.path_params["model"], "model").name, created=self._started))

    async def post(self, request: Request, user: str) -> ASGIApp:
        message = await read_body(request, NewMessage, self._config.max_body_bytes)
        if not message.text.strip() and not message.files:
            raise Refusal(400, "invalid_value", "Give `text` or `files`.", "text")
        agent = self._agent(message.agent or next(iter(self._desk.agents), ""), "agent")
        return as_json(await self._messages.post(user, agent, message))

    async def poll(self, request: Request, user: str) -> ASGIApp:
        poll = partial(self._messages.poll, user, read_query(request, Poll))
        return as_json(await unless_hung_up(request.receive, poll))

    async def file(self, request: Request, user: str) -> ASGIApp:
        media, data = await self._messages.file(user, read_query(request, FileQuery))
        disposition = f"attachment; filename*=UTF-8''{quote(media.name or media.kind, safe='')}"
        return Response(data, headers={"Content-Disposition": disposition}, media_type="application/octet-stream")


async def _no_route(request: Request, error: Exception) -> Response:
    status, served = getattr(error, "status_code", 404), ", ".join(f"{o.method} {o.path}" for o in OPERATIONS)
    return Refusal(status, "unknown_url", f"That is not served. These are: {served}.").response()


async def _crashed(request: Request, error: Exception) -> Response:
    return Refusal(500, "server_error", "The request failed. The server's log has the cause.").response()
