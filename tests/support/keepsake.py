"""Writes the data folder that every later version must open: `python tests/support/keepsake.py tests/stored/NAME`.

A folder, once committed, is never written again. A new format gets a folder beside the old ones.
"""

import json
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import trio
import trio.testing
from bots import AT_ONCE, NO_PRE_REPLY
from recall import use

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.schemas import Knowledge, Receipt

CONFIG = f"""
[hubbub]
data_dir = "data"
[roles]
teacher = ["chat:owner"]
{AT_ONCE}{NO_PRE_REPLY}
[plugins.sandbox]
default = "allow"
rules = [{{ tool = "pay", permission = "ask" }}]
[plugins.profiles]
update_after = 2
[agents.bot]
extends = "standard"
owners = ["chat:owner"]
plugins = ["model", "chat", "till", "knowledge", "scheduler", "task_board", "profiles", "emotion", "teaching"]
"""
LESSON = {"edits": [{"action": "add", "part": "voice", "text": "Signs off with a proverb."}]}


@asynccontextmanager
async def bot_in(folder, config=CONFIG):
    """The bot, and the names of the tools that have run in it."""
    ran = []

    @tool
    async def price() -> int:
        """Look up the price of the hut."""
        ran.append("price")
        return 420

    @tool
    async def pay(amount: int) -> str:
        """Pay for the hut."""
        ran.append("pay")
        return f"paid {amount}"

    async with open_bot(config, plugins={"till": plugin(tools=[price, pay])}, folder=folder) as bot:
        yield bot, ran


async def write(folder):
    async with bot_in(folder) as (bot, _):
        await (await bot.app.get(Knowledge, "bot")).add("Pine Hut", "The key hangs at North Gate. 小屋有十二张床。")
        await bot.say("The ferry leaves at seven, 周六见", sender="bo", group="club")
        await use(bot, "memory_add", sender="ada", text="Ada is allergic to walnuts.")
        await use(bot, "schedule_add", sender="ada", task="Pack the map", after_seconds=1800, reminder=True)
        await use(bot, "dispatch_task", sender="ada", task="Buy a compass", todo=True)
        bot.model.advice = json.dumps(LESSON)
        await use(bot, "change_character", sender="owner")
        bot.model.advice = json.dumps({"summary": "Plans the hikes.", "interests": ["maps"]})
        await bot.advance(120)

        bot.model.script(call("price"), call("pay", amount=420))
        code = re.search(r"/approve (\w+)", await bot.ask("Pay for the hut", sender="owner"))[1]
        bot.chat.receipts.append(Receipt(status="retry", retry_after=30))
        bot.model.script("The lake is frozen.")
        await bot.say("How is the lake?", sender="bo")
        await bot.advance(1)
        assert not bot.chat.texts("bo")
    (folder / "left.json").write_text(json.dumps({"seconds": trio.current_time(), "code": code}) + "\n")


if __name__ == "__main__":
    (target := Path(sys.argv[1])).mkdir()
    trio.run(write, target, clock=trio.testing.MockClock())
