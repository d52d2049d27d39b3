"""From a Telegram message to a sender and segments."""

from collections.abc import Callable, Iterator, Sequence

from hubbub.plugins.adapters.common.wording import card, worded
from hubbub.plugins.adapters.telegram.cards import card_text
from hubbub.plugins.adapters.telegram.places import Place
from hubbub.plugins.adapters.telegram.wire import Entity, Message, Upload, User
from hubbub.schemas import Audio, File, Image, Media, Mention, Quote, Segment, Sender, Sticker, Text, Unknown, Video

FORWARDED = "(forwarded) "  # it also keeps someone else's words from being the sender's command

# The field, our segment, and the type that Telegram leaves unsaid. An animation is given as a document too.
_MEDIA: tuple[tuple[str, type[Media], str], ...] = (
    ("voice", Audio, "audio/ogg"),
    ("audio", Audio, ""),
    ("video", Video, "video/mp4"),
    ("video_note", Video, "video/mp4"),
    ("animation", Video, "video/mp4"),
    ("document", File, ""),
)
_UNSHOWN = "paid_media", "rich_message", "story"


def as_sender(user: User) -> Sender:
    return Sender(id=str(user.id), name=user.name, is_bot=user.is_bot)


def sender_of(message: Message, place: Place) -> Sender | None:
    """For those who write as a chat, `from` is one stand-in account that all of them share."""
    if not (mask := message.sender_chat):
        return as_sender(message.author) if message.author else None
    if mask.id == message.chat.id:
        return Sender(id=f"anonymous:{place.ours}", name=message.author_signature or mask.title, roles=("admin",))
    return Sender(id=f"channel:{mask.id}", name=mask.title, is_bot=message.is_automatic_forward)


def segments_of(message: Message, place: Place, id_of: Callable[[str], str], bot_id: str) -> tuple[Segment, ...]:
    """Empty for a service message. `id_of` knows whose a @username is."""
    if not (content := _content(message, id_of, bot_id)):
        return ()
    return *_quote(message, place, id_of, bot_id), *content


def _content(message: Message, id_of: Callable[[str], str], bot_id: str) -> list[Segment]:
    text, entities = message.text or message.caption, message.entities or message.caption_entities
    content = [*_words(text, entities, id_of, bot_id), *_attached(message)]
    return [Text(FORWARDED), *content] if content and message.forward_origin else content


def _quote(message: Message, place: Place, id_of: Callable[[str], str], bot_id: str) -> Iterator[Quote]:
    """Each message in a topic that replies to nothing is given as a reply to the topic's creation."""
    if (quoted := message.reply_to_message) and quoted.forum_topic_created is None:
        author = sender_of(quoted, place) or Sender(id="")
        text = worded(_content(quoted, id_of, bot_id))
        if message.quote and message.quote.text != text:
            text = f"{text} {card('the part that is quoted', message.quote.text)}"
        yield Quote(place.name(quoted.message_id), author.id, text, author.name)


def _words(text: str, entities: Sequence[Entity], id_of: Callable[[str], str], bot_id: str) -> list[Segment]:
    units = text.encode("utf-16-le")

    def between(start: int, end: int) -> str:
        return units[2 * start : 2 * end].decode("utf-16-le", "replace")

    segments: list[Segment] = []
    done = 0
    for entity in sorted(entities, key=lambda entity: entity.offset):
        end = entity.offset + entity.length
        if done <= entity.offset < end <= len(units) // 2 and (
            meant := _meaning(entity, between(entity.offset, end), id_of, bot_id)
        ):
            segments += [Text(between(done, entity.offset)), *meant]
            done = end
    return _joined([*segments, Text(between(done, len(units)))])


def _meaning(entity: Entity, words: str, id_of: Callable[[str], str], bot_id: str) -> list[Segment]:
    if entity.type == "mention":
        return [Mention(id_of(words), words.removeprefix("@"))]
    if entity.type == "text_mention" and entity.user:
        return [Mention(str(entity.user.id), words)]
    if entity.type == "text_link" and entity.url != words:
        return [Text(f"[{words}]({entity.url})")]
    if entity.type == "bot_command" and entity.offset == 0 and "@" in words:
        command, _, username = words.partition("@")
        whom = id_of(f"@{username}")
        return [Mention(whom, username), Text(command if whom == bot_id else words)]
    return []


def _joined(segments: Sequence[Segment]) -> list[Segment]:
    joined: list[Segment] = []
    for segment in segments:
        if joined and isinstance(segment, Text) and isinstance(joined[-1], Text):
            joined[-1] = Text(joined[-1].text + segment.text)
        elif segment != Text(""):
            joined.append(segment)
    return joined


def _attached(message: Message) -> list[Segment]:
    if message.photo:
        return [_medium(Image, max(message.photo, key=lambda size: size.width), "image/jpeg")]
    if sticker := message.sticker:
        still = "application/x-tgsticker" if sticker.is_animated else "image/webp"
        return [_medium(Sticker, sticker, "video/webm" if sticker.is_video else still)]
    for field, kind, media_type in _MEDIA:
        if upload := getattr(message, field):
            return [_medium(kind, upload, media_type)]
    if words := card_text(message):
        return [Text(words)]
    return [Unknown(field) for field in _UNSHOWN if getattr(message, field)]


def _medium(kind: type[Media], upload: Upload, media_type: str) -> Media:
    name = upload.file_name or upload.emoji
    return kind(name=name, ref=upload.file_id, media_type=upload.mime_type or media_type, size=upload.file_size)
