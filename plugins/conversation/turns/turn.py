"""The `Turn` that the brain, tools and middleware are given."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, Literal, TypeVar

import trio
from msgspec.structs import replace

from hubbub.plugins.conversation.turns.desk import Desk, addressees
from hubbub.plugins.conversation.turns.drafts import Draft
from hubbub.plugins.conversation.turns.ledger import Ledger
from hubbub.plugins.conversation.turns.phrases import PRE_REPLY
from hubbub.plugins.conversation.turns.records import NOTICES, Wait
from hubbub.plugins.conversation.turns.steering import calls
from hubbub.plugins.conversation.turns.steps import Steps
from hubbub.plugins.conversation.turns.surroundings import look_up, surrounded
from hubbub.schemas import (
    ABSENT,
    TASK_SIGNAL,
    Batch,
    Context,
    ExecutedCall,
    HubbubError,
    LookedUp,
    Lookup,
    Message,
    Part,
    PhaseChanged,
    Phrase,
    Segment,
    Sender,
    Suspended,
    Text,
    TurnState,
    Usage,
    decode,
    well_formed,
)

T = TypeVar("T")

DRAFT = ":draft"  # paths that start with a colon are the engine's own
WITHDRAWN = "Never mind my request."


class RunningTurn:
    def __init__(self, desk: Desk, ledger: Ledger) -> None:
        self.desk, self.ledger, self.steps = desk, ledger, Steps(desk, ledger)
        self._needs, record = desk.needs, ledger.record
        self.id, self.agent, self.messages = record.id, record.agent, record.messages
        self.merged = len(ledger.senders) > 1
        chat = self.messages[-1].chat
        self.aside, self.chat = bool(chat.aside), replace(chat, aside="") if chat.aside else chat
        self.sender = next(m.sender for m in reversed(self.messages) if m.sender.id == desk.lane.sender_id)
        self.roles = frozenset.intersection(*map(self._needs.agent.roles_of, self.messages))
        self.audience, self.provenance = self.messages[-1].audience(self.agent), ledger.provenance
        # A turn that starts again keeps its verdict, but what joined it may be a call.
        self.optional = bool(record.verdict and record.verdict.optional) and not any(
            calls(message, self._needs.agent.names) for message in self.messages[1:]
        )
        self.capabilities = self._needs.outbox.capabilities(self.chat)
        self.streamed = Draft(self._needs.outbox, self.capabilities)
        watched = not (call := self.messages[-1].api_call) or call.streams
        self.streams = self.streamed.wanted and watched and not self.optional and not self.aside
        self.waiting_for: Literal["time", "person"] = "time"
        self.awaited: set[str] = set()
        self.additions: Callable[[], Sequence[Message]] = tuple
        self.thinking: trio.Nursery | None = None
        self.starting_again = self.used_tools = False
        self._tools_running = 0
        self._tool_began = trio.Event()
        self._told: set[str] = set()  # the senders of whose leaving the brain has heard
        self._state: TurnState | None = None
        self._context: Context | None = None
        self._preface = ""

    def beside(self, job: Callable[[], Awaitable[None]]) -> None:
        """Run something for as long as the turn thinks."""
        if self.thinking:
            self.thinking.start_soon(job)

    def start_again(self) -> bool:
        """Break off, so that the bundle waits again. False if it is too late for that."""
        if self.thinking and not self.merged and not self.ledger.record.touched:
            self.starting_again = True
            self.thinking.cancel_scope.cancel()
        return self.starting_again

    @property
    def batch(self) -> Batch:
        return self.steps.current.batch

    async def context(self) -> Context:
        if self._context:
            return self._context
        history, ledger, record = self._needs.history, self.ledger, self.ledger.record
        reset, platform = record.reset or await history.last_reset(self.chat), record.platform or self.capabilities
        context, until = await history.as_of(reset).context(self.messages, self.audience, record.history_until)
        ledger.record = replace(ledger.record, history_until=until, reset=reset, platform=platform)
        context = await surrounded(context, ledger.record, history, self.audience, self._look_up)
        self._context = replace(context, language=await history.language(self.messages))
        return self._context

    async def _look_up(self, lookup: Lookup) -> LookedUp:
        """Once for a turn, however often it resumes."""
        if self.ledger.record.looked_up is None and self.capabilities.lookups:
            told = await look_up(self._needs.bus, self.chat.adapter, lookup)
            self.ledger.record = replace(self.ledger.record, looked_up=told)
            users = *(quote.user_id for quote in told.messages), *(person.user_id for person in told.people)
            self.draw_on(f"{self.chat.adapter}:{user}" for user in users if user)
        return self.ledger.record.looked_up or LookedUp()

    def executed_calls(self) -> Sequence[ExecutedCall]:
        return self.ledger.executed_calls()

    async def listen(self) -> Sequence[Message]:
        """A step only when there is something to hear, so a resumed turn hears nothing new before it has caught up."""
        ledger, path = self.ledger, self.steps.current.path_of("listen")
        news: tuple[Message, ...] = ()
        if path not in ledger.steps:
            if self.steps.ahead or self.starting_again:
                return ()
            added = self.additions()
            left = {m.sender.id: m for m in self.messages if m.sender.id in {*ledger.record.left} - self._told}
            if not (news := (*added, *(replace(m, segments=(Text(WITHDRAWN),)) for m in left.values()))):
                return ()
            ledger.record = replace(ledger.record, added=(*ledger.record.added, *added))

        async def hear() -> tuple[Message, ...]:
            return news

        heard = await self.steps.run(path, tuple[Message, ...], hear, "listen", durable=False)
        self._told |= {message.sender.id for message in heard}
        return heard

    async def phrase(self, phrase: Phrase) -> str:
        return phrase.to(await self._needs.history.language(self.messages))

    async def step(
        self,
        name: str,
        returns: type[T],
        action: Callable[[], Awaitable[T]],
        *,
        kind: str = "step",
        durable: bool = True,
        given: str = "",
    ) -> T:
        action = partial(self._use_tool, action) if kind == "tool" else action
        return await self.steps.run(self.steps.current.path_of(name), returns, action, kind, durable, given)

    async def _use_tool(self, action: Callable[[], Awaitable[T]]) -> T:
        if not self.used_tools and self._needs.config.pre_reply_seconds and not self.messages[-1].standalone:
            self.beside(self._pre_reply)
        self.used_tools = True
        self._tools_running += 1
        self._tool_began.set()
        try:
            return await action()
        finally:
            self._tools_running -= 1

    async def _pre_reply(self) -> None:
        config = self._needs.config
        await trio.sleep(config.pre_reply_seconds)
        while not self._tools_running:  # the answer may be a moment away
            self._tool_began = trio.Event()
            await self._tool_began.wait()
        if DRAFT not in self.ledger.steps and self.messages[-1].origin == "message":
            text = config.pre_reply_text or self._preface or PRE_REPLY
            await self.notify("pre_reply", text, config.pre_reply_cooldown_seconds, True)

    def preface(self, text: str) -> None:
        self._preface = text

    def effect(self, *, idempotent: bool = False) -> AbstractAsyncContextManager[None]:
        return self.steps.effect(idempotent)

    async def now(self, name: str) -> float:
        async def look() -> float:
            return self._needs.clock.now()

        return await self.step(name, float, look, kind="clock", durable=False)

    async def say(self, name: str, content: str | Sequence[Segment]) -> None:
        path = self.steps.current.path_of(name)
        await self.post(path, self.part(path, content))

    async def notify(self, topic: str, text: str | Phrase, quiet_seconds: float, filler: bool = False) -> None:
        needs, path, key = self._needs, f":notice:{topic}", (self.agent, *self.chat.key, topic)

        async def send() -> bool:
            last, now, batch = await needs.store.get(NOTICES, key), needs.clock.now(), self.desk.shift.batch()
            unheard = self.aside or self.messages[-1].origin == "proactive"
            if unheard or (last and now - last.value < quiet_seconds):
                return False
            # In a batch of its own, since another lane of the chat may be about to say the same.
            batch.expect(NOTICES, key, last.version if last else ABSENT)
            batch.put(NOTICES, key, now, expires=now + quiet_seconds)
            part = self.part(path, text if isinstance(text, str) else await self.phrase(text))
            needs.outbox.stage(batch, replace(part, filler=filler))
            await self._commit_to_acting()
            return await needs.store.commit_each([batch]) != [None]

        await self.steps.run(path, bool, send, "notice", durable=False)

    async def sleep(self, name: str, seconds: float) -> None:
        await self._wait(name, None, bool, seconds, "time", "")

    async def wait(
        self, name: str, key: str, returns: type[T], seconds: float, *, say: str | Sequence[Segment] = ""
    ) -> T | None:
        return await self._wait(name, key, returns, seconds, "signal", say)

    async def ask(self, name: str, question: str, seconds: float) -> Message | None:
        if self.messages[-1].unattended or self.aside:
            return None
        return await self._wait(name, None, Message, seconds, "answer", question)

    def draft(self, text: str, *, tentative: bool = False) -> None:
        self.streamed.update(text, tentative)

    def spend(self, usage: Usage) -> None:
        if not (frame := self.steps.current).step:
            raise RuntimeError("usage belongs inside a step")
        frame.usage += usage

    def drawn_on(self) -> tuple[str, ...]:
        return self.ledger.record.drew_on

    def draw_on(self, users: Iterable[str]) -> None:
        self.ledger.draw_on(users)

    def enter(self, phase: str, detail: str = "") -> None:
        self.announce("using_tools" if phase.startswith("tool") else "running")
        event = PhaseChanged(correlation_id=self.id, agent=self.agent, chat=self.chat, phase=phase, detail=detail)
        self._needs.bus.emit(f"phase.{self.agent}.{phase}", event)

    def announce(self, state: TurnState, **details: Any) -> None:
        if state != self._state:
            self._state = state
            self.desk.announce(state, self.id, self.messages[-1], **details)

    def part(self, path: str, content: str | Sequence[Segment] = ()) -> Part:
        segments = (Text(well_formed(content)),) if isinstance(content, str) else tuple(content)
        return Part(
            id=f"{self.id}/{path}",
            agent=self.agent,
            chat=self.chat,
            provenance=self.provenance,
            segments=segments,
            turn_id=self.id,
            addressees=addressees([m for m in self.ledger.messages if m.sender.id not in self.ledger.record.left]),
        )

    async def post(self, path: str, part: Part) -> None:
        """Stage a part as a step, so that it is staged once however often the turn resumes."""

        async def stage() -> tuple[Segment, ...]:
            await self._commit_to_acting()
            self._needs.outbox.stage(self.batch, part)
            if not part.draft:
                self._note_said(part)
            return part.segments

        await self.steps.run(path, tuple[Segment, ...], stage, "say", durable=True)

    def _note_said(self, part: Part) -> None:
        now, us = self._needs.clock.now(), Sender(id="", name=self.agent, is_bot=True)
        self.ledger.note(
            Message(id=part.id, chat=self.chat, sender=us, segments=part.segments, received=now, agent=self.agent)
        )

    async def _commit_to_acting(self) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()  # it may just have been told to start again
        self.ledger.touch()

    async def _wait(
        self,
        name: str,
        key: str | None,
        returns: type[T],
        seconds: float,
        until: Literal["time", "signal", "answer"],
        say: str | Sequence[Segment],
    ) -> T | None:
        waits, lease, path = self._needs.waits, self.desk.shift.lease, self.steps.current.path_of(name)
        key = key or f"{self.id}/{path}"
        optional: Any = returns | None

        async def collect() -> Any:
            stored = await waits.get(key)
            if stored and stored.value.turn_id != self.id:
                raise HubbubError(f"another turn is already waiting on {key!r}")
            if stored and not stored.value.over and waits.is_due(stored.value):
                await waits.end(stored, None)
                stored = await waits.get(key)
            if stored and stored.value.over:
                waits.clear(self.batch, key, lease.partition)
                self.ledger.waits.remove(key)
                if (result := decode(stored.value.result, optional)) and until == "answer":
                    self.ledger.note(result)
                return result
            if not stored:
                await trio.lowlevel.checkpoint_if_cancelled()
                if until != "time":
                    self.ledger.touch()
                begin()
            self.awaited.add(key)
            self.waiting_for = "time" if until == "time" or key.startswith(TASK_SIGNAL) else "person"
            raise Suspended

        def begin() -> None:
            """The wait, its question and the suspension commit together, so no answer comes too early."""
            deadline = self._needs.clock.now() + seconds
            wait = Wait(lane=self.desk.lane, partition=lease.partition, turn_id=self.id, deadline=deadline, until=until)
            waits.begin(batch := Batch(), key, wait, self.provenance, lease)
            if say:
                self._needs.outbox.stage(batch, question := self.part(path, say))
                if until == "answer":
                    self._note_said(question)
            self.ledger.staged.append(batch)
            self.ledger.waits.append(key)

        result: T | None = await self.steps.run(path, optional, collect, "wait", durable=True)
        return result
