"""Opening the bus that the config names."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

from hubbub.kernel.bus.embedded import EmbeddedBus
from hubbub.kernel.bus.settings import BusSettings
from hubbub.schemas import Bus


@asynccontextmanager
async def open_bus(settings: BusSettings | None, folder: Path, data_dir: Path) -> AsyncIterator[Bus]:
    if settings is None:
        yield EmbeddedBus()
        return
    from hubbub.kernel.bus.connection import open_connection
    from hubbub.kernel.bus.nats import NatsBus
    from hubbub.kernel.bus.server import serve

    server = serve(settings, data_dir / "nats") if settings.serve else nullcontext(settings)
    async with server as joined, open_connection(joined, folder) as connection, NatsBus(connection).running() as bus:
        yield bus
