"""A whole bot in a test, which reads as a conversation."""

import itertools
import json
import tempfile
import tomllib
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import trio

from hubbub.contrib.testing.chat import FakeChat, Sent
from hubbub.contrib.testing.clock import MockTime
from hubbub.contrib.testing.scripted import ScriptedModel
from hubbub.kernel import App, Manifest, hookimpl
from hubbub.schemas import ConfigChanged, Inbound, Mention, Model, Segment, Sender, Text

_AGENT = '\n[agents.bot]\nextends = "standard"\nowners = ["chat:owner"]\nplugins = {}\n'


def plugin(**hooks: object) -> object:
    """A plugin from what its hooks return, as in `plugin(tools=[roll])`."""

    def returning(value: object) -> object:
        return hookimpl(lambda: value)

    return SimpleNamespace(**{name: returning(value) for name, value in hooks.items()})


class Bot:
    """Made by `open_bot`. Its model and its chat outlive a restart, as real ones would."""

    def __init__(
        self, path: Path, plugins: Mapping[str, object], model: ScriptedModel, chat: FakeChat, nursery: trio.Nursery
    ) -> None:
        @asynccontextmanager
        async def open_model() -> AsyncIterator[Model]:
            yield model

        self.path, self.model, self.chat, self.clock = path, model, chat, MockTime()
        shared = Manifest(scope="process")
        self._plugins = {
            "model": plugin(manifest=shared, services=[open_model]),
            "chat": plugin(manifest=shared, services=[chat.connected]),
            **plugins,
        }
        self._nursery = nursery
        self._stop, self._stopped = trio.Event(), trio.Event()
        self._stopped.set()
        self._ids = itertools.count(1)
        self._read = {message.id for message in chat.sent}

    async def start(self) -> None:
        async def run(task_status: trio.TaskStatus[None]) -> None:
            try:
                async with self.app.running():
                    task_status.started()
                    await self._stop.wait()
            finally:
                self._stopped.set()

        self.app = App(self.path, plugins=self._plugins, env={}, clock=self.clock)
        self._stop, self._stopped = trio.Event(), trio.Event()
        await self._nursery.start(run)
        await self.clock.settle()

    async def stop(self) -> None:
        """Shut down cleanly, as on SIGTERM."""
        self._stop.set()
        await self.clock.advance(3600, until=self._stopped.is_set)

    async def restart(self, downtime: float = 0) -> None:
        await self.stop()
        await self.advance(downtime)
        await self.start()

    async def edit(self, old: str, new: str) -> ConfigChanged:
        """Replace a piece of the config, and apply that with no restart."""
        if old not in (text := self.path.read_text("utf-8")):
            raise AssertionError(f"the config has no {old!r}")
        self.path.write_text(text.replace(old, new, 1), "utf-8")
        changes: list[ConfigChanged] = []

        async def reload() -> None:
            changes.append(await self.app.reload())

        self._nursery.start_soon(reload)
        await self.clock.advance(3600, until=lambda: changes)
        return changes[0]

    async def advance(self, seconds: float) -> None:
        """Let time pass, with all that falls due in it."""
        await self.clock.advance(seconds)

    async def say(
        self,
        content: str | Sequence[Segment],
        *,
        sender: str | Sender = "user",
        group: str | None = None,
        mention: bool = False,
        **fields: Any,
    ) -> Inbound:
        """Say something in private, or in a group. No time passes. `fields` are those of `Inbound`."""
        who = Sender(id=sender, name=sender) if isinstance(sender, str) else sender
        segments = (Text(content),) if isinstance(content, str) else tuple(content)
        defaults: dict[str, Any] = {
            "chat_id": group or who.id,
            "message_id": f"m{next(self._ids)}",
            "private": group is None,
            "bot_id": FakeChat.BOT_ID,
        }
        event = Inbound(sender=who, segments=(Mention(FakeChat.BOT_ID),) * mention + segments, **defaults | fields)
        await self.chat.deliver(event)
        await self.clock.settle()
        return event

    async def reply(self, within: float = 60) -> Sent:
        """The bot's next finished message, in any chat. Time passes until it comes."""

        def unread() -> Sent | None:
            return next((sent for sent in self.chat.sent if sent.id not in self._read and not sent.draft), None)

        await self.clock.advance(within, until=unread)
        if not (sent := unread()):
            raise AssertionError(f"the bot said nothing within {within} s")
        self._read.add(sent.id)
        return sent

    async def ask(self, content: str | Sequence[Segment], *, group: str | None = None, **how: Any) -> str:
        """Address the bot, and return the text of its next message."""
        await self.say(content, group=group, **{"mention": group is not None, **how})
        return (await self.reply()).text


@asynccontextmanager
async def open_bot(
    toml: str = "",
    *,
    plugins: Mapping[str, object] | None = None,
    folder: Path | None = None,
    model: ScriptedModel | None = None,
    chat: FakeChat | None = None,
) -> AsyncIterator[Bot]:
    """Run a bot from a config, in `folder` or a temporary one.

    The config can list `model`, `chat` and the names in `plugins`. If it has no agent, it gets a standard
    one called `bot`, with all of those and the owner `chat:owner`.
    """
    if "agents" not in tomllib.loads(toml):
        toml += _AGENT.format(json.dumps(["model", "chat", *(plugins or ())]))
    with tempfile.TemporaryDirectory() as scratch:
        path = (folder or Path(scratch)) / "plugins.toml"
        path.write_text(toml, "utf-8")
        try:
            async with trio.open_nursery() as nursery:
                bot = Bot(path, plugins or {}, model or ScriptedModel(), chat or FakeChat(), nursery)
                await bot.start()
                try:
                    yield bot
                finally:
                    with trio.CancelScope(shield=True):
                        await bot.stop()
        except BaseExceptionGroup as group:
            if len(group.exceptions) > 1:
                raise
            raise group.exceptions[0] from group.exceptions[0].__cause__
