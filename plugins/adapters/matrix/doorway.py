"""Entering rooms: invitations, and telling people when a room is encrypted."""

import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

import httpx2
import msgspec
import trio

from hubbub.plugins.adapters.matrix.client import Client, MatrixError
from hubbub.plugins.adapters.matrix.config import Config
from hubbub.plugins.adapters.matrix.rooms import Rooms
from hubbub.plugins.adapters.matrix.sending import transaction_id
from hubbub.plugins.adapters.matrix.wire import RoomUpdate, events_in

MAX_INVITATIONS = 256
AGAIN_SECONDS = 30
ROOMS_SHOWN = 5

ENCRYPTED = (
    "This room is end-to-end encrypted, and I cannot read encrypted messages, so I will not answer here. "
    "Encryption cannot be turned off again: please invite me to a room that was created without it."
)
INSTEAD = " For a private chat, I have invited you to one."


class Invitation(msgspec.Struct, frozen=True):
    inviter: str
    direct: bool


class Chores(msgspec.Struct):
    """A sync tells each thing once, so what is still to do is stored with its token."""

    invitations: dict[str, Invitation] = {}
    told: set[str] = set()
    """The encrypted rooms that have been told so."""


@dataclass
class Doorway:
    config: Config
    client: Client
    rooms: Rooms
    owners: Callable[[], Collection[str]]
    log: logging.Logger
    _again_at: float = 0.0

    def invited(self, chores: Chores, room_id: str, update: RoomUpdate) -> None:
        for event in events_in(update.invite_state.events):
            if event.membership_of(self.client.user_id) == "invite" and len(chores.invitations) < MAX_INVITATIONS:
                chores.invitations[room_id] = Invitation(event.sender, event.content.get("is_direct") is True)
                self._again_at = 0

    async def attend(self, chores: Chores) -> None:
        """What fails for the moment waits a while, and holds up no message meanwhile."""
        chores.told &= self.rooms.joined.keys()
        if trio.current_time() < self._again_at:
            return
        for room_id in [*chores.invitations, *(room for room in self._encrypted if room not in chores.told)]:
            invitation = chores.invitations.get(room_id)
            try:
                await (self._answer(room_id, invitation) if invitation else self._tell(room_id))
            except (MatrixError, httpx2.HTTPError) as error:
                what = "answer an invitation" if invitation else "say that a room is encrypted"
                self.log.warning("could not %s", what, extra={"room": room_id, "error": str(error) or repr(error)})
                if not (isinstance(error, MatrixError) and error.final):
                    self._again_at = trio.current_time() + AGAIN_SECONDS
                    if invitation:  # to the back, so that it keeps no other waiting
                        chores.invitations[room_id] = chores.invitations.pop(room_id)
                    return
            if not chores.invitations.pop(room_id, None):
                chores.told.add(room_id)

    @property
    def warning(self) -> str:
        if not (rooms := self._encrypted):
            return ""
        more = f" and {len(rooms) - ROOMS_SHOWN} more" * (len(rooms) > ROOMS_SHOWN)
        return f"cannot read encrypted rooms: {', '.join(rooms[:ROOMS_SHOWN])}{more}. Use rooms without encryption"

    @property
    def _encrypted(self) -> list[str]:
        return [room.id for room in self.rooms.joined.values() if room.encrypted]

    async def _answer(self, room_id: str, invitation: Invitation) -> None:
        inviter, about = invitation.inviter, {"room": room_id, "inviter": invitation.inviter}
        us = self.client.user_id
        if self.config.accepts(room_id, inviter, direct=invitation.direct, us=us, owners=self.owners()):
            if invitation.direct:
                await self.rooms.note_direct(inviter, room_id)
            await self.client.call("POST", "rooms", room_id, "join", body={})
            self.log.info("accepted an invitation", extra=about)
        else:
            await self.client.call("POST", "rooms", room_id, "leave", body={"reason": "This bot may not join."})
            self.log.warning("declined an invitation. `invites_from`, `rooms` and `users` decide that", extra=about)

    async def _tell(self, room_id: str) -> None:
        self.log.warning("a room is encrypted, so nothing in it is heard or answered", extra={"room": room_id})
        words, partner = ENCRYPTED, await self.rooms.partner(room_id)
        if self.config.rooms is not None and not self.config.allowed.hears("" if partner else room_id, partner):
            return
        if partner:  # clients encrypt every direct chat that they start, so people cannot do this for themselves
            with suppress(MatrixError):
                other = await self.rooms.look_up(await self.rooms.private_with(partner))
                words += "" if other.encrypted else INSTEAD
        content = {"msgtype": "m.notice", "body": words, "m.mentions": {}}
        transaction = transaction_id(f"encrypted {room_id}")
        await self.client.call("PUT", "rooms", room_id, "send", "m.room.message", transaction, body=content)
