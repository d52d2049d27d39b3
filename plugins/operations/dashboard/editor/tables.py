"""Changing a TOML text as little as will do. Comments, order and spelling stay."""

import json
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from difflib import SequenceMatcher
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Array, InlineTable

from hubbub.schemas import InputError

Path = tuple[str | int, ...]
Tables = dict[str, Any]


def parse(text: str) -> Tables:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the file is not valid TOML: {error}.") from None


def at(tables: object, path: Iterable[str | int]) -> Any:
    """None if nothing is there."""
    for key in path:
        known = tables if isinstance(tables, dict) else range(len(tables)) if isinstance(tables, list) else ()
        tables = tables[key] if key in known else None  # type: ignore[index]
    return tables


def changed(tables: Tables, changes: Iterable[tuple[Sequence[str], object]]) -> Tables:
    """A copy with these values. None removes a key."""
    tables = deepcopy(tables)
    for (*outer, last), value in changes:
        holder = tables
        for key in outer:
            if not isinstance(holder.get(key), dict) and value is not None:
                holder[key] = {}
            holder = found if isinstance(found := holder.get(key), dict) else {}
        if value is None:
            holder.pop(last, None)
        else:
            holder[last] = value
    return tables


def rewritten(text: str, wanted: Tables) -> str:
    """The result is read back, since a file that meant something else would be worse than none saved."""
    try:
        _match_table(document := tomlkit.parse(text), parse(text), wanted)
        if _canonical(parse(result := tomlkit.dumps(document))) == _canonical(wanted):
            return result
    except (TOMLKitError, InputError, TypeError, ValueError):
        pass
    raise InputError("this change cannot be written into the file as it is laid out. Make it by hand.")


def _match_table(table: Any, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    for key in old.keys() - new.keys():
        del table[key]
    for key, value in new.items():
        if key in old:
            _match(table, key, old[key], value)
        else:
            table[key] = _item(value, inline=isinstance(table, InlineTable))


def _match(holder: Any, key: str | int, old: object, new: object) -> None:
    if _canonical(old) == _canonical(new):
        return
    if isinstance(old, dict) and isinstance(new, dict) and new:
        _match_table(holder[key], old, new)
    elif isinstance(old, list) and isinstance(new, list) and new:
        _match_list(holder[key], old, new)
    else:
        holder[key] = _item(new, inline=isinstance(holder, InlineTable | Array))


def _match_list(items: Any, old: Sequence[object], new: Sequence[object]) -> None:
    matcher = SequenceMatcher(None, [*map(_canonical, old)], [*map(_canonical, new)], autojunk=False)
    for _, start, end, first, last in reversed(matcher.get_opcodes()):
        paired = min(end - start, last - first)
        for place in reversed(range(start + paired, end)):
            del items[place]
        for offset in range(paired):
            _match(items, start + offset, old[start + offset], new[first + offset])
        for offset in range(paired, last - first):
            items.insert(start + offset, _item(new[first + offset], inline=not isinstance(items, AoT)))


def _item(value: Any, *, inline: bool) -> Any:
    if isinstance(value, dict):
        only_tables = bool(value) and all(isinstance(inner, dict) for inner in value.values())
        table = tomlkit.inline_table() if inline else tomlkit.table(only_tables)
        table.update({key: _item(inner, inline=inline) for key, inner in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(_item(inner, inline=True) for inner in value)
        return array.multiline(any(isinstance(inner, dict) for inner in value) and not inline)
    if isinstance(value, str) and "\n" in value.strip() and "\r" not in value and value[0] != "\n" and not inline:
        return tomlkit.string(value, multiline=True)
    return value


def _canonical(value: object) -> str:
    """A browser cannot tell 1.0 from 1, nor a date from its text."""
    return json.dumps(json.loads(json.dumps(value, default=str), parse_float=_number), sort_keys=True)


def _number(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number
