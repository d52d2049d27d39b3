"""The action that every agent has: a free-text task, which runs as a turn.

The turn is durable by itself, wherever its chat's lease is. So an attempt that follows a crash adopts it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent
from hubbub.schemas import (
    ActionFailed,
    ActionSpec,
    Batch,
    HubbubError,
    Inbox,
    InputError,
    Lane,
    Message,
    Store,
    Task,
    Text,
    TurnArchive,
    Turns,
)

POLL_SECONDS = 0.1

_WORDS = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TEXT = ActionSpec(
    name="text",
    description="Do a task that is given in words, with the agent's instructions and tools.",
    inputs=_WORDS | {"additionalProperties": False},
    outputs=_WORDS,
)


def lane_of(task: Task) -> Lane:
    return Lane(task.agent_name, replace(task.chat, aside=task.task_id), task.askers[0].id)


@dataclass(frozen=True)
class TextTasks:
    agents: Mapping[str, Agent]
    store: Store
    inbox: Inbox
    turns: Turns
    archive: TurnArchive

    async def perform(self, task: Task) -> dict[str, Any]:
        if task.input_data.keys() != {"text"} or not isinstance(task.input_data["text"], str) or not task.text.strip():
            raise InputError("a `text` task has one input, `text`, with the words of the task")
        lane, message = lane_of(task), self._message(task)
        pending = await self.inbox.pending(lane, 0, 100)  # before its fate: it is always in one of the two
        if all(other.id != message.id for other in pending) and not await self.inbox.fate(
            lane.agent, lane.chat, message.id
        ):
            self.turns.submit(batch := Batch(), message)
            await self.store.commit(batch)
        while not (fate := await self.inbox.fate(lane.agent, lane.chat, message.id)):
            await trio.sleep(POLL_SECONDS)
        turn = await self.archive.get(fate.turn_id) if fate.turn_id else None
        if turn and turn.outcome and turn.outcome.status == "COMPLETED":
            return {"text": turn.outcome.text}
        why = (turn and turn.outcome and turn.outcome.error) or fate.reason
        raise (HubbubError if fate.status == "failed" and not (turn and turn.touched) else ActionFailed)(why)

    async def abandon(self, task: Task) -> None:
        """Raises `ActionFailed` if the turn has acted on the world, and so must not be repeated."""
        lane = lane_of(task)
        await self.turns.cancel(lane.chat, lane.sender_id)
        fate = await self.inbox.fate(lane.agent, lane.chat, self._message(task).id)
        if fate and fate.turn_id and (turn := await self.archive.get(fate.turn_id)) and turn.touched:
            raise ActionFailed("it had already used a tool with effects")

    def _message(self, task: Task) -> Message:
        """It has the roles that all its askers have now, with each agent on its way."""
        agents = [self.agents.get(agent) for agent in dict.fromkeys((*task.via, task.agent_name))]
        askers = [replace(task.cause, sender=asker) for asker in task.askers]
        return replace(
            task.cause,
            id=f"dispatch:{task.task_id}:{task.created_at}:{task.attempts}",
            chat=lane_of(task).chat,
            segments=(Text(task.text),),
            unattended=True,
            asked_with=tuple(agent.roles_of(asker) if agent else frozenset() for agent in agents for asker in askers),
        )
