"""A chat's history, and the context that a turn draws from it."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.kernel import Agent
from hubbub.plugins.conversation.turns.records import HISTORY, RESETS, HistoryEntry
from hubbub.schemas import (
    Audience,
    Batch,
    Chat,
    Clock,
    Context,
    Exchange,
    Inbox,
    Language,
    Message,
    Provenance,
    Store,
    language_of,
)

MAX_EXCHANGES = 30
BLOCK = 10  # old exchanges leave in blocks, so the start of the prompt stays the same for a provider's cache
MAX_CHATTER = 30


@dataclass(frozen=True)
class History:
    agent: Agent
    store: Store
    inbox: Inbox
    clock: Clock

    async def context(self, bundle: Sequence[Message], audience: Audience, until: int | None) -> tuple[Context, int]:
        """The context, and the last position of the history in it."""
        chat = bundle[-1].chat
        key = (self.agent.id, *chat.key)
        reset = await self.store.get(RESETS, key)
        floor, before = reset.version if reset else 0, None if until is None else until + 1
        entries = await self.store.read(
            HISTORY, key, after=floor, before=before, limit=MAX_EXCHANGES, reverse=True, audience=audience
        )
        first = (entries[0].value.number - MAX_EXCHANGES + BLOCK) // BLOCK * BLOCK if entries else 0
        history = tuple(
            past.exchange
            for past in (entry.value for entry in reversed(entries))
            if past.number >= first and not (reset and past.started and past.started < reset.value)
        )
        chatter: list[Message] = []
        if not chat.private:
            known = {message.id for messages in (bundle, *(past.messages for past in history)) for message in messages}
            chatter = [
                message
                for message in await self.inbox.recent(chat, audience, bundle[-1].position, MAX_CHATTER)
                if message.position > floor and message.id not in known and message.agent != self.agent.id
                if not message.text.lstrip().startswith(self.agent.command_prefix)
            ]
        return Context(history=history, chatter=tuple(chatter)), entries[0].version if entries else 0

    async def language(self, messages: Sequence[Message]) -> Language:
        """That of these messages, or else of their sender's last words, or else of the chat's."""
        if self.agent.language != "auto":
            return self.agent.language
        if found := self._language_in(messages):
            return found
        last = messages[-1]
        recent = await self.inbox.recent(last.chat, last.audience(self.agent.id), None, MAX_CHATTER)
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
        batch.append(HISTORY, key, entry, provenance=provenance)

    async def retract(self, batch: Batch, first: Message) -> None:
        """Take out the recent exchange that began with a message."""
        key, audience = (self.agent.id, *first.chat.key), first.audience(self.agent.id)
        for entry in await self.store.read(HISTORY, key, limit=MAX_EXCHANGES, reverse=True, audience=audience):
            if entry.value.exchange.messages[0].position == first.position:
                batch.remove(HISTORY, key, entry.version)

    def reset(self, batch: Batch, chat: Chat) -> None:
        batch.put(RESETS, (self.agent.id, *chat.key), self.clock.now())
