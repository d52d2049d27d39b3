"""Turning an attachment into what a model can take: an image, a description, a transcript or a text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import trio

from hubbub.kernel import Instance
from hubbub.plugins.tools.media.finding import Found, at_hand, in_messages, quoted_ids, within_sight
from hubbub.plugins.tools.media.formats import format_of
from hubbub.plugins.tools.media.hearing import SPOKEN, Hearing
from hubbub.plugins.tools.media.settings import Config
from hubbub.schemas import (
    AttachmentError,
    Attachments,
    Audio,
    Block,
    Context,
    Documents,
    File,
    Impression,
    Inbox,
    Inference,
    Message,
    ModelError,
    ModelMessage,
    ModelRequest,
    Picture,
    Senses,
    Turn,
    Video,
    well_formed,
)

LOOK_BACK = 500
DESCRIPTION_TOKENS = 500


@dataclass
class Reader(Senses):
    config: Config
    instance: Instance
    attachments: Attachments
    documents: Documents
    hearing: Hearing
    inference: Inference
    inbox: Inbox

    def __post_init__(self) -> None:
        self._threads = trio.CapacityLimiter(2)  # a large image takes hundreds of MB

    def notices(self, turn: Turn, context: Context) -> bool:
        return bool(self.config.max_attachments and (quoted_ids(turn.messages) or at_hand(turn.messages, context)))

    async def take_in(self, turn: Turn, context: Context) -> Impression:
        own, quoted, profile = at_hand(turn.messages, context), await self._quoted(turn), self.inference.profile()
        found = [*{each.media: each for each in (*own, *in_messages(quoted))}.values()]
        room = (profile.context_tokens - profile.answer_tokens) // 2 // Picture.TOKENS if profile.vision else 0
        blocks, images = list[Block](), list[Picture]()
        for message in quoted:
            if SPOKEN in message.text and not message.agent:  # the platform's own quote has no transcript
                turn.draw_on([message.user])
                blocks.append(Block("quoted message", message.text[: self.config.page_characters]))
        for each in found[: self.config.max_attachments]:
            try:
                content = await self._content(turn, each, seeing=len(images) < room)
                if isinstance(content, Picture) and len(images) < room:
                    images.append(content)
                    text = f"It is image {len(images)} of this message."
                else:
                    text = await self._in_words(turn, content, "", 0)
            except AttachmentError as error:
                text = f"Its content is not known, as {error}."
            blocks.append(Block("attachment", f"{each}:\n{text}"))
        if rest := found[self.config.max_attachments :]:
            blocks.append(Block("attachment", f"Not looked at: {'; '.join(map(str, rest[:20]))}."))
        return Impression(blocks=tuple(blocks), images=tuple(images))

    async def known(self, turn: Turn) -> list[Found]:
        """With what its senders have added since it began."""
        last, senders = turn.messages[-1], {message.user for message in turn.messages}
        recent = await self.inbox.recent(turn.chat, turn.audience, None, LOOK_BACK)
        added = [message for message in recent if message.position > last.position and message.user in senders]
        return within_sight([*turn.messages, *added], await turn.context(), await self._quoted(turn))

    async def _quoted(self, turn: Turn) -> Sequence[Message]:
        if not (wanted := quoted_ids(turn.messages)):
            return ()
        recent = await self.inbox.recent(turn.chat, turn.audience, turn.messages[-1].position, LOOK_BACK)
        return [message for message in recent if message.id in wanted]

    async def read(self, turn: Turn, found: Found, question: str, start: int) -> str:
        return await self._in_words(turn, await self._content(turn, found, seeing=False), question, start)

    async def _content(self, turn: Turn, found: Found, *, seeing: bool) -> Picture | str:
        """Nothing is downloaded that could not be used."""
        media, message = found.media, found.message
        if isinstance(media, Video):
            raise AttachmentError("I cannot watch video")
        turn.draw_on([message.user] * (not message.agent))
        if isinstance(media, Audio):
            return await self.hearing.transcript(media, message, turn.messages[-1].user)
        blind = not seeing and not self.inference.profile("vision").vision
        if blind and (not isinstance(media, File) or media.media_type.startswith("image/")):
            raise AttachmentError("I cannot see images")
        data = await self.attachments.read(media, message)
        kind = format_of(data)[1]
        if kind.startswith("audio/") and isinstance(media, File):
            return await self.hearing.transcript(media, message, turn.messages[-1].user)
        if isinstance(media, File) and not kind:
            return await self.documents.text_of(media.name, data) or "(it is empty)"
        if blind:
            raise AttachmentError("I cannot see images")
        from hubbub.plugins.tools.media.pictures import prepared

        data, kind = await trio.to_thread.run_sync(prepared, data, self.config.max_image_side, limiter=self._threads)
        return Picture(hash=await self.attachments.keep(data, turn.chat.adapter, (message.user,)), media_type=kind)

    async def _in_words(self, turn: Turn, content: Picture | str, question: str, start: int) -> str:
        if isinstance(content, str):
            end = start + self.config.page_characters
            more = f"\n[{len(content) - end:,} more characters: read_attachment with start={end}]" * (
                len(content) > end
            )
            return well_formed(content[start:end] or f"It has only {len(content):,} characters.") + more
        asked = question or " ".join(message.text for message in turn.messages)[:500]
        task = "\n".join(
            [_template(), *[Block("attend to what matters for this", asked).fenced()] * bool(asked.strip())]
        )
        message = ModelMessage(role="user", content=task, images=(content,))
        request = ModelRequest(messages=(message,), stage="vision", max_tokens=DESCRIPTION_TOKENS)
        try:
            return (await self.inference.complete(request, turn=turn)).message.content or "(nothing could be made out)"
        except ModelError as error:
            self.instance.log.warning("an image was not described", extra={"error": error})
            raise AttachmentError("the model that describes images failed") from None


@cache
def _template() -> str:
    return (Path(__file__).with_name("prompts") / "describe.md").read_text("utf-8").strip()
