"""The sync loop. Its token moves only once all that came with it is stored."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NoReturn

import httpx2
import msgspec

from hubbub.kernel import Instance
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.reconnect import Disconnected
from hubbub.plugins.adapters.matrix.client import Client, MatrixError
from hubbub.plugins.adapters.matrix.config import Config
from hubbub.plugins.adapters.matrix.directory import Directory
from hubbub.plugins.adapters.matrix.doorway import Chores, Doorway
from hubbub.plugins.adapters.matrix.inbound import TALK, Reader
from hubbub.plugins.adapters.matrix.places import Place, Places
from hubbub.plugins.adapters.matrix.rooms import Room, Rooms
from hubbub.plugins.adapters.matrix.sending import Sending
from hubbub.plugins.adapters.matrix.timeline import SYNC_FILTER, left_out, since_invited
from hubbub.plugins.adapters.matrix.wire import Event, Json, RoomUpdate, Sync, events_in, text
from hubbub.schemas import Batch, Clock, Namespace, Receipt, SendRequest, Store, StoreError, Table

POLL_SECONDS = 30
FIRST_SYNC_SECONDS = 300  # it holds the state of every room
UNAUTHORIZED_SECONDS = 30


class Cursor(msgspec.Struct):
    since: str = ""
    chores: Chores = msgspec.field(default_factory=Chores)


NAMESPACE = Namespace("matrix")
CURSORS = Table("matrix", "cursors", Cursor)  # (instance, account)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except httpx2.HTTPError as error:
        cause = str(error) or type(error).__name__
        raise Disconnected(f"cannot reach the homeserver: {cause}. Check that it runs at `homeserver`") from None
    except MatrixError as error:
        if error.status == 401:
            detail = f"the homeserver refused the token: {error}. Log in again, and set the new `access_token`"
            raise Disconnected(detail, UNAUTHORIZED_SECONDS) from None
        remedy = "" if error.code else ". Check that `homeserver` is the address of its client API"
        raise Disconnected(f"the homeserver failed: {error}{remedy}", error.retry_after) from None


async def whoami(client: Client) -> str:
    with _explained():
        return text(await client.get(Json, "account", "whoami"), "user_id")


@dataclass
class Matrix:
    config: Config
    instance: Instance
    client: Client
    link: Link
    store: Store
    clock: Clock
    owners: Callable[[], Collection[str]]
    _synced: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self._rooms = Rooms(self.client)
        places = Places(self.instance.id, self.store, self.clock)
        self._reader = Reader(self.client, places, self.link)
        self.directory = Directory(self._rooms, places, self._reader)
        self._doorway = Doorway(self.config, self.client, self._rooms, self.owners, self.instance.log)
        self._sending = Sending(self.config, self.client, self._rooms, self.link)

    async def send(self, request: SendRequest) -> Receipt:
        if not self._synced:  # nor would we know which rooms are encrypted
            return Receipt(status="retry", reason="not connected to the homeserver")
        return await self._sending.send(request)

    async def connect(self) -> NoReturn:
        try:
            with _explained():
                await self._follow()
        except StoreError as error:
            raise Disconnected(f"messages wait at the homeserver, since the store fails: {error}") from None
        finally:
            self._synced = False

    async def _follow(self) -> NoReturn:
        self.client.user_id = await whoami(self.client)
        stored = await self.store.get(CURSORS, key := (self.instance.id, self.client.user_id))
        cursor, detail = stored.value if stored else Cursor(), None
        await self._rooms.load_direct()
        sync = await self._first_sync(cursor)
        self._rooms.joined.clear()
        while True:
            await self._take(sync, cursor)
            self._synced = True
            await self.link.flush()
            await self._doorway.attend(cursor.chores)
            cursor.since, batch = sync.next_batch, Batch()
            batch.put(CURSORS, key, cursor)
            await self.store.commit(batch, durable=not stored)  # an older token only repeats what the inbox drops
            if detail is None:
                self.instance.log.info("connected", extra={"account": self.client.user_id})
            if detail != self._doorway.warning:
                self.link.report(connected=True, detail=(detail := self._doorway.warning))
            sync = await self._sync(POLL_SECONDS, since=cursor.since, timeout=str(POLL_SECONDS * 1000))

    async def _first_sync(self, cursor: Cursor) -> Sync:
        if cursor.since:
            try:
                return await self._sync(FIRST_SYNC_SECONDS, since=cursor.since, full_state="true")
            except MatrixError as error:
                if error.status != 400:
                    raise
                self.instance.log.warning("the sync token is void, so what was said meanwhile is skipped: %s", error)
                cursor.since = ""
        return await self._sync(FIRST_SYNC_SECONDS)

    async def _sync(self, patience: float, **query: str) -> Sync:
        return await self.client.get(Sync, "sync", query={"filter": SYNC_FILTER, **query}, patience=patience)

    async def _take(self, sync: Sync, cursor: Cursor) -> None:
        for event in events_in(sync.account_data.events):
            if event.type == "m.direct":
                self._rooms.learn_direct(event.content)
        for room_id in sync.rooms.leave:
            self._rooms.joined.pop(room_id, None)
            cursor.chores.invitations.pop(room_id, None)
        for room_id, update in sync.rooms.invite.items():
            self._doorway.invited(cursor.chores, room_id, update)
        for room_id, update in sync.rooms.join.items():
            cursor.chores.invitations.pop(room_id, None)
            await self._take_room(self._rooms.enter(room_id), update, cursor.since)

    async def _take_room(self, room: Room, update: RoomUpdate, since: str) -> None:
        """The very first sync, with no `since`, brings only the past."""
        state, timeline = events_in(update.state.events), events_in(update.timeline.events)
        for event in state + timeline:
            room.learn(event)
            self._reader.meet(room, event)
        if not since:
            return
        events = await left_out(self.client, room.id, update.timeline, since, self.instance.log) + timeline
        talk = [event for event in since_invited(events, self.client.user_id) if event.type in TALK]
        if talk and not room.encrypted:
            members = (event for event in state + events if event.type == "m.room.member")
            await self._hear(room, talk, {e.state_key or "": text(e.content, "displayname") for e in members})

    async def _hear(self, room: Room, talk: list[Event], names: dict[str, str]) -> None:
        here, partner = await self._rooms.place(room.id)
        for event in talk:
            ours = event.sender == self.client.user_id
            # Someone who has left since may have spoken in what is now a private chat.
            place = here if ours or event.sender == partner else Place(chat_id=room.id)
            heard = self.config.allowed.hears("" if place.private else room.id, event.sender)
            if ours or heard or await self._reader.recalls_what_we_have(room, event):
                place = await self._reader.note(room, event, place)
                if not ours and (inbound := await self._reader.read(room, event, place, names)):
                    await self.link.receive(inbound)
