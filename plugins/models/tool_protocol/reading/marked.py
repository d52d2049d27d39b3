"""Calls inside explicit markup. Any wrapper may hold any notation, because models mix them up."""

import re
from dataclasses import dataclass, field

from hubbub.plugins.models.tool_protocol.reading import formats
from hubbub.plugins.models.tool_protocol.reading.calls import (
    ReadCall,
    Tools,
    call_with,
    calls_in,
    name_in,
    nameless,
    tool_name,
)
from hubbub.plugins.models.tool_protocol.reading.cursor import SPACE, Cursor, CutOff, Unreadable
from hubbub.plugins.models.tool_protocol.reading.elements import ELEMENT_TEXT, element_arguments, starts_argument
from hubbub.plugins.models.tool_protocol.reading.formats import Role
from hubbub.plugins.models.tool_protocol.reading.pythonic import NAME, callee, python_calls, skip_assignment
from hubbub.plugins.models.tool_protocol.reading.tags import NO_TAG, Tag, broken_off, next_tag, tag_after, tag_at
from hubbub.plugins.models.tool_protocol.reading.values import Values

LANGUAGE = re.compile(r"[A-Za-z0-9_+-]{0,30}+")
_LEFTOVERS = re.compile(r"[>}\])]*+(?:[\s,;]*+[}\]]++)*+[,;]?")
_LEFTOVERS_SO_FAR = re.compile(r"[\s,;>}\])]*+")
_MORE_MEMBERS = re.compile(r"""\s*+,\s*+["']""")
_FENCE = re.compile("```")


def starts_call(cursor: Cursor, tools: Tools) -> bool:
    """Whether what follows an opening tag has the form of a call, rather than of a sentence about the tag."""
    tag, ahead = tag_after(cursor)
    if tag.text or ahead.peek() in "{[`<" or (ahead.accept("(") and ahead.peek() == "{"):
        return True
    name = ahead.take(NAME)
    if name and ahead.peek() in ("(", "{"):
        return name.isascii() or tool_name(name, tools) in tools
    tag, ahead = tag_after(ahead)
    if tool_name(name, tools) in tools:
        return ahead.peek() in "{`<["
    return bool(name) and (tag.opens(Role.PARAMETER, Role.SEPARATOR) or (tag.ends_call and cursor.peek() not in " .…"))


@dataclass(slots=True)
class Section:
    """Reads from an opening marker to its closing one, or to wherever the calls stop."""

    cursor: Cursor
    tools: Tools
    fenced: bool = False
    """The marker was a fence."""
    calls: list[ReadCall] = field(default_factory=list)
    _name: str = ""
    _in_fence: bool = False

    def read(self, name: str = "") -> list[ReadCall]:
        """`name` is the tool that the marker itself named, if any."""
        try:
            if name:
                self._arguments(name)
            else:
                self._items()
        except Unreadable as fault:
            self.calls.append(ReadCall(self._name, {}, str(fault)))
            self._skip_rest()
        return self.calls

    def _items(self) -> None:
        cursor, due = self.cursor, True
        while True:
            self._name = ""
            tag, ahead = tag_after(cursor)
            if not due and not self._goes_on(tag, ahead):
                return
            cursor.pos = ahead.pos
            if tag.ends_call:
                cursor.pos += len(tag.text)
                return
            if tag.opens(Role.INVOKE) and tag.name:
                cursor.pos += len(tag.text)
                self._arguments(tag.name)
                return
            if tag.opens(Role.CALLS, Role.INVOKE, Role.LOOSE, Role.SEPARATOR, Role.STRAY):
                cursor.pos += len(tag.text)
            elif cursor.accept("```"):
                if self.fenced:
                    return
                if not self._in_fence:
                    cursor.take(LANGUAGE)
                self._in_fence = not self._in_fence
            elif self.fenced and cursor.peek() == "#":
                Values(cursor).skip()
            elif self._item(tag):
                due = False
                self._skip_leftovers()

    def _goes_on(self, tag: Tag, ahead: Cursor) -> bool:
        if tag.text or not ahead.peek():
            return tag.ends_call
        if self.fenced or self._in_fence:
            return True
        if name := callee(ahead, self.tools):
            return name in self.tools or ahead.peek() == "["
        inside = ahead.fork()
        if inside.accept("["):
            inside.take(SPACE)
        return inside.peek() == "{"

    def _item(self, tag: Tag) -> bool:
        """Reads a call or a list of them. False if there was only a label."""
        cursor = self.cursor
        if self.fenced:
            skip_assignment(cursor, self.tools)
        if name := callee(cursor, self.tools):
            self._name = name
            self.calls += python_calls(cursor, self.tools, marked=True)
        elif tag.word in formats.NAME_ELEMENTS and not tag.closing:
            cursor.pos += len(tag.text)
            name = cursor.take(ELEMENT_TEXT)
            cursor.pos += len(tag_at(cursor).text)
            self._arguments(name)
        elif cursor.peek() in ("{", "["):
            self._json()
        elif not (name := cursor.take(NAME)):
            raise CutOff() if broken_off(cursor).text else cursor.expected("a tool call")
        elif name == "function" and name not in self.tools and tag_after(cursor)[0].opens(Role.SEPARATOR):
            return False
        elif tool_name(name, self.tools) not in self.tools and tag_after(cursor)[1].peek().isalnum():
            raise cursor.fork(cursor.pos - len(name)).expected("a tool call")
        else:
            self._arguments(name)
        return True

    def _json(self) -> None:
        cursor, start = self.cursor, self.cursor.pos
        try:
            value = Values(cursor, in_call=True).value()
            self._check_closed()
        except Unreadable:
            self._name = name_in(cursor.text[start : cursor.pos], self.tools)
            raise
        if value != []:
            self.calls += calls_in(value, self.tools, marked=True) or [nameless()]

    def _check_closed(self) -> None:
        ahead = self.cursor.fork()
        if _MORE_MEMBERS.match(ahead.take(_LEFTOVERS_SO_FAR) + ahead.peek()):
            raise Unreadable("a brace closes the call before its last keys")

    def _arguments(self, written: str) -> None:
        cursor, tools = self.cursor, self.tools
        self._name = name = tool_name(written, tools)
        tag, ahead = tag_after(cursor)
        while not starts_argument(tag, name, tools) and _leads_to_arguments(tag):
            cursor.pos = ahead.pos + len(tag.text)
            if tag.word == "call_id":
                cursor.take(NAME)
            tag, ahead = tag_after(cursor)
        if tag.closing and tag.role is Role.LOOSE and (beyond := tag_after(ahead, tag)[1]).peek() == "{":
            tag, ahead = NO_TAG, beyond  # <function>name</function>{…}
        cursor.pos = ahead.pos
        if starts_argument(tag, name, tools):
            call = ReadCall(name, element_arguments(cursor, name, tools))
        elif tag.closing or tag.opens(Role.CALLS, Role.STRAY) or self._ends_without_arguments(name):
            call = ReadCall(name, {})
        else:
            call = self._json_arguments(name)
        tag, ahead = tag_after(cursor)
        if tag.closing and tag.word in formats.ARGUMENT_ELEMENTS:
            cursor.pos = ahead.pos + len(tag.text)
        self.calls.append(call)

    def _ends_without_arguments(self, name: str) -> bool:
        needs_none = name in self.tools and not self.tools[name].parameters.get("required")
        return needs_none and not self.cursor.peek() and not self.cursor.truncated

    def _json_arguments(self, name: str) -> ReadCall:
        cursor = self.cursor
        if fenced := cursor.accept("```"):
            cursor.take(LANGUAGE)
            cursor.take(SPACE)
        cursor.accept("(")
        if cursor.peek() not in ("{", '"'):
            raise CutOff() if broken_off(cursor).text else cursor.expected("the arguments as a JSON object")
        value = Values(cursor, in_call=True).value()
        self._check_closed()
        self._skip_leftovers()
        ahead = tag_after(cursor)[1]
        if fenced and ahead.accept("```"):
            cursor.pos = ahead.pos
        repeats_name = isinstance(value, dict) and value.get("name") == name and "arguments" in value
        return call_with(name, value["arguments"] if repeats_name else value)

    def _skip_leftovers(self) -> None:
        """Passes brackets that close nothing, and the comma between two calls."""
        found = _LEFTOVERS.match(self.cursor.fork().take(_LEFTOVERS_SO_FAR))
        self.cursor.pos += found.end() if found else 0

    def _skip_rest(self) -> None:
        """Hides what is left of a broken call."""
        cursor = self.cursor
        if self.fenced:
            if not cursor.seek(_FENCE):
                cursor.wait()
            cursor.accept("```")
            return
        while (tag := next_tag(cursor)).text and not tag.opens(Role.CALLS, Role.HEADER, Role.RESULT):
            if tag.closing and tag.role is Role.REASONING:
                return
            cursor.pos += len(tag.text)
            if tag.ends_call:
                return


def _leads_to_arguments(tag: Tag) -> bool:
    return tag.opens(Role.SEPARATOR) or (not tag.closing and tag.word in formats.ARGUMENT_ELEMENTS)
