"""A chat's history in the store: what the inbox heard, and what was imported. A chat is named `adapter:id`."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import islice

from msgspec.structs import replace

from hubbub.kernel import Agent, suggestion
from hubbub.plugins.common.transcript import time_of
from hubbub.plugins.memory.memory.records import DIGESTS, IMPORTED, Line
from hubbub.plugins.memory.memory.shelves import PAGE, Shelves
from hubbub.schemas import (
    OPERATOR,
    Batch,
    Chat,
    Inbox,
    InputError,
    LogLine,
    Message,
    Provenance,
    Scope,
    Store,
    Stored,
    encode,
)


def line_of(message: Message) -> Line:
    sender = message.agent or message.sender.id
    return Line(
        id=message.id, sender=sender, name=message.sender.name or sender, text=message.text, time=time_of(message)
    )


@dataclass(frozen=True)
class Archive:
    agent: Agent
    store: Store
    inbox: Inbox | None
    _opened: Shelves

    async def threads(self, chat: str = "") -> Sequence[Chat]:
        """Of one chat, or of all on the agent's adapters."""
        found = await self.inbox.chats(chat) if self.inbox else ()
        return [thread for thread in found if chat or thread.adapter in self.agent.plugins]

    async def events(self, thread: Chat, after: int, limit: int = PAGE) -> Sequence[Message]:
        return await self.inbox.events(thread, OPERATOR, after, limit) if self.inbox else ()

    async def imported(self, chat: str, after: int, limit: int = PAGE) -> list[Stored[Line]]:
        return await self.store.read(IMPORTED, (self.agent.id, chat), after=after, limit=limit, audience=OPERATOR)

    async def names(self) -> list[str]:
        keys, page = list[tuple[str, ...]](), list[tuple[str, ...]]()
        while page := await self.store.keys(IMPORTED, (self.agent.id,), after=page[-1] if page else None):
            keys += page
        return sorted({*(key[1] for key in keys), *(thread.scope.id for thread in await self.threads())})

    async def check(self, chat: str) -> None:
        if not await self.imported(chat, 0, 1) and not await self.threads(chat):
            hint = suggestion(chat, known) if (known := await self.names()) else "Nothing was said or imported yet."
            raise InputError(f"the chat `{chat}` has no history. {hint}")

    async def add(self, chat: str, log: Iterable[LogLine]) -> tuple[int, int]:
        """How many were new, and how many known. A log may so be imported again after it has grown."""
        adapter = chat.partition(":")[0] if ":" in chat else "import"
        heard = {_digest(line) for thread in await self.threads(chat) for line in await self._standing(thread)}
        lines = _lines_in(log)
        added = seen = 0
        while page := [*islice(lines, PAGE)]:
            batch, seen = Batch(), seen + len(page)
            for digest, line in {_digest(line): line for line in page}.items():
                key = self.agent.id, chat, digest
                if digest not in heard and not await self.store.get(DIGESTS, key, audience=OPERATOR):
                    provenance, added = Provenance(Scope("chat", chat), (f"{adapter}:{line.sender}",)), added + 1
                    batch.put(DIGESTS, key, True, provenance=provenance)
                    batch.append(IMPORTED, key[:2], line, provenance=provenance)
            await self.store.commit(batch)
        return added, seen - added

    async def lines(self, chat: str) -> AsyncIterator[Line]:
        """What was imported, and then what was heard, with edits and recalls applied."""
        page: list[Stored[Line]] = []
        while page := await self.imported(chat, page[-1].version if page else 0):
            for found in page:
                yield found.value
        heard = [line for thread in await self.threads(chat) for line in await self._standing(thread)]
        for line in sorted(heard, key=lambda line: line.time):
            yield line

    async def erase(self, user: str) -> int:
        await self.store.erase(DIGESTS, (self.agent.id,), user)
        return await self.store.erase(IMPORTED, (self.agent.id,), user)

    async def _standing(self, thread: Chat) -> list[Line]:
        """By position, as QQ's ids are hashes and do collide. An edit or a recall means the latest with its id."""
        lines, places = dict[int, Line](), dict[str, int]()
        page: Sequence[Message] = ()
        while page := await self.events(thread, page[-1].position if page else 0):
            for event in page:
                line, target = line_of(event), places.get(event.target_id, 0)
                if event.kind == "message":
                    lines[event.position], places[event.id] = line, event.position
                elif event.kind == "recall":
                    lines.pop(target, None)
                elif event.kind == "edit" and target in lines and lines[target].sender == line.sender:
                    lines[target] = replace(lines[target], text=line.text)
        return [line for line in lines.values() if line.text.strip()]


def _lines_in(log: Iterable[LogLine]) -> Iterator[Line]:
    for one in log:
        if one.sender is not None and one.text.strip():
            time = one.time if one.dated else 0.0
            yield Line(id=one.id, sender=one.sender, name=one.name or one.sender, text=one.text, time=time)


def _digest(line: Line) -> str:
    """Two logs may use one id for different messages."""
    return blake2b(encode([str(line.id), line.sender, line.text]), digest_size=12).hexdigest()
