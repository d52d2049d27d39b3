"""The onebot adapter on a real kernel, with the test in the place of the inbox and the send queue."""

import json
import time
from contextlib import asynccontextmanager

import trio
from fake_onebot import FakeOneBot, free_port

from hubbub.kernel import App
from hubbub.schemas import AdapterStatus, Bus, Inbound, Receipt, SendRequest, Text, new_id, plain_text


def configure(folder, **settings):
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items() if value is not None)
    (path := folder / "plugins.toml").write_text(f'[plugins.onebot]\n{keys}[agents.a]\nplugins = ["onebot"]\n')
    return path


async def eventually(condition):
    with trio.fail_after(10):
        while not (value := condition()):  # noqa: ASYNC110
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
async def connected(folder, **settings):
    """The adapter, with a reverse client that is connected until the adapter has stopped."""
    port = free_port()
    async with FakeOneBot().dialing(port) as qq, running(folder, port=port, **settings) as rig:
        await qq.wait_connected()
        await rig.status(connected=True)
        yield rig, qq
