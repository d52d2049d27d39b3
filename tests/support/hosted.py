"""What the fakes of Discord and Slack share: an HTTP API and a WebSocket on loopback, and a whole bot to talk to."""

import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from types import SimpleNamespace

import trio
from ports import free_port
from running import Home
from starlette.requests import ClientDisconnect, Request
from trio_websocket import ConnectionClosed, wrap_server_stream

from hubbub.contrib.testing import ScriptedModel, plugin
from hubbub.contrib.testing.adapters import eventually
from hubbub.kernel import App, Manifest, tool
from hubbub.plugins.common.serving import serving
from hubbub.schemas import Model


class Peer:
    """One WebSocket client. What is posted to it goes out in order."""

    def __init__(self, stream, socket, path):
        self.stream, self.socket, self.path = stream, socket, path
        self.dismissed = False
        self._outbox, self._outgoing = trio.open_memory_channel(10_000)

    def post(self, frame):
        """A dict goes as JSON, a text as it is, and a number closes the connection with that code."""
        self.dismissed |= isinstance(frame, int)
        self._outbox.send_nowait(json.dumps(frame) if isinstance(frame, dict) else frame)

    async def write(self):
        with suppress(ConnectionClosed):
            async for frame in self._outgoing:
                await (self.socket.aclose(frame) if isinstance(frame, int) else self.socket.send_message(frame))


class Hosted:
    """A subclass has `answer(request)` and `attend(peer)`. Any of its `violations` fails the test in the end."""

    def __init__(self):
        self.peers, self.violations = [], []

    @asynccontextmanager
    async def serving(self):
        port, [listener] = free_port(), await trio.open_tcp_listeners(0, host="127.0.0.1")
        self.http, self.ws = f"http://127.0.0.1:{port}", f"ws://127.0.0.1:{listener.socket.getsockname()[1]}"
        instance = SimpleNamespace(name="fake", log=logging.getLogger("fake"))
        async with serving(self._app, str(port), instance), trio.open_nursery() as self.nursery:
            self.nursery.start_soon(trio.serve_listeners, self._accept, [listener])
            yield self
            self.nursery.cancel_scope.cancel()
        assert not self.violations

    async def drop(self):
        for peer in [*self.peers]:
            self.peers.remove(peer)
            await trio.aclose_forcefully(peer.stream)

    async def _app(self, scope, receive, send):
        try:
            response = await self.answer(Request(scope, receive))
        except ClientDisconnect:
            return
        except Exception as error:
            self.violations.append(repr(error))
            raise
        await response(scope, receive, send)

    async def _accept(self, stream):
        async with trio.open_nursery() as nursery:
            request = await wrap_server_stream(nursery, stream)
            self.peers.append(peer := Peer(stream, await request.accept(), request.path))
            nursery.start_soon(peer.write)
            with suppress(ConnectionClosed):
                await self.attend(peer)
            with suppress(ValueError):
                self.peers.remove(peer)
            nursery.cancel_scope.cancel()


TABLES = """
[plugins.bundler]
quiet_seconds = 0
[plugins.send_queue]
min_interval_seconds = 0
[plugins.sandbox]
default = "ask"
[agents.bot]
extends = "standard"
plugins = ["model", "launcher", "{name}"]
owners = ["{name}:{owner}"]
"""


@asynccontextmanager
async def standard_bot(folder, platform, owner, more=""):
    """In real time. Its tool `launch` needs approval. `more` continues the agent's table."""
    bot = SimpleNamespace(model=ScriptedModel(), launched=[])

    @asynccontextmanager
    async def open_model() -> AsyncIterator[Model]:
        yield bot.model

    @tool
    async def launch(what: str) -> str:
        """Launch something."""
        bot.launched.append(what)
        return "launched"

    path = folder / "plugins.toml"
    path.write_text(platform.toml + TABLES.format(name=platform.name, owner=owner) + more)
    plugins = {
        "model": plugin(manifest=Manifest(scope="process"), services=[open_model]),
        "launcher": plugin(tools=[launch]),
    }
    async with App(path, plugins=plugins, env={}).running():
        yield bot


async def stream(bot, platform, *pieces):
    """The next reply comes in these pieces, each once the last is shown. A model's first is never streamed."""
    await platform.say("hello", mention=True)
    await eventually(platform.shown)
    for each in (platform.messages, platform.calls, bot.model.requests):
        each.clear()
    complete = bot.model.complete

    async def slowly(request, on_text=None):
        for piece in pieces[:-1]:
            before = await platform.shown()
            on_text(piece)
            await eventually(partial(shows_more, before), f"showing {piece!r}")
        return await complete(request)

    async def shows_more(before):
        return await platform.shown() != before

    bot.model.complete = slowly
    bot.model.script("".join(pieces))


async def answers_across_a_kill(folder, platform):
    """What `hubbub run` answers to a message before `kill -9` and to one while it is down, and its debug log."""
    agent = f'[agents.bot]\nextends = "standard"\nplugins = ["scripted", "{platform.name}"]'
    (folder / "plugins.toml").write_text(f'[hubbub]\nlog_level = "debug"\n{platform.toml}\n{agent}')
    with Home(folder) as home, open(folder / "log", "w") as log:
        process = home.start("run", stdout=log, stderr=log)
        await eventually(lambda: platform.peers, "a connection")
        await platform.say("before", mention=True)
        await eventually(platform.shown)
        process.kill()
        await eventually(lambda: process.poll() is not None and not platform.peers)
        await platform.say("while down", mention=True)
        process = home.start("run", stdout=log, stderr=log)
        await eventually(lambda: "while down" in repr(platform.sent), "the second answer")
        process.terminate()
        await eventually(lambda: process.poll() is not None)
    assert process.returncode == 0
    return await platform.shown(), (folder / "log").read_text()
