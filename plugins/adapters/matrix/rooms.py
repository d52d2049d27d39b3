"""The rooms that the bot is in: who has power there, which are encrypted, and which are private chats."""

from dataclasses import dataclass, field

import trio

from hubbub.plugins.adapters.matrix.client import Client, MatrixError
from hubbub.plugins.adapters.matrix.places import Place
from hubbub.plugins.adapters.matrix.wire import Event, Json, Page, dig, events_in, text, texts

ROLES = {"admin": 100, "moderator": 50}
SUPREME_CREATORS_SINCE = 12  # the room version


@dataclass
class Room:
    id: str
    us: str
    own_name: str = ""
    """The bot's display name here."""
    title: str = ""
    encrypted: bool = False
    creator: str = ""
    _levels: Json = field(default_factory=dict)
    _creators: frozenset[str] = frozenset()

    def learn(self, event: Event) -> None:
        if event.membership_of(self.us):
            self.own_name = text(event.content, "displayname")
        if event.state_key != "":
            return
        if event.type == "m.room.encryption":
            self.encrypted = True
        elif event.type == "m.room.name":
            self.title = text(event.content, "name")
        elif event.type == "m.room.power_levels":
            self._levels = event.content
        elif event.type == "m.room.create":
            self.creator, version = event.sender, text(event.content, "room_version")
            if version.isdecimal() and int(version) >= SUPREME_CREATORS_SINCE:
                self._creators = frozenset([event.sender, *texts(event.content, "additional_creators")])

    def roles_of(self, user: str) -> tuple[str, ...]:
        """Each names its room, since anyone can be the admin of a room of their own."""
        level = dig(self._levels, "users", user)
        level = self._levels.get("users_default") if level is None else level
        power = max(ROLES.values()) if user in self._creators else level if isinstance(level, int) else 0
        return tuple(f"{role}:{self.id}" for role, least in ROLES.items() if power >= least)


class Rooms:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.joined: dict[str, Room] = {}
        self._direct: dict[str, list[str]] = {}
        self._noting, self._opening = trio.Lock(), trio.Lock()

    def enter(self, room_id: str) -> Room:
        return self.joined.setdefault(room_id, Room(room_id, self._client.user_id))

    def learn_direct(self, content: Json) -> None:
        self._direct = {user: texts(content, user) for user in content}

    async def load_direct(self) -> None:
        try:
            self.learn_direct(await self._client.get(Json, *self._direct_path))
        except MatrixError as error:
            if error.status != 404:
                raise

    async def note_direct(self, user: str, room_id: str) -> None:
        """In the account's `m.direct`, where every Matrix client keeps it."""
        async with self._noting:
            await self.load_direct()
            if room_id not in (known := self._direct.get(user, [])):
                direct = self._direct | {user: [*known, room_id]}
                await self._client.call("PUT", *self._direct_path, body=direct)
                self._direct = direct

    async def partner(self, room_id: str) -> str:
        """Whom a direct room is with, while nobody else is in it or invited. Else empty."""
        if not (users := [user for user, rooms in self._direct.items() if room_id in rooms]):
            return ""
        try:
            page = await self._client.get(Page, "rooms", room_id, "members", query={"not_membership": "leave"})
        except MatrixError as error:
            if error.final:  # the bot has left
                return ""
            raise
        present = {e.state_key for e in events_in(page.chunk) if e.content.get("membership") in ("join", "invite")}
        return next((user for user in users if present == {user, self._client.user_id}), "")

    async def place(self, room_id: str) -> tuple[Place, str]:
        """And the `partner`. What is written to a user's id goes to their newest room, so its chat has that id."""
        if not (user := await self.partner(room_id)):
            return Place(chat_id=room_id), ""
        newest = self._direct.get(user, [])[-1:] == [room_id] or await self.newest_with(user) == room_id
        return Place(chat_id=user if newest else room_id, private=True), user

    async def newest_with(self, user: str) -> str:
        """The newest private room with someone that is not encrypted, if there is one."""
        for room_id in reversed(self._direct.get(user, [])):
            if await self.partner(room_id) == user:
                room = await self.look_up(room_id)
                # If the homeserver encrypted a room of our own making, it would encrypt the next one too.
                if not room.encrypted or room.creator == self._client.user_id:
                    return room_id
        return ""

    async def private_with(self, user: str) -> str:
        """If there is no private room with someone, they are invited to one."""
        async with self._opening:
            if room_id := await self.newest_with(user):
                return room_id
            asked = {"is_direct": True, "preset": "private_chat", "invite": [user]}
            room_id = text(await self._client.call("POST", "createRoom", body=asked), "room_id")
            await self.note_direct(user, room_id)
            return room_id

    async def look_up(self, room_id: str) -> Room:
        """Also one that is too new for any sync to have told of it."""
        if room_id not in self.joined:
            for event in events_in(await self._client.get(list[object], "rooms", room_id, "state")):
                self.enter(room_id).learn(event)
        return self.enter(room_id)

    @property
    def _direct_path(self) -> tuple[str, ...]:
        return "user", self._client.user_id, "account_data", "m.direct"
