"""Running tool calls or a plan's steps side by side, but in order where one depends on another."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import trio

from hubbub.schemas import Suspended, Tool

T = TypeVar("T")

_ON_FILES = ("fs_", "cmd_exec", "code_exec", "skill_exec")
_READING = ("fs_read", "web_fetch", "search")


@dataclass(frozen=True)
class Footprint:
    things: frozenset[str] = frozenset()
    writes: bool = False

    @classmethod
    def of(cls, tool: Tool, arguments: Mapping[str, Any]) -> Self:
        """Paths have too many aliases to compare, so all files are one thing, as is all of one MCP server."""
        action = tool.action or ""
        if action.startswith(_ON_FILES):
            things = {"files"}
        elif action == "mcp":
            things = {f"mcp {tool.spec.name.partition('__')[0]}"}
        else:
            things = {f"target {arguments.get(name)}" for name in tool.targets if name in arguments}
        return cls(frozenset(things), writes=not tool.read_only and action not in _READING)

    def clashes(self, other: "Footprint") -> bool:
        return (self.writes or other.writes) and not self.things.isdisjoint(other.things)


async def side_by_side(jobs: Sequence[tuple[Sequence[int], Callable[[], Awaitable[T]]]], most: int) -> list[T]:
    """Run each job once the earlier ones that it names have ended.

    A job that suspends or raises holds up only those. The rest finish first, so that none is left in doubt.
    """
    if len(jobs) == 1:
        return [await jobs[0][1]()]
    results: dict[int, T] = {}
    stops: dict[int, BaseException] = {}
    over, limiter = [trio.Event() for _ in jobs], trio.CapacityLimiter(most)

    async def run(index: int, before: Sequence[int], job: Callable[[], Awaitable[T]]) -> None:
        for earlier in before:
            await over[earlier].wait()
        try:
            if all(earlier in results for earlier in before):
                async with limiter:
                    results[index] = await job()
        except (Suspended, Exception) as stop:
            stops[index] = stop
        except BaseExceptionGroup as group:  # a suspension from a nursery in a tool
            if group.split(Suspended)[1]:
                raise
            stops[index] = group
        over[index].set()

    async with trio.open_nursery() as nursery:
        for index, (before, job) in enumerate(jobs):
            nursery.start_soon(run, index, before, job)
    if stops:
        raise stops[min(stops, key=lambda index: (not isinstance(stops[index], Exception), index))]
    return [results[index] for index in range(len(jobs))]
