"""What a message costs in the `standard` agent: when it gets no reply, as chats and history grow, and over NATS.

python tests/benchmarks/messages.py [silence] [growth] [nats] [help]

The bot runs in this process, on one core, with SQLite on disk and full sync. Its platform and its model are the test
kit's, so no socket is in the figures but those of NATS. What is compared takes turns within one run.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import median

import trio

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from nats_server import NatsServer
from running import HUBBUB

from hubbub.contrib.testing import FakeChat, ScriptedModel, plugin
from hubbub.kernel import App, Manifest
from hubbub.kernel.commands import _spare_the_collector
from hubbub.schemas import Bus, Inbound, Mention, MessageSettled, Model, PartSent, Sender, Text

ROUNDS = 7
TALK = [
    "did anyone get the new build to start",
    "not yet, it hangs on the splash screen for me",
    "try it with the old driver",
    "今天晚上有人一起吃饭吗",
    "that worked, thanks",
    "I will look at it after lunch",
]
CONFIG = """
[plugins.bundler]
quiet_seconds = {quiet}
[plugins.send_queue]
min_interval_seconds = 0
[agents.helper]
extends = "standard"
instructions = "You are a helpful member of this chat."
plugins = ["model", "chat"]
"""


class Group:
    """A running bot, and the people who talk to it."""

    def __init__(self):
        self.chat, self.model = FakeChat(), ScriptedModel()
        self.model.otherwise = lambda _: f"It is {os.urandom(8).hex()}."  # no two replies are near-duplicates
        self._numbers, self._open, self._changed = itertools.count(), 0, trio.Event()

    def event(self, chat, *, calls):
        """Each has a sender of its own within a thousand, so that none is bundled, limited or taken for a bot."""
        number = next(self._numbers)
        segments = (Mention(FakeChat.BOT_ID),) * calls + (Text(f"{TALK[number % len(TALK)]} {number}"),)
        sender = Sender(id=f"u{chat}-{number % 1009}", name=f"member{number % 1009}")
        return Inbound(chat_id=f"g{chat}", message_id=str(number), sender=sender, segments=segments, bot_id="bot")

    async def send(self, chats, *, calls, under_way, together=1):
        """A message to each of these chats. Returns once all are settled, and their replies sent."""
        chats = iter(chats)
        while events := [self.event(chat, calls=calls) for chat in itertools.islice(chats, together)]:
            await self._down_to(under_way - len(events))
            self._open += len(events)
            await self.chat.deliver(*events)
        await self._down_to(0)
        for kept in (self.model.requests, self.model.asides, self.chat.requests, self.chat.sent):
            kept.clear()

    async def hear(self, _, event):
        if isinstance(event, MessageSettled) and event.fate.status == "answered":
            return
        assert isinstance(event, PartSent) or event.fate.status == "silent", event
        self._open -= 1
        self._changed.set()

    async def _down_to(self, count):
        while self._open > count:
            self._changed = trio.Event()
            with trio.fail_after(60):
                await self._changed.wait()


@asynccontextmanager
async def running_group(tables="", quiet=0):
    group, shared = Group(), Manifest(scope="process")

    @asynccontextmanager
    async def model() -> AsyncIterator[Model]:
        yield group.model

    plugins = {
        "model": plugin(manifest=shared, services=[model]),
        "chat": plugin(manifest=shared, services=[group.chat.connected]),
    }
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "plugins.toml").write_text(tables + CONFIG.format(quiet=quiet))
        async with (app := App(path, plugins=plugins, env={})).running():
            _spare_the_collector()  # as `hubbub run` does
            bus = await app.get(Bus)
            async with (
                bus.subscribe("settled.>", MessageSettled, group.hear),
                bus.subscribe("send.>", PartSent, group.hear),
            ):
                yield group


async def timed(work, count):
    """Milliseconds of CPU and of the clock, for each of so many."""
    cpu, wall = time.process_time(), time.perf_counter()
    await work
    return (time.process_time() - cpu) * 1000 / count, (time.perf_counter() - wall) * 1000 / count


async def in_turns(works, count):
    """The median of each work's timings."""
    rounds = [[await timed(work(), count) for work in works] for _ in range(ROUNDS)]
    return [tuple(map(median, zip(*timings, strict=True))) for timings in zip(*rounds, strict=True)]


async def silence():
    count = 6000
    async with running_group() as group:
        chats = [number % 30 for number in range(count)]
        [(cpu, wall)] = await in_turns([lambda: group.send(chats, calls=False, under_way=200, together=50)], count)
        print(f"no reply, 200 at once: {1000 / wall:,.0f} messages a second; {cpu:.2f} ms of CPU each")
        [(cpu, wall)] = await in_turns([lambda: group.send(chats[:300], calls=False, under_way=1)], 300)
        print(f"no reply, one at a time: {1000 / wall:,.0f} messages a second; {cpu:.2f} ms of CPU each")


async def compare(title, groups, chats_of):
    def turns(group):
        return lambda: group.send(chats_of(group), calls=True, under_way=1)

    for group in groups:
        await turns(group)()
    (first, first_wall), (second, second_wall) = await in_turns([*map(turns, groups)], len(chats_of(groups[0])))
    print(
        f"a turn, {title}: {first:.2f} and {second:.2f} ms of CPU, {second / first:.2f} times; "
        f"{first_wall:.2f} and {second_wall:.2f} ms in all"
    )


async def growth():
    async with running_group() as few, running_group() as many:
        for group, chats in ((few, 1000), (many, 10_000)):
            await group.send(range(chats), calls=True, under_way=100, together=50)
        await compare("at 1,000 and 10,000 chats", [few, many], lambda _: range(0, 1000, 5))
    async with running_group() as short, running_group() as long:
        await short.send([*range(ROUNDS + 1)] * 100, calls=False, under_way=200, together=50)
        await long.send([*range(ROUNDS + 1)] * 100 + [0] * 99_900, calls=False, under_way=200, together=50)
        await compare("at 100 and 100,000 stored messages", [short, long], lambda _: [0] * 10)


async def nats():
    async with AsyncExitStack() as stack:
        server = stack.enter_context(NatsServer(stack.enter_context(tempfile.TemporaryDirectory())))
        groups = [
            await stack.enter_async_context(running_group(tables)) for tables in ("", f'[bus]\nurl = "{server.url}"\n')
        ]
        await compare("embedded and on NATS", groups, lambda _: range(200))
        chats = [number % 30 for number in range(2000)]
        works = [lambda group=group: group.send(chats, calls=False, under_way=200, together=50) for group in groups]
        (_, first), (_, second) = await in_turns(works, len(chats))
        print(f"no reply, embedded and on NATS: {1000 / first:,.0f} and {1000 / second:,.0f} messages a second")


async def help_():
    def launch(*command):
        return partial(trio.run_process, command, stdout=subprocess.DEVNULL)

    (_, ours), (_, bare) = await in_turns([launch(HUBBUB, "--help"), launch(sys.executable, "-c", "")], 1)
    print(f"hubbub --help: {ours / 1000:.2f} s; Python alone {bare / 1000:.2f} s")


if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    benchmarks = {"silence": silence, "growth": growth, "nats": nats, "help": help_}
    for name in sys.argv[1:] or benchmarks:
        trio.run(benchmarks[name])
