"""A whole standard agent on Discord."""

import re

from fake_discord import ANN, BEN, MODERATORS, THREAD
from hosted import answers_across_a_kill, standard_bot, stream
from starlette.responses import JSONResponse

from hubbub.contrib.testing import call
from hubbub.contrib.testing.adapters import eventually

CODE = "\n".join(f"value_{number:03} = compute({number:03})  # step" for number in range(100))
LONG = f"Here it is.\n\n```python\n{CODE}\n```\n\n".ljust(4295, "x") + " end."


async def says(discord, words):
    return await eventually(lambda: [message for message in discord.sent if words in message["content"]], words)


async def test_p5_a_long_reply_with_code_comes_in_ordered_parts_with_balanced_fences(discord, tmp_path):
    async with standard_bot(tmp_path, discord, ANN) as bot:
        await stream(bot, discord, LONG[:500], LONG[500:])
        await discord.say("write it", mention=True)
        await says(discord, "end.")
    parts = [message["content"] for message in discord.sent]
    assert (len(LONG), len(parts)) == (4300, 3)
    assert all(len(part) <= 2000 and part.count("```") % 2 == 0 for part in parts)
    assert re.sub(r"```(python)?|\s", "", "".join(parts)) == re.sub(r"```(python)?|\s", "", LONG)


async def test_p5_a_400_is_not_retried(discord, tmp_path):
    discord.settings = "stream = false"
    discord.faults["create"] = [None, JSONResponse({"code": 50035, "message": "Invalid Form Body"}, 400)]
    async with standard_bot(tmp_path, discord, ANN) as bot:
        bot.model.script(LONG)
        await discord.say("write it", mention=True)
        await says(discord, "end.")
    nonces = [body["nonce"] for route, body in discord.calls if route == "create"]
    assert (len(nonces), len(set(nonces)), len(discord.sent)) == (3, 3, 2)


async def test_p6_what_the_model_writes_pings_nobody_in_a_draft_or_an_edit(discord, tmp_path):
    text = "@everyone <@&7001> <!channel> [CQ:at,qq=all]"
    async with standard_bot(tmp_path, discord, ANN) as bot:
        await stream(bot, discord, text, " Done.")
        await discord.say("call them", mention=True)
        await says(discord, "Done.")
    assert (await discord.shown(), discord.pings) == ([f"{text} Done."], [])


async def test_a_reply_is_streamed_into_its_thread(discord, tmp_path):
    discord.settings = "edit_interval_seconds = 0.05"

    async with standard_bot(tmp_path, discord, ANN) as bot:
        await stream(bot, discord, "One", " two", " three.")
        await discord.say("count", mention=True, channel=THREAD)
        [reply] = await says(discord, "three.")
    assert (discord.sent, reply["channel_id"]) == ([reply], THREAD)
    assert [body["content"] for route, body in discord.calls if route in ("create", "edit")] == [
        "One",
        "One two",
        "One two three.",
    ]


async def test_an_owner_by_role_approves_with_a_button_and_a_bystander_cannot(discord, tmp_path):
    async with standard_bot(tmp_path, discord, f"role:{MODERATORS}") as bot:
        bot.model.script(call("launch", what="a kite"), "It flies.")
        await discord.say("launch a kite", mention=True)
        await says(discord, "a kite")
        await discord.press("Approve", sender=BEN)
        await eventually(lambda: len(discord.sent) == 2, "the refusal")
        assert bot.launched == []
        await discord.press("Approve")
        await says(discord, "It flies.")
    assert bot.launched == ["a kite"]


async def test_an_absent_owner_is_asked_in_private(discord, tmp_path):
    async with standard_bot(tmp_path, discord, ANN) as bot:
        bot.model.script(call("launch", what="a kite"), "It flies.")
        await discord.say("launch a kite", mention=True, sender=BEN)
        await eventually(lambda: len(discord.sent) == 2)
        await discord.press("Approve", channel=discord.direct(ANN))
        await says(discord, "It flies.")
    assert bot.launched == ["a kite"]


async def test_the_installed_command_answers_what_was_said_while_it_was_killed(discord, tmp_path):
    answers, log = await answers_across_a_kill(tmp_path, discord)
    assert [answer.split()[-1] for answer in answers] == ["before", "down"]
    assert [word for word in ("connected", "hush", "Traceback") if word in log] == ["connected"]
