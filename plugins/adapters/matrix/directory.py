"""The answers to a `Lookup`: a room's name, its people's names and its messages."""

from dataclasses import dataclass

from hubbub.plugins.adapters.matrix.inbound import Reader
from hubbub.plugins.adapters.matrix.places import Places
from hubbub.plugins.adapters.matrix.rooms import Room, Rooms
from hubbub.schemas import Lookup, Quote


@dataclass(frozen=True)
class Directory:
    rooms: Rooms
    places: Places
    reader: Reader

    async def title(self, asked: Lookup) -> str:
        return room.title if (room := await self._room(asked)) else ""

    async def person(self, asked: Lookup, user_id: str) -> str:
        room = await self._room(asked)
        return await self.reader.name(room, user_id) if room and user_id.startswith("@") else ""

    async def message(self, asked: Lookup, message_id: str) -> Quote | None:
        """A room that was a private chat once holds the messages of two chats."""
        if not (room := await self._room(asked)):
            return None
        place = await self.places.find(room.id, message_id)
        if place and (place.chat_id, place.private) != (asked.chat_id, asked.private):
            return None
        return await self.reader.quote(room, message_id)

    async def _room(self, asked: Lookup) -> Room | None:
        with_a_user = asked.chat_id.startswith("@")
        return self.rooms.joined.get(await self.rooms.newest_with(asked.chat_id) if with_a_user else asked.chat_id)
