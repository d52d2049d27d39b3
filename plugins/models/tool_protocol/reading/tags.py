"""Recognising a tag or a special token, however its model spells it."""

import re
from functools import lru_cache
from typing import NamedTuple

from hubbub.plugins.models.tool_protocol.reading import formats
from hubbub.plugins.models.tool_protocol.reading.cursor import SPACE, Cursor
from hubbub.plugins.models.tool_protocol.reading.formats import Role

TAG_START = re.compile(r"[<\[◁]")
_TAG = re.compile(
    r"<function=[\w.-]{1,100}+[ ,=]?(?=[{(])"  # Llama often runs the arguments into the tag
    r"|<[/|｜A-Za-z][^<>\n]{0,160}+>|\[/?[A-Z_]{4,20}+\]|◁/?think▷"
)
_UNFINISHED = re.compile(r"(?:<(?:[/|｜A-Za-z][^<>\n]{0,160}+)?|\[/?[A-Z_]{0,20}+|◁/?[a-z]{0,5}+)\Z")
_PARTS = re.compile(r"(?:dsml\| ?|[a-z]+[:|](?=[a-z])|[a-z]+_(?=tool_call$|think$))?(?P<word>[\w-]*)(?P<rest>.*)", re.I)
_NAME = re.compile(r"""(?:^\s*|\bname\s*)=\s*["']?([^"'\s/]+(?:/[^"'\s/]+)*)""")
_STRING = re.compile(r"""\bstring\s*=\s*["']?(true|false)""")
_TOKEN = re.compile(r"[\w:.-]+")
_CAN_BE_NAMED = {"param": Role.PARAMETER, "arg": Role.PARAMETER, "argument": Role.PARAMETER}
_CAN_BE_NAMED |= dict.fromkeys(("function", "tool", "tool_call", "function_call", "tool_use"), Role.INVOKE)
_UNMISTAKABLE = [
    word
    for word in (*formats.ROLES, *formats.SPELLINGS)
    if word not in formats.ONLY_AS_TOKENS and formats.ROLES.get(word) is not Role.ANSWER
]


class Tag(NamedTuple):
    text: str
    role: Role
    word: str = ""
    closing: bool = False
    special: bool = False
    """Written between bars, as no prose is."""
    name: str = ""
    """Of a tool or a parameter."""
    string: bool | None = None
    """Whether the value is a string, if the tag says."""

    def opens(self, *roles: Role) -> bool:
        return not self.closing and self.role in roles

    @property
    def ends_call(self) -> bool:
        return self.closing and self.role in (Role.CALLS, Role.INVOKE, Role.LOOSE)


NO_TAG = Tag("", Role.TEXT)


def tag_at(cursor: Cursor) -> Tag:
    """The tag that starts here, or `NO_TAG`. The cursor stays."""
    if found := _TAG.match(cursor.text, cursor.pos):
        return _classify(found[0])
    if cursor.pos == len(cursor.text) or _UNFINISHED.match(cursor.text, cursor.pos):
        cursor.wait()
    return NO_TAG


def tag_after(cursor: Cursor, tag: Tag = NO_TAG) -> tuple[Tag, Cursor]:
    """The tag that follows this one and any white space, and a cursor at it."""
    ahead = cursor.fork(cursor.pos + len(tag.text))
    ahead.take(SPACE)
    return tag_at(ahead), ahead


def next_tag(cursor: Cursor) -> Tag:
    """Moves to the next tag; `NO_TAG` at the end of the text."""
    while cursor.seek(TAG_START):
        if (tag := tag_at(cursor)).text:
            return tag
        cursor.pos += 1
    cursor.wait()
    return NO_TAG


def broken_off(cursor: Cursor) -> Tag:
    """What the text ends in the middle of, if that is surely markup."""
    found = None if tag_at(cursor).text else _UNFINISHED.match(cursor.text, cursor.pos)
    if not found or len(text := found[0]) < (2 if cursor.truncated or "｜" in text else 4):
        return NO_TAG
    tag = _classify(text + ">")
    words = formats.IN_SQUARE_BRACKETS if text[0] == "[" else _UNMISTAKABLE
    begun = (tag.name or " " not in text) and any(word.startswith(tag.word) for word in words)
    return tag._replace(text=text) if begun or (tag.special and " " not in text) else NO_TAG


@lru_cache(maxsize=512)
def _classify(text: str) -> Tag:
    inside = text[1:].rstrip(">]▷,=").replace("｜", "|").replace("▁", "_").replace("\\_", "_")
    left, right = inside.lstrip("/").startswith("|"), inside.endswith("|")
    closing = inside.lstrip("|").startswith("/") or (right and not left)
    inside = inside.strip("/| ")
    if left and right:
        inside = inside.replace(" ", "_")
    parts = _PARTS.fullmatch(inside)
    assert parts  # every part is optional
    word, rest = parts["word"].lower(), parts["rest"]
    if text[0] == "[" and word not in formats.IN_SQUARE_BRACKETS:
        return Tag(text, Role.TEXT, word)
    if word == "channel" and left != right:  # Gemma's, as opposed to Harmony's
        word = "think"
    word = formats.SPELLINGS.get(word, word)
    closing, word = closing or word.startswith("/"), word.lstrip("/")
    role = formats.ROLES.get(word, Role.TEXT)
    name = found[1] if (found := _NAME.search(rest)) else ""
    if name:
        role = _CAN_BE_NAMED.get(word, role)
    elif (rest and "=" not in rest) or (word in formats.ONLY_AS_TOKENS and text[0] == "<" and not (left or right)):
        role = Role.TEXT
    if role is Role.TEXT and left and right and _TOKEN.fullmatch(inside):
        role = Role.STRAY
    string = found[1] == "true" if (found := _STRING.search(rest)) else None
    return Tag(text, role, word, closing, left or right, name, string)
