"""What `hubbub chat` does: a line in, its turn, the next line."""

import signal
import sys
from dataclasses import dataclass, field

import trio

from hubbub.kernel import Agent, App
from hubbub.kernel.cli import Options, printable
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.console.keyboard import Pipe, Prompt, without_echo
from hubbub.plugins.adapters.console.plugin import OWNER, Terminal
from hubbub.plugins.adapters.console.screen import Screen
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
    unsettled: list[str] = field(default_factory=list)
    """Messages whose turn waits for an answer, and those behind them."""

    async def exchange(self, line: str) -> list[str]:
        """Say a line and wait for what comes of it. Returns what went wrong."""
        said = Inbound(
            chat_id=self.chat.id,
            message_id=new_id(),
            sender=OWNER,
            segments=(Text(line),),
            private=True,
            standalone=True,
        )
        with self.screen.busy():
            await self.link.receive(said)
            await self.link.flush()
            await (self._finish_or_stop() if sys.stdin.isatty() else self._finish())
        self.unsettled.append(said.message_id)
        problems = [await self._problem(message_id) for message_id in list(self.unsettled)]
        if said.message_id in self.unsettled[1:]:
            self.screen.note(f"That waits its turn. Answer the request first, or {self.agent.command_prefix}stop.")
        return list(filter(None, problems))

    async def _finish(self) -> None:
        await self.turns.idle(self.chat, OWNER.id)
        await self.outbox.flush(self.chat)

    async def _finish_or_stop(self) -> None:
        """For a person at the keyboard, Ctrl-C ends the turn and not the program."""
        interrupted = False

        async def stop_on_interrupt() -> None:
            nonlocal interrupted
            async for _ in interrupts:
                interrupted = True
                await self.turns.cancel(self.chat, OWNER.id)

        with trio.open_signal_receiver(signal.SIGINT) as interrupts, without_echo():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(stop_on_interrupt)
                await self._finish()
                nursery.cancel_scope.cancel()
        if interrupted:
            self.screen.stopped()

    async def _problem(self, message_id: str) -> str:
        if not (fate := await self.inbox.fate(self.agent.id, self.chat, message_id)):
            return ""
        self.unsettled.remove(message_id)
        if fate.reason == "stopped":
            return ""
        record = await self.archive.get(fate.turn_id) if fate.turn_id else None
        if record and record.outcome and record.outcome.error:
            return record.outcome.error
        return "" if fate.status == "answered" else f"No reply: {fate.reason}"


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
                for problem in await talk.exchange(line):
                    screen.problem(problem)
                    failed.append(problem)
            if talk.unsettled and not sys.stdin.isatty():
                failed.append(problem := "The input ended while a turn waited for an answer, so it was stopped.")
                screen.problem(problem)
        finally:  # no later process takes over this chat's turns
            with trio.move_on_after(CANCEL_SECONDS, shield=True):
                await talk.turns.cancel(talk.chat, OWNER.id)
