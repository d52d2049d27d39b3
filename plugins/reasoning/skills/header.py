"""The header of a SKILL.md. It is YAML where it can be read so; where not, each key is read as its author meant it."""

import re
import textwrap
from dataclasses import dataclass
from typing import Any

from hubbub.plugins.common.yamlguard import check_shape
from hubbub.plugins.reasoning.skills.text import SkillError
from hubbub.schemas import well_formed

MAX_HEADER = 64_000
MAX_NAME = 128

_OPENING = re.compile(r"(?:\s|<!--(?:(?!-->).)*+-->|#[^\n]*+\n|```\w*+\n)*+-{3,}[^\S\n]*\n", re.DOTALL)
_CLOSING = re.compile(r"^(?:-{3,}|\.{3})[^\S\n]*$", re.MULTILINE)
_INDENTED_CLOSING = re.compile(r"^[ \t]++---[ \t]*$", re.MULTILINE)
# A Markdown formatter that knows no headers makes one into a rule and a heading.
_FLATTENED = re.compile(r"[_-]{3,}\n\n## (name: .*)")
_FLAT_KEY = re.compile(r" (?=(?:description|license|compatibility|metadata|allowed-tools|version): )")
_KEY = re.compile(
    r"""^["']?(?:(?P<known>name|description)["']?[^\S\n]*[:：]|(?P<other>[a-z_][\w.-]*)["']?[ \t]*:(?=\s|$))""",
    re.MULTILINE | re.IGNORECASE | re.ASCII,
)
_BLOCK = re.compile(r"([|>])[+\d-]{0,2}(?:[ \t]+#.*)?(?:\s|$)")
_COMMENT = re.compile(r"(?:^|[ \t])#(?:[ \t].*)?$|^#.*", re.MULTILINE)
_QUOTED_WORDS = re.compile(r'"[^"]*[^\s"\\]"[\s,]')
_PAIRS = {'"': '"', "'": "'", "“": "”", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Header:
    name: str
    """Empty if it has none."""
    description: str
    body: str
    tools: str = ""
    """The YAML of its `tools` key, unread."""


def parse(text: str) -> Header:
    """Keys are read one by one, so that a slip in one that we do not need costs nothing."""
    if not text.strip():
        raise SkillError("the file is empty")
    head, body = _split(text)
    entries = _entries(head)
    name, description = (_text_of(key, entries, head) for key in ("name", "description"))
    if not description:
        raise SkillError("its header has no `description`. Say there what the skill does, and when to use it")
    if len(name := " ".join(name.split())) > MAX_NAME or not name.isprintable():
        raise SkillError(f"its `name` should be up to {MAX_NAME} printable characters")
    return Header(name, description, body.strip("\n"), entries.get("tools", ""))


def load(source: str, *, typed: bool = False) -> Any:
    """Raises `ValueError`. Unless `typed`, scalars stay text, so that `name: 2048` and `no` are what they say."""
    import yaml

    try:
        check_shape(source, aliases=not typed)
        return yaml.load(source, yaml.SafeLoader if typed else yaml.BaseLoader)
    except (yaml.YAMLError, OverflowError, LookupError, AttributeError) as error:
        raise ValueError(getattr(error, "problem", None) or "it is not YAML") from None


def _split(text: str) -> tuple[str, str]:
    if flat := _FLATTENED.match(text, endpos=MAX_HEADER):
        return _FLAT_KEY.sub("\n", flat[1]), text[flat.end() :]
    if not (opening := _OPENING.match(text)):
        raise SkillError("it has no header. Start it with `name:` and `description:` between two lines of ---")
    span = opening.end(), opening.end() + MAX_HEADER
    if not (closing := _CLOSING.search(text, *span) or _INDENTED_CLOSING.search(text, *span)):
        raise SkillError(f"its header has no closing line of --- within {MAX_HEADER:,} characters")
    head = "".join(f"{line.rstrip()}\n" for line in text[opening.end() : closing.start()].split("\n"))
    return textwrap.dedent(head), text[closing.end() :]


def _entries(head: str) -> dict[str, str]:
    """What follows each key that starts a line."""
    keys = list(_KEY.finditer(head))
    ends = [key.start() for key in keys[1:]]
    pairs = zip(keys, [*ends, len(head)], strict=False)
    return {(key["known"] or key["other"]).lower(): head[key.end() : end] for key, end in pairs}


def _text_of(key: str, entries: dict[str, str], head: str) -> str:
    written = entries.get(key, "")
    start = written.lstrip()[:1]
    # The second try is for what needs the whole: an alias, JSON, or a quotation with a line like a key in it.
    for source in [f"{key}: {written}"] * bool(start) + [head] * (start in ("", '"', "'", "*")):
        try:
            found = load(source)
        except ValueError:
            continue
        value = found.get(key, "") if isinstance(found, dict) else ""
        if isinstance(value, str) and not _cut_at_a_tag(written):
            return "" if written.strip() in ("~", "null") else _whole(value).strip()
        if key == "name" and not isinstance(value, str):
            raise SkillError("its `name` should be text, not a list or a mapping")
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return ", ".join(map(_whole, value))
    return _as_meant(key, written.strip())


def _cut_at_a_tag(written: str) -> bool:
    """YAML ends a bare text at ` #general` or ` #12`, which nobody means as a comment."""
    return written.lstrip()[:1] not in "\"'|>#" and bool(re.search(r"[ \t]#[^\s#]", _COMMENT.sub("", written)))


def _whole(text: str) -> str:
    """JSON writes an emoji as two escapes, which YAML leaves apart."""
    return well_formed(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _as_meant(key: str, written: str) -> str:
    if block := _BLOCK.match(written):
        lines = [line.strip() for line in written[block.end() :].strip().split("\n")]
        return ("\n" if block[1] == "|" else " ").join(lines)
    if (closer := _PAIRS.get(written[:1])) and closer not in written[1:]:
        raise SkillError(f"its `{key}` opens with {written[0]} and never closes it")
    if closer and closer not in "]}" and written.endswith(closer) and not _QUOTED_WORDS.match(written):
        return " ".join(written[1:-1].replace(f"\\{closer}", closer).replace("''", "'").split())
    return " ".join(_COMMENT.sub("", written).split())
