"""`hubbub mcp list` and `hubbub mcp serve`."""

import sys
import textwrap
from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, run_to_end

if TYPE_CHECKING:
    from hubbub.plugins.tools.mcp.status import Status

WIDTH = 100


@click.group()
def mcp() -> None:
    """Check an agent's MCP servers, or serve the agent as one."""


@mcp.command("list")
@common_options
def list_servers(options: Options) -> None:
    """Connect to each of the agent's servers, and show its state and tools."""
    from hubbub.plugins.tools.mcp.servers import Servers

    app, statuses = options.load(), list["Status"]()

    async def work() -> None:
        async with app.running(Servers):
            servers: Servers = await app.get(Servers)
            await servers.settled()
            statuses.extend(servers.statuses)
            for status in statuses:
                _show(options, status)

    run_to_end(work)
    if not statuses:
        click.echo("There are no servers. Add a table [plugins.mcp.servers.NAME], or a JSON file to `files`.", err=True)
    sys.exit(any(status.state == "unavailable" for status in statuses))


def _show(options: Options, status: "Status") -> None:
    tools = [{"name": tool.spec.name, "description": tool.spec.description} for tool in status.tools]
    lines = [f"{status.name}: {status.state}" + (f": {status.error}" if status.error else "")]
    lines += [f"  {tool['name']}  {textwrap.shorten(tool['description'], WIDTH, placeholder='…')}" for tool in tools]
    row = {"name": status.name, "state": status.state, "error": status.error or None}
    text = "\n".join("".join(filter(str.isprintable, line)) for line in lines)
    options.show(row | {"tools": tools, "problems": status.problems}, text)


@mcp.command()
@click.option(
    "--http", metavar="[HOST:]PORT", help="Serve streamable HTTP in place of stdio. A bare port is on loopback."
)
@click.option("--owner", is_flag=True, help="Give the client an owner's rights.")
@common_options
def serve(options: Options, http: str | None, owner: bool) -> None:
    """Offer an agent and its tools to MCP clients, behind its sandbox."""
    from hubbub.plugins.tools.mcp.extra import require_extra

    require_extra()
    from hubbub.plugins.tools.mcp.serve.running import serve_agent

    serve_agent(options, http, owner)
