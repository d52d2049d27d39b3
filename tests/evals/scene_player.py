"""Playing one scene to the bot of `hubbub init`, on the real kernel, through a chat in memory."""

import json
import re
import shutil
import tempfile
import time
import tomllib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from zoneinfo import ZoneInfo

import tomlkit
import trio
import trio.testing
from scene_checks import flaw, unmet
from scene_format import FOLDER, GROUPS, Chatter, Check, Jump, Line, Scene

from hubbub.contrib.testing.bot import plugin
from hubbub.contrib.testing.chat import FakeChat
from hubbub.contrib.testing.clock import MockTime
from hubbub.kernel import App, Instance, Manifest
from hubbub.plugins.adapters.common.transfers import Transfers
from hubbub.schemas import (
    Bus,
    Capabilities,
    Chat,
    File,
    Inbound,
    Mention,
    Outbox,
    PartSent,
    Quote,
    Sender,
    Text,
    TurnChanged,
    Turns,
)

ADAPTER, BOT_ID, GROUP_ID = "qq", "80417700", "66203915"
FIRST_USER, FIRST_MESSAGE = 80417701, 93520001
PAUSE_SECONDS = 15  # before a person's line
APPROACH_SECONDS, STRIDE_SECONDS = 7200, 120  # a jump ends in strides, so that what falls due is not late
POLL_SECONDS = 0.05


@dataclass
class Result:
    scene: Scene
    fault: str | None = None
    words: list[str] = field(default_factory=list)
    calls: int = 0
    request_bytes: int = 0
    seconds: float = 0


class Platform(FakeChat):
    """Shows what QQ does, serves people's files, and hears which messages are pre-replies and which turns end."""

    def __init__(self):
        super().__init__(Capabilities(platform="QQ", markdown=False, quotes=True, mentions=True, private_chat="{id}"))
        self.files, self.pre_replies, self.turns = {}, set(), 0

    @asynccontextmanager
    async def connected(self, bus: Bus, instance: Instance) -> AsyncIterator[FakeChat]:
        async def fetch(request):
            return self.files[request.media.ref]

        async def sent(_, event):
            if event.part.filler:
                self.pre_replies.add(event.receipt.message_id)

        async def changed(_, event):
            self.turns += event.outcome is not None

        async with (
            super().connected(bus, instance),
            Transfers(bus, f"adapter.{instance.id}").serving(fetch),
            bus.subscribe("send.>", PartSent, sent),
            bus.subscribe("turn.>", TurnChanged, changed),
        ):
            yield self


def write_config(scene, folder):
    """The starter config, with our chat in the place of its adapter. The scene's owner is the first user."""
    config = tomllib.loads((files("hubbub.plugins.operations.starter") / "plugins.toml").read_text("utf-8"))
    [agent] = config["agents"].values()
    config["hubbub"]["timezone"] = GROUPS[scene.language].timezone
    del config["plugins"]["onebot"]
    agent["plugins"] = [ADAPTER if name == "onebot" else name for name in agent["plugins"]]
    agent["owners"] = [f"{ADAPTER}:{FIRST_USER}"] if scene.owner else []
    if scene.kind == "task":
        config["plugins"]["brain"] = {"strategy": "full"}
    if scene.records:
        shutil.copy(FOLDER / "club_tools.py", folder)
        (folder / "records.json").write_text(json.dumps(scene.records))
        config["plugins"]["club"] = {"use": "./club_tools.py"}
        config["plugins"]["sandbox"] = {"rules": [{"action": "club", "permission": "allow"}]}
        agent["plugins"].append("club")
    for skill in scene.skills:
        shutil.copytree(FOLDER / f"{scene.set}-skills" / skill, folder / "skills" / skill)
    (path := folder / "plugins.toml").write_text(tomlkit.dumps(config), "utf-8")
    return path


class Player:
    """Time runs at its real pace while the model works, and leaps whenever the bot only waits."""

    def __init__(self, scene, meter):
        self.scene, self.meter, self.group, self.platform = scene, meter, GROUPS[scene.language], Platform()
        self.clock = MockTime(self._timestamp(scene.start) - trio.current_time())
        self._users = {scene.owner: str(FIRST_USER)} if scene.owner else {}
        self._messages, self._labels, self._lines, self._lanes = [], {}, [], set()
        self._chat_id = GROUP_ID
        self._inspected = self._checked = self._prompted = 0  # places in what the bot has sent
        self._turns_before = 0

    async def play(self, path, env):
        """The first fault, if there is one."""
        chat = plugin(manifest=Manifest(scope="process"), services=[self.platform.connected])
        app = App(path, plugins={ADAPTER: chat}, env=env, clock=self.clock)
        async with app.running():
            self._turns, self._outbox = await app.get(Turns), await app.get(Outbox)
            await self._until_done()
            for step in self.scene.steps:
                if fault := await self._take(step) or self._inspect():
                    return fault
        return None

    async def _take(self, step):
        if isinstance(step, Check):
            return self._judge(step)
        self._prompted, self._turns_before = len(self.platform.sent), self.platform.turns
        match step:
            case Line():
                self._jump(PAUSE_SECONDS)
                await self.clock.settle()
                await self._say(step)
                await self._until_done()
            case Chatter():
                for who, text in self.group.small_talk(step.chatter, f"{self.scene.name}/{len(self._messages)}"):
                    self._jump(step.minutes * 60 / step.chatter)
                    await self._say(Line(who=who, say=text))
                    await self._until_done()
            case Jump():
                if (end := self._timestamp(step.at)) < self.clock.now():
                    return f"too slow: it is already past {step.at}"
                while (left := end - self.clock.now()) > 0:
                    self._jump(max(left - APPROACH_SECONDS, min(left, STRIDE_SECONDS)))
                    await self._until_done()
        return None

    def _timestamp(self, local):
        return datetime.fromisoformat(local).replace(tzinfo=ZoneInfo(self.group.timezone)).timestamp()

    def _jump(self, seconds):
        """Trio's clock moves with the bot's, so every timer that falls due wakes at once."""
        trio.lowlevel.current_clock().jump(seconds)

    async def _until_done(self):
        """Until no lane has work, nothing waits to be sent, and no model call is under way."""

        async def finished(chat, sender_id):
            await self._turns.idle(chat, sender_id)
            await self._outbox.flush(chat)

        await self.clock.settle()
        async with trio.open_nursery() as lanes:
            for lane in self._lanes:
                lanes.start_soon(finished, *lane)
            while True:
                await self.clock.settle()
                if self.meter.busy:
                    await trio.sleep(POLL_SECONDS)
                elif lanes.child_tasks:
                    self._jump(min(max(trio.lowlevel.current_statistics().seconds_to_next_deadline, 0), 1))
                else:
                    return

    def _user(self, who):
        return BOT_ID if who == "bot" else self._users.setdefault(who, str(FIRST_USER + len(self._users)))

    async def _say(self, line):
        """As on QQ, a quote has only its message's id, and a mention only its user's."""
        sender = Sender(id=self._user(line.who), name=_shown(line.who))
        message_id = str(FIRST_MESSAGE + len(self._messages))
        pieces = re.split(r"@(\w+(?:#\d)?)", line.say)
        segments = [Quote(self._labels[line.quote])] if line.quote else []
        segments += [Mention(self._user(each)) if n % 2 else Text(each) for n, each in enumerate(pieces) if each]
        if line.file:
            name, content = line.file[0], line.file[1].encode()
            self.platform.files[ref := f"file-{message_id}"] = content
            segments.append(File(name=name, ref=ref, size=len(content)))
        self._chat_id = sender.id if line.private else GROUP_ID
        thread = self._labels[line.thread] if line.thread else ""
        self._labels[line.label] = message_id
        self._messages.append(message_id)
        self._lines.append("".join(pieces[::2]))
        self._lanes.add((Chat(adapter=ADAPTER, id=self._chat_id, thread=thread, private=line.private), sender.id))
        event = Inbound(
            chat_id=self._chat_id,
            thread=thread,
            message_id=message_id,
            sender=sender,
            segments=tuple(segments),
            private=line.private,
            bot_id=BOT_ID,
            bot_name=self.group.bot,
            chat_title="" if line.private else self.group.title,
            time=self.clock.now(),
        )
        await self.platform.deliver(event)

    def _inspect(self):
        fresh, self._inspected = self.platform.sent[self._inspected :], len(self.platform.sent)
        known = {"bot": self.group.bot, "people": [_shown(who) for who in self._users], "lines": self._lines}
        ids = [BOT_ID, GROUP_ID, *self._users.values(), *self._messages]
        is_command = bool(self._lines) and self._lines[-1].strip() == "/reset"
        return None if is_command else next(filter(None, (flaw(m.text, ids=ids, **known) for m in fresh)), None)

    def _judge(self, check):
        """An answer is what followed the last step, in the last speaker's chat. Silence runs from the last check."""
        sent, since = self.platform.sent, self._checked if check.silent else self._prompted
        self._checked = len(sent)
        if check.ran and self.platform.turns == self._turns_before:
            return "no turn ran"
        answer = [m for m in sent[since:] if m.chat_id == self._chat_id and m.id not in self.platform.pre_replies]
        return unmet(check, "\n".join(m.text for m in (sent[since:] if check.silent else answer)))


def _shown(who):
    """`Sam#2` is a second person called Sam."""
    return re.sub(r"#\d$", "", who)


def play(scene, env, meter, timeout=1800):
    """`env` is the bot's whole environment, and names its model."""
    result, started = Result(scene), time.monotonic()

    async def run(path):
        player = Player(scene, meter)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(give_up, nursery.cancel_scope)
            result.fault = await player.play(path, env)
            nursery.cancel_scope.cancel()
        result.words = player.platform.texts()

    async def give_up(scope):
        while time.monotonic() - started < timeout:
            await trio.sleep(1)
        result.fault = f"not done in {timeout:g} s"
        scope.cancel()

    with tempfile.TemporaryDirectory(prefix="hubbub-scene-") as folder, meter.watching(scene.name):
        trio.run(run, write_config(scene, Path(folder)), clock=trio.testing.MockClock(rate=1))
    calls = meter.counted()
    failed = next((call for call in reversed(calls) if call.status != 200), None)
    if result.fault and failed:
        result.fault += f" (a request failed: {failed.status or 'no answer'}, {failed.answer()['body'][:150]})"
    result.calls, result.request_bytes = len(calls), sum(len(call.request) for call in calls)
    result.seconds = time.monotonic() - started
    return result
