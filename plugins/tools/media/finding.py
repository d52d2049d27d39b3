"""Which attachments a turn is about, and which it may ask for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hubbub.schemas import Context, Media, Message, Quote, Sticker, safe_name

LEAD_SECONDS = 300  # people post a picture, and then ask about it


@dataclass(frozen=True)
class Found:
    media: Media
    message: Message

    def __str__(self) -> str:
        sender = self.message.sender
        what = " ".join(filter(None, [self.media.kind, safe_name(self.media.name)]))
        return f"{what} from {safe_name(sender.name or sender.id) or 'you'}"

    def is_called(self, name: str) -> bool:
        own, kind = safe_name(self.media.name).casefold(), self.media.kind
        return safe_name(name).casefold() in ("", own, kind, f"{kind} {own}")


def quoted_ids(bundle: Sequence[Message]) -> set[str]:
    return {segment.message_id for message in bundle for segment in message.segments if isinstance(segment, Quote)}


def in_messages(messages: Iterable[Message]) -> list[Found]:
    return [
        Found(segment, message) for message in messages for segment in message.segments if isinstance(segment, Media)
    ]


def at_hand(bundle: Sequence[Message], context: Context) -> list[Found]:
    """Its own, and then what its senders posted just before and got no answer to, the newest first."""
    senders, since = {message.user for message in bundle}, bundle[0].received - LEAD_SECONDS
    answered = {message.user: message.position for past in context.history for message in past.messages}
    recent = (m for m in reversed(context.chatter) if m.user in senders and m.received >= since)
    lead = (message for message in recent if message.position > answered.get(message.user, 0))
    return [*in_messages(bundle), *(found for found in in_messages(lead) if not isinstance(found.media, Sticker))]


def within_sight(own: Sequence[Message], context: Context, quoted: Sequence[Message]) -> list[Found]:
    """All that the turn can see the names of: its own, what it quotes, and then the rest, each the newest first."""
    earlier = [*context.chatter, *(message for past in context.history for message in past.messages)]
    rest = sorted((m for m in earlier if m.id not in {each.id for each in quoted}), key=lambda m: m.position)
    return in_messages([*rest, *quoted, *own])[::-1]
