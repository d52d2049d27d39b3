"""Calls to the homeserver, and their errors."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar
from urllib.parse import quote

import httpx2
import msgspec

from hubbub.kernel import redact
from hubbub.plugins.adapters.common.payloads import parse
from hubbub.plugins.adapters.common.web import download
from hubbub.plugins.adapters.matrix.config import Config
from hubbub.plugins.adapters.matrix.wire import Json, text
from hubbub.schemas import AttachmentError, Fetch

T = TypeVar("T")

LONGEST_WAIT_SECONDS = 3600

_MXC = re.compile(r"mxc://(?P<server>[A-Za-z0-9\[][A-Za-z0-9.:\[\]-]*)/(?P<id>[A-Za-z0-9_-]+)")


class MatrixError(Exception):
    """An answer other than the one that was asked for."""

    def __init__(self, response: httpx2.Response) -> None:
        body: Json = {}
        with suppress(ValueError):
            body = parse(response.content, Json)
        self.status, self.code = response.status_code, text(body, "errcode")[:64]
        what = f"{self.code}: {text(body, 'error')[:200]}" if self.code else "not an answer of the Matrix API"
        super().__init__(redact(f"{what} (HTTP {self.status})"))
        header, legacy = response.headers.get("Retry-After", ""), body.get("retry_after_ms")
        wait = legacy / 1000 if isinstance(legacy, int) else int(header) if header.isdecimal() else 0
        self.retry_after: float = min(max(wait, 0), LONGEST_WAIT_SECONDS)

    @property
    def final(self) -> bool:
        """The homeserver refuses this very request, and will do so again."""
        return 400 <= self.status < 500 and not self.passing

    @property
    def passing(self) -> bool:
        """It says nothing of this request. Some proxies answer 404 while the homeserver behind them is down."""
        return self.status in (401, 408, 429, 502, 503, 504) or (self.status == 404 and not self.code)


class Client:
    def __init__(self, http: httpx2.AsyncClient, config: Config) -> None:
        self._http, self._config = http, config
        self._headers = {"Authorization": f"Bearer {config.access_token.get_secret_value()}"}
        self.user_id = ""
        """The bot's, once the homeserver has told it."""

    async def get(self, kind: type[T], *path: str, query: Mapping[str, str] | None = None, patience: float = 0) -> T:
        """`patience`: seconds beyond the usual time-out."""
        timeout = self._config.timeout_seconds + patience
        response = await self._http.get(self._url(path), params=query, headers=self._headers, timeout=timeout)
        return _read(response, kind)

    async def call(self, method: str, *path: str, body: Mapping[str, object]) -> Json:
        headers = self._headers | {"Content-Type": "application/json"}
        content = msgspec.json.encode(body)
        return _read(await self._http.request(method, self._url(path), content=content, headers=headers), Json)

    async def upload(self, data: bytes, name: str, media_type: str) -> str:
        url = f"{self._config.homeserver}/_matrix/media/v3/upload"
        safe = re.fullmatch(r"[\w.+-]+/[\w.+-]+", media_type, re.ASCII)
        headers = self._headers | {"Content-Type": media_type if safe else "application/octet-stream"}
        response = await self._http.post(url, params={"filename": name}, content=data, headers=headers)
        return text(_read(response, Json), "content_uri")

    async def fetch(self, request: Fetch) -> bytes:
        """Always from our own homeserver, which gets other servers' media for us."""
        if not (found := _MXC.fullmatch(request.media.ref)):
            raise AttachmentError("it has no valid mxc:// address")
        url = f"{self._config.homeserver}/_matrix/client/v1/media/download/{quote(found['server'])}/{found['id']}"
        return await download(self._http, url, request.max_bytes, self._headers, redirects=True)

    def _url(self, path: tuple[str, ...]) -> str:
        """Ids come from strangers, and each must stay one step of the path."""
        steps = (quote(step, safe="") if step.strip(".") else step.replace(".", "%2E") for step in path)
        return f"{self._config.homeserver}/_matrix/client/v3/{'/'.join(steps)}"


def _read(response: httpx2.Response, kind: type[T]) -> T:
    if response.status_code == 200:
        with suppress(ValueError):
            return parse(response.content, kind)
    raise MatrixError(response)
