"""The plain message API: post a message, and collect what the agents say."""

import mimetypes
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import urlencode

import trio
from msgspec import Meta, Struct

from hubbub.kernel import Agent
from hubbub.plugins.adapters.http.config import Config
from hubbub.plugins.adapters.http.desk import MAX_FILES, Desk, Upload
from hubbub.plugins.adapters.http.mailbox import Letter, Mailbox
from hubbub.plugins.adapters.http.shapes import Tokens
from hubbub.plugins.common.wire import Refusal
from hubbub.schemas import ApiCall, AttachmentError, Lane, Media, Stored, Text, Usage, new_id

_Name = Annotated[str, Meta(max_length=100, pattern=r"^[^\x00-\x1f]*$(?!\n)")]
_Position = Annotated[int, Meta(ge=0, le=2**53)]


class NewFile(Struct, forbid_unknown_fields=True):
    name: str
    data: bytes
    media_type: str = ""


class NewMessage(Struct, forbid_unknown_fields=True):
    text: str = ""
    files: Annotated[tuple[NewFile, ...], Meta(max_length=MAX_FILES)] = ()
    conversation: Annotated[_Name, Meta(description="Any name. Each has a history of its own.")] = ""
    agent: Annotated[str, Meta(description="By default, the first.")] = ""
    id: Annotated[_Name, Meta(description="With an id, a message that is posted again is heard once.")] = ""
    wait: Annotated[bool, Meta(description="For the replies. If false, only until the message is stored.")] = True


class Poll(Struct, forbid_unknown_fields=True):
    conversation: _Name = ""
    after: Annotated[_Position, Meta(description="The last position that was read.")] = 0
    wait: Annotated[float, Meta(ge=0, le=60, description="Seconds to wait, if there is nothing.")] = 0


class FileQuery(Struct, forbid_unknown_fields=True):
    position: _Position
    conversation: _Name = ""


class ReplyFile(Struct):
    name: str
    media_type: str
    url: str


class ReplyButton(Struct):
    """To press it, post its text."""

    label: str
    text: str


class Reply(Struct, kw_only=True):
    """One with the id of an earlier one replaces that."""

    id: str
    position: int
    text: str
    final: Annotated[bool, Meta(description="It is a turn's reply, and no notice or question on the way.")]
    deleted: bool
    files: list[ReplyFile]
    buttons: list[ReplyButton]


class Replies(Struct):
    replies: list[Reply]


class Posted(Struct, kw_only=True):
    id: str
    status: Literal["accepted", "waiting", "answered", "silent", "cancelled", "expired", "failed"]
    reason: str = ""
    replies: list[Reply] = []
    usage: Tokens | None = None


@dataclass(frozen=True)
class Messages:
    config: Config
    desk: Desk
    mailbox: Mailbox

    async def post(self, user: str, agent: Agent, message: NewMessage) -> Posted:
        """Raises `AttachmentError` and `Refusal`."""
        chat, name = self.desk.chat(user, message.conversation), message.id or new_id()
        lane, message_id = Lane(agent.id, chat, user), f"{agent.id}\n{chat.thread}\n{name}" if message.id else name
        media = [await self.desk.segment(_upload(file), user) for file in message.files]
        start = max((stored.version for stored in await self.mailbox.latest(chat, 1)), default=0)
        with trio.move_on_after(self.config.timeout_seconds) as storing:
            await self.desk.submit(lane, message_id, [*[Text(message.text)] * bool(message.text), *media], ApiCall())
        if storing.cancelled_caught:
            raise Refusal(503, "not_stored", "The message is not stored yet. The server's log has the cause.")
        with trio.move_on_at(storing.deadline):
            if message.wait:
                return await self._result(lane, message_id, name, start)
        return Posted(id=name, status="accepted")

    async def poll(self, user: str, poll: Poll) -> Replies:
        chat = self.desk.chat(user, poll.conversation)
        with self.mailbox.watching(chat) as watch:
            page = await self.mailbox.after(chat, poll.after)
            with trio.move_on_after(poll.wait):
                while not page:
                    await watch.wait()
                    page = await self.mailbox.after(chat, poll.after)
        return Replies([_reply(stored) for stored in page])

    async def file(self, user: str, query: FileQuery) -> tuple[Media, bytes]:
        page = await self.mailbox.after(self.desk.chat(user, query.conversation), max(query.position - 1, 0), 1)
        if not page or page[0].version != query.position or not (media := page[0].value.media):
            raise Refusal(404, "not_found", "No reply of yours has a file there.")
        try:
            return media[0], await self.desk.link.attachments.read(media[0])
        except AttachmentError as error:
            raise Refusal(410, "gone", f"The file is not to be had: {error}") from None

    async def _result(self, lane: Lane, message_id: str, name: str, start: int) -> Posted:
        fate = await self.desk.follow(lane, message_id)
        record = await self.desk.record(fate.turn_id if fate else "")
        recent = await self.mailbox.latest(lane.chat)
        if fate and record and fate.reason != "awaited":  # also for a message that is posted again
            replies = [stored for stored in recent if stored.value.turn_id == record.id]
        else:
            replies = [stored for stored in recent if stored.version > start]
        return Posted(
            id=name,
            status=fate.status if fate else "waiting",
            reason=fate.reason if fate else "",
            replies=[_reply(stored) for stored in replies],
            usage=Tokens.of(record.usage if record else Usage()),
        )


def addresses(stored: Stored[Letter]) -> list[str]:
    """Of a letter's files, of which the send queue gives each at most one."""
    query = urlencode({"position": stored.version, "conversation": stored.key[-1]})
    return [f"/v1/messages/file?{query}"] * len(stored.value.media)


def _reply(stored: Stored[Letter]) -> Reply:
    letter = stored.value
    return Reply(
        id=letter.id,
        position=stored.version,
        text=letter.text,
        final=letter.final,
        deleted=letter.deleted,
        files=[ReplyFile(m.name, m.media_type, url) for m, url in zip(letter.media, addresses(stored), strict=True)],
        buttons=[ReplyButton(button.label, button.text) for button in letter.buttons],
    )


def _upload(file: NewFile) -> Upload:
    return Upload(file.name, file.media_type or mimetypes.guess_type(file.name)[0] or "", file.data)
