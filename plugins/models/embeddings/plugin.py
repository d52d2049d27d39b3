"""The `embeddings` plugin: an `Embedder`, which batches and caches."""

import math
import struct
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from hashlib import blake2b
from typing import TYPE_CHECKING

import trio

from hubbub.kernel import Instance, Manifest, hookimpl
from hubbub.plugins.models.embeddings.local import Local
from hubbub.plugins.models.embeddings.settings import EmbeddingsConfig
from hubbub.schemas import Embedder, EmbeddingError, Vector, well_formed

if TYPE_CHECKING:
    from hubbub.plugins.models.embeddings.endpoint import Endpoint

MAX_CHARACTERS = 8000


class _Cached(ABC):
    def __init__(self, config: EmbeddingsConfig) -> None:
        self._config = config
        self._cache: OrderedDict[bytes, Vector] = OrderedDict()

    @abstractmethod
    async def _identity(self) -> str: ...

    @abstractmethod
    async def _compute(self, texts: Sequence[str], query: bool) -> list[list[float]]: ...

    async def model(self) -> str:
        return f"{await self._identity()} {self._config.passage_prefix}"

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Sequence[Vector]:
        prefix, size = self._config.query_prefix if query else self._config.passage_prefix, self._config.batch_size
        inputs = [prefix + (well_formed(text[:MAX_CHARACTERS]).strip() or ".") for text in texts]  # none may be empty
        keys = {text: blake2b(text.encode(), digest_size=16).digest() for text in inputs}
        vectors = {text: self._cache[key] for text, key in keys.items() if key in self._cache}
        missing = sorted(keys.keys() - vectors.keys(), key=len)
        for batch in (missing[start : start + size] for start in range(0, len(missing), size)):
            vectors |= zip(batch, map(_unit, await self._compute(batch, query)), strict=True)
        for text, key in keys.items():
            self._cache[key] = vectors[text]
            self._cache.move_to_end(key)
        while len(self._cache) > self._config.cache_size:
            self._cache.popitem(last=False)
        return [vectors[text] for text in inputs]


class _LocalEmbedder(_Cached):
    def __init__(self, config: EmbeddingsConfig, local: Local) -> None:
        super().__init__(config)
        self._local = local

    async def _identity(self) -> str:
        network = await self._local.network()
        return f"{network.fingerprint} {self._config.pooling or network.pooling} {self._config.max_tokens}"

    async def _compute(self, texts: Sequence[str], query: bool) -> list[list[float]]:
        pooling = self._config.pooling
        return await self._local.run(lambda network: network.embed(texts, pooling or network.pooling), urgent=query)


class _RemoteEmbedder(_Cached):
    def __init__(self, config: EmbeddingsConfig, endpoint: "Endpoint") -> None:
        super().__init__(config)
        self._endpoint, self._seen = endpoint, ""

    async def _identity(self) -> str:
        if not self._seen:
            await self._compute(["."], True)
        return self._seen

    async def _compute(self, texts: Sequence[str], query: bool) -> list[list[float]]:
        vectors = await self._endpoint.embed(texts, self._config.dimensions)
        before, self._seen = self._seen, f"{self._config.model} {self._endpoint.serves} {len(vectors[0])}"
        if before not in ("", self._seen) or len({*map(len, vectors)}) > 1:
            self._cache.clear()
            raise EmbeddingError(f"the server's model has changed from `{before}` to `{self._seen}`")
        return vectors


def _unit(numbers: Sequence[float]) -> Vector:
    if not 0 < (length := math.hypot(*numbers)) < math.inf:
        raise EmbeddingError("the embedding model gave a vector with no direction")
    return struct.pack(f"<{len(numbers)}f", *(number / length for number in numbers))


@asynccontextmanager
async def open_embedder(config: EmbeddingsConfig, instance: Instance, nursery: trio.Nursery) -> AsyncIterator[Embedder]:
    if not config.base_url:
        yield _LocalEmbedder(config, Local(config, instance, nursery))
        return
    from hubbub.plugins.models.embeddings.endpoint import Endpoint

    async with (endpoint := Endpoint(config, f"[plugins.{instance.name}]")).client:
        yield _RemoteEmbedder(config, endpoint)


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=EmbeddingsConfig)


@hookimpl
def services() -> list[object]:
    return [open_embedder]
