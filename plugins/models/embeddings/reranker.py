"""The `reranker` plugin: a local cross-encoder, or a `/rerank` endpoint."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from hubbub.kernel import Instance, Manifest, hookimpl
from hubbub.plugins.models.embeddings.local import Local
from hubbub.plugins.models.embeddings.settings import RerankerConfig
from hubbub.schemas import Reranker, well_formed


@dataclass
class _Batched:
    score: Callable[[str, Sequence[str]], Awaitable[list[float]]]
    size: int
    logits: bool
    """Some servers give these in place of probabilities, which shows once a score is out of range."""

    async def rerank(self, query: str, texts: Sequence[str]) -> Sequence[float]:
        scores: list[float] = []
        for start in range(0, len(texts), self.size):
            scores += await self.score(well_formed(query), [*map(well_formed, texts[start : start + self.size])])
        self.logits |= not all(0 <= score <= 1 for score in scores)
        return [(1 + math.tanh(score / 2)) / 2 for score in scores] if self.logits else scores


@asynccontextmanager
async def open_reranker(config: RerankerConfig, instance: Instance, nursery: trio.Nursery) -> AsyncIterator[Reranker]:
    if config.base_url:
        from hubbub.plugins.models.embeddings.endpoint import Endpoint

        async with (endpoint := Endpoint(config, f"[plugins.{instance.name}]")).client:
            yield _Batched(endpoint.rerank, config.batch_size, logits=False)
        return
    local = Local(config, instance, nursery)

    async def score(query: str, texts: Sequence[str]) -> list[float]:
        return await local.run(lambda network: network.score(query, texts), urgent=True)

    yield _Batched(score, config.batch_size, logits=True)


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=RerankerConfig)


@hookimpl
def services() -> list[object]:
    return [open_reranker]
