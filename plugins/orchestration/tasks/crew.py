"""The agents that take tasks in this process, and the message with which each starts one."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.kernel import Agent, Instance
from hubbub.plugins.orchestration.tasks.records import lane_of
from hubbub.schemas import Message, Task, Text, TurnArchive, Turns


@dataclass(frozen=True)
class Worker:
    turns: Turns
    archive: TurnArchive


def attempt_id(task: Task) -> str:
    return f"{task.task_id}/{task.attempts}"


class Crew:
    def __init__(self, agents: Sequence[Agent], instance: Instance) -> None:
        self._everyone, self._instance = agents, instance
        self.workers: dict[str, Worker] = {}

    @property
    def _agents(self) -> dict[str, Agent]:
        return {agent.id: agent for agent in self._everyone}

    def takes_tasks(self, agent: str) -> bool:
        """It may still be starting."""
        return agent in self.workers or (agent in self._agents and self._instance.id in self._agents[agent].plugins)

    def roles(self, task: Task) -> tuple[frozenset[str], ...]:
        """Those of each asker with each agent, as they are now. An agent that is gone gives none."""
        agents = [self._agents.get(agent) for agent in dict.fromkeys((*task.via, task.agent_name))]
        askers = [Message(id="", chat=task.chat, sender=asker) for asker in task.askers]
        return tuple(agent.roles_of(asker) if agent else frozenset() for agent in agents for asker in askers)

    def message(self, task: Task) -> Message:
        hears_approvals = task.chat.adapter in self._agents[task.agent_name].plugins
        return Message(
            id=attempt_id(task),
            chat=lane_of(task).chat,
            sender=task.askers[0],
            segments=(Text(task.text),),
            origin="task",
            unattended=task.unattended or not hears_approvals,
            asked_with=self.roles(task),
        )
