import json
import subprocess
import sys
from pathlib import Path

import pytest
from bots import fate_of
from groups import policy, reason_for, served

from hubbub.contrib.testing import open_bot
from hubbub.plugins.conversation.reply_policy.phrases import REASONS
from hubbub.plugins.conversation.reply_policy.why import explain
from hubbub.schemas import Fate, Mention, Quote, Sender, Text, language_of

HUBBUB = Path(sys.executable).with_name("hubbub")


async def answer_to(bot, content, sender="ann", group="g"):
    before = len(bot.chat.sent)
    await bot.advance(7)
    await bot.say(content, sender=sender, group=group)
    return "".join(sent.text for sent in bot.chat.sent[before:])


async def test_why_explains_ones_last_message_or_the_one_that_is_quoted_named_or_answered(mock_clock):
    async with open_bot(policy()) as bot:
        assert await answer_to(bot, "/why") == "I find no such message in this chat."
        chatter = await bot.say("nice weather today", sender="bob", group="g")
        await served(bot)
        reply = bot.chat.sent[-1]
        await bot.restart()
        answered, silent = "Answered: it mentioned me.", "No reply: it did not seem meant for me."
        for question, expected in [
            ("/why", answered),
            ("/why", answered),
            ([Quote(reply.id), Text("/why")], answered),
            ([Quote(chatter.message_id), Text("/why")], silent),
            ([Text("/why "), Mention("bob")], silent),
            (f"/why {chatter.message_id}", silent),
        ]:
            assert await answer_to(bot, question) == expected, question


async def test_why_speaks_chinese_and_tells_nothing_of_other_chats(mock_clock):
    async with open_bot(policy()) as bot:
        secret = await bot.say("my locker is 4471", sender="bob")
        await bot.say("今天天气不错", sender="ann", group="g")
        assert await answer_to(bot, "/why") == "没有回复：它看起来不是对我说的。"
        assert await answer_to(bot, f"/why {secret.message_id}") == "我在这个聊天里找不到这条消息。"


async def test_why_knows_of_work_under_way_and_of_its_end(mock_clock):
    async with open_bot(policy()) as bot:
        bot.model.script([60, "At last."])
        await bot.say("think hard about it", sender="ann", group="g", mention=True)
        assert await answer_to(bot, "/why") == "That message is still being worked on."
        await answer_to(bot, "/stop")
        assert (await answer_to(bot, "/why")).endswith("its sender stopped it.")


def test_every_reason_has_words_in_both_languages_and_an_unknown_one_is_shown_as_it_is():
    for reason in REASONS:
        for language in ("en", "zh"):
            assert language_of(explain(Fate(status="silent", reason=reason), language)) == language
    assert (
        explain(Fate(status="silent", reason="denied: no {ads}"), "en") == "No reply: a rule turned it away: no {ads}."
    )
    assert explain(Fate(status="failed", reason="full_moon"), "zh") == "处理失败：记录的原因是“full_moon”。"


@pytest.mark.parametrize(
    "whom", [[Text("/block "), Mention("bob")], [Quote("m1"), Text("/block")], "/block bob", "/block chat:bob"]
)
async def test_an_owner_blocks_a_sender_everywhere_until_unblocking(mock_clock, whom):
    async with open_bot(policy()) as bot:
        await served(bot, "bob")
        assert await answer_to(bot, whom, "ann") == "Only an owner can do that."
        assert await answer_to(bot, whom, "owner") == "Blocked chat:bob."
        await bot.restart(86_400 * 40)
        assert await reason_for(bot, "hello", "bob", mention=True) == "blocked"
        assert await reason_for(bot, "hello", "bob", group=None) == "blocked"
        assert await answer_to(bot, "/help", "bob") == ""
        assert await answer_to(bot, "/forget", "bob") == ""
        assert "erased" in await answer_to(bot, "/forget", "bob", group=None)
        assert await reason_for(bot, "hello", "bob", group=None) == "blocked"
        await served(bot)
        assert await answer_to(bot, "/unblock bob", "owner") == "Unblocked chat:bob."
        assert await answer_to(bot, "/unblock bob", "owner") == "chat:bob was not blocked."
        await served(bot, "bob")


async def test_a_turn_that_ends_after_the_block_does_not_undo_it(mock_clock):
    async with open_bot(policy()) as bot:
        bot.model.script([30, "Done."])
        await bot.say("a slow one", sender="bob")
        await answer_to(bot, "/block bob", "owner")
        assert await reason_for(bot, "again", "bob", group=None, after=60) == "blocked"


async def test_neither_an_owner_nor_the_bot_nor_nobody_can_be_blocked(mock_clock):
    agent = (
        '[agents.bot]\nextends = "standard"\nowners = ["chat:owner", "chat:role:admin"]\nplugins = ["model", "chat"]'
    )
    admin = Sender(id="eve", roles=("admin",))
    async with open_bot(policy() + agent) as bot:
        await served(bot, admin)
        for whom, expected in [
            ("/block owner", "An owner cannot be blocked."),
            ("/block eve", "An owner cannot be blocked."),
            ([Quote(bot.chat.sent[0].id), Text("/block")], "I cannot block myself."),
            ("/block", "Mention one person"),
            ("/block two people", "Mention one person"),
            ([Text("/block "), Mention("all")], "Mention one person"),
        ]:
            assert (await answer_to(bot, whom, "owner")).startswith(expected), whom
        await answer_to(bot, "/block eve", "owner", group="where-her-role-is-unknown")
        await served(bot, admin)


async def test_unblock_lifts_the_loop_guards_pause(mock_clock):
    async with open_bot(policy("loop_replies = 1")) as bot:
        await served(bot)
        assert await reason_for(bot, "again", mention=True) == "loop_guard"
        assert await answer_to(bot, "/unblock ann", "owner") == "Unblocked chat:ann."
        await served(bot)


async def config_with_history(tmp_path):
    async with open_bot(policy(), folder=tmp_path) as bot:
        await bot.say("nice \x1b[2J\nweather", sender="bob", group="g")
        await served(bot)
        assert await fate_of(bot, await bot.say("in private", sender="cat"))
    (tmp_path / "plugins.toml").write_text(
        'plugins.model.use = "scripted"\nplugins.chat.use = "remote"\n'
        '[agents.bot]\nextends = "standard"\nplugins = ["model", "chat"]'
    )
    return tmp_path / "plugins.toml"


async def test_hubbub_why_lists_the_newest_decisions_or_finds_one(mock_clock, tmp_path):
    config = await config_with_history(tmp_path)

    def why(*arguments, code=0):
        run = subprocess.run([HUBBUB, "why", "-c", config, *arguments], capture_output=True, text=True, input="m3\nm1")
        assert run.returncode == code, run.stderr
        return run.stderr if code else run.stdout

    rows = [json.loads(line) for line in why("--json").splitlines()]
    assert [(row["id"], row["chat"], row["status"], row["verdict"]["reason"]) for row in rows] == [
        ("m1", "chat:g", "silent", "not_addressed"),
        ("m2", "chat:g", "answered", "mentioned"),
        ("m3", "chat:cat", "answered", "private"),
    ]
    assert json.loads(why("--json", "--chat", "chat:g", "--last", "1")) == rows[1]
    assert why("m1").endswith("chat:bob: nice \ufffd[2J weather\n  No reply: it did not seem meant for me.\n")
    assert why("-") == "Answered: it was a private message.\nNo reply: it did not seem meant for me.\n"
    assert "no decision on a message m9" in why("m9", code=2)
    assert "nothing was said in the chat chat:h" in why("--chat", "chat:h", code=2)
