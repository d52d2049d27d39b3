"""`hubbub run` through many turns in 30 busy groups, while it is killed, cut off and let down by its model.

python tests/soak/soak.py [--turns 100000] [--seed 1]

The first fifth has `kill -9`s. The rest is one process, whose memory, tasks, descriptors and disk must level off.
Then one chat is flooded, and the statistics are opened. It exits with 1 if anything does not hold.
"""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx2
import trio

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from crowd import Crowd
from fake_onebot import FakeOneBot
from fake_openai import FakeOpenAI
from ports import free_port
from running import Home, model_environment

GROUPS = range(1, 31)
FLOOD = 2000
KEEP_DAYS = 30 / 86_400
TOKEN = "soak-0123456789abcdef"
MOST_GROWTH = {"MiB of memory": 1.05, "tasks": 1.1, "descriptors": 1.1, "MiB on disk": 1.1}
CONFIG = """
[hubbub]
plugins = ["dashboard", "gauge"]
[plugins.gauge]
use = "{gauge}"
[plugins.dashboard]
listen = {dashboard}
token = "{token}"
[plugins.onebot]
listen = {port}
access_token = "{token}"
[plugins.bundler]
quiet_seconds = 0
[plugins.reply_policy]
attention_seconds = 30
fatigue_half_life_seconds = 4
join_ask_seconds = 30
join_cooldown_seconds = 30
[plugins.inbox]
remember_days = {days}
keep_days = {days}
[plugins.turns]
keep_days = {days}
history_days = {days}
[plugins.send_queue]
min_interval_seconds = 0
keep_days = {days}
[agents.helper]
extends = "standard"
instructions = "You are a helpful member of this chat."
plugins = ["onebot"]
"""


class Soak:
    def __init__(self, home, qq, crowd, dice):
        self.home, self.qq, self.crowd, self.dice = home, qq, crowd, dice
        self.kills = self.drops = 0
        self.samples, self.failed = [], []

    async def start(self):
        with (self.home.folder / "log").open("a") as log:
            self.process = self.home.start("run", stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        await self.qq.wait_connected()

    async def talk(self, turns, *beside):
        left = iter(range(turns))

        async def keep_busy(group):
            for _ in left:
                await self.crowd.ask(group)

        async with trio.open_nursery() as others:
            for work in beside:
                others.start_soon(work)
            async with trio.open_nursery() as groups:
                for group in GROUPS:
                    groups.start_soon(keep_busy, group)
            others.cancel_scope.cancel()

    async def kill(self):
        while True:
            await trio.sleep(self.dice.uniform(0.2, 8))
            with trio.CancelScope(shield=True):
                self.process.send_signal(signal.SIGKILL)
                self.kills += 1
                await trio.to_thread.run_sync(self.process.wait)
                await self.qq.wait_disconnected()
                await self.start()

    async def drop(self):
        while True:
            await trio.sleep(self.dice.uniform(2, 20))
            self.drops += bool(self.qq.sockets)
            await self.qq.hang_up()

    async def sample(self):
        folder, ours = self.home.folder, Path(f"/proc/{self.process.pid}")
        while True:
            await trio.sleep(2)
            resident = int((ours / "statm").read_text().split()[1]) * 4096
            disk = sum(path.stat().st_size for path in (folder / ".hubbub").rglob("*") if path.is_file())
            tasks, descriptors = int((folder / "tasks").read_text()), len([*(ours / "fd").iterdir()])
            self.samples.append((resident / 2**20, tasks, descriptors, disk / 2**20))

    async def flood(self):
        """How many of the flood's messages are answered before a message in each other chat, sent after them, is."""
        before = self.crowd.answered
        async with trio.open_nursery() as flooding:
            for _ in range(FLOOD):
                flooding.start_soon(self.crowd.ask, GROUPS[0])
            await trio.sleep(1)
            async with trio.open_nursery() as others:
                for group in GROUPS[1:]:
                    others.start_soon(self.crowd.ask, group)
            return self.crowd.answered - before - len(GROUPS[1:])

    def check(self, holds, text):
        print("ok  " if holds else "FAIL", text, flush=True)
        self.failed += [text] * (not holds)

    def check_levels(self):
        quarter = len(self.samples) // 4
        for (name, most), values in zip(MOST_GROWTH.items(), zip(*self.samples, strict=True), strict=True):
            levels = [median(values[start : start + quarter]) for start in range(0, 4 * quarter, quarter)]
            self.check(levels[3] <= levels[2] * most, f"{name}, by quarter: {', '.join(f'{x:.0f}' for x in levels)}")


async def soak(folder, turns, seed):
    dice, port, dashboard, qq = random.Random(seed), free_port(), free_port(), FakeOneBot(token=TOKEN)
    gauge = Path(__file__).with_name("gauge.py").absolute()
    config = CONFIG.format(gauge=gauge, dashboard=dashboard, port=port, token=TOKEN, days=KEEP_DAYS)
    (folder / "plugins.toml").write_text(config)
    with FakeOpenAI() as model, Home(folder, model_environment(model)) as home:
        crowd = Crowd(qq, model, dice, fault_share=0.005)
        run, began = Soak(home, qq, crowd, dice), time.monotonic()
        async with qq.dialing(port), trio.open_nursery() as nursery:
            nursery.start_soon(crowd.listen)
            await run.start()
            await run.talk(turns // 5, run.kill, run.drop)
            await run.talk(turns - turns // 5, run.drop, run.sample)
            mishaps = f"{run.kills} kills, {run.drops} dropped connections and {crowd.faults} model faults"
            minutes = (time.monotonic() - began) / 60
            run.check(crowd.answered == turns, f"{crowd.answered:,} answered in {minutes:.1f} min, through {mishaps}")
            run.check_levels()
            ahead = await run.flood()
            run.check(ahead < FLOOD / 2, f"every other chat was answered behind {ahead} of a flood of {FLOOD:,}")
            nursery.cancel_scope.cancel()
        run.check(
            not crowd.strays and max(crowd.repeats.values(), default=0) <= len(GROUPS),
            f"{crowd.repeats.total()} replies repeated after an unknown receipt, and {len(crowd.strays)} otherwise",
        )
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False) as http:
            page = await http.get(f"http://127.0.0.1:{dashboard}/api/pages/overview")
        run.check(page.is_success, f"the statistics opened in {page.elapsed.total_seconds():.2f} s")
        run.check("Traceback" not in (folder / "log").read_text(), "the log has no traceback")
    return run.failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="an empty folder in which to keep the bot's data and log")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(bool(trio.run(soak, options.folder or Path(scratch), options.turns, options.seed)))
