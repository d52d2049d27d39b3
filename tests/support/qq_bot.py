"""A `hubbub run` subprocess between a fake QQ and a fake model, which answers `#7` with `re #7`."""

import itertools
import re
import signal
import subprocess
import threading
from collections import Counter
from contextlib import asynccontextmanager
from functools import partial

import trio
from fake_onebot import FakeOneBot
from ports import free_port
from running import DEADLINE, KEY, until

TOKEN = "qq-hush-0123456789"
TABLES = """
[plugins.onebot]
listen = "127.0.0.1:{port}"
access_token = "${{ONEBOT_TOKEN}}"
[plugins.bundler]
quiet_seconds = 0
[plugins.send_queue]
min_interval_seconds = 0
[plugins.sandbox]
default = "allow"
"""


def answer(request):
    return " ".join(["re", *re.findall(r"#\d+", request.text)])


class Bot:
    def __init__(self, home, model, qq):
        self.home, self.model, self.qq = home, model, qq
        self.process, self.log = None, ""
        self._numbers = itertools.count(1)

    async def start(self):
        self.process = self.home.start("run", stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)
        self._reader = threading.Thread(target=self._read, args=(self.process.stdout,), daemon=True)
        self._reader.start()
        await self.until(lambda: self.qq.sockets or self.process.poll() is not None)
        assert self.process.poll() is None, self.log

    async def end(self, number=signal.SIGKILL):
        """Returns the exit code."""
        self.process.send_signal(number)
        await self.until(lambda: self.process.poll() is not None and not self._reader.is_alive())
        await self.qq.wait_disconnected()
        return self.process.returncode

    async def until(self, condition):
        return await trio.to_thread.run_sync(until, condition, lambda: self.log, abandon_on_cancel=True)

    async def beside(self, *arguments, **how):
        """Run another command in the same folder."""
        return await trio.to_thread.run_sync(partial(self.home.run, *arguments, **how))

    def message(self, **how):
        """A new mark, and an event that holds it."""
        mark = f"#{next(self._numbers)}"
        return mark, self.qq.message(f"question {mark}?", **how)

    async def say(self, **how):
        mark, event = self.message(**how)
        await self.qq.push(event)
        return mark

    async def ask(self, **how):
        await self.answered(mark := await self.say(**how))
        return mark

    async def settle(self):
        """Wait until all that was pushed is stored. Events are stored in order, and a command waits for no turn."""
        user = 9000 + next(self._numbers)
        await self.qq.say("/help", user=user)
        await self.qq.until(lambda: self.texts(f"private:{user}"), DEADLINE)

    async def answered(self, *marks):
        await self.until(lambda: set(marks) <= self.answers.keys())

    @property
    def answers(self):
        """How often each mark was answered."""
        return Counter(mark for sent in self.qq.sent for mark in re.findall(r"#\d+", sent.text))

    def texts(self, chat):
        return [sent.text for sent in self.qq.sent if sent.chat == chat]

    def _read(self, output):
        for line in output:
            self.log += line


@asynccontextmanager
async def running_bot(home, model, tables=""):
    """Whatever the test does, the log must hold no secret and no traceback, even at its most talkative."""
    port, qq = free_port(), FakeOneBot(token=TOKEN)
    home.configure(f'[hubbub]\nlog_level = "debug"\n{tables}\n{TABLES.format(port=port)}', plugins=["onebot"])
    (home.folder / ".env").write_text(f"ONEBOT_TOKEN={TOKEN}\n")
    model.default, bot = answer, Bot(home, model, qq)
    async with qq.dialing(port):
        try:
            await bot.start()
            yield bot
        finally:
            with trio.CancelScope(shield=True):
                code = await bot.end(signal.SIGTERM)
            print(bot.log)
    assert code == 0
    assert not [word for word in (KEY, TOKEN, "Traceback") if word in bot.log]
