"""Where each message was filed. A redaction names no thread, and a room can stop being a private chat."""

from dataclasses import dataclass

from hubbub.plugins.common.spans import DAY
from hubbub.schemas import Batch, Clock, Store, Table, Value

KEPT_SECONDS = 365 * DAY


class Place(Value, frozen=True, kw_only=True):
    chat_id: str
    private: bool = False
    thread: str = ""


_FILED = Table("matrix", "places", Place)  # (instance, room, event)


@dataclass(frozen=True)
class Places:
    instance: str
    store: Store
    clock: Clock

    async def find(self, room_id: str, event_id: str) -> Place | None:
        stored = await self.store.get(_FILED, (self.instance, room_id, event_id))
        return stored.value if stored else None

    async def file(self, room_id: str, event_id: str, place: Place) -> Place:
        """The first place stands, so that the inbox knows an event that comes again."""
        if known := await self.find(room_id, event_id):
            return known
        batch = Batch()
        batch.put(_FILED, (self.instance, room_id, event_id), place, expires=self.clock.now() + KEPT_SECONDS)
        await self.store.commit(batch, durable=False)  # the inbox's commit follows
        return place
