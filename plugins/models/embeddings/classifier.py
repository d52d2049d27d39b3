"""The `classifier` plugin: a local sequence classifier from Hugging Face."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from hubbub.kernel import Instance, Manifest, hookimpl
from hubbub.plugins.models.embeddings.local import Local
from hubbub.plugins.models.embeddings.settings import LocalModel
from hubbub.schemas import Classifier, well_formed


@dataclass
class _LocalClassifier:
    local: Local

    async def classify(self, texts: Sequence[str]) -> Sequence[Mapping[str, float]]:
        return await self.local.run(lambda network: network.classify([*map(well_formed, texts)]), urgent=False)


@asynccontextmanager
async def open_classifier(config: LocalModel, instance: Instance, nursery: trio.Nursery) -> AsyncIterator[Classifier]:
    yield _LocalClassifier(Local(config, instance, nursery))


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=LocalModel)


@hookimpl
def services() -> list[object]:
    return [open_classifier]
