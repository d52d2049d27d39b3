"""Arguments written as XML-like elements, whose values are raw text and may hold tags of their own."""

import re
from typing import Any

from hubbub.plugins.models.tool_protocol.reading import formats
from hubbub.plugins.models.tool_protocol.reading.calls import Tools, parameters, typed
from hubbub.plugins.models.tool_protocol.reading.cursor import Cursor, CutOff, Unreadable
from hubbub.plugins.models.tool_protocol.reading.formats import Role
from hubbub.plugins.models.tool_protocol.reading.tags import Tag, broken_off, next_tag, tag_after

ELEMENT_TEXT = re.compile(r"[^<]{0,200}+")


def starts_argument(tag: Tag, name: str, tools: Tools) -> bool:
    return tag.opens(Role.PARAMETER) or (not tag.closing and tag.text[1:-1] in parameters(name, tools))


def element_arguments(cursor: Cursor, name: str, tools: Tools) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    while True:
        tag, ahead = tag_after(cursor)
        if not starts_argument(tag, name, tools):
            broken = broken_off(ahead)
            if (cursor.truncated and (broken.text or not ahead.peek())) or (broken.text and not broken.closing):
                raise CutOff  # more arguments may have been on their way
            return arguments
        cursor.pos = ahead.pos + len(tag.text)
        key = tag.name or tag.text[1:-1]
        if tag.word == "arg_key":
            key, tag = _key(cursor)
        elif tag.role is Role.PARAMETER and not tag.name:
            raise ahead.expected("the name of a parameter")
        text = _unwrapped(_value(cursor, tag, name, tools), exact=bool(tag.string) or tag.word == "arg_value")
        arguments[key] = typed(text, name, key, tools, string=tag.string)


def _key(cursor: Cursor) -> tuple[str, Tag]:
    key = cursor.take(ELEMENT_TEXT).strip()
    tag, ahead = tag_after(cursor)
    if tag.word == "arg_key" and tag.closing:
        tag, ahead = tag_after(ahead, tag)
    if tag.word != "arg_value" or tag.closing:
        raise CutOff() if broken_off(ahead).text else ahead.expected(f"the value of {key!r}")
    cursor.pos = ahead.pos + len(tag.text)
    return key, tag


def _value(cursor: Cursor, opener: Tag, name: str, tools: Tools) -> str:
    """A closing tag ends the value only if the call's structure goes on after it. Failing that, the likeliest does."""
    start, quoted_values = cursor.pos, 0
    call_opened = in_quoted_call = False
    likeliest: tuple[int, int] | None = None
    while (tag := next_tag(cursor)).text:
        end, (following, ahead) = cursor.pos, tag_after(cursor, tag)
        cursor.pos += len(tag.text)
        if in_quoted_call:
            in_quoted_call = not tag.ends_call
        elif tag.opens(Role.CALLS, Role.INVOKE):
            call_opened = True
        elif tag.closing and tag.word == opener.word:
            wrapper_ends = following.closing and following.word in formats.ARGUMENT_ELEMENTS
            if following.ends_call or wrapper_ends or starts_argument(following, name, tools) or not ahead.peek():
                return cursor.text[start:end]
            likeliest = likeliest if quoted_values else (end, cursor.pos)
            quoted_values = max(quoted_values - 1, 0)
        elif tag.ends_call and tag.word not in ("json", "xml"):
            in_sentence = cursor.text[end - 1] == " " and cursor.peek() == " " and not following.text
            if not (likeliest or call_opened or in_sentence):
                likeliest = end, end
            call_opened = False
        elif starts_argument(tag, name, tools):
            if likeliest and call_opened:
                break  # in the next call
            if likeliest:
                raise Unreadable("a value holds tags that hide where it ends")
            if not call_opened and _follows_unclosed(tag, cursor.text[end - 1], opener, name, tools):
                cursor.pos = end
                return cursor.text[start:end].removesuffix("\n" if tag.word == "arg_key" else "")
            in_quoted_call, call_opened = call_opened and tag.role is Role.PARAMETER, False
            quoted_values += tag.word == opener.word and not in_quoted_call
    if likeliest is None or (not tag.text and cursor.truncated):
        raise CutOff
    end, cursor.pos = likeliest
    return cursor.text[start:end]


def _follows_unclosed(tag: Tag, before: str, opener: Tag, name: str, tools: Tools) -> bool:
    if not tag.opens(Role.PARAMETER):
        return False
    if tag.word == "arg_key":
        return opener.word == "arg_value" and before not in " `\"'"
    return before == "\n" and tag.name != opener.name and (name not in tools or tag.name in parameters(name, tools))


def _unwrapped(text: str, *, exact: bool) -> str:
    """Without the line breaks that the layout adds. A value's own indentation stays."""
    if exact:
        return text
    bare = text.strip()
    if bare.startswith("<![CDATA[") and bare.endswith("]]>"):
        return bare[9:-3]
    if "\n" not in bare and text[-1:] in (" ", "\t") and text.rstrip(" \t").endswith("\n"):
        return bare
    newline = "\r\n" if text.startswith("\r\n") else "\n"
    return text.removeprefix(newline).removesuffix(newline)
