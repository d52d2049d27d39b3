"""Calls with no markup of their own: bare or fenced JSON and Python, and ReAct. They count only for a known tool."""

import re
from typing import NamedTuple

from hubbub.plugins.models.tool_protocol.reading import formats
from hubbub.plugins.models.tool_protocol.reading.calls import (
    ReadCall,
    Tools,
    calls_in,
    name_in,
    parameters,
    tool_name,
)
from hubbub.plugins.models.tool_protocol.reading.cursor import BLANKS, LINE, SPACE, Cursor, CutOff, TooDeep, Unreadable
from hubbub.plugins.models.tool_protocol.reading.formats import Role
from hubbub.plugins.models.tool_protocol.reading.marked import LANGUAGE, Section
from hubbub.plugins.models.tool_protocol.reading.pythonic import NAME, callee, python_calls
from hubbub.plugins.models.tool_protocol.reading.tags import tag_after, tag_at
from hubbub.plugins.models.tool_protocol.reading.values import Values

_BETWEEN = re.compile(r"[\s,;]*+")
_EXTRA_BRACES = re.compile(r"\}*+")
_HAS_ARGUMENTS = re.compile(rf"""\b(?:{"|".join(formats.ARGUMENT_KEYS)})["']?\s*+:""")
_BLOCK_END = re.compile(r"\n\n|```|</think>")
_NOT_PROSE = re.compile("|".join([r"<[/|｜a-z]", r"\[[A-Z]{4}", r"```tool_", *formats.RESULT_LABELS]))
_PROSE_AFTER = 240
_SIGNATURE_IN_PROSE = re.compile(r"\[?[\w.-]++[({][^\W\d][\w, ]*+[)}]\]?(?: \w|\()")


class Found(NamedTuple):
    calls: list[ReadCall]
    end: int
    """Where the calls end; with none, how far it is useless to look again."""
    data: bool = False
    """It is a well-formed JSON value, and no call."""


def unmarked_calls(start: Cursor, tools: Tools) -> Found:
    """The run of calls that starts here."""
    found = _one(start.fork(), tools)
    calls, end = found.calls, found.end
    while calls and not calls[-1].fault:
        cursor = start.fork(end)
        cursor.take(_BETWEEN)
        if not (more := _one(cursor, tools)).calls:
            break
        calls += more.calls
        end = more.end
    return Found(calls, end, found.data)


def prose_after(cursor: Cursor) -> str:
    """The start of the prose that follows."""
    return cursor.take(_BETWEEN).strip(",;") + _NOT_PROSE.split(cursor.peek(_PROSE_AFTER), maxsplit=1)[0]


def react_call(start: Cursor, label: str, tools: Tools) -> Found:
    """The call whose `Action:` label the cursor has just passed."""
    cursor = start.fork()
    cursor.take(SPACE)
    if cursor.peek() in ("{", "[") or cursor.peek(3) == "```" or callee(cursor, tools):
        return unmarked_calls(cursor, tools)
    name = tool_name(cursor.take(LINE).strip(" \r`*\"'"), tools)
    cursor.take(SPACE)
    if name not in tools or not cursor.accept(formats.ACTIONS[label]):
        return Found([], cursor.pos)
    ahead = tag_after(cursor)[1]
    if ahead.peek() in ("{", "`") or (not ahead.peek() and cursor.truncated):
        return Found(Section(cursor, tools).read(name), cursor.pos)
    cursor.take(BLANKS)
    text = cursor.take(LINE).strip()
    if not cursor.peek() and (cursor.truncated or (not text and tools[name].parameters.get("required"))):
        return Found([ReadCall(name, {}, str(CutOff()))], cursor.pos)
    return Found([_with_sole_argument(name, text, tools)], cursor.pos)


def _with_sole_argument(name: str, text: str, tools: Tools) -> ReadCall:
    keys = tools[name].parameters.get("required") or list(parameters(name, tools))
    if not keys or text.lower() in ("", "none", "null"):
        return ReadCall(name, {})
    if len(keys) > 1 or (text := text.strip("\"'")).lstrip().startswith(("[", "(", "{")):
        return ReadCall(name, {}, "the arguments must be a JSON object")
    return ReadCall(name, {keys[0]: text})


def _one(cursor: Cursor, tools: Tools) -> Found:
    start = cursor.pos
    if not cursor.accept("```"):
        return _bare(cursor, tools)
    language = cursor.take(LANGUAGE).lower()
    if not tools or language not in formats.DATA_FENCES + formats.PYTHON_FENCES:
        return Found([], start)
    calls: list[ReadCall] = []
    while True:
        cursor.take(_BETWEEN)
        if cursor.accept("```") or not cursor.peek():
            return Found(calls, cursor.pos)
        if (tag := tag_at(cursor)).ends_call:
            cursor.pos += len(tag.text)
            continue
        if tag.opens(Role.CALLS, Role.INVOKE, Role.LOOSE):
            more = [call for call in Section(cursor, tools).read() if call.name in tools]
        else:
            more, cursor.pos, _ = _bare(cursor, tools)
        if not more:
            return Found([], cursor.pos)
        calls += more


def _bare(cursor: Cursor, tools: Tools) -> Found:
    start = cursor.pos
    if _starts_json(cursor.fork()):
        return _json(cursor, tools)
    if not tools:
        return Found([], start)
    if (name := callee(cursor, tools)) in tools:
        if _is_signature(cursor):
            return Found([], start)
        try:
            return Found(python_calls(cursor, tools, marked=False), cursor.pos)
        except Unreadable as fault:
            if cursor.text[start] == "[" or isinstance(fault, CutOff | TooDeep):
                return _broken(cursor, name, fault)
            return Found([], cursor.pos)
    # What is left of Mistral's and Gemma's calls when a server drops special tokens.
    name = tool_name(cursor.take(NAME), tools)
    if name in tools and (cursor.peek() == "{" or tag_at(cursor).opens(Role.SEPARATOR)):
        if _is_signature(cursor.fork(start)):
            return Found([], start)
        return Found(Section(cursor, tools).read(name), cursor.pos)
    return Found([], start)


def _is_signature(cursor: Cursor) -> bool:
    """As in "[add(a, b)] sums them", or in a link's label: names without values, and then more words."""
    return bool(_SIGNATURE_IN_PROSE.match(cursor.peek(_PROSE_AFTER)))


def _starts_json(ahead: Cursor) -> bool:
    if ahead.accept("["):
        ahead.take(SPACE)
    return ahead.accept("{")


def _json(cursor: Cursor, tools: Tools) -> Found:
    start = cursor.pos
    try:
        calls = calls_in(Values(cursor, in_call=True).value(), tools, marked=False)
    except Unreadable as fault:
        text = cursor.text[start : cursor.pos]
        name = name_in(text, tools)
        if name in tools and (_HAS_ARGUMENTS.search(text) or (isinstance(fault, CutOff) and cursor.truncated)):
            return _broken(cursor, name, fault)
        return Found([], cursor.pos)
    if not any(call.name in tools for call in calls):
        return Found([], cursor.pos, data=cursor.text[cursor.pos - 1] in "}]")
    cursor.take(_EXTRA_BRACES)
    return Found(calls, cursor.pos)


def _broken(cursor: Cursor, name: str, fault: Unreadable) -> Found:
    if not cursor.seek(_BLOCK_END):
        cursor.wait()
    return Found([ReadCall(name, {}, str(fault))], cursor.pos)
