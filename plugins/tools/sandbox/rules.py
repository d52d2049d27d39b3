"""The permission that rules give a call. The last rule that matches wins, and of several targets the strictest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from hubbub.plugins.tools.sandbox.patterns import Fit, Plain, Target, is_named
from hubbub.plugins.tools.sandbox.settings import Config, Permission, Rule, built_in
from hubbub.schemas import Chat, Tool

_STRICTNESS = ("allow", "ask", "deny")

Standing = bytes
"""How well each rule fits a turn's chat and senders."""


@dataclass(frozen=True)
class Ruling:
    permission: Permission
    approvers: frozenset[tuple[str, ...]] = frozenset()
    """Besides an owner, whoever each of these lists names may approve."""
    sure: bool = True
    """False if it comes from a rule that only may match."""


class Rulebook:
    def __init__(self, config: Config) -> None:
        self._default = config.default
        self._rules = [*built_in(), *config.rules][::-1]
        self._is_usable = lru_cache(maxsize=8192)(self._could_allow)

    def standing(self, chat: Chat, roles: Sequence[frozenset[str]]) -> Standing:
        """`roles` are each sender's. One sender's role can restrict a merged turn, but it gives no rights."""
        names = chat.scope.id, "private" if chat.private else "group"
        shared, any_one = frozenset.intersection(*roles), frozenset.union(*roles)

        def fit(rule: Rule) -> Fit:
            if rule.chats and not any(is_named(name, pattern) for pattern in rule.chats for name in names):
                return Fit.NO
            if not rule.roles or not shared.isdisjoint(rule.roles):
                return Fit.YES
            return Fit.NO if any_one.isdisjoint(rule.roles) else Fit.MAYBE

        return bytes(map(fit, self._rules))

    def usable(self, standing: Standing, tools: Sequence[Tool]) -> list[Tool]:
        return [tool for tool in tools if self._is_usable(standing, tool.spec.name, tool.action, tool.permission)]

    def judge(self, standing: Standing, tool: Tool, targets: Sequence[Target]) -> Ruling:
        rules = list(self._covering(standing, tool.spec.name, tool.action))
        default = Ruling(tool.permission or self._default, frozenset({()}))
        rulings = [one for target in targets or [Plain(None)] for one in _rulings(rules, tool.action, target, default)]
        permission = max((ruling.permission for ruling in rulings), key=_STRICTNESS.index)
        deciding = [ruling for ruling in rulings if ruling.permission == permission]
        approvers = frozenset(names for ruling in deciding for names in ruling.approvers)
        return Ruling(permission, approvers, any(ruling.sure for ruling in deciding))

    def _covering(self, standing: Standing, name: str, action: str | None) -> Iterator[tuple[Rule, Fit]]:
        """The last rule first."""
        for rule, fit in zip(self._rules, standing, strict=True):
            if fit and is_named(name, rule.tool or name) and (not rule.action or is_named(action or "", rule.action)):
                yield rule, Fit(fit)

    def _could_allow(self, standing: Standing, name: str, action: str | None, default: Permission | None) -> bool:
        for rule, fit in self._covering(standing, name, action):
            if rule.permission == "deny" and _is_blanket(rule, action):
                return False
            if rule.permission != "deny" and fit == Fit.YES:
                return True
        return (default or self._default) != "deny"


def _is_blanket(rule: Rule, action: str | None) -> bool:
    return rule.pattern in (None, "**") or (action == "cmd_exec" and rule.pattern == "*")


def _rulings(
    rules: Sequence[tuple[Rule, Fit]], action: str | None, target: Target, default: Ruling
) -> Iterator[Ruling]:
    """Of each rule that may be the last to match."""
    for rule, standing in rules:
        blanket = _is_blanket(rule, action)
        fit = standing if blanket else min(standing, target.fit(rule.pattern or ""))
        if fit and not (blanket and target.aside):
            yield Ruling(rule.permission, frozenset({rule.approvers}), fit == Fit.YES)
        if fit == Fit.YES:
            return
    if not target.aside:
        yield default
