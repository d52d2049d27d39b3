"""A request to send, as calls of Slack's Web API, of which only the last shows anything."""

import re
from dataclasses import dataclass

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.calls import CallFailed, file_name
from hubbub.plugins.adapters.common.recent import Recent
from hubbub.plugins.adapters.slack.api import Api
from hubbub.plugins.adapters.slack.blocks import write_message
from hubbub.plugins.adapters.slack.config import Config
from hubbub.plugins.adapters.slack.files import Files
from hubbub.plugins.adapters.slack.objects import Identified
from hubbub.schemas import Media, Receipt, SendRequest

_DONE_ALREADY = {("react", "already_reacted"), ("delete", "message_not_found")}
_EMOJI = {
    "👍": "+1",
    "👎": "-1",
    "👀": "eyes",
    "✅": "white_check_mark",
    "❌": "x",
    "❤": "heart",
    "🎉": "tada",
    "🙏": "pray",
    "👋": "wave",
    "👌": "ok_hand",
    "👏": "clap",
    "🔥": "fire",
    "🤔": "thinking_face",
    "😂": "joy",
    "😄": "smile",
    "😢": "cry",
}


@dataclass
class Messenger:
    config: Config
    api: Api
    files: Files
    link: Link

    def __post_init__(self) -> None:
        self._private: Recent[str, str] = Recent(10_000)  # each user's channel

    async def send(self, request: SendRequest) -> Receipt:
        try:
            return Receipt(status="sent", message_id=await self._perform(request, await self._channel(request)))
        except CallFailed as failed:
            done = (request.operation, failed.code) in _DONE_ALREADY
            return Receipt(status="sent", message_id=request.target_id) if done else failed.receipt

    async def _channel(self, request: SendRequest) -> str:
        if (user := request.chat_id.removeprefix("user:")) == request.chat_id:
            return request.chat_id
        if known := self._private.get(user):
            return known
        opened = await self.api.get(Identified, "conversations.open", "channel", users=user)
        return self._private.put(user, opened.id)

    async def _perform(self, request: SendRequest, channel: str) -> str:
        target = request.target_id
        match request.operation:
            case "edit":
                await self.api.call("chat.update", channel=channel, ts=target, parse="none", **write_message(request))
            case "delete":
                await self.api.call("chat.delete", channel=channel, ts=target)
            case "react":
                await self.api.call("reactions.add", channel=channel, timestamp=target, name=_name(request.reaction))
            case _:
                media = next((segment for segment in request.segments if isinstance(segment, Media)), None)
                return await (self._share(request, channel, media) if media else self._post(request, channel))
        return target

    async def _post(self, request: SendRequest, channel: str) -> str:
        answer = await self.api.call(
            "chat.postMessage",
            channel=channel,
            thread_ts=request.thread or None,
            unfurl_links=self.config.link_previews,
            unfurl_media=self.config.link_previews,
            parse="none",
            **write_message(request),
        )
        return str(answer.get("ts", ""))

    async def _share(self, request: SendRequest, channel: str, media: Media) -> str:
        """Slack makes the message later, and does not tell its id."""
        file_id = await self.files.upload(file_name(media), await self.link.attachments.read(media))
        thread = request.thread or None
        await self.api.call(
            "files.completeUploadExternal", files=[{"id": file_id}], channel_id=channel, thread_ts=thread
        )
        return ""


def _name(reaction: str) -> str:
    name = _EMOJI.get(reaction.removesuffix("\ufe0f"), reaction.strip(":"))
    if not re.fullmatch(r"[\w+':-]+", name):
        raise CallFailed(Receipt(status="rejected", reason=f"Slack needs the name of {reaction!r}, as in :rocket:"))
    return name
