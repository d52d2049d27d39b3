"""Opening the bus that the config names."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from hubbub.kernel.bus.embedded import EmbeddedBus
from hubbub.kernel.bus.settings import BusSettings
from hubbub.schemas import Bus


@asynccontextmanager
async def open_bus(settings: BusSettings | None, folder: Path, data_dir: Path) -> AsyncIterator[Bus]:
    yield EmbeddedBus()
