"""The `turns` plugin, and its chat commands."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from hubbub.kernel import Agent, Extensions, Manifest, command, hookimpl, task
from hubbub.plugins.conversation.common import Eraser
from hubbub.plugins.conversation.turns.archive import Archive
from hubbub.plugins.conversation.turns.desk import Needs
from hubbub.plugins.conversation.turns.engine import Engine
from hubbub.plugins.conversation.turns.gathering import Gatherings
from hubbub.plugins.conversation.turns.history import History
from hubbub.plugins.conversation.turns.phrases import AFRESH, OWNERS_ONLY, STOPPED
from hubbub.plugins.conversation.turns.records import HISTORY, NAMESPACE, STEPS, TURNS, WAITS
from hubbub.plugins.conversation.turns.settings import Config
from hubbub.plugins.conversation.turns.waits import Waits
from hubbub.schemas import CommandCall, Denied, Erasable, Phrase, Store, TurnArchive, Turns


@asynccontextmanager
async def open_archive(archive: Archive, store: Store) -> AsyncIterator[TurnArchive]:
    await store.open(NAMESPACE)
    yield archive


@asynccontextmanager
async def open_turns(engine: Engine, _opened: TurnArchive) -> AsyncIterator[Turns]:
    yield engine


@asynccontextmanager
async def eraser(agent: Agent, store: Store) -> AsyncIterator[Erasable]:
    yield Eraser(store, [(collection, (agent.id,)) for collection in (TURNS, STEPS, WAITS, HISTORY)])


@task(always=True)
async def work(engine: Engine, _opened: Turns) -> None:
    await engine.serve()


@command("help", zh="列出所有命令。")
async def show_help(call: CommandCall, extensions: Extensions) -> str:
    """List the commands."""
    prefix, commands = extensions.agent.command_prefix, extensions.commands
    return "\n".join(f"{prefix}{name}: {found.summary.to(call.language)}" for name, found in commands.items())


@command("stop", zh="停止处理你的消息。", every_agent=True)
async def stop(call: CommandCall, turns: Turns) -> Phrase | None:
    """Stop working on your messages."""
    await turns.cancel(call.message.chat, call.message.sender.id, before=call.message.position)
    return STOPPED if call.first else None


@command("reset", zh="重新开始这段对话。", every_agent=True)
async def reset(call: CommandCall, turns: Turns) -> Phrase | None:
    """Start this conversation afresh."""
    if not call.message.chat.private and "owner" not in call.roles:
        raise Denied(OWNERS_ONLY.to(call.language))
    turns.reset(call.batch, call.message.chat)
    return AFRESH if call.first else None


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config)


@hookimpl
def services() -> list[object]:
    return [Archive, History, Waits, Gatherings, Needs, Engine, open_archive, open_turns, eraser]


@hookimpl
def tasks() -> list[object]:
    return [work]


@hookimpl
def commands() -> list[object]:
    return [show_help, stop, reset]
