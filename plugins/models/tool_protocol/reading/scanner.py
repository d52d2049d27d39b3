"""One pass over a model's text, which sorts it into prose, code, reasoning and calls."""

import re
from collections.abc import Callable

from hubbub.plugins.models.tool_protocol.reading import cues, formats
from hubbub.plugins.models.tool_protocol.reading.calls import ReadCall, Tools, tool_name
from hubbub.plugins.models.tool_protocol.reading.code import Fence, span_end
from hubbub.plugins.models.tool_protocol.reading.cursor import BLANKS, SPACE, Cursor, CutOff, Pending
from hubbub.plugins.models.tool_protocol.reading.formats import Role
from hubbub.plugins.models.tool_protocol.reading.hidden import Hidden
from hubbub.plugins.models.tool_protocol.reading.marked import LANGUAGE, Section, starts_call
from hubbub.plugins.models.tool_protocol.reading.page import Page
from hubbub.plugins.models.tool_protocol.reading.tags import Tag, broken_off, tag_after, tag_at
from hubbub.plugins.models.tool_protocol.reading.turns import harmony_header, speaker
from hubbub.plugins.models.tool_protocol.reading.unmarked import Found, prose_after, react_call, unmarked_calls

_NOTABLE = re.compile(r"[<\[{`◁\n]")
_TICKS = re.compile(r"`++|~++")
_WORD = re.compile(r"[\w.:/-]{0,160}+")
_ACTION = r"Action:(?:\s{0,9}+(?:[{\[`]|[\w.]++\()|[^\n<]*+\s{1,9}+Action Input:)"
_AFTER_THOUGHT = re.compile(rf"\n(?={_ACTION}|{formats.ANSWER_LABEL})|</think>|<tool_call>")
_LABELS = (
    *(*formats.ACTIONS, *formats.RESULT_LABELS, *formats.HEADER_LABELS),
    *(formats.THOUGHT_LABEL, formats.ANSWER_LABEL, f"{formats.LIST_LABEL}["),
)
_LABEL_STARTS = frozenset(label[0] for label in _LABELS)
_BEFORE_NAMES = (*formats.NAME_PREFIXES, "print(")


class Scanner:
    """Each step looks as far ahead as it must before it changes anything, so that it can be tried again."""

    def __init__(self, tools: Tools) -> None:
        self.tools = tools
        self.page = Page()
        self.calls: list[ReadCall] = []
        self.began_in_reasoning = False
        self.hidden: Hidden | None = None
        self.stopped = False
        self._cursor = Cursor("")
        self._fence: Fence | None = None
        self._mentioned: set[str] = set()
        """Tags that were kept as text, whose closing tags are text too."""
        self._reasoned = self._thought_aloud = False
        # Places before which a search has already failed. They keep the pass linear.
        self._no_call_before = self._no_span_before = self._no_thought_before = 0

    def scan(self, cursor: Cursor) -> None:
        """Goes as far as is certain. The next scan starts with the text that this one left."""
        self._cursor = cursor
        settled = cursor.pos
        try:
            while settled < len(cursor.text) and not self.stopped:
                self._step()
                settled = cursor.pos
        except Pending:
            cursor.pos = settled
        self._no_call_before -= settled
        self._no_span_before -= settled
        self._no_thought_before -= settled

    def _step(self) -> None:
        cursor, start = self._cursor, self._cursor.pos
        if self.hidden:
            if self.hidden.step(cursor):
                self.hidden = None
        elif self._fence:
            if self._fence.step(cursor):
                self._fence = None
            self.page.write(cursor.text[start : cursor.pos])
        elif self.page.line_head or not self._line_start():
            self._prose()

    def _prose(self) -> None:
        cursor = self._cursor
        ahead = cursor.fork()
        notable = ahead.seek(_NOTABLE)
        if notable and notable[0] == "\n":
            self._show(ahead.pos + 1)
        elif not notable or ahead.pos > cursor.pos:
            self._show(ahead.pos)
        elif notable[0] == "`":
            self._code()
        elif (tag := tag_at(cursor)).text:
            self._tag(tag)
        elif (tag := broken_off(cursor)).text:
            cursor.pos += len(tag.text)
            if tag.opens(Role.INVOKE):
                self._called([ReadCall(tag.name, {}, str(CutOff()))])
        elif notable[0] not in "{[" or not self._unmarked():
            self._show(cursor.pos + 1)

    def _show(self, end: int) -> None:
        self.page.write(self._cursor.text[self._cursor.pos : end])
        self._cursor.pos = end

    def _drop(self, tag: Tag) -> None:
        self._cursor.pos += len(tag.text)
        self.page.cut()

    def _called(self, calls: list[ReadCall]) -> None:
        self.calls += calls
        self.page.cut(apart=True)

    def _was_reasoning(self) -> None:
        self.page, self.calls, self.began_in_reasoning = Page(), [], True

    # Lines, code, and calls without markup.

    def _line_start(self) -> bool:
        cursor = self._cursor
        char = cursor.peek()
        if char.isspace() or char == "\ufeff":
            cursor.pos += char == "\ufeff"
            self._show(cursor.pos + char.isspace())
        elif char == "~" and cursor.fork().accept("~~~"):
            self._code()
        elif char in _LABEL_STARTS and (label := next(filter(lambda it: cursor.fork().accept(it), _LABELS), "")):
            return self._label(label)
        else:
            return self._may_name_tool() and self._unmarked()
        return True

    def _may_name_tool(self) -> bool:
        cursor = self._cursor
        found = _WORD.match(cursor.text, cursor.pos)
        if not self.tools or not found or not (word := found[0]):
            return False
        if found.end() == len(cursor.text) and not cursor.final:
            return any(name.startswith(word) or word.startswith(name) for name in (*self.tools, *_BEFORE_NAMES))
        return word == "print" or tool_name(word, self.tools) in self.tools

    def _label(self, label: str) -> bool:
        cursor = self._cursor
        ahead = cursor.fork(cursor.pos + len(label))
        if label in formats.HEADER_LABELS:
            self._header()
        elif label in formats.RESULT_LABELS:
            self.stopped = bool(self.calls)
            return self.stopped
        elif label == formats.THOUGHT_LABEL:
            return self._thought(ahead)
        elif label == formats.ANSWER_LABEL:
            if not self._thought_aloud:
                return False
            cursor.pos = ahead.pos
        elif not self.tools or cursor.pos < self._no_call_before:
            return False
        elif label in formats.ACTIONS:
            return self._take(react_call(ahead, label, self.tools), lambda _: not cues.explains(self.page.tail))
        else:
            found = unmarked_calls(cursor.fork(ahead.pos - 1), self.tools)
            return self._take(found, lambda _: not cues.explains(self.page.tail))
        return True

    def _thought(self, ahead: Cursor) -> bool:
        """ReAct's thought is reasoning only if an action or an answer follows it."""
        if not self.tools or self.page or ahead.pos < self._no_thought_before:
            return False
        if not ahead.seek(_AFTER_THOUGHT):
            ahead.wait()
            self._no_thought_before = ahead.pos
            return False
        self._cursor.pos, self._thought_aloud = ahead.pos, True
        return True

    def _unmarked(self) -> bool:
        cursor, page = self._cursor, self.page
        if cursor.pos < self._no_call_before:
            return False

        def is_meant(end: int) -> bool:
            if tag_after(cursor.fork(end))[0].ends_call and not self._mentioned:
                return True  # only the opening tag is missing
            after = prose_after(cursor.fork(end))
            return cues.is_meant(page.tail, after, opening=cursor.peek(5).lower(), inline=bool(page.line_head))

        return self._take(unmarked_calls(cursor, self.tools), is_meant)

    def _take(self, found: Found, is_meant: Callable[[int], bool]) -> bool:
        if found.calls and self.page.line_head != ">" and is_meant(found.end):
            self._cursor.pos = found.end
            self._called(found.calls)
        elif found.data or (found.calls and not found.calls[-1].fault):
            self._show(found.end)  # whole, since its strings may hold anything
        else:
            self._no_call_before = found.end
            return False
        return True

    def _code(self) -> None:
        cursor, page = self._cursor, self.page
        ahead = cursor.fork()
        ticks = ahead.take(_TICKS)
        after_ticks = ahead.pos
        language = ahead.take(LANGUAGE).lower()
        body = ahead.fork()
        ahead.take(BLANKS)
        if len(ticks) > 2 and (not page.line_head or ahead.peek() in "\r\n"):
            if language in formats.RESULT_FENCES and self.calls:
                self.stopped = True
            elif language in formats.CALL_FENCES and ticks == "```" and not cues.explains(page.tail):
                self._called(Section(body, self.tools, fenced=True).read())
                cursor.pos = body.pos
            elif not self._unmarked():
                self._fence = Fence(ticks)
                self._show(after_ticks)
            return
        ahead.pos = after_ticks
        if cursor.pos < self._no_span_before:
            self._show(after_ticks)
        elif span_end(ahead, ticks):
            self._show(ahead.pos)
        else:
            self._no_span_before = ahead.pos
            self._show(after_ticks)

    # Tags.

    def _tag(self, tag: Tag) -> None:
        cursor = self._cursor
        after = cursor.fork(cursor.pos + len(tag.text))
        if tag.role is Role.TEXT:
            self._show(cursor.pos + 1)
        elif self._is_mentioned(tag, after):
            self._keep(tag)
        elif tag.role is Role.ANSWER:
            self._answer(tag)
        elif tag.closing:
            self._closing(tag, after)
        elif tag.role in (Role.CALLS, Role.INVOKE, Role.LOOSE):
            self._section(tag, after)
        elif tag.role is Role.HEADER:
            self._header()
        elif tag.role is Role.TURN:
            self.stopped = speaker(after) not in formats.OWN_SPEAKERS
            cursor.pos = after.pos
            self.page.cut(apart=True)
        elif tag.role is Role.OTHER_SPEAKER or (tag.role is Role.RESULT and self.calls):
            self.stopped = True
        elif tag.role in (Role.REASONING, Role.RESULT):
            self.hidden = Hidden(tag.word, reasoning=tag.role is Role.REASONING)
            self._reasoned |= tag.role is Role.REASONING
            self._drop(tag)
        elif tag.role is Role.PARAMETER and not self.calls:
            self._keep(tag)
        else:
            self._drop(tag)

    def _is_mentioned(self, tag: Tag, after: Cursor) -> bool:
        before = self.page.tail
        if tag.closing and tag.word in self._mentioned:
            return True
        if cues.opens_quote(before) and after.peek() in ('"', "'", "”", "’", "」"):
            return True
        if tag.role is Role.REASONING and cues.awaits_a_noun(before) and cues.goes_on(after.peek(2)):
            return True
        in_sentence = self.page.line_head and (before[-1:] == " " or not before[-1:].isascii())
        return bool(in_sentence) and after.peek() in " .…标和与" and cues.names_a_tag(after.peek(10))

    def _keep(self, tag: Tag) -> None:
        if tag.closing:
            self._mentioned.discard(tag.word)
        elif tag.role is not Role.STRAY:
            self._mentioned.add(tag.word)
        self._show(self._cursor.pos + len(tag.text))

    def _answer(self, tag: Tag) -> None:
        if tag.closing or tag.special or not self.page:
            self._drop(tag)
        else:
            self._keep(tag)

    def _closing(self, tag: Tag, after: Cursor) -> None:
        if tag.role is not Role.REASONING:
            self._drop(tag)
            return
        # One closing tag too many, at the very end, does not make the answer reasoning.
        after.take(SPACE)
        if after.peek() or not self._reasoned:
            self._was_reasoning()
        self._reasoned = True
        self._drop(tag)

    def _section(self, tag: Tag, after: Cursor) -> None:
        cursor, page = self._cursor, self.page
        loose = tag.role is Role.LOOSE and not tag.special
        if loose and cursor.pos < self._no_call_before:
            self._keep(tag)
            return
        if not starts_call(after, self.tools) and (loose or self._starts_sentence(tag, after)):
            leave = self._drop if tag.special and not page.line_head else self._keep
            leave(tag)
            return
        ahead = cursor.fork()
        calls = Section(ahead, self.tools).read()
        only_a_name = "{" not in cursor.text[cursor.pos : ahead.pos] and not any(call.arguments for call in calls)
        if loose and (only_a_name or not any(call.name in self.tools for call in calls)):
            self._no_call_before = ahead.pos
            self._keep(tag)
        elif page.line_head == ">" or cues.introduces_example(page.tail) or self._is_part_of_sentence(calls, ahead):
            self._show(_past_closing_tags(ahead))
        else:
            cursor.pos = ahead.pos
            self._called(calls)

    def _is_part_of_sentence(self, calls: list[ReadCall], end: Cursor) -> bool:
        if not cues.is_mid_sentence(self.page.tail):
            return False
        if not any(call.name in self.tools for call in calls) and cues.has_placeholder(
            end.text[self._cursor.pos : end.pos]
        ):
            return True
        return cues.goes_on(end.fork(_past_closing_tags(end.fork())).peek(2))

    def _starts_sentence(self, tag: Tag, after: Cursor) -> bool:
        if self.page.line_head:
            return after.peek() not in "\r\n"
        return after.peek() == " " and "</" not in after.peek(200).partition("\n")[0] and not tag.name

    def _header(self) -> None:
        cursor = self._cursor
        starts_turn = tag_at(cursor).word == "start"
        header = harmony_header(cursor)
        if header.speaker not in formats.OWN_SPEAKERS:
            self.stopped = True
            return
        calls = Section(cursor, self.tools).read(header.recipient) if header.recipient else []
        if starts_turn and header.channel == "final" and self.page and not self._reasoned:
            self._was_reasoning()
        elif header.channel == "analysis" and not header.recipient:
            self.hidden = Hidden("")
        self._reasoned = True
        self._called(calls)


def _past_closing_tags(cursor: Cursor) -> int:
    tag, ahead = tag_after(cursor)
    while tag.ends_call:
        cursor.pos = ahead.pos + len(tag.text)
        tag, ahead = tag_after(cursor)
    return cursor.pos
