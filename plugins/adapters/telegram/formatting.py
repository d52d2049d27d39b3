"""From segments to a text with entities. No `parse_mode` is used, so nothing needs escaping or can fail to parse."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hubbub.plugins.adapters.telegram.markdown import Mark, Run, runs_of, verbatim
from hubbub.schemas import Mention, Segment, Text

MAX_LENGTH = 4096
MAX_ENTITIES = 100  # Telegram ignores any further ones

# Telegram finds these by itself, and alerts their owners. Wider than its own rule, but not an e-mail address's tail.
_USERNAME = re.compile(r"(?<![A-Za-z0-9_])@[A-Za-z0-9_]+")
_ADDRESS = r"https?://[\w-]+(?:\.[\w-]+)+/[^\s<>\"]*[^\s<>\".,;:!?')\]]"
_ADDRESS_OR_USERNAME = re.compile(f"{_ADDRESS}|{_USERNAME.pattern}")
_INERT_AT = "＠"


@dataclass(frozen=True)
class Formatted:
    text: str
    entities: list[dict[str, Any]]


def formatted(segments: Sequence[Segment], *, markdown: bool) -> Formatted:
    """The richest form that Telegram can take. A @username is set as code, where it alerts nobody."""
    for as_markdown in dict.fromkeys((markdown, False)):
        form = _assemble([*_guarded(_runs(segments, as_markdown))])
        if form.text.strip() and _units(form.text) <= MAX_LENGTH and len(form.entities) <= MAX_ENTITIES:
            return form
    return plain(segments)


def plain(segments: Sequence[Segment]) -> Formatted:
    """As it was written, with no entity at all."""
    return _assemble([("".join(text for text, _ in _runs(segments, markdown=False)), ())])


def _runs(segments: Sequence[Segment], markdown: bool) -> list[Run]:
    runs: list[Run] = []
    for segment in segments:
        if isinstance(segment, Mention):
            user = segment.user_id
            marks = (Mark("text_mention", {"user": {"id": int(user)}}),) if user.isdecimal() else ()
            runs.append((segment.name.strip() or user, marks))
        elif isinstance(segment, Text) and markdown and (text := segment.text).strip():
            before, after = text[: -len(text.lstrip())] * bool(runs), text[len(text.rstrip()) :]
            runs += [
                (before, ()),
                *runs_of(text.lstrip() if runs else text),
                (after * (segment is not segments[-1]), ()),
            ]
        elif isinstance(segment, Text):
            runs.append((segment.text, ()))
    return runs


def _guarded(runs: Sequence[Run]) -> Iterator[Run]:
    for text, marks in runs:
        done = 0
        if not any(mark.type in ("code", "pre", "text_link", "text_mention") for mark in marks):
            for found in _ADDRESS_OR_USERNAME.finditer(text):
                if _USERNAME.search(words := found[0]):
                    link = *marks, Mark("text_link", {"url": words})  # so that it still leads there, once defused
                    yield text[done : found.start()], marks
                    yield words, verbatim(Mark("code"), marks) if words.startswith("@") else link
                    done = found.end()
        yield text[done:], marks


def _assemble(runs: Sequence[Run]) -> Formatted:
    entities: list[dict[str, Any]] = []
    going: dict[Mark, dict[str, Any]] = {}
    offset, in_code = 0, []
    for text, marks in runs:
        if not text:
            continue
        going = {mark: going.get(mark) or {"type": mark.type, "offset": offset, **mark.fields} for mark in marks}
        entities += [entity for entity in going.values() if "length" not in entity]
        offset += _units(text)
        for entity in going.values():
            entity["length"] = offset - entity["offset"]
        in_code += [any(mark.type in ("code", "pre") for mark in marks)] * len(text)

    def defuse(found: re.Match[str]) -> str:
        """What code could not cover: a name in a link, or one that is put together from several runs."""
        return found[0] if in_code[found.start()] else _INERT_AT + found[0][1:]

    return Formatted(_USERNAME.sub(defuse, "".join(text for text, _ in runs)), entities)


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
