"""How an agent's MCP servers fare, for the dashboard and for `hubbub doctor`."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.plugins.common import paging
from hubbub.plugins.tools.mcp.servers import Servers
from hubbub.schemas import Finding, Page, Phrase, Probe
from hubbub.schemas import pages as ui

_TOOLS = Phrase("Tools", "工具")


@dataclass(frozen=True)
class ServersPage(Page, Probe):
    name = "mcp"
    title = "MCP"
    section = "abilities"
    refresh_seconds = 3

    servers: Servers

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        statuses = self.servers.statuses
        rows: list[list[ui.Cell]] = [
            [each.name, [paging.badge(each.state), each.error, *each.problems], str(len(each.tools))]
            for each in statuses
        ]
        tools, more = paging.sliced([tool.spec for each in statuses for tool in each.tools], visit)
        listed = [[spec.name, paging.short(spec.description)] for spec in tools]
        add = ui.Goto(Phrase("Add or change a server", "添加或修改服务器"), {"plugin": "mcp"}, "settings")
        return [
            ui.Listing(
                "",
                [Phrase("Server", "服务器"), paging.STATUS, _TOOLS],
                rows,
                Phrase("No server yet.", "还没有服务器。"),
            ),
            ui.Toolbar([add]),
            *[ui.Listing(_TOOLS, [paging.NAME, Phrase("Description", "说明")], listed, more=more)] * bool(listed),
        ]

    async def probe(self) -> Sequence[Finding]:
        await self.servers.settled()
        return [
            Finding(ok=each.state == "connected", text=f"{each.name}: {each.error or f'{len(each.tools)} tools'}")
            for each in self.servers.statuses
            if each.state != "disabled"
        ]
