"""One agent's view of the tasks: what a turn may create, see and change."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

import trio

from hubbub.kernel import Agent, Instance, suggestion
from hubbub.plugins.reasoning.task_board.settings import SELF, Config
from hubbub.schemas import Clock, InputError, Phrase, Sender, Task, Tasks, ToolError, Turn, new_id, well_formed

PAGE = 200


@dataclass
class Board:
    config: Config
    instance: Instance
    agent: Agent
    agents: Sequence[Agent]
    tasks: Tasks
    clock: Clock

    def __post_init__(self) -> None:
        self.dispatching = trio.StrictFIFOLock()
        """Held until a new task is stored, so that calls made side by side count against the limit."""
        names = [agent.name for agent in self.agents]
        for name in self.config.delegates if self.instance.serving else ():  # a command runs one agent alone
            if name not in names:
                problem = f"there is no agent `{name}`. {suggestion(name, names)}"
                raise InputError(f"plugins.{self.instance.name}.delegates: {problem}")

    @property
    def delegates(self) -> dict[str, Agent]:
        return {a.name: a for a in self.agents if a.name in self.config.delegates and a.id != self.agent.id}

    def target(self, name: str) -> str:
        """An agent's name as the sandbox sees it."""
        if name.strip() in ("", SELF, self.agent.name):
            return SELF
        if name.strip() not in self.delegates:
            raise ToolError(f"No task can go to {name!r}. Choose from: {', '.join([SELF, *self.delegates])}.")
        return name.strip()

    async def running(self, turn: Turn) -> Task | None:
        """The task that this turn is an attempt at."""
        task_id = turn.messages[0].chat.aside
        return await self.tasks.get(turn.chat, task_id, turn.audience) if task_id else None

    async def create(
        self, turn: Turn, text: str, target: str, needs: Sequence[str], priority: int, *, wait: bool, todo: bool
    ) -> Task:
        parent, now = await self.running(turn), self.clock.now()
        if turn.messages[0].chat.aside and not parent:  # its depth and its askers would be lost
            raise ToolError("This work cannot start tasks.")
        task = Task(
            task_id=new_id(),
            agent_name=self.agent.id if target == SELF else self.delegates[target].id,
            task_type="todo" if todo else "text",
            priority=priority,
            input_data={"text": well_formed(text)},
            created_at=now,
            timeout_seconds=self.config.timeout_seconds,
            chat=turn.chat,
            askers=parent.askers if parent else _senders(turn),
            via=(*(parent.via if parent else ()), self.agent.id),
            language=parent.language if parent else "zh" if await turn.phrase(Phrase("en", "zh")) == "zh" else "en",
            unattended=turn.messages[-1].unattended or not self.instance.serving,
            needs=tuple(dict.fromkeys(task_id.strip() for task_id in needs)),
            lineage=(*parent.lineage, parent.task_id) if parent else (),
            awaited_by=turn.id if wait else "",
            awaited_until=now + self.config.wait_seconds if wait else 0.0,
        )
        for task_id in task.needs:
            await self.find(turn, task_id)
        await self.tasks.submit(turn.batch, task, turn.provenance)
        return task

    async def find(self, turn: Turn, task_id: str) -> Task:
        task = await self.tasks.get(turn.chat, task_id.strip(), turn.audience)
        if not task or not self.concerns(task):
            raise ToolError(f"There is no task {task_id!r} in this chat. list_tasks gives the ids.")
        return task

    async def visible(self, turn: Turn) -> AsyncIterator[Task]:
        """The newest first."""
        before = None
        while page := await self.tasks.recent(turn.chat, turn.audience, PAGE, before):
            for task in filter(self.concerns, page):
                yield task
            before = page[-1].task_id

    def concerns(self, task: Task) -> bool:
        return self.agent.id in (*task.via, task.agent_name)

    async def may_change(self, turn: Turn, task: Task) -> bool:
        """An owner may, and so may its askers if nobody else has a share in the turn."""
        parent = await self.running(turn)
        senders = {sender.id for sender in (parent.askers if parent else _senders(turn))}
        return "owner" in turn.roles or senders <= {asker.id for asker in task.askers}


def _senders(turn: Turn) -> tuple[Sender, ...]:
    others = {message.sender.id: message.sender for message in turn.messages if message.sender.id != turn.sender.id}
    return turn.sender, *others.values()
