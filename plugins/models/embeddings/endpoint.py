"""A server with OpenAI's `/embeddings`, or with `/rerank` as Cohere, Jina, vLLM and llama.cpp have it."""

from collections.abc import Mapping, Sequence
from typing import TypeVar
from urllib.parse import urlsplit

import httpx2
import msgspec
import trio

from hubbub.kernel import backoff, redact
from hubbub.plugins.models.common.pasted import is_loopback
from hubbub.plugins.models.embeddings.settings import Source
from hubbub.schemas import EmbeddingError

T = TypeVar("T")

ATTEMPTS = 3
MAX_BYTES = 2**26
LEAST_CHARACTERS = 100

_PASSING = (408, 429, 500, 502, 503, 504)


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Embeddings(msgspec.Struct):
    data: list[_Embedding]
    model: str | None = None


class _Ranking(msgspec.Struct):
    index: int
    relevance_score: float


class _Rankings(msgspec.Struct):
    results: list[_Ranking]


class _TooMuch(EmbeddingError):
    """Servers limit both the number of texts and the length of each, and say so in no common way."""


class Endpoint:
    def __init__(self, config: Source, table: str) -> None:
        self._config, self._table, self._url = config, table, urlsplit(config.base_url or "")
        key = config.api_key.get_secret_value() if config.api_key else ""
        self.client = httpx2.AsyncClient(
            headers={"authorization": f"Bearer {key}"} if key else {},
            timeout=None,
            trust_env=not is_loopback(self._url.hostname or ""),
        )
        self.serves = ""
        """The model that last answered: some servers ignore the one that is asked for."""

    async def embed(self, texts: Sequence[str], dimensions: int | None) -> list[list[float]]:
        body = {"input": texts, "encoding_format": "float", **({"dimensions": dimensions} if dimensions else {})}
        try:
            answer = await self._post("embeddings", body, _Embeddings)
        except _TooMuch:
            if half := len(texts) // 2:
                return [*await self.embed(texts[:half], dimensions), *await self.embed(texts[half:], dimensions)]
            if texts[0] == ".":
                raise
            # One that it will not take at all gets a blank's vector, or it would hold up all that come after it.
            shorter = texts[0][: len(texts[0]) // 2] if len(texts[0]) >= LEAST_CHARACTERS else "."
            return await self.embed([shorter], dimensions)
        if len(answer.data) != len(texts):
            raise self._failure("embeddings", f"it gave {len(answer.data)} vectors for {len(texts)} texts")
        self.serves = answer.model or ""
        return [each.embedding for each in sorted(answer.data, key=lambda each: each.index)]

    async def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        answer = await self._post("rerank", {"query": query, "documents": texts, "top_n": len(texts)}, _Rankings)
        scores = {each.index: each.relevance_score for each in answer.results}
        if scores.keys() != {*range(len(texts))}:
            raise self._failure("rerank", f"it gave {len(scores)} scores for {len(texts)} texts")
        return [scores[place] for place in range(len(texts))]

    async def _post(self, path: str, body: Mapping[str, object], kind: type[T]) -> T:
        for attempt in range(1, ATTEMPTS + 1):
            status, data = await self._exchange(path, body)
            said = " ".join(data[:300].decode(errors="replace").split())
            too_much = status in (400, 413, 422) or (status == 500 and ("too large" in said or "exceed" in said))
            if too_much or status not in _PASSING or attempt == ATTEMPTS:
                break
            await trio.sleep(backoff(attempt, most=5))
        if status != 200:
            raise self._failure(path, f"HTTP {status} {said}", _TooMuch if too_much else EmbeddingError)
        try:
            return msgspec.json.decode(data, type=kind)
        except msgspec.DecodeError as error:
            raise self._failure(path, f"its answer has another shape ({error})") from None

    async def _exchange(self, path: str, body: Mapping[str, object]) -> tuple[int, bytes]:
        address, data = self._url._replace(path=f"{self._url.path}/{path}").geturl(), bytearray()
        try:
            with trio.fail_after(self._config.timeout_seconds):
                async with self.client.stream("POST", address, json={"model": self._config.model, **body}) as response:
                    async for piece in response.aiter_bytes():
                        data += piece
                        if len(data) > MAX_BYTES:
                            raise self._failure(path, f"its answer is larger than {MAX_BYTES:,} bytes")
                    return response.status_code, bytes(data)
        except (httpx2.HTTPError, trio.TooSlowError) as error:
            late = isinstance(error, trio.TooSlowError)
            raise self._failure(path, "no answer within `timeout_seconds`" if late else repr(error)) from None

    def _failure(self, path: str, reason: str, kind: type[EmbeddingError] = EmbeddingError) -> EmbeddingError:
        place = f"{self._url.scheme}://{self._url.netloc.rpartition('@')[2]}{self._url.path}/{path}"
        return kind(redact(f"{place} failed: {reason}. Check `base_url`, `api_key` and `model` in {self._table}."))
