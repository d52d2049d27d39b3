"""A bot on the real clock, as MCP servers are real processes."""

import json
import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import trio

from hubbub.contrib.testing import FakeChat, ScriptedModel, call, plugin
from hubbub.kernel import App, Manifest
from hubbub.plugins.tools.mcp.servers import Servers
from hubbub.schemas import Inbound, Model, Sender, Text, new_id

TOY = Path(__file__).with_name("toy_mcp_server.py")
AGENT = '[agents.bot]\nextends = "standard"\nplugins = ["model", "chat", "mcp"]\n'


def toy(*arguments, name="toy", table="plugins.mcp", command=sys.executable):
    return f"[{table}.servers.{name}]\ncommand = '{command}'\nargs = {json.dumps([str(TOY), *arguments])}\n"


def lines(path):
    return path.read_text().split() if path.exists() else []


def alive(pid):
    try:
        return ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


async def eventually(condition, seconds=40):
    with trio.fail_after(seconds):
        while not condition():
            await trio.sleep(0.02)


@dataclass
class Rig:
    app: App
    model: ScriptedModel
    chat: FakeChat

    async def status(self, agent=None):
        servers = await self.app.get(Servers, agent)
        await servers.settled()
        return servers.statuses[0]

    async def names(self, agent=None):
        return {tool.spec.name for tool in await (await self.app.get(Servers, agent)).tools()}

    async def ask(self, *steps):
        said = len(self.chat.sent)
        self.model.script(*steps)
        message = {"chat_id": "ann", "message_id": new_id(), "sender": Sender(id="ann"), "segments": (Text("Go."),)}
        await self.chat.deliver(Inbound(private=True, standalone=True, **message))
        await eventually(lambda: len(self.chat.sent) > said)
        return self.chat.sent[-1].text

    async def use(self, tool, /, **arguments):
        """What the model is told when it makes this call."""
        assert await self.ask(call(tool, **arguments), "Done.") == "Done."
        return re.sub(r"</?context[^>]*>", "", self.model.requests[-1].messages[-1].content).strip()


@asynccontextmanager
async def open_rig(folder, toml, *, env=(), agents=AGENT):
    model, chat, shared = ScriptedModel(), FakeChat(), Manifest(scope="process")

    @asynccontextmanager
    async def open_model() -> AsyncIterator[Model]:
        yield model

    plugins = {
        "model": plugin(manifest=shared, services=[open_model]),
        "chat": plugin(manifest=shared, services=[chat.connected]),
    }
    (folder / "plugins.toml").write_text(f"{toml}\n[plugins.send_queue]\nmin_interval_seconds = 0\n{agents}")
    app = App(folder / "plugins.toml", plugins=plugins, env=dict(env))
    async with app.running():
        yield Rig(app, model, chat)
