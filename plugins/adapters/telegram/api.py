"""Calls of the Bot API, and what their failures mean."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
import msgspec

from hubbub.kernel import redact
from hubbub.plugins.adapters.common.payloads import convert, parse
from hubbub.plugins.adapters.common.web import download, failure
from hubbub.plugins.adapters.telegram.config import Config
from hubbub.plugins.adapters.telegram.wire import Upload
from hubbub.schemas import AttachmentError, Fetch, Receipt

T = TypeVar("T")
Files = Mapping[str, tuple[str, bytes]]

MAX_REASON = 300


class _Advice(msgspec.Struct, frozen=True):
    retry_after: float = 0
    migrate_to_chat_id: int = 0


class _Answer(msgspec.Struct, frozen=True):
    ok: bool
    result: object = None
    error_code: int = 0
    description: str = ""
    parameters: _Advice = _Advice()


class CallFailed(Exception):
    """`code` is Telegram's, or 0 if no answer of Telegram's came."""

    def __init__(self, receipt: Receipt, code: int = 0, moved_to: int = 0) -> None:
        super().__init__(receipt.reason)
        self.receipt, self.code, self.moved_to = receipt, code, moved_to


@dataclass(frozen=True)
class Api:
    _config: Config
    _client: httpx2.AsyncClient

    async def call(self, method: str, kind: type[T], params: Mapping[str, Any], files: Files | None = None) -> T:
        """Raises `CallFailed`. Parameters that are None are left out."""
        given = {name: value for name, value in params.items() if value is not None}
        body: dict[str, Any] = {"json": given}
        if files:
            body = {"files": files, "data": {n: v if isinstance(v, str) else json.dumps(v) for n, v in given.items()}}
        silence = self._config.timeout_seconds
        timeout = httpx2.Timeout(silence, read=silence + given.get("timeout", 0))
        try:
            response = await self._client.post(self._url("bot", method), timeout=timeout, **body)
        except httpx2.HTTPError as error:
            raise CallFailed(failure(error)) from None
        except httpx2.InvalidURL:
            raise CallFailed(Receipt(status="retry", reason="the address of the API is not valid")) from None
        try:
            answer = parse(response.content, _Answer)
            if answer.ok:
                return convert(answer.result, kind)
        except ValueError:
            raise CallFailed(_from_a_proxy(response)) from None
        raise _refusal(answer, answer.error_code or response.status_code)

    async def fetch(self, request: Fetch) -> bytes:
        try:
            file = await self.call("getFile", Upload, {"file_id": request.media.ref})
        except CallFailed as error:
            limit = ". Telegram gives a bot files of up to 20 MB" if "too big" in str(error) else ""
            raise AttachmentError(f"{error}{limit}") from None
        if not file.file_path or file.file_path.startswith("/"):
            raise AttachmentError("the Bot API server offers no download of it, as when it runs with --local")
        return await download(self._client, self._url("file/bot", quote(file.file_path)), request.max_bytes)

    def _url(self, prefix: str, path: str) -> str:
        return f"{self._config.api_url.rstrip('/')}/{prefix}{self._config.token.get_secret_value()}/{path}"


def _from_a_proxy(response: httpx2.Response) -> Receipt:
    if response.status_code == 413:  # retried, it would hold up all that the chat has waiting
        return Receipt(status="rejected", reason="HTTP 413: it is too large for the Bot API server")
    reason = f"HTTP {response.status_code}, with no answer of the Bot API"
    return Receipt(status="retry" if response.is_client_error else "unknown", reason=reason)


def _refusal(answer: _Answer, code: int) -> CallFailed:
    reason = redact(answer.description)[:MAX_REASON] or f"error {code}"
    if code >= 500:
        return CallFailed(Receipt(status="unknown", reason=reason), code)
    if code in (401, 404, 429):  # replies wait for a new token, too
        return CallFailed(Receipt(status="retry", retry_after=answer.parameters.retry_after, reason=reason), code)
    return CallFailed(Receipt(status="rejected", reason=reason), code, answer.parameters.migrate_to_chat_id)
