"""Segments as the body of a Discord message, in which text stays text."""

import re
from typing import Any

from hubbub.plugins.adapters.common.calls import is_markdown
from hubbub.plugins.adapters.discord.segments import CODE
from hubbub.schemas import Button, Mention, Segment, SendRequest, Text

MAX_CONTENT = 2000
MAX_MENTIONS, MAX_LABEL, BUTTONS_IN_A_ROW = 100, 80, 5
ROW, BUTTON, GREY = 1, 2, 2

_URL = r"https?://[^\s<]+"
_PING = r"<(?=@[!&]?[0-9]+>)|@(?=everyone|here)"
_IN_MARKDOWN = re.compile(rf"\\.|{CODE}|{_URL}|(?P<sign>{_PING})", re.DOTALL)
_IN_PLAIN_TEXT = re.compile(
    rf"{_URL}|(?P<sign>{_PING}|[\\*_~`]|\|(?=\|)|\[(?=[^\[\]]*+\]\()|<(?=[#/]|[at]?:)|^(?:>|#(?=#* )|-(?=# )))",
    re.MULTILINE,
)


def write_body(request: SendRequest) -> dict[str, Any]:
    """An edit needs `allowed_mentions` too: without it, Discord reads the new text with every mention allowed."""
    markdown = is_markdown(request)
    content = "".join(_written(each, _IN_MARKDOWN if markdown else _IN_PLAIN_TEXT) for each in request.segments)
    if len(content.encode("utf-16-le")) > 2 * MAX_CONTENT:  # no room for the escapes, which are only for looks
        content = "".join(_written(each, None) for each in request.segments)
    people = dict.fromkeys(each.user_id for each in request.segments if isinstance(each, Mention))
    buttons = [
        {"type": BUTTON, "style": GREY, "label": each.label[:MAX_LABEL], "custom_id": each.text}
        for each in request.segments
        if isinstance(each, Button)
    ]
    return {
        "content": content,
        "allowed_mentions": {"parse": [], "users": [*filter(str.isdecimal, people)][:MAX_MENTIONS]},
        "components": [
            {"type": ROW, "components": buttons[start : start + BUTTONS_IN_A_ROW]}
            for start in range(0, len(buttons), BUTTONS_IN_A_ROW)
        ],
    }


def _written(segment: Segment, signs: re.Pattern[str] | None) -> str:
    match segment:
        case Mention(user_id) if user_id.isdecimal():
            return f"<@{user_id}>"
        case Mention(user_id, name):
            return _written(Text(f"@{name or user_id}"), signs)
        case Text(text):
            return signs.sub(lambda found: "\\" * bool(found["sign"]) + found[0], text) if signs else text
    return ""
