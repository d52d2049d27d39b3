"""Running one round's calls side by side, but in the model's order where they touch the same thing."""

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


async def side_by_side(jobs: Sequence[tuple[Footprint, Callable[[], Awaitable[T]]]], most: int) -> list[T]:
    """A job that suspends holds up those that clash with it. The rest finish first, so that none is left in doubt."""
    if len(jobs) == 1:
        return [await jobs[0][1]()]
    results: dict[int, T] = {}
    stops: list[BaseException] = []
    over, limiter = [trio.Event() for _ in jobs], trio.CapacityLimiter(most)

    async def run(index: int, footprint: Footprint, job: Callable[[], Awaitable[T]]) -> None:
        before = [earlier for earlier in range(index) if footprint.clashes(jobs[earlier][0])]
        for earlier in before:
            await over[earlier].wait()
        try:
            if all(earlier in results for earlier in before):
                async with limiter:
                    results[index] = await job()
        except (Suspended, Exception) as stop:
            stops.append(stop)
        except BaseExceptionGroup as group:  # a suspension from a nursery in a tool
            if group.split(Suspended)[1]:
                raise
            stops.append(group)
        over[index].set()

    async with trio.open_nursery() as nursery:
        for index, (footprint, job) in enumerate(jobs):
            nursery.start_soon(run, index, footprint, job)
    if stops:
        raise next((stop for stop in stops if isinstance(stop, Exception)), stops[0])
    return [results[index] for index in range(len(jobs))]
