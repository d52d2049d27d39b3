"""The onebot adapter on a real kernel, with the test in the place of the inbox and the send queue."""

import json
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import SimpleNamespace

import trio
from fake_onebot import FakeOneBot
from ports import free_port
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from hubbub.contrib.testing import plugin
from hubbub.contrib.testing.scripted import ScriptedModel
from hubbub.kernel import App, Manifest
from hubbub.plugins.common.serving import serving
from hubbub.schemas import (
    AdapterStatus,
    Bus,
    Inbound,
    LookedUp,
    Lookup,
    Model,
    Receipt,
    SendRequest,
    Text,
    new_id,
    plain_text,
)


def configure(folder, **settings):
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items() if value is not None)
    (path := folder / "plugins.toml").write_text(f'[plugins.onebot]\n{keys}[agents.a]\nplugins = ["onebot"]\n')
    return path


async def eventually(condition):
    with trio.fail_after(10):
        while not (value := condition()):
            await trio.sleep(0.005)
    return value


class Rig:
    def __init__(self, bus, port):
        self.bus, self.port = bus, port
        self.events, self.statuses = [], []
        self.storing = None
        """An event that the inbox waits for before it stores anything."""

    @property
    def texts(self):
        return [plain_text(event.segments) for event in self.events]

    async def received(self, count):
        await eventually(lambda: len(self.events) >= count)
        return self.events

    async def status(self, *, connected, detail=""):
        def matches():
            return (last := self.statuses[-1]).connected == connected and detail in last.detail and last

        return await eventually(lambda: self.statuses and matches())

    async def look_up(self, chat="group:900", **fields):
        asked = Lookup(chat_id=chat, private=chat.startswith("private:"), **fields)
        return await self.bus.request("adapter.onebot.lookup", asked, LookedUp, 4)

    async def send(self, *segments, chat="private:201", part=None, patience=10, **fields):
        segments = tuple(Text(item) if isinstance(item, str) else item for item in segments)
        request = SendRequest(
            part_id=part or new_id(), deadline=time.time() + 10, chat_id=chat, segments=segments, **fields
        )
        return await self.bus.request("adapter.onebot.send", request, Receipt, patience)


@asynccontextmanager
async def running(folder, *, port=None, **settings):
    """The adapter, listening unless it is given a `url`. The test's inbox outlives it."""
    port = port or free_port()
    listen = {} if "url" in settings else {"listen": port}
    app = App(configure(folder, **{"access_token": "test", **listen, **settings}), env={})

    async def store(batch):
        if rig.storing is not None:
            await rig.storing.wait()
        rig.events += [event for _, event in batch]

    async def note(_, status):
        rig.statuses.append(status)

    async def listen_in(task_status):
        async with (
            rig.bus.consume("adapter.*.in", Inbound, store),
            rig.bus.subscribe("adapter.*.status", AdapterStatus, note),
        ):
            task_status.started()
            await trio.sleep_forever()

    async with trio.open_nursery() as nursery:
        async with app.running():
            rig = Rig(await app.get(Bus), port)
            await nursery.start(listen_in)
            yield rig
        nursery.cancel_scope.cancel()


@asynccontextmanager
async def with_agent(folder, *listed, settings="", tables=""):
    """A standard agent, whose owner is 101. It gives the fake and the scripted model."""
    port, model = free_port(), ScriptedModel()
    (path := folder / "plugins.toml").write_text(f"""
        [plugins.onebot]
        listen = {port}
        access_token = "test"
        {settings}
        [plugins.bundler]
        quiet_seconds = 0
        [plugins.send_queue]
        min_interval_seconds = 0
        [plugins.reply_policy]
        guess = false
        {tables}
        [agents.a]
        extends = "standard"
        owners = ["onebot:101"]
        plugins = {json.dumps(["model", "onebot", *listed])}
    """)

    @asynccontextmanager
    async def open_model() -> AsyncIterator[Model]:
        yield model

    app = App(path, plugins={"model": plugin(manifest=Manifest(scope="process"), services=[open_model])}, env={})
    async with FakeOneBot().dialing(port) as qq, app.running():
        await qq.wait_connected()
        yield qq, model


@asynccontextmanager
async def media_server(files):
    """Gives its `host:port`, and the requests that it has had. A text among `files` is where a path redirects to."""
    requests = []

    async def app(scope, receive, send):
        requests.append(request := Request(scope))
        found = files.get(request.url.path)
        response = RedirectResponse(found) if isinstance(found, str) else Response(found, 200 if found else 404)
        await response(scope, receive, send)

    place = f"127.0.0.1:{free_port()}"
    async with serving(app, place, SimpleNamespace(name="media", log=logging.getLogger("media"))):
        yield place, requests


@asynccontextmanager
async def connected(folder, **settings):
    """The adapter, with a reverse client that is connected until the adapter has stopped."""
    port = free_port()
    async with FakeOneBot().dialing(port) as qq, running(folder, port=port, **settings) as rig:
        await qq.wait_connected()
        await rig.status(connected=True)
        yield rig, qq
