"""Reading a model's text, whole or as a stream."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hubbub.plugins.models.tool_protocol.reading.calls import ReadCall
from hubbub.schemas import ToolSpec

_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.S)


@dataclass(frozen=True)
class Reading:
    text: str
    calls: tuple[ReadCall, ...]
    began_in_reasoning: bool


def loads(text: str) -> Any:
    return json.loads(text.strip().removeprefix("```json").strip("`"))


def read(raw: str, tools: Mapping[str, ToolSpec], *, truncated: bool = False) -> Reading:
    raw = re.sub(r"(?s)<think>.*?(?:</think>|\Z)", "", raw)
    _, closed, raw = raw.rpartition("</think>")
    calls = []
    for body in _CALL.findall(raw):
        try:
            call = loads(body)
            calls.append(ReadCall(call["name"], dict(call.get("arguments", {}))))
        except (ValueError, TypeError, KeyError) as error:
            calls.append(ReadCall("", {}, str(error)))
    return Reading(_CALL.sub("", raw).strip(), tuple(calls), bool(closed))


class Reader:
    def __init__(self, tools: Mapping[str, ToolSpec]) -> None:
        self._tools, self._raw, self.began_in_reasoning = tools, "", False

    def feed(self, piece: str) -> None:
        self._raw += piece
        self.began_in_reasoning = self.finish().began_in_reasoning

    def shown(self) -> str:
        return self.finish().text.partition("<")[0].strip()

    def finish(self, *, truncated: bool = False) -> Reading:
        return read(self._raw, self._tools, truncated=truncated)
