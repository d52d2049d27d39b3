"""Many senders, with cancels, duplicates, faults, restarts and crashes, in a seeded order."""

import os
import random
import re
import shutil

import pytest
import trio
from bots import fate_of, tool_results

from hubbub.contrib.testing import FakeChat, ScriptedModel, call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.schemas import Capabilities, ModelError, ModelUnavailable, Receipt, Store, Turn

CONFIG = """
[plugins.sandbox]
default = "allow"
[plugins.turns]
max_running = 5
max_running_per_chat = 3
[agents.bot]
extends = "standard"
plugins = ["model", "chat", "x"{}]
"""
TEXTS = (
    ["What is {} made of?"] * 4 + ["so about {}"] * 3 + ["also {}", "no, {}", "btw {} is late", "/stop", "never mind"]
)
TOKEN = re.compile(r"(\w+)_t\d+")  # names the chat in which it was said


class World:
    def __init__(self, seed):
        self.random, self.events, self.runs = random.Random(seed), [], []
        streams = Capabilities(operations=("send", "edit", "delete"), edit_interval_seconds=1)
        self.chat, self.model = FakeChat(streams if seed % 3 == 0 else None), ScriptedModel()
        self.model.otherwise = self.answer
        self.model.advice = lambda _: self.random.choice(["wait", "add", "restart", "cancel", "?"])

        @tool
        async def work(job: float, turn: Turn) -> None:
            """Work."""
            await trio.sleep(job * 8)
            self.runs.append(job)

        @tool
        async def enquire(turn: Turn) -> None:
            """Ask."""
            await turn.ask("which", "Which one?", 20)

        self.plugins = {"x": plugin(tools=[work, enquire])}

    def answer(self, request):
        roll, pause = self.random.random(), self.random.choice([0, 0.5, 3])
        if roll < 0.08:
            return self.random.choice([ModelUnavailable("down"), ModelError("broken")])
        if roll < 0.4 and not tool_results(request):
            return [pause, call("work", job=self.random.random()) if roll < 0.33 else call("enquire")]
        seen = [found[0] for message in request.messages for found in TOKEN.finditer(message.content)]
        return [f"{roll} ", pause, " ".join(sorted(set(seen)))]

    async def stir(self, bot):
        pick, roll = self.random.choice, self.random.random()
        if roll < 0.03:
            await bot.restart(pick([0, 5, 2000]))
        elif roll < 0.12 and self.events:
            await self.chat.deliver(pick(self.events))
        elif roll < 0.15:
            self.chat.receipts.append(Receipt(status="retry", retry_after=3))
        else:
            sender, group, number = pick("abcde"), pick(["g", "g", "g", "h", None]), len(self.events)
            text, how = pick(TEXTS).format(f"{group or sender}_t{number}"), {"mention": pick([True, True, False])}
            own = [e for e in self.events if (e.chat_id, e.sender.id) == (group or sender, sender)]
            if own and roll < 0.2:
                how |= {"kind": pick(["edit", "recall"]), "target_id": own[-1].message_id}
            self.events.append(await bot.say(text, sender=sender, group=group, message_id=f"m{number}", **how))
        await bot.advance(pick([0, 0, 0.1, 0.3, 1, 2]))


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 12))))
async def test_every_message_ends_with_a_reason_and_in_its_own_chat(mock_clock, tmp_path, caplog, seed):
    world, config = World(seed), CONFIG.format(', "merger"' * (seed % 2))
    (folder := tmp_path / "0").mkdir()
    for life in range(1, 4):
        async with open_bot(config, plugins=world.plugins, folder=folder, model=world.model, chat=world.chat) as bot:
            for _ in range(60):
                await world.stir(bot)
            if life < 3:  # a crash: the next life starts from the files as they are now
                shutil.copytree(folder, folder := tmp_path / str(life), ignore=shutil.ignore_patterns("*-shm"))
                runs = list(world.runs)
            else:
                await bot.advance(400)
                fates = {event.message_id: await fate_of(bot, event) for event in world.events}
                left = (await bot.app.get(Store))._reader.execute("SELECT DISTINCT collection FROM rows").fetchall()
        world.runs = runs if life < 3 else world.runs

    assert [name for name, fate in fates.items() if not (fate and fate.reason)] == []
    assert {"answered", "silent", "cancelled"} <= {fate.status for fate in fates.values()}
    assert not {"inbox/pending", "send_queue/queue", "turns/open", "turns/waits"} & {name for (name,) in left}
    assert len(world.runs) == len(set(world.runs))
    assert [record.message for record in caplog.records if record.exc_info or "conflict" in record.message] == []
    for sent in world.chat.sent:
        assert set(TOKEN.findall(sent.text)) <= {sent.chat_id}
    said = {found[0] for sent in world.chat.sent for found in TOKEN.finditer(sent.text)}
    edited = {event.target_id for event in world.events}
    for event in world.events:
        if fates[event.message_id].reason == "completed" and event.message_id not in edited:
            assert {found[0] for found in TOKEN.finditer(event.segments[-1].text)} <= said
