"""A Discord message's content as segments."""

import re
from collections.abc import Iterator, Mapping

from hubbub.plugins.adapters.common.calls import media_kind
from hubbub.plugins.adapters.common.wording import card, poll, worded
from hubbub.plugins.adapters.discord.objects import Content, Member, Message, Role, StickerItem, User
from hubbub.schemas import Mention, Quote, Segment, Sender, Sticker, Text

REPLY = 19
CODE = r"```.+?```|``.+?``|`[^`]+`"

_MARKUP = re.compile(
    rf"\\.|{CODE}|<@!?(?P<user>[0-9]+)>|<@&(?P<role>[0-9]+)>|<a?(?P<emoji>:\w+:)[0-9]+>|(?P<all>@everyone|@here)\b",
    re.DOTALL,
)
_STICKERS = {  # by format. The third, Lottie, is no picture
    1: ("https://cdn.discordapp.com/stickers/{}.png", "image/png"),
    2: ("https://cdn.discordapp.com/stickers/{}.png", "image/png"),
    4: ("https://media.discordapp.net/stickers/{}.gif", "image/gif"),
}


def sender_of(user: User, member: Member | None, *, webhook: bool = False) -> Sender:
    roles = member.roles if member else ()
    return Sender(id=user.id, name=name_of(user, member), roles=roles, is_bot=user.bot or user.system or webhook)


def read_segments(message: Message, roles: Mapping[str, Role]) -> tuple[Segment, ...]:
    segments = [*_quote(message, roles), *_words(message, roles), *_media(message, message)]
    for snapshot in message.message_snapshots:  # a quote, since a forwarded command is not the sender's own
        forwarded = message.message_reference and message.message_reference.message_id
        text = worded(_words(snapshot.message, roles))
        segments += [Quote(forwarded or message.id, text=text), *_media(snapshot.message, message)]
    return tuple(segments)


def as_quote(message: Message, roles: Mapping[str, Role]) -> Quote:
    contents = message, *(snapshot.message for snapshot in message.message_snapshots)
    text = worded(segment for each in contents for segment in (*_words(each, roles), *_media(each, message)))
    return Quote(message.id, message.author.id, text, name_of(message.author, message.member))


def name_of(user: User, member: Member | None) -> str:
    return (member and member.nick) or user.global_name or user.username


def _quote(message: Message, roles: Mapping[str, Role]) -> Iterator[Quote]:
    if quoted := message.type == REPLY and message.referenced_message:
        yield as_quote(quoted, roles)
    elif message.type == REPLY and message.message_reference and message.message_reference.message_id:
        yield Quote(message.message_reference.message_id)


def _words(message: Content, roles: Mapping[str, Role]) -> Iterator[Segment]:
    names = {user.id: name_of(user, user.member) for user in message.mentions}
    written, start = "", 0
    for found in _MARKUP.finditer(message.content):
        written, start = written + message.content[start : found.start()], found.end()
        if mention := _mention(found, names, roles):
            yield from [Text(written)] * bool(written)
            yield mention
            written = ""
        else:
            written += found["emoji"] or found[0]
    if written := "\n".join(filter(None, [written + message.content[start:], *_cards(message)])):
        yield Text(written)


def _cards(message: Content) -> Iterator[str]:
    """A person's embeds are previews: a web page's words, and not their own."""
    by_a_person = isinstance(message, Message) and not (message.author.bot or message.webhook_id)
    for embed in () if by_a_person else message.embeds:
        if embed.type == "rich":
            fields = (f"{field.name}: {field.value}" for field in embed.fields)
            footer = embed.footer.text if embed.footer else None
            yield card("card", embed.title, embed.description, *fields, footer, embed.url)
    if message.poll:
        yield poll(message.poll.question.text, (answer.poll_media.text for answer in message.poll.answers))


def _mention(found: re.Match[str], names: Mapping[str, str], roles: Mapping[str, Role]) -> Mention | None:
    if user := found["user"]:
        return Mention(user, names.get(user, ""))
    if not found["role"]:
        return Mention("all") if found["all"] else None
    role = roles.get(found["role"])
    bot = role and role.tags and role.tags.bot_id  # each bot has a role of its own name, which people pick as often
    return Mention(bot or f"role:{found['role']}", role.name if role else "")


def _media(content: Content, message: Message) -> Iterator[Segment]:
    for each in content.attachments:
        media_type = (each.content_type or "").partition(";")[0]
        ref = f"{message.channel_id}/{message.id}/{each.id}"
        yield media_kind(media_type)(name=each.filename, url=each.url, ref=ref, media_type=media_type, size=each.size)
    yield from map(_sticker, content.sticker_items)


def _sticker(item: StickerItem) -> Sticker:
    url, media_type = _STICKERS.get(item.format_type, ("", ""))
    return Sticker(name=item.name, ref=item.id, url=url.format(item.id), media_type=media_type)
