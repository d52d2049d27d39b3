"""From updates to events that are durable, whichever way the updates came."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import trio
from msgspec.structs import replace

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.names import Names
from hubbub.plugins.adapters.common.payloads import convert
from hubbub.plugins.adapters.telegram.api import Api, CallFailed
from hubbub.plugins.adapters.telegram.config import Config
from hubbub.plugins.adapters.telegram.inbound import as_sender, segments_of, sender_of
from hubbub.plugins.adapters.telegram.people import People
from hubbub.plugins.adapters.telegram.places import Place, Places
from hubbub.plugins.adapters.telegram.wire import Message, Press, Update, User
from hubbub.schemas import Inbound, Sender, Text

PRESS_SECONDS = 3


@dataclass
class Intake:
    config: Config
    api: Api
    link: Link
    places: Places
    people: People
    log: logging.Logger
    me: User = field(init=False, default=User(id=0))

    def __post_init__(self) -> None:
        self._own = Names(self.link, "the bot's name", self._ask_name)  # no update tells of a renaming

    async def identify(self) -> None:
        """Learn who we are, before any update is taken."""
        self.me = await self.api.call("getMe", User, {})
        self._own.put(self.me.id, self.me.name)

    async def _ask_name(self, _: int) -> str:
        return (await self.api.call("getMe", User, {})).name

    async def take(self, updates: Sequence[object]) -> None:
        """Once it returns, Telegram may forget them. Raises `StoreError`."""
        presses = []
        for raw in updates:
            try:
                update = convert(raw, Update)
            except ValueError as error:
                self.log.warning("skipped a malformed update", extra={"error": error})
                continue
            if event := await self._read(update):
                await self.link.receive(event)
            if update.callback_query:
                presses.append(update.callback_query.id)
        await self.link.flush()
        with trio.move_on_after(PRESS_SECONDS):
            for press in presses:
                with suppress(CallFailed):  # it only stops the button's spinner
                    await self.api.call("answerCallbackQuery", bool, {"callback_query_id": press})

    async def _read(self, update: Update) -> Inbound | None:
        if update.chat_member:
            self.people.forget_roles(update.chat_member.chat.id)
        if update.callback_query:
            return await self._read_press(update.callback_query)
        if not (message := update.message or update.edited_message):
            return None
        if message.migrate_to_chat_id or message.migrate_from_chat_id:
            await self._note_move(message)
            return None
        event = await self._read_message(message, update.update_id)
        if event and update.edited_message:
            edit_id = f"edit:{event.message_id}:{update.update_id}"
            return replace(event, kind="edit", message_id=edit_id, target_id=event.message_id)
        return event

    async def _read_message(self, message: Message, update_id: int) -> Inbound | None:
        place = await self.places.of_theirs(message.chat.id)
        if not (sender := sender_of(message, place)) or not self._hears(message, place, sender):
            return None
        author = None if message.sender_chat else message.author
        if author:
            self.people.meet(author)
        if not (segments := segments_of(message, place, self._id_of, str(self.me.id))):
            return None
        name = place.name(message.message_id) if message.message_id else f"unnumbered:{update_id}"
        event = await self._event(name, message, place, sender, author)
        return replace(event, segments=segments, time=message.edit_date or message.date or None)

    async def _read_press(self, press: Press) -> Inbound | None:
        """A client can send any data, even one whose user may not write there. Only what a button holds counts."""
        if not (message := press.message):
            return None
        place, sender = await self.places.of_theirs(message.chat.id), as_sender(press.author)
        offered = {key.callback_data for row in message.reply_markup.inline_keyboard for key in row}
        if press.data not in offered - {""} or not self._hears(message, place, sender):
            return None
        event = await self._event(f"press:{press.id}", message, place, sender, press.author)
        return replace(event, segments=(Text(press.data),), standalone=True)

    async def _event(self, name: str, message: Message, place: Place, sender: Sender, user: User | None) -> Inbound:
        private = message.chat.type == "private"
        roles = await self.people.roles(message.chat.id, user.id) if user and not private else sender.roles
        return Inbound(
            chat_id=place.ours,
            thread=message.topic,
            private=private,
            message_id=name,
            sender=replace(sender, roles=(*roles, *(f"{role}:{place.ours}" for role in roles))),
            bot_id=str(self.me.id),
            bot_name=await self._own.get(self.me.id),
            chat_title=message.chat.title,
        )

    async def _note_move(self, message: Message) -> None:
        here = message.chat.id
        move = Place(str(message.migrate_from_chat_id or here), str(message.migrate_to_chat_id or here))
        if self.config.groups is None or {move.ours, move.theirs} & {*self.config.groups}:
            await self.places.note(move, announced=True)
            self.log.info("a group became a supergroup", extra={"chat": move.ours, "supergroup": move.theirs})

    def _id_of(self, username: str) -> str:
        ours = username.lower() == f"@{self.me.username.lower()}"
        return str(self.me.id) if ours else self.people.id_of(username)

    def _hears(self, message: Message, place: Place, sender: Sender) -> bool:
        if message.chat.is_direct_messages:  # its topics are private to different people, who would share a memory
            return False
        group = "" if message.chat.type == "private" else place.ours
        return self.config.allowed.admit(place.ours, group, sender.id, self.log, within=[place.theirs])
