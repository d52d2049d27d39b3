"""JSON in and out, and errors in the shape that OpenAI's clients read."""

import hmac
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

import msgspec
import trio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive

from hubbub.schemas import well_formed

T = TypeVar("T")

BODY_SECONDS = 120

_TYPES = {401: "authentication_error", 429: "rate_limit_error"}


class Problem(msgspec.Struct, frozen=True):
    message: str
    type: str
    code: str
    param: str | None


class Error(msgspec.Struct, frozen=True):
    error: Problem


class Refusal(Exception):
    def __init__(
        self, status: int, code: str, message: str, param: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
        self.status, self.headers, self.body = status, headers, Error(Problem(message, kind, code, param))

    def response(self) -> Response:
        return as_json(self.body, self.status, self.headers)


def as_json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


async def read_body(request: Request, kind: type[T], max_bytes: int) -> T:
    body = bytearray()
    try:
        with trio.fail_after(BODY_SECONDS):
            async for piece in request.stream():
                body += piece
                if len(body) > max_bytes:
                    raise Refusal(413, "too_large", f"The body is over `max_body_bytes`, which is {max_bytes:,}.")
    except (trio.TooSlowError, ClientDisconnect):
        raise Refusal(408, "incomplete_body", "The body did not arrive whole.") from None
    try:
        return _decoded(body, kind)
    except msgspec.ValidationError as error:
        place = str(error).partition(" - at `$.")[2].removesuffix("`")
        raise Refusal(400, "invalid_value", str(error)[:500], place or None) from None
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise Refusal(400, "invalid_json", f"The body is not JSON: {error}") from None


def read_query(request: Request, kind: type[T]) -> T:
    try:
        return msgspec.convert(dict(request.query_params), kind, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(400, "invalid_value", f"In the query: {str(error)[:500]}") from None


async def unless_hung_up(receive: Receive, work: Callable[[], Awaitable[T]]) -> T | None:
    """Once the body has been read: None, and the work cancelled, if the client leaves first."""

    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        nursery.cancel_scope.cancel()

    result = None
    async with trio.open_nursery() as nursery:
        nursery.start_soon(watch)
        result = await work()
        nursery.cancel_scope.cancel()
    return result


def _decoded(body: bytearray, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:  # `json` also reads a BOM, UTF-16, and an emoji that JavaScript cut in half
        return msgspec.json.decode(well_formed(json.dumps(json.loads(body), ensure_ascii=False)), type=kind)


def bearer(headers: Mapping[str, str]) -> str | None:
    """The token in `Authorization`. None under any other scheme."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def bears(headers: Mapping[str, str], token: str) -> bool:
    return (given := bearer(headers)) is not None and hmac.compare_digest(given.encode(), token.encode())
