"""Getting the words, or the JSON value, out of an answer that may hold more."""

import json
import re
from contextlib import suppress
from typing import Any

import pydantic_core

from hubbub.plugins.models.tool_protocol import dialect
from hubbub.plugins.models.tool_protocol.reading import loads
from hubbub.plugins.models.tool_protocol.shapes import Misfit, Shape
from hubbub.schemas import well_formed

_REPLY = re.compile(r'\s*+\{\s*+"reply"\s*+:\s*+(?=")')
_FENCED = re.compile(r"```\w*+(.*?)```", re.DOTALL)


def reply_in(text: str) -> str | None:
    """The reply in an envelope of `json` mode, even one that is unfinished. None for anything else."""
    if '"reply"' not in text and "'reply'" not in text and '"tool_calls"' not in text:
        return None
    try:
        value = loads(text)
    except ValueError:
        return reply_so_far(text)
    if not isinstance(value, dict) or value.get("tool_calls") or not value.keys() <= {"reply", "tool_calls"}:
        return None
    reply = value.get("reply", "")
    return well_formed(reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False))


def reply_so_far(text: str) -> str | None:
    if start := _REPLY.match(text):
        with suppress(ValueError):
            rest = text[start.end() :].replace("\n", "\\n")
            return str(pydantic_core.from_json(f"[{rest}", allow_partial="trailing-strings")[0])
    return None


def value_in(raw: str, cleaned: str, shape: Shape) -> Any:
    """The first reading that fits. Raises `Misfit`, with the fault of the first that is JSON at all."""
    try:
        value = json.loads(raw)  # cleaning would take markup out of its strings
    except (ValueError, RecursionError):
        pass
    else:
        with suppress(RecursionError):
            return shape.fitted(value)
    spans = sorted((cleaned.find(left), cleaned.rfind(right) + 1) for left, right in ("{}", "[]") if left in cleaned)
    unreadable, misfit = None, None
    for text in (cleaned, *_FENCED.findall(cleaned)[-1:], *(cleaned[start:end] for start, end in spans[:1])):
        try:
            return shape.fitted(loads(text))
        except Misfit as error:
            misfit = misfit or error
        except ValueError as error:
            unreadable = unreadable or error
    if cleaned and not misfit and {"string", "boolean"} & set(dialect.kinds(shape.schema) or ["string"]):
        with suppress(Misfit):
            return shape.fitted(cleaned)
    raise misfit or Misfit(f"it is not JSON ({unreadable})")
