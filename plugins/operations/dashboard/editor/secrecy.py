"""Which values of a config are secret, and keeping them from the browser."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from hubbub.kernel import redact
from hubbub.plugins.operations.dashboard.editor.forms import Schema, branches, within
from hubbub.plugins.operations.dashboard.editor.tables import Path, Tables, at, parse, rewritten
from hubbub.schemas import InputError

KEPT = "$kept"
"""The one key of what stands for a secret. Its value is the secret's path."""
STARS = "***"

_SECRET_NAME = re.compile(r"(^|[_-]|api)(keys?|tokens?|secret|passw(or)?d|headers|env|proxy|dsn)$", re.IGNORECASE)
_ASSIGNED_IN_COMMENT = re.compile(r"""((?:^|\s)#(?:[^=\n"']|"[\w-]+")*=)(?! *\"\$\{\w+\}\"$).*""", re.MULTILINE)
_WITH_LOGIN = re.compile(r"\w+://(?:[^/\s]*@|\S*[?&_](?:token|key|password)=)\S*")
_REFERENCE = re.compile(r"(?:\w+ )?\$\{\w+\}")


def mapped(value: Any, change: Callable[[Path, Any], Any], path: Path = ()) -> Any:
    """A copy in which each text, and each stand-in for one, has passed `change`."""
    if isinstance(value, dict) and KEPT not in value:
        return {key: mapped(item, change, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [mapped(item, change, (*path, place)) for place, item in enumerate(value)]
    return change(path, value) if isinstance(value, str | dict) else value


@dataclass(frozen=True)
class Secrecy:
    schema_for: Callable[[str | None], Schema | None]
    """That of an instance's table, if its plugin is loaded; or with None, of the file."""

    def hides(self, path: Path, text: str) -> bool:
        """By its model; or where that is silent, by its name. An address with a login is secret anywhere."""
        if not text or _REFERENCE.fullmatch(text):
            return False
        if _WITH_LOGIN.fullmatch(text):
            return True
        instance, keys = instance_at(path)
        root = self.schema_for(instance) or {}
        schemas = [root]
        for key in keys:
            schemas = [inner for each in _opened(schemas, root) if (inner := within(each, key))]
        if typed := [each for each in _opened(schemas, root) if each.get("type") == "string"]:
            return any(each.get("format") == "password" for each in typed)
        return any(_SECRET_NAME.search(str(key)) for key in keys)

    def masked(self, tables: Tables) -> Tables:
        hidden: Tables = mapped(tables, lambda path, text: {KEPT: path} if self.hides(path, str(text)) else text)
        return hidden

    def unmasked(self, tables: Tables, old: Tables) -> Tables:
        """A secret may move within its list. Anywhere else it might be shown."""

        def restore(path: Path, value: Any) -> Any:
            if isinstance(value, str):
                return value
            source = tuple(value[KEPT]) if isinstance(value[KEPT], list) else ()
            if _names(source) != _names(path) or not isinstance(kept := at(old, source), str):
                raise InputError(f"{'.'.join(_names(path))}: type this secret again.")
            return kept

        whole: Tables = mapped(tables, restore)
        return whole

    def starred(self, text: str) -> str:
        """A file's text, fit to be shown. Its comments may hold old secrets, so nothing assigned there is shown."""
        tables = mapped(parse(text), lambda path, value: STARS if self.hides(path, str(value)) else value)
        return redact(_ASSIGNED_IN_COMMENT.sub(rf"\1 {STARS}", rewritten(text, tables)))


def instance_at(path: Path) -> tuple[str | None, Path]:
    """The instance in whose table a path lies, and the rest of the path."""
    with suppress(IndexError):
        if path[0] == "plugins":
            return str(path[1]), path[2:]
        if (path[0], path[2]) == ("agents", "settings"):
            return str(path[3]), path[4:]
    return None, path


def _opened(schemas: list[Schema], root: Schema) -> Iterator[Schema]:
    for each in (branch for schema in schemas for branch in branches(schema, root)):
        yield each
        yield from branches(each["items"], root) if isinstance(each.get("items"), dict) else ()


def _names(path: Path) -> list[str]:
    return [key for key in path if isinstance(key, str)]
