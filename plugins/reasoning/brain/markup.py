"""Keeping a model's reasoning and tool markup out of what people see."""

import re

_HIDDEN = ("think", "thinking", "thought", "reasoning", "tool_call", "tool_calls", "function_call", "tool_response")
_TAGS = [f"<{slash}{name}>" for name in _HIDDEN for slash in ("", "/")]
_MARK = re.compile(rf"<(?P<closing>/?)(?P<name>{'|'.join(_HIDDEN)})>|(?P<ticks>`+|~~~+)|\n", re.IGNORECASE)
_REASONING = _HIDDEN[:4]


def visible(raw: str, *, finished: bool = True) -> tuple[str, bool]:
    """The text to show, and whether it began inside reasoning, with only a closing tag to tell.

    A tag that is never closed hides the rest. Tags in code are examples, and stay. Unless `finished`,
    an ending that may be the start of a tag is held back.
    """
    if "<" not in raw:
        return raw.strip(), False
    shown: list[str] = []
    start, hiding, code, began_inside = 0, "", "", False
    unpaired = -1  # the end of a line on which a lone backtick opened no span
    for mark in _MARK.finditer(raw):
        name, ticks = (mark["name"] or "").lower(), mark["ticks"]
        if hiding:
            if mark["closing"] and name == hiding:
                start, hiding = mark.end(), ""
        elif code:
            if ticks == code or (ticks and len(code) > 2 and ticks.startswith(code)):
                code = ""
        elif ticks and mark.start() > unpaired:
            line_end = len(raw) if (found := raw.find("\n", mark.end())) < 0 else found
            if len(ticks) > 2 or re.compile(f"(?<!`){ticks}(?!`)").search(raw, mark.end(), line_end):
                code = ticks
            else:
                unpaired = line_end
        elif name:
            shown.append(raw[start : mark.start()])
            start, hiding = mark.end(), "" if mark["closing"] else name
            if mark["closing"] and name in _REASONING:
                shown, began_inside = [], True
    rest = "" if hiding else raw[start:]
    if not code and (cut := rest.rfind("<")) >= 0 and any(tag.startswith(rest[cut:].lower()) for tag in _TAGS):
        rest = rest[:cut] if not finished or len(rest) - cut > 3 else rest
    return ("".join(shown) + rest).strip(), began_inside
