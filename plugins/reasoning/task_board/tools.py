"""The board's three tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from pydantic import Field

from hubbub.kernel import Injected, tool
from hubbub.plugins.reasoning.task_board.board import Board
from hubbub.plugins.reasoning.task_board.settings import SELF
from hubbub.plugins.reasoning.task_board.showing import line, with_result
from hubbub.schemas import TASK_SIGNAL, InputError, Task, ToolError, Turn, well_formed

SHOWN_OPEN = 50
SHOWN_ENDED = 10

Priority = Annotated[int, Field(ge=0, le=9)]


def _target(agent: str, board: Board) -> list[str]:
    return [board.target(agent)]


# It may run again, since the task is made in a step of its own and commits with it.
@tool(action="task_dispatch", targets=_target, idempotent=True)
async def dispatch_task(
    task: str,
    turn: Turn,
    board: Injected[Board],
    agent: str = SELF,
    needs: tuple[str, ...] = (),
    priority: Priority = 5,
    wait: bool = False,
    todo: bool = False,
) -> str:
    """Start a background task. Its result is posted to this chat.

    Args:
        task: Complete instructions: it does not see this conversation.
        needs: Ids of tasks to finish first. It gets their results.
        priority: 9 goes first.
        wait: Return the result to you instead.
        todo: Only note it; nobody runs it.
    """
    if not task.strip():
        raise ToolError("The task is empty.")
    if todo and (wait or needs or board.target(agent) != SELF):
        raise ToolError("Nobody runs a to-do, so it takes no agent, needs or wait.")
    wait = not todo and (wait or not board.instance.serving)  # a command would end before the task does

    async def create() -> Task:
        with _told_to_the_model():
            return await board.create(turn, task.strip(), board.target(agent), needs, priority, wait=wait, todo=todo)

    async with board.dispatching:
        made = await turn.step("task", Task, create, kind="task")
    if todo:
        return f"Noted as {made.task_id}."
    if not made.awaited_by:
        return f"Dispatched as {made.task_id}. Its result will be posted to this chat."
    ended = await turn.wait("result", TASK_SIGNAL + made.task_id, Task, board.config.wait_seconds)
    if not ended:
        return f"The task {made.task_id} is not done yet. Its result will be posted to this chat."
    if ended.status != "COMPLETED":
        raise ToolError(with_result(ended))
    return with_result(ended)


@tool(action="own_task", read_only=True)
async def list_tasks(turn: Turn, board: Injected[Board], task_id: str = "") -> str:
    """List this chat's tasks, or show one with its result."""
    if task_id.strip():
        return with_result(await board.find(turn, task_id))
    opened: list[str] = []
    ended: list[str] = []
    async for task in board.visible(turn):
        (opened if task.is_open else ended).append(line(task))
    lines = [*opened[:SHOWN_OPEN], *ended[:SHOWN_ENDED]]
    hidden = len(opened) + len(ended) - len(lines)
    return "\n".join([*lines, *[f"And {hidden} older ones."] * bool(hidden)]) or "There are no tasks."


@tool(action="own_task", idempotent=True)
async def update_task(
    task_id: str,
    turn: Turn,
    board: Injected[Board],
    status: Literal["CANCELLED", "COMPLETED"] | None = None,
    priority: Priority | None = None,
    result: str = "",
) -> str:
    """Cancel a task, complete a to-do with its result, or change a priority."""
    task = await board.find(turn, task_id)
    if not await board.may_change(turn, task):
        raise ToolError("Only whoever asked for this task, or an owner, may change it.")
    if not status and (priority is None or result):
        raise ToolError("Give a status or a priority. A result needs a status.")
    with _told_to_the_model():
        return line(await board.tasks.update(task, status=status, priority=priority, result=well_formed(result)))


@contextmanager
def _told_to_the_model() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise ToolError(str(error)) from None
