"""Tool calls from their deltas, however loosely a server uses ids, names and indexes."""

import json
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from hubbub.plugins.models.common import is_json_object, mended
from hubbub.plugins.models.openai.fields import ProviderFields
from hubbub.schemas import ToolCall, well_formed

MAX_CALLS = 1024

_KNOWN = frozenset({"id", "index", "type", "function"})


@dataclass
class _Call:
    """A call so far, or one delta of it."""

    id: str
    index: object
    name: str
    arguments: str
    extra: ProviderFields = field(default_factory=ProviderFields)


class Calls:
    def __init__(self, offered: Collection[str]) -> None:
        self._offered = offered
        self._calls: list[_Call] = []

    def add(self, delta: Mapping[str, Any], *, whole: bool = False) -> bool:
        """Take a delta or a whole call, and tell whether it held anything."""
        piece = _read(delta)
        call = None if whole else self._addressed(piece)
        if call is not None and not self._begins_another(call, piece):
            _extend(call, piece)
        elif len(self._calls) < MAX_CALLS:
            piece.name = piece.name or (call.name if call else "")
            self._calls.append(call := piece)
        else:
            raise ValueError(f"more than {MAX_CALLS} tool calls")
        call.extra.add(delta, _KNOWN)
        return bool(piece.name or piece.arguments)

    def result(self) -> tuple[ToolCall, ...]:
        made: dict[str, ToolCall] = {}
        for call in self._calls:
            if call.name or call.arguments:
                call_id = call.id if call.id and call.id not in made else f"call_{os.urandom(12).hex()}"
                made[call_id] = ToolCall(
                    id=call_id,
                    name=well_formed(call.name),
                    arguments=well_formed(call.arguments),
                    provider_fields=mended(call.extra.result()),
                )
        return tuple(made.values())

    def _addressed(self, piece: _Call) -> _Call | None:
        """The latest call that a delta may belong to."""
        by_id = [call for call in self._calls if piece.id and call.id == piece.id]
        by_index = [call for call in by_id or self._calls if piece.index is not None and call.index == piece.index]
        if by_index or not self._calls:
            return by_index[-1] if by_index else None
        last = (by_id or self._calls)[-1]
        if piece.index is None or last.index is None:
            return last
        # An index not seen before opens a call, unless the server merely counts its deltas.
        opens = piece.name or (not by_id and (piece.id or is_json_object(last.arguments)))
        return None if opens else last

    def _begins_another(self, call: _Call, piece: _Call) -> bool:
        new_id = bool(call.id and piece.id and call.id != piece.id)
        new_name = bool(call.name and piece.name and call.name != piece.name)
        opens_object = piece.arguments.lstrip().startswith("{")
        if not call.arguments:
            if new_name and not new_id:  # the rest of a name, or a call after one with no arguments
                longer = call.name + piece.name
                return call.name in self._offered and not any(name.startswith(longer) for name in self._offered)
            return new_name or (new_id and bool(piece.name) and (opens_object or not piece.arguments))
        if new_name:
            return True
        if not (opens_object or (new_id and piece.name)) or not is_json_object(call.arguments):
            return new_id and bool(piece.name) and not piece.arguments
        return not _restates(call, piece)


def _restates(call: _Call, piece: _Call) -> bool:
    """Whether a delta gives the arguments afresh: after a placeholder, or once more at the end."""
    if piece.id and piece.id != call.id:
        return False
    if call.arguments == "{}" and not piece.name:
        return piece.arguments.lstrip().startswith("{")
    return bool(piece.id) and piece.arguments == call.arguments and is_json_object(call.arguments)


def _extend(call: _Call, piece: _Call) -> None:
    call.id = call.id or piece.id
    call.name = piece.name if piece.name.startswith(call.name) else call.name + piece.name
    call.arguments = piece.arguments if _restates(call, piece) else call.arguments + piece.arguments


def _read(delta: Mapping[str, Any]) -> _Call:
    function = delta["function"] if isinstance(delta.get("function"), dict) else {}
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
    call_id = well_formed(str(delta.get("id") or ""))
    return _Call(call_id, delta.get("index"), str(function.get("name") or ""), arguments)
