"""Starting the agent beside a running bot, and serving it on stdio or HTTP."""

import os
import sys
from functools import partial
from typing import Any

import anyio
import click
import trio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from hubbub.kernel.cli import Options, run_until_stopped
from hubbub.plugins.tools.mcp import lineage
from hubbub.plugins.tools.mcp.serve.http import address_of, serve_http, token_in
from hubbub.plugins.tools.mcp.serve.reception import CLIENT, Reception, Requests
from hubbub.plugins.tools.mcp.serve.server import make_server
from hubbub.schemas import InputError

PLUGIN = "mcp_server"


class _Input(anyio.AsyncFile[str]):
    async def readline(self) -> str:
        """A plain read cannot be cancelled, so SIGTERM would wait for the client's next line."""
        return await trio.to_thread.run_sync(self.wrapped.readline, abandon_on_cancel=True)


def serve_agent(options: Options, http: str | None, owner: bool) -> None:
    address = None if http is None else address_of(http)
    over_stdio = None if address else partial(_serve_stdio, *_claim_stdio())
    app = options.load(enable=[PLUGIN], owners=[f"{PLUGIN}:{CLIENT.id}"] * owner)

    async def work() -> None:
        async with app.running(Requests):  # this starts nothing else, and so no child process
            requests: Requests = await app.get(Requests)
        if lineage.is_own_descendant(requests.instance, requests.agent):
            raise InputError("an agent cannot be one of its own MCP servers. Set `disabled = true` for this one.")
        token = token_in(requests.instance.env) if address else ""
        async with app.running(Reception), (reception := await app.get(Reception)).open():
            if address:
                await serve_http(make_server(reception), *address, token)
            elif over_stdio:
                await over_stdio(make_server(reception))

    run_until_stopped(work)


def _claim_stdio() -> tuple[_Input, anyio.AsyncFile[str]]:
    """Before any plugin loads: from here on, what anyone prints goes to standard error."""
    if not sys.stdin or not sys.stdout:
        raise InputError("standard input and output must be open, as they carry the protocol.")
    if sys.stdin.isatty():
        click.echo("Serving MCP on standard input and output. An MCP client should start this command.", err=True)
    reader = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
    writer = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return _Input(reader), anyio.wrap_file(writer)


async def _serve_stdio(stdin: _Input, stdout: anyio.AsyncFile[str], server: Server[Any]) -> None:
    try:
        async with stdio_server(stdin, stdout) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    except* BrokenPipeError:
        pass  # the client has left
