"""Each request of a client, as a turn of its own."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import trio

from hubbub.kernel import Agent, Instance
from hubbub.schemas import (
    AdapterStatus,
    Batch,
    Bus,
    Capabilities,
    Chat,
    Inbox,
    InputError,
    Message,
    Outbox,
    Receipt,
    Sender,
    SendRequest,
    Store,
    Text,
    Tool,
    Toolbox,
    ToolCall,
    ToolResult,
    TurnArchive,
    Turns,
    encode,
    new_id,
    plain_text,
    well_formed,
)

CLIENT = Sender(id="client", name="client")
MAX_REQUESTS = 64
CANCEL_SECONDS = 5
HEARTBEAT_SECONDS = 5


@dataclass
class Request:
    message: Message
    call: ToolCall | None = None
    """To run in place of the brain."""
    calling: bool = False
    result: ToolResult | None = None
    said: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Requests:
    """Those in progress, by chat. Only this process's own clients get in here, so no message can pose as one."""

    instance: Instance
    agent: Agent

    @cached_property
    def open(self) -> dict[Chat, Request]:
        return {}


@dataclass(frozen=True)
class Reception:
    instance: Instance
    agent: Agent
    requests: Requests
    bus: Bus
    store: Store
    inbox: Inbox
    outbox: Outbox
    turns: Turns
    archive: TurnArchive
    toolbox: Toolbox

    async def tools(self) -> Sequence[Tool]:
        return await self.toolbox.offered([self._message("")])

    async def ask(self, text: str, conversation: str = "") -> ToolResult:
        return await self._handle(Request(self._message(text, conversation and f"conversation-{conversation}")))

    async def call(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        call = ToolCall(id=new_id(), name=name, arguments=encode(arguments).decode())
        return await self._handle(Request(self._message(f"{name} {call.arguments}"), call))

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """Be the adapter of the clients' chat."""
        subject = f"adapter.{self.instance.id}"

        async def send(_: str, part: SendRequest) -> Receipt:
            request = self.requests.open.get(self._chat(part.thread))
            if request and part.operation == "send" and not part.final:
                request.said.append(plain_text(part.segments))
            return Receipt(status="sent", message_id=part.id)

        async def beat() -> None:
            while True:
                self.bus.emit(
                    f"{subject}.status", AdapterStatus(connected=True, capabilities=Capabilities(paced=False))
                )
                await trio.sleep(HEARTBEAT_SECONDS)

        async with self.bus.respond(f"{subject}.send", SendRequest, send), trio.open_nursery() as nursery:
            nursery.start_soon(beat)
            yield
            nursery.cancel_scope.cancel()

    def _chat(self, thread: str) -> Chat:
        """Threads run side by side, each with its own history, and share their chat's workspace and caps."""
        return Chat(adapter=self.instance.id, id=CLIENT.id, thread=thread, private=True)

    def _message(self, text: str, thread: str = "") -> Message:
        name, segments = new_id(), (Text(well_formed(text)),)
        chat = self._chat(thread or name)
        return Message(id=name, chat=chat, sender=CLIENT, segments=segments, origin="task", unattended=True)

    async def _handle(self, request: Request) -> ToolResult:
        chat, running = request.message.chat, self.requests.open
        if chat in running:
            return _failure("This conversation is still answering an earlier message.")
        if len(running) >= MAX_REQUESTS:
            return _failure(f"{MAX_REQUESTS} requests are in progress. Try again later.")
        running[chat] = request
        try:
            await self._take_turn(request.message)
            result = request.result or await self._outcome(request.message)
            return ToolResult(content="\n\n".join([*request.said, result.content]), status=result.status)
        except InputError as error:
            return _failure(str(error))
        finally:
            del running[chat]

    async def _take_turn(self, message: Message) -> None:
        self.turns.submit(batch := Batch(), message)
        try:
            with trio.CancelScope(shield=True):
                await self.store.commit(batch)
            await self.turns.idle(message.chat, CLIENT.id)
        finally:  # a client that cancels or leaves stops its turn
            with trio.move_on_after(CANCEL_SECONDS, shield=True):
                await self.turns.cancel(message.chat, CLIENT.id)
        await self.outbox.flush(message.chat)

    async def _outcome(self, message: Message) -> ToolResult:
        fate = await self.inbox.fate(self.agent.id, message.chat, message.id)
        record = await self.archive.get(fate.turn_id) if fate and fate.turn_id else None
        if not record or not (outcome := record.outcome):
            return _failure(f"The request got no turn: {fate.reason if fate else 'it was not settled'}")
        if outcome.status == "COMPLETED":
            return ToolResult(content=outcome.text)
        if outcome.reason == "denied":
            return ToolResult(content=f"Denied: {outcome.error}", status="denied")
        self.instance.log.warning("a turn did not complete", extra={"turn": record.id, "error": outcome.error})
        return _failure(outcome.text or f"The agent gave no answer ({outcome.reason}). Its log has the cause.")


def _failure(text: str) -> ToolResult:
    return ToolResult(content=text, status="error")
