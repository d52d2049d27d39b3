"""The sandbox's settings, and the rules that come before the user's."""

from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, ValidationInfo, field_validator

from hubbub.kernel import Settings, Setup, suggestion
from hubbub.plugins.tools.sandbox.patterns import is_named, regex_in, searcher
from hubbub.schemas import Tool

Permission = Literal["allow", "ask", "deny"]

CHAT_KINDS = ("private", "group")

_FOR_ANYONE = ("clock", "calculate", "ask_user", "search", "own_memory", "own_reminder", "own_task", "own_media")
_IN_A_GROUP = ("chat_info", "react")
_FOR_OWNERS = ("knowledge_write", "agent_memory")
_BY_DEFAULT = (
    "fs_read",
    "fs_write",
    "fs_delete",
    "cmd_exec",
    "code_exec",
    "web_fetch",
    "pipeline",
    "skill_exec",
    "mcp",
    "media_generate",
)
_OWN_NAMES = ("web_fetch", "send_message", "skill_install")  # each is a tool and its action


class Rule(Settings):
    permission: Permission
    action: str | None = None
    tool: str | None = None
    pattern: str | None = None
    chats: tuple[str, ...] | None = Field(default=None, min_length=1)
    roles: tuple[str, ...] | None = Field(default=None, min_length=1)
    approvers: tuple[str, ...] = ()

    @field_validator("action", "tool", "pattern")
    @classmethod
    def _sound_pattern(cls, pattern: str, info: ValidationInfo) -> str:
        for_files = info.field_name == "pattern" and (info.data.get("action") or "").startswith("fs_")
        return _checked(pattern, path=for_files)

    @field_validator("chats")
    @classmethod
    def _sound_chats(cls, chats: tuple[str, ...]) -> tuple[str, ...]:
        for chat in map(_checked, chats):
            if chat not in CHAT_KINDS and not {*chat} & {*":*/"}:
                raise ValueError(f"write {chat!r} as `private`, `group` or `adapter:id`, such as `onebot:group:900`")
        return chats

    @field_validator("approvers")
    @classmethod
    def _only_when_asking(cls, approvers: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if approvers and info.data.get("permission", "ask") != "ask":
            raise ValueError('only a rule with permission = "ask" has approvers')
        return approvers


def _checked(pattern: str, *, path: bool = False) -> str:
    if regex := regex_in(pattern, path=path):
        searcher(regex)
    elif pattern.startswith(("/^", "^")):
        raise ValueError("a regex stands between slashes, as in /^git /")
    elif not pattern:
        raise ValueError("is empty. Leave it out to match everything")
    elif path and ".." in pattern.split("/"):
        raise ValueError("can never match, as paths are resolved past `..`. Start it at the workspace, or at /")
    return pattern


class Config(Settings):
    default: Permission = "ask"
    rules: tuple[Rule, ...] = ()
    approval_seconds: PositiveFloat = 600
    max_shown_characters: PositiveInt = 8000

    def unknown_roles(self, setup: Setup) -> Iterator[tuple[str, str]]:
        known = setup.agent.members
        for number, rule in enumerate(self.rules):
            for key, names in (("roles", rule.roles or ()), ("approvers", rule.approvers)):
                for name in names:
                    if name not in known and (key == "roles" or ":" not in name):
                        yield f"rules[{number}].{key}", f"there is no role `{name}`. {suggestion(name, known)}"

    def idle_rules(self, tools: Iterable[Tool]) -> Iterator[str]:
        """Likely slips. They are no errors, as another agent's tools, or tools yet to come, may have such names."""
        actions_of = {tool.spec.name: tool.action for tool in tools}
        actions = {*_FOR_ANYONE, *_IN_A_GROUP, *_FOR_OWNERS, *_BY_DEFAULT, *_OWN_NAMES, "moderate"}
        actions |= {*filter(None, actions_of.values())}
        for rule in self.rules:
            if rule.action and not any(is_named(action, rule.action) for action in actions):
                hint = "It is a tool: use `tool`." if rule.action in actions_of else suggestion(rule.action, actions)
                yield f"no tool has the action `{rule.action}`. {hint}"
            if rule.tool in actions and rule.tool not in (*actions_of, *_OWN_NAMES):
                yield f"no tool has the name `{rule.tool}`. It is an action: use `action`."


def built_in() -> list[Rule]:
    return [
        *(Rule(action=action, permission="allow") for action in (*_FOR_ANYONE, *_IN_A_GROUP)),
        Rule(action="moderate", permission="ask"),
        Rule(action="task_dispatch", pattern="self", permission="allow"),
        Rule(action="teach", permission="deny"),
        Rule(action="teach", roles=("teacher",), permission="allow"),
        *(Rule(action=action, permission="ask") for action in _FOR_OWNERS),
        *(Rule(action=action, roles=("owner",), permission="allow") for action in _FOR_OWNERS),
    ]
