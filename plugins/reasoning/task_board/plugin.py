"""The `task_board` plugin: its tools, its part of the prompt, and its agent as a worker."""

from collections.abc import Awaitable, Callable

import trio

from hubbub.kernel import Agent, Manifest, hookimpl, prompt_section, task
from hubbub.kernel import middleware as wraps
from hubbub.plugins.reasoning.task_board.board import Board
from hubbub.plugins.reasoning.task_board.settings import Config
from hubbub.plugins.reasoning.task_board.showing import with_result
from hubbub.plugins.reasoning.task_board.tools import dispatch_task, list_tasks, update_task
from hubbub.schemas import TURN, Outcome, Tasks, Turn, TurnArchive, Turns

FRESH_SECONDS = 3600
FRESH_TASKS = 3
FRESH_LENGTH = 1000
LOOKED_AT = 20


@task(always=True)
async def take_tasks(agent: Agent, tasks: Tasks, turns: Turns, archive: TurnArchive) -> None:
    with tasks.worker(agent.id, turns, archive):
        await trio.sleep_forever()


@wraps(TURN, "transform")  # no guard: a store that fails here must retry the turn, and not deny it
async def check_task(turn: Turn, call_next: Callable[[Turn], Awaitable[Outcome]], tasks: Tasks) -> Outcome:
    if not await tasks.may_run(turn.messages[0]):
        return Outcome(status="FAILED", reason="outdated", error="its task has ended, or its askers' roles changed")
    return await call_next(turn)


@prompt_section("delegates")
async def name_delegates(turn: Turn, board: Board) -> str | None:
    return f"dispatch_task can give work to these agents: {', '.join(board.delegates)}." if board.delegates else None


@prompt_section("task results", per_turn=True)
async def show_results(turn: Turn, board: Board) -> str:
    """For a task, those of the tasks that it needs. For a chat, those just posted, which no history holds."""
    if running := await board.running(turn):
        needed = [await board.tasks.get(turn.chat, task_id, turn.audience) for task_id in running.needs]
        return "\n\n".join(with_result(need) for need in needed if need)
    since = board.clock.now() - FRESH_SECONDS
    fresh = [
        with_result(ended, FRESH_LENGTH)
        for ended in await board.tasks.recent(turn.chat, turn.audience, LOOKED_AT)
        if ended.result and ended.changed_at > max(since, ended.awaited_until) and ended.via[0] == turn.agent
    ]
    return "\n\n".join(fresh[:FRESH_TASKS])


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, fallbacks={Tasks: ("tasks", lambda _: {})})


@hookimpl
def services() -> list[object]:
    return [Board]


@hookimpl
def tasks() -> list[object]:
    return [take_tasks]


@hookimpl
def middleware() -> list[object]:
    return [check_task]


@hookimpl
def tools() -> list[object]:
    return [dispatch_task, list_tasks, update_task]


@hookimpl
def prompt_sections() -> list[object]:
    return [name_delegates, show_results]
