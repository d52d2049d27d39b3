"""Passing over reasoning, and over a tool's result that the model repeats."""

from dataclasses import dataclass, field

from hubbub.plugins.models.tool_protocol.reading.cursor import Cursor
from hubbub.plugins.models.tool_protocol.reading.formats import Role
from hubbub.plugins.models.tool_protocol.reading.tags import TAG_START, tag_at


@dataclass(slots=True)
class Hidden:
    word: str
    """Of the tag that ends it. Empty for a Harmony channel, which lasts until the next header."""
    reasoning: bool = True
    from_first_call: list[str] = field(default_factory=list)
    """Kept because some models go from reasoning to their calls without closing it."""
    _before: str = "\n"

    def step(self, cursor: Cursor) -> bool:
        """Passes some of the text; true once it has ended."""
        start = cursor.pos
        cursor.seek(TAG_START)
        starts_calls = False
        if cursor.pos == start:
            tag = tag_at(cursor)
            if not self.word and tag.role is Role.HEADER:
                return True
            cursor.pos += len(tag.text) or 1
            if tag.closing and tag.word == self.word and not (self._before == "`" and cursor.peek() == "`"):
                return True
            starts_calls = self.reasoning and tag.opens(Role.CALLS) and (tag.special or self._before == "\n")
        if starts_calls or self.from_first_call:
            self.from_first_call.append(cursor.text[start : cursor.pos])
        self._before = cursor.text[cursor.pos - 1]
        return False
