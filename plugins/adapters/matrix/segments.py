"""From a message's content to segments."""

import html
import re
from urllib.parse import unquote

from hubbub.plugins.adapters.common.wording import card, poll
from hubbub.plugins.adapters.matrix.wire import Json, dig, text, texts
from hubbub.schemas import Audio, File, Image, Media, Mention, Segment, Sticker, Text, Video

MEDIA: dict[str, type[Media]] = {
    "m.image": Image,
    "m.audio": Audio,
    "m.video": Video,
    "m.file": File,
    "m.sticker": Sticker,
}
POLLS = "m.poll.start", "org.matrix.msc3381.poll.start"  # clients still send the proposal's own name
MAX_MENTIONS = 100
MAX_ANSWERS = 20

_PILL = re.compile(r"""<a href=["']https://matrix\.to/#/((?:@|%40)[^"'?/<>]{1,765})[^<>]{0,999}>([^<>]{1,255})</a>""")
_FALLBACK = re.compile(r"\A> (?:\* )?<@.*\n(?:>.*\n)*\n?")  # older clients copy the quoted message into a reply


def segments_of(content: Json, kind: str, us: str, quoted: str | None) -> list[Segment]:
    """`kind` is the `msgtype`. `quoted` is the author of the message that this one replies to, if it does."""
    body, markup = text(content, "body"), text(content, "formatted_body")
    if quoted is not None:
        body, markup = _FALLBACK.sub("", body), markup.rpartition("</mx-reply>")[2]
    media: list[Segment] = []
    if kind in MEDIA:
        name, size = text(content, "filename") or body, dig(content, "info", "size")
        about = {"name": name, "ref": text(content, "url"), "media_type": text(content, "info", "mimetype")}
        media.append(MEDIA[kind](**about, size=size if type(size) is int and size >= 0 else None))
        body = "" if body == name else body  # if they differ, it is a caption
    elif kind == "m.location":
        where = text(content, "geo_uri")
        body = card("location", body, "" if where in body else where)
    elif kind in POLLS:
        body = _poll(content)
    segments = _with_mentions(body, markup, us)
    shown = {quoted, *(segment.user_id for segment in segments if isinstance(segment, Mention))}
    listed = texts(content, "m.mentions", "user_ids")[:MAX_MENTIONS] + [us] * (us in body)
    listed += ["all"] * (dig(content, "m.mentions", "room") is True)
    return [*segments, *media, *(Mention(user) for user in dict.fromkeys(listed) if user not in shown)]


def _poll(content: Json) -> str:
    def words(value: object) -> str:
        forms = dig(value, "m.text")
        return text(forms[0], "body") if isinstance(forms, list) and forms else text(value, "org.matrix.msc1767.text")

    start = content.get("m.poll") or content.get(POLLS[1])
    answers = found if isinstance(found := dig(start, "answers"), list) else []
    return poll(words(dig(start, "question")), map(words, answers[:MAX_ANSWERS]))


def _with_mentions(body: str, markup: str, us: str) -> list[Segment]:
    """A mention is a link in the markup, and only its label in the body. Ours may also be typed, at the start."""
    pills = [(unquote(user), html.unescape(label)) for user, label in _PILL.findall(markup)[:MAX_MENTIONS]]
    localpart = re.escape(us[1:].partition(":")[0])
    typed = re.match(rf"(?:{re.escape(us)}|@{localpart})(?=[:,]?(?:\s|$))|{localpart}(?=[:,]\s)", body)
    if typed and not pills:
        pills = [(us, typed[0])]
    segments: list[Segment] = []
    for user, label in pills:
        before, found, after = body.partition(label)
        if found:
            body = after if segments or before else after.lstrip(":, ")
            segments += [*[Text(before)] * bool(before), Mention(user, label.lstrip("@"))]
    return [*segments, Text(body)] if body else segments
