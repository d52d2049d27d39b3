"""What the background jobs read: people's own words, from where each job left off."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.kernel import Agent
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.memory.memory.records import CURSORS
from hubbub.plugins.memory.memory.shelves import Shelves
from hubbub.schemas import ABSENT, OPERATOR, Batch, Chat, Fate, Inbox, Key, Message, Store

MAX_EVENTS = 2000  # for one extraction or summary at a time
HORIZON = 7 * DAY  # older messages are passed over, so that turning memory on costs no year of model calls


@dataclass(frozen=True)
class Cursor:
    key: Key
    position: int
    version: int

    def move(self, batch: Batch, position: int, expires: float | None = None) -> None:
        batch.expect(CURSORS, self.key, self.version)
        batch.put(CURSORS, self.key, position, expires=expires)


@dataclass(frozen=True)
class Reader:
    """It reads as the operator. So whatever is made from messages must take their `provenance`, and mix no scopes."""

    agent: Agent
    store: Store
    inbox: Inbox
    shelves: Shelves

    async def cursor(self, job: str, chat: Chat, *more: str) -> Cursor:
        found = await self.store.get(CURSORS, key := (self.agent.id, job, *chat.key, *more))
        return Cursor(key, found.value, found.version) if found else Cursor(key, 0, ABSENT)

    async def events(self, chat: Chat, after: int, limit: int = MAX_EVENTS) -> Sequence[Message]:
        return await self.inbox.events(chat, OPERATOR, after, limit)

    async def last_heard(self, chat: Chat) -> float:
        return max((message.received for message in await self.inbox.recent(chat, OPERATOR, None, 1)), default=0.0)

    async def words(self, events: Sequence[Message]) -> list[tuple[Message, Fate | None]]:
        """With edits and recalls applied. An agent's replies are left out: they may repeat what it recalled."""
        chat, oldest = events[0].chat, self.shelves.clock.now() - HORIZON
        if events[-1].received < oldest:
            return []
        later = await self.events(chat, events[-1].position)  # may edit or recall these
        standing = await self.inbox.recent(chat, OPERATOR, [*events, *later][-1].position + 1, len(events) + len(later))
        spoken = [
            (message, await self.inbox.fate(self.agent.id, chat, message.id))
            for message in standing
            if events[0].position <= message.position <= events[-1].position and message.received >= oldest
            if self._is_a_persons(message)
        ]
        return [(message, fate) for message, fate in spoken if not fate or fate.reason not in ("blocked", "command")]

    async def allowed(self, batch: Batch, messages: Sequence[Message]) -> list[Message]:
        """Those that their senders have not withdrawn. If one does before the batch commits, it fails."""
        until = {user: await self.shelves.withdrawn(batch, user) for user in {message.user for message in messages}}
        return [message for message in messages if message.received > until[message.user]]

    def _is_a_persons(self, message: Message) -> bool:
        text, sender = message.text.strip(), message.sender
        ours = bool(message.agent) or sender.id == message.bot_id
        return bool(text) and not (ours or sender.is_bot or text.startswith(self.agent.command_prefix))
