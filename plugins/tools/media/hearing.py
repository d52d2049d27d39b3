"""Voice. A sender's own becomes their text before anything else reads it, and so is history like any other."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from weakref import WeakValueDictionary

import trio
from msgspec.structs import replace

from hubbub.kernel import Everywhere, middleware
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.tools.media.allowance import Allowance
from hubbub.plugins.tools.media.settings import Config
from hubbub.schemas import (
    MESSAGE,
    OPERATOR,
    AttachmentError,
    Attachments,
    Audio,
    Batch,
    Erasable,
    Etiquette,
    Key,
    Media,
    Mention,
    Message,
    Quote,
    Table,
    Text,
)

SPOKEN = "(voice message) "  # so that what was heard is never a command

TRANSCRIPTS = Table("media", "transcripts", str, personal=True)  # (user, the sound's hash)


class Listening:
    """The sounds that are being transcribed. All agents use the first one's, so that only one of them pays."""

    def __init__(self) -> None:
        self.locks = WeakValueDictionary[Key, trio.Lock]()


@dataclass(frozen=True)
class Hearing(Erasable):
    config: Config
    attachments: Attachments
    allowance: Allowance
    listening: Everywhere[Listening]

    async def transcript(self, media: Media, message: Message, payer: str) -> str:
        """It is kept for a day, for other agents and for a restart."""
        if not (server := self.config.transcription):
            raise AttachmentError("I cannot listen to sound")
        store, data = self.allowance.store, await self.attachments.read(media, message)
        key = message.user, sha256(data).hexdigest()
        async with self.listening[0].locks.setdefault(key, trio.Lock()):
            if known := await store.get(TRANSCRIPTS, key, audience=OPERATOR):
                return known.value
            if not (text := await (await self.allowance.client(server, "transcripts", payer)).transcribe(data)):
                raise AttachmentError("no speech was heard in it")
            batch = Batch()
            batch.put(TRANSCRIPTS, key, text, provenance=message.provenance, expires=self.allowance.clock.now() + DAY)
            await store.commit(batch, durable=False)
        return text

    async def erase(self, user: str) -> int:
        return await self.allowance.store.erase(TRANSCRIPTS, (user,), user)


@middleware(MESSAGE, "transform")
async def listen(
    message: Message,
    call_next: Callable[[Message], Awaitable[Message]],
    config: Config,
    hearing: Hearing,
    etiquette: Etiquette | None,
) -> Message:
    """What cannot be transcribed stays as it is, and its turn is told why."""
    voices = [(place, segment) for place, segment in enumerate(message.segments) if isinstance(segment, Audio)]
    if not voices or not _is_worth_hearing(message, config) or (etiquette and await etiquette.is_blocked(message)):
        return await call_next(message)
    segments = [*message.segments]
    for place, voice in voices[: config.max_attachments]:
        with suppress(AttachmentError):
            spoken = SPOKEN + await hearing.transcript(voice, message, message.user)
            segments[place] = Text(" " * bool(place) + spoken + " " * (place < len(segments) - 1))
    return await call_next(replace(message, segments=tuple(segments)))


def _is_worth_hearing(message: Message, config: Config) -> bool:
    called = any(isinstance(s, Mention | Quote) and s.user_id == message.bot_id != "" for s in message.segments)
    everywhere = config.transcription and config.transcription.in_groups
    return (
        message.origin == "message" and not message.sender.is_bot and bool(message.chat.private or called or everywhere)
    )
