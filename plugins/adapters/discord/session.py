"""Where to resume. It moves only past events that are stored, and is itself stored, to outlive a restart."""

import logging

import msgspec
import trio
from msgspec.structs import replace

from hubbub.plugins.adapters.common import Link
from hubbub.schemas import Batch, Namespace, Store, StoreError, Table

SAVE_SECONDS = 1  # what a crash leaves unsaved is delivered again, and the inbox drops it


class Session(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    url: str
    seq: int
    bot_id: str
    bot_name: str
    fingerprint: str
    """Of the settings that it was opened with."""


NAMESPACE = Namespace("discord")
SESSIONS = Table("discord", "sessions", Session)  # (instance,)


class Cursor:
    def __init__(self, store: Store, instance_id: str, link: Link, log: logging.Logger) -> None:
        self.session: Session | None = None
        self._store, self._key, self._link, self._log = store, (instance_id,), link, log
        self._received = 0
        self._moved = trio.Event()

    async def load(self, fingerprint: str) -> None:
        await self._store.open(NAMESPACE)
        if (found := await self._store.get(SESSIONS, self._key)) and found.value.fingerprint == fingerprint:
            self.begin(found.value)

    def begin(self, session: Session | None) -> None:
        """None: Discord has ended the session."""
        self.session, self._received = session, session.seq if session else 0
        self._moved.set()

    def passed(self, seq: int) -> None:
        """All that this event held has been given to the link."""
        self._received = max(self._received, seq)
        self._moved.set()

    async def follow(self) -> None:
        while True:
            await self._moved.wait()
            self._moved = trio.Event()
            await self.save()
            await trio.sleep(SAVE_SECONDS)

    async def save(self) -> None:
        session, seq = self.session, self._received
        await self._link.flush()
        if session and self.session is session:
            self.session = replace(session, seq=seq)
        batch = Batch()
        if self.session:
            batch.put(SESSIONS, self._key, self.session)
        else:
            batch.delete(SESSIONS, self._key)
        try:
            await self._store.commit(batch, durable=False)
        except StoreError as error:
            self._log.warning("could not store where to resume", extra={"error": error})
