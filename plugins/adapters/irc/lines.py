"""The wire format: one line, read or written."""

import re
import string
from collections.abc import Mapping
from dataclasses import dataclass, field

MAX_BYTES = 512  # with the line break, and without tags

NICK = re.compile(r"[^\x00-\x20\x7f,*?!@.:#&$+%~][^\x00-\x20\x7f,*?!@.]{0,63}")
"""What is safe to write to as one person: never a channel, a mask or a list."""

_LINE = re.compile(r"(?:@(?P<tags>\S*) +)?(?::(?P<source>[^ ]*) +)?(?P<command>\w+)(?P<rest> .*)?", re.ASCII)
_ESCAPES = {":": ";", "s": " ", "r": "\r", "n": "\n"}
_LOWER = {
    name: str.maketrans(string.ascii_uppercase + upper, string.ascii_lowercase + lower)
    for name, upper, lower in [("ascii", "", ""), ("rfc1459", "[]\\^", "{}|~"), ("rfc1459-strict", "[]\\", "{}|")]
}


@dataclass(frozen=True)
class Line:
    command: str
    params: tuple[str, ...] = ()
    source: str = ""
    tags: Mapping[str, str] = field(default_factory=dict)

    @property
    def nick(self) -> str:
        return self.source.partition("!")[0]

    @property
    def mask(self) -> str:
        """`user@host`. Empty if a server wrote the line."""
        return self.source.partition("!")[2]

    @property
    def last(self) -> str:
        return self.params[-1] if self.params else ""

    @property
    def is_error(self) -> bool:
        return self.command == "FAIL" or (self.command.isdigit() and self.command[0] in "45")

    def param(self, index: int) -> str:
        return self.params[index] if index < len(self.params) else ""


def parse(raw: bytes) -> Line | None:
    if not (found := _LINE.fullmatch(_decoded(raw.rstrip(b"\r\n")))):
        return None
    middle, colon, trailing = (found["rest"] or "").partition(" :")
    params = (*filter(None, middle.split(" ")), *[trailing] * bool(colon))
    pairs = (tag.partition("=") for tag in (found["tags"] or "").split(";") if tag)
    tags = {key: re.sub(r"\\(.?)", lambda m: _ESCAPES.get(m[1], m[1]), value) for key, _, value in pairs}
    return Line(found["command"].upper(), params, found["source"] or "", tags)


def compose(command: str, *params: str) -> bytes:
    """Everything that is written comes through here, so that no value can add a parameter or a line."""
    *middle, last = params
    line = " ".join([command, *middle, f":{last}"]).encode()
    if re.search(rb"[\0\r\n]", line) or any(not each or " " in each or each[0] == ":" for each in middle):
        raise ValueError(f"a parameter of {command} would change the line's meaning")
    return line + b"\r\n"


def fold(name: str, mapping: str = "ascii") -> str:
    """In lower case, as the server's CASEMAPPING has it. Names that it tells apart must stay apart."""
    return name.translate(_LOWER.get(mapping, _LOWER["ascii"]))


def _decoded(raw: bytes) -> str:
    """UTF-8, even if the server cut a character in two; or else what old clients write."""
    return raw.decode("cp1252", "replace") if raw.decode(errors="ignore").isascii() else raw.decode(errors="replace")
