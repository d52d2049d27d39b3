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


def quoted_ids(bundle: Sequence[Message]) -> set[str]:
    return {segment.message_id for message in bundle for segment in message.segments if isinstance(segment, Quote)}


def in_messages(messages: Iterable[Message]) -> list[Found]:
    return [
        Found(segment, message) for message in messages for segment in message.segments if isinstance(segment, Media)
    ]


def at_hand(bundle: Sequence[Message], context: Context) -> list[Found]:
    """Its own, and then what its senders posted just before and got no answer to, the newest first."""
    senders, since = {message.user for message in bundle}, bundle[0].received - LEAD_SECONDS
    answered = max(
        (past.messages[0].position for past in context.history if past.messages[0].user in senders), default=0
    )
    lead = (m for m in reversed(context.chatter) if m.user in senders and m.received >= since and m.position > answered)
    return [*in_messages(bundle), *(found for found in in_messages(lead) if not isinstance(found.media, Sticker))]


def within_sight(bundle: Sequence[Message], context: Context, quoted: Sequence[Message]) -> list[Found]:
    """All that the turn can see the names of, the newest first."""
    earlier = [*context.chatter, *(message for past in context.history for message in past.messages)]
    return in_messages([*reversed(bundle), *quoted, *sorted(earlier, key=lambda message: -message.position)])
