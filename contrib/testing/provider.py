"""One plugin instance by itself on the real kernel, as the suites for stores, indexes and models run it."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hubbub.kernel import App


@dataclass(frozen=True)
class Provider:
    table: Mapping[str, Any]
    """The instance's table in the config, with `use`."""
    folder: Path
    """Where that config would be."""
    plugins: Mapping[str, object] = field(default_factory=dict)
    """Modules that are not installed, by the name that `use` gives them."""
    name: str = "tested"

    def app(self, *, serving: bool = False) -> App:
        """Each one stands for another process with the same config."""
        document = {"plugins": {self.name: self.table}, "agents": {"bot": {"plugins": [self.name]}}}
        return App(self.folder / "plugins.toml", document=document, plugins=self.plugins, serving=serving, env={})

    @asynccontextmanager
    async def open(self, service: type) -> AsyncIterator[Any]:
        async with (app := self.app()).running(service):
            yield await app.get(service)
