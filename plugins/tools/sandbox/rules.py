"""Rules, and the permission that they give a call. The last rule that matches wins."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import PositiveFloat

from hubbub.kernel import Settings

Permission = Literal["allow", "ask", "deny"]

_STRICTNESS = ("allow", "ask", "deny")
_GLOB = re.compile(r"\*\*/|\*\*|\*|\?|[^*?]+")
_CHAINING = re.compile(r"[;&|<>`\n\r]|\$\(")


class Rule(Settings):
    permission: Permission
    action: str | None = None
    tool: str | None = None
    pattern: str | None = None

    def covers(self, tool: str, action: str | None) -> bool:
        """A tool that declares no action is covered only by a rule that names it."""
        if action is None:
            return self.tool == tool and self.action is None
        return self.action in (None, action) and self.tool in (None, tool)

    def matches(self, action: str | None, target: str | None) -> bool:
        if self.pattern is None:
            return True
        if target is None or (self.permission == "allow" and action == "cmd_exec" and _CHAINING.search(target)):
            return False
        return bool(_compiled(self.pattern, slashes=action != "cmd_exec").fullmatch(target))


class Config(Settings):
    default: Permission = "ask"
    rules: tuple[Rule, ...] = ()
    approval_seconds: PositiveFloat = 600


def permission(config: Config, tool: str, action: str | None, targets: Sequence[str]) -> Permission:
    """Each target is judged by itself, and the strictest verdict holds."""
    rules = [rule for rule in reversed(config.rules) if rule.covers(tool, action)]
    each: Sequence[str | None] = [*targets] or [None]
    verdicts = (
        next((rule.permission for rule in rules if rule.matches(action, target)), config.default) for target in each
    )
    return max(verdicts, key=_STRICTNESS.index)


def ever_allowed(config: Config, tool: str, action: str | None) -> bool:
    for rule in reversed(config.rules):
        if rule.covers(tool, action) and (rule.permission != "deny" or rule.pattern is None):
            return rule.permission != "deny"
    return config.default != "deny"


def resolved(path: str, folder: Path) -> str:
    """Where a path really leads, past `..` and links: relative if that is within `folder`."""
    root = folder.resolve()
    real = Path(os.path.realpath(root / os.path.expanduser(path)))
    return (real.relative_to(root) if real.is_relative_to(root) else real).as_posix()


@lru_cache(maxsize=512)
def _compiled(glob: str, slashes: bool) -> re.Pattern[str]:
    """With `slashes`, `*` stays within one part of a path, and only `**` crosses them."""
    one = "[^/]" if slashes else "."
    meanings = {"**/": "(?:.*/)?", "**": ".*", "*": f"{one}*", "?": one}
    parts = (meanings.get(part) or re.escape(part) for part in _GLOB.findall(glob.removeprefix("./")))
    return re.compile("".join(parts), re.DOTALL)
