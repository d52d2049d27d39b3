"""Keeping a collection's vectors complete, and searching without them when their model fails."""

import logging
import math
from collections.abc import Callable
from typing import NamedTuple

import trio

from hubbub.schemas import Embedder, EmbeddingError, Index, Key, Vector

BATCH = 64

log = logging.getLogger("hubbub.embeddings")


class Probe(NamedTuple):
    """A query, as the index compares it."""

    model: str
    vector: Vector


async def embed_missing(
    index: Index, embedder: Embedder, collection: Key, progress: Callable[[int], object] | None = None
) -> None:
    """New entries get a vector; after a change of model, all do. It may be cancelled, and goes on from there."""
    model = await embedder.model()
    while entries := await index.unembedded(collection, model, BATCH):
        vectors = await embedder.embed([entry.passage for entry in entries])
        await index.embed(collection, model, list(zip(entries, vectors, strict=True)))
        if progress:
            progress(len(entries))


async def probe(embedder: Embedder | None, query: str, seconds: float = math.inf) -> Probe | None:
    """None if there is no embedder, or it fails or is late."""
    if embedder is None:
        return None
    try:
        with trio.fail_after(seconds):
            (vector,) = await embedder.embed([query], query=True)
            return Probe(await embedder.model(), vector)
    except (EmbeddingError, trio.TooSlowError) as error:
        log.warning("searching by words alone", extra={"error": str(error) or "the embedding model is late"})
        return None
