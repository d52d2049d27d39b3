"""The string format of messages: text with CQ codes in it."""

import re
from collections.abc import Iterator

# No attempt reads past the next bracket or goes back, so the time is linear.
_CODE = re.compile(r"\[CQ:([^\[\],]++)([^\[\]]*+)\]")


def parse_cq(message: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each segment's type and data, as the array format has them. A broken code stays text."""
    end = 0
    for code in _CODE.finditer(message):
        if code.start() > end:
            yield "text", {"text": _unescape(message[end : code.start()])}
        pairs = (pair.partition("=") for pair in code[2].split(",") if pair)
        yield code[1], {key: _unescape(value.replace("&#44;", ",")) for key, _, value in pairs}
        end = code.end()
    if end < len(message):
        yield "text", {"text": _unescape(message[end:])}


def _unescape(text: str) -> str:
    return text.replace("&#91;", "[").replace("&#93;", "]").replace("&amp;", "&")
