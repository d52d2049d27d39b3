"""From a request to an event's content."""

import html
import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote

import msgspec

from hubbub.plugins.adapters.common.calls import is_markdown
from hubbub.plugins.adapters.matrix.config import USER_ID
from hubbub.plugins.adapters.matrix.wire import Json
from hubbub.schemas import Mention, Quote, Segment, SendRequest, Text, new_id

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_TEXT_BYTES = 8000  # JSON can make it six times as long
MAX_CONTENT_BYTES = 56_000  # an event has 65,536, with its signatures and an edit's fallback
FALLBACK_CHARACTERS = 500  # of an edit, for clients that know no edits


def worded(request: SendRequest, msgtype: str) -> Json:
    """`m.mentions` is always there: without it, `@room` or a name in the text would notify."""
    words = [segment for segment in request.segments if isinstance(segment, Text | Mention)]
    people = [s.user_id for s in words if isinstance(s, Mention) and USER_ID.fullmatch(s.user_id)]
    content: Json = {
        "msgtype": msgtype,
        "body": "".join(s.text if isinstance(s, Text) else s.name or s.user_id for s in words),
        "m.mentions": {"user_ids": list(dict.fromkeys(people))} if people else {},
    }
    markup = _html(words, markdown=is_markdown(request))
    rich = content | {"format": "org.matrix.custom.html", "formatted_body": markup}
    adds_nothing = markup == _escaped(content["body"].strip())
    return content if adds_nothing or len(msgspec.json.encode(rich)) > MAX_CONTENT_BYTES else rich


def placed(content: Json, request: SendRequest) -> Json:
    """In its thread, and under the message that it quotes."""
    quoted = next((segment.message_id for segment in request.segments if isinstance(segment, Quote)), "")
    relation: Json = {"m.in_reply_to": {"event_id": quoted or request.thread}}
    if request.thread:
        relation |= {"rel_type": "m.thread", "event_id": request.thread, "is_falling_back": not quoted}
    return content | {"m.relates_to": relation} if quoted or request.thread else content


def replacing(content: Json, target: str) -> Json:
    return {
        "msgtype": content["msgtype"],
        "body": f"* {content['body'][:FALLBACK_CHARACTERS]}",
        "m.mentions": {},
        "m.new_content": content,
        "m.relates_to": {"rel_type": "m.replace", "event_id": target},
    }


def _html(words: Sequence[Segment], *, markdown: bool) -> str:
    """Mentions cross the renderer as marks that no text can hold, so that a name is never read as markup."""
    mark, pills, source = "M" + re.sub(r"\W|_", "", new_id()), list[str](), ""
    for segment in words:
        if isinstance(segment, Mention):
            link = f"https://matrix.to/#/{quote(segment.user_id, safe='@:')}"
            pills.append(f'<a href="{link}">{html.escape(segment.name or segment.user_id)}</a>')
        source += segment.text if isinstance(segment, Text) else mark
    markup: str = _renderer().render(source).strip() if markdown else _escaped(source.strip())
    if markup.startswith("<p>") and markup.endswith("</p>") and markup.count("<p>") == 1:
        markup = markup[len("<p>") : -len("</p>")]
    remaining = iter(pills)
    return re.sub(mark, lambda _: next(remaining, ""), markup)


def _escaped(words: str) -> str:
    return html.escape(words, quote=False).replace('"', "&quot;").replace("\n", "<br />\n")


@cache
def _renderer() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # An image must be an upload, so its Markdown stays a link.
    return MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"]).disable("image")
