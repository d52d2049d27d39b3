"""What `hubbub chat` does: a line in, its turn, the next line."""

import signal
import sys
from dataclasses import dataclass

import trio

from hubbub.kernel import Agent, App
from hubbub.kernel.cli import Options
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.console.keyboard import Pipe, Prompt
from hubbub.plugins.adapters.console.plugin import OWNER, Terminal
from hubbub.plugins.adapters.console.screen import Screen, printable
from hubbub.plugins.adapters.console.tasks import CANCEL_SECONDS
from hubbub.schemas import Chat, Inbound, Inbox, Outbox, Text, TurnArchive, Turns, new_id


@dataclass(frozen=True)
class _Conversation:
    agent: Agent
    chat: Chat
    link: Link
    screen: Screen
    inbox: Inbox
    turns: Turns
    archive: TurnArchive
    outbox: Outbox

    async def exchange(self, line: str) -> str:
        """Say a line and wait for what comes of it. Returns what went wrong, if anything did."""
        said = Inbound(
            chat_id=self.chat.id,
            message_id=new_id(),
            sender=OWNER,
            segments=(Text(line),),
            private=True,
            standalone=True,
        )
        self.screen.draft("")
        with trio.open_signal_receiver(signal.SIGINT) as interrupts:

            async def stop_on_interrupt() -> None:
                async for _ in interrupts:
                    if await self.turns.cancel(self.chat, OWNER.id):
                        self.screen.note("Stopped.")

            async with trio.open_nursery() as nursery:
                nursery.start_soon(stop_on_interrupt)
                await self.link.receive(said)
                await self.link.flush()
                await self.turns.idle(self.chat, OWNER.id)
                await self.outbox.flush(self.chat)
                nursery.cancel_scope.cancel()
        self.screen.clear()
        fate = await self.inbox.fate(self.agent.id, self.chat, said.message_id)
        if not fate or fate.status == "answered" or fate.reason == "stopped":
            return ""
        record = await self.archive.get(fate.turn_id)
        return (record and record.outcome and record.outcome.error) or f"No reply: {fate.reason}"


async def converse(app: App, options: Options, failed: list[str]) -> None:
    """Adds what went wrong to `failed`."""
    screen = Screen(lambda text, final: options.show({"text": text, "final": final}, printable(text)))
    if sys.stdout.isatty() and not options.json:
        from hubbub.plugins.adapters.console.live import LiveScreen

        screen = LiveScreen()
    services = (Inbox, Turns, TurnArchive, Outbox)
    async with app.running(Terminal, *services), (terminal := await app.get(Terminal)).showing(screen) as link:
        agent = next(iter(app.agents.values()))
        talk = _Conversation(
            agent, terminal.chat("terminal"), link, screen, *[await app.get(kind) for kind in services]
        )
        keyboard: Pipe | Prompt = Pipe()
        if sys.stdin.isatty() and sys.stdout.isatty():
            keyboard = Prompt(terminal.instance.data_dir / "chat-history")
            screen.note(f"Talking to {agent.name}. {agent.command_prefix}help lists commands, and Ctrl-D leaves.")
        try:
            while line := await keyboard.read():
                if problem := await talk.exchange(line):
                    screen.note(problem)
                    failed.append(problem)
        finally:  # no later process takes over this chat's turns
            with trio.move_on_after(CANCEL_SECONDS, shield=True):
                await talk.turns.cancel(talk.chat, OWNER.id)
