"""Which keys of a config file changed, told from salted digests so that no value is kept."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

_BARE = re.compile(r"[\w-]+")


def digests(document: Mapping[str, Any], salt: str) -> dict[str, str]:
    """By dotted key. A list is one value."""
    return {
        key: hashlib.sha256(json.dumps([salt, key, value], sort_keys=True, default=str).encode()).hexdigest()[:16]
        for key, value in _leaves(document, "")
    }


def _leaves(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        key = prefix + (name if _BARE.fullmatch(name) else json.dumps(name, ensure_ascii=False))
        yield from _leaves(value, f"{key}.") if isinstance(value, dict) and value else [(key, value)]


def difference(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    groups = {
        "added": new.keys() - old.keys(),
        "changed": {key for key in old.keys() & new.keys() if old[key] != new[key]},
        "removed": old.keys() - new.keys(),
    }
    return "; ".join(f"{verb} {', '.join(sorted(keys))}" for verb, keys in groups.items() if keys)
