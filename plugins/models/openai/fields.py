"""Fields that only the provider knows, put together from their deltas."""

import re
from collections.abc import Container, Mapping
from itertools import groupby
from typing import Any

_PROSE = re.compile(r"(reasoning|thinking|thought|text|content|summary)$")


class ProviderFields:
    def __init__(self) -> None:
        self._pieces: dict[str, list[Any]] = {}

    def add(self, delta: Mapping[str, Any], known: Container[str] = ()) -> bool:
        """Keep all but the known fields, and tell whether any held something new."""
        news = False
        for name, value in delta.items():
            if value is not None and name not in known:
                pieces = self._pieces.setdefault(name, [])
                news = news or bool(value and (not pieces or value != pieces[-1]))
                pieces.append(value)
        return news

    def result(self) -> dict[str, Any]:
        return {name: _join(name, pieces) for name, pieces in self._pieces.items()}


def _join(name: str, pieces: list[Any]) -> Any:
    last = pieces[-1]
    if len(pieces) == 1 or any(type(piece) is not type(last) for piece in pieces):
        return last
    if isinstance(last, str):
        is_label = len(set(pieces) - {""}) == 1 and not _PROSE.search(name)  # sent again with each delta
        return max(pieces) if is_label else "".join(pieces)
    if isinstance(last, dict):
        fields = ProviderFields()
        for piece in pieces:
            fields.add(piece)
        return fields.result()
    if isinstance(last, list):
        return [_join(name, list(run)) for _, run in groupby((item for piece in pieces for item in piece), _block)]
    return last


def _block(item: Any) -> object:
    """List items in a row with one index, type and id are pieces of one block."""
    return (item["index"], item.get("type"), item.get("id")) if isinstance(item, dict) and "index" in item else object()
