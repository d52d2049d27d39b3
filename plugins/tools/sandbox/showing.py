"""A call as text that hides nothing from its reader."""

import json
import re

_NOT_PLAIN = re.compile(r"[^ -~]")
# Unicode counts these as letters, marks or symbols, but they are drawn as nothing.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U000e0100-\U000e01ef]"
)


def visible(text: str) -> str:
    """Control, bidi and invisible characters, and odd spaces, become JSON's escapes."""
    return _NOT_PLAIN.sub(_escaped, text)


def _escaped(found: re.Match[str]) -> str:
    sign = found[0]
    return sign if sign.isprintable() and not _BLANK.match(sign) else json.dumps(sign)[1:-1]


def as_json(value: object) -> str:
    """One line that reads back as exactly `value`, and cannot close a code fence."""
    return visible(json.dumps(value, ensure_ascii=False, default=str)).replace("```", r"\u0060" * 3)
