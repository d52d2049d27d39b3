"""A bot with built-in tools, and calls to them through its sandbox."""

import json
import time

import trio
from bots import AT_ONCE, NO_PRE_REPLY, tool_results

from hubbub.contrib.testing import call, open_bot

ALLOW = '[plugins.sandbox]\ndefault = "allow"\n'


def bot_with(names, folder, toml="", rules=ALLOW):
    listed = json.dumps(["model", "chat", *names])
    agent = f'[agents.bot]\nextends = "standard"\nowners = ["chat:owner"]\nplugins = {listed}'
    unhurried = "[plugins.reply_policy]\nmax_replies_per_minute = 1000\n"
    return open_bot("\n".join([AT_ONCE, NO_PRE_REPLY, unhurried, rules, toml, agent]), folder=folder)


async def reply(bot):
    """Sockets and child processes take real time, in which mock time must not leap."""
    deadline = time.monotonic() + 30
    while True:
        try:
            return (await bot.reply(within=0.001)).text
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            await trio.to_thread.run_sync(time.sleep, 0.005)


async def use(bot, name, /, *, sender="user", group=None, **arguments):
    """What the model is told of a call."""
    bot.model.script(call(name, **arguments), "Done.")
    await bot.say(f"go {len(bot.model.requests)}", sender=sender, group=group, mention=group is not None)
    said = await reply(bot)
    assert said == "Done.", said
    return tool_results(bot.model.requests[-1])[-1]
