"""An agent's MCP servers, each kept connected."""

import math
from collections.abc import Sequence
from importlib import import_module

import trio

from hubbub.kernel import Agent, Instance
from hubbub.plugins.tools.mcp import lineage
from hubbub.plugins.tools.mcp.files import configured
from hubbub.plugins.tools.mcp.names import prefixes
from hubbub.plugins.tools.mcp.settings import Config
from hubbub.plugins.tools.mcp.status import Status
from hubbub.schemas import Tool, ToolSource


class Servers(ToolSource):
    def __init__(self, config: Config, instance: Instance, agent: Agent, nursery: trio.Nursery) -> None:
        self.statuses = [Status(name, server) for name, server in configured(config, instance).items()]
        self._patient_until = trio.current_time() + config.wait_seconds
        for status in self.statuses:
            if status.server.disabled:
                status.settle("disabled")
        if wanted := [status for status in self.statuses if not status.server.disabled]:
            nursery.start_soon(_keep, wanted, config, instance, agent)

    async def tools(self) -> Sequence[Tool]:
        if trio.current_time() < self._patient_until:
            await self.settled(self._patient_until)
            self._patient_until = -math.inf
        return [tool for status in self.statuses for tool in status.tools]

    async def settled(self, deadline: float = math.inf) -> None:
        with trio.move_on_at(deadline):
            for status in self.statuses:
                await status.settled.wait()


async def _keep(statuses: Sequence[Status], config: Config, instance: Instance, agent: Agent) -> None:
    # The SDK takes over a second to import, and the bot need not wait for that.
    await trio.to_thread.run_sync(import_module, "hubbub.plugins.tools.mcp.link")
    from hubbub.plugins.tools.mcp.link import Link

    named, env = prefixes([status.name for status in statuses]), lineage.for_children(instance, agent)
    async with trio.open_nursery() as nursery:
        for status in statuses:
            nursery.start_soon(Link(status, named[status.name], config, instance, env).keep)
