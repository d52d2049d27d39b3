"""OpenAI's endpoints for transcription, images and speech, on any server that has them."""

import json
from base64 import b64decode
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import httpx2
import msgspec
import trio

from hubbub.kernel import Instance, redact
from hubbub.plugins.tools.media.formats import format_of
from hubbub.plugins.tools.media.settings import Server, Speech
from hubbub.schemas import AttachmentError, well_formed

MAX_RESPONSE_BYTES = 64 * 2**20
MAX_AUDIO_BYTES = 25 * 10**6  # OpenAI's limit


class _Transcript(msgspec.Struct):
    text: str


class _Image(msgspec.Struct):
    b64_json: str | None = None
    url: str | None = None


class _Images(msgspec.Struct):
    data: list[_Image]


@dataclass(frozen=True)
class Client:
    """Each method raises an `AttachmentError` that names no address, and logs the rest for the operator."""

    server: Server
    instance: Instance

    async def transcribe(self, data: bytes) -> str:
        suffix, media_type = format_of(data)
        if not media_type.startswith("audio/"):
            raise AttachmentError("it is in no known format of sound")
        if len(data) > MAX_AUDIO_BYTES:
            raise AttachmentError(f"it is larger than {MAX_AUDIO_BYTES:,} bytes")
        fields = {key: value if isinstance(value, str) else json.dumps(value) for key, value in self._body().items()}
        answer = await self._post(
            "audio/transcriptions", data=fields, files={"file": (f"voice.{suffix}", data, media_type)}
        )
        try:
            return msgspec.json.decode(answer, type=_Transcript).text.strip()
        except (msgspec.DecodeError, UnicodeError):
            raise self._failure("its answer is no transcript") from None

    async def draw(self, prompt: str) -> bytes:
        """Some models refuse `response_format`, so either form of answer is taken."""
        answer = await self._post("images/generations", json=self._body(prompt=well_formed(prompt)))
        try:
            first = msgspec.json.decode(answer, type=_Images).data[0]
            inline = first.b64_json or ((first.url or "").startswith("data:") and (first.url or "").partition(",")[2])
            data = b64decode(inline) if inline else await self._exchange("GET", first.url or "")
        except (msgspec.DecodeError, ValueError, IndexError):
            data = b""
        return self._checked(data, "image")

    async def speak(self, text: str) -> bytes:
        voice = self.server.voice if isinstance(self.server, Speech) else ""
        return self._checked(
            await self._post("audio/speech", json=self._body(input=well_formed(text), voice=voice)), "audio"
        )

    def _checked(self, data: bytes, kind: str) -> bytes:
        if not format_of(data)[1].startswith(kind):
            raise self._failure(f"its answer holds no {kind} in a known format")
        return data

    def _body(self, **fields: str) -> dict[str, Any]:
        return {**self.server.extra_body, "model": self.server.model, **fields}

    async def _post(self, path: str, **content: Any) -> bytes:
        base, key = urlsplit(self.server.base_url), self.server.api_key.get_secret_value()
        url = base._replace(path=f"{base.path}/{path}").geturl()
        return await self._exchange("POST", url, headers={"authorization": f"Bearer {key}"} if key else {}, **content)

    async def _exchange(self, method: str, url: str, **how: Any) -> bytes:
        body = bytearray()
        try:
            with trio.fail_after(self.server.timeout_seconds):
                async with (
                    httpx2.AsyncClient(timeout=None, trust_env=not _is_local(url)) as client,
                    client.stream(method, url, **how) as response,
                ):
                    async for piece in response.aiter_bytes():
                        body += piece
                        if len(body) > MAX_RESPONSE_BYTES:
                            break
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, ImportError, trio.TooSlowError) as error:
            raise self._failure("it cannot be reached, or took too long", repr(error)) from None
        if len(body) > MAX_RESPONSE_BYTES:
            raise self._failure("its answer is too large")
        if response.status_code != 200:
            raise self._failure(f"it answered {response.status_code}", body[:500].decode(errors="replace"))
        return bytes(body)

    def _failure(self, problem: str, detail: str = "") -> AttachmentError:
        extra = {"model": self.server.model, "problem": problem, "detail": redact(detail)}
        self.instance.log.warning(f"a server of [plugins.{self.instance.name}] failed", extra=extra)
        return AttachmentError(f"the server for that failed: {problem}")


def _is_local(url: str) -> bool:
    """Then no proxy is used."""
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
