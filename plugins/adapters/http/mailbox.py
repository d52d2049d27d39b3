"""The adapter's platform: what agents send is stored for each conversation, and waits for its client."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256

import trio

from hubbub.kernel import Instance
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.http.config import Config
from hubbub.plugins.common.spans import DAY
from hubbub.schemas import (
    OPERATOR,
    Batch,
    Button,
    Chat,
    Clock,
    Erasable,
    Key,
    Log,
    Media,
    Namespace,
    Provenance,
    Receipt,
    Scope,
    Segment,
    SendRequest,
    Store,
    Stored,
    StoreError,
    Table,
    Usage,
    Value,
    plain_text,
)

PAGE = 100


class Letter(Value, frozen=True, kw_only=True):
    """A later one with the same id replaces it."""

    id: str
    segments: tuple[Segment, ...] = ()
    turn_id: str = ""
    final: bool = False
    deleted: bool = False

    @property
    def text(self) -> str:
        return plain_text(self.segments)

    @property
    def media(self) -> list[Media]:
        return [segment for segment in self.segments if isinstance(segment, Media)]

    @property
    def buttons(self) -> list[Button]:
        return [segment for segment in self.segments if isinstance(segment, Button)]


class Bookmark(Value, frozen=True, kw_only=True):
    """Where a completion left its conversation."""

    thread: str
    position: int = 0
    open_turn: str = ""
    """It waits for an answer or an approval."""
    counted: Usage = Usage()
    """What the client has been told of that turn's usage."""


NAMESPACE = Namespace("http")
LETTERS = Log("http", "letters", Letter, personal=True)  # (adapter, user, thread)
BOOKMARKS = Table("http", "bookmarks", Bookmark, personal=True)  # (adapter, user, a digest of the messages so far)


@dataclass(eq=False)
class Watch:
    draft: Letter | None = None
    changed: trio.Event = field(default_factory=trio.Event)

    async def wait(self) -> None:
        await self.changed.wait()
        self.changed = trio.Event()


@dataclass
class Mailbox(Erasable):
    config: Config
    instance: Instance
    store: Store
    clock: Clock

    def __post_init__(self) -> None:
        self._watches: dict[Key, set[Watch]] = {}

    async def deliver(self, link: Link, request: SendRequest) -> Receipt:
        """A draft is shown to whoever watches, and is not stored."""
        if request.chat_id not in self.config.users:
            return Receipt(status="rejected", reason=f"no token has the name {request.chat_id!r}")
        chat = Chat(adapter=self.instance.id, id=request.chat_id, thread=request.thread, private=True)
        letter = Letter(
            id=request.target_id or f"msg-{sha256(request.part_id.encode()).hexdigest()[:24]}",
            segments=request.segments,
            turn_id=request.correlation_id,
            final=request.final,
            deleted=request.operation == "delete",
        )
        for media in letter.media:
            await link.attachments.read(media)  # what could not be collected is rejected now
        if not request.draft:
            batch = Batch()
            batch.append(LETTERS, chat.key, letter, provenance=_provenance(chat), expires=self._expiry())
            try:
                await self.store.commit(batch)
            except StoreError as error:
                return Receipt(status="retry", reason=str(error))
        for watch in self._watches.get(chat.key, ()):
            watch.draft = letter if request.draft else None
            watch.changed.set()
        return Receipt(status="sent", message_id=letter.id)

    @contextmanager
    def watching(self, chat: Chat) -> Iterator[Watch]:
        self._watches.setdefault(chat.key, set()).add(watch := Watch())
        try:
            yield watch
        finally:
            self._watches[chat.key].remove(watch)
            if not self._watches[chat.key]:
                del self._watches[chat.key]

    async def after(self, chat: Chat, position: int, limit: int = PAGE) -> list[Stored[Letter]]:
        return await self.store.read(LETTERS, chat.key, after=position, limit=limit, audience=OPERATOR)

    async def latest(self, chat: Chat, limit: int = PAGE) -> list[Stored[Letter]]:
        """Oldest first."""
        return (await self.store.read(LETTERS, chat.key, limit=limit, reverse=True, audience=OPERATOR))[::-1]

    async def leave_bookmark(self, chat: Chat, digest: str, bookmark: Bookmark) -> None:
        batch, key = Batch(), (chat.adapter, chat.id, digest)
        batch.put(BOOKMARKS, key, bookmark, provenance=_provenance(chat), expires=self._expiry())
        await self.store.commit(batch, durable=False)

    async def take_bookmark(self, user: str, digest: str) -> Bookmark | None:
        """Only one request gets it, so that two which go on from the same messages get a thread each."""
        batch, key = Batch(), (self.instance.id, user, digest)
        if not (found := await self.store.get(BOOKMARKS, key, audience=OPERATOR)):
            return None
        batch.expect(BOOKMARKS, key, found.version)
        batch.delete(BOOKMARKS, key)
        return None if await self.store.commit_each([batch]) == [None] else found.value

    async def erase(self, user: str) -> int:
        own = (self.instance.id,)
        return await self.store.erase(LETTERS, own, user) + await self.store.erase(BOOKMARKS, own, user)

    def _expiry(self) -> float:
        return self.clock.now() + self.config.keep_days * DAY


def _provenance(chat: Chat) -> Provenance:
    user = f"{chat.adapter}:{chat.id}"
    return Provenance(Scope("user", user), (user,))
