"""What the registry offers the dispatcher, and what the group's commands share."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

import click

if TYPE_CHECKING:
    from hubbub.schemas import ActionSpec, AgentCard, Task

MAX_DEPTH = 64
OPERATOR_USER = "dispatcher:operator"
"""Whose content a task or a run is, if no chat asked for it."""


class Performers(Protocol):
    """The agents of this process, by id."""

    def free(self, agent: str, action: str) -> str | None:
        """The least busy that has the action and a free slot. With an `agent`, only that one."""

    def slot(self, agent: str) -> AbstractContextManager[None]: ...

    async def perform(self, task: "Task") -> dict[str, Any]: ...

    async def abandon(self, task: "Task") -> None:
        """Stop what a cancelled `perform` has left running, for a successor to adopt."""


def resolve(cards: Sequence["AgentCard"], agent: str, action: str) -> tuple[str, "ActionSpec"]:
    """The agent's id, which is empty if any will do, and the action. A name goes before another agent's id."""
    from hubbub.kernel import suggestion
    from hubbub.schemas import InputError

    card = ({card.id: card for card in cards} | {card.name: card for card in cards}).get(agent)
    if agent and not card:
        raise InputError(f"there is no agent `{agent[:100]}`. {suggestion(agent, (card.name for card in cards))}")
    specs = {spec.name: spec for each in ([card] if card else cards) for spec in each.capabilities}
    if action not in specs:
        lack = f"the agent {agent} has no" if agent else "no agent has the"
        raise InputError(f"{lack} action `{action[:100]}`. {suggestion(action, specs)}")
    return card.id if card else "", specs[action]


def depth_of(value: object) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, dict | list | tuple)]:
        depth += 1
        level = [item for each in level for item in (each.values() if isinstance(each, dict) else each)]
    return depth


def assignments(given: Sequence[str], option: str) -> dict[str, Any]:
    """`K=V` gives text, and `K:=V` JSON."""
    values: dict[str, Any] = {}
    for each in given:
        key, equals, text = each.partition("=")
        if not equals or not key.removesuffix(":"):
            raise click.BadParameter(f"write {each[:80]!r} as NAME=TEXT, or NAME:=JSON", param_hint=option)
        text = text.encode(errors="surrogateescape").decode(errors="replace")
        try:
            values[key.removesuffix(":")] = json.loads(text) if key.endswith(":") else text
        except (ValueError, RecursionError) as error:
            raise click.BadParameter(f"what follows {key}= is no JSON: {error}", param_hint=option) from None
    return values
