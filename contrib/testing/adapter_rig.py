"""An adapter on a real kernel and in real time, with the test in the place of the inbox and the send queue."""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from inspect import isawaitable
from pathlib import Path
from typing import Any

import trio

from hubbub.contrib.testing.bot import plugin
from hubbub.kernel import App, Manifest
from hubbub.schemas import (
    AdapterStatus,
    Bus,
    Capabilities,
    Inbound,
    LookedUp,
    Lookup,
    Receipt,
    Segment,
    SendRequest,
    StoreError,
    Text,
    new_id,
    plain_text,
)

PATIENCE_SECONDS = 30
LOOKUP_SECONDS = 4  # as long as a turn waits


class Platform:
    """The far side of an adapter, fake or real: one person and the bot, in one group. Subclass it."""

    name: str
    """The adapter's instance."""
    toml: str
    """Its tables of the config."""
    chat_id: str
    """The group, as the adapter names it."""
    private = False
    """The platform has no groups, so that chat is a private one."""
    redelivers = True
    """It keeps what is said while the adapter is away, and what the adapter has not acknowledged."""
    redelivers_after_restart = True
    """It does so for a new process, too."""

    async def say(self, text: str, *, mention: bool = False) -> None:
        """Write as the person."""
        raise NotImplementedError

    async def shown(self) -> Sequence[str]:
        """The bot's messages as the person now reads them, oldest first: with edits, and without markup."""
        raise NotImplementedError

    async def pinged(self) -> bool:
        """Whether any message of the bot's alerted everyone, or a role."""
        raise NotImplementedError

    async def drop(self) -> None:
        """Cut the adapter's connection, without a goodbye."""
        raise NotImplementedError

    async def post_file(self, name: str, data: bytes) -> bool:
        """As the person. False if the platform has no files."""
        return False

    async def files(self) -> Sequence[bytes]:
        """Those that the bot has sent. Needed if it declares `media`."""
        raise NotImplementedError

    async def press(self, label: str) -> None:
        """A button of the bot's, as the person. Needed if it declares `buttons`."""
        raise NotImplementedError

    def adapter(self, config: Path) -> AbstractAsyncContextManager[object]:
        """For an adapter that runs outside Hubbub: run it meanwhile. The bus is up."""
        return nullcontext()


async def eventually(condition: Callable[[], Any], what: str = "it") -> Any:
    """The first true value of a condition, which may be async."""
    with trio.move_on_after(PATIENCE_SECONDS):
        while not (value := await found if isawaitable(found := condition()) else found):
            await trio.sleep(0.02)
        return value
    raise AssertionError(f"{what} did not happen within {PATIENCE_SECONDS} s")


@dataclass
class Rig:
    """It outlives its runs, as the store would."""

    platform: Platform
    folder: Path
    events: list[Inbound] = field(default_factory=list)
    """Each delivery, repeats too."""
    statuses: list[AdapterStatus] = field(default_factory=list)
    refusing: bool = False
    """Meanwhile, the inbox cannot store anything."""
    refused: int = 0

    @property
    def capabilities(self) -> Capabilities:
        return self.statuses[-1].capabilities

    @property
    def texts(self) -> list[str]:
        """As the inbox would keep them: once for each id."""
        return [plain_text(event.segments).strip() for event in {e.message_id: e for e in self.events}.values()]

    @asynccontextmanager
    async def running(self, *, connected: bool = True) -> AsyncIterator["Rig"]:
        """Start the adapter and, unless told not to, wait until it says that it is connected."""
        name, path = self.platform.name, self.folder / "plugins.toml"
        agent = f'[agents.bot]\nplugins = ["sqlite", "probe", "attachments", "{name}"]'
        path.write_text(f"{self.platform.toml}\n{agent}\n", "utf-8")
        probe = plugin(manifest=Manifest(scope="process"), services=[self._probe])
        self.app, self.statuses = App(path, plugins={"probe": probe}, env={}), []
        async with self.app.running(), self.platform.adapter(path):
            self.bus: Bus = await self.app.get(Bus)
            if connected:
                await self.connected()
            yield self

    async def connected(self) -> None:
        await eventually(lambda: self.statuses and self.statuses[-1].connected, "a status with `connected`")

    async def heard(self, words: str) -> Inbound:
        """The first event that holds them."""
        found: list[Inbound] = await eventually(
            lambda: [e for e in self.events if words in plain_text(e.segments)], f"hearing {words!r}"
        )
        return found[0]

    async def send(self, *segments: Segment | str, **fields: Any) -> Receipt:
        """One request. `fields` are those of `SendRequest`."""
        usual: dict[str, Any] = {
            "part_id": new_id(),
            "deadline": time.time() + PATIENCE_SECONDS,
            "chat_id": self.platform.chat_id,
            "private": self.platform.private,
            "segments": tuple(Text(each) if isinstance(each, str) else each for each in segments),
        }
        subject = f"adapter.{self.platform.name}.send"
        return await self.bus.request(subject, SendRequest(**usual | fields), Receipt, PATIENCE_SECONDS)

    async def deliver(self, *segments: Segment | str, **fields: Any) -> Receipt:
        """As the send queue does: again with the same part id, until it is sent or rejected."""
        fields.setdefault("part_id", new_id())
        with trio.fail_after(2 * PATIENCE_SECONDS):
            while (receipt := await self.send(*segments, **fields)).status in ("retry", "unknown"):
                await trio.sleep(max(receipt.retry_after, 0.1))
        return receipt

    async def look_up(self, **fields: Any) -> LookedUp:
        """`fields` are those of `Lookup`."""
        usual: dict[str, Any] = {"chat_id": self.platform.chat_id, "private": self.platform.private}
        subject = f"adapter.{self.platform.name}.lookup"
        return await self.bus.request(subject, Lookup(**usual | fields), LookedUp, LOOKUP_SECONDS)

    @asynccontextmanager
    async def _probe(self, bus: Bus) -> AsyncIterator["Rig"]:
        async def store(batch: Sequence[tuple[str, Inbound]]) -> None:
            if self.refusing:
                self.refused += 1
                raise StoreError("the test's inbox stores nothing just now")
            self.events += [event for _, event in batch]

        async def note(_: str, status: AdapterStatus) -> None:
            self.statuses.append(status)

        async with bus.consume("adapter.*.in", Inbound, store), bus.subscribe("adapter.*.status", AdapterStatus, note):
            yield self
