"""Indexing history: when it is searched, or once enough has gathered. A message's own way pays nothing for it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import trio
from msgspec.structs import replace

from hubbub.plugins.common.commands import was_command
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.memory.common.vectors import embed_missing
from hubbub.plugins.memory.memory.finder import Finder
from hubbub.plugins.memory.memory.history.archive import Archive, line_of
from hubbub.plugins.memory.memory.records import Line
from hubbub.plugins.memory.memory.settings import Config
from hubbub.plugins.memory.memory.shelves import PAGE
from hubbub.schemas import (
    OPERATOR,
    Chat,
    Clock,
    EmbeddingError,
    Entry,
    Erasable,
    Inbox,
    Key,
    Message,
    Provenance,
    Scope,
    Where,
    decode,
    encode,
)

IMPORTED = "imported"  # a group of entries, as each thread is
LOOK_AHEAD = 100
MAX_TEXT = 20_000


def line_in(entry: Entry) -> Line:
    return replace(decode(entry.data, Line), text=entry.text)


@dataclass
class Mirror(Erasable):
    config: Config
    archive: Archive
    finder: Finder
    inbox: Inbox | None
    clock: Clock

    def __post_init__(self) -> None:
        self.index, self._agent = self.finder.index, self.archive.agent
        self.embedder = self.finder.embedder if self.config.history.weights.meaning else None
        self._all = "memory", self._agent.id, "history"
        self._writing = trio.Lock()

    def collection(self, chat: str) -> Key:
        return *self._all, chat

    async def catch_up(self, chat: str, progress: Callable[[int], object] = int) -> None:
        if not (marks := await self.index.marks(self.collection(chat))):
            await self.index.write(self._all, marks={chat: "indexed"})
        await self._add_imported(chat, int(marks.get(IMPORTED, 0)), progress)
        for thread in (threads := await self.archive.threads(chat)):
            await self._follow(thread, int(marks.get(group_of(thread), 0)), progress)
        if expired := [*marks.keys() - {IMPORTED, *map(group_of, threads)}]:
            await self.index.write(self.collection(chat), delete_groups=expired, marks=dict.fromkeys(expired, ""))

    async def cover(self, thread: Chat, before: int) -> None:
        """Catch up only if the index is wrong about what was said before a position. So few turns pay for it."""
        marks = await self.index.marks(self.collection(thread.scope.id))
        news = await self.archive.events(thread, int(marks.get(group_of(thread), 0)), LOOK_AHEAD)
        wrong = len(news) == LOOK_AHEAD or any(event.position < before or event.target_id for event in news)
        if wrong or await self.archive.imported(thread.scope.id, int(marks.get(IMPORTED, 0)), 1):
            await self.catch_up(thread.scope.id)

    async def worth_indexing(self) -> list[str]:
        """The chats that were ever searched or are long enough."""
        chats, least = dict.fromkeys(await self.index.marks(self._all)), self.config.history.index_after
        heard = Counter[str]()
        for thread in await self.archive.threads():
            if (chat := thread.scope.id) not in chats:
                heard[chat] += len(await self.archive.events(thread, 0, least))
        return [*chats, *(chat for chat, count in heard.items() if count >= least)]

    async def embed(self, chat: str, progress: Callable[[int], object] = int) -> None:
        try:
            if self.embedder:
                await embed_missing(self.index, self.embedder, self.collection(chat), progress)
        except EmbeddingError as error:
            self.finder.instance.log.warning("some messages have no vector yet", extra={"error": error})

    async def stands(self, chat: str, entry: Entry) -> bool:
        """The store has the last word, as another process may have erased a message, or it has expired."""
        if entry.group == IMPORTED:
            return [found.version for found in await self.archive.imported(chat, entry.place - 1, 1)] == [entry.place]
        adapter, _, name = chat.partition(":")
        events = await self.archive.events(Chat(adapter=adapter, id=name, thread=entry.group[1:]), entry.place - 1, 1)
        return [event.position for event in events] == [entry.place]

    async def erase(self, user: str) -> int:
        async with self._writing:
            count = await self.archive.erase(user)
            for index in self.finder.indexes:
                await index.erase(self._all, user)
        return count

    async def _add_imported(self, chat: str, after: int, progress: Callable[[int], object]) -> None:
        while True:
            async with self._writing:
                if not (page := await self.archive.imported(chat, after)):
                    return
                entries = [
                    _entry(f"{found.version:012}", found.value, found.provenance, IMPORTED, found.version)
                    for found in page
                    if found.provenance
                ]
                after = page[-1].version
                await self.index.write(self.collection(chat), entries, marks={IMPORTED: str(after)})
            progress(len(page))

    async def _follow(self, thread: Chat, after: int, progress: Callable[[int], object]) -> None:
        """A message that has no fate may still be screened or redacted. The mark stays before it."""
        collection, group, waiting = self.collection(thread.scope.id), group_of(thread), False
        await self._drop_expired(thread)
        while True:
            async with self._writing:
                if not (page := await self.archive.events(thread, after)):
                    return
                targets = [_id(thread, event.target_id) for event in page if event.target_id]
                entries = {entry.id: entry for entry in await self.index.get(collection, targets, Where(OPERATOR))}
                marks = {}
                for event in page:
                    wanted = await self._is_wanted(event)
                    if wanted:
                        _apply(entries, event)
                    if not (waiting := waiting or wanted is None):
                        marks[group] = str(event.position)
                await self.index.write(collection, [*entries.values()], delete=targets, marks=marks)
            progress(len(page))
            after = page[-1].position

    async def _is_wanted(self, event: Message) -> bool | None:
        """None if it is too early to tell."""
        if event.kind == "recall" or not self.inbox:
            return True
        if event.agent:  # in private, what names nobody could not be erased with them
            return not event.notice and (bool(event.addressees) or not event.chat.private)
        fate = await self.inbox.fate(self._agent.id, event.chat, event.id)
        if not fate and event.received >= self.clock.now() - DAY:
            return None
        return not (fate and fate.reason in ("blocked", "command")) and not await was_command(
            event, self._agent, self.inbox
        )

    async def _drop_expired(self, thread: Chat) -> None:
        collection, oldest = self.collection(thread.scope.id), await self.archive.events(thread, 0, 1)
        limit = 1
        while page := await self.index.browse(collection, Where(OPERATOR), group=group_of(thread), limit=limit):
            if not (gone := [entry.id for entry in page if not oldest or entry.place < oldest[0].position]):
                return
            await self.index.write(collection, delete=gone)
            limit = PAGE


async def keep_up(config: Config, mirror: Mirror) -> None:
    """So that a search has little to index first."""
    while True:
        await trio.sleep(config.interval_seconds)
        for chat in await mirror.worth_indexing():
            await mirror.catch_up(chat)
            await mirror.embed(chat)


def _apply(entries: dict[str, Entry], event: Message) -> None:
    """Only its sender can edit a message. Whoever may recall one is for the platform to say."""
    line, name = line_of(event), _id(event.chat, event.id if event.kind == "message" else event.target_id)
    if event.kind == "message" and line.text.strip():
        entries[name] = _entry(name, line, _provenance(event), group_of(event.chat), event.position)
    elif event.kind == "recall":
        entries.pop(name, None)
    elif event.kind == "edit" and name in entries and line_in(entries[name]).sender == line.sender:
        entries[name] = replace(entries[name], text=line.text[:MAX_TEXT])


def _provenance(event: Message) -> Provenance:
    """An agent's words come from those whom it answered."""
    if not event.agent:
        return event.provenance
    users = tuple(f"{event.chat.adapter}:{sender}" for sender in event.addressees)
    return Provenance(Scope("user", users[0]) if event.chat.private else event.chat.scope, users)


def _entry(name: str, line: Line, provenance: Provenance, group: str, place: int) -> Entry:
    return Entry(
        id=name,
        title=line.name,
        text=line.text[:MAX_TEXT],
        readers=(provenance.scope,),
        sources=provenance.sources,
        group=group,
        place=place,
        time=line.time,
        data=encode(replace(line, text="")),
    )


def group_of(thread: Chat) -> str:
    return f"#{thread.key[2]}"


def _id(thread: Chat, message_id: str) -> str:
    return f"{group_of(thread)}\n{message_id}"
