"""A chat's history, and the context that a turn draws from it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from msgspec.structs import replace

from hubbub.kernel import Agent
from hubbub.plugins.common.commands import was_command
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.conversation.turns.records import HISTORY, RESETS, HistoryEntry
from hubbub.plugins.conversation.turns.settings import Config
from hubbub.schemas import (
    Audience,
    Batch,
    Chat,
    Clock,
    Context,
    Conversations,
    Exchange,
    Inbox,
    Language,
    Message,
    Provenance,
    Reach,
    Store,
    Stored,
    language_of,
)

MAX_CHATTER = 30  # where a `Reach` has no say
RECENT = 30  # exchanges, where one is looked for

Reset = tuple[int, float]  # its position and its time
NEVER = 0, 0.0


@dataclass(frozen=True)
class History(Conversations):
    config: Config
    agent: Agent
    store: Store
    inbox: Inbox
    clock: Clock
    reach: Reach | None

    async def context(self, bundle: Sequence[Message], audience: Audience, until: int | None) -> tuple[Context, int]:
        """The context, and the last position of the history in it."""
        chat, reach = bundle[-1].chat, self.reach or Reach()
        key = (self.agent.id, *chat.key)
        reset = await self.last_reset(chat)
        floor, before = reset[0], None if until is None else until + 1
        entries = await self.store.read(
            HISTORY, key, after=floor, before=before, limit=reach.exchanges + 1, reverse=True, audience=audience
        )
        # Old exchanges leave in blocks, so the start of the prompt stays the same for a provider's cache.
        block, newest = max(reach.exchanges // 3, 1), entries[0].value.number if entries else 0
        first = (newest - reach.exchanges + block) // block * block
        kept = list(takewhile(lambda entry: entry.value.number >= first, entries[: reach.exchanges]))
        history = tuple(_exchanges(reversed(kept), reset))
        chatter, horizon = list[Message](), 0
        if not chat.private and reach.chatter:
            known = {message.id for messages in (bundle, *(past.messages for past in history)) for message in messages}
            recent = await self.inbox.recent(chat, audience, bundle[-1].position, reach.chatter)
            chatter = [
                message
                for message in recent
                if message.position > floor and message.id not in known and message.agent != self.agent.id
                if not await was_command(message, self.agent, self.inbox)
            ]
            horizon = recent[0].position if recent else 0
        if not chat.private:
            horizon = horizon or bundle[0].position
            oldest = await self.inbox.events(chat, audience, floor, 1)
            horizon *= bool(oldest) and oldest[0].position < horizon
        older = entries[len(kept)].version + 1 if len(entries) > len(kept) else 0
        context = Context(history=history, chatter=tuple(chatter), since=floor, older=older, horizon=horizon)
        return context, entries[0].version if entries else 0

    async def exchanges(
        self, chat: Chat, audience: Audience, *, after: int, before: int, limit: int, newest: bool = False
    ) -> Sequence[Exchange]:
        key = (self.agent.id, *chat.key)
        reset = await self.last_reset(chat)
        reset = reset if reset[0] < before else NEVER
        while entries := await self.store.read(
            HISTORY, key, after=after, before=before, limit=limit, reverse=newest, audience=audience
        ):
            if (found := list(_exchanges(reversed(entries) if newest else entries, reset))) or newest:
                return found
            after = entries[-1].version
        return ()

    async def since(self, chat: Chat) -> int:
        return (await self.last_reset(chat))[0]

    async def last_reset(self, chat: Chat) -> Reset:
        found = await self.store.get(RESETS, (self.agent.id, *chat.key))
        return (found.version, found.value) if found else NEVER

    def as_of(self, reset: Reset | None) -> "History":
        """For a turn that resumes or is replayed: the store keeps only a chat's latest reset."""
        if reset is None:
            return self
        return _AsOf(self.config, self.agent, self.store, self.inbox, self.clock, self.reach, reset)

    async def language(self, messages: Sequence[Message]) -> Language:
        """That of these messages, or else of their sender's last words, or else of the chat's."""
        if self.agent.language != "auto":
            return self.agent.language
        if found := self._language_in(messages):
            return found
        last = messages[-1]
        before = last.position or None  # later words must not change a prompt that is resumed or replayed
        recent = await self.inbox.recent(last.chat, last.audience(self.agent.id), before, MAX_CHATTER)
        people = sorted((m for m in recent if not m.agent), key=lambda m: m.sender.id == last.sender.id)
        return self._language_in(people) or "en"

    def _language_in(self, messages: Sequence[Message]) -> Language | None:
        texts = (message.text for message in reversed(messages))
        prose = (text for text in texts if not text.lstrip().startswith(self.agent.command_prefix))
        return next(filter(None, map(language_of, prose)), None)

    async def add(
        self, batch: Batch, exchange: Exchange, started: float, audience: Audience, provenance: Provenance
    ) -> None:
        key = (self.agent.id, *exchange.messages[0].chat.key)
        last = await self.store.read(HISTORY, key, limit=1, reverse=True, audience=audience)
        entry = HistoryEntry(last[0].value.number + 1 if last else 0, exchange, started)
        batch.append(HISTORY, key, entry, provenance=provenance, expires=self._expiry())

    async def adopt(self, batch: Batch, first: Message, exchanges: Sequence[Exchange]) -> None:
        """Make exchanges from elsewhere the history of a message's chat, unless it has one."""
        key = (self.agent.id, *first.chat.key)
        if not await self.store.read(HISTORY, key, limit=1, audience=first.audience(self.agent.id)):
            for number, exchange in enumerate(exchanges):
                entry = HistoryEntry(number, exchange, first.received)
                batch.append(HISTORY, key, entry, provenance=first.provenance, expires=self._expiry())

    async def retract(self, batch: Batch, first: Message) -> None:
        """Take out the recent exchange that began with a message."""
        key, audience = (self.agent.id, *first.chat.key), first.audience(self.agent.id)
        for entry in await self.store.read(HISTORY, key, limit=RECENT, reverse=True, audience=audience):
            if entry.value.exchange.messages[0].position == first.position:
                batch.remove(HISTORY, key, entry.version)

    def reset(self, batch: Batch, chat: Chat) -> None:
        batch.put(RESETS, (self.agent.id, *chat.key), self.clock.now())

    def _expiry(self) -> float | None:
        return self.config.history_days and self.clock.now() + self.config.history_days * DAY


@dataclass(frozen=True)
class _AsOf(History):
    seen: Reset

    async def last_reset(self, chat: Chat) -> Reset:
        return self.seen


def _exchanges(entries: Iterable[Stored[HistoryEntry]], reset: Reset) -> Iterator[Exchange]:
    for entry in entries:
        past = entry.value
        if not (past.started and past.started < reset[1]):
            yield replace(past.exchange, number=past.number, position=entry.version)
