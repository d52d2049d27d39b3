"""A conversation's rolling summary: how it is stored, and how older exchanges are folded into it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent, Instance
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.reasoning.token_budget.calibration import Calibration
from hubbub.plugins.reasoning.token_budget.digest import digest, line
from hubbub.plugins.reasoning.token_budget.fitting import Fitter, room_for
from hubbub.plugins.reasoning.token_budget.meter import Meter, cut, level
from hubbub.plugins.reasoning.token_budget.settings import Config
from hubbub.schemas import (
    Audience,
    Batch,
    Block,
    Chat,
    Clock,
    Conversations,
    Denied,
    Erasable,
    Exchange,
    Inference,
    Key,
    Log,
    Message,
    ModelError,
    Namespace,
    Prompt,
    Provenance,
    Store,
    Stored,
    Value,
    escaped,
    well_formed,
)

MODEL_SECONDS = 120
MOST_EXCHANGES = 40  # in one request
EXCHANGE_TOKENS = 150  # the room that each should have there
REQUEST_TOKENS = 8000
SUPERSEDED_SECONDS = 30 * DAY


class Summary(Value, frozen=True, kw_only=True):
    text: str
    since: int
    """The reset with which its conversation began."""
    until: int
    """The position of the last exchange that it covers."""


SUMMARIES = Log("token_budget", "summaries", Summary, personal=True)  # (agent, adapter, chat, thread)


class Backlog(Value, frozen=True, kw_only=True):
    """The exchanges of a conversation that have left its prompts."""

    cause: Message
    """The last message of the turn that found them. Its sender pays for their summary."""
    audience: Audience
    since: int
    before: int


@dataclass(frozen=True)
class Summaries:
    """A superseded summary stays for a while, so that a turn records only the position of the one that it saw."""

    agent: Agent
    store: Store
    clock: Clock

    async def latest(self, chat: Chat, audience: Audience, since: int) -> Stored[Summary] | None:
        found = await self.store.read(SUMMARIES, self._key(chat), after=since, limit=1, reverse=True, audience=audience)
        return found[0] if found and found[0].value.since == since else None

    async def at(self, chat: Chat, audience: Audience, position: int) -> Stored[Summary] | None:
        key = self._key(chat)
        found = await self.store.read(SUMMARIES, key, after=position - 1, before=position + 1, audience=audience)
        return found[0] if found else None

    async def add(self, chat: Chat, audience: Audience, summary: Summary, provenance: Provenance) -> None:
        batch, key, expires = Batch(), self._key(chat), self.clock.now() + SUPERSEDED_SECONDS
        for old in await self.store.read(SUMMARIES, key, limit=1, reverse=True, audience=audience):
            batch.rewrite(SUMMARIES, key, old.version, old.value, provenance=old.provenance, expires=expires)
        batch.append(SUMMARIES, key, summary, provenance=provenance)
        await self.store.commit(batch, durable=False)

    async def erase(self, user: str) -> int:
        return await self.store.erase(SUMMARIES, (self.agent.id,), user)

    def _key(self, chat: Chat) -> Key:
        return self.agent.id, *chat.key


@asynccontextmanager
async def open_summaries(agent: Agent, store: Store, clock: Clock) -> AsyncIterator[Summaries]:
    await store.open(Namespace("token_budget"))
    yield Summaries(agent, store, clock)


@asynccontextmanager
async def eraser(summaries: Summaries) -> AsyncIterator[Erasable]:
    yield summaries


@dataclass(frozen=True)
class Summariser:
    config: Config
    instance: Instance
    summaries: Summaries
    conversations: Conversations
    inference: Inference
    calibration: Calibration

    async def fold(self, backlog: Backlog) -> bool:
        """Take the oldest of a backlog into the summary. False if there was nothing left."""
        profile = self.inference.profile("summary")
        meter = self.calibration.meter(profile.name)
        room = room_for(Prompt(system="", question=""), profile, self.config, meter)
        room = min(room, REQUEST_TOKENS, self.calibration.ceiling(profile.name) or room)
        count = min(max(room // 2 // EXCHANGE_TOKENS, 1), MOST_EXCHANGES)
        old, exchanges = sources = await self._sources(backlog, count)
        if not exchanges:
            return False
        so_far, tokens = old.value.text if old else "", min(self.config.summary_tokens, room // 3)
        written = await self._ask(backlog.cause, self._prompt(so_far, exchanges, room, tokens, meter), tokens)
        text = cut(written, tokens, meter.text) or digest(so_far, exchanges, tokens, meter)
        if await self._sources(backlog, count) == sources:  # or else something was erased or reset meanwhile
            spoken = (m for past in exchanges for m in past.messages if m is past.messages[0] or not m.agent)
            parts = [message.provenance for message in spoken] + ([old.provenance] if old and old.provenance else [])
            summary = Summary(text=text, since=backlog.since, until=exchanges[-1].position)
            await self.summaries.add(backlog.cause.chat, backlog.audience, summary, Provenance.derived(parts))
        return True

    async def _sources(self, backlog: Backlog, count: int) -> tuple[Stored[Summary] | None, Sequence[Exchange]]:
        chat, audience = backlog.cause.chat, backlog.audience
        if await self.conversations.since(chat) != backlog.since:
            return None, ()
        old = await self.summaries.latest(chat, audience, backlog.since)
        after = old.value.until if old else backlog.since
        return old, await self.conversations.exchanges(chat, audience, after=after, before=backlog.before, limit=count)

    def _prompt(self, so_far: str, exchanges: Sequence[Exchange], room: int, tokens: int, meter: Meter) -> Prompt:
        notes = (Block("notes so far", so_far),)
        frame = Prompt(system=_template().format(words=tokens // 2), findings=notes, question="Write the notes.")
        free = room - meter.request(frame.request()) - EXCHANGE_TOKENS // 3
        each = level((meter.line(line(past, room, meter)) for past in exchanges), free)
        lines = Block("new exchanges", "\n".join(line(past, max(each + 8, 30), meter) for past in exchanges))
        return Fitter(self.config, meter).fit(replace(frame, findings=(*notes, lines)), room)

    async def _ask(self, cause: Message, prompt: Prompt, tokens: int) -> str:
        """Empty if the model fails."""
        request = replace(prompt.request(), stage="summary", max_tokens=tokens)
        try:
            with trio.fail_after(MODEL_SECONDS):
                response = await self.inference.complete(request, messages=[cause])
        except (ModelError, Denied, trio.TooSlowError) as error:
            self.instance.log.warning("the model wrote no summary, so it is made locally", extra={"error": error})
            return ""
        text = well_formed(response.message.content).strip()
        return text if escaped(text) == text else ""  # a weak model copies the fences in place of writing notes


@cache
def _template() -> str:
    return (files(__package__) / "prompts" / "summary.md").read_text("utf-8").strip()
