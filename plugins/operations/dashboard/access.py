"""Who may do what. Every request passes here, and what is not listed as open needs an operator."""

import hashlib
import ipaddress
import secrets
from collections import OrderedDict, deque
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import msgspec
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hubbub.plugins.common.serving import host_and_port
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.common.wire import Refusal, as_json, bearer, read_body
from hubbub.plugins.operations.dashboard.keys import Keys, Operator, same
from hubbub.plugins.operations.dashboard.records import SESSIONS, Session
from hubbub.schemas import Batch, Key, Store, StoreError

OPEN = ("/", "/sign-in", "/healthz")
STATIC = "/static/"
TRIES, TRY_SECONDS = 10, 60
MAX_ADDRESSES = 10_000

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _SignIn(msgspec.Struct):
    token: str


@dataclass
class Access:
    keys: Keys
    store: Store
    _failures: OrderedDict[str, deque[float]] = field(default_factory=OrderedDict)

    @property
    def _cookie(self) -> str:
        """A browser sends a host's cookies to all its ports."""
        return f"hubbub_{host_and_port(self.keys.config.listen)[1]}"

    def around(self, app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            async def with_headers(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).update(_HEADERS)
                await send(message)

            if scope["type"] != "http":
                return await send({"type": "websocket.close"})
            try:
                await self._admit(Request(scope))
            except Refusal as refusal:
                return await refusal.response()(scope, receive, with_headers)
            await app(scope, receive, with_headers)

        return guarded

    async def _admit(self, request: Request) -> None:
        path, writes = request.scope["path"], request.method not in ("GET", "HEAD")
        if path != "/healthz":
            self._check_host(request, writes)
        if path in OPEN or path.startswith(STATIC):
            return
        if (token := bearer(request.headers)) is not None:
            operator = self._tried(request, self.keys.bearer_of(token))
        else:
            operator = await self._signed_in(request)
            request.state.csrf = operator.sign(f"csrf {request.cookies[self._cookie]}")
            if writes and not same(request.headers.get("x-csrf-token", ""), request.state.csrf):
                raise Refusal(403, "csrf", "The request lacks its X-CSRF-Token. Load the page again.")
        if writes and operator.read_only and path != "/api/sign-out":
            raise Refusal(403, "read_only", "Your token is read-only.")
        request.state.operator = operator

    def _check_host(self, request: Request, writes: bool) -> None:
        """A page elsewhere can point its own name at this machine, but cannot pass for an address."""
        host, config = request.headers.get("host", "").lower(), self.keys.config
        try:
            name, origin = urlsplit(f"//{host}").hostname or "", urlsplit(request.headers.get("origin", f"//{host}"))
            if name not in ("localhost", host_and_port(config.listen)[0].lower(), *config.hosts):
                ipaddress.ip_address(name)
        except ValueError:
            raise Refusal(400, "unknown_host", "The dashboard does not go by this name. Add it to `hosts`.") from None
        if writes and origin.netloc.lower() != host and origin.hostname not in config.hosts:
            raise Refusal(403, "foreign_origin", "The request comes from another site. Behind a proxy, set `hosts`.")

    def _tried(self, request: Request, operator: Operator | None) -> Operator:
        """Past the limit even the right token is refused, or guessing could go on."""
        now, address = self.keys.clock.now(), request.client.host if request.client else ""
        failures = self._failures.get(address, deque(maxlen=TRIES))
        if len(failures) == TRIES and (wait := int(failures[0] + TRY_SECONDS - now) + 1) > 0:
            raise Refusal(
                429, "too_many_tries", f"Too many wrong tokens. Wait {wait} s.", None, {"Retry-After": str(wait)}
            )
        if operator:
            return operator
        failures.append(now)
        self._failures[address] = failures
        self._failures.move_to_end(address)
        if len(self._failures) > MAX_ADDRESSES:
            self._failures.popitem(last=False)
        raise Refusal(401, "wrong_token", "That token is wrong.", None, {"WWW-Authenticate": "Bearer"})

    async def _signed_in(self, request: Request) -> Operator:
        try:
            stored = (
                await self.store.get(SESSIONS, _key(cookie))
                if (cookie := request.cookies.get(self._cookie, ""))
                else None
            )
        except StoreError:
            raise Refusal(503, "no_store", "The store does not answer. `hubbub doctor` says why.") from None
        if stored and (session := stored.value).until > self.keys.clock.now():
            for operator in self.keys.operators:
                if operator.name == session.operator and same(session.proof, operator.sign(f"session {cookie}")):
                    return operator
        raise Refusal(401, "signed_out", "Sign in, or send a token as a bearer.", None, {"WWW-Authenticate": "Bearer"})

    async def sign_in(self, request: Request) -> Response:
        if request.method == "POST":
            token = (await read_body(request, _SignIn, 4096)).token.strip()
            return await self._begin(request, self._tried(request, self.keys.bearer_of(token)), as_json({}))
        try:
            operator = self._tried(request, self.keys.invited_by(request.query_params.get("code", "")))
        except Refusal:
            return RedirectResponse("./#/expired", 303)
        return await self._begin(request, operator, RedirectResponse("./", 303))

    async def _begin(self, request: Request, operator: Operator, response: Response) -> Response:
        cookie, seconds = secrets.token_hex(32), int(self.keys.config.session_days * DAY)
        session = Session(operator.name, operator.sign(f"session {cookie}"), self.keys.clock.now() + seconds)
        (batch := Batch()).put(SESSIONS, _key(cookie), session, expires=session.until)
        await self.store.commit(batch)
        secure = any(request.headers.get(name, "").startswith("https") for name in ("origin", "x-forwarded-proto"))
        response.set_cookie(self._cookie, cookie, seconds, httponly=True, samesite="strict", secure=secure)
        return response

    async def sign_out(self, request: Request) -> Response:
        (batch := Batch()).delete(SESSIONS, _key(request.cookies.get(self._cookie, "")))
        await self.store.commit(batch)
        (response := as_json({})).delete_cookie(self._cookie)
        return response


def _key(cookie: str) -> Key:
    return (hashlib.sha256(cookie.encode(errors="replace")).hexdigest(),)
