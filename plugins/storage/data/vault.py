"""An installation's data as a whole. The commands add this module to the config, as a plugin."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from hubbub.kernel import App, Instance, Manifest, hookimpl
from hubbub.plugins.storage.common.portable import Portable
from hubbub.plugins.storage.common.stores import FORMATS
from hubbub.plugins.storage.data.archive import Backup, Contents, write
from hubbub.schemas import Index, IndexUnavailable, InputError, Leases, Store

NAME = "hubbub_data"


@dataclass(frozen=True)
class Vault:
    instance: Instance
    store: Store
    rows: Portable
    indexes: Sequence[Index]
    _leases: Leases
    """If it is opened as `exclusive`, no bot can run meanwhile."""

    async def back_up(self, file: IO[bytes], *, files: bool = True) -> Contents:
        return await self.rows.dump(partial(write, file, self.instance.data_dir if files else None))

    async def restore(self, backup: Backup, *, replace: bool) -> None:
        if not await self.rows.is_empty():
            if not replace:
                raise InputError("the store to be filled has data. To lose all of that, add --replace.")
            for known in await self.store.scan(FORMATS, limit=10_000):
                if (found := backup.contents.formats.get(name := known.key[0], 0)) > known.value:
                    formats = f"has format {found}, and this installation's has {known.value}"
                    raise InputError(f"the incoming data of `{name}` {formats}. Upgrade, and start the bot once.")
        with backup.files_into(self.instance.data_dir):
            await self._drop_indexes()  # first: whatever happens next, they can be made again from the store
            await self.rows.load(backup.contents.revision, backup.rows())

    async def _drop_indexes(self) -> None:
        for index in self.indexes:
            try:
                await index.drop(())
            except IndexUnavailable as error:
                raise InputError(f"the index `{index.name}` must be emptied first, but {error}") from None


class _Plugin:
    @hookimpl
    def manifest(self) -> Manifest:
        return Manifest(scope="process")

    @hookimpl
    def services(self) -> list[object]:
        return [Vault]


@asynccontextmanager
async def opened(config: Path | None, *, exclusive: bool = False, url: str = "") -> AsyncIterator[Vault]:
    """With `url`, the config's store is swapped for that PostgreSQL."""

    def amend(document: dict[str, Any]) -> None:
        document.pop("bus", None)  # so that it counts as a bot that shares with none
        if url:
            document.setdefault("plugins", {})["store"] = {"use": "postgres", "url": url.replace("${", "$${")}

    app = App(config, amend=amend, serving=exclusive, enable=[NAME], plugins={NAME: _Plugin()})
    async with app.running(Vault):
        yield await app.get(Vault)
