import trio
from bots import AT_ONCE, PATIENT, editing_chat
from msgspec.structs import replace

from hubbub.contrib.testing import open_bot, plugin
from hubbub.kernel import middleware, subscriber
from hubbub.plugins.conversation.send_queue.records import DEAD
from hubbub.schemas import OPERATOR, SEND, Denied, PartSent, Receipt, Store, Text, plain_text


async def dead_letters(bot):
    return [found.value for found in await (await bot.app.get(Store)).scan(DEAD, audience=OPERATOR)]


async def test_messages_to_one_chat_are_paced_and_other_chats_are_not_held_up(mock_clock):
    times = []

    @subscriber("send.>")
    async def note(event: PartSent):
        times.append((event.part.chat.id, round(trio.current_time(), 1)))

    toml = AT_ONCE.replace("min_interval_seconds = 0", "min_interval_seconds = 2")
    async with open_bot(toml, plugins={"x": plugin(subscribers=[note])}) as bot:
        for sender in ("101", "202", "303"):
            await bot.say("hi", sender=sender, group="g", mention=True)
        await bot.say("hi")
        await bot.advance(10)
        assert times == [("g", 0), ("user", 0), ("g", 2), ("g", 4)]


async def test_a_part_waits_as_long_as_it_is_told_and_keeps_its_id_and_its_place(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.chat.receipts.append(Receipt(status="retry", retry_after=30))
        await bot.say("one")
        await bot.say("two")
        await bot.advance(29)
        assert len(bot.chat.requests) == 1
        await bot.advance(2)
        assert bot.chat.texts() == ["echo: one", "echo: two"]
        assert bot.chat.requests[0].part_id == bot.chat.requests[1].part_id


async def test_an_unsent_reply_outlives_a_restart_but_not_max_age(mock_clock):
    async with open_bot(AT_ONCE + "max_age_seconds = 100") as bot:
        for text, downtime in (("kept", 50), ("stale", 200)):
            bot.chat.receipts.append(Receipt(status="retry", retry_after=30))
            await bot.say(text)
            await bot.restart(downtime)
            await bot.advance(5)
        assert bot.chat.texts() == ["echo: kept"]
        assert ["max_age_seconds" in letter.receipt.reason for letter in await dead_letters(bot)] == [True]


async def test_a_rejection_is_not_retried_and_unknown_receipts_only_a_few_times(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.chat.receipts += [Receipt(status="rejected", reason="muted"), *[Receipt(status="unknown")] * 3]
        for text in ("one", "two", "three"):
            await bot.say(text)
        await bot.advance(60)
        assert (bot.chat.texts(), len(bot.chat.requests)) == (["echo: three"], 5)
        assert sorted(letter.receipt.status for letter in await dead_letters(bot)) == ["rejected", "unknown"]


async def test_a_streamed_reply_is_one_draft_and_coalesced_edits_that_are_not_stored(mock_clock):
    async with open_bot(AT_ONCE, chat=editing_chat()) as bot:
        await bot.ask("a quick reply needs no draft")
        statements = []
        (await bot.app.get(Store))._writer._db.set_trace_callback(statements.append)
        bot.model.script([piece for number in range(50) for piece in (f"{number} ", 0.1)])
        assert (await bot.ask("count")).split() == [str(number) for number in range(50)]
        quick, draft, *edits, final = bot.chat.requests
        assert [(r.operation, r.draft) for r in (quick, draft, final)] == [
            ("send", False),
            ("send", True),
            ("edit", False),
        ]
        assert 2 <= len(edits) <= 5
        assert len(bot.chat.sent) == 2
        assert statements.count("COMMIT") == 5


async def streaming(bot):
    await bot.ask("hello")
    bot.model.script(["The start", 100, " and the end"])
    await bot.say("go")
    await bot.advance(5)
    assert [(sent.text, sent.draft) for sent in bot.chat.sent[1:]] == [("The start", True)]


async def test_a_resumed_turn_finishes_its_own_draft(mock_clock):
    async with open_bot(AT_ONCE, chat=editing_chat()) as bot:
        await streaming(bot)
        await bot.restart()
        await bot.advance(5)
        assert bot.chat.texts()[1:] == ["echo: go"]


async def test_a_stopped_turn_takes_its_draft_back(mock_clock):
    async with open_bot(AT_ONCE, chat=editing_chat()) as bot:
        await streaming(bot)
        await bot.say("/stop")
        assert bot.chat.texts()[1:] == ["Stopped."]


async def test_a_reply_whose_draft_was_deleted_is_sent_anew(mock_clock):
    async with open_bot(AT_ONCE + PATIENT, chat=editing_chat()) as bot:
        await streaming(bot)
        del bot.chat.sent[1]
        await bot.advance(200)
        assert bot.chat.texts()[1:] == ["The start and the end"]


async def test_send_middleware_sees_every_draft_and_edit(mock_clock):
    @middleware(SEND, "transform")
    async def mask(part, call_next):
        return await call_next(replace(part, segments=(Text(plain_text(part.segments).replace("secret", "***")),)))

    @middleware(SEND, "guard")
    async def forbid(part, call_next):
        if "forbidden" in plain_text(part.segments):
            raise Denied("a forbidden word")
        return await call_next(part)

    async with open_bot(AT_ONCE, chat=editing_chat(), plugins={"x": plugin(middleware=[mask, forbid])}) as bot:
        await bot.say("forbidden")
        bot.model.script(["a secret", 3, " and a secret", 3, " or two"])
        assert await bot.ask("tell") == "a *** and a *** or two"
        assert len(bot.chat.requests) == 3
        assert "secret" not in str(bot.chat.requests)


async def test_edits_of_a_draft_honour_retry_after(mock_clock):
    async with open_bot(AT_ONCE, chat=editing_chat()) as bot:
        await bot.ask("hello")
        bot.model.script(["more ", 1] * 40)
        await bot.say("go")
        await bot.advance(3)
        before = len(bot.chat.requests)
        bot.chat.receipts.append(Receipt(status="retry", retry_after=30))
        await bot.advance(25)
        assert len(bot.chat.requests) == before + 1
