"""Markdown as clean text. Marks are taken out of the lines as written, so all else stays as it is.

markdown-it finds the blocks. Its inline rules would not do: they read `2*3*4` and `__init__` as emphasis, eat
backslashes, and miss `**注意：**这`.
"""

import re
from functools import cache
from typing import TYPE_CHECKING

from hubbub.plugins.conversation.send_queue.markup import CODE, LINK, URL

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MARKUP = re.compile(r"[*`]|(?<!\w)_|\]\(|<https?:|~~~|^[ \t>]*+(?:#|\+ |[-=|:][-=|: \t]++$)", re.MULTILINE)
_BARE_URL = r"https?://(?:[!#-)+-;=?-_a-~]++|\*(?=[\w/]))++"  # less the stars that close around it
_LITERAL = re.compile(rf"{CODE}|(?<![A-Za-z0-9_\])\\]){LINK}|<(?P<address>{URL})>|{_BARE_URL}")
_IS_TARGET = re.compile(r"[:/#]|\w\.\w")
_OPENS, _CLOSES = r"(?<![^\s(\[\"'“‘（「，。：；！？、|>])", r"(?![^\s)\]\"'”’）」,.:;!?，。：；！？、|])"
_EMPHASIS = [
    re.compile(pattern)
    for pattern in (
        r"(?<![A-Za-z0-9*/\\)])\*\*(?![\s,)])"
        r"(\*?+(?:[^*]++|\*(?!\*))++(?:\*(?=\*\*))?)"
        r"(?<![\s/\\(])\*\*(?![A-Za-z0-9*])",
        rf"{_OPENS}__(?!\w+__)(?!\s)([^_\n]++)(?<!\s)__{_CLOSES}",
        rf"{_OPENS}\*(?![\s./,)])([^*\n]++)(?<![\s/\\.(])\*{_CLOSES}",
        rf"{_OPENS}\*(?=\w)([^*\n]++)(?<=\w\.)\*{_CLOSES}",
        rf"{_OPENS}_(?![\s,)])([^_\n]++)(?<![\s\\(])_{_CLOSES}",
    )
]
_HELD = "\x00"


def plain(text: str) -> str:
    if not _MARKUP.search(text):
        return text
    source = re.sub(r"\r\n?", "\n", text).replace(_HELD, "\ufffd")
    lines: dict[int, str] = dict(enumerate(source.split("\n")))
    for token in _parser().parse(source):
        if token.map:
            _clean_block(token, lines, *token.map)
    cleaned = "\n".join(lines.values()).strip("\n")
    return cleaned if cleaned.strip() else text


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "reference"])


def _clean_block(token: "Token", lines: dict[int, str], first: int, end: int) -> None:
    match token.type:
        case "fence":
            if item := lines[first].partition(token.markup)[0].strip(" \t>"):
                lines[first] = item
            elif " " in token.info.strip():  # more than a language: it may be the code itself
                lines[first] = token.info
            else:
                del lines[first]
            code_lines = len(token.content.removesuffix("\n").split("\n")) if token.content else 0
            if first + code_lines + 2 == end:  # it was closed
                del lines[end - 1]
        case "heading_open" if token.markup.startswith("#"):
            before, _, title = lines[first].partition(token.markup)
            lines[first] = before + _inline(re.sub(r"[ \t]#++$", "", title.rstrip()).strip())
        case "heading_open":
            del lines[end - 1]
            _clean_prose(lines, first, end - 1)
        case "paragraph_open":
            _clean_prose(lines, first, end)
        case "tr_open":
            lines[first] = _inline(lines[first])
        case "thead_open":
            del lines[end]  # the row of dashes
        case "list_item_open" if token.markup in "*+":
            lines[first] = lines[first].replace(token.markup, "-", 1)
        case "hr":
            lines[first] = "---"


def _clean_prose(lines: dict[int, str], first: int, end: int) -> None:
    numbers = range(first, end)
    lines.update(zip(numbers, _inline("\n".join(lines[number] for number in numbers)).split("\n"), strict=True))


def _inline(text: str) -> str:
    held: list[str] = []

    def hold(found: re.Match[str]) -> str:
        held.append(_literal(found))
        return _HELD

    text = _LITERAL.sub(hold, text)
    for pattern in _EMPHASIS:
        text = pattern.sub(r"\1", text)
    return "".join(piece + literal for piece, literal in zip(text.split(_HELD), [*held, ""], strict=True))


def _literal(found: re.Match[str]) -> str:
    if code := found["code"]:
        return code[1:-1] if code.strip() and code[0] == code[-1] == " " else code
    if (target := found["target"]) and _IS_TARGET.search(target):
        label, target = _inline(found["label"]), target.removeprefix("<").removesuffix(">")
        return target if label in ("", target) else f"{label} ({target})"
    return found["address"] or found[0]
