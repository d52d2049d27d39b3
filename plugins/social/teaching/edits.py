"""Edits of a character: what they do, and which are valid."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from msgspec.structs import replace

from hubbub.plugins.social.teaching.settings import Config, Part
from hubbub.schemas import Character, Example, InputError, Lore, Value, safe_name

MAX_EDITS = 10
MAX_TEXT = 1000
MAX_KEYWORDS = 10
NAME_LENGTHS = range(2, 33)

_EDGE = r"(?!(?<=[a-z])[a-z])"  # not inside a word, in a script that has words


class Edit(Value, frozen=True, kw_only=True):
    action: Literal["add", "remove"]
    part: Part
    text: str
    """Of an example, what the user says."""
    reply: str = ""
    keywords: tuple[str, ...] = ()

    def __str__(self) -> str:
        keywords = f" [{', '.join(self.keywords)}]" if self.keywords else ""
        reply = f" → {self.reply}" if self.reply else ""
        return f"{'+' if self.action == 'add' else '-'} {self.part}{keywords}: {self.text}{reply}"

    def tidied(self) -> "Edit":
        """On one line, and without what its part has no use for."""
        adds = self.action == "add"
        keywords = [*filter(None, map(_line, self.keywords))] if adds and self.part == "lore" else []
        reply = _line(self.reply) if adds and self.part == "examples" else ""
        return replace(self, text=_line(self.text), reply=reply, keywords=tuple(dict.fromkeys(keywords)))


def applied(character: Character, edit: Edit) -> Character:
    """To remove what is not there changes nothing, so a patch outlives edits of the file and undoing of others."""
    adds = edit.action == "add"

    def differs(text: str) -> bool:
        return _line(text).casefold() != edit.text.casefold()

    match edit.part:
        case "names":
            return replace(character, names=(*[edit.text] * adds, *filter(differs, character.names)))
        case "voice":
            return replace(character, voice=(*filter(differs, character.voice), *[edit.text] * adds))
        case "examples":
            others = (example for example in character.examples if differs(example.user))
            return replace(character, examples=(*others, *[Example(user=edit.text, reply=edit.reply)] * adds))
        case "lore":
            entries = (entry for entry in character.lore if differs(entry.text))
            return replace(character, lore=(*entries, *[Lore(keywords=edit.keywords, text=edit.text)] * adds))
    if adds:
        description = "\n".join([*filter(differs, character.description.splitlines()), edit.text])
    else:
        words = r"\s+".join(map(re.escape, edit.text.split()))
        description = re.sub(rf"(?i){_EDGE}{words}{_EDGE} ?", "", character.description)
    return replace(character, description=description.strip())


def checked(character: Character, edits: Sequence[Edit], config: Config, taken: Collection[str]) -> None:
    """Raises `InputError`. `taken` are the other agents' names."""
    if len(edits) > MAX_EDITS:
        raise InputError(f"a lesson can make {MAX_EDITS} changes")
    before = character
    for edit in edits:
        if problem := _problem(edit, config, taken):
            raise InputError(problem)
        if (changed := applied(character, edit)) == character and edit.action == "remove":
            raise InputError(f"its {edit.part} has no {edit.text!r} to remove")
        character = changed
    if character == before:
        raise InputError("the character is like that already")
    if _size(character) > max(config.max_characters, _size(before)):
        raise InputError(
            f"the character would have more than {config.max_characters} characters. Remove something first"
        )


def _problem(edit: Edit, config: Config, taken: Collection[str]) -> str:
    if edit.part not in config.parts:
        return f"its {edit.part} cannot be taught"
    if not edit.text or any(len(text) > MAX_TEXT for text in (edit.text, edit.reply, *edit.keywords)):
        return f"each text needs 1 to {MAX_TEXT} characters"
    if edit.action == "remove":
        return ""
    if edit.part == "names" and (len(edit.text) not in NAME_LENGTHS or safe_name(edit.text) != edit.text):
        return f"a name has {NAME_LENGTHS[0]} to {NAME_LENGTHS[-1]} characters, and no brackets or colons"
    if edit.part == "names" and edit.text.casefold() in map(str.casefold, taken):
        return "another agent has that name"
    if edit.part == "examples" and not edit.reply:
        return "an example needs a reply"
    if edit.part == "lore" and not 0 < len(edit.keywords) <= MAX_KEYWORDS:
        return f"lore needs 1 to {MAX_KEYWORDS} keywords"
    return ""


def _size(character: Character) -> int:
    """Of what every prompt holds. Lore has a budget of its own."""
    examples = (example.user + example.reply for example in character.examples)
    return sum(map(len, (*character.names, character.description, *character.voice, *examples)))


def _line(text: str) -> str:
    return " ".join(text.split())
