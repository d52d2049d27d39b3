"""Patterns for what must stay in one piece in a text. Each is bounded, so a search takes linear time."""

import re

CODE = r"(?<!`)(?P<ticks>`{1,8}+)(?!`)(?P<code>(?:[^`\n]++|(?!(?P=ticks)(?!`))`++){1,50}+)(?P=ticks)(?!`)"
_TARGET = r"(?:[^\s()]++|\([^\s()]*+\)){1,20}+"
LINK = rf"!?\[(?P<label>(?:[^\[\]\n]++|\[[^\[\]\n]*+\]){{0,20}}+)\]\((?P<target>{_TARGET})(?: \"[^\"\n]*+\")?\)"
URL = r"https?://[!#-;=?-_a-~]++"
BOLD = r"\*\*(?![\s*])[^*\n]++\*\*"

_SPANS = re.compile("|".join((CODE, LINK, URL, BOLD)))
SPAN_START, SPAN_REST = "\x01", "\x00"

# After a sentence's last mark come the quotes and brackets that it closes.
CHINESE_STOP = r"[。！？…]++[”’」』）》】]*+"


def masked(text: str, longest: int) -> str:
    """The text at the same length, with its links, inline code and bold words blanked out."""

    def blank(span: re.Match[str]) -> str:
        return span[0] if len(span[0]) > longest else SPAN_START.ljust(len(span[0]), SPAN_REST)

    return _SPANS.sub(blank, text.replace(SPAN_START, "?").replace(SPAN_REST, "?"))
